//! How a thread and a collector agree that the thread is stopped. `tests/models.rs` checks this very code.
//!
//! The collector raises the thread's stack limit and then reads its state. A thread that starts running says so and then
//! reads its limit. So one of the two always sees the other. The collector pays for the fence on both sides, since it
//! comes by far less often.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use claret_abi::ThreadContext;

use super::{AtomicU32, AtomicUsize, heavy_fence, light_fence};

#[derive(Clone, Copy)]
pub struct Handshake<'a> {
    pub state: &'a AtomicU32,
    pub limit: &'a AtomicUsize,
}

/// Each must then be waited for, until it [has stopped](Handshake::has_stopped).
pub fn ask_to_stop<'a>(threads: impl Iterator<Item = Handshake<'a>>) {
    for thread in threads {
        thread.limit.store(ThreadContext::STOP_REQUESTED, Relaxed);
    }
    heavy_fence();
}

impl Handshake<'_> {
    /// If so, the collector sees all that the thread has written.
    pub fn has_stopped(self) -> bool {
        self.state.load(Acquire) == ThreadContext::STOPPED
    }

    pub fn let_go(self, limit: usize) {
        self.limit.store(limit, Release);
    }

    #[inline]
    pub fn stop(self) {
        self.state.store(ThreadContext::STOPPED, Release);
    }

    /// The thread may touch the heap only once it has found that it [is not asked](Handshake::is_asked) to stop.
    #[inline]
    pub fn start(self) {
        self.state.store(ThreadContext::RUNNING, Relaxed);
        light_fence();
    }

    /// If not, the thread sees all that the last collection has written.
    #[inline]
    pub fn is_asked(self) -> bool {
        self.limit.load(Acquire) == ThreadContext::STOP_REQUESTED
    }
}
