//! What the heap reports about itself. Sizes are in bytes.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use claret_sys::limits;

use crate::heap::State;
use crate::{Heap, Roots};

/// How far a collection went.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Extent {
    /// It reclaimed only objects allocated since the last collection.
    #[default]
    Minor,
    /// It traced the whole heap in one pause.
    Full,
    /// It ended a cycle, which traced the whole heap while the program ran.
    Background,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Sizes {
    /// Handed to threads since the collection before.
    pub young: usize,
    /// The blocks with small objects, less `young`.
    pub small: usize,
    /// The part of `small` that is between objects.
    pub gaps: usize,
    /// The blocks of the objects that have their own.
    pub large: usize,
}

/// One collection.
#[derive(Clone, Copy, Debug, Default)]
pub struct Summary {
    /// Collections are numbered from 1.
    pub number: u64,
    pub before: Sizes,
    pub after: Sizes,
    pub committed: usize,
    pub promoted: usize,
    /// The objects that were held in place by stacks.
    pub pinned: usize,
    pub moved: usize,
    pub finalizers_pending: usize,
    /// A cycle's first and last. Other collections have only one.
    pub pauses: [Duration; 2],
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Statistics {
    pub minor_collections: u64,
    pub major_collections: u64,
    /// Of the major ones.
    pub background_collections: u64,
    pub compacting_collections: u64,
    /// Old objects, plus the memory handed to threads since the last collection.
    pub in_use: usize,
    /// Old objects: what the last collection left.
    pub old: usize,
    /// Blocks that take memory, whether occupied or free.
    pub committed: usize,
    /// Exact up to the last collection; since then, the memory handed to threads. It never decreases.
    pub total_allocated: u64,
    pub total_pause: Duration,

    /// The part of the heap's life that pauses have taken.
    pub paused_share: f64,
    /// What may be allocated between the last collection and the next.
    pub budget: usize,
    /// What may be promoted between two major collections.
    pub allowance: usize,
    pub last_extent: Extent,
    /// The last collection of each [`Extent`].
    pub last: [Summary; 3],
    pub finalizers_pending: usize,
    pub limit: usize,
    /// Whether a setting or a control group limits it, and not just the machine.
    pub is_limited: bool,
    /// The machine's memory, or the control group's limit.
    pub physical_memory: usize,
    /// How much of `physical_memory` was in use when [`Heap::statistics`] was called.
    pub memory_load: usize,
}

impl Statistics {
    pub(crate) fn add(&mut self, extent: Extent, summary: Summary, pause: Duration) {
        self.minor_collections += u64::from(extent == Extent::Minor);
        self.major_collections += u64::from(extent != Extent::Minor);
        self.background_collections += u64::from(extent == Extent::Background);
        self.compacting_collections += u64::from(summary.moved > 0);
        self.total_pause += pause;

        self.last_extent = extent;
        self.last[extent as usize] = Summary { number: self.minor_collections + self.major_collections, ..summary };
    }
}

impl State {
    pub fn sizes(&self, young: usize) -> Sizes {
        let (occupied, large) = (self.pool.occupied_bytes(), self.pool.large_bytes());
        let small = (occupied - large).saturating_sub(young);
        Sizes { young, small, gaps: occupied.saturating_sub(self.policy.old + young).min(small), large }
    }
}

impl Heap {
    /// [`Heap::counters`], with the memory load read from the system.
    pub fn statistics(&self) -> Statistics {
        let counters = self.counters();
        Statistics { memory_load: limits::memory_load(counters.physical_memory), ..counters }
    }

    /// The figures that cost no system call: all but `memory_load`.
    pub fn counters(&self) -> Statistics {
        let mut state = self.state.lock();
        let allocated = self.allocated.load(Relaxed);
        state.history.total_allocated = state.history.total_allocated.max(state.collected_bytes + allocated as u64);
        Statistics {
            in_use: state.policy.old + allocated,
            old: state.policy.old,
            paused_share: state.history.total_pause.div_duration_f64(self.created.elapsed()),
            budget: state.policy.budget,
            allowance: state.policy.allowance,
            committed: state.committed(),
            finalizers_pending: self.finalization.lock().pending(),
            limit: self.limit(),
            is_limited: self.is_limited(),
            physical_memory: self.physical_memory(),
            ..state.history
        }
    }

    /// The size of all the objects that there have ever been. The threads must be stopped.
    pub fn allocated_exactly(&self, threads: &mut dyn Roots) -> u64 {
        let state = self.state.lock();
        let mut total = state.collected_bytes + state.retired_bytes;
        threads.mutators(&mut |mutator, buffer| total += mutator.unflushed_bytes(buffer));
        total
    }
}
