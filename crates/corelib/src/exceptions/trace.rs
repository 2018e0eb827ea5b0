//! The stack trace that an exception carries.
//!
//! `Exception._stackTrace` is an `nint[]` with two words for each frame. It is replaced, never changed,
//! so that an `ExceptionDispatchInfo` can share it. If any method is collectible, it is an `object[]` of that array
//! and the methods' keepers.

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

fn method_at(word: usize) -> Method {
    // SAFETY: `extend` stored a method there, which the trace or a frame keeps alive.
    Method(unsafe { &*(word as *const _) })
}

fn words(trace: Obj) -> Obj {
    let is_pair = !trace.method_table().references.is_empty();
    if is_pair { trace.elements::<Option<Obj>>()[0].expect("`extend` stored it") } else { trace }
}

/// An `object[]` that keeps the collectible methods among these alive, if there are any.
pub fn keepers(cx: &Thread, methods: impl Iterator<Item = Method>) -> Throws<Option<Obj>> {
    let mut keepers = Vec::from_iter(methods.map(|method| keeper(method.lifetime())).filter(Option::is_some));
    keepers.dedup();
    (!keepers.is_empty()).then(|| cx.new_vector_of(core().object, &keepers)).transpose()
}

/// The frames in the value of an exception's `_stackTrace`.
fn decode(trace: Obj) -> Vec<TraceFrame> {
    let decode = |words: &[usize]| {
        let method = method_at(words[0]);
        TraceFrame {
            frame: Frame { method, il_offset: words[1] as u32 },
            ends_foreign_trace: words[1] & ENDS_FOREIGN_TRACE != 0,
        }
    };
    words(trace).elements().chunks_exact(2).map(decode).collect()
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
    let mut words: Vec<usize> = TRACE.get(exception).map(|trace| words(trace).elements().to_vec()).unwrap_or_default();
    if let (true, Some(last)) = (KEEP_TRACE.take(), words.last_mut()) {
        *last |= ENDS_FOREIGN_TRACE;
    }
    let shown = frames.iter().filter(|frame| !overlay::is_hidden(frame.method));
    words.extend(shown.flat_map(|frame| [Word::from(frame.method).usize(), frame.il_offset as usize]));
    // Without memory for it, the trace stays short.
    let trace = cx.new_vector_of(core().isize, &words).and_then(|trace| {
        let keepers = keepers(cx, words.iter().step_by(2).map(|&word| method_at(word)))?;
        keepers.map_or(Ok(trace), |keepers| cx.new_vector_of(core().object, &[Some(trace), Some(keepers)]))
    });
    if let Ok(trace) = trace {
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
