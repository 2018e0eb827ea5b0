//! The reservation and its side tables: mark bits, cards and one descriptor for each block.
//!
//! A mark bit is set only at the address of an object, and stays set until a major collection begins. The
//! *gaps* of a small-object block are the stretches between its marked objects; those of at least
//! [`MIN_HOLE`] bytes are *holes*, and are allocated from. While a block is young, each of its holes holds
//! objects end to end, up to a null method table or to a remainder too short for an object.

use std::io;
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU16, AtomicU32, AtomicU64};
use std::{iter, ptr, slice};

use claret_abi::object::{CARD_DIRTY, CARD_SHIFT, HEADER_SIZE, MIN_SIZE};
use claret_sys::memory::{HUGE_PAGE_SIZE, Mapping};

use crate::object::{Object, Slot, WORD};

pub const CARD_SIZE: usize = 1 << CARD_SHIFT;
/// A block's cards fill a cache line, and their states fit in a word.
pub const BLOCK_SIZE: usize = 64 * CARD_SIZE;
pub const MIN_HOLE: usize = 128;
/// What a large object leaves free before it, so that an array's elements start a cache line and no vector straddles two.
pub const LARGE_LEAD: usize = 64 - HEADER_SIZE - claret_abi::object::ARRAY_DATA_OFFSET as usize;
/// The bytes that one word of mark bits covers.
const MARK_SPAN: usize = 64 * WORD;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Free,
    /// Holds objects that lie wholly inside it.
    Small,
    /// Begins the run of a large object. [`Block::run`] is the number of blocks.
    LargeHead,
    /// Continues a run. [`Block::run`] is the distance from its head.
    LargeTail,
}

/// All zeroes describe a free block.
#[derive(Default)]
pub struct Block {
    kind: AtomicU8,
    young: AtomicBool,
    owner: AtomicU16,
    used: AtomicU32,
    run: AtomicU32,
}

impl Block {
    pub fn assign(&self, kind: Kind, run: usize, owner: u16) {
        self.kind.store(kind as u8, Relaxed);
        self.run.store(run as u32, Relaxed);
        self.owner.store(owner, Relaxed);
        self.set_used(0);
        self.set_young(false);
    }

    pub fn kind(&self) -> Kind {
        [Kind::Free, Kind::Small, Kind::LargeHead, Kind::LargeTail][self.kind.load(Relaxed) as usize & 3]
    }

    pub fn run(&self) -> usize {
        self.run.load(Relaxed) as usize
    }

    pub fn owner(&self) -> u16 {
        self.owner.load(Relaxed)
    }

    /// Whether it has been allocated from since the last collection.
    pub fn is_young(&self) -> bool {
        self.young.load(Relaxed)
    }

    pub fn set_young(&self, young: bool) {
        self.young.store(young, Relaxed);
    }

    /// The bytes of a small-object block that cannot be allocated from. Zero only if no object is marked.
    #[inline(always)]
    pub fn used(&self) -> usize {
        self.used.load(Relaxed) as usize
    }

    #[inline(always)]
    pub fn set_used(&self, bytes: usize) {
        self.used.store(bytes as u32, Relaxed);
    }
}

/// The mark bitmap, by value so that the marking loop can keep it in registers.
#[derive(Clone, Copy)]
pub struct Marks<'a> {
    start: usize,
    words: &'a [AtomicU64],
}

impl Marks<'_> {
    /// The word and bit of an address; `None` for null and anything else outside the heap.
    #[inline(always)]
    fn locate(&self, address: usize) -> Option<(&AtomicU64, u64)> {
        let word = self.words.get(address.wrapping_sub(self.start) / MARK_SPAN)?;
        Some((word, 1 << (address / WORD % 64)))
    }

    /// Whether `reference` is in the heap and not marked.
    #[inline(always)]
    pub fn is_unmarked(&self, reference: usize) -> bool {
        self.locate(reference).is_some_and(|(word, bit)| word.load(Relaxed) & bit == 0)
    }

    /// Marks the object, and returns it unless it was marked already.
    ///
    /// # Safety
    /// `reference` must be an object or lie outside the heap, and the world must be stopped.
    #[inline(always)]
    pub unsafe fn mark(&self, reference: usize) -> Option<Object> {
        let (word, bit) = self.locate(reference)?;
        let bits = word.load(Relaxed);
        if bits & bit != 0 {
            return None;
        }
        word.store(bits | bit, Relaxed);
        // SAFETY: it is in the heap, so the caller has promised that it is an object.
        Some(unsafe { Object::at(reference) })
    }
}

