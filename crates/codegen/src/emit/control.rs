//! Edges, branches and calls.

use std::ops::Range;

use claret_ir::{Helper, Site};

use super::{Aside, Emitter};
use crate::Target;
use crate::assembler::Label;
use crate::inst::{Callee, Inst};
use crate::machine::{Register, Traits, indexes};
use crate::select::MOST_COMPARED_CASES;
use crate::target::Condition;

/// A loop with more instructions than this gains too little from where it starts.
const MOST_ALIGNED: usize = 40;

impl Emitter<'_> {
    pub fn first_edge(&self) -> usize {
        self.code.function.blocks[self.block].edges.start as usize
    }

    /// Whether an edge has code of its own.
    fn has_work(&self, from: usize, edge: usize) -> bool {
        let target = self.code.function.edges[edge].target as usize;
        !self.allocation.along(edge).is_empty() || self.frame.is_complete[from] != self.frame.is_complete[target]
    }

    pub fn find_destinations(&mut self) {
        let f = &self.code.function;
        let only_jumps = |block: usize| {
            let (inst, edge) = (f.blocks[block].insts.start as usize, f.blocks[block].edges.start as usize);
            matches!(self.code.insts[inst], Inst::Jump)
                && self.allocation.before(inst).is_empty()
                && !self.has_work(block, edge)
        };
        let mut destinations = Vec::from_iter(0..f.blocks.len() as u32);
        for block in (1..f.blocks.len()).rev().filter(|&block| only_jumps(block)) {
            let target = f.edges(block)[0].target as usize;
            if target > block || !only_jumps(target) {
                destinations[block] = destinations[target];
            }
        }
        self.destinations = destinations;
    }

    pub fn destination(&self, block: u32) -> u32 {
        self.destinations[block as usize]
    }

    pub fn label(&self, block: u32) -> Label {
        Label::of_block(self.destination(block))
    }

    /// The blocks of the loop that this one heads, if it is small and calls nothing.
    pub fn loop_worth_aligning(&self) -> Option<Range<u32>> {
        let f = &self.code.function;
        let around = f.loop_at(self.block).filter(|_| !f.blocks[self.block].cold)?;
        let insts = &f.insts[indexes(&f.insts_of(&around.blocks))];
        let is_worth_it = insts.len() <= MOST_ALIGNED
            && !insts.iter().any(|inst| inst.traits.contains(Traits::CALLS))
            && indexes(&around.blocks).all(|block| f.blocks[block].in_loop == f.blocks[self.block].in_loop);
        is_worth_it.then(|| around.blocks.clone())
    }

    pub fn go_along(&mut self, from: usize, edge: usize) {
        let target = self.code.function.edges[edge].target;
        if self.frame.is_complete[from] != self.frame.is_complete[target as usize] {
            self.complete_prologue();
        }
        self.moves(self.allocation.along(edge), false);
        if Some(self.destination(target)) != self.next_block {
            self.a.jump(self.label(target));
        }
    }

    /// Where to jump to take an edge of the current block.
    fn start_of(&mut self, edge: usize) -> Label {
        if self.has_work(self.block, edge) {
            self.aside(Aside::Edge { from: self.block, edge })
        } else {
            self.label(self.code.function.edges[edge].target)
        }
    }

    pub fn branch(&mut self, condition: Condition) {
        let (edges, yes) = (&self.code.function.edges, self.first_edge());
        let falls_through = |edge: usize| Some(self.destination(edges[edge].target)) == self.next_block;
        // The edge that is written here, after the jump that takes the other.
        let yes_is_inline = match [yes, yes + 1].map(|edge| (falls_through(edge), self.has_work(self.block, edge))) {
            [(false, yes_works), (false, no_works)] if yes_works != no_works => yes_works,
            [(false, _), (false, _)] => edges[yes].weight < edges[yes + 1].weight,
            [(yes_falls, _), _] => yes_falls,
        };
        let (condition, taken, inline) =
            if yes_is_inline { (condition.negated(), yes + 1, yes) } else { (condition, yes, yes + 1) };
        // A likely edge is spared a second jump: the other skips over its moves.
        if self.has_work(self.block, taken) && edges[taken].weight > edges[inline].weight {
            let (skip, next_block) = (self.a.label(), self.next_block.take());
            self.jump_if(condition.negated(), skip);
            self.go_along(self.block, taken);
            self.next_block = next_block;
            self.a.bind(skip);
        } else {
            let start = self.start_of(taken);
            self.jump_if(condition, start);
        }
        self.go_along(self.block, inline);
    }

    pub fn switch(&mut self, index: Register, table: u32, temporaries: [Register; 2]) {
        let edges = indexes(&self.code.function.blocks[self.block].edges);
        let starts = Vec::from_iter(edges.map(|edge| self.start_of(edge)));
        let cases = &self.code.tables[table as usize];
        if cases.len() <= MOST_COMPARED_CASES {
            for (case, &edge) in (0..).zip(cases).filter(|&(_, &edge)| edge != 0) {
                self.jump_if_equal(index, case, starts[edge as usize]);
            }
            return self.a.jump(starts[0]);
        }
        let table = self.aside(Aside::Table(cases.iter().map(|&edge| starts[edge as usize]).collect()));
        self.jump_through(table, cases.len() as i32, starts[0], index, temporaries);
    }

    pub fn throw_if(&mut self, condition: Condition, helper: Helper, site: Site) {
        let (pad, inst) = (self.pad(), self.stopping());
        let shared = self.throws.get(&(helper, site)).copied().filter(|_| pad.is_none());
        let label = shared.unwrap_or_else(|| self.aside(Aside::Throw { helper, site, pad, inst }));
        if pad.is_none() {
            self.throws.insert((helper, site), label);
        }
        self.jump_if(condition, label);
    }

    pub fn call(&mut self, callee: Callee, site: Site, pad: Option<u32>) {
        self.call_instruction(callee);
        self.sites.push((self.a.mark(), 0, site, pad));
    }

    pub fn call_helper(&mut self, helper: Helper, site: Site, pad: Option<u32>) {
        self.call(Callee::Known(Target::Helper(helper)), site, pad);
    }
}
