//! `System.Runtime.InteropServices.Marshal`.

use std::sync::Arc;

use claret_metadata::il::op;
use claret_vm::entry;

use super::convert::{Direction, Sides};
use super::emitter::{CLEANUP_LIST, Emitter, Place, static_signature};
use super::libraries::native_import;
use super::marshaller::Refusal;
use super::native_layout::{NativeLayout, has_layout};
use super::plan::Plan;
use crate::prelude::*;

fn measurable(ty: Type) -> Throws<Arc<NativeLayout>> {
    match has_layout(ty).then(|| NativeLayout::of(ty, 0)) {
        Some(Ok(layout)) => Ok(layout),
        Some(Err(Refusal::Load(error))) => Err(error.into()),
        _ => {
            let cause = "cannot be marshaled as an unmanaged structure; no meaningful size or offset can be computed.";
            Err(exception("System.ArgumentException", &format!("Type '{ty}' {cause}")))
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

/// CoreLib calls it with the managed fields, the native struct, an operation and a cleanup list.
fn struct_stub(ty: Type, layout: &NativeLayout) -> Result<Method, Refusal> {
    let sides = Sides::new(Place::via_argument(0), Place::via_argument(1));
    let mut emitter = Emitter { cleanup_list: Some(Place::via_argument(3)), ..Emitter::default() };
    for (operation, direction) in [Some(Direction::ToNative), Some(Direction::ToManaged), None].into_iter().enumerate()
    {
        emitter.ldarg(2).ldc(operation as i32);
        emitter.skip(op::BNE_UN, |emitter| match direction {
            Some(direction) => emitter.members(layout, sides, direction),
            None => emitter.free_members(layout, sides.native),
        })?;
    }
    emitter.op(op::RET);
    let signature = static_signature(&[core().u8.byref(), core().u8.pointer(), core().i32, CLEANUP_LIST.get().byref()]);
    Ok(emitter.stub.into_method(ty, "Marshal", signature))
}

/// A blittable type has no stub: CoreLib copies it.
#[qcall("MarshalNative_TryGetStructMarshalStub")]
fn find_struct_stub(_: &Thread, ty: Type, code: Ptr<usize>, size: Ptr<usize>) -> Throws<bool> {
    static STUBS: Interner<Type, usize> = Interner::new();
    if !has_layout(ty) {
        return Ok(false);
    }
    let layout = NativeLayout::of(ty, 0)?;
    size.set(layout.size as usize);
    let known = if layout.is_blittable { Some(0) } else { STUBS.get(&ty) };
    code.set(match known {
        Some(known) => known,
        None => struct_stub(ty, &layout).map(|stub| STUBS.publish_for(ty.lifetime(), ty, entry(stub)))?,
    });
    Ok(true)
}

#[qcall("MarshalNative_Prelink")]
fn prelink(cx: &Thread, method: Method) -> Throws<()> {
    if method.pinvoke().is_some() && !method.assembly().is_corelib() {
        Plan::for_import(method)?;
        native_import(cx, method)?;
    }
    Ok(())
}
