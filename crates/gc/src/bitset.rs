//! Sets of block indices, searched from the lowest address.

use std::iter;
use std::ops::Range;

#[derive(Default)]
pub struct BitSet {
    words: Vec<u64>,
    /// No word before this one has a member.
    lowest: usize,
    len: usize,
}

impl BitSet {
    pub fn len(&self) -> usize {
        self.len
    }

    /// The members from `64 * index` on.
    pub fn word(&self, index: usize) -> u64 {
        self.words.get(index).copied().unwrap_or(0)
    }

    pub fn contains(&self, index: usize) -> bool {
        self.word(index / 64) >> (index % 64) & 1 != 0
    }

    pub fn insert(&mut self, index: usize) {
        if self.words.len() <= index / 64 {
            self.words.resize(index / 64 + 1, 0);
        }
        self.len += usize::from(!self.contains(index));
        self.words[index / 64] |= 1 << (index % 64);
        self.lowest = self.lowest.min(index / 64);
    }

    pub fn remove(&mut self, index: usize) -> bool {
        let present = self.contains(index);
        if present {
            self.words[index / 64] &= !(1 << (index % 64));
            self.len -= 1;
        }
        present
    }

    /// The start of the first `count` consecutive members.
    pub fn find_run(&mut self, count: usize) -> Option<usize> {
        if self.len < count {
            return None;
        }
        self.lowest += self.words[self.lowest..].iter().take_while(|&&word| word == 0).count();
        let mut found = 0..0;
        for (index, &word) in self.words.iter().enumerate().skip(self.lowest) {
            for run in runs(word) {
                if found.end != index * 64 + run.start {
                    found.start = index * 64 + run.start;
                }
                found.end = index * 64 + run.end;
                if found.len() >= count {
                    return Some(found.start);
                }
            }
        }
        None
    }
}

/// The runs of set bits in a word, from the lowest.
pub fn runs(mut word: u64) -> impl Iterator<Item = Range<usize>> {
    iter::from_fn(move || {
        let start = (word != 0).then(|| word.trailing_zeros())?;
        let end = start + (word >> start).trailing_ones();
        word &= u64::MAX.checked_shl(end).unwrap_or(0);
        Some(start as usize..end as usize)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn runs_are_found_across_words() {
        let mut set = BitSet::default();
        [3..5, 60..200].into_iter().flatten().for_each(|index| set.insert(index));
        assert_eq!([2, 3, 140, 141].map(|count| set.find_run(count)), [Some(3), Some(60), Some(60), None]);
        set.remove(64);
        assert_eq!(set.find_run(5), Some(65));
    }
}
