//! What the interpreter has seen, by IL offset. Threads update it without synchronizing: it need not be exact.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use crate::InlineCache;

#[derive(Default)]
pub(crate) struct Counter(AtomicU32);

impl Counter {
    #[inline(always)]
    pub fn increment(&self) {
        self.0.store(self.get().saturating_add(1), Relaxed);
    }

    pub fn get(&self) -> u32 {
        self.0.load(Relaxed)
    }
}

/// The lists are in order of IL offset.
pub struct Profile {
    pub(crate) counters: Box<[(u32, Counter)]>,
    pub caches: Box<[InlineCache]>,
}

impl Profile {
    /// How often the block at this offset has run.
    pub fn count(&self, offset: u32) -> Option<u32> {
        self.counters.binary_search_by_key(&offset, |entry| entry.0).ok().map(|index| self.counters[index].1.get())
    }

    /// Those of its blocks and its caches.
    pub fn offsets(&self) -> impl Iterator<Item = u32> {
        self.counters.iter().map(|entry| entry.0).chain(self.caches.iter().map(|cache| cache.il_offset))
    }

    pub fn cache(&self, offset: u32) -> Option<&InlineCache> {
        self.caches.binary_search_by_key(&offset, |cache| cache.il_offset).ok().map(|index| &self.caches[index])
    }
}
