//! Marks the blocks that run only when an exception is thrown or handled, and those that only cold blocks lead to.
//!
//! A loop is never marked for what precedes or follows it: a program may do its work between two exceptions.

use claret_ir::{Function, Terminator};

use crate::Editor;

pub fn run(e: &mut Editor) -> bool {
    let cfg = e.cfg();
    let mut must_throw = vec![false; e.f.blocks.len()];
    for &block in cfg.order().iter().rev() {
        must_throw[block.index()] = match &e.f[block].terminator {
            Terminator::Return(_) | Terminator::TailCall(..) => false,
            Terminator::Protect([body, _]) => must_throw[body.target.index()],
            terminator => terminator.edges().iter().all(|edge| must_throw[edge.target.index()]),
        };
    }
    e.f[Function::ENTRY].cold = false;
    let mut changed = false;
    for &block in &cfg.order()[1..] {
        let follows_cold = cfg.incoming(block).iter().all(|edge| e.f[edge.from].cold);
        if !e.f[block].cold && (must_throw[block.index()] || follows_cold || e.is_landing(block)) {
            e.f[block].cold = true;
            changed = true;
        }
    }
    changed
}
