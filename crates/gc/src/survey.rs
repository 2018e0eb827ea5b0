//! Reading the whole heap without collecting it.
//!
//! A survey lists the old objects and those allocated since the last collection. Some may be unreachable, but all
//! that they refer to is intact.

use std::ops::Range;

use claret_abi::flags;

use crate::block::Kind;
use crate::object::Object;
use crate::{Handle, Heap, Roots};

pub struct Survey<'a> {
    heap: &'a Heap,
    blocks: usize,
}

impl Heap {
    /// # Safety
    /// As for [`Heap::collect`], for as long as the survey lasts. The objects that it is asked about must be its own.
    pub unsafe fn survey(&self, roots: &mut dyn Roots) -> Survey<'_> {
        roots.mutators(&mut |mutator, buffer| self.retire(mutator, buffer));
        Survey { heap: self, blocks: self.state.lock().pool.frontier() }
    }
}

impl Survey<'_> {
    /// Holds every object.
    pub fn range(&self) -> Range<usize> {
        self.heap.space.addresses(0..self.blocks)
    }

    /// Those of the run that a block heads, the old ones first.
    fn in_block(&self, index: usize) -> impl Iterator<Item = Object> {
        let space = &self.heap.space;
        let kind = space.blocks()[index].kind();
        let small = (kind == Kind::Small)
            .then(|| space.marks().within(space.run_range(index)).chain(space.young_objects(index)));
        small.into_iter().flatten().chain(space.large_object(index).filter(|_| kind == Kind::Large))
    }

    /// Visits each object with its size.
    pub fn objects(&self, mut visit: impl FnMut(usize, usize)) {
        (0..self.blocks)
            .flat_map(|index| self.in_block(index))
            .for_each(|object| visit(object.address(), object.size()));
    }

    /// The object whose memory, header included, holds any address.
    pub fn object_around(&self, address: usize) -> Option<usize> {
        let index = self.range().contains(&address).then(|| self.heap.space.block_index(address))?;
        let mut candidates = self.in_block(self.heap.space.head_index(index));
        candidates.find(|object| (object.start()..object.end()).contains(&address)).map(Object::address)
    }

    fn object(&self, address: usize) -> Object {
        // SAFETY: promised to `survey`.
        unsafe { Object::at(address) }
    }

    pub fn has_references(&self, object: usize) -> bool {
        self.object(object).table().flags & flags::CONTAINS_REFERENCES != 0
    }

    /// Visits the address and the contents of each of an object's slots.
    pub fn references(&self, object: usize, mut visit: impl FnMut(usize, usize)) {
        self.object(object).slots(|slot| visit(slot.address(), slot.get()));
    }

    /// The address and the contents of each precise root.
    pub fn statics(&self) -> Vec<(usize, usize)> {
        self.heap.statics.lock().slots().map(|(_, slot)| (slot.address(), slot.get())).collect()
    }

    /// Those that have a target.
    pub fn handles(&self) -> Vec<Handle> {
        self.heap.handles().lock().in_use().collect()
    }

    /// The objects that are waiting for their finalizers.
    pub fn finalizable(&self) -> Vec<usize> {
        self.heap.finalization.lock().queued().map(Object::address).collect()
    }
}
