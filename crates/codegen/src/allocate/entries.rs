//! What the registers hold at the start of a block.

use smallvec::SmallVec;

use super::liveness::passed_on;
use super::scan::{Held, Scan};
use crate::machine::{Class, Edge, Loop, Register, Registers, Virtual, indexes};

/// A loop whose calls have this share of its header's weight keeps no invariant in a volatile register.
const OFTEN_CALLS: f32 = 0.3;
/// A block with less than this share of its header's weight may spill, and has no say in what the loop keeps.
const RARE_IN_LOOP: f32 = 0.1;
/// Registers that are left for constants and temporaries, which the pressure does not count.
const SLACK: u32 = 1;
/// The invariants that a loop keeps in registers whatever its pressure, if it uses them in every turn.
const ALWAYS_KEPT: u32 = 3;
/// Uses beyond these do not add to a value's worth.
const MOST_USES: usize = 12;

/// The weight of the edges into a join along which a value is in a register, and of those along which it is only there.
#[derive(Clone, Copy, Default)]
pub struct Tally {
    held: f32,
    unstored: f32,
}

type Exit = SmallVec<[Held; 32]>;

/// A value that a loop might keep in a register.
struct Candidate {
    value: Virtual,
    is_param: bool,
    /// The weight of its uses in the loop, for each turn.
    worth: f32,
    /// Where it is as the loop is entered.
    before: Option<Held>,
}

fn find(exit: &[Held], value: Virtual) -> Option<Held> {
    exit.iter().find(|held| held.value == value).copied()
}

