//! Where to allocate an object that escapes only on rare paths.
//!
//! It can be made at the head of such a path if nothing uses it after the path has joined the others again. Until then it
//! is only its fields, and the usual path never allocates it.

use claret_ir::{Block, Cfg, Dominators, Function, Op};
use rustc_hash::FxHashSet;

/// A branch that goes one way less often than this makes that way rare.
const RARE: f32 = 0.5;
/// Bounds each search, up the dominator tree or along the edges.
const MOST_BLOCKS: usize = 128;

pub struct Object<'a> {
    pub f: &'a Function,
    pub cfg: &'a Cfg,
    pub dominators: &'a Dominators,
    /// The block that allocates it.
    pub home: Block,
    /// The blocks that use it in any way.
    pub users: FxHashSet<Block>,
}

impl Object<'_> {
    /// Blocks of which none dominates another, and one dominates each of those where it escapes.
    pub fn heads(&self, escapes: &[Block]) -> Option<Vec<Block>> {
        let mut heads: Vec<Block> = Vec::new();
        for &escape in escapes {
            if !heads.iter().any(|&head| self.dominators.dominates(head, escape)) {
                let above = std::iter::successors(Some(escape), |&block| Some(self.dominators.parent(block)));
                let mut above = above.take_while(|&block| block != self.home).take(MOST_BLOCKS);
                let head = above.find(|&block| self.is_rare(block) && self.ends_its_life(block))?;
                heads.retain(|&other| !self.dominators.dominates(head, other));
                heads.push(head);
            }
        }
        Some(heads)
    }

    fn is_rare(&self, block: Block) -> bool {
        let (data, &[edge]) = (&self.f[block], self.cfg.incoming(block)) else { return false };
        let turns_cold = data.cold && !self.f[edge.from].cold;
        (turns_cold || data.share.is_some_and(|share| share < RARE))
            && self.f[edge.from].terminator.edges().len() > 1
            && !matches!(self.f[edge.from].terminator, claret_ir::Terminator::Protect(_))
            && !data.insts.iter().any(|&value| self.f[value].op == Op::Landing)
    }

    /// Whether every path from the block leaves the object unused once it is out of what the block dominates, and comes
    /// back only with a new one.
    fn ends_its_life(&self, head: Block) -> bool {
        let (mut seen, mut pending) = (FxHashSet::default(), vec![head]);
        while let Some(block) = pending.pop() {
            for next in self.f[block].terminator.edges().iter().map(|edge| edge.target) {
                if next == self.home || !seen.insert(next) {
                    continue;
                }
                let is_used_outside = self.users.contains(&next) && !self.dominators.dominates(head, next);
                if next == head || is_used_outside || seen.len() > MOST_BLOCKS {
                    return false;
                }
                pending.push(next);
            }
        }
        true
    }
}
