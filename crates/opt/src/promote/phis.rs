//! Decides which blocks need a parameter for which part: those in the iterated dominance frontier of the
//! part's definitions at which it is live. The parts' live ranges are found many at a time.

use claret_ir::{Block, Cfg, Dominators, LiveBits, Op};
use smallvec::SmallVec;

use super::parts::Layout;
use crate::Editor;

/// The parts that a block takes as new parameters.
pub type Phis = SmallVec<[u32; 4]>;

/// A block defines a part, or uses it before defining it.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Event {
    part: u32,
    is_use: bool,
    block: Block,
}

/// What happens to a part that may need parameters.
struct Variable<'a> {
    part: u32,
    definitions: &'a [Event],
    uses: &'a [Event],
}

pub fn place(e: &mut Editor, layout: &Layout) -> Vec<Phis> {
    let (cfg, dominators) = (e.cfg(), e.dominators());
    let mut phis = vec![Phis::new(); e.f.blocks.len()];
    if cfg.order().iter().all(|&block| cfg.incoming(block).len() < 2) {
        return phis;
    }
    let events = events(e, &cfg, layout);
    let variables = variables(&events, &dominators);
    if variables.is_empty() {
        return phis;
    }
    let frontiers = frontiers(&cfg, &dominators, phis.len());
    let (mut live, mut pending) = (LiveBits::new(cfg.order().len()), Vec::new());
    for some in variables.chunks(LiveBits::WIDTH) {
        for (bit, variable) in some.iter().enumerate() {
            for event in variable.definitions {
                live.define(cfg.position(event.block), 1 << bit);
            }
            for event in variable.uses {
                live.need(cfg.position(event.block), 1 << bit);
            }
        }
        live.spread(|position| cfg.incoming(cfg.order()[position as usize]).iter().map(|edge| cfg.position(edge.from)));

        for (bit, &Variable { part, definitions, .. }) in some.iter().enumerate() {
            pending.extend(definitions.iter().map(|event| event.block));
            while let Some(block) = pending.pop() {
                for &join in &frontiers[block.index()] {
                    if live.live_in(cfg.position(join)) & (1 << bit) != 0 && phis[join.index()].last() != Some(&part) {
                        phis[join.index()].push(part);
                        pending.push(join);
                    }
                }
            }
        }
        live.drain(|_, _| {});
    }
    phis
}

/// It leaves out the parts that no block takes from another, and those whose one definition reaches every use.
fn variables<'a>(events: &'a [Event], dominators: &Dominators) -> Vec<Variable<'a>> {
    let mut variables = Vec::new();
    for events in events.chunk_by(|a, b| a.part == b.part) {
        let (definitions, uses) = events.split_at(events.partition_point(|event| !event.is_use));
        let reaches_all =
            |only: &Event| uses.iter().all(|u| u.block != only.block && dominators.dominates(only.block, u.block));
        if !uses.is_empty() && !matches!(definitions, [only] if reaches_all(only)) {
            variables.push(Variable { part: events[0].part, definitions, uses });
        }
    }
    variables
}

fn events(e: &Editor, cfg: &Cfg, layout: &Layout) -> Vec<Event> {
    let mut events = Vec::new();
    let mut latest: Vec<[Option<Block>; 2]> = vec![[None; 2]; layout.parts.len()];
    for &block in cfg.order() {
        for part in layout.remade_in(block).flat_map(|(_, _, parts)| parts) {
            events.push(Event { part: part as u32, is_use: true, block });
            latest[part][1] = Some(block);
        }
        for &value in &e.f[block].insts {
            for index in layout.touched(e.f, value).map_or(0..0, |(_, parts)| parts) {
                let (reads, writes) = match e.f[value].op {
                    Op::Load(..) => (true, false),
                    Op::Store(mem, ..) => (mem.size() < layout.parts[index].mem.size(), true),
                    _ => (false, true),
                };
                let [defined, used] = &mut latest[index];
                if reads && *defined != Some(block) && used.replace(block) != Some(block) {
                    events.push(Event { part: index as u32, is_use: true, block });
                }
                if writes && defined.replace(block) != Some(block) {
                    events.push(Event { part: index as u32, is_use: false, block });
                }
            }
        }
    }
    events.sort_unstable();
    events
}

fn frontiers(cfg: &Cfg, dominators: &Dominators, blocks: usize) -> Vec<SmallVec<[Block; 4]>> {
    let mut frontiers = vec![SmallVec::new(); blocks];
    for &join in cfg.order() {
        for edge in cfg.incoming(join) {
            let mut block = edge.from;
            while block != dominators.parent(join) && frontiers[block.index()].last() != Some(&join) {
                frontiers[block.index()].push(join);
                block = dominators.parent(block);
            }
        }
    }
    frontiers
}
