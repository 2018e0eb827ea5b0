//! Allocation: bumping through holes, and a run of its own for an object that fills one.

use std::cell::{Cell, RefCell};
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use claret_abi::object::{self, MIN_SIZE};
use claret_abi::{AllocationBuffer, MethodTable, flags};
use smallvec::SmallVec;

use crate::block::{BLOCK_SIZE, LARGE_LEAD, place_for, run_for};
use crate::heap::State;
use crate::object::Object;
use crate::pool::{Claim, Grant};
use crate::space::{MIN_HOLE, TERMINATOR};
use crate::{Heap, Request};

/// The most blocks that a thread takes at once. It takes more than one only after it has had to wait for the pool.
const LARGEST_BATCH: usize = 32;
/// Clearing more than this would hold a pause up.
const MOST_CLEARED: usize = 4 << 20;
/// The cost of moving on to a hole, in bytes. It ranks a block of many holes below a block of few.
const HOLE_PENALTY: usize = 48;

/// Why an allocation gave no object.
#[derive(Debug, PartialEq, Eq)]
pub enum Exhausted {
    /// Stop the world, collect, and retry with [`Heap::allocate_after_collection`].
    Collect(Request),
    /// Call [`Heap::clear`] without holding collections up, and then [`Heap::allocate_in`].
    Clear(Uncleared),
    /// There is no room at present.
    Full,
    /// No collection would help.
    TooLarge,
}

/// The blocks for one large object. No collection looks at them.
#[derive(Debug, PartialEq, Eq)]
pub struct Uncleared {
    claim: Claim,
    size: usize,
}

#[derive(Debug)]
struct Hole {
    range: Range<usize>,
    is_zeroed: bool,
}

/// The holes that are still to be allocated from.
#[derive(Debug, Default)]
struct Lane {
    /// The next is last.
    holes: Vec<Hole>,
    /// The size of the hole in use, or 0.
    current: usize,
}

/// A thread's allocation state. It belongs with one [`AllocationBuffer`] and one [`Heap`].
#[derive(Debug, Default)]
pub struct Mutator {
    owner: u16,
    main: RefCell<Lane>,
    /// Takes the objects that would waste too much of the main lane's hole if it moved on for them.
    overflow: RefCell<Lane>,
    overflow_buffer: AllocationBuffer,
    /// Takes the objects that need runs of several blocks. Its holes are zeroed object by object.
    long: RefCell<Lane>,
    /// How many blocks more than one it takes at once.
    extra: Cell<usize>,
    /// Stands in for the thread's buffer under stress, so that compiled code finds that one empty.
    stress_buffer: AllocationBuffer,
    /// The bytes allocated, plus those left in the buffers.
    taken: Cell<u64>,
    /// The bytes allocated at the last [`Mutator::flush`].
    flushed: Cell<u64>,
}

fn room(buffer: &AllocationBuffer) -> usize {
    buffer.limit.get() - buffer.cursor.get()
}

#[inline(always)]
fn bump(buffer: &AllocationBuffer, size: usize) -> Option<usize> {
    let start = buffer.cursor.get();
    (start + size <= buffer.limit.get()).then(|| buffer.cursor.replace(start + size))
}

impl Mutator {
    /// One whose objects belong to an owner other than 0.
    pub fn for_owner(owner: u16) -> Mutator {
        Mutator { owner, ..Mutator::default() }
    }

    pub fn owner(&self) -> u16 {
        self.owner
    }

    /// The exact size of all the objects that this thread has allocated.
    pub fn allocated_bytes(&self, buffer: &AllocationBuffer) -> u64 {
        self.taken.get() - (room(buffer) + room(&self.overflow_buffer) + room(&self.stress_buffer)) as u64
    }

    /// The part of that which the heap has not counted.
    pub(crate) fn unflushed_bytes(&self, buffer: &AllocationBuffer) -> u64 {
        self.allocated_bytes(buffer) - self.flushed.get()
    }

