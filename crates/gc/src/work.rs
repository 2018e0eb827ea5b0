//! What markers have still to read, and what they have found.

use std::ops::Range;

use crate::block::BLOCK_SIZE;
use crate::object::{Object, Slot};

/// Large arrays are traced this many bytes at a time, which keeps the stack short and in cache.
pub const SLICE_SIZE: usize = 4096;
/// A longer stack is set aside, so that dividing and joining work never copies much.
const LONGEST_STACK: usize = 8192;

#[derive(Default)]
pub struct Work {
    /// Marked, but not yet read.
    pub objects: Vec<Object>,
    /// More of those. None is empty.
    pub packets: Vec<Vec<Object>>,
    /// Parts of large objects.
    pub slices: Vec<(Object, Range<usize>)>,
    /// Blocks, each with a bit for each of its dirty cards.
    pub cards: Vec<(usize, u64)>,
}

impl Work {
    pub fn is_empty(&self) -> bool {
        self.objects.is_empty() && self.packets.is_empty() && self.slices.is_empty() && self.cards.is_empty()
    }

    /// Whether there is enough for two.
    pub fn is_divisible(&self) -> bool {
        let has_long_slice = || self.slices.len() > 1 || self.slices.iter().any(|(_, part)| part.len() > BLOCK_SIZE);
        self.objects.len() >= 8 || !self.packets.is_empty() || self.cards.len() >= 32 || has_long_slice()
    }

    /// Takes about half. The oldest objects are given away, since most hangs from them.
    pub fn split(&mut self) -> Work {
        let mut slices = self.slices.split_off(self.slices.len().div_ceil(2));
        if let Some((object, part)) = self.slices.first_mut().filter(|(_, part)| part.len() > BLOCK_SIZE) {
            let middle = (part.start + part.len() / 2).next_multiple_of(SLICE_SIZE);
            slices.push((*object, middle..std::mem::replace(&mut part.end, middle)));
        }
        Work {
            objects: self.objects.drain(..self.objects.len() / 2).collect(),
            packets: self.packets.split_off(self.packets.len() / 2),
            slices,
            cards: self.cards.split_off(self.cards.len() / 2),
        }
    }

    pub fn add_packet(&mut self, objects: Vec<Object>) {
        if !objects.is_empty() {
            self.packets.push(objects);
        }
    }

    pub fn add(&mut self, mut other: Work) {
        self.add_packet(other.objects);
        self.packets.append(&mut other.packets);
        self.slices.append(&mut other.slices);
        self.cards.append(&mut other.cards);
    }

    /// Sets the stack aside if it has grown long.
    pub fn keep_short(&mut self) {
        if self.objects.len() > LONGEST_STACK {
            let recent = self.objects.split_off(self.objects.len() - LONGEST_STACK / 8);
            self.packets.push(std::mem::replace(&mut self.objects, recent));
        }
    }
}

/// What a marker has done.
#[derive(Default)]
pub struct Findings {
    pub bytes: usize,
    pub steps: usize,
    /// For the cycle.
    pub shaded: Work,
    /// The slots that refer into runs which are to be evacuated.
    pub remembered: Vec<Slot>,
}

impl Findings {
    pub fn add(&mut self, mut other: Findings) {
        self.bytes += other.bytes;
        self.steps += other.steps;
        self.shaded.add(other.shaded);
        self.remembered.append(&mut other.remembered);
    }
}
