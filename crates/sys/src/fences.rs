//! Fences whose cost falls on the side that runs seldom.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, compiler_fence, fence};

/// On arm64 the other threads must also drop the instructions that they have fetched.
#[cfg(target_arch = "aarch64")]
const REGISTER_AND_FENCE: [libc::c_int; 2] =
    [libc::MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED_SYNC_CORE, libc::MEMBARRIER_CMD_PRIVATE_EXPEDITED_SYNC_CORE];
#[cfg(target_arch = "x86_64")]
const REGISTER_AND_FENCE: [libc::c_int; 2] =
    [libc::MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED, libc::MEMBARRIER_CMD_PRIVATE_EXPEDITED];

static FENCES_OTHERS: AtomicBool = AtomicBool::new(false);

fn membarrier(command: libc::c_int) -> bool {
    // SAFETY: it touches no memory.
    unsafe { libc::syscall(libc::SYS_membarrier, command, 0, 0) == 0 }
}

/// Call it before any thread attaches. It is quickest while the process has only one.
pub fn prepare_fences() {
    FENCES_OTHERS.store(membarrier(REGISTER_AND_FENCE[0]), Relaxed);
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
    assert!(!fences_others() || membarrier(REGISTER_AND_FENCE[1]), "the process has registered");
}

/// Goes between writing code, or a word that code reads at a fixed address, and letting other threads find that code. A
/// jump orders nothing on arm64, so without it a thread could run the code with what it had read too early.
#[inline]
pub fn before_publishing_code() {
    if cfg!(target_arch = "aarch64") {
        heavy_fence();
    }
}
