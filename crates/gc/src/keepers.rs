//! Memory outside the heap that lasts as long as an object, its *keeper*: collectible code and method tables.
//!
//! A major collection reaches the keeper from a stack word or a delegate that points into such memory, and from an
//! instance of such a type. A minor one treats every keeper as alive.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::Heap;

#[derive(Default)]
pub(crate) struct Keepers {
    /// The end and the keeper of each range, by its start.
    ranges: BTreeMap<usize, (usize, usize)>,
}

impl Keepers {
    /// Holds every range.
    pub fn bounds(&self) -> Range<usize> {
        let ends = self.ranges.first_key_value().zip(self.ranges.last_key_value());
        ends.map_or(0..0, |((&start, _), (_, &(end, _)))| start..end)
    }

    pub fn at(&self, address: usize) -> Option<usize> {
        self.ranges.range(..=address).next_back().filter(|(_, (end, _))| address < *end).map(|(_, &(_, keeper))| keeper)
    }
}

impl Heap {
    /// # Safety
    /// `keeper` must be the target of a [`crate::HandleKind::Keeper`] handle. Once a collection has cleared that, the
    /// range must be removed before the next.
    pub unsafe fn add_kept_memory(&self, range: Range<usize>, keeper: usize) {
        self.keepers.write().ranges.insert(range.start, (range.end, keeper));
    }

    pub fn remove_kept_memory(&self, start: usize) {
        self.keepers.write().ranges.remove(&start);
    }

    /// The keeper of the memory at an address.
    pub fn keeper_at(&self, address: usize) -> Option<usize> {
        self.keepers.read().at(address)
    }
}
