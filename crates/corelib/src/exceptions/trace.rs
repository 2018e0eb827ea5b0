//! The stack trace that an exception carries.
//!
//! `Exception._stackTrace` is the newest of a chain of pieces. None is ever changed, so an `ExceptionDispatchInfo` can
//! share them, and adding frames costs the same however many there are already.
//!
//! A piece is an `nint[]`: whether a trace from an earlier throw ends before it, then two words for each frame. If
//! there is an earlier piece or a collectible method, it is an `object[]` of that array, that piece and the methods'
//! keepers.

use std::cell::Cell;

use claret_vm::{Frame, Origin, Word};

use crate::method_object;
use crate::prelude::*;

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

/// A piece's words, and the piece before it.
fn open(piece: Obj) -> (Obj, Option<Obj>) {
    if piece.method_table().references.is_empty() {
        return (piece, None);
    }
    let parts = piece.elements::<Option<Obj>>();
    (parts[0].expect("`extend` stored it"), parts[1])
}

/// An `object[]` that keeps the collectible methods among these alive, if there are any.
pub fn keepers(cx: &Thread, methods: impl Iterator<Item = Method>) -> Throws<Option<Obj>> {
    let mut lifetimes = Vec::from_iter(methods.map(Method::lifetime).filter(|lifetime| lifetime.is_collectible()));
    lifetimes.dedup();
    if lifetimes.is_empty() {
        return Ok(None);
    }
    let array = cx.new_vector(TypeHandle::of(core().object.vector())?, lifetimes.len() as isize)?;
    for (index, lifetime) in lifetimes.into_iter().enumerate() {
        array.set_element(index, keeper(lifetime));
    }
    Ok(Some(array))
}

/// The frames in the value of an exception's `_stackTrace`.
fn decode(trace: Obj) -> Vec<TraceFrame> {
    let (mut frames, mut next, mut ends_foreign_trace) = (Vec::new(), Some(trace), false);
    while let Some((words, earlier)) = next.map(open) {
        let words = words.elements::<usize>();
        for pair in words[1..].chunks_exact(2).rev() {
            let frame =
                Frame { method: method_at(pair[0]), il_offset: pair[1] as u32, code_offset: (pair[1] >> 32) as u32 };
            frames.push(TraceFrame { frame, ends_foreign_trace: std::mem::take(&mut ends_foreign_trace) });
        }
        ends_foreign_trace |= words[0] != 0;
        next = earlier;
    }
    frames.reverse();
    frames
}

/// Innermost first.
pub fn frames(exception: Obj) -> Vec<TraceFrame> {
    known::Exception::_stackTrace.get(exception).map(decode).unwrap_or_default()
}

/// Returns whether the exception had no trace.
pub(super) fn begin(exception: Obj, origin: Origin) -> bool {
    let is_new = known::Exception::_stackTrace.get(exception).is_none();
    if origin == Origin::Throw && !KEEP_TRACE.get() {
        known::Exception::_stackTrace.set(exception, None);
        known::Exception::_stackTraceString.set(exception, None);
    }
    is_new
}

/// A frame of an async method's resumable body is shown as one of the method.
pub fn as_written(frame: Frame) -> Frame {
    use claret_stubs::awaits::{whole_of, written_offset};
    let Some((method, _)) = whole_of(frame.method) else { return frame };
    Frame { method, il_offset: written_offset(frame.method, frame.il_offset), ..frame }
}

pub fn extend(cx: &Thread, exception: Obj, frames: &[Frame]) {
    if !super::is_exception(exception) || super::is_preallocated(cx, exception) {
        return;
    }
    let shown = || frames.iter().filter(|frame| !claret_stubs::is_hidden(frame.method)).map(|frame| as_written(*frame));
    // An async method that is resumed with its callee's exception carries the same trace on.
    let is_resumed = frames.first().is_some_and(|frame| claret_stubs::awaits::whole_of(frame.method).is_some());
    let mut words = vec![usize::from(KEEP_TRACE.take() && !is_resumed)];
    let offsets = |frame: Frame| (frame.code_offset as usize) << 32 | frame.il_offset as usize;
    words.extend(shown().flat_map(|frame| [Word::from(frame.method).usize(), offsets(frame)]));
    let piece = || -> Throws<Obj> {
        let words = cx.new_vector_of(core().isize, &words)?;
        match (known::Exception::_stackTrace.get(exception), keepers(cx, shown().map(|frame| frame.method))?) {
            (None, None) => Ok(words),
            (earlier, keepers) => cx.new_vector_of(core().object, &[Some(words), earlier, keepers]),
        }
    };
    // Without memory for it, the trace stays short.
    if let Ok(piece) = piece() {
        known::Exception::_stackTrace.set(exception, Some(piece));
    }
}

/// For an exception that passes through a suspended call, at an offset in its resumable body.
#[fcall("Frame::AddToTrace@11")]
fn add_suspended(cx: &Thread, exception: Obj, resumer: usize, il_offset: u32) {
    if let Some((method, _)) = claret_vm::method_of_entry(resumer).and_then(claret_stubs::awaits::outline) {
        extend(cx, exception, &[Frame { method, il_offset, code_offset: 0 }]);
    }
}

#[fcall("Exception::PrepareForForeignExceptionRaise")]
fn keep_trace(_: &Thread) {
    KEEP_TRACE.set(true);
}

#[qcall("ExceptionNative_GetFrozenStackTrace")]
fn frozen_trace(_: &Thread, exception: ObjectOnStack, result: ObjectOnStack) {
    result.set(exception.get().and_then(|exception| known::Exception::_stackTrace.get(exception)));
}

#[qcall("ExceptionNative_GetMethodFromStackTrace")]
fn target_site(cx: &Thread, trace: ObjectOnStack, result: ObjectOnStack) -> Throws<()> {
    let innermost = trace.get().and_then(|trace| decode(trace).into_iter().next());
    result.set(innermost.map(|innermost| method_object(cx, innermost.frame.method.definition())).transpose()?);
    Ok(())
}
