//! What is done between pauses, on a thread that the caller supplies: a cycle's marking, clearing its bitmap for the next, and
//! returning memory. Without that thread, pauses do it all.

use std::ops::Range;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::{Condvar, Mutex, MutexGuard};

use crate::Heap;
use crate::cycle::Cycle;
use crate::mark::{Goal, Marker, Task};
use crate::parallel::Effort;
use crate::pause::markers;

/// How much it does at a time, so that a pause never waits long for it: in blocks, and in bytes.
const CLEARED_AT_ONCE: usize = 256;
const RETURNED_AT_ONCE: usize = 2 << 20;

#[derive(Default)]
pub struct Chores {
    pub cycle: Option<Cycle>,
    /// The blocks whose part of the other bitmap has marks from the last cycle.
    pub stale: Range<usize>,
    pub has_surplus: bool,
    /// Another major collection would free much, by moving objects.
    pub wants_pause: bool,
    is_served: bool,
}

#[derive(Default)]
pub struct Background {
    chores: Mutex<Chores>,
    changed: Condvar,
    /// A pause is waiting for the lock, or has it.
    is_interrupted: AtomicBool,
}

impl Chores {
    pub fn is_served(&self) -> bool {
        self.is_served
    }

    fn is_empty(&self) -> bool {
        self.cycle.is_none() && self.stale.is_empty() && !self.has_surplus && !self.wants_pause
    }

    /// Clears the stale marks of up to so many blocks.
    pub fn clear_stale(&mut self, heap: &Heap, most: usize) {
        for index in self.stale.by_ref().take(most) {
            heap.space.live_marks().clear(heap.space.block_range(index));
        }
    }
}

impl Background {
    /// Holds the background's work up while `work` runs.
    pub fn interrupted<R>(&self, work: impl FnOnce(&mut Chores) -> R) -> R {
        self.is_interrupted.store(true, Relaxed);
        let mut chores = self.chores.lock();
        let result = work(&mut chores);
        self.is_interrupted.store(false, Relaxed);
        if !chores.is_empty() {
            self.changed.notify_one();
        }
        result
    }
}

impl Heap {
    /// Works or waits until it needs a pause, for [`crate::Request::Due`]. The thread must not hold collections up meanwhile.
    ///
    /// # Safety
    /// Every reference that is stored in an object must be null or an object that no collection has reclaimed.
    pub unsafe fn work_in_background(&self) {
        let Background { chores, changed, is_interrupted } = &self.background;
        let mut guard = chores.lock();
        guard.is_served = true;
        loop {
            let chores = &mut *guard;
            if is_interrupted.load(Relaxed) || self.state.lock().policy.is_postponed {
                changed.wait(&mut guard);
            } else if let Some(cycle) = chores.cycle.as_mut().filter(|cycle| !cycle.work.is_empty()) {
                // SAFETY: the caller's promise. A pause marks only while it has the lock.
                let task =
                    unsafe { Task::new(&self.space, Goal::FindLive, &self.keepers, true, cycle.is_evacuating()) };
                let mut marker = Marker::new(task, std::mem::take(&mut cycle.work));
                // With the program running, it takes a quarter of the processors.
                let helpers = &|| markers().div_ceil(4) - 1;
                marker.drain(Effort {
                    crew: &self.crew,
                    helpers,
                    most_steps: usize::MAX,
                    interruption: Some(is_interrupted),
                });
                cycle.take_back(marker, self.stress.is_some());
            } else if chores.cycle.is_some() && self.stress.is_none() {
                return;
            } else if !chores.stale.is_empty() {
                chores.clear_stale(self, CLEARED_AT_ONCE);
            } else if chores.has_surplus {
                let mut state = self.state.lock();
                let keep = self.bytes_to_keep(&state);
                chores.has_surplus = state.pool.trim(&self.space, keep, true, RETURNED_AT_ONCE);
                MutexGuard::unlock_fair(state);
            } else if std::mem::take(&mut chores.wants_pause) {
                return;
            } else {
                changed.wait(&mut guard);
            }
        }
    }
}
