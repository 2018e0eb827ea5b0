//! What only .NET Framework programs get. Saved code is shared with other programs, so each of these asks as it runs.

mod async_calls;

pub use async_calls::async_call_stub;

use crate::app;
use crate::prelude::*;

pub fn is_framework_program() -> bool {
    app().framework_config.is_some()
}

/// Throws what .NET does, with its message under `key`, unless this is such a program.
pub fn require(key: &str) -> Throws<()> {
    if is_framework_program() {
        Ok(())
    } else {
        Err(resource_exception("System.PlatformNotSupportedException", key, &[]))
    }
}

/// Gives such a program every encoding.
pub fn start(cx: &Thread) -> Throws<()> {
    static HAS_UTF7: CoreField<i32> = CoreField::new("System.LocalAppContextSwitches", "s_enableUnsafeUTF7Encoding");
    if is_framework_program() {
        HAS_UTF7.set_static(1)?;
        cx.call(runtime().loader.overlay_type("Claret", "CodePages")?.method("Register", 0)?, &[])?;
    }
    Ok(())
}
