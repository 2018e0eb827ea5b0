//! How a body's `try` blocks, filters and handlers nest.

use std::cmp::Reverse;
use std::ops::Range;

use claret_types::{Clause, ClauseKind};

use crate::Result;
use crate::structure::require;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Try,
    Filter,
    Catch,
    Cleanup,
}

pub fn is_cleanup(clause: &Clause) -> bool {
    matches!(clause.kind, ClauseKind::Finally | ClauseKind::Fault)
}

pub struct Region {
    pub range: Range<u32>,
    pub kind: Kind,
    /// Its clause. The two differ if several protect the same code.
    pub innermost: usize,
    pub outermost: usize,
    parent: Option<usize>,
}

#[derive(Default)]
pub struct Regions {
    /// Each comes before those inside it.
    all: Vec<Region>,
    /// For each clause, the next whose `try` block encloses its own.
    pub outer: Vec<Option<u16>>,
}

impl Regions {
    pub fn new(clauses: &[Clause]) -> Result<Regions> {
        let mut tree = Regions { outer: vec![None; clauses.len()], ..Regions::default() };
        let mut all = Vec::new();
        for (index, clause) in clauses.iter().enumerate() {
            let mut add =
                |range, kind| all.push(Region { range, kind, innermost: index, outermost: index, parent: None });
            add(clause.try_range.clone(), Kind::Try);
            add(clause.handler.clone(), if is_cleanup(clause) { Kind::Cleanup } else { Kind::Catch });
            if let ClauseKind::Filter(start) = clause.kind {
                require(start < clause.handler.start, "a filter does not precede its handler")?;
                add(start..clause.handler.start, Kind::Filter);
            }
        }
        all.sort_by_key(|region| (region.range.start, Reverse(region.range.end), Reverse(region.outermost)));
        all.dedup_by(|inner, kept| {
            let is_same = inner.range == kept.range && inner.kind == Kind::Try && kept.kind == Kind::Try;
            if is_same {
                tree.outer[inner.innermost] = Some(kept.innermost as u16);
                kept.innermost = inner.innermost;
            }
            is_same
        });
        for region in all {
            let start = region.range.start;
            let parent = tree.outwards(tree.all.len().checked_sub(1)).find(|&at| tree.all[at].range.contains(&start));
            if let Some(outer) = parent.map(|parent| &tree.all[parent]) {
                require(region.range.end <= outer.range.end && region.range != outer.range, "clauses overlap")?;
            }
            if let Some(outer) = tree.innermost(start, Kind::Try) {
                let is_direct = parent.is_some_and(|parent| tree.all[parent].kind == Kind::Try);
                let is_ordered = region.outermost < outer || !is_direct && region.kind != Kind::Try;
                require(is_ordered, "a clause is inside itself, or follows one that encloses it")?;
                if region.kind == Kind::Try {
                    tree.outer[region.outermost] = Some(outer as u16);
                }
            }
            tree.all.push(Region { parent, ..region });
        }
        Ok(tree)
    }

    fn outwards(&self, innermost: Option<usize>) -> impl Iterator<Item = usize> {
        std::iter::successors(innermost, |&region| self.all[region].parent)
    }

    /// The regions that hold an offset, innermost first.
    pub fn around(&self, offset: u32) -> impl Iterator<Item = &Region> {
        let last = self.all.partition_point(|region| region.range.start <= offset).checked_sub(1);
        self.outwards(last).map(|region| &self.all[region]).skip_while(move |region| !region.range.contains(&offset))
    }

    /// The clause of the innermost region of that kind that holds an offset.
    pub fn innermost(&self, offset: u32, kind: Kind) -> Option<usize> {
        self.around(offset).find(|region| region.kind == kind).map(|region| region.innermost)
    }

    /// The clauses whose `try` blocks hold an offset, innermost first.
    pub fn protecting(&self, offset: u32) -> impl Iterator<Item = usize> {
        std::iter::successors(self.innermost(offset, Kind::Try), |&inner| self.outer[inner].map(usize::from))
    }

    pub fn is_in_handler(&self, offset: u32) -> bool {
        self.around(offset).any(|region| region.kind != Kind::Try)
    }
}
