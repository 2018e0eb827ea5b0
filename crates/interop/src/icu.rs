//! Loading ICU only when the class library first calls into it.
//!
//! The library loads it as soon as any code asks whether globalization is on, which takes longer than all the rest of
//! a small program's start-up.

use std::sync::Once;
use std::sync::atomic::{AtomicU8, Ordering::SeqCst};

use claret_corelib::prelude::*;

const PREFIX: &str = "GlobalizationNative_";
pub const LOAD: &str = "GlobalizationNative_LoadICU";

const UNUSED: u8 = 0;
const PUT_OFF: u8 = 1;
/// Another function was imported first, so nothing would load it later.
const AT_ONCE: u8 = 2;

static STATE: AtomicU8 = AtomicU8::new(UNUSED);

extern "C" fn report_success() -> i32 {
    1
}

/// The function to import in place of this one, if any.
pub fn stand_in(entry: &str) -> Option<usize> {
    let claim = |state| STATE.compare_exchange(UNUSED, state, SeqCst, SeqCst).err().unwrap_or(state);
    let state = entry.starts_with(PREFIX).then(|| claim(if entry == LOAD { PUT_OFF } else { AT_ONCE }));
    (entry == LOAD && state == Some(PUT_OFF)).then_some(report_success as *const () as usize)
}

/// Must follow the import of every other function. `find` gives the address of the real [`LOAD`].
pub fn catch_up(cx: &Thread, entry: &str, find: impl FnOnce() -> Option<usize>) {
    static LOADED: Once = Once::new();
    if !entry.starts_with(PREFIX) || STATE.load(SeqCst) != PUT_OFF || LOADED.is_completed() {
        return;
    }
    // SAFETY: that is its signature.
    let load = find().map(|address| unsafe { std::mem::transmute::<usize, extern "C" fn() -> i32>(address) });
    let mut has_failed = false;
    cx.blocking(|| LOADED.call_once(|| has_failed = load.is_none_or(|load| load() == 0)));
    if has_failed {
        cx.fail(
            "Process terminated. The program needs ICU, which is not installed. Install libicu, or set \
             DOTNET_SYSTEM_GLOBALIZATION_INVARIANT=1 to run without cultures.",
        );
    }
}
