//! Turns a branch that only chooses between integers into a selection.
//!
//! A selection makes its result wait for the condition, where a well-predicted branch would not. In a loop that
//! can cost more than it saves, so there only constants, minima and maxima are selected.

use claret_ir::{Op, Terminator, Value};

use crate::Editor;
use crate::cleanup::keep_edge;

const MAX_SELECTIONS: usize = 2;

pub fn run(e: &mut Editor) -> bool {
    let cfg = e.cfg();
    let mut candidates = cfg.order().to_vec();
    candidates.retain(|&block| matches!(&e.f[block].terminator, Terminator::Branch(_, [a, b]) if a.target == b.target));
    if candidates.is_empty() {
        return false;
    }
    let loops = e.loops();
    let mut changed = false;
    for block in candidates {
        let Terminator::Branch(condition, [yes, no]) = e.f[block].terminator.clone() else { continue };
        let f = &*e.f;
        let pays = |a: Value, b: Value| {
            let is_compared = |value| matches!(f[condition].op, Op::Compare(_)) && f[condition].args.contains(&value);
            let is_cheap = f.integer(a).and(f.integer(b)).is_some() || is_compared(a) && is_compared(b);
            f.ty(a).is_integer() && (is_cheap || loops.innermost(block).is_none())
        };
        let choices: Vec<_> = (0..yes.args.len()).filter(|&index| yes.args[index] != no.args[index]).collect();
        if choices.len() > MAX_SELECTIONS || !choices.iter().all(|&index| pays(yes.args[index], no.args[index])) {
            continue;
        }
        keep_edge(e.f, block, 0);
        e.out = e.open(block);
        for index in choices {
            e.f[block].terminator.edges_mut()[0].args[index] = select(e, condition, yes.args[index], no.args[index]);
        }
        e.close(block, Vec::new());
        e.flow_changed();
        changed = true;
    }
    changed
}

fn select(e: &mut Editor, condition: Value, yes: Value, no: Value) -> Value {
    let (ty, test) = (e.f.ty(yes), e.f[condition].clone());
    match (test.op, e.f.integer(yes), e.f.integer(no)) {
        (Op::Compare(cond), Some(0), Some(1)) if test.ty == Some(ty) => {
            e.emit(Op::Compare(cond.negated(e.f.ty(test.args[0]))), &test.args, ty)
        }
        _ => e.emit(Op::Select, &[condition, yes, no], ty),
    }
}
