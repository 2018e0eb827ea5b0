//! Stopping every thread for a collection.
//!
//! The collecting thread holds the world's lock, raises each stack limit, and waits until each thread is stopped.

mod handshake;

use std::sync::Once;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, AtomicUsize, Ordering::*};
use std::time::Duration;

use claret_abi::{AllocationBuffer, ThreadContext};
use claret_gc::{Collection, Extent, Mutator, Request, Roots, StackRoot};
use claret_sys::fences::{heavy_fence, light_fence};
use claret_sys::keeping_errno;
use handshake::Handshake;
use parking_lot::{Condvar, Mutex};

use crate::roots::Stops;
use crate::{Thread, arch, lifetimes, runtime, stack};

#[derive(Default)]
pub struct World {
    pub(crate) threads: Mutex<Threads>,
    collections: AtomicU64,
    /// A debugger has stopped the program. It changes only while the threads are locked.
    is_suspended: AtomicBool,
    resumed: Condvar,
}

/// The addresses of the attached threads' records.
#[derive(Clone, Default)]
pub(crate) struct Threads(Vec<usize>);

impl Threads {
    /// Other threads' unshared fields may be used only while those are stopped.
    pub(crate) fn iter(&self) -> impl Iterator<Item = &Thread> {
        // SAFETY: a thread removes itself, under the lock that guards this list, before it frees its record.
        self.0.iter().map(|&address| unsafe { &*(address as *const Thread) })
    }
}

impl World {
    /// The thread must be stopped, here and in `remove`.
    pub(crate) fn add(&self, thread: &Thread) {
        let mut threads = self.threads.lock();
        threads.0.push(thread as *const Thread as usize);
        thread.is_suspended.store(self.is_suspended.load(Relaxed) && !thread.is_hidden.load(Relaxed), Relaxed);
        thread.set_usual_limit();
    }

    pub(crate) fn remove(&self, thread: &Thread) {
        let mut threads = self.threads.lock();
        threads.0.retain(|&address| address != thread as *const Thread as usize);
        thread.each_residence(|residence, buffer| runtime().heap.retire(&residence.mutator, buffer));
    }

    pub(crate) fn stopped<R>(&self, work: impl FnOnce(&mut Threads) -> R) -> R {
        let mut threads = self.threads.lock();
        handshake::ask_to_stop(threads.iter().map(Thread::handshake));
        for thread in threads.iter() {
            for attempt in (0..).take_while(|_| !thread.handshake().has_stopped()) {
                match attempt {
                    0..200 => std::hint::spin_loop(),
                    200..400 => std::thread::yield_now(),
                    _ => std::thread::sleep(Duration::from_micros(50)),
                }
            }
        }
        let result = work(&mut threads);
        threads.iter().for_each(Thread::set_usual_limit);
        result
    }
}

impl Roots for Threads {
    fn mutators(&mut self, visit: &mut dyn FnMut(&Mutator, &AllocationBuffer)) {
        self.iter().for_each(|thread| thread.each_residence(|residence, buffer| visit(&residence.mutator, buffer)));
    }

    fn stacks(&mut self, visit: &mut dyn FnMut(StackRoot)) {
        let mut stops = Stops::default();
        self.iter().for_each(|thread| thread.stack_roots(&mut stops, visit));
    }
}

impl Thread {
    /// The threads must be locked.
    fn set_usual_limit(&self) {
        let limit = if self.is_suspended.load(Relaxed) {
            ThreadContext::STOP_REQUESTED
        } else if self.is_asked_to_abort.load(Relaxed) {
            ThreadContext::ABORT_REQUESTED
        } else {
            self.stack.start
        };
        self.handshake().let_go(limit);
    }

    /// Stops the program's other threads until it is called again with false. Collections go on meanwhile.
    pub fn suspend_others(&self, suspends: bool) {
        let world = &runtime().world;
        self.with_world_stopped(|threads| {
            world.is_suspended.store(suspends, Relaxed);
            for thread in threads {
                let is_exempt = thread.is_hidden.load(Relaxed) || std::ptr::eq(thread, self);
                thread.is_suspended.store(suspends && !is_exempt, Relaxed);
            }
        });
        world.resumed.notify_all();
    }

    /// Runs `work`, which must not touch the heap, without holding collections up. Use it for every wait.
    pub fn blocking<R>(&self, work: impl FnOnce() -> R) -> R {
        let result = self.stopped(work);
        self.resume();
        result
    }

    /// Leaves the thread running, but unaware of any request to stop.
    fn stopped<R, F: FnOnce() -> R>(&self, work: F) -> R {
        unsafe extern "C" fn run<R, F: FnOnce() -> R>(data: *mut (), sp: usize) {
            // SAFETY: `stopped` passes exactly this, and outlives the call.
            let (cx, work, result) = unsafe { &mut *data.cast::<(&Thread, Option<F>, Option<R>)>() };
            cx.context.stopped_sp.store(sp, Relaxed);
            cx.handshake().stop();
            *result = work.take().map(|work| work());
            cx.handshake().start();
        }
        let mut data = (self, Some(work), None::<R>);
        // SAFETY: `run` is instantiated for this `data`.
        unsafe { arch::with_registers_saved((&raw mut data).cast(), run::<R, F>) };
        data.2.expect("the work has run")
    }

