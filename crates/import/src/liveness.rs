//! Which variables the rest of a method may still need.
//!
//! A variable whose address is taken is needed wherever it is still named, since a store to it must be seen through its
//! pointers. One that a filter uses is always needed.

use claret_metadata::il::Il;
use claret_types::Body;
use smallvec::{SmallVec, smallvec};

use crate::flow::Flow;

/// A bit for each argument that the code names, and then for each such local.
type Set = SmallVec<[u64; 2]>;

/// What is needed at the start of each block. It is worked out when a method is first asked about.
pub struct Liveness {
    words: usize,
    sets: Vec<u64>,
}

impl Liveness {
    fn new(flow: &Flow, body: &Body) -> Liveness {
        let words = flow.named_variables().div_ceil(64);
        let mut this = Liveness { words, sets: vec![0; words * flow.blocks.len()] };
        let mut order = Vec::from_iter(0..flow.blocks.len());
        order.sort_unstable_by_key(|&block| std::cmp::Reverse(flow.blocks[block].rank));
        let mut has_grown = true;
        while std::mem::take(&mut has_grown) {
            for &block in &order {
                let set = this.before(flow, body, block, flow.blocks[block].instructions.start);
                let known = &mut this.sets[block * words..][..words];
                has_grown |= *known != *set;
                known.copy_from_slice(&set);
            }
            // Otherwise each block has come after all that it leads to.
            has_grown &= flow.has_loop || !body.clauses.is_empty();
        }
        this
    }

    fn add(&self, set: &mut Set, block: usize) {
        for (word, other) in set.iter_mut().zip(&self.sets[block * self.words..]) {
            *word |= other;
        }
    }

    /// What is needed before one of a block's instructions.
    fn before(&self, flow: &Flow, body: &Body, block: usize, position: usize) -> Set {
        let mut set: Set = smallvec![0; self.words];
        for next in flow.successors(block) {
            self.add(&mut set, next);
        }
        for (_, instruction) in flow.code[position..flow.blocks[block].instructions.end].iter().rev() {
            let (bit, usage) = match *instruction {
                Il::Ldarg(n) | Il::Ldarga(n) | Il::Starg(n) => (usize::from(n), flow.argument(n.into())),
                Il::Ldloc(n) | Il::Ldloca(n) | Il::Stloc(n) => {
                    (flow.named_arguments() + usize::from(n), flow.local(n.into()))
                }
                _ => continue,
            };
            if matches!(instruction, Il::Starg(_) | Il::Stloc(_)) && !usage.address_taken {
                set[bit / 64] &= !(1 << (bit % 64));
            } else {
                set[bit / 64] |= 1 << (bit % 64);
            }
        }
        // A handler may be reached before any of the block's stores.
        for clause in flow.regions.protecting(flow.blocks[block].offset) {
            self.add(&mut set, flow.block_at(body.clauses[clause].handler.start));
        }
        set
    }
}

/// By variable, the arguments first.
pub fn live_at(flow: &Flow, body: &Body, arguments: usize, position: usize) -> Vec<bool> {
    let liveness = flow.liveness.get_or_init(|| Liveness::new(flow, body));
    let set = liveness.before(flow, body, flow.block_at(flow.code[position].0), position);
    let arguments = (0..arguments).map(|index| (index, flow.argument(index)));
    let locals = (0..body.locals.len()).map(|index| (flow.named_arguments() + index, flow.local(index)));
    let is_live = |(bit, usage): (usize, crate::flow::Usage)| {
        usage.in_filter || usage.mentioned && set[bit / 64] >> (bit % 64) & 1 != 0
    };
    arguments.chain(locals).map(is_live).collect()
}