pub struct Space {
    mapping: Mapping,
    start: usize,
    size: usize,
}

impl Space {
    /// Reserves about `size` bytes of heap, followed by the side tables.
    pub fn new(size: usize) -> io::Result<Space> {
        let size = size.max(1).next_multiple_of(HUGE_PAGE_SIZE);
        let tables = size / MARK_SPAN * WORD + size / CARD_SIZE + size / BLOCK_SIZE * size_of::<Block>();
        let mapping = Mapping::new(HUGE_PAGE_SIZE + size + tables)?;
        mapping.exclude_from_dumps();
        let start = mapping.range().start.next_multiple_of(HUGE_PAGE_SIZE);
        Ok(Space { mapping, start, size })
    }

    pub fn range(&self) -> Range<usize> {
        self.start..self.start + self.size
    }

    #[inline(always)]
    pub fn contains(&self, address: usize) -> bool {
        address.wrapping_sub(self.start) < self.size
    }

    #[inline(always)]
    pub fn marks(&self) -> Marks<'_> {
        // SAFETY: `new` reserved this table, and zeroed memory is valid for it.
        let words = unsafe { slice::from_raw_parts(self.range().end as *const _, self.size / MARK_SPAN) };
        Marks { start: self.start, words }
    }

    #[inline(always)]
    pub fn cards(&self) -> &[AtomicU8] {
        // SAFETY: as for `marks`.
        unsafe { slice::from_raw_parts(self.marks().words.as_ptr_range().end.cast(), self.size / CARD_SIZE) }
    }

    #[inline(always)]
    pub fn blocks(&self) -> &[Block] {
        // SAFETY: as for `marks`.
        unsafe { slice::from_raw_parts(self.cards().as_ptr_range().end.cast(), self.size / BLOCK_SIZE) }
    }

    #[inline(always)]
    pub fn card(&self, address: usize) -> Option<&AtomicU8> {
        self.cards().get(address.wrapping_sub(self.start) / CARD_SIZE)
    }

    #[inline(always)]
    pub fn block_index(&self, address: usize) -> usize {
        (address - self.start) / BLOCK_SIZE
    }

    pub fn block_range(&self, index: usize) -> Range<usize> {
        self.run_range(index..index + 1)
    }

    pub fn run_range(&self, run: Range<usize>) -> Range<usize> {
        self.start + run.start * BLOCK_SIZE..self.start + run.end * BLOCK_SIZE
    }

    pub fn populate(&self, index: usize) {
        self.mapping.populate(self.block_range(index));
    }

    /// Returns free blocks to the system. If it succeeds, they read as zero afterwards.
    pub fn release(&self, run: Range<usize>) -> bool {
        assert!(self.blocks()[run.clone()].iter().all(|block| block.kind() == Kind::Free));
        // SAFETY: free blocks hold nothing.
        unsafe { self.mapping.release(self.run_range(run)) }
    }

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

    pub fn clear_marks(&self, index: usize) {
        let words = match self.blocks()[index].kind() {
            Kind::Small => BLOCK_SIZE / MARK_SPAN,
            Kind::LargeHead => 1,
            Kind::Free | Kind::LargeTail => return,
        };
        self.marks().words[index * (BLOCK_SIZE / MARK_SPAN)..][..words].iter().for_each(|word| word.store(0, Relaxed));
        self.blocks()[index].set_used(0);
    }

    /// The object at bit `bit` of mark word `word`, which the caller has seen set.
    #[inline(always)]
    fn marked_object(&self, word: usize, bit: u32) -> Object {
        // SAFETY: mark bits are set only at objects.
        unsafe { Object::at(self.start + word * MARK_SPAN + bit as usize * WORD) }
    }

    /// The marked objects whose addresses lie in a range of whole cards.
    #[inline(always)]
    pub fn marked_in(&self, range: Range<usize>) -> impl Iterator<Item = Object> {
        let words = self.marks().words;
        let (mut next, end) = ((range.start - self.start) / MARK_SPAN, (range.end - self.start) / MARK_SPAN);
        let mut bits = 0u64;
        iter::from_fn(move || {
            while bits == 0 {
                bits = words[..end].get(next)?.load(Relaxed);
                next += 1;
            }
            let bit = bits.trailing_zeros();
            bits &= bits - 1;
            Some(self.marked_object(next - 1, bit))
        })
    }

    /// The last marked object before the card at `address`, in the same block.
    #[inline]
    fn marked_before(&self, address: usize) -> Option<Object> {
        let (words, end) = (self.marks().words, (address - self.start) / MARK_SPAN);
        (end - end % (BLOCK_SIZE / MARK_SPAN)..end).rev().find_map(|word| {
            let bits = words[word].load(Relaxed);
            (bits != 0).then(|| self.marked_object(word, bits.ilog2()))
        })
    }

    /// The large object that block `index` is part of, if any. The world must be stopped.
    pub fn large_object(&self, index: usize) -> Option<Object> {
        let block = &self.blocks()[index];
        let head = match block.kind() {
            Kind::LargeHead => index,
            Kind::LargeTail => index - block.run(),
            Kind::Free | Kind::Small => return None,
        };
        // SAFETY: a run is given its object before its thread can stop, and is freed when that dies.
        Some(unsafe { Object::at(self.block_range(head).start + LARGE_LEAD + HEADER_SIZE) })
    }

    /// Visits the slots of marked objects in a range of whole cards of one block.
    #[inline(always)]
    pub fn marked_slots_in(&self, range: Range<usize>, mut visit: impl FnMut(Object, Slot)) {
        let mut clipped = |object: Object| object.slots_in(range.clone(), |slot| visit(object, slot));
        match self.large_object(self.block_index(range.start)) {
            Some(object) if self.marks().is_unmarked(object.address()) => {}
            Some(object) => clipped(object),
            None => self.marked_before(range.start).into_iter().chain(self.marked_in(range.clone())).for_each(clipped),
        }
    }

    /// The gaps of at least `least` bytes in a small-object block. Only objects beside one are read.
    pub fn gaps(&self, index: usize, least: usize) -> impl Iterator<Item = Range<usize>> {
        let block = self.block_range(index);
        let mut previous: Option<Object> = None;
        self.marked_in(block.clone()).map(Some).chain([None]).filter_map(move |next| {
            let end = next.map_or(block.end, Object::start);
            let start = match std::mem::replace(&mut previous, next) {
                Some(object) if end - object.start() < MIN_SIZE + least => return None,
                Some(object) => object.end(),
                None => block.start,
            };
            (start + least <= end).then_some(start..end)
        })
    }

    /// The objects allocated in a block since the last collection, in ascending order. The world must be
    /// stopped, and marking must not have begun. An object's size is read only after it has been yielded.
    pub fn young_objects(&self, index: usize) -> impl Iterator<Item = Object> {
        let block = &self.blocks()[index];
        let large = self.large_object(index).filter(|_| block.is_young());
        let holes = (block.is_young() && block.kind() == Kind::Small).then(|| self.gaps(index, MIN_HOLE));
        let walk = |hole: Range<usize>| {
            let mut previous: Option<Object> = None;
            iter::from_fn(move || {
                let start = previous.map_or(hole.start, Object::end);
                if start + MIN_SIZE > hole.end {
                    return None;
                }
                // SAFETY: in a young block's hole, an object follows unless its method table is null.
                let object = *previous.insert(unsafe { Object::at(start + HEADER_SIZE) });
                (object.table_word() != 0).then_some(object)
            })
        };
        large.into_iter().chain(holes.into_iter().flatten().flat_map(walk))
    }

    /// The marked object that covers `address`, header included, in a small-object block.
    pub fn marked_covering(&self, address: usize) -> Option<Object> {
        // A header may lie in the card before its object's mark bit.
        let card = address & !(CARD_SIZE - 1);
        let end = (card + 2 * CARD_SIZE).min(self.block_range(self.block_index(address)).end);
        let within = self.marked_in(card..end).take_while(|object| object.start() <= address).last();
        within.or_else(|| self.marked_before(card)).filter(|object| address < object.end())
    }
}