    #[inline]
    fn handshake(&self) -> Handshake<'_> {
        Handshake { state: &self.context.state, limit: &self.context.stack_limit }
    }

    /// What a compiled prologue does: reports a stack overflow, or stops for a collection.
    #[inline]
    pub fn poll(&self) {
        let marker = 0u8;
        if (&raw const marker as usize) < self.context.stack_limit.load(Relaxed) {
            // A child domain has thrown by now, unless its stack is on loan.
            if self.stack_left() == 0 && self.domain().is_default() {
                stack::overflow(self);
            }
            self.resume();
        }
    }

    /// Waits out any collection that has begun.
    #[inline]
    pub fn resume(&self) {
        if self.handshake().is_asked() {
            self.wait_for_world();
        }
    }

    #[cold]
    fn wait_for_world(&self) {
        while self.handshake().is_asked() {
            let world = &runtime().world;
            let wait = || world.resumed.wait_while(&mut world.threads.lock(), |_| self.is_suspended.load(Relaxed));
            keeping_errno(|| self.stopped(wait));
        }
    }

    /// The reverse of [`Thread::blocking`]; it changes nothing for a thread that is running.
    #[inline(never)]
    pub(crate) fn running<R>(&self, work: impl FnOnce() -> R) -> R {
        if self.context.state.load(Relaxed) == ThreadContext::RUNNING {
            return work();
        }
        let stopped_sp = self.context.stopped_sp.load(Relaxed);
        self.handshake().start();
        self.resume();
        let result = work();
        self.context.stopped_sp.store(stopped_sp, Relaxed);
        self.handshake().stop();
        result
    }

    /// Makes every thread pass through a full memory barrier.
    pub fn synchronize_threads(&self) {
        self.with_world_stopped(|_| ());
    }

    /// Gives `work` every attached thread, this one included.
    pub(crate) fn with_world_stopped<R>(&self, work: impl FnOnce(&mut dyn Iterator<Item = &Thread>) -> R) -> R {
        self.blocking(|| runtime().world.stopped(|threads| work(&mut threads.iter())))
    }

    pub fn collect(&self, request: Request) {
        self.collect_unless_done(request, None);
    }

    /// The size of all the objects that there have ever been.
    pub fn allocated_by_all_threads(&self) -> u64 {
        self.blocking(|| runtime().world.stopped(|threads| runtime().heap.allocated_exactly(threads)))
    }

    /// The number of collections so far.
    pub(crate) fn epoch(&self) -> u64 {
        runtime().world.collections.load(Relaxed)
    }

    /// Threads that run out of space together need only one collection, so it is skipped if `epoch` has passed.
    pub(crate) fn collect_unless_done(&self, request: Request, epoch: Option<u64>) {
        let collect = |threads: &mut Threads| {
            if epoch.is_some_and(|epoch| epoch != self.epoch()) {
                return None;
            }
            let collected = Collected::now(threads, request);
            crate::notify(|observer| observer.collected(&collected.collection, request));
            Some(collected)
        };
        if let Some(collected) = self.blocking(|| runtime().world.stopped(collect)) {
            collected.follow_up();
        }
    }
}

/// A collection, and what is left to do once the threads run again.
pub(crate) struct Collected {
    collection: Collection,
    remains: lifetimes::Remains,
}

impl Collected {
    pub(crate) fn now(threads: &mut Threads, request: Request) -> Collected {
        runtime().world.collections.fetch_add(1, Relaxed);
        // SAFETY: only `World::stopped` gives the threads out, so each is stopped, with its registers on its stack.
        let collection = unsafe { runtime().heap.collect(request, threads) };
        let remains = (collection.extent != Extent::Minor).then(|| lifetimes::end_collected(threads.iter()));
        Collected { collection, remains: remains.unwrap_or_default() }
    }

    pub(crate) fn follow_up(self) {
        self.remains.free();
        if self.collection.finalizers_pending {
            runtime().library.finalizers_pending();
        }
        if self.collection.needs_thread {
            start_collectors_thread();
        }
    }
}

fn start_collectors_thread() {
    static STARTED: Once = Once::new();
    let serve = || {
        loop {
            // SAFETY: managed code and the runtime store only live objects.
            unsafe { runtime().heap.work_in_background() };
            // Marking has left addresses on this stack, which is about to be scanned.
            arch::scrub_stack();
            if Thread::enter_hidden(|cx| cx.collect_unless_done(Request::Due, Some(cx.epoch()))).is_err() {
                std::thread::sleep(Duration::from_millis(100));
            }
        }
    };
    // Without it, the marking is spread over the pauses.
    STARTED.call_once(|| _ = std::thread::Builder::new().name("Claret collector".into()).spawn(serve));
}

/// Called by [`arch::poll`]. Returns 0, or the address of a helper that throws.
pub(crate) extern "C" fn polled(cx: &Thread, frame: usize) -> usize {
    cx.context.exit_frame.set(frame);
    cx.is_at_poll.set(true);
    cx.resume();
    cx.is_at_poll.set(false);
    cx.returned_from_native(frame);
    cx.context.exit_frame.set(frame);
    keeping_errno(|| cx.interruption(frame)).map_or(0, crate::helper_entry)
}
