//! `System.Threading.Thread`.

use std::cell::OnceCell;
use std::io;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use claret_vm::{Argument, Arguments, ManagedId, Stage};
use parking_lot::{Condvar, Mutex};

use super::parker::{Parker, Patience};
use super::pumping::waiter;
use super::waitable;
use crate::gc::Weak;
use crate::prelude::*;

const MAIN_THREAD_ID: u32 = 1;
const NORMAL_PRIORITY: i32 = 2;

/// The number of running foreground threads that have a `Thread` object.
static FOREGROUND: Mutex<usize> = Mutex::new(0);
static FOREGROUND_CHANGED: Condvar = Condvar::new();

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Phase {
    #[default]
    Unstarted,
    Running,
    Stopped,
}

#[derive(Default)]
struct Status {
    phase: Phase,
    is_background: bool,
    /// Known only while the thread runs.
    os_id: Option<u32>,
    joiners: Vec<Arc<Parker>>,
    is_aborted: bool,
    /// What was passed to `Abort`.
    abort_state: Option<Root>,
}

/// The runtime's half of a `Thread` object, which owns one count of it until it is finalized.
pub struct Record {
    pub(super) number: u32,
    /// Threads that attached by themselves own their numbers.
    id: Option<ManagedId>,
    object: Weak,
    parker: Arc<Parker>,
    status: Mutex<Status>,
}

impl Record {
    fn attach(object: Obj, number: u32, id: Option<ManagedId>, parker: Arc<Parker>) -> Arc<Record> {
        let record = Arc::new(Record { number, id, object: Weak::new(object), parker, status: Mutex::default() });
        known::Thread::_DONT_USE_InternalThread.set(object, Arc::into_raw(record.clone()) as usize);
        known::Thread::_managedThreadId.set(object, number);
        known::Thread::_priority.set(object, NORMAL_PRIORITY);
        record
    }

    /// Every change of phase or kind goes through here, to keep the count of foreground threads.
    fn update<R>(&self, change: impl FnOnce(&mut Status) -> R) -> R {
        let counts = |status: &Status| usize::from(status.phase == Phase::Running && !status.is_background);
        let mut status = self.status.lock();
        let before = counts(&status);
        let result = change(&mut status);
        let mut foreground = FOREGROUND.lock();
        *foreground = *foreground + counts(&status) - before;
        FOREGROUND_CHANGED.notify_all();
        result
    }

    /// Returns whether the thread is running, and so has to be told.
    pub(super) fn note_abort(&self, state: Option<Obj>) -> bool {
        let mut status = self.status.lock();
        if status.phase != Phase::Stopped && !status.is_aborted {
            (status.is_aborted, status.abort_state) = (true, state.map(Root::new));
        }
        status.phase == Phase::Running
    }

    pub(super) fn forget_abort(&self) {
        let mut status = self.status.lock();
        (status.is_aborted, status.abort_state) = (false, None);
    }

    pub(super) fn abort_state(&self) -> Option<Obj> {
        self.status.lock().abort_state.as_ref().map(Root::get)
    }

    fn stop(&self) {
        self.update(|status| {
            (status.phase, status.os_id, status.abort_state) = (Phase::Stopped, None, None);
            status.joiners.drain(..).for_each(|joiner| joiner.wake());
        });
    }
}

/// A `ThreadHandle`.
pub(super) struct Handle(pub(super) Arc<Record>);

impl Handle {
    /// # Safety
    /// `address` must be what an object that has not been finalized holds.
    unsafe fn from_address(address: usize) -> Handle {
        // SAFETY: the object owns a count.
        unsafe {
            Arc::increment_strong_count(address as *const Record);
            Handle(Arc::from_raw(address as *const Record))
        }
    }

    pub(super) fn of(object: Option<Obj>) -> Throws<Handle> {
        match object.map_or(0, |object| known::Thread::_DONT_USE_InternalThread.get(object)) {
            0 => Err(state_error("Argument_InvalidHandle")),
            // SAFETY: finalization clears the field.
            address => Ok(unsafe { Handle::from_address(address) }),
        }
    }
}

impl Argument for Handle {
    fn take(arguments: &mut Arguments) -> Handle {
        // SAFETY: CoreLib has checked it, and keeps the object alive.
        unsafe { Handle::from_address(arguments.take()) }
    }
}

fn state_error(key: &str) -> Thrown {
    resource_exception(&known::ThreadStateException, key, &[])
}

