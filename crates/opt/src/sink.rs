//! Moves arithmetic to the one block that uses it, if that block is cold or lies beyond the loop that computes it.
//!
//! Only what has one operand besides constants moves, so no more values are live on the way there. Blocks are visited after
//! those that they dominate, which lets a chain follow its last link.

use claret_ir::{Block, Op, Value};

use crate::Editor;

#[derive(Clone, Copy, PartialEq)]
enum Users {
    None,
    In(Block),
    Several,
}

pub fn run(e: &mut Editor) -> bool {
    let (cfg, loops) = (e.cfg(), e.loops());
    let mut users = vec![Users::None; e.f.insts.len()];
    let note = |users: &mut [Users], value: Value, block: Block| {
        let known = &mut users[value.index()];
        *known = if [Users::None, Users::In(block)].contains(known) { Users::In(block) } else { Users::Several };
    };
    let mut arrivals: Vec<Vec<Value>> = vec![Vec::new(); e.f.blocks.len()];
    for &block in cfg.order().iter().rev() {
        for value in e.f[block].terminator.uses() {
            note(&mut users, value, block);
        }
        let mut insts = e.open(block);
        insts.reverse();
        insts.retain(|&value| {
            let (f, inst) = (&*e.f, &e.f[value]);
            let is_arithmetic = match inst.op {
                Op::Binary(op) => !op.is_division(),
                op => matches!(op, Op::Unary(_) | Op::Vector(..)),
            };
            let is_simple = || is_arithmetic && inst.args.iter().filter(|&&arg| !f[arg].op.is_constant()).count() <= 1;
            let is_rarer = |user: Block| match (loops.innermost(block), loops.innermost(user)) {
                (_, Some(other)) if !loops.contains(other, block) => false,
                (own, other) => own != other || f[user].cold && !f[block].cold,
            };
            let home = match users[value.index()] {
                Users::In(user) if user != block && is_simple() && is_rarer(user) => user,
                _ => block,
            };
            for &arg in &inst.args {
                note(&mut users, arg, home);
            }
            if home != block {
                arrivals[home.index()].push(value);
            }
            home == block
        });
        insts.reverse();
        e.f[block].insts = insts;
    }
    let mut changed = false;
    for (data, arrived) in e.f.blocks.iter_mut().zip(arrivals).filter(|(_, arrived)| !arrived.is_empty()) {
        let start = usize::from(data.insts.first().is_some_and(|first| e.f.insts[first.index()].op == Op::Landing));
        data.insts.splice(start..start, arrived.into_iter().rev());
        changed = true;
    }
    changed
}
