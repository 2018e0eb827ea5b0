//! Emptying sparse runs, by moving their objects to new ones while the world is stopped.
//!
//! An object stays if a stack points into it, if a handle pins it or if it has been pinned for good. So only objects, statics,
//! handles and the lists of finalizers can refer to one that has moved.

use std::ops::Range;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::block::{BLOCK_SIZE, Block, Kind, place_for, run_for};
use crate::object::{Object, Slot};
use crate::pause::{Pause, markers};
use crate::pool::Pool;
use crate::space::Space;

/// The blocks that a thread updates at a time.
const STRIDE: usize = 64;

/// The runs that are less than so many eighths full, the sparsest first.
pub fn sparse_runs(space: &Space, pool: &Pool, eighths: usize) -> Vec<usize> {
    let density = |block: &Block| block.used.get() / block.length();
    let is_sparse = |block: &Block| block.kind() == Kind::Small && density(block) < eighths * BLOCK_SIZE / 8;
    let mut heads = Vec::from_iter((0..pool.frontier()).filter(|&head| is_sparse(&space.blocks()[head])));
    heads.sort_by_cached_key(|&head| density(&space.blocks()[head]));
    heads
}

/// Where an object is now.
#[inline(always)]
fn current(space: &Space, reference: usize) -> usize {
    if !space.head(reference).is_some_and(Block::is_evacuating) {
        return reference;
    }
    // SAFETY: it is in the heap, so it is or was an object, and its run has not been swept since.
    unsafe { Object::at(reference) }.moved_to().map_or(reference, Object::address)
}

#[inline(always)]
fn update(space: &Space, slot: Slot) {
    let (before, now) = (slot.get(), current(space, slot.get()));
    if now != before {
        slot.set(now);
    }
}

pub struct Evacuation<'a, 'b> {
    pause: &'b mut Pause<'a>,
    pool: &'b mut Pool,
    pinned: FxHashSet<usize>,
    /// The rest of the run that is being filled, by its owner and by whether it is for larger objects.
    rooms: FxHashMap<(u16, bool), Range<usize>>,
    /// The heads of the runs that have been filled.
    filled: Vec<usize>,
    /// The bytes of blocks that the pool may have occupied.
    most_occupied: usize,
    pub moved: usize,
}

impl<'a, 'b> Evacuation<'a, 'b> {
    /// Marking must be complete.
    pub fn new(pause: &'b mut Pause<'a>, pool: &'b mut Pool, most_occupied: usize) -> Self {
        let held = pause.handles.in_use().filter(|handle| handle.pins()).map(|handle| handle.get());
        let pinned = pause.on_stacks.iter().map(|object| object.address()).chain(held).collect();
        Evacuation { pause, pool, pinned, rooms: FxHashMap::default(), filled: Vec::new(), most_occupied, moved: 0 }
    }

    fn is_pinned(&self, object: Object) -> bool {
        object.is_pinned() || self.pinned.contains(&object.address())
    }

    /// Moves the objects of each run, as long as there is room. A run with a pinned one would not be freed, and is left alone
    /// unless it `moves_all`. Returns whether there was room for all.
    pub fn empty(&mut self, heads: &[usize], moves_all: bool) -> bool {
        let (space, mut objects) = (&self.pause.heap.space, Vec::new());
        for &head in heads {
            let block = &space.blocks()[head];
            objects.clear();
            objects.extend(space.marks().within(space.run_range(head)));
            let count = objects.len();
            objects.retain(|&object| !self.is_pinned(object));
            if objects.len() < count && !moves_all {
                continue;
            }
            block.set_evacuating(true);
            for &object in &objects {
                let size = object.size();
                let Some(start) = self.room(block.owner(), size) else { return false };
                space.marks().unmark(object);
                block.used.set(block.used.get() - size);
                // SAFETY: the room has just been taken, and the world is stopped.
                unsafe { space.marks().mark::<false>(object.move_to(start).address()) };
                space.head(start).expect("it is in the heap").used.add_alone(size);
                self.moved += size;
            }
        }
        true
    }

    fn room(&mut self, owner: u16, size: usize) -> Option<usize> {
        let space = &self.pause.heap.space;
        let room = self.rooms.entry((owner, size > BLOCK_SIZE / 8)).or_insert(0..0);
        if place_for(size, room.start) + size > room.end {
            let length = run_for(size).0;
            if self.pool.occupied_bytes() + length * BLOCK_SIZE > self.most_occupied {
                return None;
            }
            let head = self.pool.take_free(space, owner, length)?.head;
            self.filled.push(head);
            *room = space.run_range(head);
        }
        let start = place_for(size, room.start);
        room.start = start + size;
        Some(start)
    }

    /// Makes every reference lead to the copies. `remembered` are all the slots of other objects than those that may not;
    /// without them, every object is read. Returns the bytes that have moved.
    pub fn update_references(self, remembered: Option<&[Slot]>) -> usize {
        if self.moved == 0 {
            return 0;
        }
        let (heap, space) = (self.pause.heap, &self.pause.heap.space);
        let update_block = |index| space.marked_slots_in(space.block_range(index), |_, slot| update(space, slot));
        if let Some(slots) = remembered {
            slots.iter().for_each(|&slot| update(space, slot));
            self.filled.iter().flat_map(|&head| head..head + space.blocks()[head].length()).for_each(update_block);
        } else {
            let (next, blocks) = (AtomicUsize::new(0), self.pool.frontier());
            heap.crew.run((markers() - 1).min(blocks / (4 * STRIDE)), &|| {
                while let start = next.fetch_add(STRIDE, Relaxed)
                    && start < blocks
                {
                    let indices = start..blocks.min(start + STRIDE);
                    indices.filter(|&index| space.blocks()[index].kind() != Kind::Free).for_each(update_block);
                }
            });
        }
        self.pause.statics.slots().for_each(|(_, slot)| update(space, slot));
        self.pause.handles.in_use().for_each(|handle| handle.update(|reference| current(space, reference)));
        self.pause.finalization.update(|object| object.moved_to().unwrap_or(object));
        self.moved
    }
}
