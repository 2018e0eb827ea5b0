//! Hands out parts of an address range: lasting ones from its bottom, and those that come back from its top.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

pub(crate) struct Ranges {
    /// What has never been used, or has all come back.
    middle: Range<usize>,
    /// The ends of the free ranges above that, by start. No two touch.
    free: BTreeMap<usize, usize>,
    /// Their lengths and starts.
    by_length: BTreeSet<(usize, usize)>,
}

impl Ranges {
    pub fn new(whole: Range<usize>) -> Ranges {
        Ranges { middle: whole, free: BTreeMap::new(), by_length: BTreeSet::new() }
    }

    pub fn take_for_good(&mut self, size: usize) -> Option<usize> {
        (size <= self.middle.len()).then(|| {
            self.middle.start += size;
            self.middle.start - size
        })
    }

    pub fn take(&mut self, size: usize) -> Option<usize> {
        if let Some(&(length, start)) = self.by_length.range((size, 0)..).next() {
            self.remove(start..start + length);
            self.insert(start..start + length - size);
            return Some(start + length - size);
        }
        (size <= self.middle.len()).then(|| {
            self.middle.end -= size;
            self.middle.end
        })
    }

    /// Takes back what `take` gave. Returns the whole free range that it is now part of.
    pub fn give_back(&mut self, mut range: Range<usize>) -> Range<usize> {
        if let Some((&start, _)) = self.free.range(..range.start).next_back().filter(|(_, end)| **end == range.start) {
            self.remove(start..range.start);
            range.start = start;
        }
        if let Some(&end) = self.free.get(&range.end) {
            self.remove(range.end..end);
            range.end = end;
        }
        if range.start == self.middle.end {
            self.middle.end = range.end;
        } else {
            self.insert(range.clone());
        }
        range
    }

    fn insert(&mut self, range: Range<usize>) {
        if !range.is_empty() {
            self.free.insert(range.start, range.end);
            self.by_length.insert((range.len(), range.start));
        }
    }

    fn remove(&mut self, range: Range<usize>) {
        self.free.remove(&range.start);
        self.by_length.remove(&(range.len(), range.start));
    }
}

#[cfg(test)]
mod tests {
    use super::Ranges;

    #[test]
    fn what_comes_back_is_merged_and_used_again() {
        let mut ranges = Ranges::new(0..100);
        assert_eq!(ranges.take_for_good(10), Some(0));
        assert_eq!([30, 30, 30, 1].map(|size| ranges.take(size)), [Some(70), Some(40), Some(10), None]);
        assert_eq!(ranges.give_back(70..100), 70..100);
        assert_eq!(ranges.give_back(40..70), 40..100);
        assert_eq!(ranges.take(50), Some(50));
        assert_eq!(ranges.give_back(10..40), 10..50);
        assert_eq!(ranges.take_for_good(40), Some(10));
    }
}
