//! An exception in flight, in the terms of Windows's structured exceptions. Tracing libraries ask for it in `Dispose`, to
//! learn whether their scope has failed.

use crate::prelude::*;

/// The code that every managed exception has.
const MANAGED: u32 = 0xE043_4352;

/// An `EXCEPTION_RECORD` with no address and no parameters.
#[repr(C)]
struct Record {
    code: u32,
    flags: u32,
    rest: [usize; 18],
}

/// An `EXCEPTION_POINTERS`. No registers are kept, so it has no `CONTEXT`.
#[repr(C)]
struct Pointers {
    record: &'static Record,
    context: usize,
}

#[fcall("Marshal::GetExceptionPointers")]
fn pointers(cx: &Thread) -> usize {
    const CANNOT_CONTINUE: u32 = 1;
    static POINTERS: Pointers =
        Pointers { record: &Record { code: MANAGED, flags: CANNOT_CONTINUE, rest: [0; 18] }, context: 0 };
    if cx.has_exception_in_flight() { &raw const POINTERS as usize } else { 0 }
}

#[fcall("Marshal::GetExceptionCode")]
fn code(cx: &Thread) -> u32 {
    if cx.has_exception_in_flight() { MANAGED } else { 0 }
}
