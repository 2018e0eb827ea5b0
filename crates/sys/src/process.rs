//! This process, and others.

use std::ffi::CStr;
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;

/// The effective user's number.
pub fn user() -> u32 {
    // SAFETY: it has no preconditions.
    unsafe { libc::geteuid() }
}

pub fn session() -> i32 {
    // SAFETY: it has no preconditions.
    unsafe { libc::getsid(0) }
}

/// Names the calling thread, and so the process if that is its first. Only 15 bytes are kept.
pub fn set_name(name: &CStr) {
    // SAFETY: it reads a C string.
    unsafe { libc::prctl(libc::PR_SET_NAME, name.as_ptr()) };
}

/// Has C's `exit` call it.
pub fn at_exit(hook: extern "C" fn()) {
    // SAFETY: it has no preconditions.
    unsafe { libc::atexit(hook) };
}

/// The process at the other end, if it is this user's.
pub fn own_peer(stream: &UnixStream) -> Option<u32> {
    let mut peer = libc::ucred { pid: 0, uid: u32::MAX, gid: 0 };
    let mut size = size_of::<libc::ucred>() as u32;
    // SAFETY: the option fills a record of this type and size.
    let status = unsafe {
        libc::getsockopt(stream.as_raw_fd(), libc::SOL_SOCKET, libc::SO_PEERCRED, (&raw mut peer).cast(), &mut size)
    };
    (status == 0 && peer.uid == user()).then_some(peer.pid as u32)
}

/// Makes a new process a background one: it keeps none of its parent's pipes open, and takes only a tenth of a
/// processor that another wants. With less, a program that is run in a loop would starve it.
/// It must have one thread, and have opened nothing itself.
pub fn leave_parent() {
    // SAFETY: nothing in this process owns the descriptors that it inherited. The rest take only numbers.
    unsafe {
        libc::setpriority(libc::PRIO_PROCESS, 0, 10);
        if libc::syscall(libc::SYS_close_range, 3, u32::MAX, 0) != 0 {
            for descriptor in 3..libc::sysconf(libc::_SC_OPEN_MAX).min(1 << 16) as i32 {
                libc::close(descriptor);
            }
        }
        libc::setrlimit(libc::RLIMIT_CORE, &libc::rlimit { rlim_cur: 0, rlim_max: 0 });
    }
}

/// Whether the other end has been closed.
pub fn has_hung_up(stream: &UnixStream) -> bool {
    let mut wanted = libc::pollfd { fd: stream.as_raw_fd(), events: 0, revents: 0 };
    // SAFETY: it writes only to that one record.
    unsafe { libc::poll(&mut wanted, 1, 0) > 0 }
}

/// When this process started, in the kernel's ticks since it booted.
pub fn start_time() -> std::io::Result<u64> {
    let status = std::fs::read("/proc/self/stat")?;
    // It is the 22nd field. The second is the name, which may hold anything.
    let rest = status.rsplit(|&byte| byte == b')').next().unwrap_or_default();
    let field = String::from_utf8_lossy(rest).split_whitespace().nth(19).and_then(|field| field.parse().ok());
    field.ok_or_else(|| std::io::Error::other("/proc/self/stat has no start time"))
}

/// Asks another process to end, or ends it.
pub fn terminate(process: u32, is_forced: bool) {
    if let Ok(id @ 1..) = i32::try_from(process) {
        // SAFETY: it takes only numbers.
        unsafe { libc::kill(id, if is_forced { libc::SIGKILL } else { libc::SIGTERM }) };
    }
}
