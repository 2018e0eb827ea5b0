//! Checks the rules on prefixes (III.2) and on how control enters and leaves protected blocks (I.12.4.2).
//!
//! The translation of clauses relies on them: a `finally` block that was merely branched to, for one, would have
//! nowhere to continue. Code that cannot be reached is not held to the rules on control.

use std::cmp::Reverse;
use std::ops::Range;

use claret_metadata::il::Il;
use claret_types::{Clause, ClauseKind};

use crate::flow::Flow;
use crate::{Error, Result};

fn require(holds: bool, fault: &'static str) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::Invalid(fault)) }
}

pub fn check_prefixes(code: &[(u32, Il)]) -> Result<()> {
    use Il::*;
    // From the end, so that what a run of prefixes applies to is at hand.
    let (mut subject, mut after) = (None, None);
    for (_, instruction) in code.iter().rev() {
        let fits = match (instruction, subject) {
            _ if !instruction.is_prefix() => {
                (subject, after) = (Some(instruction), subject);
                true
            }
            (Tail, Some(&Call(_) | &Callvirt(_) | &Calli(_))) => after == Some(&Ret),
            (Constrained(_), Some(&Call(_) | &Callvirt(_) | &Ldftn(_))) => true,
            (Readonly, Some(&Ldelema(_) | &Call(_) | &Callvirt(_))) => true,
            (Volatile, Some(&Ldsfld(_) | &Stsfld(_))) | (No(_), Some(_)) => true,
            (Volatile | Unaligned(1 | 2 | 4), Some(access)) => {
                matches!(access, Ldind(_) | Stind(_) | Ldobj(_) | Stobj(_) | Ldfld(_) | Stfld(_) | Cpblk | Initblk)
                    || matches!(access, Initobj(_))
            }
            _ => false,
        };
        require(fits, "a prefix does not suit its instruction")?;
    }
    Ok(())
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Try,
    Filter,
    Catch,
    Cleanup,
}

struct Region<'a> {
    range: Range<u32>,
    kind: Kind,
    /// Of several that protect the same code, the last.
    clause: (usize, &'a Clause),
    parent: Option<usize>,
}

/// The blocks and handlers of a body, each before those inside it.
struct Tree<'a>(Vec<Region<'a>>);

impl<'a> Tree<'a> {
    fn new(clauses: &'a [Clause]) -> Result<Tree<'a>> {
        let mut all = Vec::new();
        for (index, clause) in clauses.iter().enumerate() {
            let mut add = |range, kind| all.push(Region { range, kind, clause: (index, clause), parent: None });
            add(clause.try_range.clone(), Kind::Try);
            let is_cleanup = matches!(clause.kind, ClauseKind::Finally | ClauseKind::Fault);
            add(clause.handler.clone(), if is_cleanup { Kind::Cleanup } else { Kind::Catch });
            if let ClauseKind::Filter(start) = clause.kind {
                require(start < clause.handler.start, "a filter does not precede its handler")?;
                add(start..clause.handler.start, Kind::Filter);
            }
        }
        all.sort_by_key(|region| (region.range.start, Reverse(region.range.end), Reverse(region.clause.0)));
        all.dedup_by(|a, b| a.range == b.range && a.kind == Kind::Try && b.kind == Kind::Try);
        let mut tree = Tree(Vec::with_capacity(all.len()));
        for region in all {
            let parent = tree.outwards(tree.0.len().checked_sub(1)).find(|&at| tree.holds(at, region.range.start));
            if let Some(outer) = parent.map(|parent| &tree.0[parent]) {
                require(region.range.end <= outer.range.end && region.range != outer.range, "clauses overlap")?;
                let is_ordered = outer.kind != Kind::Try || region.clause.0 < outer.clause.0;
                require(is_ordered, "a clause is inside itself, or follows one that encloses it")?;
            }
            tree.0.push(Region { parent, ..region });
        }
        Ok(tree)
    }

    fn outwards(&self, innermost: Option<usize>) -> impl Iterator<Item = usize> {
        std::iter::successors(innermost, |&region| self.0[region].parent)
    }

    fn holds(&self, region: usize, offset: u32) -> bool {
        self.0[region].range.contains(&offset)
    }

    /// The regions that hold an offset, innermost first.
    fn around(&self, offset: u32) -> impl Iterator<Item = &Region<'a>> {
        let last = self.0.partition_point(|region| region.range.start <= offset).checked_sub(1);
        self.outwards(last).skip_while(move |&region| !self.holds(region, offset)).map(|region| &self.0[region])
    }

    fn check_edge(&self, from: u32, to: u32, is_leave: bool) -> Result<()> {
        let mut resumed = None;
        for left in self.around(from).take_while(|region| !region.range.contains(&to)) {
            require(is_leave && matches!(left.kind, Kind::Try | Kind::Catch), "control leaves a block by a wrong way")?;
            resumed = (left.kind == Kind::Catch).then_some(&left.clause.1.try_range);
        }
        self.around(to).take_while(|region| !region.range.contains(&from)).try_for_each(|entered| {
            let is_door = entered.range.start == to || resumed == Some(&entered.range);
            require(entered.kind == Kind::Try && is_door, "control enters a handler, or the middle of a try block")
        })
    }

    fn check_instruction(&self, offset: u32, instruction: &Il) -> Result<()> {
        let mut kinds = self.around(offset).map(|region| region.kind);
        match instruction {
            Il::Ret | Il::Jmp(_) => require(kinds.next().is_none(), "a return from a protected block or a handler"),
            Il::Endfilter => require(kinds.next() == Some(Kind::Filter), "endfilter outside a filter"),
            Il::Endfinally => require(kinds.next() == Some(Kind::Cleanup), "endfinally outside a finally block"),
            Il::Localloc => require(kinds.all(|kind| kind == Kind::Try), "localloc in a handler"),
            _ => Ok(()),
        }
    }
}

pub fn check_control(flow: &Flow, clauses: &[Clause], reachable: &[bool]) -> Result<()> {
    let tree = Tree::new(clauses)?;
    require(tree.around(0).all(|region| region.kind == Kind::Try), "the method starts in a handler")?;
    for (block, _) in flow.blocks.iter().zip(reachable).filter(|(_, reachable)| **reachable) {
        let code = &flow.code[block.instructions.clone()];
        code.iter().try_for_each(|(offset, instruction)| tree.check_instruction(*offset, instruction))?;
        let Some((offset, last)) = code.last().filter(|_| !clauses.is_empty()) else { continue };
        let next = flow.code.get(block.instructions.end).filter(|_| last.falls_through()).map(|next| &next.0);
        for &target in last.targets().iter().chain(next) {
            tree.check_edge(*offset, target, matches!(last, Il::Leave(_)))?;
        }
    }
    Ok(())
}
