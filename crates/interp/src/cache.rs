//! Inline caches. Each counts what it is asked about, so together they are the type profile.
//!
//! A way, once it has a key, keeps it, and a key's answer never changes. So threads need no lock to share a cache.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use claret_ir::{CacheKind, Symbol};

use crate::routine::Counter;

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

/// Where bytecode has a cache.
#[derive(Clone, Copy)]
pub struct CacheSite {
    pub il_offset: u32,
    pub kind: CacheKind,
    pub symbol: Symbol,
}

struct Way {
    /// A method table or, at a delegate call, a code address.
    key: AtomicUsize,
    answer: AtomicUsize,
    hits: Counter,
}

impl Default for Way {
    fn default() -> Way {
        Way { key: 0.into(), answer: NO_ANSWER.into(), hits: Counter::default() }
    }
}

impl Way {
    #[inline(always)]
    fn takes(&self, key: usize) -> bool {
        match self.key.load(Relaxed) {
            0 => self.key.compare_exchange(0, key, Relaxed, Relaxed).is_ok(),
            known => known == key,
        }
    }
}

/// Most caches never see a second key, and do without room for one.
#[derive(Default)]
pub struct InlineCache {
    first: Way,
    overflow: OnceLock<Box<Overflow>>,
}

#[derive(Default)]
struct Overflow {
    ways: [Way; WAYS - 1],
    misses: Counter,
}

/// A key, and how many of a site's runs had it.
pub struct Seen {
    pub key: usize,
    pub count: u32,
    pub share: f32,
}

impl InlineCache {
    /// The answer, if this is the first key and has one.
    #[inline(always)]
    pub(crate) fn recall(&self, key: usize) -> Option<usize> {
        let answer = self.first.answer.load(Relaxed);
        let is_known = self.first.key.load(Relaxed) == key && answer != NO_ANSWER;
        is_known.then(|| self.first.hits.increment()).map(|()| answer)
    }

    #[inline]
    pub(crate) fn look_up(&self, key: usize, find: impl FnOnce() -> Option<usize>) -> Option<usize> {
        let mut way = &self.first;
        if !way.takes(key) {
            let overflow = self.overflow.get_or_init(Box::default);
            let Some(later) = overflow.ways.iter().find(|way| way.takes(key)) else {
                overflow.misses.increment();
                return None;
            };
            way = later;
        }
        way.hits.increment();
        if way.hits.get() == HITS_TO_FILL {
            way.answer.store(find().unwrap_or(NO_ANSWER), Relaxed);
        }
        Some(way.answer.load(Relaxed)).filter(|&answer| answer != NO_ANSWER)
    }

    /// Those that have a key.
    fn ways(&self) -> impl Iterator<Item = &Way> {
        let later = self.overflow.get().into_iter().flat_map(|overflow| &overflow.ways);
        [&self.first].into_iter().chain(later).filter(|way| way.key.load(Relaxed) != 0)
    }

    pub fn state(&self) -> CacheState {
        match self.ways().count() {
            _ if self.misses() > 0 => CacheState::Megamorphic,
            0 => CacheState::Empty,
            1 => CacheState::Monomorphic,
            _ => CacheState::Polymorphic,
        }
    }

    /// The runs whose keys found no way.
    pub fn misses(&self) -> u32 {
        self.overflow.get().map_or(0, |overflow| overflow.misses.get())
    }

    /// The commonest first.
    pub fn seen(&self) -> Vec<Seen> {
        let mut seen = Vec::from_iter(self.ways().map(|way| Seen {
            key: way.key.load(Relaxed),
            count: way.hits.get(),
            share: 0.0,
        }));
        let total = seen.iter().map(|seen| seen.count as f32).sum::<f32>() + self.misses() as f32;
        for each in &mut seen {
            each.share = each.count as f32 / total.max(1.0);
        }
        seen.sort_by_key(|seen| std::cmp::Reverse(seen.count));
        seen
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cache_passes_through_its_states_and_keeps_its_answers() {
        let cache = InlineCache::default();
        assert_eq!(cache.state(), CacheState::Empty);
        let ask = |key: usize| (0..HITS_TO_FILL).map(|_| cache.look_up(key, || Some(key * 100))).last().flatten();
        assert_eq!((ask(8), cache.state()), (Some(800), CacheState::Monomorphic));
        assert_eq!(([16, 24, 32].map(ask), cache.state()), ([1600, 2400, 3200].map(Some), CacheState::Polymorphic));
        assert_eq!((ask(40), cache.state()), (None, CacheState::Megamorphic));
        assert_eq!(cache.look_up(16, || None), Some(1600));
        assert_eq!((cache.seen()[0].key, cache.misses()), (16, HITS_TO_FILL));
    }
}
