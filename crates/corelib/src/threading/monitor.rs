//! `System.Threading.Monitor`.
//!
//! An object's lock word is 0, or a thin lock (the owner's id and its depth), or the index of a [`Monitor`].
//! Any thread may inflate a thin lock, so even its owner changes it only by compare-and-swap. An object keeps
//! its monitor until it dies.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering::*};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;

use super::parker::{Interrupted, Parker, Patience};
use super::pumping::waiter;
use super::thread::{current_id, parker};
use crate::gc::Weak;
use crate::prelude::*;

const INFLATED: u32 = 1 << 31;
/// One more entry by the owner of a thin lock. The bits below are the owner's id.
const REENTRY: u32 = 1 << 20;
const OWNER: u32 = REENTRY - 1;

static CONTENTIONS: AtomicU64 = AtomicU64::new(0);

#[derive(Default)]
struct Queues {
    entering: VecDeque<Arc<Parker>>,
    waiting: VecDeque<Arc<Parker>>,
}

#[derive(Default)]
#[repr(align(64))]
struct Monitor {
    owner: AtomicU32,
    /// Entries beyond the first. Only the owner uses it.
    reentries: AtomicU32,
    /// The next exit must wake the first entering thread. That one sets it again before it sleeps or leaves
    /// the queue, so at most one is being woken at a time.
    must_wake: AtomicBool,
    queues: Mutex<Queues>,
}

/// Chunk `n` holds `2^n` monitors, and index `i` is in chunk `log2(i)`. Index 0 is unused.
static CHUNKS: [OnceLock<Box<[Monitor]>>; 31] = [const { OnceLock::new() }; 31];

struct Table {
    used: Vec<(u32, Weak)>,
    free: Vec<u32>,
    chunks: usize,
}

static TABLE: Mutex<Table> = Mutex::new(Table { used: Vec::new(), free: Vec::new(), chunks: 0 });

impl Table {
    fn allocate(&mut self, cx: &Thread) -> u32 {
        if self.free.is_empty() {
            let dead = self.used.extract_if(.., |(_, object)| object.get(cx).is_none());
            self.free.extend(dead.map(|(index, _)| index));
            // Growing unless half were free keeps the cost of these sweeps constant for each monitor.
            if self.free.len() <= self.used.len() {
                let size = 1u32 << self.chunks;
                CHUNKS[self.chunks].get_or_init(|| (0..size).map(|_| Monitor::default()).collect());
                self.free.extend(size..2 * size);
                self.chunks += 1;
            }
        }
        self.free.pop().expect("the table has grown")
    }
}

#[inline]
fn monitor(word: u32) -> &'static Monitor {
    let index = word & !INFLATED;
    let chunk = index.ilog2();
    &CHUNKS[chunk as usize].get().expect("the index was allocated")[(index - (1 << chunk)) as usize]
}

fn inflate(cx: &Thread, object: Obj) -> &'static Monitor {
    let word = object.lock_word();
    if word.load(Acquire) & INFLATED == 0 {
        let mut table = TABLE.lock();
        // Only the holder of the table inflates, so this answer stands.
        if word.load(Acquire) & INFLATED == 0 {
            let index = table.allocate(cx);
            table.used.push((index, Weak::new(object)));
            let _ = word.fetch_update(AcqRel, Acquire, |thin| {
                monitor(index).owner.store(thin & OWNER, Relaxed);
                monitor(index).reentries.store(thin / REENTRY, Relaxed);
                Some(INFLATED | index)
            });
        }
    }
    monitor(word.load(Acquire))
}

pub struct LockState {
    /// `None` for a thin lock.
    pub index: Option<u32>,
    /// A managed thread's id, or 0.
    pub owner: u32,
    pub recursion: u32,
    pub entering: usize,
    pub waiting: usize,
}

