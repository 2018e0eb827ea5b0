//! The heap: its creation, its barrier and what it reports.

use std::io;
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::{Duration, Instant};

use claret_abi::Barrier;
use claret_abi::object::{CARD_DIRTY, CARD_SHIFT};
use claret_sys::limits;
use parking_lot::{Condvar, Mutex};

use crate::finalize::Finalization;
use crate::keepers::Keepers;
use crate::notices::Notices;
use crate::owners::Accounts;
use crate::policy::Policy;
use crate::pool::Pool;
use crate::space::{CARD_SIZE, Space};
use crate::statics::Statics;
use crate::verify::Stress;
use crate::{Generation, Handles};

/// No process runs in less, so a heap this small need not read its control group's limit.
const ALWAYS_AVAILABLE: usize = 8 << 20;

#[derive(Clone, Copy, Debug, Default)]
pub struct Config {
    /// Collect and verify the heap at every Nth allocation.
    pub stress: Option<u32>,
    /// The most bytes that the heap may occupy. By default, the machine's memory or 75% of a container's.
    pub limit: Option<usize>,
}

/// How things stood at the end of one collection. Sizes are in bytes.
#[derive(Clone, Copy, Debug, Default)]
pub struct Summary {
    /// Collections are numbered from 1.
    pub number: u64,
    pub old_before: usize,
    pub old: usize,
    /// The blocks that hold those objects.
    pub occupied: usize,
    pub committed: usize,
    pub promoted: usize,
    pub finalizers_pending: usize,
    pub pause: Duration,
}

/// Sizes are in bytes.
#[derive(Clone, Copy, Debug, Default)]
pub struct Statistics {
    pub minor_collections: u64,
    pub major_collections: u64,
    /// Old objects, plus the memory handed to threads since the last collection.
    pub in_use: usize,
    /// Old objects: what the last collection left.
    pub old: usize,
    /// Blocks that take memory, whether occupied or free.
    pub committed: usize,
    /// Exact up to the last collection; since then, the memory handed to threads. It never decreases.
    pub total_allocated: u64,
    pub total_pause: Duration,
    pub last_pause: Duration,
    /// The part of the heap's life that collections have taken.
    pub paused_share: f64,
    /// What may be allocated between the last collection and the next.
    pub budget: usize,
    pub last_generation: Generation,
    /// The last collection of each generation.
    pub last: [Summary; 2],
    /// What the last collection marked.
    pub promoted: usize,
    pub finalizers_pending: usize,
    pub limit: usize,
    /// Whether a setting or a control group limits it, and not just the machine.
    pub is_limited: bool,
    /// The machine's memory, or the control group's limit.
    pub physical_memory: usize,
    /// How much of `physical_memory` was in use when [`Heap::statistics`] was called.
    pub memory_load: usize,
}

pub(crate) struct State {
    pub pool: Pool,
    pub policy: Policy,
    pub accounts: Accounts,
    pub notices: Notices,
    /// The bytes allocated by threads that have ended since the last collection.
    pub retired_bytes: u64,
    /// The bytes allocated before the last collection.
    pub collected_bytes: u64,
    pub last_generation: Generation,
    /// The figures that are not derived on request.
    pub history: Statistics,
}

impl State {
    pub fn committed(&self) -> usize {
        self.pool.occupied_bytes() + self.pool.warm_bytes()
    }
}

pub struct Heap {
    pub(crate) space: Space,
    pub(crate) state: Mutex<State>,
    pub(crate) notice_changed: Condvar,
    /// The bytes handed to threads since the last collection.
    pub(crate) allocated: AtomicUsize,
    pub(crate) finalization: Mutex<Finalization>,
    pub(crate) keepers: Mutex<Keepers>,
    pub(crate) statics: Mutex<Statics>,
    pub(crate) stress: Option<Stress>,
    handles: Handles,
    created: Instant,
    configured_limit: AtomicUsize,
    is_limit_explicit: AtomicBool,
    installed_memory: usize,
    /// 0 until it is needed.
    physical_memory: AtomicUsize,
}

impl Heap {
    /// Reserves address space; memory is taken only as objects are allocated.
    pub fn new(config: Config) -> io::Result<Heap> {
        let configured_limit = config.limit.unwrap_or(usize::MAX);
        let installed_memory = limits::installed_memory();
        // Twice an explicit limit leaves room to find runs among blocks that never move. Half of the
        // address space is left for code, stacks and native libraries.
        let mut size = configured_limit.saturating_mul(2).min(installed_memory).min(limits::address_space() / 2);
        let space = loop {
            match Space::new(size) {
                Err(_) if size > ALWAYS_AVAILABLE => size /= 2,
                result => break result?,
            }
        };
        let state = State {
            pool: Pool::default(),
            policy: Policy::new(),
            accounts: Accounts::default(),
            notices: Notices::default(),
            retired_bytes: 0,
            collected_bytes: 0,
            last_generation: Generation::Minor,
            history: Statistics::default(),
        };
        Ok(Heap {
            configured_limit: configured_limit.min(space.range().len()).into(),
            is_limit_explicit: config.limit.is_some().into(),
            installed_memory,
            space,
            state: Mutex::new(state),
            notice_changed: Condvar::new(),
            allocated: AtomicUsize::new(0),
            finalization: Mutex::default(),
            keepers: Mutex::default(),
            statics: Mutex::default(),
            stress: config.stress.map(Stress::new),
            handles: Handles::default(),
            created: Instant::now(),
            physical_memory: AtomicUsize::new(0),
        })
    }

