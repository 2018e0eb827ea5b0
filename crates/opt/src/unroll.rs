//! Replaces an innermost loop of a few iterations by that many copies, in which its counter is a constant.
//!
//! The last copy leads to the loop itself, so a wrong count would only waste code. Simplification finds that edge dead.

use claret_ir::{Binary, Block, Cfg, Loop, Op, Terminator};

use crate::Editor;
use crate::duplicate::{Duplicator, can_copy};

const MAX_ITERATIONS: usize = 8;
/// For all of the copies of one loop.
const MAX_INSTS: usize = 240;
const MAX_BLOCKS: usize = 32;
/// For all of a function's loops.
const BUDGET: usize = 600;

pub fn run(e: &mut Editor) -> bool {
    let (cfg, loops) = (e.cfg(), e.loops());
    let (mut duplicator, mut spent) = (Duplicator::default(), 0);
    for this in loops.all().iter().filter(|this| this.is_innermost) {
        let Some(count) = iterations(e, &cfg, this.header) else { continue };
        let size = count * this.blocks.iter().map(|&block| e.f[block].insts.len()).sum::<usize>();
        let fits = size <= MAX_INSTS && count * this.blocks.len() <= MAX_BLOCKS && spent + size <= BUDGET;
        if fits && !calls(e, this) && can_copy(e, &cfg, this) {
            spent += size;
            let first = (0..count).fold(this.header, |next, _| duplicator.copy_iteration(e, this, next));
            Duplicator::redirect_entries(e, &cfg, this, first);
        }
    }
    duplicator.finish(e)
}

/// Beside a call, the loop's own cost does not matter.
fn calls(e: &Editor, this: &Loop) -> bool {
    this.blocks.iter().any(|&block| !e.f[block].cold && e.contains(block, |op| matches!(op, Op::Call(..))))
}

/// For a loop that ends by comparing its stepped counter with a constant.
fn iterations(e: &mut Editor, cfg: &Cfg, header: Block) -> Option<usize> {
    let f = &*e.f;
    let &[entry, back] = cfg.incoming(header) else { return None };
    let Terminator::Branch(condition, _) = f[back.from].terminator else { return None };
    let (compare @ Op::Compare(_), &[next, limit]) = (f[condition].op, &f[condition].args[..]) else { return None };
    let position = f[back].args.iter().position(|&arg| arg == next)?;
    if f[next].op != Op::Binary(Binary::Add) || f[next].args[0] != f[header].params[position] {
        return None;
    }
    let (mut counter, step) = (f[entry].args[position], f[next].args[1]);
    let (ty, answer) = (f.ty(next), f.ty(condition));
    for count in 1..=MAX_ITERATIONS {
        e.f.integer(counter)?;
        counter = e.fold(Op::Binary(Binary::Add), &[counter, step], ty)?;
        let holds = e.fold(compare, &[counter, limit], answer)?;
        if (e.f.integer(holds)? != 0) != (back.index == 0) {
            return Some(count);
        }
    }
    None
}
