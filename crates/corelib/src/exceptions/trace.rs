//! The stack trace that an exception carries.
//!
//! `Exception._stackTrace` is an `nint[]` with two words for each frame. It is replaced, never changed,
//! so that an `ExceptionDispatchInfo` can share it.

use std::cell::Cell;

use claret_vm::{Frame, Origin, Word};

use crate::prelude::*;
use crate::{method_object, overlay};

static TRACE: CoreField<Option<Obj>> = CoreField::new("System.Exception", "_stackTrace");
static TEXT: CoreField<Option<Obj>> = CoreField::new("System.Exception", "_stackTraceString");

/// Set in a frame's second word if the exception was thrown again from elsewhere after it.
const ENDS_FOREIGN_TRACE: usize = 1 << 32;

thread_local! {
    /// The next throw is of an exception whose trace was restored on purpose.
    static KEEP_TRACE: Cell<bool> = const { Cell::new(false) };
}

pub struct TraceFrame {
    pub frame: Frame,
    pub ends_foreign_trace: bool,
}

/// The frames in the value of an exception's `_stackTrace`.
fn decode(trace: Obj) -> Vec<TraceFrame> {
    let decode = |words: &[usize]| {
        // SAFETY: `extend` stored a method there.
        let method = Method(unsafe { &*(words[0] as *const _) });
        TraceFrame {
            frame: Frame { method, il_offset: words[1] as u32 },
            ends_foreign_trace: words[1] & ENDS_FOREIGN_TRACE != 0,
        }
    };
    trace.elements().chunks_exact(2).map(decode).collect()
}

/// Innermost first.
pub fn frames(exception: Obj) -> Vec<TraceFrame> {
    TRACE.get(exception).map(decode).unwrap_or_default()
}

/// Returns whether the exception had no trace.
pub(super) fn begin(exception: Obj, origin: Origin) -> bool {
    let is_new = TRACE.get(exception).is_none();
    if origin == Origin::Throw && !KEEP_TRACE.get() {
        TRACE.set(exception, None);
        TEXT.set(exception, None);
    }
    is_new
}

pub fn extend(cx: &Thread, exception: Obj, frames: &[Frame]) {
    if !super::is_exception(exception) || super::is_preallocated(cx, exception) {
        return;
    }
    let mut words: Vec<usize> = TRACE.get(exception).map(|trace| trace.elements().to_vec()).unwrap_or_default();
    if let (true, Some(last)) = (KEEP_TRACE.take(), words.last_mut()) {
        *last |= ENDS_FOREIGN_TRACE;
    }
    let shown = frames.iter().filter(|frame| !overlay::is_hidden(frame.method));
    words.extend(shown.flat_map(|frame| [Word::from(frame.method).usize(), frame.il_offset as usize]));
    // Without memory for it, the trace stays short.
    if let Ok(trace) = cx.new_vector_of(core().isize, &words) {
        TRACE.set(exception, Some(trace));
    }
}

#[fcall("Exception::PrepareForForeignExceptionRaise")]
fn keep_trace(_: &Thread) {
    KEEP_TRACE.set(true);
}

#[qcall("ExceptionNative_GetFrozenStackTrace")]
fn frozen_trace(_: &Thread, exception: ObjectOnStack, result: ObjectOnStack) {
    result.set(exception.get().and_then(|exception| TRACE.get(exception)));
}

#[qcall("ExceptionNative_GetMethodFromStackTrace")]
fn target_site(cx: &Thread, trace: ObjectOnStack, result: ObjectOnStack) -> Throws<()> {
    let innermost = trace.get().and_then(|trace| decode(trace).into_iter().next());
    result.set(innermost.map(|innermost| method_object(cx, innermost.frame.method)).transpose()?);
    Ok(())
}
