//! Gives the first iteration of a small innermost loop a copy of its own.
//!
//! A check or a load that is the same in every iteration cannot be hoisted past anything that may throw. In the copy it
//! runs when it would have, and simplification then finds it redundant in the loop.

use claret_ir::{Access, Function, Loop, Op, Value};

use crate::Editor;
use crate::alias::{Location, writes};
use crate::duplicate::{Duplicator, Limits, small_loops};

const LIMITS: Limits = Limits { insts: 120, blocks: 8, budget: 600 };

pub fn run(e: &mut Editor) -> bool {
    let cfg = e.cfg();
    small_loops(e, LIMITS, |e, duplicator, this, is_invariant| {
        if !pays(e.f, this, is_invariant) {
            return false;
        }
        let first = duplicator.copy_iteration(e, this, this.header);
        Duplicator::redirect_entries(e, &cfg, this, first);
        true
    })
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
