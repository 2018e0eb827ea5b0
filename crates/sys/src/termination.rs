//! A moment's notice before `SIGTERM` or `SIGINT` ends the process.
//!
//! The handler stands in for the default action. .NET's native shim handles these signals when a program asks for them,
//! and raises one again under the earlier handler only if the program has not cancelled it.

use std::ffi::CString;
use std::ptr::{null, null_mut};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicI32, Ordering::SeqCst};

const UNWATCHED: i32 = -1;
const WATCHED: i32 = 0;

/// One of those two, or the signal that has come.
static STATE: AtomicI32 = AtomicI32::new(UNWATCHED);

static TO_REMOVE: OnceLock<CString> = OnceLock::new();

/// Has one file removed as the process exits, [aborts](abort) or is ended by an intercepted signal.
pub fn remove_at_end(path: CString) {
    TO_REMOVE.get_or_init(|| path);
    crate::process::at_exit(remove_file);
}

pub(crate) extern "C" fn remove_file() {
    if let Some(path) = TO_REMOVE.get() {
        // SAFETY: it reads a C string, and is safe in a signal handler.
        unsafe { libc::unlink(path.as_ptr()) };
    }
}

pub fn abort() -> ! {
    remove_file();
    crate::signals::expect_abort();
    std::process::abort()
}

/// A signal that is to end the process.
#[derive(Clone, Copy)]
pub struct Termination(i32);

impl Termination {
    /// The parent sees that the signal ended the process, just as if nothing had handled it.
    pub fn die(self) -> ! {
        remove_file();
        // SAFETY: these calls are safe in a signal handler, and use only a local.
        unsafe {
            let mut only: libc::sigset_t = std::mem::zeroed();
            libc::sigaddset(&mut only, self.0);
            libc::signal(self.0, libc::SIG_DFL);
            libc::pthread_sigmask(libc::SIG_UNBLOCK, &only, null_mut());
            libc::raise(self.0);
            libc::_exit(128 + self.0)
        }
    }
}

fn futex(operation: i32, value: i32) {
    // SAFETY: the word is a static.
    unsafe { libc::syscall(libc::SYS_futex, STATE.as_ptr(), operation | libc::FUTEX_PRIVATE_FLAG, value, 0) };
}

extern "C" fn on_signal(signal: i32) {
    match STATE.compare_exchange(WATCHED, signal, SeqCst, SeqCst) {
        Ok(_) => crate::keeping_errno(|| futex(libc::FUTEX_WAKE, 1)),
        // Nobody is waiting, or the user insists.
        Err(_) => Termination(signal).die(),
    }
}

/// Handles those of the two signals that would end the process. Until a thread calls [`wait`], they do so at once.
/// Call it before any managed code runs.
pub fn intercept() {
    // The first process of a container ignores them by default.
    if std::process::id() == 1 {
        return;
    }
    for signal in [libc::SIGTERM, libc::SIGINT] {
        // SAFETY: all-zero bytes are a valid `sigaction`, and the handler has the signature that its flags ask for.
        unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            libc::sigaction(signal, null(), &mut action);
            if action.sa_sigaction == libc::SIG_DFL {
                action.sa_sigaction = on_signal as *const () as usize;
                action.sa_flags = libc::SA_RESTART;
                libc::sigaction(signal, &action, null_mut());
            }
        }
    }
}

/// Returns when one has come. The caller, of which there may be only one, must then end the process.
pub fn wait() -> Termination {
    STATE.store(WATCHED, SeqCst);
    loop {
        match STATE.load(SeqCst) {
            WATCHED => futex(libc::FUTEX_WAIT, WATCHED),
            signal => return Termination(signal),
        }
    }
}
