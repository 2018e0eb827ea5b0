//! Removes the checks and settles the branches that the ranges of `I32` values decide, above all the bounds checks
//! of counted loops. Arithmetic that cannot overflow or be negative becomes its cheaper kind.
//!
//! Every fact describes the function as it was before the pass, and no change alters what the function does,
//! so a proof cannot rest on its own conclusion.

mod prover;

use claret_ir::{Binary, Block, Cond, Function, Op, Terminator, Ty, Value};

use crate::Editor;
use crate::cleanup::keep_edge;
use prover::Prover;

pub fn run(e: &mut Editor) -> bool {
    let cfg = e.cfg();
    let is_candidate = |op| matches!(op, Op::BoundsCheck | Op::Checked(_) | Op::Binary(Binary::Div | Binary::Rem));
    if !cfg.has_cycle() && !cfg.order().iter().any(|&block| e.contains(block, is_candidate)) {
        return false;
    }
    let (dominators, homes, zero) = (e.dominators(), e.homes(), e.zero(Ty::I32));
    let f = &*e.f;
    let mut prover = Prover::new(f, &cfg, &dominators, &homes);
    for &block in cfg.order() {
        if let [edge] = cfg.incoming(block)
            && let Terminator::Branch(condition, _) = f[edge.from].terminator
            && let Some((cond, a, b)) = relation(f, condition, zero)
        {
            prover.assume(if edge.index == 0 { cond } else { cond.negated(Ty::I32) }, a, b, block);
        }
    }

    let mut rewrites: Vec<(Block, Value, Option<Op>)> = Vec::new();
    let mut settled = Vec::new();
    for &block in dominators.preorder() {
        for &value in &f[block].insts {
            rewrites.extend(rewrite(f, &mut prover, value, block, zero).map(|op| (block, value, op)));
        }
        if let Terminator::Branch(condition, _) = f[block].terminator
            && let Some((cond, a, b)) = relation(f, condition, zero)
        {
            let holds = [cond, cond.negated(Ty::I32)].into_iter().position(|cond| prover.proves(cond, a, b, block));
            settled.extend(holds.map(|index| (block, index)));
        }
    }

    for of_block in rewrites.chunk_by(|a, b| a.0 == b.0) {
        let mut dropped = of_block.iter().filter(|rewrite| rewrite.2.is_none()).peekable();
        e.f[of_block[0].0].insts.retain(|&value| dropped.next_if(|rewrite| rewrite.1 == value).is_none());
        of_block.iter().filter_map(|&(_, value, op)| Some((value, op?))).for_each(|(value, op)| e.f[value].op = op);
    }
    for &(block, index) in &settled {
        keep_edge(e.f, block, index);
        e.flow_changed();
    }
    !(rewrites.is_empty() && settled.is_empty())
}

/// The relation between `I32`s that holds when a value is not zero.
fn relation(f: &Function, condition: Value, zero: Value) -> Option<(Cond, Value, Value)> {
    let (cond, a, b) = match f[condition].op {
        Op::Compare(cond) => (cond, f[condition].args[0], f[condition].args[1]),
        _ => (Cond::Ne, condition, zero),
    };
    (f.ty(a) == Ty::I32).then_some((cond, a, b))
}

/// The instruction's new operation, which is `None` for a check that always passes.
fn rewrite(f: &Function, prover: &mut Prover, value: Value, block: Block, zero: Value) -> Option<Option<Op>> {
    let args = &f[value].args;
    let (cond, a, b) = match f[value].op {
        Op::ThrowIf(_) => relation(f, args[0], zero).map(|(cond, a, b)| (cond.negated(Ty::I32), a, b))?,
        _ if args.len() != 2 || f.ty(args[0]) != Ty::I32 => return None,
        Op::BoundsCheck => (Cond::LtUn, args[0], args[1]),
        Op::Checked(op) => {
            let op = prover::wrapping(op)?;
            return prover.cannot_overflow(op, args[0], args[1], block).then_some(Some(Op::Binary(op)));
        }
        Op::Binary(op @ (Binary::Div | Binary::Rem)) => {
            let unsigned = if op == Binary::Div { Binary::DivUnsigned } else { Binary::RemUnsigned };
            return args
                .iter()
                .all(|&arg| prover.proves(Cond::Ge, arg, zero, block))
                .then_some(Some(Op::Binary(unsigned)));
        }
        _ => return None,
    };
    let passes = prover.proves(cond, a, b, block);
    prover.assume(cond, a, b, block);
    passes.then_some(None)
}
