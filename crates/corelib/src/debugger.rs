//! `System.Diagnostics.Debugger`.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::prelude::*;

pub static IS_ATTACHED: AtomicBool = AtomicBool::new(false);

#[leaf("DebugDebugger_IsManagedDebuggerAttached", "DebugDebugger_IsLoggingHelper")]
extern "C" fn is_attached() -> i32 {
    IS_ATTACHED.load(Relaxed).into()
}

/// As on `dotnet`, this says only that nothing went wrong: Linux has no registered debugger to start.
#[qcall("DebugDebugger_Launch")]
fn launch(_: &Thread) -> bool {
    true
}

#[qcall("DebugDebugger_Break")]
fn break_here(cx: &Thread) {
    claret_vm::notify(|observer| observer.broke(cx, None));
}

#[fcall("Debugger::BreakForUserUnhandledException")]
fn break_for(cx: &Thread, exception: Option<Obj>) {
    if let Some(exception) = exception {
        claret_vm::notify(|observer| observer.let_out(cx, exception));
    }
}

#[qcall("DebugDebugger_Log")]
fn log(cx: &Thread, _level: i32, _category: Terminated<u16>, message: Terminated<u16>) {
    claret_vm::notify(|observer| observer.logged(cx, &message.text().unwrap_or_default()));
}
