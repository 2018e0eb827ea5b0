//! `MetadataUpdater`. See docs/hot-reload.md.

use crate::prelude::*;

#[qcall("AssemblyNative_IsApplyUpdateSupported")]
fn can_update(_: &Thread) -> bool {
    claret_types::allows_edits()
}

#[qcall("AssemblyNative_ApplyUpdate")]
fn apply_update(
    cx: &Thread,
    QCall(assembly): QCall<Assembly>,
    delta: Buffer<u8>,
    il: Buffer<u8>,
    _symbols: Buffer<u8>,
) -> Throws<()> {
    if !assembly.is_editable() {
        return Err(resource_exception(&known::InvalidOperationException, "InvalidOperation_AssemblyNotEditable", &[]));
    }
    let methods = assembly.metadata().apply_delta(&delta.to_vec(), &il.to_vec(), assembly.lifetime().arena()).map_err(
        |cause| {
            exception(
                &known::InvalidOperationException,
                &format!("The update of '{}' failed: {cause}.", assembly.name().name),
            )
        },
    )?;
    cx.discard_edited(assembly, &methods);
    Ok(())
}
