//! The reservation and its side tables: two bitmaps, the cards and one descriptor for each block.
//!
//! One bitmap has the marks of the old objects. A concurrent cycle sets those of the live ones in the other, and then the two
//! change places. The *gaps* of a run of small objects are the stretches between its marked objects; those of at least
//! [`MIN_HOLE`] bytes are *holes*, and are allocated from. While a run is young, each of its holes holds objects end to end,
//! apart from [leads](after_lead), up to [`TERMINATOR`] zeroes or to a remainder too short for an object.

use std::io;
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU8};
use std::{iter, ptr, slice};

use claret_abi::object::{CARD_DIRTY, HEADER_SIZE, MIN_SIZE};
use claret_sys::memory::{HUGE_PAGE_SIZE, Mapping};

use crate::block::{BLOCK_SIZE, Block, CARD_SIZE, Kind, LARGE_LEAD, after_lead};
use crate::marks::{MARK_SPAN, Marks};
use crate::object::{Object, Slot, WORD};

pub const MIN_HOLE: usize = 128;
/// Covers the method table of the next object, with or without a lead.
pub const TERMINATOR: usize = 72;

pub struct Space {
    mapping: Mapping,
    start: usize,
    size: usize,
    /// Whether the second bitmap is the one with the old objects.
    is_flipped: AtomicBool,
}

impl Space {
    /// Reserves about `size` bytes of heap, followed by the side tables.
    pub fn new(size: usize) -> io::Result<Space> {
        let size = size.max(1).next_multiple_of(HUGE_PAGE_SIZE);
        let tables = 2 * size / MARK_SPAN * WORD + size / CARD_SIZE + size / BLOCK_SIZE * size_of::<Block>();
        let mapping = Mapping::new(HUGE_PAGE_SIZE + size + tables)?;
        mapping.exclude_from_dumps();
        let start = mapping.range().start.next_multiple_of(HUGE_PAGE_SIZE);
        Ok(Space { mapping, start, size, is_flipped: false.into() })
    }

    pub fn range(&self) -> Range<usize> {
        self.start..self.start + self.size
    }

    #[inline(always)]
    pub fn contains(&self, address: usize) -> bool {
        address.wrapping_sub(self.start) < self.size
    }

    /// Where a bitmap starts. The cards follow the second.
    #[inline(always)]
    fn table(&self, number: usize) -> usize {
        self.start + self.size + number * (self.size / MARK_SPAN * WORD)
    }