    fn point(&self, buffer: &AllocationBuffer, hole: Range<usize>) {
        self.taken.set(self.taken.get() + hole.len() as u64 - room(buffer) as u64);
        buffer.cursor.set(hole.start);
        buffer.limit.set(hole.end);
    }

    /// Gives up every block, and returns the bytes allocated since the last flush.
    pub(crate) fn flush(&self, buffer: &AllocationBuffer) -> u64 {
        for buffer in [buffer, &self.overflow_buffer, &self.stress_buffer] {
            self.point(buffer, 0..0);
        }
        for mut lane in [self.main.borrow_mut(), self.overflow.borrow_mut(), self.long.borrow_mut()] {
            lane.holes.clear();
            lane.current = 0;
        }
        self.extra.set(self.extra.get() / 2);
        self.taken.get() - self.flushed.replace(self.taken.get())
    }
}

/// Whether a request must respect the nursery's budget.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Attempt {
    First,
    AfterCollection,
}

impl Heap {
    /// Allocates a zeroed, young object. `length` counts only if the type has a component size.
    #[inline]
    pub fn allocate(
        &self,
        mutator: &Mutator,
        buffer: &AllocationBuffer,
        table: &'static MethodTable,
        length: usize,
    ) -> Result<usize, Exhausted> {
        if table.flags & flags::HAS_FINALIZER == 0
            && let Ok(short) = u32::try_from(length)
            && let Some(start) = bump(buffer, object::size(table.base_size, table.component_size(), length))
        {
            // SAFETY: the buffer is zeroed memory that belongs to this thread.
            return Ok(unsafe { Object::initialize(start, table, short) }.address());
        }
        self.allocate_slowly(mutator, buffer, table, length, Attempt::First)
    }

    /// Like [`Heap::allocate`], but fails only if the heap is full.
    pub fn allocate_after_collection(
        &self,
        mutator: &Mutator,
        buffer: &AllocationBuffer,
        table: &'static MethodTable,
        length: usize,
    ) -> Result<usize, Exhausted> {
        self.allocate_slowly(mutator, buffer, table, length, Attempt::AfterCollection)
    }

    /// Takes back what an ending thread holds. It must not overlap a collection that visits `mutator`.
    pub fn retire(&self, mutator: &Mutator, buffer: &AllocationBuffer) {
        let (bytes, mut state) = (mutator.flush(buffer), self.state.lock());
        state.retired_bytes += bytes;
        state.accounts.settle(mutator.owner, bytes);
    }

    #[inline(never)]
    fn allocate_slowly(
        &self,
        mutator: &Mutator,
        buffer: &AllocationBuffer,
        table: &'static MethodTable,
        length: usize,
        attempt: Attempt,
    ) -> Result<usize, Exhausted> {
        let short = u32::try_from(length).map_err(|_| Exhausted::TooLarge)?;
        let size = object::size(table.base_size, table.component_size(), length);
        debug_assert!(size >= MIN_SIZE);
        let buffer = match &self.stress {
            Some(stress) if stress.note_allocation(table, attempt == Attempt::First) => {
                return Err(Exhausted::Collect(Request::Due));
            }
            Some(_) => &mutator.stress_buffer,
            None => buffer,
        };
        let start = match bump(buffer, size) {
            Some(start) => start,
            None if size <= BLOCK_SIZE / 8 => self.allocate_small(mutator, buffer, size, attempt)?,
            None if size > self.limit_on_size() => return Err(Exhausted::TooLarge),
            None => match run_for(size) {
                (length, true) => self.allocate_large(mutator, size, length, attempt)?,
                (1, _) => self.allocate_small(mutator, buffer, size, attempt)?,
                _ => self.allocate_medium(mutator, size, attempt)?,
            },
        };
        // SAFETY: each path gives this thread `size` zeroed bytes.
        Ok(unsafe { self.initialize(start, table, short) })
    }

    /// # Safety
    /// As for [`Object::initialize`].
    unsafe fn initialize(&self, start: usize, table: &'static MethodTable, length: u32) -> usize {
        // SAFETY: the caller's promise.
        let object = unsafe { Object::initialize(start, table, length) };
        if table.flags & flags::HAS_FINALIZER != 0 {
            self.finalization.lock().register(object);
        }
        object.address()
    }

