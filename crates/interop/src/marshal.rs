//! `System.Runtime.InteropServices.Marshal`.

use std::sync::Arc;

use claret_corelib::prelude::*;
use claret_stubs::marshalling::{NativeLayout, Plan, Refusal, has_layout};
use claret_stubs::{StubKind, stub_of};
use claret_vm::entry;

use super::libraries::native_import;

fn measurable(ty: Type) -> Throws<Arc<NativeLayout>> {
    match has_layout(ty).then(|| NativeLayout::of(ty, 0)) {
        Some(Ok(layout)) => Ok(layout),
        Some(Err(Refusal::Load(error))) => Err(error.into()),
        _ => {
            let cause = "cannot be marshaled as an unmanaged structure; no meaningful size or offset can be computed.";
            Err(exception(&known::ArgumentException, &format!("Type '{ty}' {cause}")))
        }
    }
}

#[qcall("MarshalNative_SizeOfHelper")]
fn size_of(_: &Thread, QCall(ty): QCall<Type>, _must_be_marshalable: bool) -> Throws<u32> {
    Ok(if ty.is_pointer() { ty.storage()?.0 } else { measurable(ty)?.size })
}

#[qcall("MarshalNative_OffsetOf")]
fn offset_of(_: &Thread, field: Field) -> Throws<usize> {
    let layout = measurable(field.owner())?;
    let member = layout.members.iter().find(|member| member.field == field);
    Ok(member.expect("CoreLib passes an instance field").native_offset as usize)
}

/// A blittable type has no stub: CoreLib copies it.
#[qcall("MarshalNative_TryGetStructMarshalStub")]
fn find_struct_stub(_: &Thread, ty: Type, code: Ptr<usize>, size: Ptr<usize>) -> Throws<bool> {
    if !has_layout(ty) {
        return Ok(false);
    }
    let layout = NativeLayout::of(ty, 0).map_err(Refusal::into_error)?;
    size.set(layout.size as usize);
    code.set(if layout.is_blittable { 0 } else { entry(stub_of(ty, StubKind::Struct)?).address() });
    Ok(true)
}

#[qcall("MarshalNative_HasLayout@11")]
fn describe_layout(_: &Thread, QCall(ty): QCall<Type>, is_blittable: Ptr<i32>, size: Ptr<i32>) -> Throws<bool> {
    if !has_layout(ty) {
        return Ok(false);
    }
    let layout = NativeLayout::of(ty, 0).map_err(Refusal::into_error)?;
    is_blittable.set(layout.is_blittable.into());
    size.set(layout.size as i32);
    Ok(true)
}

#[qcall("MarshalNative_Prelink")]
fn prelink(cx: &Thread, method: Method) -> Throws<()> {
    if method.pinvoke().is_some() && !method.assembly().is_corelib() {
        Plan::for_import(method).map_err(Refusal::into_error)?;
        native_import(cx, method)?;
    }
    Ok(())
}
