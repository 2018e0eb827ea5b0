//! Checks the rules on prefixes (III.2) and on how control enters and leaves protected blocks (I.12.4.2).
//!
//! The translation of clauses relies on them: a `finally` block that was merely branched to, for one, would have
//! nowhere to continue. Code that cannot be reached is not held to the rules on control.

use claret_metadata::il::Il;
use claret_types::Clause;

use crate::flow::Flow;
use crate::regions::{Kind, Regions};
use crate::{Error, Result};

pub fn require(holds: bool, fault: &'static str) -> Result<()> {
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

impl Regions {
    fn check_edge(&self, clauses: &[Clause], from: u32, to: u32, is_leave: bool) -> Result<()> {
        let mut resumed = None;
        for left in self.around(from).take_while(|region| !region.range.contains(&to)) {
            require(is_leave && matches!(left.kind, Kind::Try | Kind::Catch), "control leaves a block by a wrong way")?;
            resumed = (left.kind == Kind::Catch).then_some(&clauses[left.outermost].try_range);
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
    let tree = &flow.regions;
    require(tree.around(0).all(|region| region.kind == Kind::Try), "the method starts in a handler")?;
    for (block, _) in flow.blocks.iter().zip(reachable).filter(|(_, reachable)| **reachable) {
        let code = &flow.code[block.instructions.clone()];
        code.iter().try_for_each(|(offset, instruction)| tree.check_instruction(*offset, instruction))?;
        let Some((offset, last)) = code.last().filter(|_| !clauses.is_empty()) else { continue };
        let next = flow.code.get(block.instructions.end).filter(|_| last.falls_through()).map(|next| &next.0);
        for &target in last.targets().iter().chain(next) {
            tree.check_edge(clauses, *offset, target, matches!(last, Il::Leave(_)))?;
        }
    }
    Ok(())
}
