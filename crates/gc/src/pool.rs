//! Which blocks are free, which have room, and which to hand out next.

use std::collections::VecDeque;
use std::ops::Range;

use crate::bitset::{BitSet, runs};
use crate::space::{BLOCK_SIZE, Kind, MIN_HOLE, Space};

/// The least free space of a block in each bin. Fuller blocks wait for the next major collection.
const BINS: [usize; 3] = [BLOCK_SIZE * 3 / 4, BLOCK_SIZE * 3 / 8, BLOCK_SIZE / 8];
/// How many blocks of a bin are searched for a hole that fits a medium object.
const PROBES: usize = 4;

/// Blocks that a thread may allocate from.
pub struct Grant {
    pub blocks: Range<usize>,
    /// The parts that are not known to be zero.
    pub dirty: Vec<Range<usize>>,
}

/// A small-object block that a thread may allocate from.
pub struct SmallGrant {
    pub index: usize,
    pub zeroed: bool,
}

#[derive(Default)]
pub struct Pool {
    /// No block from here on has ever been used.
    frontier: usize,
    /// The free blocks below the frontier.
    free: BitSet,
    /// The free blocks that still take memory. The others read as zero.
    warm: BitSet,
    /// Partly used blocks by owner, the most recently used last.
    bins: Vec<[VecDeque<u32>; BINS.len()]>,
    /// The small-object blocks and heads of runs handed out since the last collection.
    young: Vec<usize>,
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

    pub fn warm_bytes(&self) -> usize {
        self.warm.len() * BLOCK_SIZE
    }

    /// Picks a block that is likely to have a hole of `size` bytes; certainly so above [`MIN_HOLE`].
    /// `may_grow` says whether one more block may be occupied.
    pub fn take_small(&mut self, space: &Space, owner: u16, size: usize, may_grow: bool) -> Option<SmallGrant> {
        // Small objects fill nearly empty blocks first, or a few survivors would pin ever more free ones.
        let recycled = if size <= MIN_HOLE && !self.bins(owner)[0].is_empty() || self.warm.len() == 0 {
            self.take_recyclable(space, owner, size, PROBES)
        } else {
            None
        };
        let grant = match recycled {
            Some(grant) => grant,
            None => may_grow
                .then(|| self.take_free(space, owner))
                .flatten()
                .or_else(|| self.take_recyclable(space, owner, size, usize::MAX))?,
        };
        self.hand_out(space, grant.index);
        Some(grant)
    }

    fn bins(&mut self, owner: u16) -> &mut [VecDeque<u32>; BINS.len()] {
        let owner = usize::from(owner);
        self.bins.resize_with(self.bins.len().max(owner + 1), Default::default);
        &mut self.bins[owner]
    }

    fn take_recyclable(&mut self, space: &Space, owner: u16, size: usize, probes: usize) -> Option<SmallGrant> {
        for bin in self.bins(owner) {
            for _ in 0..probes.min(bin.len()) {
                let index = bin.pop_back()?;
                if size <= MIN_HOLE || space.gaps(index as usize, size).next().is_some() {
                    return Some(SmallGrant { index: index as usize, zeroed: false });
                }
                bin.push_front(index);
            }
        }
        None
    }

    fn take_free(&mut self, space: &Space, owner: u16) -> Option<SmallGrant> {
        let index = self.claim(space, 1)?.start;
        space.blocks()[index].assign(Kind::Small, 1, owner);
        Some(SmallGrant { index, zeroed: !self.warm.remove(index) })
    }

    pub fn take_large(&mut self, space: &Space, owner: u16, count: usize) -> Option<Grant> {
        let blocks = self.claim(space, count)?;
        let mut dirty: Vec<Range<usize>> = Vec::new();
        for (distance, index) in blocks.clone().enumerate() {
            let (kind, run) = if distance == 0 { (Kind::LargeHead, count) } else { (Kind::LargeTail, distance) };
            space.blocks()[index].assign(kind, run, owner);
            if self.warm.remove(index) {
                match dirty.last_mut() {
                    Some(last) if last.end == index => last.end += 1,
                    _ => dirty.push(index..index + 1),
                }
            }
        }
        self.hand_out(space, blocks.start);
        Some(Grant { blocks, dirty })
    }

    /// Takes the first run that fits out of the free set, preferring one that is all warm.
    fn claim(&mut self, space: &Space, count: usize) -> Option<Range<usize>> {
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

    fn hand_out(&mut self, space: &Space, index: usize) {
        space.blocks()[index].set_young(true);
        self.young.push(index);
    }

    /// After a minor collection's marking: only young blocks can have changed.
    pub fn sweep_young(&mut self, space: &Space) {
        while let Some(index) = self.young.pop() {
            self.sweep(space, index);
        }
    }

    pub fn sweep_all(&mut self, space: &Space) {
        self.young.clear();
        self.bins.iter_mut().flatten().for_each(VecDeque::clear);
        (0..self.frontier).rev().for_each(|index| self.sweep(space, index));
    }

    /// Files a block by what marking counted in it. Its holes are found when it is next allocated from.
    fn sweep(&mut self, space: &Space, index: usize) {
        let block = &space.blocks()[index];
        block.set_young(false);
        let is_dead = || space.large_object(index).is_some_and(|object| space.marks().is_unmarked(object.address()));
        let freed = match block.kind() {
            Kind::Small if block.used() == 0 => 1,
            Kind::Small => {
                if let Some(bin) = BINS.iter().position(|&least| block.used() + least <= BLOCK_SIZE) {
                    self.bins(block.owner())[bin].push_back(index as u32);
                }
                0
            }
            Kind::LargeHead if is_dead() => block.run(),
            Kind::LargeHead | Kind::LargeTail | Kind::Free => 0,
        };
        for index in index..index + freed {
            space.blocks()[index].assign(Kind::Free, 0, 0);
            self.free.insert(index);
            self.warm.insert(index);
        }
    }

    /// Returns warm blocks to the system, from the top, until about `keep` bytes of them are left.
    /// Aligned runs of 64 free blocks go first, which takes few calls and splits no huge page;
    /// shorter runs go only if `thorough`.
    pub fn trim(&mut self, space: &Space, keep: usize, thorough: bool) {
        for split in [false, true].into_iter().filter(|&split| thorough || !split) {
            for word in (0..self.frontier.div_ceil(64)).rev() {
                let warm = self.warm.word(word);
                if self.warm_bytes() <= keep {
                    return;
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
            }
        }
    }
}
