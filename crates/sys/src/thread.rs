//! The system's threads.

use std::io;
use std::os::unix::thread::JoinHandleExt;
use std::ptr::{null, null_mut};
use std::thread::Builder;
use std::time::Duration;

pub fn id() -> u32 {
    // SAFETY: it has no preconditions.
    unsafe { libc::gettid() as u32 }
}

pub fn name(id: u32) -> String {
    String::from_utf8_lossy(&std::fs::read(format!("/proc/self/task/{id}/comm")).unwrap_or_default()).trim_end().into()
}

/// Makes this thread yield to the others.
pub fn lower_priority() {
    // SAFETY: it takes only numbers. On Linux each thread has its own priority.
    unsafe { libc::setpriority(libc::PRIO_PROCESS, 0, 19) };
}

/// Makes this thread, and those that it starts, take only time that nothing else wants.
pub fn run_only_when_idle() {
    // SAFETY: it reads only the parameters.
    unsafe { libc::sched_setscheduler(0, libc::SCHED_IDLE, &libc::sched_param { sched_priority: 0 }) };
}

/// Starts a thread that runs at once, on another processor than this one's. `None` if there is none, or no thread.
///
/// Left to itself, the kernel often queues a new thread behind its parent, or in front of it, for some milliseconds.
pub fn spawn_beside(builder: Builder, work: impl FnOnce() + Send + 'static) -> Option<()> {
    // SAFETY: all-zero bytes are an empty set, and the calls are given its size.
    let (allowed, others) = unsafe {
        let mut allowed: libc::cpu_set_t = std::mem::zeroed();
        libc::sched_getaffinity(0, size_of_val(&allowed), &mut allowed);
        let (mut others, own) = (allowed, usize::try_from(libc::sched_getcpu()).ok()?);
        if own >= libc::CPU_SETSIZE as usize || libc::CPU_COUNT(&allowed) < 2 {
            return None;
        }
        libc::CPU_CLR(own, &mut others);
        (allowed, others)
    };
    // SAFETY: the thread has not been joined or detached. If it fails, the thread only runs where it may.
    let confine =
        |thread, set: &libc::cpu_set_t| unsafe { libc::pthread_setaffinity_np(thread, size_of_val(set), set) };
    // Whichever runs first moves it.
    let spawned = builder.spawn(move || {
        for set in [&others, &allowed] {
            // SAFETY: it has no preconditions.
            confine(unsafe { libc::pthread_self() }, set);
        }
        work();
    });
    confine(spawned.as_ref().ok()?.as_pthread_t(), &others);
    Some(())
}

/// Starts a thread without Rust's bookkeeping, which allocates. Returns whether it could.
///
/// # Safety
/// In a signal handler, the interrupted code must hold none of the C library's locks.
pub unsafe fn start_bare(work: fn()) -> bool {
    extern "C" fn run(work: *mut libc::c_void) -> *mut libc::c_void {
        // SAFETY: it was made from such a function just below.
        unsafe { std::mem::transmute::<*mut libc::c_void, fn()>(work)() };
        null_mut()
    }
    let mut thread = 0;
    // SAFETY: the caller's promise. Nothing joins the thread.
    unsafe {
        let has_started = libc::pthread_create(&mut thread, null(), run, work as *mut libc::c_void) == 0;
        if has_started {
            libc::pthread_detach(thread);
        }
        has_started
    }
}

/// A thread's processor time, which any thread can read while that one lives.
pub struct Clock(libc::clockid_t);

impl Clock {
    /// The sum over all of the process's threads.
    pub const PROCESS: Clock = Clock(libc::CLOCK_PROCESS_CPUTIME_ID);

    pub fn of_this_thread() -> Clock {
        let mut id = 0;
        // SAFETY: it writes only to `id`.
        unsafe { libc::pthread_getcpuclockid(libc::pthread_self(), &mut id) };
        Clock(id)
    }

    pub fn read(&self) -> Duration {
        let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
        // SAFETY: it writes only to `time`.
        unsafe { libc::clock_gettime(self.0, &mut time) };
        Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
    }
}

/// A function that threads call as they end, each time that they have armed it. Unlike the destructor of a
/// `thread_local!`, it can be armed from the destructor of another key.
pub struct ExitHook {
    key: Option<libc::pthread_key_t>,
    function: fn(),
}

impl ExitHook {
    pub fn new(function: fn()) -> ExitHook {
        extern "C" fn run(hook: *mut libc::c_void) {
            // SAFETY: `arm` stored a static reference.
            (unsafe { &*hook.cast::<ExitHook>() }.function)();
        }
        let mut key = 0;
        // SAFETY: it writes only to `key`.
        let is_made = unsafe { libc::pthread_key_create(&mut key, Some(run)) } == 0;
        ExitHook { key: is_made.then_some(key), function }
    }

    pub fn arm(&'static self) -> io::Result<()> {
        let key = self.key.ok_or_else(|| io::Error::other("the process has no thread key left"))?;
        // SAFETY: the key is never deleted.
        match unsafe { libc::pthread_setspecific(key, std::ptr::from_ref(self).cast()) } {
            0 => Ok(()),
            code => Err(io::Error::from_raw_os_error(code)),
        }
    }
}
