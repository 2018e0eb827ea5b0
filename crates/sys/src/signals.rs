//! Signal handlers, and the stacks that they run on.

use std::io;
use std::ptr::{null, null_mut};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::memory::Mapping;
use crate::processor::Interrupted;

#[derive(Clone, Copy)]
pub struct FaultHandlers {
    /// For a bad access, with its address. False if the fault is not the runtime's.
    pub fault: fn(usize, &mut Interrupted) -> bool,
    /// For a signal that nobody has handled, with its name. The process ends with it when this returns.
    pub crash: fn(&str, &Interrupted),
}

pub const BAD_ACCESS: &str = "SIGSEGV";

const CRASHES: [(i32, &str); 5] = [
    (libc::SIGSEGV, BAD_ACCESS),
    (libc::SIGBUS, "SIGBUS"),
    (libc::SIGILL, "SIGILL"),
    (libc::SIGFPE, "SIGFPE"),
    (libc::SIGABRT, "SIGABRT"),
];

static FAULTS: OnceLock<(FaultHandlers, [libc::sigaction; CRASHES.len()])> = OnceLock::new();

/// Faults that are declined go to whoever handled them before.
pub fn handle_faults(handlers: FaultHandlers) {
    // SAFETY: all-zero bytes are a valid `sigaction`, and `on_fault` has the signature that `SA_SIGINFO` asks for.
    let install = |(signal, _)| unsafe {
        let (mut action, mut previous): (libc::sigaction, libc::sigaction) = std::mem::zeroed();
        action.sa_sigaction = on_fault as *const () as usize;
        action.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK;
        libc::sigaction(signal, &action, &mut previous);
        previous
    };
    FAULTS.get_or_init(|| (handlers, CRASHES.map(install)));
}

/// The runtime has said why it is about to abort.
pub(crate) fn expect_abort() {
    IS_EXPECTED.store(true, Relaxed);
}

static IS_EXPECTED: AtomicBool = AtomicBool::new(false);

unsafe extern "C" fn on_fault(signal: i32, info: *mut libc::siginfo_t, context: *mut libc::c_void) {
    let Some(((handlers, all), index)) = FAULTS.get().zip(CRASHES.iter().position(|each| each.0 == signal)) else {
        return;
    };
    let previous = &all[index];
    // SAFETY: the kernel passes a valid record and context, and `previous` says how its function is called.
    unsafe {
        let (is_sent, mut interrupted) = ((*info).si_code <= 0, Interrupted(&mut *context.cast()));
        // The kernel gives no address for one that is not canonical.
        let address = if (*info).si_code == libc::SI_KERNEL { usize::MAX } else { (*info).si_addr() as usize };
        if signal == libc::SIGSEGV && !is_sent && (handlers.fault)(address, &mut interrupted) {
            return;
        }
        if [libc::SIG_DFL, libc::SIG_IGN].contains(&previous.sa_sigaction) {
            libc::sigaction(signal, previous, null_mut());
        } else if previous.sa_flags & libc::SA_SIGINFO != 0 {
            let function: unsafe extern "C" fn(i32, *mut libc::siginfo_t, *mut libc::c_void) =
                std::mem::transmute(previous.sa_sigaction);
            function(signal, info, context);
        } else {
            std::mem::transmute::<usize, unsafe extern "C" fn(i32)>(previous.sa_sigaction)(signal);
        }

        // Handlers give up by restoring the default, under which the instruction faults again.
        let mut current = *previous;
        libc::sigaction(signal, null(), &mut current);
        if current.sa_sigaction == libc::SIG_DFL {
            crate::termination::remove_file();
            if !IS_EXPECTED.load(Relaxed) && (!is_sent || (*info).si_pid() == libc::getpid()) {
                (handlers.crash)(CRASHES[index].1, &Interrupted(&mut *context.cast()));
            }
            if is_sent {
                libc::raise(signal);
            }
        }
    }
}

/// A stack for signal handlers, so that they run when the thread's own is exhausted.
pub struct SignalStack {
    _memory: Mapping,
    previous: libc::stack_t,
}

impl SignalStack {
    pub fn install() -> io::Result<SignalStack> {
        let memory = Mapping::new(128 << 10)?;
        let stack = libc::stack_t { ss_sp: memory.range().start as *mut _, ss_flags: 0, ss_size: memory.range().len() };
        let mut previous = stack;
        // SAFETY: the memory outlives its use, since `drop` restores the previous stack.
        unsafe { libc::sigaltstack(&stack, &mut previous) };
        Ok(SignalStack { _memory: memory, previous })
    }
}

impl Drop for SignalStack {
    fn drop(&mut self) {
        // The previous stack's owner may have freed it and disabled ours by now.
        let mut current = self.previous;
        // SAFETY: it only puts back what this thread had before.
        unsafe {
            libc::sigaltstack(null_mut(), &mut current);
            if current.ss_flags & libc::SS_DISABLE == 0 {
                libc::sigaltstack(&self.previous, null_mut());
            }
        }
    }
}

/// The signal by which one process asks for another's attention. One that does not handle it ignores it.
const KNOCK: i32 = libc::SIGURG;

static ON_KNOCK: OnceLock<fn(Interrupted)> = OnceLock::new();

/// Does nothing if the process has its own use for the signal. The handler may interrupt any thread anywhere.
pub fn handle_knocks(handler: fn(Interrupted)) {
    unsafe extern "C" fn on_knock(_: i32, _: *mut libc::siginfo_t, context: *mut libc::ucontext_t) {
        if let Some(handler) = ON_KNOCK.get() {
            // SAFETY: the kernel passes the context of this thread.
            handler(Interrupted(unsafe { &mut *context }));
        }
    }
    ON_KNOCK.get_or_init(|| handler);
    // SAFETY: all-zero bytes are a valid `sigaction`, and the handler has the signature that `SA_SIGINFO` asks for.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(KNOCK, null(), &mut action);
        if [libc::SIG_DFL, libc::SIG_IGN].contains(&action.sa_sigaction) {
            action.sa_sigaction = on_knock as *const () as usize;
            action.sa_flags = libc::SA_SIGINFO | libc::SA_RESTART;
            libc::sigaction(KNOCK, &action, null_mut());
        }
    }
}

/// False if there is no such process.
pub fn knock(process: u32) -> bool {
    // SAFETY: it takes only numbers. One that is not positive would mean a whole group.
    i32::try_from(process).is_ok_and(|id| id > 0 && unsafe { libc::kill(id, KNOCK) } == 0)
}
