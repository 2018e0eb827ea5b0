//! Terminators and their edges.

use claret_ir::{Terminator, Value};
use rustc_hash::FxHashMap;

use super::Selector;
use crate::inst::Inst;
use crate::machine::{Edge, Traits};

/// A switch with no more cases than this compares instead of jumping through a table.
pub const MOST_COMPARED_CASES: usize = 3;

impl Selector<'_> {
    /// Gives the current block one of the edges of the IR's block.
    fn add_edge(&mut self, index: usize) {
        let edge = &self.f[self.block].terminator.edges()[index];
        let (target, weight) = (self.layout.place(edge.target), self.layout.edge_weight(self.block, index));
        let args = self.list(&edge.args);
        self.out.function.edges.push(Edge { target, args, weight });
    }

    pub fn jump(&mut self, index: usize) {
        self.add_edge(index);
        self.push(Inst::Jump, Traits::empty());
    }

    pub fn terminator(&mut self) {
        match &self.f[self.block].terminator {
            Terminator::Jump(_) | Terminator::Protect(_) => self.jump(0),
            Terminator::Branch(condition, _) => {
                let condition = self.test(*condition);
                self.add_edge(0);
                self.add_edge(1);
                self.push(Inst::Branch(condition), Traits::READS_FLAGS);
            }
            Terminator::Switch(index, edges) => self.switch(*index, edges),
            Terminator::Return(values) => self.leave(values),
            Terminator::TailCall(callee, signature, args) => self.tail_call(*callee, *signature, args),
            Terminator::Unreachable => self.push(Inst::Trap, Traits::empty()),
        }
    }

    /// Cases that go the same way share an edge.
    fn switch(&mut self, index: Value, edges: &[claret_ir::Edge]) {
        let (first, default) = (self.out.function.edges.len(), edges.len() - 1);
        let (mut known, mut table) = (FxHashMap::default(), Vec::with_capacity(edges.len()));
        for case in std::iter::once(default).chain(0..default) {
            let next = self.out.function.edges.len() - first;
            let number = *known.entry((edges[case].target, &edges[case].args)).or_insert(next);
            if number == next {
                self.add_edge(case);
            } else {
                self.out.function.edges[first + number].weight += self.layout.edge_weight(self.block, case);
            }
            table.push(number as u32);
        }
        table.remove(0);
        self.out.tables.push(table);

        let table = self.out.tables.len() as u32 - 1;
        let (index, temporaries) = if default <= MOST_COMPARED_CASES {
            let index = self.value(index);
            let index = self.read(index);
            (index, [index; 2])
        } else {
            let index = self.zero_extended(index);
            (self.read(index), [self.temporary(), self.temporary()])
        };
        self.push(Inst::Switch { index, table, temporaries }, Traits::empty());
    }
}