/// What each attached thread has. Both parts are made at first use.
#[derive(Default)]
struct Local {
    parker: OnceCell<Arc<Parker>>,
    identity: OnceCell<(Root, Arc<Record>)>,
}

pub fn parker(cx: &Thread) -> &Arc<Parker> {
    cx.local::<Local>().parker.get_or_init(Arc::default)
}

/// Ends the wait of a stopped thread, if that is to be aborted.
pub fn nudge(thread: &Thread) {
    thread.local::<Local>().parker.get().into_iter().for_each(|parker| parker.nudge());
}

pub fn sleep_for(cx: &Thread, time: Duration) -> Throws<()> {
    Ok(parker(cx).sleep(cx, Patience::milliseconds(time.as_millis() as i32))?)
}

/// What a thread had in those fields. Every call from a host passes here, and they are nearly always null.
pub struct SuspendedFlow {
    thread: Option<Obj>,
    values: [Option<Obj>; 2],
}

#[inline]
fn own_object(cx: &Thread) -> Option<Obj> {
    cx.local::<Local>().identity.get().map(|(object, _)| object.get())
}

pub(super) fn own_record(cx: &Thread) -> Option<&Record> {
    cx.local::<Local>().identity.get().map(|(_, record)| &**record)
}

pub(super) fn synchronization_context(cx: &Thread) -> Option<Obj> {
    known::Thread::_synchronizationContext.get(own_object(cx)?)
}

#[inline(always)]
fn exchange(field: &CoreField<Reference>, thread: Option<Obj>, value: Option<Obj>) -> Option<Obj> {
    let old = field.get(thread?);
    if old != value {
        field.set(thread?, value);
    }
    old
}

#[inline(always)]
pub fn suspend_flow(cx: &Thread) -> SuspendedFlow {
    let thread = own_object(cx);
    SuspendedFlow {
        thread,
        values: [
            exchange(&known::Thread::_executionContext, thread, None),
            exchange(&known::Thread::_synchronizationContext, thread, None),
        ],
    }
}

#[inline(always)]
pub fn restore_flow(cx: &Thread, flow: SuspendedFlow) {
    let thread = flow.thread.or_else(|| own_object(cx));
    exchange(&known::Thread::_executionContext, thread, flow.values[0]);
    exchange(&known::Thread::_synchronizationContext, thread, flow.values[1]);
}

/// What the program's settings say, or else the size of the main thread's stack, as in the C library.
static DEFAULT_STACK_SIZE: LazyLock<usize> = LazyLock::new(|| {
    // A bad setting is refused before the runtime starts.
    if let Ok(Some(size)) = crate::app().default_stack_size() {
        return size;
    }
    match claret_sys::limits::stack_size() {
        usize::MAX => 8 << 20,
        limit => limit,
    }
});

/// Runs `work` on a new managed thread. A stack size of 0 is the default.
pub fn spawn(
    name: &str,
    stack_size: usize,
    record: Option<Arc<Record>>,
    work: impl FnOnce(&Thread) + Send + 'static,
) -> io::Result<()> {
    const MIN_STACK_SIZE: usize = 256 << 10;
    let stack_size = if stack_size == 0 { *DEFAULT_STACK_SIZE } else { stack_size };
    let mut builder = std::thread::Builder::new().stack_size(Thread::stack_size_for(stack_size.max(MIN_STACK_SIZE)));
    if !name.is_empty() {
        builder = builder.name(name.replace('\0', " "));
    }
    let run = move || {
        if let Err(error) = Thread::enter(record.as_ref().and_then(|record| record.id.as_ref()), work) {
            eprintln!("Fatal error: cannot start a thread: {error}.");
            claret_sys::termination::abort();
        }
        Thread::detach();
    };
    builder.spawn(run).map(drop)
}

pub fn thread_ending(cx: &Thread) {
    let local = cx.local::<Local>();
    if let Some(parker) = local.parker.get() {
        waitable::abandon_mutexes(parker);
    }
    if let Some((object, record)) = local.identity.get() {
        known::Thread::_isDead.set(object.get(), true);
        record.stop();
    }
}

/// Returns when no foreground thread but this one is left. To the others, this one has then stopped.
pub fn wait_for_foreground_threads(cx: &Thread) {
    if let Some((_, record)) = cx.local::<Local>().identity.get() {
        record.stop();
    }
    cx.blocking(|| FOREGROUND_CHANGED.wait_while(&mut FOREGROUND.lock(), |count| *count != 0));
}

