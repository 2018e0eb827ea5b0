//! Allocation: bumping through holes for objects that fit in a block, and runs of blocks for the others.

use std::cell::{Cell, RefCell};
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use claret_abi::object::{self, MIN_SIZE};
use claret_abi::{AllocationBuffer, MethodTable, flags};

use crate::heap::State;
use crate::object::Object;
use crate::pool::SmallGrant;
use crate::space::{BLOCK_SIZE, LARGE_LEAD, MIN_HOLE};
use crate::{Generation, Heap};

/// The cost of moving on to a hole, in bytes. It ranks a block of many holes below a block of few.
const HOLE_PENALTY: usize = 48;

/// Why an allocation gave no object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exhausted {
    /// Stop the world, collect, and retry with [`Heap::allocate_after_collection`].
    Collect(Generation),
    OutOfMemory,
}

/// The holes of one block that are still to be allocated from.
#[derive(Debug, Default)]
struct Lane {
    /// In descending order.
    holes: Vec<Range<usize>>,
    zeroed: bool,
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
        for mut lane in [self.main.borrow_mut(), self.overflow.borrow_mut()] {
            lane.holes.clear();
            lane.current = 0;
        }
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
        let short = u32::try_from(length).map_err(|_| Exhausted::OutOfMemory)?;
        let size = object::size(table.base_size, table.component_size(), length);
        debug_assert!(size >= MIN_SIZE);
        let buffer = match &self.stress {
            Some(stress) if stress.note_allocation(table, attempt == Attempt::First) => {
                return Err(Exhausted::Collect(stress.generation(&self.state.lock().policy)));
            }
            Some(_) => &mutator.stress_buffer,
            None => buffer,
        };
        let start = match bump(buffer, size) {
            Some(start) => start,
            None if size > BLOCK_SIZE => self.allocate_large(mutator, size, attempt)?,
            None => self.allocate_small(mutator, buffer, size, attempt)?,
        };
        // SAFETY: each path gives this thread `size` zeroed bytes.
        let object = unsafe { Object::initialize(start, table, short) };
        if table.flags & flags::HAS_FINALIZER != 0 {
            self.finalization.lock().register(object);
        }
        Ok(object.address())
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
                Some(hole) if hole.len() < size => {}
                Some(hole) => {
                    if !lane.zeroed {
                        // SAFETY: the lane's block belongs to this thread, and a hole holds no live object.
                        unsafe { self.space.fill(hole.clone(), 0) };
                    }
                    lane.current = hole.len();
                    mutator.point(buffer, hole);
                }
                None => self.refill(mutator.owner, &mut lane, size, attempt)?,
            }
        }
    }

    /// Gives the lane a new block, and finds its holes.
    fn refill(&self, owner: u16, lane: &mut Lane, size: usize, attempt: Attempt) -> Result<(), Exhausted> {
        let SmallGrant { index, zeroed } = self.take(owner, size, BLOCK_SIZE, attempt, |state, may_grow| {
            state.pool.take_small(&self.space, owner, size, may_grow)
        })?;
        if zeroed {
            self.space.populate(index);
        }
        let block = &self.space.blocks()[index];
        if block.used() == 0 {
            lane.holes.push(self.space.block_range(index));
        } else {
            lane.holes.extend(self.space.gaps(index, MIN_HOLE));
            lane.holes.reverse();
            block.set_used(BLOCK_SIZE - lane.holes.iter().map(|hole| hole.len() - HOLE_PENALTY).sum::<usize>());
        }
        for hole in &lane.holes {
            // A null method table keeps the hole walkable even if it is never used.
            // SAFETY: the block now belongs to this thread, and a hole holds no live object.
            unsafe { self.space.fill(hole.start..hole.start + MIN_SIZE, 0) };
        }
        lane.zeroed = zeroed;
        self.allocated.fetch_add(lane.holes.iter().map(Range::len).sum(), Relaxed);
        Ok(())
    }

    fn allocate_large(&self, mutator: &Mutator, size: usize, attempt: Attempt) -> Result<usize, Exhausted> {
        if size > self.space.range().len() {
            return Err(Exhausted::OutOfMemory);
        }
        let count = (LARGE_LEAD + size).div_ceil(BLOCK_SIZE);
        let grant = self.take(mutator.owner, size, count * BLOCK_SIZE, attempt, |state, may_grow| {
            let grant = may_grow.then(|| state.pool.take_large(&self.space, mutator.owner, count))??;
            // Free memory that was too scattered to be used is traded for the new pages.
            let fresh = (count - grant.dirty.iter().map(Range::len).sum::<usize>()) * BLOCK_SIZE;
            if fresh > state.policy.budget / 4 {
                let keep = state.pool.warm_bytes().saturating_sub(fresh).max(state.policy.budget);
                state.pool.trim(&self.space, keep, false);
            }
            Some(grant)
        })?;
        let start = self.space.run_range(grant.blocks).start + LARGE_LEAD;
        for dirty in grant.dirty.into_iter().map(|run| self.space.run_range(run)) {
            // SAFETY: the run was free and now belongs to this thread.
            unsafe { self.space.fill(dirty.start..dirty.end.min(start + size), 0) };
        }
        self.allocated.fetch_add(size, Relaxed);
        mutator.taken.set(mutator.taken.get() + size as u64);
        Ok(start)
    }

    /// Takes blocks from the pool for an object of `size` bytes, if the budget allows it.
    /// `from_pool` is told whether the heap's limit leaves room for `growth` more bytes of blocks.
    fn take<T>(
        &self,
        owner: u16,
        size: usize,
        growth: usize,
        attempt: Attempt,
        from_pool: impl FnOnce(&mut State, bool) -> Option<T>,
    ) -> Result<T, Exhausted> {
        let mut state = self.state.lock();
        if attempt == Attempt::First
            && let Some(generation) = state.policy.due(self.allocated.load(Relaxed), size)
        {
            return Err(Exhausted::Collect(generation));
        }
        state.notices.handing_out(self.allocated.load(Relaxed) + size);
        let may_grow = self.is_within_limit(state.pool.occupied_bytes() + growth);
        let taken = state.accounts.has_room(owner, size).then(|| from_pool(&mut state, may_grow)).flatten();
        taken.iter().for_each(|_| state.accounts.charge(owner, growth));
        taken.ok_or_else(|| match (attempt, state.last_generation) {
            (Attempt::First, _) => Exhausted::Collect(state.policy.next_generation()),
            (Attempt::AfterCollection, Generation::Minor) => Exhausted::Collect(Generation::Major),
            (Attempt::AfterCollection, Generation::Major) => Exhausted::OutOfMemory,
        })
    }
}