    fn allocate_small(
        &self,
        mutator: &Mutator,
        buffer: &AllocationBuffer,
        size: usize,
        attempt: Attempt,
    ) -> Result<usize, Exhausted> {
        let main = mutator.main.borrow_mut();
        let wastes_little = size <= MIN_HOLE || main.current == 0 || size * 8 <= main.current;
        let (mut lane, buffer) =
            if wastes_little { (main, buffer) } else { (mutator.overflow.borrow_mut(), &mutator.overflow_buffer) };
        loop {
            if let Some(start) = bump(buffer, size) {
                return Ok(start);
            }
            match lane.holes.pop() {
                Some(hole) if hole.range.len() < size => {}
                Some(Hole { range, is_zeroed }) => {
                    if !is_zeroed {
                        // SAFETY: the hole belongs to this thread, and holds no live object.
                        unsafe { self.space.fill(range.clone(), 0) };
                    } else {
                        self.space.populate(range.clone());
                    }
                    lane.current = range.len();
                    mutator.point(buffer, range);
                }
                None => {
                    self.refill(mutator, &mut lane, size, attempt)?;
                    self.allocated.fetch_add(lane.holes.iter().map(|hole| hole.range.len()).sum(), Relaxed);
                }
            }
        }
    }

    fn allocate_medium(&self, mutator: &Mutator, size: usize, attempt: Attempt) -> Result<usize, Exhausted> {
        let lane = &mut *mutator.long.borrow_mut();
        loop {
            let Some(Hole { range, is_zeroed }) = lane.holes.last_mut() else {
                self.refill(mutator, lane, size, attempt)?;
                continue;
            };
            let start = place_for(size, range.start);
            if start + size > range.end {
                self.allocated.fetch_add(range.len(), Relaxed);
                lane.holes.pop();
                continue;
            }
            if !*is_zeroed {
                // SAFETY: the hole belongs to this thread, and holds no live object.
                unsafe { self.space.fill(range.start..range.end.min(start + size + TERMINATOR), 0) };
            }
            range.start = start + size;
            self.allocated.fetch_add(size, Relaxed);
            mutator.taken.set(mutator.taken.get() + size as u64);
            return Ok(start);
        }
    }

    /// Gives the lane new runs, and finds their holes.
    fn refill(&self, mutator: &Mutator, lane: &mut Lane, size: usize, attempt: Attempt) -> Result<(), Exhausted> {
        let mut grants = SmallVec::<[Grant; 1]>::new();
        self.take(mutator, size, attempt, |state| {
            let count = if size <= BLOCK_SIZE / 8 { 1 + mutator.extra.get() } else { 1 };
            let take = |_| state.pool.take_small(&self.space, mutator.owner, size, |bytes| self.is_within_limit(bytes));
            grants.extend((0..count).map_while(take));
            grants.first().map(|_| ((), grants.iter().map(|grant| self.space.blocks()[grant.head].capacity()).sum()))
        })?;
        for Grant { head, is_zeroed } in grants {
            let (block, known) = (&self.space.blocks()[head], lane.holes.len());
            if block.used.get() == 0 {
                lane.holes.push(Hole { range: self.space.run_range(head), is_zeroed });
            } else {
                lane.holes.extend(self.space.gaps(head, MIN_HOLE).map(|range| Hole { range, is_zeroed }));
                let room: usize = lane.holes[known..].iter().map(|hole| hole.range.len() - HOLE_PENALTY).sum();
                block.used.set(block.capacity() - room);
            }
        }
        for hole in lane.holes.iter().filter(|hole| !hole.is_zeroed) {
            // That keeps the hole walkable even if it is never used.
            // SAFETY: the run now belongs to this thread, and a hole holds no live object.
            unsafe { self.space.fill(hole.range.start..hole.range.start + TERMINATOR, 0) };
        }
        lane.holes.reverse();
        Ok(())
    }

