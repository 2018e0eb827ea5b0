//! Casts, and the per-type table that remembers their results and the targets of interface calls.

mod table;

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicUsize, Ordering::*};

use claret_abi::method_cache;
use claret_types::{Lifetime, Method};
use parking_lot::Mutex;
use table::{REMOVED, Table};

use crate::{Fault, Obj, Thread, Throws, TypeHandle, lifetime_at, runtime};

static EMPTY: [[AtomicUsize; 2]; 2] = [const { [AtomicUsize::new(0), AtomicUsize::new(0)] }; 2];
/// Held to write any table. It lists the types that may outlast one of their keys.
static WRITING: Mutex<BTreeSet<usize>> = Mutex::new(BTreeSet::new());

pub(crate) fn empty_table() -> usize {
    EMPTY.as_ptr() as usize
}

impl Table {
    fn new(lifetime: Lifetime, capacity: usize) -> Table {
        let table = Table(lifetime.arena().keep_all((0..=capacity).map(|_| Default::default()).collect()));
        table.0[0][0].store((capacity - 1) << 4, Relaxed);
        table
    }

    fn of(handle: TypeHandle) -> Table {
        let start = handle.method_table().dispatch.load(Acquire) as *const [AtomicUsize; 2];
        // SAFETY: the field always holds a table, whose first word gives its length. It lasts as long as the type.
        unsafe { Table(std::slice::from_raw_parts(start, ((*start)[0].load(Relaxed) >> 4) + 2)) }
    }
}

impl TypeHandle {
    /// Whether values of this type can be cast to the other, as reflection asks it.
    pub fn can_cast_to(self, target: TypeHandle) -> Throws<bool> {
        let key = target.address() + method_cache::REFLECTION_KEY;
        if self.has_method_table()
            && let Some(answer) = self.recall(key)
        {
            return Ok(answer != 0);
        }
        let answer = self.ty().can_cast_to(target.ty())?;
        if self.has_method_table() && target.has_method_table() {
            self.remember(key, answer.into());
        }
        Ok(answer)
    }

    pub(crate) fn recall(self, key: usize) -> Option<usize> {
        Table::of(self).get(key)
    }

    /// The key is an address in the runtime's code or data, whose lifetime the entry shares.
    pub fn remember(self, key: usize, value: usize) {
        let (lifetime, of_key) = (self.ty().lifetime(), lifetime_at(key));
        let mut writing = WRITING.lock();
        if !lifetime.may_use(of_key) {
            writing.insert(self.address());
        }
        let mut table = Table::of(self);
        let capacity = table.pairs().len();
        if (table.0[0][1].load(Relaxed) + 1) * 2 > capacity {
            let old = std::mem::replace(&mut table, Table::new(lifetime, (capacity * 2).max(8)));
            old.entries().for_each(|(key, value)| table.insert(key, value));
        }
        table.insert(key, value);
        self.method_table().dispatch.store(table.0.as_ptr() as usize, Release);
    }
}

/// Removes the keys that lie in ending lifetimes. Every thread must be stopped, so none is searching.
pub(crate) fn forget(is_ending: &dyn Fn(usize) -> bool) {
    WRITING.lock().retain(|&address| {
        if is_ending(address) {
            return false;
        }
        // SAFETY: `remember` listed a type handle, which is removed when its lifetime ends.
        let table = Table::of(unsafe { TypeHandle::from_address(address) });
        let pairs = table.pairs();
        let keys = || pairs.iter().map(|pair| &pair[0]);
        keys().filter(|key| is_ending(key.load(Relaxed))).for_each(|key| key.store(REMOVED, Relaxed));
        // No search passes a mark that an empty pair follows. Twice round finds those at the table's end too.
        for index in (0..2 * pairs.len()).rev() {
            let [key, next] = [index, index + 1].map(|index| &pairs[index % pairs.len()][0]);
            if next.load(Relaxed) == 0 && key.compare_exchange(REMOVED, 0, Relaxed, Relaxed).is_ok() {
                table.0[0][1].fetch_sub(1, Relaxed);
            }
        }
        table.entries().any(|(key, _)| lifetime_at(key).is_collectible())
    });
}

impl Obj {
    /// As `isinst` decides it: a boxed `T` is an instance of `Nullable<T>`.
    pub fn is_instance(self, target: TypeHandle) -> Throws<bool> {
        self.passes(target, false)
    }

    /// As `castclass` does it.
    pub fn cast(self, target: TypeHandle) -> Throws<Obj> {
        if self.passes(target, true)? {
            return Ok(self);
        }
        Err(Fault::InvalidCast { from: self.ty(), to: target.ty() }.into())
    }

    /// An object that decides for itself is told whether it must pass, so that it can throw its own exception.
    fn passes(self, target: TypeHandle, must_pass: bool) -> Throws<bool> {
        let own = self.type_handle();
        if own == target {
            return Ok(true);
        }
        if let Some(mask) = own.recall(target.address()) {
            return Ok(mask != 0);
        }
        let Some(passes) = own.ty().decides_cast_to(target.ty().nullable_value().unwrap_or(target.ty()))? else {
            return Thread::with_current(|cx| runtime().library.claims_interface(cx, self, target.ty(), must_pass));
        };
        let result = passes || own.implements_remotely(target.ty());
        own.remember(target.address(), if result { usize::MAX } else { 0 });
        Ok(result)
    }

    /// The method that a virtual call on this object runs.
    pub fn resolve_virtual(self, method: Method) -> Throws<Method> {
        let (class, interface) = (self.ty(), method.owner());
        match class.resolve_virtual(method) {
            Err(_) if class.decides_cast_to(interface)?.is_none() => {
                let stated = Thread::with_current(|cx| runtime().library.claimed_implementation(cx, self, interface))?;
                Ok(stated.resolve_virtual(method)?)
            }
            found => Ok(found?),
        }
    }
}
