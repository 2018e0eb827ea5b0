//! What must move along each edge, for its target to find everything where it expects it.

use std::ops::Range;

use super::liveness::Liveness;
use super::scan::{Held, Scanned};
use super::{Location, Move};
use crate::machine::{Function, Registers, Virtual, indexes};

/// Moves that happen at once.
#[derive(Clone, Default)]
pub struct Transfer {
    /// Of values to their own homes.
    pub stores: Range<u32>,
    pub others: Range<u32>,
    /// The registers that hold a value at the target.
    pub busy: Registers,
}

pub struct Transfers {
    pub moves: Vec<Move>,
    pub by_edge: Vec<Transfer>,
}

fn find(state: &[Held], value: Virtual) -> Option<&Held> {
    state.iter().find(|held| held.value == value)
}

/// It also notes the homes and the stores that the edges need.
pub fn transfers(f: &Function, liveness: &Liveness, scanned: &mut Scanned) -> Transfers {
    let mut spills = std::mem::take(&mut scanned.spills);
    let (mut moves, mut by_edge) = (Vec::new(), vec![Transfer::default(); f.edges.len()]);
    for (block, data) in f.blocks.iter().enumerate() {
        let exit = scanned.exit(block);
        let source = |value: Virtual| match find(exit, value) {
            Some(held) => Location::Register(held.register),
            None if f.is_constant(value) => Location::Constant(value),
            None => Location::Home(value.0),
        };
        for number in indexes(&data.edges) {
            let (edge, target) = (&f.edges[number], f.edges[number].target as usize);
            let (entry, start) = (scanned.entry(target), moves.len() as u32);
            // Most edges change nothing, and both lists are in the order of the registers.
            let (mut rest, mut unchanged) = (entry.iter().peekable(), Registers::NONE);
            for held in exit {
                while rest.next_if(|wanted| wanted.register < held.register).is_some() {}
                let same = rest.peek().filter(|wanted| (wanted.register, wanted.value) == (held.register, held.value));
                let is_live_in = |value| liveness.is_live_in(value, target);
                // A parameter gets a new value along an edge that goes back.
                let same = same.filter(|_| liveness.definitions[held.value.index()].block != edge.target);
                let must_store = match same {
                    Some(wanted) => wanted.is_stored,
                    None if held.is_stored || !is_live_in(held.value) => false,
                    None => find(entry, held.value).is_none_or(|wanted| wanted.is_stored),
                };
                if same.is_some() {
                    unchanged |= held.register;
                }
                if must_store && !held.is_stored {
                    moves.push(Move::of(
                        f,
                        held.value,
                        Location::Register(held.register),
                        Location::Home(held.value.0),
                    ));
                    spills[held.value.index()].add_store(edge.weight);
                }
            }

            let (middle, mut busy) = (moves.len() as u32, Registers::NONE);
            for wanted in entry {
                busy |= wanted.register;
                let is_param = liveness.definitions[wanted.value.index()].block == edge.target;
                if !is_param && !unchanged.contains(wanted.register) {
                    moves.push(Move::of(f, wanted.value, source(wanted.value), Location::Register(wanted.register)));
                }
            }
            for (&param, &arg) in f.params(target).iter().zip(f.args(edge)) {
                if liveness.is_used(param) {
                    let spill = &mut spills[param.index()];
                    spill.has_home |= spill.origin.is_none();
                    let to = spill.origin.map_or(Location::Home(param.0), Location::Register);
                    moves.push(Move::of(f, param, source(arg), to));
                }
            }
            by_edge[number] = Transfer { stores: start..middle, others: middle..moves.len() as u32, busy };
        }
    }
    scanned.spills = spills;
    Transfers { moves, by_edge }
}
