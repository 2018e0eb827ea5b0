//! Reading objects through their method tables.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicUsize};

use claret_abi::object::{self, FLAGS_WORD_OFFSET, HEADER_SIZE, LENGTH_OFFSET};
use claret_abi::{Auxiliary, MethodTable, flags};

pub const WORD: usize = size_of::<usize>();
/// In an object's header: it never moves.
const PINNED: u32 = 0x2000_0000;
const _: () = assert!(PINNED & object::COLLECTOR_BITS == PINNED);
/// In place of a method table, with the address of the object's copy.
const MOVED: usize = 1;

/// An object whose memory has not been reclaimed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Object(usize);

/// A word that holds a reference or null.
#[derive(Clone, Copy)]
pub struct Slot(usize);

impl Slot {
    /// # Safety
    /// `address` must be aligned, and hold a reference or null while the result is in use.
    #[inline(always)]
    pub unsafe fn at(address: usize) -> Slot {
        Slot(address)
    }

    pub fn address(self) -> usize {
        self.0
    }

    #[inline(always)]
    pub fn get(self) -> usize {
        // SAFETY: promised to `at`.
        unsafe { AtomicUsize::from_ptr(self.0 as *mut usize) }.load(Relaxed)
    }

    /// The world must be stopped.
    #[inline(always)]
    pub fn set(self, reference: usize) {
        // SAFETY: promised to `at`.
        unsafe { AtomicUsize::from_ptr(self.0 as *mut usize) }.store(reference, Relaxed);
    }
}

impl Object {
    /// # Safety
    /// `address` must be an object, and the result must not be used after a collection reclaims it.
    #[inline(always)]
    pub unsafe fn at(address: usize) -> Object {
        Object(address)
    }

    /// Makes an object whose header is at `start`.
    ///
    /// # Safety
    /// The caller must own enough zeroed memory there for an object of this type and length.
    #[inline(always)]
    pub unsafe fn initialize(start: usize, table: &'static MethodTable, length: u32) -> Object {
        let address = start + HEADER_SIZE;
        // SAFETY: both fields lie within the smallest object.
        unsafe {
            (address as *mut &MethodTable).write(table);
            if table.flags & flags::HAS_COMPONENT_SIZE != 0 {
                ((address + LENGTH_OFFSET as usize) as *mut u32).write(length);
            }
        }
        Object(address)
    }

    #[inline(always)]
    pub fn address(self) -> usize {
        self.0
    }

    /// The address of the header.
    #[inline(always)]
    pub fn start(self) -> usize {
        self.0 - HEADER_SIZE
    }

    #[inline(always)]
    pub fn end(self) -> usize {
        self.start() + self.size()
    }

    #[inline(always)]
    pub fn table(self) -> &'static MethodTable {
        // SAFETY: an object's first word is its method table, which outlives it.
        unsafe { *(self.0 as *const &MethodTable) }
    }

    /// The first word, for a caller that does not trust it to be a method table.
    pub fn table_word(self) -> usize {
        // SAFETY: an object is readable.
        unsafe { *(self.0 as *const usize) }
    }

    /// The keeper of its type, or 0.
    pub fn keeper(self) -> usize {
        // SAFETY: a collectible type's method table has an auxiliary part.
        let keeper = || unsafe { &*(self.table().auxiliary as *const Auxiliary) }.keeper;
        if self.table().flags & flags::COLLECTIBLE != 0 { keeper() } else { 0 }
    }

    /// Its fields, whatever their types.
    pub fn words(self) -> impl Iterator<Item = usize> {
        (self.0 + WORD..self.end()).step_by(WORD).map(|address| Slot(address).get())
    }

    pub fn pin(self) {
        self.flags_word().fetch_or(PINNED, Relaxed);
    }

    pub fn is_pinned(self) -> bool {
        self.flags_word().load(Relaxed) & PINNED != 0
    }

    /// Copies it, and leaves the copy's address behind.
    ///
    /// # Safety
    /// The caller must own enough memory at `start`, and the world must be stopped. Only [`Object::moved_to`] may be asked
    /// of the original afterwards.
    pub unsafe fn move_to(self, start: usize) -> Object {
        // SAFETY: the caller's promise.
        unsafe {
            (self.start() as *const u8).copy_to_nonoverlapping(start as *mut u8, self.size());
            (self.0 as *mut usize).write((start + HEADER_SIZE) | MOVED);
        }
        Object(start + HEADER_SIZE)
    }

    #[inline(always)]
    pub fn moved_to(self) -> Option<Object> {
        (self.table_word() & MOVED != 0).then(|| Object(self.table_word() & !MOVED))
    }

    pub fn flags_word(&self) -> &AtomicU32 {
        // SAFETY: the header precedes the object, and this half of it is only accessed atomically.
        unsafe { &*(self.0.wrapping_add_signed(FLAGS_WORD_OFFSET) as *const AtomicU32) }
    }

    #[inline(always)]
    fn length(self) -> usize {
        // SAFETY: the field lies within the smallest object.
        unsafe { *((self.0 + LENGTH_OFFSET as usize) as *const u32) as usize }
    }

    #[inline(always)]
    pub fn size(self) -> usize {
        let table = self.table();
        if table.flags & flags::HAS_COMPONENT_SIZE == 0 {
            object::size(table.base_size, 0, 0)
        } else {
            object::size(table.base_size, table.component_size(), self.length())
        }
    }

    /// Visits the reference slots, in ascending order.
    #[inline(always)]
    pub fn slots(self, mut visit: impl FnMut(Slot)) {
        let table = self.table();
        if table.flags & flags::HAS_COMPONENT_SIZE == 0 {
            table.references.iter().for_each(|&offset| visit(Slot(self.0 + offset as usize)));
        } else {
            self.slots_in(0..usize::MAX, visit);
        }
    }

    /// Visits the reference slots in `range`, at a cost that does not depend on an array's length.
    #[inline(always)]
    pub fn slots_in(self, range: Range<usize>, mut visit: impl FnMut(Slot)) {
        let table = self.table();
        if table.references.is_empty() {
            return;
        }
        let (first, stride, end) = match table.component_size() as usize {
            0 => (self.0, table.base_size as usize, self.0 + 1),
            stride => {
                let first = self.start() + table.base_size as usize;
                (first, stride, range.end.min(first + stride * self.length()))
            }
        };
        if stride == WORD {
            for slot in (first.max(range.start)..end).step_by(WORD) {
                visit(Slot(slot));
            }
            return;
        }
        let mut element = if range.start > first { range.start - (range.start - first) % stride } else { first };
        while element < end {
            for &offset in table.references {
                if range.contains(&(element + offset as usize)) {
                    visit(Slot(element + offset as usize));
                }
            }
            element += stride;
        }
    }
}
