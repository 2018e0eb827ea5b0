//! A *cycle*: finding the old objects that are alive, while the program runs.
//!
//! It needs no barrier but the cards'. Minor collections go on as usual, and each also shades the old objects that a dirty card
//! or a newly promoted object refers to. So after any of them, no object that the cycle has read refers to one that it has not
//! marked. The cycle can then end if the roots lead to nothing unmarked either; if they lead to much, it goes on.
//!
//! A cycle may begin by choosing sparse runs. It remembers the slots that refer into them, and empties them as it ends.

use std::time::Duration;

use claret_abi::flags::HOLDS_CODE;

use crate::evacuate::{Evacuation, sparse_runs};
use crate::heap::State;
use crate::mark::{Goal, Marker};
use crate::object::{Object, Slot};
use crate::pause::Pause;
use crate::work::{Findings, Work};

/// The steps of marking that a pause may take to end a cycle, or to catch up with the program.
const MOST_STEPS: usize = 60_000;
/// What the last pause may have to move, in bytes, and to update, in slots.
const MOST_MOVED: usize = 3 << 20;
const MOST_REMEMBERED: usize = 300_000;
/// What a step marks, roughly, until the cycle knows better.
const BYTES_PER_STEP: usize = 48;

pub struct Cycle {
    pub work: Work,
    /// The bytes that it has found alive, and the steps that it took.
    traced: usize,
    steps: usize,
    /// The bytes that minor collections have promoted since it began.
    pub promoted: usize,
    /// The old generation's size at the start, and how much may be promoted before the program has to help.
    old: usize,
    headroom: usize,
    pub has_looked_for_sparse_runs: bool,
    /// The heads of the runs to be emptied.
    sparse: Vec<usize>,
    remembered: Vec<Slot>,
    /// Delegates that were on a stack, and so may be given their code after they have been read. No card tells of that.
    unfinished: Vec<Object>,
    pub first_pause: Duration,
}

impl Cycle {
    /// After a minor collection. The other bitmap must be clear.
    pub fn begin(pause: &mut Pause, state: &mut State) -> Cycle {
        let (space, policy) = (&pause.heap.space, &state.policy);
        let (mut sparse, is_fragmented) = (Vec::new(), policy.is_fragmented(state.pool.occupied_bytes()));
        if pause.heap.stress.is_some() {
            sparse = sparse_runs(space, &state.pool, 9);
        } else if is_fragmented {
            let mut bytes = 0;
            sparse = sparse_runs(space, &state.pool, 3);
            sparse.retain(|&head| {
                bytes += space.blocks()[head].used.get();
                bytes <= MOST_MOVED
            });
        }
        sparse.iter().for_each(|&head| space.blocks()[head].set_evacuating(true));
        state.pool.withhold_evacuating(space);
        let room = pause.heap.limit().saturating_sub(state.pool.occupied_bytes());
        let mut marker = pause.marker(Goal::FindLive, true, false, Work::default());
        pause.reach_all_roots(&mut marker);
        let mut cycle = Cycle {
            work: marker.work,
            traced: 0,
            steps: 0,
            promoted: 0,
            old: policy.old,
            headroom: policy.allowance.max(policy.old / 6).min(room / 2).max(1),
            has_looked_for_sparse_runs: is_fragmented,
            sparse,
            remembered: Vec::new(),
            unfinished: Vec::new(),
            first_pause: Duration::ZERO,
        };
        cycle.note_delegates(pause);
        cycle
    }

    pub fn is_evacuating(&self) -> bool {
        !self.sparse.is_empty()
    }

    /// The bytes that it has found alive, or has taken to be.
    pub fn live(&self) -> usize {
        self.traced + self.promoted
    }

    fn note_delegates(&mut self, pause: &Pause) {
        self.unfinished.extend(pause.on_stacks.iter().filter(|object| object.table().flags & HOLDS_CODE != 0));
    }

    fn remember(&mut self, mut slots: Vec<Slot>, is_limited: bool) {
        self.remembered.append(&mut slots);
        if is_limited && self.remembered.len() > MOST_REMEMBERED {
            (self.sparse, self.remembered) = Default::default();
        }
    }

    /// Takes its work back from a marker that was given it.
    pub fn take_back(&mut self, marker: Marker, is_stressed: bool) {
        self.work = marker.work;
        self.traced += marker.findings.bytes;
        self.steps += marker.findings.steps;
        self.remember(marker.findings.remembered, !is_stressed);
    }

    /// After each minor collection.
    pub fn follow(&mut self, pause: &Pause, minor: &mut Findings) {
        self.promoted += minor.bytes;
        self.work.add(std::mem::take(&mut minor.shaded));
        self.remember(std::mem::take(&mut minor.remembered), pause.heap.stress.is_none());
        self.note_delegates(pause);
    }

    /// Whether the program has outrun it so far that it must end now.
    pub fn is_overdue(&self) -> bool {
        self.promoted > 4 * self.headroom.max(self.old / 4)
    }

    /// The steps by which it lags behind the program. The background has the first fifth of its headroom to get ahead.
    fn debt(&self) -> usize {
        let share = 1.25 * self.promoted as f64 / self.headroom as f64 - 0.25;
        let bytes_per_step = self.traced.checked_div(self.steps).unwrap_or(BYTES_PER_STEP).max(1);
        ((self.old as f64 * share) as usize).saturating_sub(self.traced) / bytes_per_step
    }

    /// Marks in this pause what the background has not kept up with.
    pub fn catch_up(&mut self, pause: &Pause) {
        // The further behind it is, the longer the pauses get.
        let steps = self.debt().min(MOST_STEPS * (1 + 2 * self.promoted / self.headroom));
        if steps > 0 {
            let mut marker = pause.marker(Goal::FindLive, true, self.is_evacuating(), std::mem::take(&mut self.work));
            marker.drain(pause.effort(steps));
            self.take_back(marker, pause.heap.stress.is_some());
        }
    }

    /// After a minor collection. Returns whether marking is complete, with weak handles cleared and finalizers queued.
    pub fn try_to_end(&mut self, pause: &mut Pause, must: bool) -> bool {
        let mut marker = pause.marker(Goal::FindLive, true, self.is_evacuating(), std::mem::take(&mut self.work));
        let (handles, task) = (pause.reach_all_roots(&mut marker), marker.task.clone());
        for delegate in self.unfinished.drain(..) {
            Marker::keepers_of(&task, delegate, &mut |keeper| marker.reach(keeper));
        }
        self.note_delegates(pause);
        let is_complete = pause.trace_strongly(&mut marker, &handles, true, if must { usize::MAX } else { MOST_STEPS });
        if is_complete {
            pause.trace_weakly(&mut marker, &handles, true);
        }
        self.take_back(marker, pause.heap.stress.is_some());
        is_complete
    }

    /// Once marking is complete: makes its marks the only ones, and empties its runs. Returns the bytes that have moved.
    ///
    /// It must precede the sweep, since a remembered slot may be in an object that has died.
    pub fn end(self, pause: &mut Pause, state: &mut State) -> usize {
        pause.heap.space.flip(state.pool.frontier());
        if !self.is_evacuating() {
            return 0;
        }
        let (limit, is_stressed) = (pause.heap.limit(), pause.heap.stress.is_some());
        let mut evacuation = Evacuation::new(pause, &mut state.pool, limit);
        evacuation.empty(&self.sparse, is_stressed);
        evacuation.update_references(Some(&self.remembered))
    }
}
