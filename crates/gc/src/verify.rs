//! Stress mode: frequent collections, the heap verifier and poisoning.
//!
//! A cycle is always under way, and every major collection moves all the objects that may move. Cycles and full
//! collections take turns.
//!
//! Every collection checks all young objects and roots. A minor one checks a window of the old generation,
//! which moves on each time, so that its cost does not grow with the heap. A major one checks everything.

use std::fmt::Arguments;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};

use claret_abi::MethodTable;
use claret_abi::object::CARD_DIRTY;
use parking_lot::Mutex;
use rustc_hash::FxHashSet;

use crate::block::{Bytes, Kind};
use crate::object::{Object, Slot, WORD};
use crate::policy::Policy;
use crate::pool::Pool;
use crate::space::Space;
use crate::{Handle, Heap};

/// Makes an address that is not canonical, so that using a reclaimed object faults at once.
pub const POISON: u8 = 0xDB;
/// The occupied blocks that one minor collection checks.
const WINDOW: usize = 32;
/// Minor collections between major ones: this many, and one more for each `OLD_BYTES_PER_MINOR`.
const MINORS_PER_MAJOR: usize = 7;
const OLD_BYTES_PER_MINOR: usize = 64 << 10;

pub struct Stress {
    interval: u64,
    allocations: AtomicU64,
    minors: AtomicUsize,
    next_block: AtomicUsize,
    /// Under stress no allocation is inline, so these are all the valid method tables.
    tables: Mutex<FxHashSet<usize>>,
}

#[cold]
fn corrupt(problem: Arguments) -> ! {
    panic!("heap verification failed: {problem}")
}

/// Whether `reference` is null, outside the heap, an old object or one of `young`.
fn is_valid(space: &Space, young: &[Object], reference: usize) -> bool {
    let is_young = || young.binary_search_by_key(&reference, |object| object.address()).is_ok();
    let is_poison = reference == usize::from_ne_bytes([POISON; WORD]);
    reference.is_multiple_of(WORD) && !is_poison && (!space.marks().is_unmarked(reference) || is_young())
}

fn check_slot(space: &Space, young: &[Object], holder: Object, slot: Slot) {
    if !is_valid(space, young, slot.get()) {
        corrupt(format_args!("{} holds {:#x}, which is not a live object", describe(holder, slot), slot.get()));
    }
}

fn describe(holder: Object, slot: Slot) -> String {
    let (address, table) = (holder.address(), holder.table_word());
    format!("offset {} of object {address:#x} (method table {table:#x})", slot.address() - address)
}

pub fn check_roots(space: &Space, young: &[Object], handles: &[Handle], statics: impl Iterator<Item = Slot>) {
    let handles =
        handles.iter().flat_map(|handle| [handle.get(), handle.dependent()].map(|to| ("handle", handle.address(), to)));
    for (kind, address, reference) in handles.chain(statics.map(|slot| ("static", slot.address(), slot.get()))) {
        check_root(space, young, kind, address, reference);
    }
}

pub fn check_root(space: &Space, young: &[Object], kind: &str, address: usize, reference: usize) {
    if !is_valid(space, young, reference) {
        corrupt(format_args!("the {kind} at {address:#x} holds {reference:#x}, which is not a live object"));
    }
}

/// Checks an object's method table, and that it lies between `floor` and the end of its block or run.
fn check_shape(space: &Space, tables: &FxHashSet<usize>, object: Object, floor: usize) {
    let (address, table) = (object.address(), object.table_word());
    if !tables.contains(&table) {
        corrupt(format_args!("object {address:#x} has {table:#x} for its method table"));
    }
    if object.start() < floor || object.end() > space.run_range(space.head_index(space.block_index(address))).end {
        corrupt(format_args!("object {address:#x} (method table {table:#x}) overlaps its neighbour"));
    }
}

/// Checks the marked objects of a block. They may refer to `young` objects from dirty cards.
fn check_marked(space: &Space, tables: &FxHashSet<usize>, young: &[Object], index: usize) {
    let range = space.block_range(index);
    space.marks().within(range.clone()).fold(range.start - WORD, |floor, object| {
        check_shape(space, tables, object, floor);
        object.end()
    });
    space.marked_slots_in(range, |holder, slot| {
        check_slot(space, young, holder, slot);
        let is_dirty = || space.card(slot.address()).is_some_and(|card| card.load(Relaxed) == CARD_DIRTY);
        if space.marks().is_unmarked(slot.get()) && !is_dirty() {
            corrupt(format_args!("{} was written without a barrier", describe(holder, slot)));
        }
    });
}

impl Stress {
    pub fn new(interval: u32) -> Stress {
        Stress {
            interval: interval.max(1).into(),
            allocations: AtomicU64::new(0),
            minors: AtomicUsize::new(0),
            next_block: AtomicUsize::new(0),
            tables: Mutex::default(),
        }
    }

    /// Returns whether this allocation should wait for a collection.
    pub fn note_allocation(&self, table: &'static MethodTable, counts: bool) -> bool {
        self.tables.lock().insert(table as *const MethodTable as usize);
        counts && (self.allocations.fetch_add(1, Relaxed) + 1).is_multiple_of(self.interval)
    }

    pub fn is_major_due(&self, policy: &Policy) -> bool {
        policy.is_major_due() || self.minors.load(Relaxed) >= MINORS_PER_MAJOR + policy.old / OLD_BYTES_PER_MINOR
    }

    /// Checks the heap before marking. Returns the young objects in ascending order.
    pub fn verify_before(&self, heap: &Heap, pool: &Pool) -> Vec<Object> {
        let (space, tables) = (&heap.space, &*self.tables.lock());
        let objects = pool.young().iter().flat_map(|&index| space.young_objects(index));
        let mut young: Vec<Object> = objects.inspect(|&object| check_shape(space, tables, object, 0)).collect();
        young.sort();
        young.iter().for_each(|&object| object.slots(|slot| check_slot(space, &young, object, slot)));

        let first = self.next_block.load(Relaxed);
        let rotated = (first..pool.frontier()).chain(0..first);
        for index in rotated.filter(|&index| space.blocks()[index].kind() != Kind::Free).take(WINDOW) {
            check_marked(space, tables, &young, index);
            self.next_block.store(index + 1, Relaxed);
        }
        young
    }

    /// Checks the survivors, and poisons the dead.
    ///
    /// # Safety
    /// Marking must be complete, and the world still stopped.
    pub unsafe fn verify_after(&self, heap: &Heap, pool: &Pool, is_major: bool) {
        let (space, tables) = (&heap.space, &*self.tables.lock());
        let heads = if is_major { (0..pool.frontier()).collect() } else { pool.young().to_vec() };
        self.minors.store(if is_major { 0 } else { self.minors.load(Relaxed) + 1 }, Relaxed);
        for head in heads {
            let block = &space.blocks()[head];
            if matches!(block.kind(), Kind::Free | Kind::Tail) {
                continue;
            }
            (head..head + block.length()).for_each(|index| check_marked(space, tables, &[], index));
            let bytes: usize = space.marks().within(space.run_range(head)).map(Object::size).sum();
            if block.used.get() < bytes.min(Bytes::MOST) {
                corrupt(format_args!("run {head} has {bytes} bytes of objects, and counts {}", block.used.get()));
            }
            if block.kind() == Kind::Small || bytes == 0 {
                // SAFETY: after marking, gaps hold only dead objects.
                space.gaps(head, WORD).for_each(|gap| unsafe { space.fill(gap, POISON) });
            }
        }
    }
}
