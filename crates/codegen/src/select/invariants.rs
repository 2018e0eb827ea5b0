//! Vector constants that a small loop keeps in registers. Elsewhere each is read from the pool wherever it is used.

use claret_isa::Size;

use super::Selector;
use crate::inst::Inst;
use crate::layout::Node;
use crate::machine::{Constant, Traits, Virtual, indexes};

/// Half of the registers.
const MOST_KEPT: usize = 8;
const MOST_BLOCKS: usize = 16;

impl Selector<'_> {
    /// What stands for a value here: itself, unless it is a constant that this loop is to keep.
    pub fn kept_for_loop(&mut self, value: Virtual) -> Virtual {
        let data = *self.out.function.data(value);
        let (Some(constant @ (Constant::Pooled(_) | Constant::Ones)), 16..) = (data.constant, data.size) else {
            return value;
        };
        let Some(index) = self.layout.order[self.place as usize].in_loop else { return value };
        let (size, kept) = (Size::of_bytes(data.size.into()), &self.invariants[index as usize]);
        if let Some(&(.., known)) = kept.iter().find(|known| (known.0, known.1) == (constant, size)) {
            return known;
        }
        if kept.len() == MOST_KEPT || kept.is_empty() && !self.claim_preheader(index) {
            return value;
        }
        let holder = self.new_vector(size);
        self.invariants[index as usize].push((constant, size, holder));
        holder
    }

    /// False if the loop is large or calls anything, or has no block of its own before it.
    fn claim_preheader(&mut self, index: u32) -> bool {
        let (f, around) = (self.f, &self.layout.loops[index as usize]);
        let calls = |node: Node| match node {
            Node::Block(block) => f[block].insts.iter().any(|&value| matches!(f[value].op, claret_ir::Op::Call(..))),
            Node::Pad(_) => true,
        };
        let blocks = &self.layout.order[indexes(&around.blocks)];
        if blocks.len() > MOST_BLOCKS || blocks.iter().any(|placed| placed.in_loop != Some(index) || calls(placed.node))
        {
            return false;
        }
        self.layout
            .preheader(self.cfg, around)
            .is_some_and(|block| *self.preheaders.entry(block).or_insert(index) == index)
    }

    /// Makes those of the loop that the current block leads into.
    pub fn make_invariants(&mut self) {
        let Some(index) = self.preheaders.remove(&self.block) else { return };
        for (constant, size, holder) in std::mem::take(&mut self.invariants[index as usize]) {
            let constant = self.fresh(crate::machine::Class::Vector, size, Some(constant));
            let (from, result) = (self.read(constant), self.write(holder));
            self.push(Inst::Copy { size, result, from }, Traits::TIED);
        }
    }
}
