//! The phases of a collection, in order.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use claret_abi::AllocationBuffer;
use claret_abi::reference_map::Pointer;

use crate::conservative::Candidates;
use crate::heap::State;
use crate::keepers::Keepers;
use crate::mark::Marker;
use crate::object::{Object, WORD};
use crate::policy::Outcome;
use crate::space::CARD_SIZE;
use crate::{Handle, HandleKind, Heap, Mutator, Summary};

/// What stopping and restarting one more running thread costs, in bytes that could be marked meanwhile.
const THREAD_OVERHEAD: usize = 128 << 10;
/// What it costs to find a root by walking a stack, likewise.
const ROOT_OVERHEAD: usize = 64;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Generation {
    /// Reclaims only objects allocated since the last collection.
    #[default]
    Minor,
    Major,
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
    pub generation: Generation,
    /// Whether [`Heap::next_finalizable`] has work.
    pub finalizers_pending: bool,
    /// The bytes marked.
    pub promoted: usize,
    pub pause: Duration,
}

/// What marking did, in the terms of [`Outcome`].
struct Traced {
    marked: usize,
    overhead: usize,
}

impl Heap {
    /// # Safety
    /// Every other thread that uses the heap must be stopped outside it, and not between a store and its
    /// barrier. `roots` must give every mutator, and readable memory. Every reference in an object, a handle
    /// or a root area must be null or an object that no earlier collection reclaimed.
    pub unsafe fn collect(&self, generation: Generation, roots: &mut dyn Roots) -> Collection {
        let began = Instant::now();
        let state = &mut *self.state.lock();
        let mut running = 0usize;
        state.collected_bytes += std::mem::take(&mut state.retired_bytes);
        roots.mutators(&mut |mutator, buffer| {
            let bytes = mutator.flush(buffer);
            state.collected_bytes += bytes;
            state.accounts.settle(mutator.owner(), bytes);
            running += usize::from(bytes != 0);
        });
        let young = self.stress.as_ref().map(|stress| stress.verify_before(self, &state.pool));

        let (none, all) = (Keepers::default(), self.keepers.lock());
        let keepers = if generation == Generation::Major { &*all } else { &none };
        let (mut candidates, kept) = (Candidates::default(), keepers.bounds());
        let mut stack_bytes = 0;
        roots.stacks(&mut |root| {
            stack_bytes += root.range().len().max(ROOT_OVERHEAD);
            if let (Some(young), &StackRoot::Exact(address, Pointer::Reference)) = (&young, &root) {
                // SAFETY: the caller promises that the memory is readable.
                crate::verify::check_root(&self.space, young, "stack word", address, unsafe {
                    *(address as *const usize)
                });
            }
            // SAFETY: the same.
            unsafe { candidates.scan(&self.space, &kept, root.range()) };
        });
        let mut pinned = Vec::from_iter(candidates.resolve(&self.space, generation).into_iter().map(Object::address));
        pinned.extend(candidates.outside.iter().filter_map(|&address| keepers.at(address)));
        // SAFETY: the caller's promises.
        let traced = unsafe { self.trace(generation, state.pool.frontier(), &pinned, keepers, young.as_deref()) };

        if let Some(stress) = &self.stress {
            // SAFETY: marking is complete, and the world is still stopped.
            unsafe { stress.verify_after(self, &state.pool, generation) };
        }
        let overhead = traced.overhead + stack_bytes + running.saturating_sub(1) * THREAD_OVERHEAD;
        let old_before = state.policy.old;
        self.reclaim(state, generation, Traced { overhead, ..traced });

        let pause = began.elapsed();
        state.history.last_pause = pause;
        state.history.total_pause += pause;
        let (promoted, finalizers_pending) = (state.history.promoted, self.finalization.lock().pending());
        state.history.last[generation as usize] = Summary {
            number: state.history.minor_collections + state.history.major_collections,
            old_before,
            old: state.policy.old,
            occupied: state.pool.occupied_bytes(),
            committed: state.committed(),
            promoted,
            finalizers_pending,
            pause,
        };
        if state.notices.collected(generation, &state.policy) {
            self.notice_changed.notify_all();
        }
        Collection { generation, finalizers_pending: finalizers_pending != 0, promoted, pause }
    }

