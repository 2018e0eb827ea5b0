//! The phases of a collection, in order.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use claret_abi::AllocationBuffer;
use claret_abi::reference_map::Pointer;

use crate::background::Chores;
use crate::cycle::Cycle;
use crate::evacuate::{Evacuation, sparse_runs};
use crate::heap::State;
use crate::mark::Goal;
use crate::object::WORD;
use crate::pause::Pause;
use crate::policy::Outcome;
use crate::work::Work;
use crate::{Extent, Heap, Mutator, Summary};

/// What stopping and restarting one more running thread costs, in bytes that could be marked meanwhile.
const THREAD_OVERHEAD: usize = 128 << 10;
/// A collection that frees less by moving objects is not followed by another.
const LEAST_GAIN: usize = 1 << 20;

/// In order of thoroughness.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Request {
    /// Only for the objects allocated since the last collection. It may also end a cycle.
    Minor,
    /// Whatever the heap needs.
    Due,
    /// A major collection, which may be a cycle that only begins now.
    Major,
    /// A major collection, in this pause.
    Full,
    /// The same, and it empties every run that is not nearly full.
    Compacting,
    /// The same, and it returns all free memory to the system.
    Aggressive,
}

impl Request {
    /// What to try if it has not made room for an object.
    pub fn escalated(self) -> Option<Request> {
        [Request::Full, Request::Compacting].into_iter().find(|&next| next > self)
    }
}

/// The stopped threads. Neither method may call back into the heap.
pub trait Roots {
    /// Visits every mutator that has allocated and has not retired.
    fn mutators(&mut self, visit: &mut dyn FnMut(&Mutator, &AllocationBuffer));
    /// Visits their stacks and saved registers.
    fn stacks(&mut self, visit: &mut dyn FnMut(StackRoot));
}

#[derive(Clone, Debug)]
pub enum StackRoot {
    /// Memory in which any aligned word may point into an object.
    Conservative(Range<usize>),
    /// The address of a word that a compiled frame's map names.
    Exact(usize, Pointer),
}