impl<'a> Scan<'a> {
    /// The edges from blocks that have been scanned, with their sources.
    fn earlier_edges(&self, block: usize) -> impl Iterator<Item = (usize, &'a Edge)> + use<'a> {
        let f = self.f;
        let earlier = self.liveness.incoming[block].iter().take_while(move |way| (way.from as usize) < block);
        earlier.filter_map(|way| Some((way.from as usize, &f.edges[way.edge? as usize])))
    }

    pub fn enter(&mut self, block: usize) {
        // The entry and the pads have no such edge.
        let Some((from, edge)) = self.earlier_edges(block).max_by(|a, b| a.1.weight.total_cmp(&b.1.weight)) else {
            return;
        };
        let exit = Exit::from_slice(self.out.exit(from));
        if let Some(around) = self.f.loop_at(block) {
            return self.enter_loop(around, edge, &exit);
        }
        if self.earlier_edges(block).nth(1).is_some() {
            self.keep_common(block, &exit);
        } else {
            for held in exit.iter().filter(|held| self.liveness.is_live_in(held.value, block)) {
                self.hold(held.value, held.register, held.is_stored);
            }
        }
        self.place_params(block, edge, &exit);
    }

    fn is_used_here(&self, value: Virtual) -> bool {
        let last = self.f.blocks[self.at.block as usize].insts.end - 1;
        self.liveness.uses_from(value, self.at.inst).first().is_some_and(|point| point.inst < last)
    }

    /// Keeps what the likeliest edge into a join brings in registers, unless the others would have to load it in vain.
    fn keep_common(&mut self, block: usize, exit: &[Held]) {
        for held in exit {
            self.tallies[held.value.index()] = Tally::default();
        }
        let mut total = 0.0;
        for (from, edge) in self.earlier_edges(block) {
            total += edge.weight;
            for held in self.out.exit(from) {
                let tally = &mut self.tallies[held.value.index()];
                tally.held += edge.weight;
                tally.unstored += if held.is_stored { 0.0 } else { edge.weight };
            }
        }
        for held in exit.iter().filter(|held| self.liveness.is_live_in(held.value, block)) {
            let tally = self.tallies[held.value.index()];
            if tally.held > 0.6 * total || !held.is_stored || self.is_used_here(held.value) {
                self.hold(held.value, held.register, held.is_stored && tally.unstored < 0.25 * total);
            }
        }
    }

    fn place_params(&mut self, block: usize, edge: &Edge, exit: &[Held]) {
        let f = self.f;
        let mut others = SmallVec::<[Virtual; 8]>::new();
        for (&param, &arg) in f.params(block).iter().zip(f.args(edge)) {
            if !self.liveness.is_used(param) {
                continue;
            }
            match find(exit, arg) {
                Some(held) if !self.occupied.contains(held.register) => self.define(param, held.register),
                None if !f.is_constant(arg) && !self.is_used_here(param) => {}
                _ => others.push(param),
            }
        }
        for param in others {
            if let Some(register) = self.choose(param, Registers::NONE, None) {
                self.define(param, register);
            }
        }
    }

    fn enter_loop(&mut self, around: &Loop, edge: &Edge, exit: &[Held]) {
        let (f, header, weight) = (self.f, around.blocks.start as usize, self.weight());
        let (mut pressure, mut calls) = ([0u32; 2], 0.0);
        for block in indexes(&around.blocks) {
            let (load, share) = (self.wishes.loads[block], f.blocks[block].weight / weight);
            calls += load.calls as f32 * share;
            if share >= RARE_IN_LOOP {
                pressure = [pressure[0].max(load.pressure[0]), pressure[1].max(load.pressure[1])];
            }
        }
        // What the loop itself defines comes first, and the invariants share the rest.
        let passing = self.liveness.count(self.liveness.live_in[header].iter().copied());
        let pressure = [0, 1].map(|class| pressure[class].saturating_sub(passing[class]));
        let room = |class: Class| self.file.of_class(class).len().saturating_sub(pressure[class as usize] + SLACK);
        let room = [room(Class::Integer), room(Class::Vector)];

        let mut chosen = SmallVec::<[(Candidate, Registers); 16]>::new();
        let (mut invariants, mut counts) = ([0; 2], [0; 2]);
        let mut preserved_left = (self.file.preserved & self.affordable()).len();
        for candidate in self.candidates(around, edge, exit) {
            let class = f.data(candidate.value).class;
            let (all, index) = (self.file.of_class(class), class as usize);
            let has_room = invariants[index] < room[index] || invariants[index] < ALWAYS_KEPT && candidate.worth >= 1.0;
            if !(candidate.is_param || has_room) || counts[index] + 2 * SLACK >= all.len() {
                continue;
            }
            let crosses_call = calls > 0.0 && self.wishes.of[candidate.value.index()].crosses_call;
            let may_preserve = preserved_left > 0 && !(all & self.file.preserved).is_empty();
            let allowed = if crosses_call && may_preserve && candidate.worth > 0.0 {
                preserved_left -= 1;
                all & self.file.preserved
            } else if candidate.is_param && (!crosses_call || self.is_used_here(candidate.value)) || calls < OFTEN_CALLS
            {
                all
            } else {
                continue;
            };
            invariants[index] += u32::from(!candidate.is_param);
            counts[index] += 1;
            chosen.push((candidate, allowed));
        }
        self.place_candidates(chosen);
        self.claimed[f.blocks[header].in_loop.expect("a header is in its loop") as usize] = self.occupied;
    }

    /// The most valuable first.
    fn candidates(&self, around: &Loop, edge: &Edge, exit: &[Held]) -> Vec<Candidate> {
        let (f, header, insts) = (self.f, around.blocks.start as usize, self.f.insts_of(&around.blocks));
        let worth = |value: Virtual| {
            let uses = self.liveness.uses_from(value, insts.start).iter().take(MOST_USES);
            let within = uses.take_while(|point| point.inst < insts.end);
            within.map(|point| f.blocks[point.block as usize].weight).sum::<f32>() / self.weight()
        };
        let mut candidates = Vec::new();
        for (&value, &arg) in f.params(header).iter().zip(f.args(edge)) {
            if self.liveness.is_used(value) {
                // In memory, it would be stored in each turn as well.
                candidates.push(Candidate {
                    value,
                    is_param: true,
                    worth: worth(value) + 1.0,
                    before: find(exit, arg),
                });
            }
        }
        for value in self.invariants(around, exit) {
            let (worth, before) = (worth(value), find(exit, value));
            if worth > 0.0 || before.is_some() {
                candidates.push(Candidate { value, is_param: false, worth, before });
            }
        }
        candidates.sort_by(|a, b| b.worth.total_cmp(&a.worth));
        candidates
    }

    /// In order, the values that are live at a loop's header. It may leave out those that the loop neither uses nor finds
    /// in a register.
    fn invariants(&self, around: &Loop, exit: &[Held]) -> SmallVec<[Virtual; 32]> {
        let (f, liveness, header) = (self.f, self.liveness, around.blocks.start as usize);
        let (live, insts) = (&liveness.live_in[header], indexes(&f.insts_of(&around.blocks)));
        if live.iter().map(|word| word.bits.count_ones() as usize).sum::<usize>() <= insts.len() + exit.len() {
            return live.iter().flat_map(|&word| liveness.values(word)).collect();
        }
        // Many small loops would each go through all that passes them by.
        let operands = insts.flat_map(|inst| f.operands(inst)).map(|operand| operand.value);
        let args = indexes(&around.blocks).flat_map(|block| passed_on(f, block));
        let named = operands.chain(args).chain(exit.iter().map(|held| held.value));
        let mut values = SmallVec::from_iter(named.filter(|&value| liveness.is_live_in(value, header)));
        values.sort_unstable();
        values.dedup();
        values
    }

    /// Those that must have preserved registers choose first. Within each group, those stay that can.
    fn place_candidates(&mut self, mut chosen: SmallVec<[(Candidate, Registers); 16]>) {
        let staying = |(candidate, allowed): &(Candidate, Registers)| {
            candidate.before.map(|held| held.register).filter(|&register| allowed.contains(register))
        };
        chosen
            .sort_by_key(|each| (!(each.1 - self.file.preserved).is_empty(), staying(each).is_none(), each.0.is_param));
        for each in &chosen {
            let (candidate, allowed) = each;
            let register: Option<Register> = match staying(each) {
                Some(register) if !self.occupied.contains(register) => Some(register),
                // One that the loop never uses is not worth a move.
                _ if candidate.worth == 0.0 => None,
                _ => self.choose(candidate.value, Registers(!allowed.0), None),
            };
            let Some(register) = register else { continue };
            if candidate.is_param {
                self.define(candidate.value, register);
            } else {
                self.hold(candidate.value, register, candidate.before.is_none_or(|held| held.is_stored));
                self.favourites[candidate.value.index()] = Some(register);
            }
        }
    }
}
