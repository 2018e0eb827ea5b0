//! `System.Threading`: threads, monitors and wait handles. The thread pool and timers are managed code.

mod abort;
mod monitor;
mod named_mutex;
mod parker;
mod pumping;
mod thread;
mod wait_handles;
mod wait_subsystem;
mod waitable;

pub use abort::end_abort;
pub use monitor::{LockState, lock_state};
pub use thread::{nudge, restore_flow, sleep_for, spawn, suspend_flow, thread_ending, wait_for_foreground_threads};

use crate::prelude::*;

#[leaf("Thread::get_OptimalMaxSpinWaitsPerSpinIteration")]
extern "C" fn spins_per_iteration() -> i32 {
    7
}

/// For a native that holds no object. A pool thread that has run out of work spins in these for long on a busy machine, and what
/// that work left on its stack must not count.
fn idle(cx: &Thread, work: impl FnOnce()) {
    // SAFETY: each caller takes only numbers.
    unsafe { cx.bare(|| cx.blocking(work)) }
}

/// CoreLib asks for only a few microseconds at a time, unless the program calls `SpinWait` itself.
#[qcall("ThreadNative_SpinWait")]
fn spin(cx: &Thread, iterations: i32) {
    let spin = || (0..iterations).for_each(|_| std::hint::spin_loop());
    if iterations < 1024 { spin() } else { idle(cx, spin) }
}

#[qcall("ThreadNative_YieldThread")]
fn yield_thread(cx: &Thread) -> bool {
    idle(cx, std::thread::yield_now);
    true
}

/// Stops for a collection here and now, so that the caller has nothing left to do.
#[fcall("Thread::CatchAtSafePoint")]
fn must_poll(cx: &Thread) -> bool {
    cx.resume();
    false
}

#[qcall("ThreadNative_PollGC")]
fn poll(cx: &Thread) {
    cx.resume();
}

#[qcall("Interlocked_MemoryBarrierProcessWide")]
fn process_wide_barrier(cx: &Thread) {
    cx.synchronize_threads();
}
