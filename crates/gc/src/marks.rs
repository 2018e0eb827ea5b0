//! A bitmap with a bit for each word of the heap. A bit is set only at the address of an object.

use std::iter;
use std::ops::Range;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use claret_sys::processor::prefetch;

use crate::object::{Object, WORD};

/// The bytes that one word of bits covers.
pub const MARK_SPAN: usize = 64 * WORD;

/// It is passed by value, so that the marking loop can keep it in registers.
#[derive(Clone, Copy)]
pub struct Marks<'a> {
    start: usize,
    words: &'a [AtomicU64],
}

impl<'a> Marks<'a> {
    /// For the heap that starts there.
    #[inline(always)]
    pub fn new(start: usize, words: &'a [AtomicU64]) -> Marks<'a> {
        Marks { start, words }
    }

    /// The word and bit of an address; `None` for null and anything else outside the heap.
    #[inline(always)]
    fn locate(self, address: usize) -> Option<(&'a AtomicU64, u64)> {
        let word = self.words.get(address.wrapping_sub(self.start) / MARK_SPAN)?;
        Some((word, 1 << (address / WORD % 64)))
    }

    /// Whether `reference` is in the heap and not marked.
    #[inline(always)]
    pub fn is_unmarked(self, reference: usize) -> bool {
        self.locate(reference).is_some_and(|(word, bit)| word.load(Relaxed) & bit == 0)
    }

    #[inline(always)]
    pub fn prefetch(self, reference: usize) {
        prefetch((self.words.as_ptr() as usize).wrapping_add(reference.wrapping_sub(self.start) / MARK_SPAN * WORD));
    }

    #[inline(always)]
    pub fn is_marked(self, reference: usize) -> bool {
        self.locate(reference).is_some_and(|(word, bit)| word.load(Relaxed) & bit != 0)
    }

    /// Marks the object, and returns it unless it was marked already.
    ///
    /// # Safety
    /// `reference` must be an object or lie outside the heap. Unless `SHARED`, no other thread may be marking.
    #[inline(always)]
    pub unsafe fn mark<const SHARED: bool>(self, reference: usize) -> Option<Object> {
        let (word, bit) = self.locate(reference)?;
        let bits = word.load(Relaxed);
        if bits & bit != 0 || SHARED && word.fetch_or(bit, Relaxed) & bit != 0 {
            return None;
        }
        if !SHARED {
            word.store(bits | bit, Relaxed);
        }
        // SAFETY: it is in the heap, so the caller has promised that it is an object.
        Some(unsafe { Object::at(reference) })
    }

    /// No other thread may be marking.
    pub fn unmark(self, object: Object) {
        if let Some((word, bit)) = self.locate(object.address()) {
            word.store(word.load(Relaxed) & !bit, Relaxed);
        }
    }

    /// The indices of the words for a range of whole cards.
    #[inline(always)]
    fn words_of(self, range: Range<usize>) -> Range<usize> {
        (range.start - self.start) / MARK_SPAN..(range.end - self.start) / MARK_SPAN
    }

    /// A page that is clear already is only read, and so takes no memory.
    pub fn clear(self, range: Range<usize>) {
        let words = &self.words[self.words_of(range)];
        if words.iter().fold(0, |any, word| any | word.load(Relaxed)) != 0 {
            words.iter().for_each(|word| word.store(0, Relaxed));
        }
    }

    /// The object at bit `bit` of word `word`, which the caller has seen set.
    #[inline(always)]
    fn object(self, word: usize, bit: u32) -> Object {
        // SAFETY: bits are set only at objects.
        unsafe { Object::at(self.start + word * MARK_SPAN + bit as usize * WORD) }
    }

    /// The marked objects whose addresses lie in a range of whole cards.
    #[inline(always)]
    pub fn within(self, range: Range<usize>) -> impl Iterator<Item = Object> {
        let Range { start: mut next, end } = self.words_of(range);
        let mut bits = 0u64;
        iter::from_fn(move || {
            while bits == 0 {
                bits = self.words[..end].get(next)?.load(Relaxed);
                next += 1;
            }
            let bit = bits.trailing_zeros();
            bits &= bits - 1;
            Some(self.object(next - 1, bit))
        })
    }

    /// The last of those.
    #[inline]
    pub fn last_within(self, range: Range<usize>) -> Option<Object> {
        self.words_of(range).rev().find_map(|word| {
            let bits = self.words[word].load(Relaxed);
            (bits != 0).then(|| self.object(word, bits.ilog2()))
        })
    }
}
