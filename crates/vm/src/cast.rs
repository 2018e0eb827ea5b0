//! Casts, and the per-type table that remembers their results and the targets of interface calls.

use std::sync::atomic::{AtomicUsize, Ordering::*};

use parking_lot::Mutex;

use crate::{Obj, Throws, TypeHandle};

/// An open-addressed hash table that the routines in `arch` read without a lock:
/// a mask of byte offsets and a count, then (key, value) pairs. A key of 0 ends a search.
#[derive(Clone, Copy)]
struct Table(&'static [[AtomicUsize; 2]]);

static EMPTY: [[AtomicUsize; 2]; 2] = [const { [AtomicUsize::new(0), AtomicUsize::new(0)] }; 2];
static WRITING: Mutex<()> = Mutex::new(());

pub(crate) fn empty_table() -> usize {
    EMPTY.as_ptr() as usize
}

impl Table {
    fn new(capacity: usize) -> Table {
        let table = Table(Vec::from_iter((0..=capacity).map(|_| Default::default())).leak());
        table.0[0][0].store((capacity - 1) << 4, Relaxed);
        table
    }

    fn of(handle: TypeHandle) -> Table {
        let start = handle.method_table().dispatch.load(Acquire) as *const [AtomicUsize; 2];
        // SAFETY: the field always holds a table, whose first word gives its length. Tables are never freed.
        unsafe { Table(std::slice::from_raw_parts(start, ((*start)[0].load(Relaxed) >> 4) + 2)) }
    }

    fn pairs(self) -> &'static [[AtomicUsize; 2]] {
        &self.0[1..]
    }

    /// The key's pair, or the empty one where it belongs. Keys are addresses at least 64 bytes apart.
    fn find(self, key: usize) -> &'static [AtomicUsize; 2] {
        let pairs = self.pairs();
        let mut candidates = (key >> 6..).map(|index| &pairs[index & (pairs.len() - 1)]);
        candidates.find(|pair| [key, 0].contains(&pair[0].load(Acquire))).expect("a table is never full")
    }

    fn insert(self, key: usize, value: usize) {
        let pair = self.find(key);
        pair[1].store(value, Relaxed);
        if pair[0].swap(key, Release) == 0 {
            self.0[0][1].fetch_add(1, Relaxed);
        }
    }
}

impl TypeHandle {
    pub(crate) fn recall(self, key: usize) -> Option<usize> {
        let pair = Table::of(self).find(key);
        (pair[0].load(Acquire) == key).then(|| pair[1].load(Relaxed))
    }

    pub(crate) fn remember(self, key: usize, value: usize) {
        let _writing = WRITING.lock();
        let mut table = Table::of(self);
        let capacity = table.pairs().len();
        if (table.0[0][1].load(Relaxed) + 1) * 2 > capacity {
            let old = std::mem::replace(&mut table, Table::new((capacity * 2).max(8)));
            let pairs = old.pairs().iter().map(|[key, value]| (key.load(Relaxed), value.load(Relaxed)));
            pairs.filter(|&(key, _)| key != 0).for_each(|(key, value)| table.insert(key, value));
        }
        table.insert(key, value);
        self.method_table().dispatch.store(table.0.as_ptr() as usize, Release);
    }
}

impl Obj {
    /// As `isinst` decides it: a boxed `T` is an instance of `Nullable<T>`.
    pub fn is_instance(self, target: TypeHandle) -> Throws<bool> {
        let own = self.type_handle();
        if own == target {
            return Ok(true);
        }
        if let Some(mask) = own.recall(target.address()) {
            return Ok(mask != 0);
        }
        let result = own.ty().can_cast_to(target.ty().nullable_value().unwrap_or(target.ty()))?;
        own.remember(target.address(), if result { usize::MAX } else { 0 });
        Ok(result)
    }
}