    fn allocate_large(
        &self,
        mutator: &Mutator,
        size: usize,
        length: usize,
        attempt: Attempt,
    ) -> Result<usize, Exhausted> {
        let bytes = length * BLOCK_SIZE;
        let (claim, is_quick) = self.take(mutator, size, attempt, |state| {
            let has_room = self.is_within_limit(state.pool.occupied_bytes() + bytes);
            let claim = has_room.then(|| state.pool.claim(&self.space, length))??;
            let dirty = claim.dirty.iter().map(Range::len).sum::<usize>() * BLOCK_SIZE;
            // Free memory that was too scattered to be used is traded for the new pages.
            if bytes - dirty > state.policy.budget / 4 {
                let keep = state.pool.warm_bytes().saturating_sub(bytes - dirty).max(state.policy.budget);
                state.pool.trim(&self.space, keep, false, usize::MAX);
            }
            if dirty <= MOST_CLEARED {
                state.pool.give_to_large_object(&self.space, mutator.owner, claim.blocks.clone());
            }
            Some(((claim, dirty <= MOST_CLEARED), bytes))
        })?;
        let mut uncleared = Uncleared { claim, size };
        if !is_quick {
            return Err(Exhausted::Clear(uncleared));
        }
        self.clear(&mut uncleared);
        Ok(self.count_large(mutator, &uncleared))
    }

    pub fn clear(&self, Uncleared { claim, size }: &mut Uncleared) {
        let end = self.space.block_range(claim.blocks.start).start + LARGE_LEAD + *size;
        for dirty in claim.dirty.drain(..).map(|blocks| self.space.addresses(blocks)) {
            // SAFETY: the blocks were free and now belong to this thread.
            unsafe { self.space.fill(dirty.start..dirty.end.min(end), 0) };
        }
    }

    /// Finishes the allocation that gave [`Exhausted::Clear`], with the same arguments.
    pub fn allocate_in(
        &self,
        mutator: &Mutator,
        mut room: Uncleared,
        table: &'static MethodTable,
        length: usize,
    ) -> usize {
        assert_eq!(room.size, object::size(table.base_size, table.component_size(), length));
        self.clear(&mut room);
        self.state.lock().pool.give_to_large_object(&self.space, mutator.owner, room.claim.blocks.clone());
        // SAFETY: the run is zeroed, is of that size and belongs to this thread.
        unsafe { self.initialize(self.count_large(mutator, &room), table, length as u32) }
    }

    /// Returns where the object starts.
    fn count_large(&self, mutator: &Mutator, Uncleared { claim, size }: &Uncleared) -> usize {
        self.allocated.fetch_add(*size, Relaxed);
        mutator.taken.set(mutator.taken.get() + *size as u64);
        self.space.block_range(claim.blocks.start).start + LARGE_LEAD
    }

    /// Takes blocks from the pool for an object of `size` bytes, if the budget allows it. `from_pool` also says how many
    /// bytes they have.
    fn take<T>(
        &self,
        mutator: &Mutator,
        size: usize,
        attempt: Attempt,
        from_pool: impl FnOnce(&mut State) -> Option<(T, usize)>,
    ) -> Result<T, Exhausted> {
        let mut state = self.state.try_lock().unwrap_or_else(|| {
            mutator.extra.set((2 * mutator.extra.get() + 1).min(LARGEST_BATCH - 1));
            self.state.lock()
        });
        if attempt == Attempt::First && state.policy.is_due(self.allocated.load(Relaxed), size) {
            return Err(Exhausted::Collect(Request::Due));
        }
        state.notices.handing_out(self.allocated.load(Relaxed) + size);
        let Some((taken, bytes)) =
            state.accounts.has_room(mutator.owner, size).then(|| from_pool(&mut state)).flatten()
        else {
            return Err(if attempt == Attempt::First { Exhausted::Collect(Request::Due) } else { Exhausted::Full });
        };
        state.accounts.charge(mutator.owner, bytes);
        Ok(taken)
    }
}
