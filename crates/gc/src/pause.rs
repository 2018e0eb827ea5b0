//! What the phases of one pause share: the roots, and the order in which strong and weak ones are dealt with.

use std::sync::OnceLock;

use claret_abi::reference_map::Pointer;
use parking_lot::MutexGuard;

use crate::block::{CARD_SIZE, Kind};
use crate::conservative::Candidates;
use crate::finalize::Finalization;
use crate::handles::Table;
use crate::mark::{Goal, Marker, Task};
use crate::object::{Object, WORD};
use crate::parallel::Effort;
use crate::statics::Statics;
use crate::work::{Findings, Work};
use crate::{Handle, HandleKind, Heap, Roots, StackRoot, verify};

/// What it costs to find a root by walking a stack, in bytes that could be marked meanwhile.
const ROOT_OVERHEAD: usize = 64;
/// More threads than this get in each other's way.
const MOST_MARKERS: usize = 16;

/// How many threads may mark in a pause.
pub fn markers() -> usize {
    static COUNT: OnceLock<usize> = OnceLock::new();
    *COUNT.get_or_init(|| claret_sys::limits::processors().min(MOST_MARKERS))
}

/// The world is stopped while one exists.
pub struct Pause<'a> {
    pub heap: &'a Heap,
    pub handles: MutexGuard<'a, Table>,
    pub statics: MutexGuard<'a, Statics>,
    pub finalization: MutexGuard<'a, Finalization>,
    /// What the stacks point into, in ascending order. None of these moves, so no stack is ever changed.
    pub on_stacks: Vec<Object>,
    /// The keepers of the code and data that the stacks point into.
    keepers: Vec<usize>,
    /// Under stress, the objects that were young when it began.
    young: Option<Vec<Object>>,
    /// The cost of roots and cards so far, as the bytes that could have been marked in the same time.
    pub overhead: usize,
}

impl<'a> Pause<'a> {
    /// Unless it `is_major`, only young objects are looked for on the stacks.
    ///
    /// # Safety
    /// As for [`Heap::collect`], for as long as it exists.
    pub unsafe fn new(heap: &'a Heap, roots: &mut dyn Roots, is_major: bool, young: Option<Vec<Object>>) -> Pause<'a> {
        let keepers = heap.keepers.read();
        let (mut candidates, mut overhead) = (Candidates::default(), 0);
        let kept = if is_major { keepers.bounds() } else { 0..0 };
        roots.stacks(&mut |root| {
            overhead += root.range().len().max(ROOT_OVERHEAD);
            if let (Some(young), &StackRoot::Exact(address, Pointer::Reference)) = (&young, &root) {
                // SAFETY: the caller promises that the memory is readable.
                verify::check_root(&heap.space, young, "stack word", address, unsafe { *(address as *const usize) });
            }
            // SAFETY: the same.
            unsafe { candidates.scan(&heap.space, &kept, root.range()) };
        });
        Pause {
            heap,
            handles: heap.handles().lock(),
            statics: heap.statics.lock(),
            finalization: heap.finalization.lock(),
            on_stacks: candidates.resolve(&heap.space, is_major),
            keepers: candidates.outside.iter().filter_map(|&address| keepers.at(address)).collect(),
            young,
            overhead,
        }
    }

    /// It `remembers` the slots that refer into runs which are to be evacuated.
    pub fn marker(&self, goal: Goal, is_major: bool, remembers: bool, work: Work) -> Marker<'a> {
        // SAFETY: promised to `new`. A pause has one marker at a time, and the background's is waiting.
        Marker::new(unsafe { Task::new(&self.heap.space, goal, &self.heap.keepers, is_major, remembers) }, work)
    }

