//! Turns a branch that only chooses between integers into a selection.
//!
//! A selection makes its result wait for the condition, where a well-predicted branch would not. In a loop that
//! can cost more than it saves, so there only constants, minima and maxima are selected, unless the branch
//! is known to be lopsided. But a branch that often goes
//! either way is worth removing anywhere, even if both of its arms must then be computed.

use claret_ir::{Balance, Block, Cfg, Edge, Function, Op, Terminator, Value};

use crate::Editor;

const MAX_SELECTIONS: usize = 2;
/// In each arm.
const MAX_INSTS: usize = 2;

pub fn run(e: &mut Editor) -> bool {
    let cfg = e.cfg();
    let candidates = Vec::from_iter(cfg.order().iter().filter_map(|&block| {
        let Terminator::Branch(condition, edges) = &e.f[block].terminator else { return None };
        let [yes, no] = edges.each_ref().map(|edge| arm(e.f, &cfg, block, edge));
        (yes.1.target == no.1.target).then_some((block, *condition, yes, no))
    }));
    if candidates.is_empty() {
        return false;
    }
    let loops = e.loops();
    let mut changed = false;
    for (block, condition, (yes_block, mut yes), (no_block, no)) in candidates {
        let f = &*e.f;
        let pays = |a: Value, b: Value| {
            let is_compared = |value| matches!(f[condition].op, Op::Compare(_)) && f[condition].args.contains(&value);
            let is_cheap = f.integer(a).and(f.integer(b)).is_some() || is_compared(a) && is_compared(b);
            let pays_in_loop = f[block].balance == Balance::Even || is_cheap && f[block].balance != Balance::Lopsided;
            f.ty(a).is_integer() && (pays_in_loop || loops.innermost(block).is_none())
        };
        let choices: Vec<_> = (0..yes.args.len()).filter(|&index| yes.args[index] != no.args[index]).collect();
        if choices.len() > MAX_SELECTIONS || !choices.iter().all(|&index| pays(yes.args[index], no.args[index])) {
            continue;
        }
        e.out = e.open(block);
        for arm in yes_block.into_iter().chain(no_block) {
            let insts = e.open(arm);
            e.out.extend(insts);
        }
        for index in choices {
            yes.args[index] = select(e, condition, yes.args[index], no.args[index]);
        }
        e.close(block, Vec::new());
        (e.f[block].terminator, e.f[block].balance) = (Terminator::Jump(yes), Balance::Unknown);
        e.flow_changed();
        changed = true;
    }
    changed
}

/// The block on an edge that may as well run before the branch, if there is one, and the edge onwards.
fn arm(f: &Function, cfg: &Cfg, from: Block, edge: &Edge) -> (Option<Block>, Edge) {
    let is_quick = |&value: &Value| {
        let is_harmless = match f[value].op {
            Op::Binary(op) => !op.is_division(),
            op => matches!(op, Op::Unary(_) | Op::Compare(_)),
        };
        is_harmless && f.ty(value).is_integer() && f.ty(f[value].args[0]).is_integer()
    };
    let data = &f[edge.target];
    let is_own = f[from].balance == Balance::Even && cfg.incoming(edge.target).len() == 1 && data.params.is_empty();
    match &data.terminator {
        Terminator::Jump(onward) if is_own && data.insts.len() <= MAX_INSTS && data.insts.iter().all(is_quick) => {
            (Some(edge.target), onward.clone())
        }
        _ => (None, edge.clone()),
    }
}

fn select(e: &mut Editor, condition: Value, yes: Value, no: Value) -> Value {
    let (ty, test) = (e.f.ty(yes).joined(e.f.ty(no)), e.f[condition].clone());
    match (test.op, e.f.integer(yes), e.f.integer(no)) {
        (Op::Compare(cond), Some(0), Some(1)) if test.ty == Some(ty) => {
            e.emit(Op::Compare(cond.negated(e.f.ty(test.args[0]))), &test.args, ty)
        }
        _ => e.emit(Op::Select, &[condition, yes, no], ty),
    }
}
