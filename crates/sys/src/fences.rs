//! Fences whose cost falls on the side that runs seldom.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, compiler_fence, fence};

static FENCES_OTHERS: AtomicBool = AtomicBool::new(false);

fn membarrier(command: libc::c_int) -> bool {
    // SAFETY: it touches no memory.
    unsafe { libc::syscall(libc::SYS_membarrier, command, 0, 0) == 0 }
}

/// Call it before any thread attaches. It is quickest while the process has only one.
pub fn prepare_fences() {
    FENCES_OTHERS.store(membarrier(libc::MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED), Relaxed);
}

/// Whether [`heavy_fence`] does the work of both sides.
#[inline]
pub fn fences_others() -> bool {
    FENCES_OTHERS.load(Relaxed)
}

/// With [`heavy_fence`] on another thread, this orders as a pair of full fences does.
#[inline]
pub fn light_fence() {
    if fences_others() { compiler_fence(SeqCst) } else { fence(SeqCst) }
}

pub fn heavy_fence() {
    fence(SeqCst);
    assert!(!fences_others() || membarrier(libc::MEMBARRIER_CMD_PRIVATE_EXPEDITED), "the process has registered");
}
