//! What only .NET Framework programs get. Saved code is shared with other programs, so each of these asks as it runs.

use claret_metadata::{Table, col};

use crate::loading::domains;
use crate::prelude::*;
use crate::{app, entry_assembly, on_assembly_load};

pub fn is_framework_program() -> bool {
    app().framework_config.is_some()
}

/// Throws what .NET does, with its message under `key`, unless this is such a program.
pub fn require(key: &str) -> Throws<()> {
    if is_framework_program() {
        Ok(())
    } else {
        Err(resource_exception(&known::PlatformNotSupportedException, key, &[]))
    }
}

#[fcall("AsyncResult::CheckPlatform")]
fn check_platform(_: &Thread) -> Throws<()> {
    require("Arg_PlatformNotSupported")
}

/// Only code that is prepared as for domains checks for aborts everywhere. Frames that are running keep their code, so
/// that begins as soon as an assembly is loaded that may ask for one.
fn allow_aborts(cx: &Thread, assembly: Assembly) {
    let metadata = assembly.metadata();
    let is_abort = |row| {
        metadata.name_is(col::member_ref::name, row, "Abort")
            && metadata
                .get(col::member_ref::parent, row)
                .is_ok_and(|class| class.is(Table::TypeRef) && metadata.name_is(col::type_ref::name, class, "Thread"))
    };
    if !assembly.is_framework() && metadata.rows(Table::MemberRef).any(is_abort) {
        cx.begin_sharing(domains::planned_sharing());
    }
}

/// Gives such a program every encoding, and its aborts.
pub fn start(cx: &Thread) -> Throws<()> {
    if is_framework_program() {
        entry_assembly().into_iter().for_each(|program| allow_aborts(cx, program));
        on_assembly_load(|assembly| _ = Thread::try_with_current(|cx| allow_aborts(cx, assembly)));
        known::LocalAppContextSwitches::s_enableUnsafeUTF7Encoding.set_static(1)?;
        // Its constructor does nothing, and the overlay's code is never saved, so none of that is run yet.
        let provider = cx.new_object(TypeHandle::of(runtime().loader.overlay_type("Claret", "CodePages")?)?)?;
        cx.call(known::Encoding::RegisterProvider.get(), &[provider.into()])?;
    }
    Ok(())
}
