//! Events, semaphores and mutexes, with the semantics of Win32's.
//!
//! One lock guards them all, which makes a wait for several atomic. Whoever signals an object completes the
//! waits that this satisfies, so an event that is set and at once reset still releases its waiters.

use std::collections::VecDeque;
use std::sync::{Arc, LazyLock, OnceLock};

use parking_lot::{Mutex, MutexGuard};
use rustc_hash::{FxHashMap, FxHashSet};

use super::named_mutex::SharedFile;
use super::parker::{Interrupted, Parker, Patience};
use super::thread::parker;
use crate::prelude::*;

/// Never reused, so a closed one stays invalid.
pub type Handle = usize;

pub enum Kind {
    Event { is_set: bool, is_manual: bool },
    Semaphore { count: i32, maximum: i32 },
    Mutex(Ownership),
}

#[derive(Default)]
pub struct Ownership {
    /// The owner's [`identity`], or 0.
    owner: usize,
    depth: u32,
    is_abandoned: bool,
    /// What a named mutex shares with other processes. Its owner here goes on to lock that.
    file: Option<Arc<SharedFile>>,
}

struct Object {
    kind: Kind,
    /// Only a named mutex is opened more than once.
    opens: u32,
    waits: VecDeque<Arc<Wait>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Any,
    All,
    /// As `Any`, but ahead of the threads that are already waiting.
    Prioritized,
}

#[derive(Clone, Copy)]
pub struct Acquired {
    pub index: usize,
    pub was_abandoned: bool,
}

struct Wait {
    handles: Vec<Handle>,
    mode: Mode,
    parker: Arc<Parker>,
    result: OnceLock<Acquired>,
}

pub enum Refusal {
    InvalidHandle,
    NotOwner,
    TooManyPosts,
}

#[derive(Default)]
pub struct Table {
    objects: FxHashMap<Handle, Object>,
    owned_mutexes: FxHashSet<Handle>,
    last_handle: Handle,
}

pub fn table() -> MutexGuard<'static, Table> {
    static TABLE: LazyLock<Mutex<Table>> = LazyLock::new(Mutex::default);
    TABLE.lock()
}

fn identity(parker: &Arc<Parker>) -> usize {
    Arc::as_ptr(parker) as usize
}

impl Kind {
    pub fn mutex(file: Option<Arc<SharedFile>>) -> Kind {
        Kind::Mutex(Ownership { file, ..Ownership::default() })
    }

    fn is_available(&self, thread: usize) -> bool {
        match self {
            Kind::Event { is_set, .. } => *is_set,
            Kind::Semaphore { count, .. } => *count > 0,
            Kind::Mutex(mutex) => mutex.owner == 0 || mutex.owner == thread,
        }
    }
}

impl Table {
    pub fn create(&mut self, kind: Kind) -> Handle {
        self.last_handle += 4;
        self.objects.insert(self.last_handle, Object { kind, opens: 1, waits: VecDeque::new() });
        self.last_handle
    }

    /// Opens again the named mutex whose file passes the test.
    pub fn reopen(&mut self, is_wanted: impl Fn(&SharedFile) -> bool) -> Option<Handle> {
        let handle = *self.objects.keys().find(|&&handle| self.file(handle).is_some_and(|file| is_wanted(&file)))?;
        self.objects.get_mut(&handle)?.opens += 1;
        Some(handle)
    }

    /// Returns the object if nothing needs it any longer, to be dropped outside the lock.
    pub fn close(&mut self, handle: Handle) -> Result<Option<Kind>, Refusal> {
        let object = self.objects.get_mut(&handle).ok_or(Refusal::InvalidHandle)?;
        object.opens = object.opens.checked_sub(1).ok_or(Refusal::InvalidHandle)?;
        Ok(self.remove_if_unused(handle))
    }

    /// A thread that closes the last handle of a named mutex that it owns abandons it.
    pub fn close_as(&mut self, handle: Handle, thread: &Arc<Parker>) -> Result<Option<Kind>, Refusal> {
        if let Some(Object { kind: Kind::Mutex(mutex), opens: 1, .. }) = self.objects.get(&handle)
            && mutex.file.is_some()
            && mutex.owner == identity(thread)
        {
            self.disown(handle, true);
        }
        self.close(handle)
    }

    /// Only its owner can unlock a named mutex, so that lasts for as long as it has one.
    fn remove_if_unused(&mut self, handle: Handle) -> Option<Kind> {
        let object = self.objects.get(&handle)?;
        let is_held = matches!(&object.kind, Kind::Mutex(mutex) if mutex.file.is_some() && mutex.owner != 0);
        if object.opens != 0 || is_held {
            return None;
        }
        self.owned_mutexes.remove(&handle);
        self.objects.remove(&handle).map(|object| object.kind)
    }

    pub fn contains(&self, handle: Handle) -> bool {
        self.objects.contains_key(&handle)
    }

    pub fn file(&self, handle: Handle) -> Option<Arc<SharedFile>> {
        let Kind::Mutex(mutex) = &self.objects.get(&handle)?.kind else { return None };
        mutex.file.clone()
    }

    fn kind(&mut self, handle: Handle) -> Result<&mut Kind, Refusal> {
        self.objects.get_mut(&handle).map(|object| &mut object.kind).ok_or(Refusal::InvalidHandle)
    }

    pub fn set_event(&mut self, handle: Handle, value: bool) -> Result<(), Refusal> {
        let Kind::Event { is_set, .. } = self.kind(handle)? else { return Err(Refusal::InvalidHandle) };
        *is_set = value;
        self.complete_waits(handle);
        Ok(())
    }

