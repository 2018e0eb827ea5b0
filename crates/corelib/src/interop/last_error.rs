//! `errno`, and the copy of it that `SetLastError` keeps.

use std::cell::Cell;

use crate::prelude::*;

thread_local!(static LAST_ERROR: Cell<i32> = const { Cell::new(0) });

pub fn errno() -> i32 {
    std::io::Error::last_os_error().raw_os_error().unwrap_or(0)
}

pub fn set_errno(code: i32) {
    // SAFETY: the location is this thread's own.
    unsafe { *libc::__errno_location() = code };
}

#[leaf("Marshal::GetLastPInvokeError")]
extern "C" fn get() -> i32 {
    LAST_ERROR.get()
}

#[leaf("Marshal::SetLastPInvokeError")]
extern "C" fn set(code: i32) {
    LAST_ERROR.set(code);
}

#[leaf("StubHelpers::ClearLastError")]
extern "C" fn clear() {
    set_errno(0);
}

#[leaf("StubHelpers::SetLastError")]
extern "C" fn save() {
    LAST_ERROR.set(errno());
}
