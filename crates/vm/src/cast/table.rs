//! The table of a type's method cache. `tests/models.rs` checks this very code.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::AtomicUsize;

/// An open-addressed hash table that the routines in `arch` read without a lock:
/// a mask of byte offsets and a count, then (key, value) pairs. A key of 0 ends a search. A pair never moves.
#[derive(Clone, Copy)]
pub struct Table(pub &'static [[AtomicUsize; 2]]);

/// In place of a key that was unloaded.
pub const REMOVED: usize = 1;

impl Table {
    pub fn pairs(self) -> &'static [[AtomicUsize; 2]] {
        &self.0[1..]
    }

    /// The key's pair, or the empty one where it belongs. Keys are addresses at least 64 bytes apart.
    fn find(self, key: usize) -> &'static [AtomicUsize; 2] {
        let pairs = self.pairs();
        let mut candidates = (key >> 6..).map(|index| &pairs[index & (pairs.len() - 1)]);
        candidates.find(|pair| [key, 0].contains(&pair[0].load(Acquire))).expect("a table is never full")
    }

    pub fn entries(self) -> impl Iterator<Item = (usize, usize)> {
        self.pairs()
            .iter()
            .map(|[key, value]| (key.load(Relaxed), value.load(Relaxed)))
            .filter(|&(key, _)| key > REMOVED)
    }

    /// Only one thread may write at a time.
    pub fn insert(self, key: usize, value: usize) {
        let (pairs, end) = (self.pairs(), self.find(key));
        let mut passed =
            (key >> 6..).map(|index| &pairs[index & (pairs.len() - 1)]).take_while(|&pair| !std::ptr::eq(pair, end));
        let pair = passed.find(|pair| pair[0].load(Relaxed) == REMOVED && end[0].load(Relaxed) == 0).unwrap_or(end);
        pair[1].store(value, Relaxed);
        if pair[0].swap(key, Release) == 0 {
            self.0[0][1].fetch_add(1, Relaxed);
        }
    }

    pub fn get(self, key: usize) -> Option<usize> {
        let pair = self.find(key);
        (pair[0].load(Acquire) == key).then(|| pair[1].load(Relaxed))
    }
}