    #[inline(always)]
    fn bitmap(&self, is_second: bool) -> Marks<'_> {
        // SAFETY: `new` reserved this table, and zeroed memory is valid for it.
        Marks::new(self.start, unsafe {
            slice::from_raw_parts(self.table(is_second.into()) as *const _, self.size / MARK_SPAN)
        })
    }

    /// Those of the old objects.
    #[inline(always)]
    pub fn marks(&self) -> Marks<'_> {
        self.bitmap(self.is_flipped.load(Relaxed))
    }

    /// Those of the old objects that a cycle has found to be alive.
    #[inline(always)]
    pub fn live_marks(&self) -> Marks<'_> {
        self.bitmap(!self.is_flipped.load(Relaxed))
    }

    /// Makes the live objects in the first `blocks` blocks the only old ones. The world must be stopped.
    pub fn flip(&self, blocks: usize) {
        self.is_flipped.fetch_not(Relaxed);
        for block in &self.blocks()[..blocks] {
            block.used.set(block.live.get());
            block.live.set(0);
        }
    }

    #[inline(always)]
    pub fn cards(&self) -> &[AtomicU8] {
        // SAFETY: as for a bitmap.
        unsafe { slice::from_raw_parts(self.table(2) as *const _, self.size / CARD_SIZE) }
    }

    #[inline(always)]
    pub fn blocks(&self) -> &[Block] {
        // SAFETY: as for a bitmap.
        unsafe { slice::from_raw_parts(self.cards().as_ptr_range().end.cast(), self.size / BLOCK_SIZE) }
    }

    #[inline(always)]
    pub fn card(&self, address: usize) -> Option<&AtomicU8> {
        self.cards().get(address.wrapping_sub(self.start) / CARD_SIZE)
    }

    #[inline(always)]
    pub fn block_index(&self, address: usize) -> usize {
        address.wrapping_sub(self.start) / BLOCK_SIZE
    }

    /// The head of the run that a block is in.
    #[inline(always)]
    pub fn head_index(&self, index: usize) -> usize {
        index - self.blocks()[index].distance()
    }

    /// The head of the run that holds an address; `None` outside the heap.
    #[inline(always)]
    pub fn head(&self, address: usize) -> Option<&Block> {
        let index = self.block_index(address);
        let block = self.blocks().get(index)?;
        Some(if block.distance() == 0 { block } else { &self.blocks()[index - block.distance()] })
    }

    #[inline(always)]
    pub fn block_range(&self, index: usize) -> Range<usize> {
        self.addresses(index..index + 1)
    }

    pub fn run_range(&self, head: usize) -> Range<usize> {
        self.addresses(head..head + self.blocks()[head].length())
    }

    #[inline(always)]
    pub fn addresses(&self, blocks: Range<usize>) -> Range<usize> {
        self.start + blocks.start * BLOCK_SIZE..self.start + blocks.end * BLOCK_SIZE
    }

    pub fn populate(&self, range: Range<usize>) {
        self.mapping.populate(range);
    }

    /// Returns free blocks to the system. If it succeeds, they read as zero afterwards.
    pub fn release(&self, blocks: Range<usize>) -> bool {
        assert!(self.blocks()[blocks.clone()].iter().all(|block| block.kind() == Kind::Free));
        // SAFETY: free blocks hold nothing.
        unsafe { self.mapping.release(self.addresses(blocks)) }
    }

    /// The same for their cards and their part of each bitmap. They must be a whole [`Space::TABLE_UNIT`].
    pub fn release_tables(&self, blocks: Range<usize>) {
        assert!(self.blocks()[blocks.clone()].iter().all(|block| block.kind() == Kind::Free));
        for (table, bytes_covered) in [(0, MARK_SPAN / WORD), (1, MARK_SPAN / WORD), (2, CARD_SIZE)] {
            let [start, end] =
                [blocks.start, blocks.end].map(|index| self.table(table) + index * BLOCK_SIZE / bytes_covered);
            // SAFETY: free blocks have no marks, and their cards mean nothing.
            unsafe { self.mapping.release(start..end) };
        }
    }

    /// The blocks whose cards fill a page.
    pub const TABLE_UNIT: usize = 64;

    /// # Safety
    /// No object in `range` may be in use, and no other thread may be allocating from it.
    pub unsafe fn fill(&self, range: Range<usize>, byte: u8) {
        debug_assert!(self.start <= range.start && range.end <= self.range().end);
        // SAFETY: the caller owns the range.
        unsafe { ptr::write_bytes(range.start as *mut u8, byte, range.len()) };
    }

    /// Cleans a block's cards, and returns a bit for each one that was dirty.
    ///
    /// # Safety
    /// The world must be stopped.
    #[inline]
    pub unsafe fn take_dirty_cards(&self, index: usize) -> u64 {
        const { assert!(CARD_DIRTY == 1) };
        let cards = self.cards()[index * 64..][..64].as_ptr().cast::<[u64; 8]>().cast_mut();
        // SAFETY: the 64 cards are aligned, and no mutator is writing to them.
        let cards = unsafe { &mut *cards };
        if cards.iter().fold(0, |any, word| any | word) == 0 {
            return 0;
        }
        // The multiplication gathers the low bit of each byte in the top byte.
        let gather = |word: u64| (word.wrapping_mul(0x0102_0408_1020_4080) >> 56) as u8;
        u64::from_le_bytes(std::mem::take(cards).map(gather))
    }

    /// The large object that block `index` is part of, if any. The world must be stopped.
    #[inline]
    pub fn large_object(&self, index: usize) -> Option<Object> {
        let head = self.head_index(index);
        // SAFETY: a run is given its object before its thread can stop, and is freed when that dies.
        let object = || unsafe { Object::at(self.block_range(head).start + LARGE_LEAD + HEADER_SIZE) };
        (self.blocks()[head].kind() == Kind::Large).then(object)
    }

    /// The last marked object before the card at `address`, in the same run.
    #[inline]
    fn marked_before(&self, address: usize) -> Option<Object> {
        self.marks().last_within(self.block_range(self.head_index(self.block_index(address))).start..address)
    }

    /// Visits the slots of marked objects in a range of whole cards of one block.
    #[inline(always)]
    pub fn marked_slots_in(&self, range: Range<usize>, mut visit: impl FnMut(Object, Slot)) {
        let large = self.large_object(self.block_index(range.start));
        let (mut first, rest) = match large {
            Some(object) => {
                (Some(object).filter(|object| self.marks().is_marked(object.address())), range.start..range.start)
            }
            None => (self.marked_before(range.start), range.clone()),
        };
        let mut rest = self.marks().within(rest);
        while let Some(object) = first.take().or_else(|| rest.next()) {
            object.slots_in(
                range.clone(),
                #[inline(always)]
                |slot| visit(object, slot),
            );
        }
    }

    /// The gaps of at least `least` bytes in a run. Only objects beside one are read.
    pub fn gaps(&self, head: usize, least: usize) -> impl Iterator<Item = Range<usize>> {
        let run = self.run_range(head);
        let mut previous: Option<Object> = None;
        self.marks().within(run.clone()).map(Some).chain([None]).filter_map(move |next| {
            let end = next.map_or(run.end, Object::start);
            let start = match std::mem::replace(&mut previous, next) {
                Some(object) if end - object.start() < MIN_SIZE + least => return None,
                Some(object) => object.end(),
                None => run.start,
            };
            (start + least <= end).then_some(start..end)
        })
    }

    /// The objects allocated in a run since the last collection, in ascending order. The world must be
    /// stopped, and marking must not have begun. An object's size is read only after it has been yielded.
    pub fn young_objects(&self, head: usize) -> impl Iterator<Item = Object> {
        let block = &self.blocks()[head];
        let large = self.large_object(head).filter(|_| block.is_young());
        let holes = (block.is_young() && block.kind() == Kind::Small).then(|| self.gaps(head, MIN_HOLE));
        let walk = |hole: Range<usize>| {
            let mut previous: Option<Object> = None;
            iter::from_fn(move || {
                let start = previous.map_or(hole.start, Object::end);
                let places = [start, after_lead(start)].into_iter().filter(|start| start + MIN_SIZE <= hole.end);
                // SAFETY: in a young run's hole, an object follows unless its method table is null.
                let mut objects = places.map(|start| unsafe { Object::at(start + HEADER_SIZE) });
                Some(*previous.insert(objects.find(|object| object.table_word() != 0)?))
            })
        };
        large.into_iter().chain(holes.into_iter().flatten().flat_map(walk))
    }

    /// The marked object that covers `address`, header included, in a run of small objects.
    pub fn marked_covering(&self, address: usize) -> Option<Object> {
        // A header may lie in the card before its object's mark bit.
        let card = address & !(CARD_SIZE - 1);
        let end = (card + 2 * CARD_SIZE).min(self.run_range(self.head_index(self.block_index(address))).end);
        let within = self.marks().within(card..end).take_while(|object| object.start() <= address).last();
        within.or_else(|| self.marked_before(card)).filter(|object| address < object.end())
    }
}
