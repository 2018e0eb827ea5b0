//! The objects that have finalizers, and the queue of those whose finalizers are due.

use std::collections::VecDeque;
use std::sync::atomic::Ordering::Relaxed;

use claret_abi::flags;
use claret_abi::object::COLLECTOR_BITS;

use crate::Heap;
use crate::marks::Marks;
use crate::object::Object;

/// In an object's header: its next turn to be finalized is skipped.
const SUPPRESSED: u32 = 0x8000_0000;
const _: () = assert!(SUPPRESSED & COLLECTOR_BITS == SUPPRESSED);

pub(crate) fn is_suppressed(object: Object) -> bool {
    object.flags_word().load(Relaxed) & SUPPRESSED != 0
}

fn take_suppression(object: Object) -> bool {
    is_suppressed(object) && object.flags_word().fetch_and(!SUPPRESSED, Relaxed) & SUPPRESSED != 0
}

#[derive(Default)]
pub(crate) struct Finalization {
    registered: Vec<Object>,
    /// How many at the start of `registered` are known to be old.
    old: usize,
    queue: VecDeque<Object>,
}

impl Finalization {
    pub fn register(&mut self, object: Object) {
        self.registered.push(object);
    }

    pub fn pending(&self) -> usize {
        self.queue.len()
    }

    pub fn queued(&self) -> impl Iterator<Item = Object> {
        self.queue.iter().copied()
    }

    /// After objects have been moved.
    pub fn update(&mut self, current: impl Fn(Object) -> Object) {
        self.registered.iter_mut().chain(&mut self.queue).for_each(|object| *object = current(*object));
    }

    /// Removes some objects, queued or not, and returns those to finalize, in order.
    pub fn take(&mut self, mut is_wanted: impl FnMut(Object) -> bool) -> Vec<usize> {
        let (mut taken, queue): (Vec<_>, Vec<_>) = self.queue.drain(..).partition(|&object| is_wanted(object));
        self.queue = queue.into();
        let before = taken.len();
        taken.extend(self.registered.extract_if(.., |object| is_wanted(*object)));
        self.old = self.old.saturating_sub(taken.len() - before);
        taken.retain(|&object| !take_suppression(object));
        taken.sort_by_key(turn);
        taken.into_iter().map(Object::address).collect()
    }

    /// Queues the registered objects that marking did not reach, and returns them to be resurrected.
    pub fn queue_unreached(&mut self, marks: Marks, is_major: bool) -> Vec<Object> {
        let first = if is_major { 0 } else { self.old };
        let unreached = self.registered.extract_if(first.., |object| marks.is_unmarked(object.address()));
        let mut due: Vec<Object> = unreached.filter(|&object| !take_suppression(object)).collect();
        due.sort_by_key(turn);
        self.old = self.registered.len();
        self.queue.extend(&due);
        due
    }
}

/// Weak references come first, so that other finalizers find those that died with them cleared. Critical finalizers
/// come last.
fn turn(object: &Object) -> (bool, bool) {
    let bits = object.table().flags;
    (bits & flags::HAS_EAGER_FINALIZER == 0, bits & flags::HAS_CRITICAL_FINALIZER != 0)
}

impl Heap {
    fn finalizable(&self, address: usize) -> Option<Object> {
        // SAFETY: callers pass an object that they hold alive.
        let object = self.contains(address).then(|| unsafe { Object::at(address) })?;
        (object.table().flags & flags::HAS_FINALIZER != 0).then_some(object)
    }

    /// `GC.SuppressFinalize`. `object` must be alive.
    pub fn suppress_finalize(&self, object: usize) {
        if let Some(object) = self.finalizable(object) {
            object.flags_word().fetch_or(SUPPRESSED, Relaxed);
        }
    }

    /// `GC.ReRegisterForFinalize`: undoes a suppression, or else adds one more run of the finalizer.
    /// `object` must be alive.
    pub fn reregister_for_finalize(&self, object: usize) {
        if let Some(object) = self.finalizable(object).filter(|&object| !take_suppression(object)) {
            self.finalization.lock().register(object);
        }
    }

    /// Takes the next object whose finalizer is due. The caller must root it before the next collection.
    pub fn next_finalizable(&self) -> Option<usize> {
        let mut finalization = self.finalization.lock();
        std::iter::from_fn(|| finalization.queue.pop_front())
            .find(|&object| !take_suppression(object))
            .map(Object::address)
    }
}
