//! Which blocks are free, which runs have room, and which to hand out next.

use std::collections::VecDeque;
use std::ops::Range;

use crate::bitset::{BitSet, runs};
use crate::block::{BLOCK_SIZE, Block, Kind, LARGE_LEAD, run_for};
use crate::space::{MIN_HOLE, Space};

/// The least free space of a block in each bin. Fuller blocks wait for the next major collection.
const BINS: [usize; 3] = [BLOCK_SIZE * 3 / 4, BLOCK_SIZE * 3 / 8, BLOCK_SIZE / 8];
/// The number of the bin for runs of several blocks.
const LONG: usize = BINS.len();
/// How many runs of a bin are searched for a hole that fits a medium object.
const PROBES: usize = 4;

type Bins = [VecDeque<u32>; LONG + 1];

/// Blocks that are no longer free, and are no run yet.
#[derive(Debug, PartialEq, Eq)]
pub struct Claim {
    pub blocks: Range<usize>,
    /// The parts that are not known to be zero.
    pub dirty: Vec<Range<usize>>,
}

/// A run of small objects that a thread may allocate from.
pub struct Grant {
    pub head: usize,
    pub is_zeroed: bool,
}

#[derive(Default)]
pub struct Pool {
    /// No block from here on has ever been used.
    frontier: usize,
    /// The free blocks below the frontier.
    free: BitSet,
    /// The free blocks that still take memory. The others read as zero.
    warm: BitSet,
    /// Partly used runs by owner, the most recently used last.
    bins: Vec<Bins>,
    /// The heads of the runs handed out since the last collection.
    young: Vec<usize>,
    large_blocks: usize,
}

impl Pool {
    pub fn frontier(&self) -> usize {
        self.frontier
    }

    pub fn young(&self) -> &[usize] {
        &self.young
    }

    pub fn occupied_bytes(&self) -> usize {
        (self.frontier - self.free.len()) * BLOCK_SIZE
    }

    /// The part of those that large objects have.
    pub fn large_bytes(&self) -> usize {
        self.large_blocks * BLOCK_SIZE
    }

    pub fn warm_bytes(&self) -> usize {
        self.warm.len() * BLOCK_SIZE
    }

    /// Picks a run that is likely to have a hole for `size` bytes; certainly so above [`MIN_HOLE`].
    /// `may_grow` says whether that many more bytes may be occupied.
    pub fn take_small(
        &mut self,
        space: &Space,
        owner: u16,
        size: usize,
        may_grow: impl Fn(usize) -> bool,
    ) -> Option<Grant> {
        let length = if size <= BLOCK_SIZE / 8 { 1 } else { run_for(size).0 };
        let first_choice = match length {
            // Small objects fill nearly empty blocks first, or a few survivors would pin ever more free ones.
            1 if size <= MIN_HOLE && !self.bins(owner)[0].is_empty() || self.warm.len() == 0 => 0..LONG,
            1 => 0..0,
            _ => LONG..LONG + 1,
        };
        let mut grant = self.take_recyclable(space, owner, size, first_choice, PROBES);
        if grant.is_none() && may_grow(self.occupied_bytes() + length * BLOCK_SIZE) {
            grant = self.take_free(space, owner, length);
        }
        let grant = grant.or_else(|| self.take_recyclable(space, owner, size, 0..LONG + 1, usize::MAX))?;
        self.hand_out(space, grant.head);
        Some(grant)
    }

    fn bins(&mut self, owner: u16) -> &mut Bins {
        let owner = usize::from(owner);
        self.bins.resize_with(self.bins.len().max(owner + 1), Default::default);
        &mut self.bins[owner]
    }

    fn take_recyclable(
        &mut self,
        space: &Space,
        owner: u16,
        size: usize,
        bins: Range<usize>,
        probes: usize,
    ) -> Option<Grant> {
        let least = if size > BLOCK_SIZE { size + 2 * LARGE_LEAD } else { size };
        for bin in &mut self.bins(owner)[bins] {
            for _ in 0..probes.min(bin.len()) {
                let head = bin.pop_back()? as usize;
                if size <= MIN_HOLE || space.gaps(head, least).next().is_some() {
                    return Some(Grant { head, is_zeroed: false });
                }
                bin.push_front(head as u32);
            }
        }
        None
    }

    /// An empty run for small objects. It is not young.
    pub fn take_free(&mut self, space: &Space, owner: u16, length: usize) -> Option<Grant> {
        let blocks = self.find(space, length)?;
        Block::assign(&space.blocks()[blocks.clone()], Kind::Small, owner);
        let warm = blocks.clone().filter(|&index| self.warm.remove(index)).count();
        Some(Grant { head: blocks.start, is_zeroed: warm == 0 })
    }

