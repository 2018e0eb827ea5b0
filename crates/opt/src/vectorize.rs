//! Runs the early iterations of a simple counted loop several at a time, in vectors.
//!
//! The loop is one block that counts up by one, and walks over elements. A vector loop goes before it, for as many
//! iterations as are sure to pass every check, and none if a store is within a vector of another access. The loop
//! itself stays, and always does the last iteration. So it is what throws, and what later code takes values from.

mod build;
mod guards;
mod plan;
mod totals;

use claret_ir::{Block, Terminator};

use crate::Editor;
use plan::Plan;

pub fn run(e: &mut Editor) -> bool {
    let cfg = e.cfg();
    let plan = |&block: &Block| match *cfg.incoming(block) {
        [entry, back] if back.from == block && !matches!(e.f[entry.from].terminator, Terminator::Protect(_)) => {
            Plan::new(e.f, block, entry)
        }
        _ => None,
    };
    let plans = Vec::from_iter(cfg.order().iter().filter_map(plan));
    for plan in &plans {
        build::vector_loop(e, plan);
        e.flow_changed();
    }
    !plans.is_empty()
}
