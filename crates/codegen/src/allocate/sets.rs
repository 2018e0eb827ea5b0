//! Sets of the values that outlive their blocks, as bits. A value's bit is its rank among those.

use claret_ir::LiveBits;

const WIDTH: u32 = LiveBits::WIDTH as u32;

/// A part of a set.
#[derive(Clone, Copy, Default)]
pub struct Word {
    pub index: u32,
    pub bits: u64,
}

impl Word {
    pub fn of(rank: u32) -> Word {
        Word { index: rank / WIDTH, bits: 1 << (rank % WIDTH) }
    }

    pub fn ranks(mut self) -> impl Iterator<Item = u32> {
        std::iter::from_fn(move || {
            let bit = (self.bits != 0).then(|| self.bits.trailing_zeros())?;
            self.bits &= self.bits - 1;
            Some(self.index * WIDTH + bit)
        })
    }

    pub fn within(self, set: &Set) -> Word {
        Word { bits: self.bits & set.bits[self.index as usize], ..self }
    }

    pub fn without(self, set: &Set) -> Word {
        Word { bits: self.bits & !set.bits[self.index as usize], ..self }
    }
}

/// Going through it and clearing it cost only as much as it holds.
pub struct Set {
    bits: Vec<u64>,
    filled: Vec<u32>,
}

impl Set {
    pub fn new(ranks: usize) -> Set {
        Set { bits: vec![0; ranks.div_ceil(LiveBits::WIDTH)], filled: Vec::new() }
    }

    pub fn add(&mut self, word: Word) {
        let bits = &mut self.bits[word.index as usize];
        if *bits == 0 && word.bits != 0 {
            self.filled.push(word.index);
        }
        *bits |= word.bits;
    }

    pub fn add_all(&mut self, words: &[Word]) {
        for &word in words {
            self.add(word);
        }
    }

    pub fn words(&self) -> impl Iterator<Item = Word> {
        self.filled.iter().map(|&index| Word { index, bits: self.bits[index as usize] })
    }

    pub fn clear(&mut self) {
        for index in self.filled.drain(..) {
            self.bits[index as usize] = 0;
        }
    }
}