#[qcall("ThreadNative_Initialize")]
fn initialize(_: &Thread, object: ObjectOnStack) {
    let id = ManagedId::allocate();
    Record::attach(object.get().expect("it is `this`"), id.get(), Some(id), Arc::default());
}

#[fcall("Thread::InternalFinalize")]
fn finalize(_: &Thread, object: Obj) {
    let address = known::Thread::_DONT_USE_InternalThread.get(object);
    known::Thread::_DONT_USE_InternalThread.set(object, 0);
    if address != 0 {
        // SAFETY: this is the object's own count, and the field no longer holds it.
        drop(unsafe { Arc::from_raw(address as *const Record) });
    }
}

#[qcall("ThreadNative_GetCurrentThread")]
fn current(cx: &Thread, result: ObjectOnStack) -> Throws<()> {
    let identity = &cx.local::<Local>().identity;
    if identity.get().is_none() {
        let object = cx.in_default_domain(|| cx.new_object(known::Thread.handle()))?;
        let record = Record::attach(object, cx.managed_id(), None, parker(cx).clone());
        let is_background = cx.managed_id() != MAIN_THREAD_ID;
        let os_id = Some(claret_sys::thread::id());
        record.update(|status| *status = Status { phase: Phase::Running, is_background, os_id, ..Status::default() });
        identity.get_or_init(|| (Root::new(object), record));
    }
    result.set(identity.get().map(|(object, _)| object.get()));
    Ok(())
}

/// It throws what CoreLib would wrap in a `ThreadStartException`.
#[qcall("ThreadNative_Start@11")]
fn try_start(
    cx: &Thread,
    thread: Handle,
    stack_size: u32,
    priority: i32,
    is_pooled: bool,
    name: Terminated<u16>,
    _: ObjectOnStack,
) -> Throws<bool> {
    start(cx, thread, stack_size, priority, is_pooled, name).map(|()| true)
}

#[qcall("ThreadNative_Start@10")]
fn start(
    cx: &Thread,
    Handle(record): Handle,
    stack_size: u32,
    _priority: i32,
    _: bool,
    name: Terminated<u16>,
) -> Throws<()> {
    // CoreLib holds the object's lock, so no other thread is starting it.
    if record.status.lock().phase != Phase::Unstarted {
        return Err(exception(&known::ThreadStateException, "Thread is running or terminated; it cannot restart."));
    }
    if record.status.lock().is_aborted {
        return Err(exception(&known::ThreadStateException, "Thread was aborted before it was started."));
    }
    record.update(|status| status.phase = Phase::Running);
    let identity = (Root::new(record.object.get(cx).expect("the caller holds it")), record.clone());
    let domain = cx.domain().clone();
    let run = move |cx: &Thread| {
        let local = cx.local::<Local>();
        let (object, record) = local.identity.get_or_init(|| identity);
        local.parker.get_or_init(|| record.parker.clone());
        record.status.lock().os_id = Some(claret_sys::thread::id());
        // An abort that came before the thread had attached could not find it.
        if record.status.lock().is_aborted {
            return;
        }
        _ = cx.visit(
            &domain,
            |stage| stage == Stage::Open,
            || match (version(), &object.get()) {
                (Version::Net10, &object) => cx.call_root(net10::Thread::StartCallback.get(), &[object.into()]),
                (Version::Net11, place) => {
                    cx.call_root(net11::Thread::StartCallback.get(), &[(&raw const *place as usize).into()])
                }
            },
        );
    };
    let name = name.text().unwrap_or_default();
    spawn(&name, stack_size as usize, Some(record.clone()), run).map_err(|_| {
        record.update(|status| status.phase = Phase::Unstarted);
        Fault::OutOfMemory.into()
    })
}

#[qcall("ThreadNative_Join")]
fn join_by_handle(cx: &Thread, object: ObjectOnStack, timeout: i32) -> Throws<bool> {
    join(cx, object.get(), timeout)
}

