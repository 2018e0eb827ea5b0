//! What the interpreter has seen, by IL offset. Threads update it without synchronizing: it need not be exact.

use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering::Relaxed};

/// The most values that a site tells apart.
const WAYS: usize = 4;

#[derive(Default)]
pub(crate) struct Counter(AtomicU32);

impl Counter {
    #[inline(always)]
    pub fn increment(&self) {
        self.0.store(self.get().saturating_add(1), Relaxed);
    }

    fn get(&self) -> u32 {
        self.0.load(Relaxed)
    }
}

/// The receivers or targets of a call: none, one, a few, or too many to list.
#[derive(Default)]
pub(crate) struct Histogram {
    values: [AtomicUsize; WAYS],
    counts: [Counter; WAYS],
    others: Counter,
}

impl Histogram {
    #[inline]
    pub fn record(&self, value: usize) {
        let way = self.values.iter().position(|known| match known.load(Relaxed) {
            0 => known.compare_exchange(0, value, Relaxed, Relaxed).is_ok(),
            known => known == value,
        });
        way.map_or(&self.others, |way| &self.counts[way]).increment();
    }
}

/// A value, and the share of a site's calls that had it.
pub struct Seen {
    pub value: usize,
    pub share: f32,
}

/// The lists are in order of IL offset.
pub struct Profile {
    pub(crate) counters: Box<[(u32, Counter)]>,
    pub(crate) types: Box<[(u32, Histogram)]>,
    pub(crate) values: Box<[(u32, Histogram)]>,
}

fn at<T>(list: &[(u32, T)], offset: u32) -> Option<&T> {
    list.binary_search_by_key(&offset, |entry| entry.0).ok().map(|index| &list[index].1)
}

impl Profile {
    /// How often the block at this offset has run.
    pub fn count(&self, offset: u32) -> Option<u32> {
        at(&self.counters, offset).map(Counter::get)
    }

    /// The method tables seen at this offset, the commonest first.
    pub fn types(&self, offset: u32) -> Vec<Seen> {
        Profile::seen(at(&self.types, offset))
    }

    /// The code addresses seen at this offset, the commonest first.
    pub fn values(&self, offset: u32) -> Vec<Seen> {
        Profile::seen(at(&self.values, offset))
    }

    fn seen(histogram: Option<&Histogram>) -> Vec<Seen> {
        let Some(Histogram { values, counts, others }) = histogram else { return Vec::new() };
        let total = counts.iter().chain([others]).map(|count| count.get() as f32).sum::<f32>().max(1.0);
        let seen = values
            .iter()
            .zip(counts)
            .map(|(value, count)| Seen { value: value.load(Relaxed), share: count.get() as f32 / total });
        let mut seen = Vec::from_iter(seen.filter(|seen| seen.value != 0));
        seen.sort_by(|a, b| b.share.total_cmp(&a.share));
        seen
    }
}
