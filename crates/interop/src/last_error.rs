//! `errno`, and the copy of it that `SetLastError` keeps.

use std::cell::Cell;

use claret_corelib::prelude::*;
use claret_sys::c_library::{errno, set_errno};

thread_local!(static LAST_ERROR: Cell<i32> = const { Cell::new(0) });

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