/// `None` if the object is not locked and has no monitor.
pub fn lock_state(object: Obj) -> Option<LockState> {
    let word = Some(object.lock_word().load(Acquire)).filter(|&word| word != 0)?;
    if word & INFLATED == 0 {
        return Some(LockState {
            index: None,
            owner: word & OWNER,
            recursion: word / REENTRY + 1,
            entering: 0,
            waiting: 0,
        });
    }
    let monitor = monitor(word);
    let (owner, queues) = (monitor.owner.load(Relaxed), monitor.queues.lock());
    let recursion = if owner == 0 { 0 } else { monitor.reentries.load(Relaxed) + 1 };
    Some(LockState {
        index: Some(word & !INFLATED),
        owner,
        recursion,
        entering: queues.entering.len(),
        waiting: queues.waiting.len(),
    })
}

/// Tries for a few microseconds, which is less than it costs to sleep.
fn spin(mut attempt: impl FnMut() -> bool) -> bool {
    (0..8).any(|round| {
        (0..1 << round).for_each(|_| std::hint::spin_loop());
        attempt()
    })
}

impl Monitor {
    #[inline]
    fn try_enter(&self, id: u32) -> bool {
        match self.owner.load(SeqCst) {
            0 => self.owner.compare_exchange(0, id, SeqCst, SeqCst).is_ok(),
            owner if owner == id => {
                self.reentries.store(self.reentries.load(Relaxed) + 1, Relaxed);
                true
            }
            _ => false,
        }
    }

    /// Sleeps until the lock is taken. The thread must be in the entering queue, and leaves it.
    fn contend(&self, cx: &Thread, parker: &Arc<Parker>, patience: Patience) -> Result<bool, Interrupted> {
        let id = cx.managed_id();
        let outcome = parker.wait(cx, patience, || {
            self.try_enter(id) || spin(|| self.try_enter(id)) || {
                self.must_wake.swap(true, SeqCst);
                self.try_enter(id)
            }
        });
        let entering = &mut self.queues.lock().entering;
        remove(entering, parker);
        self.must_wake.swap(!entering.is_empty(), SeqCst);
        if !matches!(outcome, Ok(true)) {
            // This thread may have used up the wake-up that the lock's last exit gave.
            next_to_wake(entering).iter().for_each(|next| next.wake());
        }
        outcome
    }

    /// Returns whether the caller must then call [`Monitor::wake`].
    #[inline]
    fn release(&self) -> bool {
        // An exchange, here and in `contend`: QEMU on x86-64 lets a later load pass a plain store, however it is marked.
        self.owner.swap(0, SeqCst);
        self.must_wake.load(SeqCst)
    }

    fn wake(&self) {
        if self.must_wake.swap(false, SeqCst) {
            let next = next_to_wake(&self.queues.lock().entering);
            next.iter().for_each(|next| next.wake());
        }
    }

    /// A pulsed thread cannot run before the lock is free, so it only changes queues.
    fn pulse(&self, count: usize) {
        let Queues { entering, waiting } = &mut *self.queues.lock();
        for parker in waiting.drain(..count.min(waiting.len())) {
            parker.is_pulsed.store(true, SeqCst);
            entering.push_back(parker);
            self.must_wake.store(true, SeqCst);
        }
    }
}

/// Wakes the threads that are pumping, which may be busy for long, up to the first that is not. That one is
/// returned, to be woken once the queue is unlocked.
fn next_to_wake(entering: &VecDeque<Arc<Parker>>) -> Option<Arc<Parker>> {
    for parker in entering {
        if !parker.is_pumping() {
            return Some(parker.clone());
        }
        parker.wake();
    }
    None
}

fn remove(queue: &mut VecDeque<Arc<Parker>>, parker: &Arc<Parker>) {
    if let Some(position) = queue.iter().position(|queued| Arc::ptr_eq(queued, parker)) {
        queue.remove(position);
    }
}

/// Fails if another thread owns the lock, or if a thin lock cannot hold the new state.
#[inline]
fn try_enter(object: Obj, id: u32) -> bool {
    let word = object.lock_word();
    let seen = word.load(Acquire);
    let new = match seen {
        0 if id <= OWNER => id,
        INFLATED.. => return monitor(seen).try_enter(id),
        _ if seen & OWNER == id && seen + REENTRY < INFLATED => seen + REENTRY,
        _ => return false,
    };
    word.compare_exchange(seen, new, Acquire, Relaxed).is_ok()
}

