//! Tracing. An object is marked when it is first seen and read only later, after a prefetch.

use std::ops::Range;

use claret_abi::flags::{COLLECTIBLE, HOLDS_CODE};
use claret_sys::processor::prefetch;
use rustc_hash::FxHashMap;

use crate::bitset::runs;
use crate::keepers::Keepers;
use crate::object::Object;
use crate::space::{BLOCK_SIZE, CARD_SIZE, Kind, Marks, Space};

/// How many objects are on their way from memory at once. A power of two.
const PREFETCH_DEPTH: usize = 16;
/// Large arrays are traced this many bytes at a time, which keeps the stack short and in cache.
const SLICE_SIZE: usize = 4096;

pub struct Marker<'a> {
    space: &'a Space,
    keepers: &'a Keepers,
    kept: Range<usize>,
    /// The flags of the types whose instances may reach a keeper.
    keeping: u32,
    /// Marked, but not yet read.
    stack: Vec<Object>,
    /// Large objects, each with the address from which it is still to be traced.
    unfinished: Vec<(Object, usize)>,
    /// The dependents of each target that has not been reached.
    waiting: FxHashMap<usize, Vec<usize>>,
    pub marked_bytes: usize,
}

/// # Safety
/// As for [`Marks::mark`].
#[inline(always)]
unsafe fn reach(marks: Marks, stack: &mut Vec<Object>, reference: usize) {
    // SAFETY: the caller's promise.
    if let Some(object) = unsafe { marks.mark(reference) } {
        stack.push(object);
    }
}

impl<'a> Marker<'a> {
    /// # Safety
    /// While the marker lives, the world must be stopped, and every reference given to it or reachable
    /// from one must be an object or lie outside the heap.
    pub unsafe fn new(space: &'a Space, keepers: &'a Keepers) -> Marker<'a> {
        let stack = Vec::with_capacity(1024);
        let kept = keepers.bounds();
        let keeping = if kept.is_empty() { 0 } else { COLLECTIBLE | HOLDS_CODE };
        Marker {
            space,
            keepers,
            kept,
            keeping,
            stack,
            unfinished: Vec::new(),
            waiting: FxHashMap::default(),
            marked_bytes: 0,
        }
    }

    #[inline(always)]
    pub fn reach(&mut self, reference: usize) {
        // SAFETY: promised to `new`.
        unsafe { reach(self.space.marks(), &mut self.stack, reference) }
    }

    /// Reaches `dependent` as soon as `target` is reached.
    pub fn reach_with(&mut self, target: usize, dependent: usize) {
        if !self.space.marks().is_unmarked(target) {
            self.reach(dependent);
        } else if self.space.marks().is_unmarked(dependent) {
            self.waiting.entry(target).or_default().push(dependent);
        }
    }

    /// Cleans the cards of the first `blocks` blocks, and reaches what old objects refer to from the dirty
    /// ones. Returns how many were read. It must precede [`Marker::drain`], which makes young blocks look used.
    pub fn reach_from_cards(&mut self, blocks: usize) -> usize {
        let (space, marks, stack) = (self.space, self.space.marks(), &mut self.stack);
        let mut count = 0;
        for (index, block) in space.blocks()[..blocks].iter().enumerate() {
            // SAFETY: promised to `new`.
            let dirty = unsafe { space.take_dirty_cards(index) };
            if dirty == 0 || block.kind() == Kind::Free || block.kind() == Kind::Small && block.used() == 0 {
                continue;
            }
            count += dirty.count_ones() as usize;
            let start = space.block_range(index).start;
            runs(dirty).for_each(|cards| prefetch(start + cards.start * CARD_SIZE));
            for cards in runs(dirty) {
                let range = start + cards.start * CARD_SIZE..start + cards.end * CARD_SIZE;
                // SAFETY: promised to `new`.
                space.marked_slots_in(range, |_, slot| unsafe { reach(marks, stack, slot.get()) });
            }
        }
        count
    }

    /// Marks everything that can be reached from what has been.
    pub fn drain(&mut self) {
        if self.waiting.is_empty() { self.trace::<false>() } else { self.trace::<true>() }
    }

    #[cold]
    fn reach_keepers(&self, object: Object, stack: &mut Vec<Object>) {
        let code = (object.table().flags & HOLDS_CODE != 0).then(|| object.words()).into_iter().flatten();
        let of_code = code.filter(|word| self.kept.contains(word)).filter_map(|&word| self.keepers.at(word));
        // SAFETY: a keeper is an object, which outlives its memory.
        of_code.chain([object.keeper()]).for_each(|keeper| unsafe { reach(self.space.marks(), stack, keeper) });
    }

    fn trace<const DEPENDENTS: bool>(&mut self) {
        let (space, marks, blocks) = (self.space, self.space.marks(), self.space.blocks());
        let keeping = self.keeping;
        let Some(&first) = self.stack.first() else { return };
        let mut stack = std::mem::take(&mut self.stack);
        // SAFETY: promised to `new`.
        let reach = |stack: &mut Vec<Object>, reference| unsafe { reach(marks, stack, reference) };
        let mut queue = [first; PREFETCH_DEPTH];
        let (mut head, mut tail, mut bytes) = (0usize, 0usize, 0);
        loop {
            while tail - head < PREFETCH_DEPTH
                && let Some(object) = stack.pop()
            {
                // A small object often straddles two cache lines.
                prefetch(object.address());
                prefetch(object.address() + 32);
                queue[tail % PREFETCH_DEPTH] = object;
                tail += 1;
            }
            if head == tail {
                let Some((object, from)) = self.unfinished.pop() else { break };
                if from + SLICE_SIZE < object.end() {
                    self.unfinished.push((object, from + SLICE_SIZE));
                }
                object.slots_in(from..from + SLICE_SIZE, |slot| reach(&mut stack, slot.get()));
                continue;
            }
            let object = queue[head % PREFETCH_DEPTH];
            head += 1;

            let size = object.size();
            bytes += size;
            if size <= BLOCK_SIZE {
                let block = &blocks[space.block_index(object.address())];
                block.set_used(block.used() + size);
                object.slots(|slot| reach(&mut stack, slot.get()));
            } else if !object.table().references.is_empty() {
                self.unfinished.push((object, object.address()));
            }
            if object.table().flags & keeping != 0 {
                self.reach_keepers(object, &mut stack);
            }
            if DEPENDENTS && let Some(dependents) = self.waiting.remove(&object.address()) {
                dependents.into_iter().for_each(|dependent| reach(&mut stack, dependent));
            }
        }
        self.stack = stack;
        self.marked_bytes += bytes;
    }
}