    pub fn barrier(&self) -> Barrier {
        let heap = self.space.range();
        let cards = (self.space.cards().as_ptr() as usize).wrapping_sub(heap.start >> CARD_SHIFT);
        Barrier { cards, heap_start: heap.start, heap_size: heap.len() }
    }

    pub fn handles(&self) -> &Handles {
        &self.handles
    }

    #[inline]
    pub fn contains(&self, address: usize) -> bool {
        self.space.contains(address)
    }

    /// The write barrier: call it after storing a reference at `slot`, which may be any address.
    #[inline]
    pub fn mark_card(&self, slot: usize) {
        if let Some(card) = self.space.card(slot) {
            card.store(CARD_DIRTY, Relaxed);
        }
    }

    /// The write barrier for every slot in `range`, which may be any addresses.
    #[inline]
    pub fn mark_cards(&self, range: Range<usize>) {
        let heap = self.space.range();
        let (start, end) = (range.start.max(heap.start), range.end.min(heap.end));
        if start < end {
            let cards = &self.space.cards()[(start - heap.start) / CARD_SIZE..(end - heap.start).div_ceil(CARD_SIZE)];
            cards.iter().for_each(|card| card.store(CARD_DIRTY, Relaxed));
        }
    }

    /// 0 until the object survives a collection, then 2.
    pub fn generation_of(&self, object: usize) -> u32 {
        if self.space.marks().is_unmarked(object) { 0 } else { 2 }
    }

    /// The owner of the block that holds `object`.
    pub fn owner_of(&self, object: usize) -> Option<u16> {
        self.contains(object).then(|| self.space.blocks()[self.space.block_index(object)].owner())
    }

    /// Counts native memory that managed objects hold, or have released if `bytes` is negative. Returns
    /// the collection that this makes due. If the caller does not run it, a later allocation asks again.
    pub fn add_pressure(&self, bytes: i64) -> Option<Generation> {
        let policy = &mut self.state.lock().policy;
        policy.add_pressure(bytes);
        policy.is_under_pressure().then_some(Generation::Major)
    }

    /// Lets `bytes` more be allocated before the next collection, if the heap has that much room.
    pub fn postpone_collection(&self, bytes: usize) -> bool {
        let state = &mut *self.state.lock();
        // Threads are handed whole blocks, and do not fill them.
        let needed = bytes + bytes / 4 + (1 << 20);
        let fits = self.is_within_limit(state.pool.occupied_bytes() + needed);
        if fits {
            state.policy.budget = state.policy.budget.max(self.allocated.load(Relaxed) + needed);
        }
        fits
    }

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
            committed: state.committed(),
            last_generation: state.last_generation,
            finalizers_pending: self.finalization.lock().pending(),
            limit: self.limit(),
            is_limited: self.is_limit_explicit.load(Relaxed) || self.physical_memory() < self.installed_memory,
            physical_memory: self.physical_memory(),
            ..state.history
        }
    }

    /// Reads the control group's limit again, and takes a new explicit one if there is one. Neither can raise the limit
    /// beyond the address space that was reserved at the start. Returns whether the heap fits; if not, nothing changes.
    pub fn refresh_limit(&self, limit: Option<usize>) -> bool {
        let physical = limits::physical_memory();
        let state = self.state.lock();
        if state.pool.occupied_bytes() > limit.unwrap_or(physical) {
            return false;
        }
        self.physical_memory.store(physical, Relaxed);
        if let Some(limit) = limit {
            self.configured_limit.store(limit.min(self.space.range().len()), Relaxed);
            self.is_limit_explicit.store(true, Relaxed);
        }
        true
    }

    fn physical_memory(&self) -> usize {
        if self.physical_memory.load(Relaxed) == 0 {
            self.physical_memory.store(limits::physical_memory(), Relaxed);
        }
        self.physical_memory.load(Relaxed)
    }

    /// A control group kills a process that reaches its limit, so a quarter is left for all that is not heap.
    fn default_limit(&self) -> usize {
        let physical = self.physical_memory();
        if self.is_limit_explicit.load(Relaxed) || physical == self.installed_memory {
            physical
        } else {
            physical / 4 * 3
        }
    }

    pub(crate) fn limit(&self) -> usize {
        self.configured_limit.load(Relaxed).min(self.default_limit())
    }

    pub(crate) fn is_within_limit(&self, bytes: usize) -> bool {
        bytes <= self.configured_limit.load(Relaxed) && (bytes <= ALWAYS_AVAILABLE || bytes <= self.default_limit())
    }
}
