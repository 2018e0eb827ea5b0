//! Precise roots outside the heap. They have no barrier, so every collection reads them all.

use crate::Heap;
use crate::object::Slot;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RootsId(usize);

struct Area {
    base: usize,
    offsets: &'static [u32],
    keeper: usize,
}

#[derive(Default)]
pub(crate) struct Statics {
    areas: Vec<Option<Area>>,
    vacant: Vec<usize>,
}

impl Statics {
    /// Each slot, after its area's keeper. The world must be stopped.
    pub fn slots(&self) -> impl Iterator<Item = (usize, Slot)> {
        self.areas.iter().flatten().flat_map(|&Area { base, offsets, keeper }| {
            // SAFETY: promised to `add_roots`.
            offsets.iter().map(move |&offset| (keeper, unsafe { Slot::at(base + offset as usize) }))
        })
    }
}

impl Heap {
    /// Makes roots of the words at `offsets` from `base`. Unless `keeper` is 0, they count only while it is alive.
    ///
    /// # Safety
    /// Until [`Heap::remove_roots`], each word must hold a reference or null whenever the heap is collected.
    /// For `keeper`, as for [`Heap::add_kept_memory`].
    pub unsafe fn add_roots(&self, base: usize, offsets: &'static [u32], keeper: usize) -> RootsId {
        let mut statics = self.statics.lock();
        let index = statics.vacant.pop().unwrap_or_else(|| {
            statics.areas.push(None);
            statics.areas.len() - 1
        });
        statics.areas[index] = Some(Area { base, offsets, keeper });
        RootsId(index)
    }

    pub fn remove_roots(&self, id: RootsId) {
        let mut statics = self.statics.lock();
        assert!(statics.areas[id.0].take().is_some(), "roots were removed twice");
        statics.vacant.push(id.0);
    }
}
