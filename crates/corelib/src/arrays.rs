//! `System.Array` and `System.Buffer`.

use claret_vm::Entry;
use claret_vm::{entry, move_with_barrier};

use crate::natives::register;
use crate::prelude::*;

register!(leaf, move_with_barrier, "Buffer::BulkMoveWithWriteBarrierInternal");

/// Runs a copy or a clearing of so many bytes. A long one lets collections go ahead.
fn without_delaying(cx: &Thread, length: usize, work: impl FnOnce()) {
    if length < 64 << 10 { work() } else { cx.blocking(work) }
}

#[qcall("Buffer_MemMove")]
fn move_bytes(cx: &Thread, to: usize, from: usize, length: usize) {
    // SAFETY: CoreLib passes memory that it has pinned, and that holds no references.
    without_delaying(cx, length, || unsafe { (from as *const u8).copy_to(to as *mut u8, length) });
}

#[qcall("memmove@11")]
fn c_move(cx: &Thread, to: usize, from: usize, length: usize) -> usize {
    move_bytes(cx, to, from, length);
    to
}

#[qcall("memset@11")]
fn c_fill(cx: &Thread, start: usize, byte: i32, length: usize) -> usize {
    // SAFETY: the same.
    without_delaying(cx, length, || unsafe { (start as *mut u8).write_bytes(byte as u8, length) });
    start
}

#[qcall("Buffer_Clear")]
fn clear(cx: &Thread, start: usize, length: usize) {
    c_fill(cx, start, 0, length);
}

#[fcall("Array::GetCorElementTypeOfElementType")]
fn element_kind(_: &Thread, array: Obj) -> u8 {
    let element = array.ty().element().expect("an array has elements");
    if element.is_reference() && !element.is_array() { 0x12 } else { element.underlying().element_type() as u8 }
}

fn check_element(element: Type) -> Throws<()> {
    let key = match () {
        () if element.is_void() => "NotSupported_VoidArray",
        () if element.is_byref() => "NotSupported_ByRefArray",
        () if element.is_byref_like() => "NotSupported_ByRefLikeArray",
        () if element.is_open() => "NotSupported_OpenType",
        () => return Ok(()),
    };
    Err(resource_exception(&known::NotSupportedException, key, &[]))
}

#[qcall("Array_CreateInstance")]
fn create(
    cx: &Thread,
    QCall(ty): QCall<Type>,
    rank: u32,
    lengths: Ptr<i32>,
    bounds: Ptr<i32>,
    is_array_type: bool,
    result: ObjectOnStack,
) -> Throws<()> {
    let element = ty.element().filter(|_| is_array_type).unwrap_or(ty);
    check_element(element)?;
    element.check_element(rank)?;
    // SAFETY: CoreLib passes a number for each dimension.
    let read = |numbers: Ptr<i32>| unsafe { numbers.buffer(rank as usize) }.to_vec();
    let bounds = if bounds.is_null() { vec![0; rank as usize] } else { read(bounds) };
    let dimensions = Vec::from_iter(bounds.into_iter().zip(read(lengths)));
    if dimensions.iter().any(|&(lower, length)| length > 0 && lower.checked_add(length - 1).is_none()) {
        return Err(resource_exception(
            &known::ArgumentOutOfRangeException,
            "ArgumentOutOfRange_ArrayLBAndLength",
            &[],
        ));
    }
    let array_type = if let [(0, _)] = dimensions[..] { element.vector() } else { element.array(rank) };
    result.set(Some(cx.new_array(TypeHandle::of(array_type)?, &dimensions)?));
    Ok(())
}

#[qcall("Array_GetElementConstructorEntrypoint")]
fn element_constructor(_: &Thread, QCall(array): QCall<Type>) -> Throws<Entry> {
    let constructor = array.element().expect("an array has elements").default_constructor()?;
    Ok(entry(constructor.expect("CoreLib has checked the method table's flag")))
}
