//! What is known of each block of the heap.
//!
//! Blocks are handed out in *runs*, and the first of a run, its *head*, speaks for all of it. Nearly every run is one block.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU16, AtomicU32};

use claret_abi::object::{ARRAY_DATA_OFFSET, CARD_SHIFT, HEADER_SIZE};

pub const CARD_SIZE: usize = 1 << CARD_SHIFT;
/// A block's cards fill a cache line, and their states fit in a word.
pub const BLOCK_SIZE: usize = 64 * CARD_SIZE;
const LINE: usize = 64;
/// What an object larger than a block leaves free at the start of a cache line, so that an array's elements start the next
/// and no vector straddles two.
pub const LARGE_LEAD: usize = LINE - HEADER_SIZE - ARRAY_DATA_OFFSET as usize;

/// Where such an object starts, if its room does here.
pub fn after_lead(address: usize) -> usize {
    address + LARGE_LEAD.wrapping_sub(address) % LINE
}

/// Where an object of any size starts.
pub fn place_for(size: usize, address: usize) -> usize {
    if size > BLOCK_SIZE { after_lead(address) } else { address }
}

/// The shortest run that objects of this size fill to seven eighths, and whether one is all that it holds.
pub fn run_for(size: usize) -> (usize, bool) {
    let size = if size > BLOCK_SIZE { (size + LARGE_LEAD).next_multiple_of(LINE) } else { size };
    let mut length = size.div_ceil(BLOCK_SIZE);
    while length * BLOCK_SIZE % size > length * BLOCK_SIZE / 8 {
        length += 1;
    }
    (length, size > BLOCK_SIZE && length * BLOCK_SIZE < 2 * size)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Free,
    /// Heads a run that holds any number of objects.
    Small,
    /// Heads the run of one object, which never moves.
    Large,
    Tail,
}

/// All zeroes describe a free block.
#[derive(Default)]
pub struct Block {
    kind: AtomicU8,
    young: AtomicBool,
    evacuating: AtomicBool,
    owner: AtomicU16,
    /// Of a head's run.
    length: AtomicU32,
    /// From its head.
    distance: AtomicU32,
    /// The bytes of the run that cannot be allocated from. It is zero only if no object is marked.
    pub used: Bytes,
    /// The same by the marks of the cycle that is under way.
    pub live: Bytes,
}

#[derive(Default)]
pub struct Bytes(AtomicU32);

impl Bytes {
    /// A large object counts as no more.
    pub const MOST: usize = 1 << 30;

    #[inline(always)]
    pub fn get(&self) -> usize {
        self.0.load(Relaxed) as usize
    }

    #[inline(always)]
    pub fn set(&self, bytes: usize) {
        self.0.store(bytes as u32, Relaxed);
    }

    #[inline(always)]
    pub fn add_alone(&self, bytes: usize) {
        self.set(self.get() + bytes);
    }

    pub fn add_atomically(&self, bytes: usize) {
        self.0.fetch_add(bytes as u32, Relaxed);
    }
}

impl Block {
    /// Makes one run of the blocks.
    pub fn assign(run: &[Block], kind: Kind, owner: u16) {
        for (distance, block) in run.iter().enumerate() {
            let is_tail = distance > 0 && kind != Kind::Free;
            block.kind.store(if is_tail { Kind::Tail } else { kind } as u8, Relaxed);
            block.length.store(run.len() as u32, Relaxed);
            block.distance.store(if is_tail { distance as u32 } else { 0 }, Relaxed);
            block.owner.store(owner, Relaxed);
            block.used.set(0);
            block.live.set(0);
            block.set_young(false);
            block.set_evacuating(false);
        }
    }

    #[inline(always)]
    pub fn kind(&self) -> Kind {
        [Kind::Free, Kind::Small, Kind::Large, Kind::Tail][self.kind.load(Relaxed) as usize & 3]
    }

    pub fn length(&self) -> usize {
        self.length.load(Relaxed) as usize
    }

    pub fn capacity(&self) -> usize {
        self.length() * BLOCK_SIZE
    }

    #[inline(always)]
    pub fn distance(&self) -> usize {
        self.distance.load(Relaxed) as usize
    }

    pub fn owner(&self) -> u16 {
        self.owner.load(Relaxed)
    }

    /// Whether it has been allocated from since the last collection.
    #[inline(always)]
    pub fn is_young(&self) -> bool {
        self.young.load(Relaxed)
    }

    pub fn set_young(&self, young: bool) {
        self.young.store(young, Relaxed);
    }

    /// Whether it has been chosen to be emptied.
    #[inline(always)]
    pub fn is_evacuating(&self) -> bool {
        self.evacuating.load(Relaxed)
    }

    pub fn set_evacuating(&self, evacuating: bool) {
        self.evacuating.store(evacuating, Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_size_wastes_much_of_its_run() {
        for size in (24..20 * BLOCK_SIZE).step_by(8) {
            let (length, is_alone) = run_for(size);
            let (mut end, mut count) = (0, 0);
            while place_for(size, end) + size <= length * BLOCK_SIZE {
                (end, count) = (place_for(size, end) + size, count + 1);
            }
            assert!(count * size * 100 >= 87 * length * BLOCK_SIZE && (count == 1 || !is_alone), "{size}");
            assert!(is_alone || length <= 16, "{size}");
        }
    }
}
