//! What is particular to the processor.

#[cfg_attr(target_arch = "aarch64", path = "processor/arm64.rs")]
#[cfg_attr(target_arch = "x86_64", path = "processor/x86.rs")]
mod target;

pub(crate) use target::flush_instructions;
pub use target::prefetch;

/// As runtime identifiers have it.
pub const ARCHITECTURE: &str = if cfg!(target_arch = "aarch64") { "arm64" } else { "x64" };

/// The state of a thread that a signal interrupted.
pub struct Interrupted<'a>(pub(crate) &'a mut libc::ucontext_t);

/// By a system call's number and its second and third arguments.
fn is_long_wait(number: i64, second: u64, third: u64) -> bool {
    use libc::*;
    if number == SYS_futex {
        return (second as i32 & FUTEX_CMD_MASK, third as u32) != (FUTEX_WAIT, 2);
    }
    [SYS_read, SYS_pread64, SYS_write, SYS_accept4, SYS_recvfrom, SYS_recvmsg, SYS_wait4, SYS_waitid].contains(&number)
}
