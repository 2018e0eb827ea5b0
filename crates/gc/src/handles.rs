//! Handles: slots outside the heap that never move.
//!
//! Every survivor of a collection is old, so a minor collection reads only the chunks written since the last.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU64, AtomicUsize};

use parking_lot::{Mutex, MutexGuard};

const CHUNK_SIZE: usize = 8192;
const CHUNK_ENTRIES: usize = CHUNK_SIZE / size_of::<Entry>();

/// The first four are numbered as `GCHandleType` is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HandleKind {
    /// Cleared before its target is resurrected for finalization.
    Weak,
    /// Cleared only when its target is reclaimed.
    WeakTrackResurrection,
    Normal,
    /// The same, and its target does not move. Nor do those of the last three kinds.
    Pinned,
    /// Tracks its target through resurrection, and keeps a second object alive for as long as that lives.
    Dependent,
    /// Strong in a minor collection, and like `WeakTrackResurrection` in a major one.
    Keeper,
    /// The runtime's own. Unlike `Normal`, it stays strong when its target's owner retires.
    Strong,
    /// Strong while a reference count outside the heap is not zero, and otherwise like `WeakTrackResurrection`.
    Counted,
}

/// Both references of a free entry are null.
#[repr(C)]
#[derive(Debug, Default)]
struct Entry {
    target: AtomicUsize,
    /// For [`HandleKind::Counted`], the address of the count.
    dependent: AtomicUsize,
    kind: AtomicU8,
    in_use: AtomicBool,
}

/// Aligned to its size, so that an entry's address gives its chunk.
#[repr(C, align(8192))]
struct Chunk {
    entries: [Entry; CHUNK_ENTRIES],
    written: AtomicBool,
}

const _: () = assert!(size_of::<Chunk>() == CHUNK_SIZE && align_of::<Chunk>() == CHUNK_SIZE);

/// Valid until it is freed or its heap is dropped. Only a thread that holds off collections may write to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Handle(usize);

impl Handle {
    /// The stable, 8-aligned address of the slot that holds the reference.
    pub fn address(self) -> usize {
        self.0
    }

    /// # Safety
    /// `address` must come from [`Handle::address`], without tag bits.
    pub unsafe fn from_address(address: usize) -> Handle {
        Handle(address)
    }

    fn entry(&self) -> &Entry {
        // SAFETY: a handle is the address of an entry, and chunks live as long as the heap.
        unsafe { &*(self.0 as *const Entry) }
    }

    fn note_write(self) {
        // SAFETY: the entry lies in a chunk, which is aligned to its size.
        let chunk = unsafe { &*((self.0 & !(CHUNK_SIZE - 1)) as *const Chunk) };
        chunk.written.store(true, Relaxed);
    }

    pub fn kind(self) -> HandleKind {
        use HandleKind::*;
        [Weak, WeakTrackResurrection, Normal, Pinned, Dependent, Keeper, Strong, Counted]
            [self.entry().kind.load(Relaxed) as usize]
    }

    #[inline]
    pub fn get(self) -> usize {
        self.entry().target.load(Acquire)
    }

    pub fn set(self, object: usize) {
        self.entry().target.store(object, Release);
        self.note_write();
    }

    /// Stores `object` if the handle holds `expected`. Returns what it held.
    pub fn compare_exchange(self, expected: usize, object: usize) -> usize {
        let (Ok(previous) | Err(previous)) = self.entry().target.compare_exchange(expected, object, AcqRel, Acquire);
        self.note_write();
        previous
    }

    /// Null once the target is.
    pub fn dependent(self) -> usize {
        if self.get() == 0 || self.kind() != HandleKind::Dependent { 0 } else { self.entry().dependent.load(Acquire) }
    }

    /// Whether it keeps its target alive now. It must have one.
    pub fn is_strong(self) -> bool {
        match self.kind() {
            HandleKind::Strong | HandleKind::Normal | HandleKind::Pinned => true,
            HandleKind::Counted => {
                // SAFETY: the promise made to `alloc_counted`.
                let count = unsafe { &*(self.entry().dependent.load(Acquire) as *const AtomicU64) };
                count.load(Acquire) != 0
            }
            _ => false,
        }
    }

