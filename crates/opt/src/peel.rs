//! Gives the first iteration of a small innermost loop a copy of its own.
//!
//! A check or a load that is the same in every iteration cannot be hoisted past anything that may throw. In the copy it
//! runs when it would have, and simplification then finds it redundant in the loop.

use claret_ir::{Access, Function, Loop, Op, Value};

use crate::Editor;
use crate::alias::{Location, writes};
use crate::duplicate::{Duplicator, can_copy};

const MAX_INSTS: usize = 120;
const MAX_BLOCKS: usize = 8;
/// For all of a function's loops.
const BUDGET: usize = 600;

pub fn run(e: &mut Editor) -> bool {
    let (cfg, loops, homes) = (e.cfg(), e.loops(), e.homes());
    let (mut duplicator, mut spent) = (Duplicator::default(), 0);
    for (index, this) in loops.all().iter().enumerate().filter(|(_, this)| this.is_innermost) {
        let size = this.blocks.iter().map(|&block| e.f[block].insts.len()).sum::<usize>();
        let is_invariant = |value: Value| homes.get(value.index()).is_none_or(|&home| !loops.contains(index, home));
        let fits = size <= MAX_INSTS && this.blocks.len() <= MAX_BLOCKS && spent + size <= BUDGET;
        if !fits || !can_copy(e, &cfg, this) || !pays(e.f, this, is_invariant) {
            continue;
        }
        spent += size;
        let first = duplicator.copy_iteration(e, this, this.header);
        Duplicator::redirect_entries(e, &cfg, this, first);
    }
    duplicator.finish(e)
}

/// Whether the loop writes only what is known, and repeats a check or a load.
fn pays(f: &Function, this: &Loop, is_invariant: impl Fn(Value) -> bool) -> bool {
    let Some(writes) = writes(f, &this.blocks) else { return false };
    let repeats = |&value: &Value| {
        let inst = &f[value];
        inst.args.iter().all(|&arg| is_invariant(arg))
            && match inst.op {
                Op::NullCheck
                | Op::BoundsCheck
                | Op::ThrowIf(_)
                | Op::Load(_, _, Access::Length | Access::Invariant) => true,
                Op::Load(mem, offset, access) if access.is_ordinary() => {
                    Location::accessed(f, inst.args[0], mem, offset, access).outlasts(&writes)
                }
                _ => false,
            }
    };
    this.blocks.iter().filter(|&&block| !f[block].cold).any(|&block| f[block].insts.iter().any(repeats))
}