    /// Returns the count before.
    pub fn release_semaphore(&mut self, handle: Handle, posts: i32) -> Result<i32, Refusal> {
        let Kind::Semaphore { count, maximum } = self.kind(handle)? else { return Err(Refusal::InvalidHandle) };
        let before = *count;
        *count = before.checked_add(posts).filter(|after| after <= maximum).ok_or(Refusal::TooManyPosts)?;
        self.complete_waits(handle);
        Ok(before)
    }

    pub fn release_mutex(&mut self, handle: Handle, thread: &Arc<Parker>) -> Result<(), Refusal> {
        let Kind::Mutex(mutex) = self.kind(handle)? else { return Err(Refusal::InvalidHandle) };
        if mutex.owner != identity(thread) {
            return Err(Refusal::NotOwner);
        }
        mutex.depth -= 1;
        if mutex.depth == 0 {
            self.disown(handle, false);
        }
        Ok(())
    }

    fn disown(&mut self, handle: Handle, is_abandoned: bool) {
        if let Ok(Kind::Mutex(mutex)) = self.kind(handle) {
            (mutex.owner, mutex.depth) = (0, 0);
            match &mutex.file {
                Some(file) => file.mutex().unlock(is_abandoned),
                None => mutex.is_abandoned = is_abandoned,
            }
        }
        self.owned_mutexes.remove(&handle);
        self.complete_waits(handle);
    }

    /// Signals an object of any kind.
    pub fn signal(&mut self, handle: Handle, thread: &Arc<Parker>) -> Result<(), Refusal> {
        match self.kind(handle)? {
            Kind::Event { .. } => self.set_event(handle, true),
            Kind::Semaphore { .. } => self.release_semaphore(handle, 1).map(drop),
            Kind::Mutex(_) => self.release_mutex(handle, thread),
        }
    }

    /// Takes an available object. Returns whether it had been abandoned.
    fn take(&mut self, handle: Handle, thread: usize) -> bool {
        match self.objects.get_mut(&handle).map(|object| &mut object.kind) {
            Some(Kind::Event { is_set, is_manual }) => *is_set = *is_manual,
            Some(Kind::Semaphore { count, .. }) => *count -= 1,
            Some(Kind::Mutex(mutex)) => {
                (mutex.owner, mutex.depth) = (thread, mutex.depth + 1);
                self.owned_mutexes.insert(handle);
                return std::mem::take(&mut mutex.is_abandoned);
            }
            None => {}
        }
        false
    }

    pub fn try_acquire(&mut self, handles: &[Handle], mode: Mode, thread: &Arc<Parker>) -> Option<Acquired> {
        let thread = identity(thread);
        let is_available = |handle| self.objects.get(handle).is_some_and(|object| object.kind.is_available(thread));
        if mode != Mode::All {
            let index = handles.iter().position(is_available)?;
            return Some(Acquired { index, was_abandoned: self.take(handles[index], thread) });
        }
        handles.iter().all(is_available).then(|| {
            let was_abandoned = handles.iter().fold(false, |any, &handle| self.take(handle, thread) | any);
            Acquired { index: 0, was_abandoned }
        })
    }

    fn complete_waits(&mut self, handle: Handle) {
        let mut position = 0;
        while let Some(object) = self.objects.get(&handle).filter(|object| object.kind.is_available(0))
            && let Some(wait) = object.waits.get(position).cloned()
        {
            match self.try_acquire(&wait.handles, wait.mode, &wait.parker) {
                Some(acquired) => {
                    self.withdraw(&wait);
                    wait.result.get_or_init(|| acquired);
                    wait.parker.wake();
                }
                None => position += 1,
            }
        }
    }

    fn withdraw(&mut self, wait: &Arc<Wait>) {
        for handle in &wait.handles {
            if let Some(Object { waits, .. }) = self.objects.get_mut(handle) {
                waits.iter().position(|other| Arc::ptr_eq(other, wait)).and_then(|position| waits.remove(position));
            }
        }
    }
}

/// Waits for objects of the table, which it unlocks. Returns `None` if time ran out.
pub fn wait(
    cx: &Thread,
    mut locked: MutexGuard<Table>,
    handles: &[Handle],
    mode: Mode,
    patience: Patience,
) -> Result<Option<Acquired>, Interrupted> {
    let parker = parker(cx);
    parker.check(patience)?;
    let acquired = locked.try_acquire(handles, mode, parker);
    if acquired.is_some() || patience.is_exhausted() {
        return Ok(acquired);
    }
    let wait = Arc::new(Wait { handles: handles.to_vec(), mode, parker: parker.clone(), result: OnceLock::new() });
    for handle in handles {
        match locked.objects.get_mut(handle) {
            Some(object) if mode == Mode::Prioritized => object.waits.push_front(wait.clone()),
            Some(object) => object.waits.push_back(wait.clone()),
            None => {}
        }
    }
    drop(locked);
    let outcome = parker.wait(cx, patience, || wait.result.get().is_some());
    if wait.result.get().is_none() {
        table().withdraw(&wait);
    }
    match (wait.result.get(), outcome) {
        (None, outcome) => outcome.map(|_| None),
        (Some(&acquired), outcome) => {
            if let Err(Interrupted::ByProgram) = outcome {
                // The objects have been taken, so the interruption is left for the next wait.
                parker.interrupt();
            }
            Ok(Some(acquired))
        }
    }
}

pub fn abandon_mutexes(thread: &Arc<Parker>) {
    let mut table = table();
    let is_held =
        |handle: &Handle| matches!(&table.objects[handle].kind, Kind::Mutex(mutex) if mutex.owner == identity(thread));
    let mut unused = Vec::new();
    for handle in Vec::from_iter(table.owned_mutexes.iter().copied().filter(is_held)) {
        table.disown(handle, true);
        unused.extend(table.remove_if_unused(handle));
    }
    // Closing a file may wait for another process.
    drop(table);
}