    pub(crate) fn pins(self) -> bool {
        matches!(self.kind(), HandleKind::Pinned | HandleKind::Keeper | HandleKind::Strong | HandleKind::Counted)
    }

    /// After objects have been moved.
    pub(crate) fn update(self, current: impl Fn(usize) -> usize) {
        if self.kind() == HandleKind::Dependent {
            self.entry().dependent.store(current(self.dependent()), Relaxed);
        }
        self.entry().target.store(current(self.get()), Relaxed);
    }

    pub fn set_dependent(self, object: usize) {
        self.entry().dependent.store(object, Release);
        self.note_write();
    }

    pub(crate) fn clear(self) {
        self.entry().target.store(0, Relaxed);
        self.entry().dependent.store(0, Relaxed);
    }
}

#[derive(Default)]
pub(crate) struct Table {
    chunks: Vec<Box<Chunk>>,
    free: Vec<Handle>,
}

impl Table {
    pub fn change_kinds(&self, change: impl Fn(Handle) -> Option<HandleKind>) {
        for handle in self.chunks.iter().flat_map(|chunk| chunk.handles()).filter(|handle| handle.get() != 0) {
            change(handle).into_iter().for_each(|kind| handle.entry().kind.store(kind as u8, Relaxed));
        }
    }

    pub fn in_use(&self) -> impl Iterator<Item = Handle> {
        self.chunks.iter().flat_map(|chunk| chunk.handles()).filter(|handle| handle.get() != 0)
    }

    /// The handles with a target that a collection must look at. Their chunks count as unwritten afterwards.
    pub fn take_relevant(&self, is_major: bool) -> impl Iterator<Item = Handle> {
        let relevant = self.chunks.iter().filter(move |chunk| {
            let written = chunk.written.load(Relaxed);
            chunk.written.store(false, Relaxed);
            written || is_major
        });
        relevant.flat_map(|chunk| chunk.handles()).filter(|handle| {
            if handle.get() == 0 {
                // A dependent without a target is not kept alive, so it must not be seen again.
                handle.clear();
            }
            handle.get() != 0
        })
    }
}

impl Chunk {
    fn handles(&self) -> impl DoubleEndedIterator<Item = Handle> {
        self.entries.iter().map(|entry| Handle(entry as *const Entry as usize))
    }
}

#[derive(Default)]
pub struct Handles {
    table: Mutex<Table>,
}

impl Handles {
    /// `object` may be null.
    pub fn alloc(&self, kind: HandleKind, object: usize) -> Handle {
        let table = &mut *self.table.lock();
        let handle = loop {
            if let Some(handle) = table.free.pop() {
                break handle;
            }
            // SAFETY: a chunk is all atomic integers, for which zero is valid.
            table.chunks.push(unsafe { Box::new_zeroed().assume_init() });
            table.free.extend(table.chunks[table.chunks.len() - 1].handles().rev());
        };
        handle.entry().kind.store(kind as u8, Relaxed);
        handle.entry().in_use.store(true, Relaxed);
        handle.set(object);
        handle
    }

    pub fn alloc_dependent(&self, target: usize, dependent: usize) -> Handle {
        let handle = self.alloc(HandleKind::Dependent, target);
        handle.set_dependent(dependent);
        handle
    }

    /// # Safety
    /// `count` must stay valid for as long as the handle has a target.
    pub unsafe fn alloc_counted(&self, object: usize, count: *const AtomicU64) -> Handle {
        let handle = self.alloc(HandleKind::Counted, object);
        handle.set_dependent(count as usize);
        handle
    }

    /// Any thread may free a handle at any time. Freeing one that is already free does nothing.
    pub fn free(&self, handle: Handle) {
        let mut table = self.table.lock();
        if handle.entry().in_use.load(Relaxed) {
            handle.entry().in_use.store(false, Relaxed);
            handle.clear();
            table.free.push(handle);
        }
    }

    pub(crate) fn lock(&self) -> MutexGuard<'_, Table> {
        self.table.lock()
    }
}
