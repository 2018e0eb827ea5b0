//! The heap: its creation, its barrier and its limit.

use std::io;
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::Instant;

use claret_abi::Barrier;
use claret_abi::object::{CARD_DIRTY, CARD_SHIFT};
use claret_sys::limits;
use parking_lot::{Condvar, Mutex, RwLock};

use crate::background::Background;
use crate::block::CARD_SIZE;
use crate::crew::Crew;
use crate::finalize::Finalization;
use crate::keepers::Keepers;
use crate::notices::Notices;
use crate::object::Object;
use crate::owners::Accounts;
use crate::policy::Policy;
use crate::pool::Pool;
use crate::space::Space;
use crate::statics::Statics;
use crate::verify::Stress;
use crate::{Handles, Latency, Statistics};

/// No process runs in less, so a heap this small need not read its control group's limit.
const ALWAYS_AVAILABLE: usize = 8 << 20;

#[derive(Clone, Copy, Debug, Default)]
pub struct Config {
    /// Collect and verify the heap at every Nth allocation.
    pub stress: Option<u32>,
    /// The most bytes that the heap may occupy. By default, the machine's memory or 75% of a container's.
    pub limit: Option<usize>,
    pub latency: Latency,
    /// From 0 to 9: the tenths of the heap that are to be live objects, even at the cost of more collections.
    pub conservation: u8,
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
    pub(crate) keepers: RwLock<Keepers>,
    pub(crate) statics: Mutex<Statics>,
    pub(crate) stress: Option<Stress>,
    pub(crate) background: Background,
    pub(crate) crew: Crew,
    pub(crate) created: Instant,
    config: Config,
    handles: Handles,
    configured_limit: AtomicUsize,
    is_limit_explicit: AtomicBool,
    /// The next full collection compacts, whatever has begun it, and clears this.
    pub compacts_once: AtomicBool,
    installed_memory: usize,
    /// 0 until it is needed.
    physical_memory: AtomicUsize,
}

impl Heap {
    /// Reserves address space; memory is taken only as objects are allocated.
    pub fn new(config: Config) -> io::Result<Heap> {
        let configured_limit = config.limit.unwrap_or(usize::MAX);
        let installed_memory = limits::installed_memory();
        // Twice an explicit limit leaves room to find runs among the large objects, and to evacuate into. Most of the
        // address space is left for code, stacks and native libraries.
        let mut size = configured_limit.saturating_mul(2).min(installed_memory).min(limits::address_space() / 8 * 3);
        let space = loop {
            match Space::new(size) {
                Err(_) if size > ALWAYS_AVAILABLE => size /= 2,
                result => break result?,
            }
        };
        let state = State {
            pool: Pool::default(),
            policy: Policy::new(config.latency, config.conservation),
            accounts: Accounts::default(),
            notices: Notices::default(),
            retired_bytes: 0,
            collected_bytes: 0,
            history: Statistics::default(),
        };
        Ok(Heap {
            configured_limit: configured_limit.min(space.range().len()).into(),
            is_limit_explicit: config.limit.is_some().into(),
            compacts_once: false.into(),
            installed_memory,
            space,
            state: Mutex::new(state),
            notice_changed: Condvar::new(),
            allocated: AtomicUsize::new(0),
            finalization: Mutex::default(),
            keepers: RwLock::default(),
            background: Background::default(),
            crew: Crew::default(),
            config,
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

    /// As it was created.
    pub fn config(&self) -> Config {
        self.config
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

    /// From now on the object never moves.
    ///
    /// # Safety
    /// It must be alive.
    pub unsafe fn pin(&self, object: usize) {
        // SAFETY: the caller's promise.
        unsafe { Object::at(object) }.pin();
    }

    pub fn latency(&self) -> Latency {
        self.state.lock().policy.latency
    }

    pub fn set_latency(&self, latency: Latency) {
        self.state.lock().policy.latency = latency;
    }

    /// The owner of the block that holds `object`.
    pub fn owner_of(&self, object: usize) -> Option<u16> {
        self.contains(object).then(|| self.space.blocks()[self.space.block_index(object)].owner())
    }

    /// Counts native memory that managed objects hold, or have released if `bytes` is negative. Returns
    /// whether that makes a collection due. If that is a major one, a later allocation asks for it too.
    pub fn add_pressure(&self, bytes: i64) -> bool {
        let policy = &mut self.state.lock().policy;
        policy.add_pressure(bytes);
        policy.is_under_pressure() || policy.is_nursery_under_pressure()
    }

    /// Lets `bytes` more be allocated before the next collection, if the heap has that much room.
    pub fn postpone_collection(&self, bytes: usize) -> bool {
        let state = &mut *self.state.lock();
        // Threads are handed whole blocks, and do not fill them.
        let needed = bytes + bytes / 4 + (1 << 20);
        let fits = self.is_within_limit(state.pool.occupied_bytes() + needed);
        if fits {
            state.policy.is_postponed = true;
            state.policy.budget = state.policy.budget.max(self.allocated.load(Relaxed) + needed);
        }
        fits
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

    pub(crate) fn is_limited(&self) -> bool {
        self.is_limit_explicit.load(Relaxed) || self.physical_memory() < self.installed_memory
    }

    /// No larger object can ever be allocated.
    pub(crate) fn limit_on_size(&self) -> usize {
        self.configured_limit.load(Relaxed)
    }

    pub(crate) fn physical_memory(&self) -> usize {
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