    /// Marks what is alive, clears weak handles and queues finalizers.
    /// Under stress, `young` lists the young objects, so that roots can be checked.
    ///
    /// # Safety
    /// As for [`Heap::collect`].
    unsafe fn trace(
        &self,
        generation: Generation,
        blocks: usize,
        pinned: &[usize],
        keepers: &Keepers,
        young: Option<&[Object]>,
    ) -> Traced {
        let (space, marks) = (&self.space, self.space.marks());
        let (table, statics) = (self.handles().lock(), self.statics.lock());
        let mut finalization = self.finalization.lock();
        let handles: Vec<Handle> = table.take_relevant(generation).collect();
        let of_kind = |kind| handles.iter().copied().filter(move |handle| handle.kind() == kind);
        if let Some(young) = young {
            crate::verify::check_roots(space, young, &handles, statics.slots().map(|(_, slot)| slot));
        }

        // SAFETY: the caller's promises.
        let mut marker = unsafe { Marker::new(space, keepers) };
        let mut overhead = handles.len() * 2 * WORD + blocks * WORD;
        match generation {
            Generation::Minor => {
                overhead += marker.reach_from_cards(blocks) * CARD_SIZE;
                of_kind(HandleKind::Keeper).for_each(|handle| marker.reach(handle.get()));
            }
            Generation::Major => {
                for index in 0..blocks {
                    // SAFETY: the world is stopped.
                    unsafe { space.take_dirty_cards(index) };
                    space.clear_marks(index);
                }
                finalization.queued().for_each(|object| marker.reach(object.address()));
            }
        }
        pinned.iter().for_each(|&object| marker.reach(object));
        let mut conditional = Vec::new();
        for (keeper, slot) in statics.slots() {
            match keeper != 0 && generation == Generation::Major {
                true => conditional.push((keeper, slot.get())),
                false => marker.reach(slot.get()),
            }
            overhead += WORD;
        }
        handles.iter().filter(|handle| handle.is_strong()).for_each(|handle| marker.reach(handle.get()));
        marker.drain();
        conditional.into_iter().for_each(|(keeper, value)| marker.reach_with(keeper, value));
        of_kind(HandleKind::Dependent).for_each(|handle| marker.reach_with(handle.get(), handle.dependent()));
        marker.drain();

        let is_unreached = |handle: &Handle| marks.is_unmarked(handle.get());
        of_kind(HandleKind::Weak).filter(is_unreached).for_each(Handle::clear);
        finalization.queue_unreached(marks, generation).iter().for_each(|object| marker.reach(object.address()));
        marker.drain();
        handles.iter().copied().filter(is_unreached).for_each(Handle::clear);
        Traced { marked: marker.marked_bytes, overhead }
    }

    fn reclaim(&self, state: &mut State, generation: Generation, Traced { marked, overhead }: Traced) {
        match generation {
            Generation::Minor => {
                state.pool.sweep_young(&self.space);
                state.history.minor_collections += 1;
            }
            Generation::Major => {
                state.pool.sweep_all(&self.space);
                state.history.major_collections += 1;
            }
        }
        state.accounts.recount(&self.space, state.pool.frontier());
        let (allocated, occupied) = (self.allocated.swap(0, Relaxed), state.pool.occupied_bytes());
        state.policy.update(&Outcome { generation, allocated, marked, overhead, occupied, limit: self.limit() });
        let keep = state.policy.reserve().min(self.limit().saturating_sub(occupied));
        state.pool.trim(&self.space, keep, generation == Generation::Major);
        state.last_generation = generation;
        state.history.promoted = marked;
    }
}
