//! Jump threading: an edge whose arguments decide its target's branch goes to a copy of that block that jumps.
//!
//! Only small blocks are copied, at most once for each outcome. Loop headers are left alone, so loops keep their
//! single entries, and each round shortens a path that has no cycle.

use claret_ir::{Block, EdgeId, Op, Terminator, Value, is_boolean, is_non_null};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::Editor;
use crate::cleanup::{self, edge_taken, keep_edge};
use crate::duplicate::Duplicator;

const MAX_INSTS: usize = 8;
const MAX_ROUNDS: usize = 4;

pub fn run(e: &mut Editor) -> bool {
    let mut rounds = 0;
    while rounds < MAX_ROUNDS && thread(e) {
        cleanup::run(e);
        rounds += 1;
    }
    rounds > 0
}

fn thread(e: &mut Editor) -> bool {
    let cfg = e.cfg();
    let mut duplicator = Duplicator::default();
    for &block in cfg.order().iter().rev() {
        let (data, incoming) = (&e.f[block], cfg.incoming(block));
        if !matches!(data.terminator, Terminator::Branch(..) | Terminator::Switch(..))
            || data.params.is_empty()
            || data.insts.len() > MAX_INSTS
            || !matches!(incoming, [_, .., last] if !cfg.is_retreating(last.from, block))
            || e.is_landing(block)
        {
            continue;
        }
        let mut copies: FxHashMap<usize, Block> = FxHashMap::default();
        for &edge in incoming {
            let Some(taken) = outcome(e, edge) else { continue };
            let copy = *copies.entry(taken).or_insert_with(|| {
                let copy = duplicator.copy(e, block);
                keep_edge(e.f, copy, taken);
                copy
            });
            Duplicator::redirect(e, edge, copy);
        }
    }
    duplicator.finish(e)
}

/// The index of the edge by which control leaves a block that it entered by `edge`.
fn outcome(e: &mut Editor, edge: EdgeId) -> Option<usize> {
    let block = e.f[edge].target;
    let mut known: SmallVec<[(Value, Value); 8]> =
        e.f[block].params.iter().copied().zip(e.f[edge].args.iter().copied()).collect();
    if let Terminator::Branch(condition, _) = e.f[edge.from].terminator
        && (edge.index == 1 || is_boolean(e.f, condition))
    {
        let truth = e.number(e.f.ty(condition), i64::from(edge.index == 0));
        known.iter_mut().filter(|(_, arg)| *arg == condition).for_each(|(_, arg)| *arg = truth);
    }
    let look_up =
        |known: &[(Value, Value)], value| known.iter().find(|pair| pair.0 == value).map_or(value, |pair| pair.1);
    for index in 0..e.f[block].insts.len() {
        let value = e.f[block].insts[index];
        if let (op @ (Op::Unary(_) | Op::Binary(_) | Op::Compare(_)), Some(ty)) = (e.f[value].op, e.f[value].ty) {
            let args: SmallVec<[Value; 2]> = e.f[value].args.iter().map(|&arg| look_up(&known, arg)).collect();
            known.extend(e.fold(op, &args, ty).map(|folded| (value, folded)));
        }
    }
    let terminator = &e.f[block].terminator;
    let operand = look_up(&known, terminator.operands()[0]);
    Some(edge_taken(terminator, e.f.integer(operand).or_else(|| is_non_null(e.f, operand).then_some(1))?))
}