    pub fn effort(&self, most_steps: usize) -> Effort<'a> {
        Effort { crew: &self.heap.crew, helpers: &|| markers() - 1, most_steps, interruption: None }
    }

    fn relevant_handles(&mut self, is_major: bool) -> Vec<Handle> {
        let handles = Vec::from_iter(self.handles.take_relevant(is_major));
        if let Some(young) = self.young.take() {
            verify::check_roots(&self.heap.space, &young, &handles, self.statics.slots().map(|(_, slot)| slot));
        }
        self.overhead += handles.len() * 2 * WORD;
        handles
    }

    /// Promotes the young objects that can be reached, as old ones all count to be.
    pub fn trace_young(&mut self, mut marker: Marker, blocks: usize) -> Findings {
        let handles = self.relevant_handles(false);
        self.overhead += marker.take_cards(blocks) * CARD_SIZE + blocks * WORD;
        for handle in handles.iter().filter(|handle| handle.is_strong() || handle.kind() == HandleKind::Keeper) {
            marker.reach(handle.get());
        }
        self.on_stacks.iter().for_each(|object| marker.reach(object.address()));
        for (_, slot) in self.statics.slots() {
            marker.reach(slot.get());
            self.overhead += WORD;
        }
        self.trace_strongly(&mut marker, &handles, false, usize::MAX);
        self.trace_weakly(&mut marker, &handles, false);
        marker.findings
    }

    /// Reaches what is alive whatever else is, and returns all the handles.
    pub fn reach_all_roots(&mut self, marker: &mut Marker) -> Vec<Handle> {
        let handles = self.relevant_handles(true);
        self.reach_roots(marker, &handles);
        handles
    }

    fn reach_roots(&self, marker: &mut Marker, handles: &[Handle]) {
        let objects = self.on_stacks.iter().copied().chain(self.finalization.queued()).map(Object::address);
        let held = handles.iter().filter(|handle| handle.is_strong()).map(|handle| handle.get());
        let statics = self.statics.slots().filter(|(keeper, _)| *keeper == 0).map(|(_, slot)| slot.get());
        objects.chain(held).chain(statics).chain(self.keepers.iter().copied()).for_each(|root| marker.reach(root));
    }

    /// Marks all that the program can reach. Returns whether so many steps were enough.
    pub fn trace_strongly(
        &mut self,
        marker: &mut Marker,
        handles: &[Handle],
        is_major: bool,
        most_steps: usize,
    ) -> bool {
        if !marker.drain(self.effort(most_steps)) {
            return false;
        }
        if is_major {
            for (keeper, slot) in self.statics.slots().filter(|(keeper, _)| *keeper != 0) {
                marker.reach_with(keeper, slot.get());
            }
        }
        for handle in handles.iter().filter(|handle| handle.kind() == HandleKind::Dependent) {
            marker.reach_with(handle.get(), handle.dependent());
        }
        marker.drain(self.effort(most_steps))
    }

    /// After that: clears weak handles and queues finalizers.
    pub fn trace_weakly(&mut self, marker: &mut Marker, handles: &[Handle], is_major: bool) {
        let marks = marker.marks();
        let unreached = || handles.iter().copied().filter(|handle| marks.is_unmarked(handle.get()));
        unreached().filter(|handle| handle.kind() == HandleKind::Weak).for_each(Handle::clear);
        self.finalization.queue_unreached(marks, is_major).iter().for_each(|object| marker.reach(object.address()));
        marker.drain(self.effort(usize::MAX));
        unreached().for_each(Handle::clear);
    }

    /// Forgets which objects are old, and marks all that are alive. Returns their size.
    pub fn trace_all(&mut self, blocks: usize) -> usize {
        let space = &self.heap.space;
        let mut marker = self.marker(Goal::Promote, true, false, Work::default());
        // Under stress they are checked, which needs the marks.
        let handles = self.relevant_handles(true);
        for (index, block) in space.blocks()[..blocks].iter().enumerate() {
            // SAFETY: the world is stopped.
            unsafe { space.take_dirty_cards(index) };
            if block.kind() != Kind::Free && (block.kind() != Kind::Tail || space.large_object(index).is_none()) {
                space.marks().clear(space.block_range(index));
                block.used.set(0);
                block.live.set(0);
            }
        }
        self.reach_roots(&mut marker, &handles);
        self.trace_strongly(&mut marker, &handles, true, usize::MAX);
        self.trace_weakly(&mut marker, &handles, true);
        marker.findings.bytes
    }
}
