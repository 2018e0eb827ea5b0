//! The virtual slots and method-cache entries that lead to a method whose code may yet change.
//!
//! Each is pointed at the new code whenever the method's cell is, so that a virtual call takes one indirect jump and
//! not two. Only compiled calls read these words, and none keeps what it has read.

use std::sync::atomic::Ordering::Acquire;

use claret_types::Method;
use parking_lot::Mutex;
use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;

use super::{cell, current_code, takes_byref_this, virtual_entry};
use crate::{TypeHandle, lifetime_at};

#[derive(Clone, Copy)]
pub(super) enum Holder {
    Slot(TypeHandle, u32),
    /// With its key.
    MethodCache(TypeHandle, usize),
}

/// Held from reading a method's code to writing it, so that the last word written is the latest.
static HOLDERS: Mutex<FxHashMap<Method, SmallVec<[Holder; 1]>>> = Mutex::new(FxHashMap::with_hasher(FxBuildHasher));

impl Holder {
    pub(super) fn set(self, address: usize) -> usize {
        match self {
            Holder::Slot(handle, slot) => handle.set_slot(slot, address),
            Holder::MethodCache(handle, key) => handle.remember(key, address),
        }
        address
    }

    fn outlasts(self, method: Method) -> bool {
        let own = method.lifetime();
        match self {
            Holder::Slot(handle, _) => own.may_use(handle.ty().lifetime()),
            Holder::MethodCache(handle, key) => own.may_use(handle.ty().lifetime()) && own.may_use(lifetime_at(key)),
        }
    }

    /// Points it at a prepared method from now on, and gives the address that it has for the present.
    pub(super) fn follow(self, method: Method) -> usize {
        if takes_byref_this(method) || method.changes_with_domains() {
            return self.set(virtual_entry(method).address());
        }
        let cell = cell(method);
        let code = cell.code.load(Acquire);
        if cell.final_code.load(Acquire) == code {
            return self.set(code);
        }
        if !self.outlasts(method) {
            return self.set(cell.thunk);
        }
        let mut all = HOLDERS.lock();
        let holders = all.entry(method).or_default();
        holders.push(self);
        let is_first = holders.len() == 1;
        let address = self.set(way_in(method));
        drop(all);
        if is_first && method.lifetime().is_collectible() {
            method.lifetime().at_end(move || _ = HOLDERS.lock().remove(&method));
        }
        address
    }
}

/// The runtime must be entered through the thunk, which tells it the cell.
fn way_in(method: Method) -> usize {
    current_code(method).unwrap_or(cell(method).thunk)
}

/// The method's cell has just been changed.
pub(super) fn update(method: Method) {
    if let Some(holders) = HOLDERS.lock().get(&method) {
        let address = way_in(method);
        for holder in holders {
            holder.set(address);
        }
    }
}

/// Every slot and method cache is about to be emptied.
pub(super) fn forget_all() {
    HOLDERS.lock().clear();
}