fn is_owner(object: Obj, id: u32) -> bool {
    match object.lock_word().load(Acquire) {
        word @ INFLATED.. => monitor(word).owner.load(Relaxed) == id,
        thin => thin & OWNER == id,
    }
}

fn not_owner() -> Thrown {
    resource_exception(&known::SynchronizationLockException, "Arg_SynchronizationLockException", &[])
}

fn check_timeout(timeout: i32) -> Throws<()> {
    let key = "ArgumentOutOfRange_NeedNonNegOrNegative1";
    if timeout < -1 { Err(resource_exception(&known::ArgumentOutOfRangeException, key, &[])) } else { Ok(()) }
}

fn given(cx: &Thread, object: Option<Obj>) -> Throws<Obj> {
    let Some(object) = object else {
        return Err(Thrown(cx.construct(known::ArgumentNullException::new.get(), &[cx.new_string("obj")?.into()])?));
    };
    Ok(object)
}

fn owned(cx: &Thread, object: Option<Obj>) -> Throws<Obj> {
    Some(given(cx, object)?).filter(|&object| is_owner(object, cx.managed_id())).ok_or_else(not_owner)
}

#[leaf("Monitor::TryEnter_FastPath")]
extern "C" fn enter_fast(object: Obj) -> i32 {
    try_enter(object, current_id()).into()
}

/// Returns an `EnterHelperResult`.
#[leaf("Monitor::TryEnter_FastPath_WithTimeout")]
extern "C" fn try_enter_fast(object: Obj, _timeout: i32) -> i32 {
    const ENTERED: i32 = 1;
    const USE_SLOW_PATH: i32 = 2;
    if try_enter(object, current_id()) { ENTERED } else { USE_SLOW_PATH }
}

#[qcall("Monitor_Enter_Slowpath")]
fn enter_slowly(cx: &Thread, object: ObjectOnStack) -> Throws<()> {
    enter_within(cx, object.get(), -1).map(drop)
}

#[qcall("Monitor_TryEnter_Slowpath")]
fn try_enter_slowly(cx: &Thread, object: ObjectOnStack, timeout: i32) -> Throws<bool> {
    enter_within(cx, object.get(), timeout)
}

#[fcall("Monitor::Contend@11")]
fn contend(cx: &Thread, object: Option<Obj>) -> Throws<()> {
    enter_within(cx, object, -1).map(drop)
}

#[fcall("ObjectHeader::TryAcquireThinLock@11")]
fn enter_within(cx: &Thread, object: Option<Obj>, timeout: i32) -> Throws<bool> {
    check_timeout(timeout)?;
    let (object, id) = (given(cx, object)?, cx.managed_id());
    if try_enter(object, id) || timeout != 0 && spin(|| try_enter(object, id)) {
        return Ok(true);
    }
    let monitor = inflate(cx, object);
    let entered = monitor.try_enter(id);
    if entered || timeout == 0 {
        return Ok(entered);
    }
    CONTENTIONS.fetch_add(1, Relaxed);
    let waiter = waiter(cx);
    monitor.queues.lock().entering.push_back(waiter.clone());
    claret_vm::notify(|observer| observer.contending(cx, object, monitor.owner.load(Relaxed)));
    let began = std::time::Instant::now();
    let outcome = monitor.contend(cx, &waiter, Patience::milliseconds(timeout));
    claret_vm::notify(|observer| observer.contended(cx, began.elapsed()));
    Ok(outcome?)
}

/// What is left to do after the fast path of an exit. CoreLib only tests for 0.
const DONE: i32 = 0;
const WAKE: i32 = 1;
const NOT_OWNER: i32 = 2;

#[leaf("Monitor::Exit_FastPath")]
extern "C" fn exit_fast(object: Obj) -> i32 {
    let (word, id) = (object.lock_word(), current_id());
    let mut seen = word.load(Acquire);
    while seen < INFLATED {
        if seen & OWNER != id {
            return NOT_OWNER;
        }
        match word.compare_exchange(seen, seen.saturating_sub(REENTRY), Release, Acquire) {
            Ok(_) => return DONE,
            Err(inflated) => seen = inflated,
        }
    }
    let monitor = monitor(seen);
    if monitor.owner.load(Relaxed) != id {
        return NOT_OWNER;
    }
    match monitor.reentries.load(Relaxed) {
        0 if monitor.release() => return WAKE,
        0 => {}
        reentries => monitor.reentries.store(reentries - 1, Relaxed),
    }
    DONE
}

