//! Loop inversion: a loop that tests at its head gets a copy of the test before it, and then tests at its foot.
//!
//! That saves a jump in each iteration, and what the body begins with is sure to run once the loop is entered,
//! so it can be hoisted. Later loops go first, so that a copy inherits edges that have been redirected.

use claret_ir::{Block, Terminator};

use crate::Editor;
use crate::duplicate::Duplicator;

const MAX_INSTS: usize = 16;

pub fn run(e: &mut Editor) -> bool {
    let (cfg, loops) = (e.cfg(), e.loops());
    let mut entries = Vec::new();
    for (index, header) in loops.all().iter().map(|l| l.header).enumerate() {
        let is_test = |block: Block| match &e.f[block].terminator {
            Terminator::Branch(_, edges) => {
                edges.iter().any(|edge| !loops.contains(index, edge.target) && !e.f[edge.target].cold)
            }
            _ => false,
        };
        let (back, entering): (Vec<_>, Vec<_>) =
            cfg.incoming(header).iter().partition(|edge| loops.contains(index, edge.from));
        let tests_at_foot = back.iter().all(|edge: &claret_ir::EdgeId| is_test(edge.from));
        let data = &e.f[header];
        if is_test(header) && !tests_at_foot && !data.cold && data.insts.len() <= MAX_INSTS && !e.is_landing(header) {
            entries.push((header, entering));
        }
    }
    let mut duplicator = Duplicator::default();
    for (header, entering) in entries {
        let copy = duplicator.copy(e, header);
        entering.into_iter().for_each(|edge| Duplicator::redirect(e, edge, copy));
    }
    duplicator.finish(e)
}
