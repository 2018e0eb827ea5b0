//! Finds where variables are live, a word of them at a time.
//!
//! A variable is live on every path that goes back from a use to a definition. Those that are live together go back
//! together, so many long ranges cost little more than one, and short ones never visit the rest of the function.

use std::collections::BinaryHeap;

#[derive(Clone, Copy, Default)]
struct State {
    defined: u64,
    live: u64,
    /// Live, but not yet passed on to the block's sources.
    fresh: u64,
}

/// Each variable is a bit. Blocks may have any numbers, but it is quickest if most edges lead to a higher one.
pub struct LiveBits {
    states: Vec<State>,
    touched: Vec<u32>,
    pending: BinaryHeap<u32>,
}

impl LiveBits {
    pub const WIDTH: usize = u64::BITS as usize;

    pub fn new(blocks: usize) -> LiveBits {
        LiveBits { states: vec![State::default(); blocks], touched: Vec::new(), pending: BinaryHeap::new() }
    }

    #[inline]
    fn touch(&mut self, block: u32) {
        let state = &self.states[block as usize];
        if state.defined | state.live == 0 {
            self.touched.push(block);
        }
    }

    #[inline]
    pub fn define(&mut self, block: u32, bits: u64) {
        self.touch(block);
        self.states[block as usize].defined |= bits;
    }

    /// The block needs these from the blocks before it.
    #[inline]
    pub fn need(&mut self, block: u32, bits: u64) {
        let new = bits & !self.live_in(block);
        if new == 0 {
            return;
        }
        self.touch(block);
        let state = &mut self.states[block as usize];
        if state.fresh == 0 {
            self.pending.push(block);
        }
        state.live |= new;
        state.fresh |= new;
    }

    /// Takes each need back to the definitions, along the edges that `sources` gives.
    pub fn spread<Sources: Iterator<Item = u32>>(&mut self, sources: impl Fn(u32) -> Sources) {
        while let Some(block) = self.pending.pop() {
            let fresh = std::mem::take(&mut self.states[block as usize].fresh);
            for source in sources(block) {
                self.need(source, fresh & !self.states[source as usize].defined);
            }
        }
    }

    #[inline]
    pub fn live_in(&self, block: u32) -> u64 {
        self.states[block as usize].live
    }

    /// Visits each block at whose start any is live, and leaves all clear for other variables.
    pub fn drain(&mut self, mut visit: impl FnMut(u32, u64)) {
        for block in self.touched.drain(..) {
            let live = std::mem::take(&mut self.states[block as usize]).live;
            if live != 0 {
                visit(block, live);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    #[test]
    fn a_need_goes_round_a_loop_and_stops_at_a_definition() {
        // 0 -> 1 -> 2 -> 3 -> 4, and 3 -> 1.
        let sources: [&[u32]; 5] = [&[], &[0, 3], &[1], &[2], &[3]];
        let mut bits = LiveBits::new(sources.len());
        bits.define(0, 0b011);
        bits.define(2, 0b110);
        bits.need(1, 0b011);
        bits.need(4, 0b100);
        bits.spread(|block| sources[block as usize].iter().copied());
        let mut found = [0; 5];
        bits.drain(|block, live| found[block as usize] = live);
        assert_eq!(found, [0, 0b011, 0b001, 0b111, 0b100]);
        assert_eq!(bits.live_in(3), 0);
    }

    #[test]
    fn ranges_that_end_apart_share_one_walk() {
        let (mut bits, visits) = (LiveBits::new(1000), Cell::new(0));
        for bit in 0..64 {
            bits.need(999 - 10 * bit, 1 << bit);
        }
        bits.spread(|block| {
            visits.set(visits.get() + 1);
            block.checked_sub(1).into_iter()
        });
        assert_eq!((bits.live_in(0), visits.get()), (u64::MAX, 1000));
    }
}
