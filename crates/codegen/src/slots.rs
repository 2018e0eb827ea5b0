//! From where on the collector may read the references in each slot.
//!
//! A slot *begins* where the last of them is first written, and counts wherever that point dominates: no pointer to it can
//! be in use elsewhere. The prologue clears the few slots that have no such point before all their uses, and those count
//! throughout. So an exit's buffer, or a variable of a method that was inlined on a cold path, costs the hot one nothing.

use std::collections::BTreeSet;

use claret_ir::{Binary, Block, Cfg, Dominators, Function, Op, Slot, Value};
use rustc_hash::{FxHashMap, FxHashSet};

/// The slots that have begun at some point. It is the latest of them, and leads to the others.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Begun(u32);

#[derive(Default)]
pub struct Slots {
    /// For each [`Begun`] but the first, which has none: the slot, and what had begun before.
    links: Vec<(Slot, Begun)>,
    /// By value, what has begun before it. It is empty if no slot matters.
    before: Vec<Begun>,
    /// By block, what has begun by its end.
    ends: Vec<Begun>,
    /// Those that the prologue clears.
    pub cleared: BTreeSet<Slot>,
}

impl Slots {
    pub fn new(f: &Function, cfg: &Cfg) -> Slots {
        if f.slots.iter().all(|slot| slot.tracked.is_empty()) {
            return Slots::default();
        }
        let (before, ends) = (vec![Begun::default(); f.insts.len()], vec![Begun::default(); f.blocks.len()]);
        let mut slots = Slots { before, ends, ..Slots::default() };
        // Such a slot keeps an object alive on every path from its store, though nothing reads it.
        for (slot, data) in (0..).map(Slot).zip(&f.slots) {
            if data.observed && !data.pins && !data.tracked.is_empty() {
                slots.cleared.insert(slot);
            }
        }
        let mut search = Search {
            f,
            dominators: Dominators::new(cfg),
            slots,
            starts: vec![Start::default(); f.slots.len()],
            written: FxHashMap::default(),
            block: Function::ENTRY,
            begun: Begun::default(),
        };
        for &block in cfg.order() {
            search.block(block);
        }
        search.slots
    }

    pub fn before(&self, value: Value) -> Begun {
        self.before.get(value.index()).copied().unwrap_or_default()
    }

    pub fn at_end(&self, block: Block) -> Begun {
        self.ends.get(block.index()).copied().unwrap_or_default()
    }

    /// Visits those that have begun at one of two points and not at the other, unless the prologue clears them.
    pub fn between(&self, mut a: Begun, mut b: Begun, mut visit: impl FnMut(Slot)) {
        while a != b {
            // A link only leads to earlier ones.
            let later = if a > b { &mut a } else { &mut b };
            let (slot, earlier) = self.links[later.0 as usize - 1];
            *later = earlier;
            if !self.cleared.contains(&slot) {
                visit(slot);
            }
        }
    }
}

/// Where a slot has been seen to begin.
#[derive(Clone, Copy, Default)]
struct Start {
    block: Option<Block>,
    /// The latest of those that leave the function. No other block sees these, so there may be any number.
    last_block: Option<Block>,
}

struct Search<'a> {
    f: &'a Function,
    dominators: Dominators,
    slots: Slots,
    starts: Vec<Start>,
    /// The slots that are partly written, and the offsets of those words.
    written: FxHashMap<Slot, FxHashSet<u32>>,
    block: Block,
    begun: Begun,
}

impl Search<'_> {
    fn block(&mut self, block: Block) {
        let f = self.f;
        self.block = block;
        if block != Function::ENTRY {
            self.begun = self.slots.ends[self.dominators.parent(block).index()];
        }
        for &value in &f[block].insts {
            self.slots.before[value.index()] = self.begun;
            self.inst(value);
        }
        self.clear_partly_written();
        for &value in f[block].terminator.operands() {
            self.need(value, block);
        }
        for edge in f[block].terminator.edges() {
            for &value in &edge.args {
                self.need(value, edge.target);
            }
        }
        self.slots.ends[block.index()] = self.begun;
    }

    fn inst(&mut self, value: Value) {
        let inst = &self.f[value];
        if inst.op.effects().collects {
            self.clear_partly_written();
        }
        let written = match inst.op {
            Op::Store(mem, offset, ..) => Some((offset, mem.size())),
            Op::Zero(size) | Op::Copy(size, _) => Some((0, size)),
            Op::Binary(Binary::Add) if self.place(value).is_some() => return,
            _ => None,
        };
        for &arg in &inst.args[usize::from(written.is_some())..] {
            self.need(arg, self.block);
        }
        if let Some((offset, size)) = written
            && let Some((slot, added)) = self.place(inst.args[0])
            && !self.has_begun(slot, self.block)
        {
            self.write(slot, added.wrapping_add(offset.into()), size);
        }
    }

    /// The slot that an address is at a known offset from, if it has references or byrefs.
    fn place(&self, address: Value) -> Option<(Slot, i64)> {
        let (base, offset) = self.f.split_offset(address);
        let Op::SlotAddress(slot) = self.f[base].op else { return None };
        (!self.f[slot].tracked.is_empty()).then_some((slot, offset))
    }

    fn has_begun(&self, slot: Slot, block: Block) -> bool {
        let start = self.starts[slot.index()];
        start.last_block == Some(block) || start.block.is_some_and(|first| self.dominators.dominates(first, block))
    }

    /// Anything may be read through the address, in this block and from then on.
    fn need(&mut self, address: Value, block: Block) {
        if let Some((slot, _)) = self.place(address)
            && !self.has_begun(slot, block)
        {
            self.slots.cleared.insert(slot);
        }
    }

    fn write(&mut self, slot: Slot, start: i64, size: u32) {
        let tracked = &self.f[slot].tracked;
        let is_covered = |&offset: &u32| start <= offset.into() && i64::from(offset) + 8 - i64::from(size) <= start;
        let written = self.written.entry(slot).or_default();
        written.extend(tracked.iter().map(|word| word.0).filter(is_covered));
        if written.len() == tracked.len() {
            self.written.remove(&slot);
            self.begin(slot);
        }
    }

    fn begin(&mut self, slot: Slot) {
        let start = &mut self.starts[slot.index()];
        if self.f[self.block].terminator.edges().is_empty() {
            start.last_block = Some(self.block);
        } else if start.block.replace(self.block).is_some() {
            // The two paths may meet with a pointer to it, where neither beginning dominates.
            self.slots.cleared.insert(slot);
        }
        self.slots.links.push((slot, self.begun));
        self.begun = Begun(self.slots.links.len() as u32);
    }

    fn clear_partly_written(&mut self) {
        if !self.written.is_empty() {
            let partly = std::mem::take(&mut self.written).into_iter().filter(|(_, words)| !words.is_empty());
            self.slots.cleared.extend(partly.map(|(slot, _)| slot));
        }
    }
}