#[fcall("Thread::JoinInternal@11")]
fn join(cx: &Thread, object: Option<Obj>, timeout: i32) -> Throws<bool> {
    let (Handle(record), parker) = (Handle::of(object)?, &waiter(cx));
    let phase = || record.status.lock().phase;
    match phase() {
        Phase::Unstarted => {
            return Err(exception(&known::ThreadStateException, "Thread has not been started."));
        }
        Phase::Stopped => return Ok(true),
        Phase::Running => record.status.lock().joiners.push(parker.clone()),
    }
    let outcome = parker.wait(cx, Patience::milliseconds(timeout), || phase() == Phase::Stopped);
    record.status.lock().joiners.retain(|joiner| !Arc::ptr_eq(joiner, parker));
    Ok(outcome?)
}

/// Those that join it are woken when it has really ended.
#[leaf("Thread::SetJoinHandle@11")]
extern "C" fn leave_joiners() {}

#[qcall("ThreadNative_Sleep", "Thread::SleepInternal@11")]
fn sleep(cx: &Thread, timeout: i32) -> Throws<()> {
    if timeout == 0 {
        super::idle(cx, std::thread::yield_now);
    }
    // SAFETY: it has no object.
    Ok(unsafe { cx.bare_while_parked(|| parker(cx).sleep(cx, Patience::milliseconds(timeout))) }?)
}

#[qcall("ThreadNative_Interrupt")]
fn interrupt(_: &Thread, Handle(record): Handle) {
    record.parker.interrupt();
}

#[fcall("Thread::Interrupt@11")]
fn interrupt_object(cx: &Thread, object: Obj) -> Throws<()> {
    Handle::of(Some(object)).map(|thread| interrupt(cx, thread))
}

/// Returns a `ThreadState`.
#[qcall("ThreadNative_GetThreadState")]
fn state(_: &Thread, Handle(record): Handle) -> i32 {
    const BACKGROUND: i32 = 4;
    const UNSTARTED: i32 = 8;
    const STOPPED: i32 = 16;
    const WAITING: i32 = 32;
    const ABORT_REQUESTED: i32 = 128;
    const ABORTED: i32 = 256;
    let status = record.status.lock();
    let kind = if status.is_background { BACKGROUND } else { 0 };
    let abort = if status.is_aborted { ABORT_REQUESTED } else { 0 };
    match status.phase {
        Phase::Unstarted if status.is_aborted => kind | UNSTARTED | ABORTED,
        Phase::Unstarted => kind | UNSTARTED,
        Phase::Running if record.parker.is_asleep() => kind | abort | WAITING,
        Phase::Running => kind | abort,
        Phase::Stopped => abort | STOPPED,
    }
}

#[qcall("ThreadNative_GetIsBackground")]
fn is_background(_: &Thread, Handle(record): Handle) -> bool {
    record.status.lock().is_background
}

#[qcall("ThreadNative_SetIsBackground")]
fn set_background(_: &Thread, Handle(record): Handle, is_background: bool) {
    record.update(|status| status.is_background = is_background);
}

/// The default scheduler of Linux has no priorities to give.
#[qcall("ThreadNative_SetPriority")]
fn set_priority(_: &Thread, object: ObjectOnStack, priority: i32) -> Throws<()> {
    let object = object.get().expect("it is `this`");
    if known::Thread::_isDead.get(object) {
        return Err(state_error("ThreadState_Dead_Priority"));
    }
    if !(0..=2 * NORMAL_PRIORITY).contains(&priority) {
        return Err(resource_exception(&known::ArgumentOutOfRangeException, "Argument_InvalidFlag", &[]));
    }
    known::Thread::_priority.set(object, priority);
    Ok(())
}

#[qcall("ThreadNative_InformThreadNameChange")]
fn rename(_: &Thread, Handle(record): Handle, name: Buffer<u16>) {
    // The first thread's name is the process's.
    if let Some(os_id) = record.status.lock().os_id.filter(|&id| id != std::process::id()) {
        // Only debuggers and `ps` see this name, so failure does not matter.
        let name = String::from_utf16_lossy(&name.to_vec());
        let _ = std::fs::write(format!("/proc/self/task/{os_id}/comm"), name);
    }
}

#[qcall("ThreadNative_GetCurrentOSThreadId")]
fn current_os_id(_: &Thread) -> u64 {
    claret_sys::thread::id().into()
}

/// For a call through a delegate or reflection. Direct calls are expanded.
#[leaf(
    "Environment::get_CurrentManagedThreadId",
    "ManagedThreadId::get_Current@11",
    "ManagedThreadId::get_CurrentManagedThreadIdUnchecked@11"
)]
pub extern "C" fn current_id() -> u32 {
    Thread::with_current(Thread::managed_id)
}
