//! Inline caches. Each counts what it is asked about, so together they are the type profile.
//!
//! A way, once it has a key, keeps it, and a key's answer never changes. So threads need no lock to share a cache.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use claret_ir::{CacheKind, Symbol};

use crate::profile::Counter;

/// The most keys that a cache tells apart.
const WAYS: usize = 4;
/// A way gets its answer at this many hits. Most sites never run so often, and finding it costs more than a miss.
const HITS_TO_FILL: u32 = 8;
const NO_ANSWER: usize = 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CacheState {
    Empty,
    Monomorphic,
    Polymorphic,
    /// Keys beyond its ways go to the method cache.
    Megamorphic,
}

pub struct InlineCache {
    pub il_offset: u32,
    pub kind: CacheKind,
    pub symbol: Symbol,
    /// Method tables or, at a delegate call, code addresses.
    keys: [AtomicUsize; WAYS],
    answers: [AtomicUsize; WAYS],
    hits: [Counter; WAYS],
    misses: Counter,
}

/// A key, and how many of a site's runs had it.
pub struct Seen {
    pub key: usize,
    pub count: u32,
    pub share: f32,
}

impl InlineCache {
    pub(crate) fn new(il_offset: u32, kind: CacheKind, symbol: Symbol) -> InlineCache {
        let (keys, hits, misses) = Default::default();
        InlineCache { il_offset, kind, symbol, keys, answers: [NO_ANSWER; WAYS].map(AtomicUsize::new), hits, misses }
    }

    #[inline]
    pub(crate) fn look_up(&self, key: usize, find: impl FnOnce() -> Option<usize>) -> Option<usize> {
        let way = self.keys.iter().position(|known| match known.load(Relaxed) {
            0 => known.compare_exchange(0, key, Relaxed, Relaxed).is_ok(),
            known => known == key,
        });
        let Some(way) = way else {
            self.misses.increment();
            return None;
        };
        self.hits[way].increment();
        if self.hits[way].get() == HITS_TO_FILL {
            self.answers[way].store(find().unwrap_or(NO_ANSWER), Relaxed);
        }
        Some(self.answers[way].load(Relaxed)).filter(|&answer| answer != NO_ANSWER)
    }

    pub fn state(&self) -> CacheState {
        match self.keys.iter().filter(|key| key.load(Relaxed) != 0).count() {
            _ if self.misses() > 0 => CacheState::Megamorphic,
            0 => CacheState::Empty,
            1 => CacheState::Monomorphic,
            _ => CacheState::Polymorphic,
        }
    }

    /// The runs whose keys found no way.
    pub fn misses(&self) -> u32 {
        self.misses.get()
    }

    /// The commonest first.
    pub fn seen(&self) -> Vec<Seen> {
        let total = self.hits.iter().chain([&self.misses]).map(|count| count.get() as f32).sum::<f32>().max(1.0);
        let ways = self.keys.iter().zip(&self.hits).map(|(key, hits)| (key.load(Relaxed), hits.get()));
        let seen = ways.map(|(key, count)| Seen { key, count, share: count as f32 / total });
        let mut seen = Vec::from_iter(seen.filter(|seen| seen.key != 0));
        seen.sort_by_key(|seen| std::cmp::Reverse(seen.count));
        seen
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cache_passes_through_its_states_and_keeps_its_answers() {
        let cache = InlineCache::new(0, CacheKind::Call, Symbol(0));
        assert_eq!(cache.state(), CacheState::Empty);
        let ask = |key: usize| (0..HITS_TO_FILL).map(|_| cache.look_up(key, || Some(key * 100))).last().flatten();
        assert_eq!((ask(8), cache.state()), (Some(800), CacheState::Monomorphic));
        assert_eq!(([16, 24, 32].map(ask), cache.state()), ([1600, 2400, 3200].map(Some), CacheState::Polymorphic));
        assert_eq!((ask(40), cache.state()), (None, CacheState::Megamorphic));
        assert_eq!(cache.look_up(16, || None), Some(1600));
        assert_eq!((cache.seen()[0].key, cache.misses()), (16, HITS_TO_FILL));
    }
}
