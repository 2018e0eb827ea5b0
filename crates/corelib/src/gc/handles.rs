//! `GCHandle` and `DependentHandle`.

use claret_gc::{Handle, HandleKind};

use crate::prelude::*;

/// A handle that CoreLib allocated and has not freed, without its tag bits.
#[repr(transparent)]
struct Live(usize);

impl Live {
    fn handle(&self) -> Handle {
        // SAFETY: CoreLib passes back only the addresses that it was given.
        unsafe { Handle::from_address(self.0) }
    }
}

fn address(object: Option<Obj>) -> usize {
    object.map_or(0, Obj::address)
}

/// Refers to an object without keeping it alive, and follows it through finalization.
pub struct Weak(Handle);

impl Weak {
    pub fn new(object: Obj) -> Weak {
        Weak(runtime().heap.handles().alloc(HandleKind::WeakTrackResurrection, object.address()))
    }

    pub fn empty() -> Weak {
        Weak(runtime().heap.handles().alloc(HandleKind::WeakTrackResurrection, 0))
    }

    /// The address from which compiled code can load the reference.
    pub fn slot(&self) -> usize {
        self.0.address()
    }

    pub fn set(&self, _: &Thread, object: Option<Obj>) {
        self.0.set(address(object));
    }

    /// The thread must be running, so that no collection is under way.
    pub fn get(&self, _: &Thread) -> Option<Obj> {
        // SAFETY: the collector clears the handle before it reclaims the object.
        unsafe { Obj::from_address(self.0.get()) }
    }
}

impl Drop for Weak {
    fn drop(&mut self) {
        runtime().heap.handles().free(self.0);
    }
}

#[leaf("GCHandle::_InternalAlloc")]
extern "C" fn allocate(object: Option<Obj>, kind: i32) -> usize {
    let kind = match kind {
        0 => HandleKind::Weak,
        1 => HandleKind::WeakTrackResurrection,
        3 => HandleKind::Pinned,
        _ => HandleKind::Normal,
    };
    runtime().heap.handles().alloc(kind, address(object)).address()
}

/// These fast paths never fail, so CoreLib never calls their slow ones.
#[leaf("GCHandle::_InternalFree", "DependentHandle::InternalFree")]
extern "C" fn free(live: Live) -> i32 {
    runtime().heap.handles().free(live.handle());
    1
}

#[leaf("GCHandle::InternalSet")]
extern "C" fn set(live: Live, object: Option<Obj>) {
    live.handle().set(address(object));
}

#[leaf("GCHandle::InternalCompareExchange")]
extern "C" fn compare_exchange(live: Live, object: Option<Obj>, expected: Option<Obj>) -> usize {
    live.handle().compare_exchange(address(expected), address(object))
}

#[leaf("DependentHandle::InternalAlloc")]
extern "C" fn allocate_dependent(target: Option<Obj>, dependent: Option<Obj>) -> usize {
    runtime().heap.handles().alloc_dependent(address(target), address(dependent)).address()
}

#[leaf("DependentHandle::InternalGetDependent")]
extern "C" fn dependent(live: Live) -> usize {
    live.handle().dependent()
}

#[leaf("DependentHandle::InternalGetTargetAndDependent")]
extern "C" fn target_and_dependent(live: Live, dependent: Ptr<Option<Obj>>) -> usize {
    let target = live.handle().get();
    // SAFETY: a handle holds null or a live object.
    dependent.set(unsafe { Obj::from_address(if target == 0 { 0 } else { live.handle().dependent() }) });
    target
}

#[leaf("DependentHandle::InternalSetDependent")]
extern "C" fn set_dependent(live: Live, object: Option<Obj>) {
    live.handle().set_dependent(address(object));
}

#[leaf("DependentHandle::InternalSetTargetToNull")]
extern "C" fn clear_target(live: Live) {
    live.handle().set(0);
}
