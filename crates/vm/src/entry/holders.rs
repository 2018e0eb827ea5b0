//! The virtual slots and method-cache entries that lead to a method whose code may yet change.
//!
//! Each is pointed at the new code whenever the method's cell is, so that a virtual call takes one indirect jump and
//! not two. Only compiled calls read these words, and none keeps what it has read.

use claret_types::Method;
use parking_lot::Mutex;
use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;

use super::{Cell, cell, direct_code, takes_byref_this, virtual_entry};
use crate::{TypeHandle, lifetime_at};

#[derive(Clone, Copy)]
pub(super) enum Holder {
    Slot(TypeHandle, u32),
    /// With its key.
    MethodCache(TypeHandle, usize),
}

type Share = Mutex<FxHashMap<Method, SmallVec<[Holder; 1]>>>;

/// Divided by method, so that threads which fill slots at the same time seldom meet.
static HOLDERS: [Share; 16] = [const { Mutex::new(FxHashMap::with_hasher(FxBuildHasher)) }; 16];

/// It is locked from reading the method's code to writing it, so that the last word written is the latest.
fn share_of(method: Method) -> &'static Share {
    &HOLDERS[cell(method).address() / size_of::<Cell>() % HOLDERS.len()]
}

impl Holder {
    pub(super) fn class(self) -> TypeHandle {
        let (Holder::Slot(handle, _) | Holder::MethodCache(handle, _)) = self;
        handle
    }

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
        if let Some(code) = cell.lasting_code(method) {
            return self.set(code);
        }
        if !self.outlasts(method) {
            return self.set(cell.thunk);
        }
        let share = share_of(method);
        let mut all = share.lock();
        let holders = all.entry(method).or_default();
        holders.push(self);
        let is_first = holders.len() == 1;
        let address = self.set(way_in(method));
        drop(all);
        if is_first && method.lifetime().is_collectible() {
            method.lifetime().at_end(move || _ = share.lock().remove(&method));
        }
        address
    }
}

/// The runtime and shared code must be entered through the thunk, which tells them the cell.
fn way_in(method: Method) -> usize {
    direct_code(method).unwrap_or(cell(method).thunk)
}

/// The method's cell has just been changed.
pub(super) fn update(method: Method) {
    if let Some(holders) = share_of(method).lock().get(&method) {
        let address = way_in(method);
        for holder in holders {
            holder.set(address);
        }
    }
}

/// Every slot and method cache is about to be emptied.
pub(super) fn forget_all() {
    for share in &HOLDERS {
        share.lock().clear();
    }
}
