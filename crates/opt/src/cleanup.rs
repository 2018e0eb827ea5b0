//! Tidies the flow graph: settles terminators, drops parameters that have one value, joins straight runs of
//! blocks and bypasses empty ones.
//!
//! A protected block never gains an instruction that throws. Each step may enable the others, so they repeat,
//! but only a few times: what is left is still correct.

use claret_ir::{Block, BlockData, Edge, Function, Terminator, Value};

use crate::Editor;

const MAX_ROUNDS: usize = 8;

pub fn run(e: &mut Editor) -> bool {
    let mut changed = false;
    for round in 0..MAX_ROUNDS {
        let mut progress = settle_terminators(e);
        progress |= bypass_empty_blocks(e);
        if round > 0 && !progress {
            break;
        }
        let replaced = drop_trivial_params(e);
        let joined = join_blocks(e);
        if replaced {
            e.apply_replacements();
        }
        if !(progress || replaced || joined) {
            break;
        }
        changed = true;
    }
    changed
}

/// The index of the edge that a branch or a switch takes for this operand.
pub fn edge_taken(terminator: &Terminator, operand: i64) -> usize {
    match terminator {
        Terminator::Switch(_, edges) => (operand as u32 as usize).min(edges.len() - 1),
        _ => usize::from(operand == 0),
    }
}

pub fn keep_edge(f: &mut Function, block: Block, index: usize) {
    let edge = std::mem::take(&mut f[block].terminator.edges_mut()[index]);
    (f[block].terminator, f[block].balance) = (Terminator::Jump(edge), Default::default());
}

fn settle_terminators(e: &mut Editor) -> bool {
    let mut changed = false;
    for &block in e.cfg().order() {
        let terminator = &e.f[block].terminator;
        let only = match terminator {
            Terminator::Branch(operand, _) | Terminator::Switch(operand, _) => match e.f.integer(*operand) {
                Some(operand) => Some(edge_taken(terminator, operand)),
                None => terminator.edges().windows(2).all(|pair| pair[0] == pair[1]).then_some(0),
            },
            Terminator::Protect([body, _]) => (!e.contains(body.target, |op| op.effects().throws)).then_some(0),
            _ => None,
        };
        if let Some(index) = only {
            keep_edge(e.f, block, index);
            e.flow_changed();
            changed = true;
        }
    }
    changed
}

/// Later blocks go first, so one step takes an edge past a whole chain.
fn bypass_empty_blocks(e: &mut Editor) -> bool {
    let cfg = e.cfg();
    // If there is another way into its target, a block dominates nothing, so only its jump uses its parameters.
    let can_bypass = |&block: &Block| match &e.f[block] {
        BlockData { params, insts, terminator: Terminator::Jump(Edge { target, .. }), .. } if insts.is_empty() => {
            let is_join = cfg.incoming(*target).get(1).is_some_and(|edge| !cfg.is_retreating(edge.from, *target));
            params.is_empty() || is_join
        }
        _ => false,
    };
    let empty: Vec<_> = cfg.order()[1..].iter().rev().copied().filter(can_bypass).collect();
    let mut changed = false;
    for block in empty {
        let (params, onward) = (e.f[block].params.clone(), e.f[block].terminator.edges()[0].clone());
        let target = onward.target;
        if target == block || e.f[block].cold && !e.f[target].cold {
            continue;
        }
        for &id in cfg.incoming(block) {
            let edge = &mut e.f[id];
            let pass = |arg: &Value| params.iter().position(|param| param == arg).map_or(*arg, |at| edge.args[at]);
            *edge = Edge { target, args: onward.args.iter().map(pass).collect() };
        }
        changed = true;
    }
    if changed {
        e.flow_changed();
    }
    changed
}

fn drop_trivial_params(e: &mut Editor) -> bool {
    let cfg = e.cfg();
    let mut changed = false;
    for &block in &cfg.order()[1..] {
        for index in 0..e.f[block].params.len() {
            let param = e.f[block].params[index];
            let args = cfg.incoming(block).iter().map(|&edge| e.resolve(e.f[edge].args[index]));
            let mut others = args.filter(|&arg| arg != param);
            if let Some(first) = others.next().filter(|&first| others.all(|arg| arg == first)) {
                e.replace(param, first);
                changed = true;
            }
        }
        e.retain_params(&cfg, block, |e, param| e.resolve(param) == param);
    }
    changed
}

/// A block with one incoming edge has just lost its parameters.
fn join_blocks(e: &mut Editor) -> bool {
    let cfg = e.cfg();
    let mut is_protected = vec![false; e.f.blocks.len()];
    let mut changed = false;
    for &block in cfg.order() {
        while let Terminator::Jump(Edge { target, .. }) = e.f[block].terminator
            && cfg.incoming(target).len() == 1
            && !(is_protected[block.index()] && e.contains(target, |op| op.effects().throws))
        {
            let next = std::mem::take(&mut e.f[target]);
            e.f[block].insts.extend(next.insts);
            (e.f[block].terminator, e.f[block].balance) = (next.terminator, next.balance);
            changed = true;
        }
        if let Terminator::Protect([body, _]) = &e.f[block].terminator {
            is_protected[body.target.index()] = true;
        }
    }
    if changed {
        e.flow_changed();
    }
    changed
}
