//! Which variables the rest of a method may still need.
//!
//! Exits ask about few places, so each question is a search forwards rather than a table for every block.

use claret_metadata::il::Il;
use claret_types::Body;

use crate::flow::Flow;

/// By variable, the arguments first. A variable whose address is taken is needed wherever it is still named,
/// since a store to it must be seen through its pointers. One that a filter uses is always needed.
pub fn live_at(flow: &Flow, body: &Body, arguments: usize, position: usize) -> Vec<bool> {
    let count = arguments + body.locals.len();
    // For each block, the variables that no path to it has assigned.
    let mut reaching: Vec<Option<Vec<bool>>> = vec![None; flow.blocks.len()];
    let usage = |variable: usize| {
        variable.checked_sub(arguments).map_or_else(|| flow.argument(variable), |local| flow.local(local))
    };
    let mut live = Vec::from_iter((0..count).map(|variable| usage(variable).in_filter));
    let mut pending = vec![(position, vec![true; count])];
    while let Some((start, mut intact)) = pending.pop() {
        let index = flow.block_at(flow.code[start].0);
        let block = &flow.blocks[index];
        // A handler may be reached before any of the block's stores.
        let handlers = flow.regions.protecting(block.offset).map(|clause| &body.clauses[clause]);
        let mut edges = Vec::from_iter(handlers.map(|clause| (clause.handler.start, intact.clone())));
        for (_, instruction) in &flow.code[start..block.instructions.end] {
            let (variable, usage) = match *instruction {
                Il::Ldarg(n) | Il::Ldarga(n) | Il::Starg(n) => (usize::from(n), flow.argument(n.into())),
                Il::Ldloc(n) | Il::Ldloca(n) | Il::Stloc(n) => (arguments + usize::from(n), flow.local(n.into())),
                _ => continue,
            };
            let assigns = matches!(instruction, Il::Starg(_) | Il::Stloc(_)) && !usage.address_taken;
            if let Some(intact) = intact.get_mut(variable) {
                live[variable] |= *intact && !assigns;
                *intact &= !assigns;
            }
        }
        let last = &flow.code[block.instructions.end - 1].1;
        let next = flow.blocks.get(index + 1).filter(|_| last.falls_through()).map(|next| &next.offset);
        edges.extend(last.targets().iter().chain(next).map(|&target| (target, intact.clone())));
        for (target, intact) in edges {
            let target = flow.block_at(target);
            let is_new = reaching[target].is_none();
            let known = reaching[target].get_or_insert_with(|| vec![false; count]);
            let grows = |variable: usize| intact[variable] && !known[variable] && !live[variable];
            if is_new || (0..count).any(grows) {
                known.iter_mut().zip(&intact).for_each(|(known, intact)| *known |= intact);
                pending.push((flow.blocks[target].instructions.start, known.clone()));
            }
        }
    }
    live
}