impl StackRoot {
    pub fn range(&self) -> Range<usize> {
        match *self {
            StackRoot::Conservative(ref range) => range.clone(),
            StackRoot::Exact(address, _) => address..address + WORD,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Collection {
    pub extent: Extent,
    /// Whether [`Heap::next_finalizable`] has work.
    pub finalizers_pending: bool,
    /// Whether a thread should now be started for [`Heap::work_in_background`].
    pub needs_thread: bool,
    /// The bytes marked.
    pub promoted: usize,
    pub pause: Duration,
}

/// What a pause does.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Plan {
    /// It keeps any cycle going.
    Minor,
    BeginCycle,
    /// It tries to, unless it must.
    EndCycle {
        must: bool,
    },
    Full,
}

/// What a pause did.
#[derive(Default)]
struct Done {
    extent: Extent,
    marked: usize,
    moved: usize,
    first_pause: Option<Duration>,
    /// Whether it tried to move objects and gained little.
    is_compact: bool,
}

impl Heap {
    /// # Safety
    /// Every other thread that uses the heap must be stopped outside it, and not between a store and its
    /// barrier. `roots` must give every mutator, and readable memory. Every reference in an object, a handle
    /// or a root area must be null or an object that no earlier collection reclaimed. An address that is kept anywhere
    /// else must be that of a pinned object, or not be used afterwards.
    pub unsafe fn collect(&self, request: Request, roots: &mut dyn Roots) -> Collection {
        let began = Instant::now();
        self.background.interrupted(|chores| {
            let state = &mut *self.state.lock();
            let running = self.flush_mutators(state, roots);
            let young = self.stress.as_ref().map(|stress| stress.verify_before(self, &state.pool));
            let (allocated, plan) = (self.allocated.swap(0, Relaxed), self.plan(request, state, chores));
            let compacts = plan == Plan::Full && self.compacts_once.swap(false, Relaxed);
            let request = if compacts { request.max(Request::Compacting) } else { request };
            let before = state.sizes(allocated);

            // SAFETY: the caller's promises.
            let mut pause = unsafe { Pause::new(self, roots, plan != Plan::Minor || chores.cycle.is_some(), young) };
            pause.overhead += running.saturating_sub(1) * THREAD_OVERHEAD;
            let done = match plan {
                Plan::Full => self.collect_all(&mut pause, state, chores, request),
                _ => self.collect_young(&mut pause, state, chores, plan, allocated),
            };
            let (pinned, finalizers_pending) = (pause.on_stacks.len(), pause.finalization.pending());
            drop(pause);
            self.look_ahead(state, chores, request, &done);

            let pause = began.elapsed();
            if let Some(cycle) = chores.cycle.as_mut().filter(|_| plan == Plan::BeginCycle) {
                cycle.first_pause = pause;
            }
            let (after, committed) = (state.sizes(0), state.committed());
            let pauses = done.first_pause.map_or([pause, Duration::ZERO], |first| [first, pause]);
            let summary = Summary {
                number: 0,
                before,
                after,
                committed,
                promoted: done.marked,
                pinned,
                moved: done.moved,
                finalizers_pending,
                pauses,
            };
            state.history.add(done.extent, summary, pause);
            if state.notices.collected(done.extent, &state.policy) {
                self.notice_changed.notify_all();
            }
            let needs_thread = chores.cycle.is_some() && !chores.is_served();
            Collection {
                extent: done.extent,
                finalizers_pending: finalizers_pending != 0,
                needs_thread,
                promoted: done.marked,
                pause,
            }
        })
    }

    /// Returns how many have allocated since the last collection.
    fn flush_mutators(&self, state: &mut State, roots: &mut dyn Roots) -> usize {
        let mut running = 0;
        state.collected_bytes += std::mem::take(&mut state.retired_bytes);
        roots.mutators(&mut |mutator, buffer| {
            let bytes = mutator.flush(buffer);
            state.collected_bytes += bytes;
            state.accounts.settle(mutator.owner(), bytes);
            running += usize::from(bytes != 0);
        });
        running
    }

    fn plan(&self, request: Request, state: &State, chores: &Chores) -> Plan {
        let policy = &state.policy;
        if request >= Request::Full {
            return Plan::Full;
        }
        if let Some(stress) = &self.stress {
            let is_due = request == Request::Major || request == Request::Due && stress.is_major_due(policy);
            return match chores.cycle {
                Some(_) if is_due && state.history.major_collections.is_multiple_of(2) => Plan::EndCycle { must: true },
                _ if is_due => Plan::Full,
                Some(_) => Plan::Minor,
                None => Plan::BeginCycle,
            };
        }
        if let Some(cycle) = &chores.cycle {
            let must = cycle.is_overdue() || policy.is_under_pressure();
            return if must || cycle.work.is_empty() { Plan::EndCycle { must } } else { Plan::Minor };
        }
        match request {
            Request::Minor => Plan::Minor,
            Request::Due if !policy.is_major_due() => Plan::Minor,
            _ if policy.prefers_cycle(self.limit().saturating_sub(state.pool.occupied_bytes())) => Plan::BeginCycle,
            _ => Plan::Full,
        }
    }

    /// A minor collection, and then what the plan says of a cycle.
    fn collect_young(
        &self,
        pause: &mut Pause,
        state: &mut State,
        chores: &mut Chores,
        plan: Plan,
        allocated: usize,
    ) -> Done {
        let marker = match &chores.cycle {
            Some(cycle) => pause.marker(Goal::PromoteAndShade, true, cycle.is_evacuating(), Work::default()),
            None => pause.marker(Goal::Promote, false, false, Work::default()),
        };
        let mut found = pause.trace_young(marker, state.pool.frontier());
        self.verify(state, false);
        state.pool.sweep_young(&self.space);
        state.policy.minor_ended(&Outcome {
            allocated,
            marked: found.bytes,
            steps: found.steps,
            overhead: pause.overhead,
        });
        let minor = Done { marked: found.bytes, ..Done::default() };

        let Some(cycle) = &mut chores.cycle else {
            if plan == Plan::BeginCycle {
                chores.clear_stale(self, usize::MAX);
                state.policy.major_began();
                chores.cycle = Some(Cycle::begin(pause, state));
            }
            return minor;
        };
        cycle.follow(pause, &mut found);
        let must = match plan {
            Plan::EndCycle { must } => must,
            _ => {
                cycle.catch_up(pause);
                if !cycle.work.is_empty() || self.stress.is_some() {
                    return minor;
                }
                false
            }
        };
        let Some(cycle) = chores.cycle.take_if(|cycle| cycle.try_to_end(pause, must)) else { return minor };
        let (live, recent, first_pause, has_tried) =
            (cycle.live(), cycle.promoted, cycle.first_pause, cycle.has_looked_for_sparse_runs);
        let moved = cycle.end(pause, state);
        chores.stale = 0..state.pool.frontier();
        self.verify(state, true);
        state.pool.sweep_all(&self.space);
        state.policy.major_ended(live, recent, state.pool.occupied_bytes(), self.limit());
        Done {
            extent: Extent::Background,
            marked: live,
            moved,
            first_pause: Some(first_pause),
            is_compact: has_tried && moved < LEAST_GAIN,
        }
    }

    fn collect_all(&self, pause: &mut Pause, state: &mut State, chores: &mut Chores, request: Request) -> Done {
        if chores.cycle.take().is_some() {
            chores.stale = 0..state.pool.frontier();
        }
        state.policy.major_began();
        let live = pause.trace_all(state.pool.frontier());
        self.verify(state, true);
        state.pool.sweep_all(&self.space);
        state.policy.major_ended(live, 0, state.pool.occupied_bytes(), self.limit());

        let mut moved = 0;
        if self.stress.is_some() {
            moved = self.compact(pause, state, 9);
        } else if request >= Request::Compacting {
            moved = self.compact(pause, state, 7);
        } else if state.policy.is_fragmented(state.pool.occupied_bytes()) {
            moved = self.compact(pause, state, 4);
        }
        if moved > 0 {
            state.policy.major_ended(live, 0, state.pool.occupied_bytes(), self.limit());
        }
        Done { extent: Extent::Full, marked: live, moved, first_pause: None, is_compact: true }
    }

    /// Empties the runs that are less than so many eighths full. Returns the bytes that have moved.
    ///
    /// A heap that is at its limit may pass that by a sixteenth meanwhile, and then takes several rounds.
    fn compact(&self, pause: &mut Pause, state: &mut State, eighths: usize) -> usize {
        let (mut moved, is_stressed) = (0, self.stress.is_some());
        loop {
            let (occupied, sparse) = (state.pool.occupied_bytes(), sparse_runs(&self.space, &state.pool, eighths));
            let most = self.limit().max(occupied + self.limit() / 16);
            let mut evacuation = Evacuation::new(pause, &mut state.pool, most);
            let is_done = evacuation.empty(&sparse, is_stressed);
            moved += evacuation.update_references(None);
            self.verify(state, true);
            state.pool.sweep_all(&self.space);
            if is_done || state.pool.occupied_bytes() >= occupied {
                return moved;
            }
        }
    }

    /// After marking, and before the sweep.
    fn verify(&self, state: &State, is_major: bool) {
        if let Some(stress) = &self.stress {
            // SAFETY: marking is complete, and the world is still stopped.
            unsafe { stress.verify_after(self, &state.pool, is_major) };
        }
    }

    pub(crate) fn bytes_to_keep(&self, state: &State) -> usize {
        state.policy.reserve().min(self.limit().saturating_sub(state.pool.occupied_bytes()))
    }

    /// Decides when to collect next, and returns the memory that will not be needed by then.
    fn look_ahead(&self, state: &mut State, chores: &mut Chores, request: Request, done: &Done) {
        let (occupied, is_major) = (state.pool.occupied_bytes(), done.extent != Extent::Minor);
        state.accounts.recount(&self.space, state.pool.frontier());
        state.policy.look_ahead(occupied, self.limit());
        if is_major {
            chores.wants_pause = !done.is_compact && state.policy.is_fragmented(occupied);
        }
        if chores.wants_pause {
            state.policy.make_major_due();
        }
        if chores.cycle.is_some() {
            // What is free will be needed before the cycle ends.
        } else if done.extent == Extent::Background && chores.is_served() {
            chores.has_surplus = true;
        } else if !chores.has_surplus || is_major {
            let keep = if request == Request::Aggressive { 0 } else { self.bytes_to_keep(state) };
            state.pool.trim(&self.space, keep, is_major, usize::MAX);
        }
    }
}