#[qcall("Monitor_Exit_Slowpath")]
fn exit_slowly(cx: &Thread, object: ObjectOnStack, action: i32) -> Throws<()> {
    finish_exit(cx, object.get(), action)
}

#[fcall("Monitor::FinishExit@11")]
fn finish_exit(cx: &Thread, object: Option<Obj>, action: i32) -> Throws<()> {
    inflate(cx, object.filter(|_| action == WAKE).ok_or_else(not_owner)?).wake();
    Ok(())
}

#[leaf("Monitor::IsEnteredNative")]
extern "C" fn is_entered(object: Obj) -> i32 {
    is_owner(object, current_id()).into()
}

#[fcall("ObjectHeader::IsAcquired@11")]
fn is_acquired(cx: &Thread, object: Option<Obj>) -> Throws<bool> {
    Ok(is_owner(given(cx, object)?, cx.managed_id()))
}

#[qcall("Monitor_Wait")]
fn wait_by_handle(cx: &Thread, object: ObjectOnStack, timeout: i32) -> Throws<bool> {
    wait(cx, object.get(), timeout)
}

#[fcall("Monitor::Wait@11")]
fn wait(cx: &Thread, object: Option<Obj>, timeout: i32) -> Throws<bool> {
    check_timeout(timeout)?;
    let (monitor, waiter) = (inflate(cx, owned(cx, object)?), waiter(cx));
    waiter.is_pulsed.store(false, SeqCst);
    monitor.queues.lock().waiting.push_back(waiter.clone());
    let reentries = monitor.reentries.swap(0, Relaxed);
    if monitor.release() {
        monitor.wake();
    }
    let outcome = waiter.wait(cx, Patience::milliseconds(timeout), || waiter.is_pulsed.load(SeqCst));
    let is_pulsed = {
        let queues = &mut *monitor.queues.lock();
        let is_pulsed = waiter.is_pulsed.load(SeqCst);
        if !is_pulsed {
            remove(&mut queues.waiting, &waiter);
            queues.entering.push_back(waiter.clone());
        }
        is_pulsed
    };
    monitor.contend(cx, &waiter, Patience::ENDLESS)?;
    monitor.reentries.store(reentries, Relaxed);
    match outcome {
        // A pulse must not be lost, so the interruption is left for the next wait.
        Err(Interrupted::ByProgram) if is_pulsed => parker(cx).interrupt(),
        outcome => _ = outcome?,
    }
    Ok(is_pulsed)
}

fn pulse(cx: &Thread, object: Option<Obj>, count: usize) -> Throws<()> {
    // Nothing waits on a thin lock.
    if let word @ INFLATED.. = owned(cx, object)?.lock_word().load(Acquire) {
        monitor(word).pulse(count);
    }
    Ok(())
}

#[qcall("Monitor_Pulse")]
fn pulse_one(cx: &Thread, object: ObjectOnStack) -> Throws<()> {
    pulse(cx, object.get(), 1)
}

#[qcall("Monitor_PulseAll")]
fn pulse_all(cx: &Thread, object: ObjectOnStack) -> Throws<()> {
    pulse(cx, object.get(), usize::MAX)
}

#[qcall("Monitor_GetLockContentionCount")]
fn contentions(_: &Thread) -> u64 {
    CONTENTIONS.load(Relaxed)
}

#[fcall("Monitor::Pulse@11")]
fn pulse_one_of(cx: &Thread, object: Option<Obj>) -> Throws<()> {
    pulse(cx, object, 1)
}

#[fcall("Monitor::PulseAll@11")]
fn pulse_all_of(cx: &Thread, object: Option<Obj>) -> Throws<()> {
    pulse(cx, object, usize::MAX)
}

#[fcall("Monitor::get_LockContentionCount@11")]
fn all_contentions(cx: &Thread) -> Throws<u64> {
    Ok(contentions(cx) + cx.call(net11::Lock::get_ContentionCount.get(), &[])?.usize() as u64)
}
