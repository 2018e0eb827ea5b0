//! `Thread.Abort`, which only .NET Framework programs may use, and `ControlledExecution`, which stands on the same.

use super::thread::{Handle, nudge, own_record};
use crate::framework;
use crate::loading::domains;
use crate::prelude::*;

const UNSUPPORTED: &str = "PlatformNotSupported_ThreadAbort";

fn request(cx: &Thread, Handle(record): Handle, state: Option<Obj>) -> Throws<()> {
    if !record.note_abort(state) {
        return Ok(());
    }
    // It has begun already, unless the call is by reflection.
    cx.begin_sharing(domains::planned_sharing());
    cx.abort_thread(record.number, nudge);
    // A thread that aborts itself does so at once, even in a handler.
    if record.number == cx.managed_id() { Err(Fault::Abort.into()) } else { Ok(()) }
}

#[qcall("ThreadNative_Abort")]
fn abort(cx: &Thread, thread: Handle) -> Throws<()> {
    request(cx, thread, None)
}

#[qcall("ThreadNative_ResetAbort")]
pub fn end_abort(cx: &Thread) {
    cx.reset_abort();
    if let Some(record) = own_record(cx) {
        record.forget_abort();
    }
}

#[fcall("Thread::Abort")]
fn abort_with_state(cx: &Thread, thread: Obj, state: Option<Obj>) -> Throws<()> {
    framework::require(UNSUPPORTED)?;
    request(cx, Handle::of(Some(thread))?, state)
}

#[fcall("Thread::ResetAbort")]
fn reset(cx: &Thread) -> Throws<()> {
    framework::require(UNSUPPORTED)?;
    if !cx.is_aborting() {
        let message = "Unable to reset abort because no abort was requested.";
        return Err(exception(&known::ThreadStateException, message));
    }
    end_abort(cx);
    Ok(())
}

/// As on .NET Framework, it is the state of the thread that asks.
#[fcall("ThreadAbortException::get_ExceptionState")]
fn exception_state(cx: &Thread, _: Obj) -> Option<Obj> {
    own_record(cx)?.abort_state()
}