    pub fn claim(&mut self, space: &Space, length: usize) -> Option<Claim> {
        let blocks = self.find(space, length)?;
        let mut dirty: Vec<Range<usize>> = Vec::new();
        for index in blocks.clone().filter(|&index| self.warm.remove(index)) {
            match dirty.last_mut() {
                Some(last) if last.end == index => last.end += 1,
                _ => dirty.push(index..index + 1),
            }
        }
        Some(Claim { blocks, dirty })
    }

    /// Makes claimed blocks the run of a new object.
    pub fn give_to_large_object(&mut self, space: &Space, owner: u16, blocks: Range<usize>) {
        Block::assign(&space.blocks()[blocks.clone()], Kind::Large, owner);
        self.large_blocks += blocks.len();
        self.hand_out(space, blocks.start);
    }

    /// Takes the first blocks that fit out of the free set, preferring some that are all warm.
    fn find(&mut self, space: &Space, count: usize) -> Option<Range<usize>> {
        let start = self.warm.find_run(count).or_else(|| self.free.find_run(count)).unwrap_or_else(|| {
            self.frontier - (0..self.frontier).rev().take_while(|&index| self.free.contains(index)).count()
        });
        let run = start..start + count;
        if run.end > space.blocks().len() {
            return None;
        }
        self.frontier = self.frontier.max(run.end);
        run.clone().for_each(|index| _ = self.free.remove(index));
        Some(run)
    }

    fn hand_out(&mut self, space: &Space, head: usize) {
        space.blocks()[head].set_young(true);
        self.young.push(head);
    }

    /// Until the next [`Pool::sweep_all`], nothing is allocated in the runs that are to be evacuated.
    pub fn withhold_evacuating(&mut self, space: &Space) {
        for bin in self.bins.iter_mut().flatten() {
            bin.retain(|&head| !space.blocks()[head as usize].is_evacuating());
        }
    }

    /// After a minor collection's marking: only young runs can have changed.
    pub fn sweep_young(&mut self, space: &Space) {
        while let Some(head) = self.young.pop() {
            self.sweep(space, head);
        }
    }

    pub fn sweep_all(&mut self, space: &Space) {
        self.young.clear();
        self.bins.iter_mut().flatten().for_each(VecDeque::clear);
        (0..self.frontier).rev().for_each(|index| self.sweep(space, index));
    }

    /// Files a run by what marking counted in it. Its holes are found when it is next allocated from.
    fn sweep(&mut self, space: &Space, head: usize) {
        let block = &space.blocks()[head];
        let (kind, used) = (block.kind(), block.used.get());
        if matches!(kind, Kind::Free | Kind::Tail) {
            return;
        }
        block.set_young(false);
        block.set_evacuating(false);
        if used == 0 {
            let blocks = head..head + block.length();
            self.large_blocks -= if kind == Kind::Large { blocks.len() } else { 0 };
            Block::assign(&space.blocks()[blocks.clone()], Kind::Free, 0);
            for index in blocks {
                self.free.insert(index);
                self.warm.insert(index);
            }
        } else if kind == Kind::Small {
            let bin = match block.length() {
                1 => BINS.iter().position(|&least| used + least <= BLOCK_SIZE),
                _ => (used + block.capacity() / 8 < block.capacity()).then_some(LONG),
            };
            bin.into_iter().for_each(|bin| self.bins(block.owner())[bin].push_back(head as u32));
        }
    }

    /// Returns warm blocks to the system, from the top, until about `keep` bytes of them are left or about `most` have gone.
    /// Aligned runs of 64 free blocks go first, which takes few calls and splits no huge page; shorter runs go only if
    /// `thorough`. Returns whether it stopped because of `most`.
    pub fn trim(&mut self, space: &Space, keep: usize, thorough: bool, most: usize) -> bool {
        const { assert!(Space::TABLE_UNIT == 64) };
        let before = self.warm_bytes();
        for split in [false, true].into_iter().filter(|&split| thorough || !split) {
            for word in (0..self.frontier.div_ceil(64)).rev() {
                let warm = self.warm.word(word);
                if self.warm_bytes() <= keep || before - self.warm_bytes() >= most {
                    return self.warm_bytes() > keep;
                }
                let whole = self.free.word(word) == u64::MAX;
                if warm == 0 || !whole && !split {
                    continue;
                }
                for run in runs(if whole { u64::MAX } else { warm }) {
                    let run = word * 64 + run.start..word * 64 + run.end;
                    if space.release(run.clone()) {
                        run.for_each(|index| _ = self.warm.remove(index));
                    }
                }
                if whole && thorough {
                    space.release_tables(word * 64..word * 64 + 64);
                }
            }
        }
        false
    }
}
