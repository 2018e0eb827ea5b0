//! Moving values between typed memory and the objects that stand for them in reflection.

use claret_types::TypeKind;
use claret_vm::move_with_barrier;

use super::refusal;
use crate::prelude::*;
use crate::runtime_type;

/// A value as an object. A pointer becomes a `System.Reflection.Pointer`, and a function pointer an `IntPtr`.
///
/// # Safety
/// `address` must be that of a value of the type.
pub unsafe fn load(cx: &Thread, ty: Type, address: usize) -> Throws<Option<Obj>> {
    // SAFETY: the caller's promise; both kinds of pointer are a word.
    unsafe {
        match ty.kind() {
            TypeKind::Pointer(_) => {
                let pointer = (address as *const usize).read_unaligned();
                Ok(cx.call(known::Pointer::Box.get(), &[pointer.into(), runtime_type(cx, ty)?.into()])?.object())
            }
            TypeKind::FnPointer(_) => cx.box_value(core().isize, address),
            _ if ty.is_byref() || ty.is_byref_like() => {
                Err(refusal(&known::NotSupportedException, "NotSupported_ByRefLike"))
            }
            _ => cx.box_value(ty, address),
        }
    }
}

/// Widens a primitive or unwraps a pointer, as reflection may.
fn convert(cx: &Thread, value: Obj, ty: Type) -> Throws<Obj> {
    let mut converted = Some(value);
    let failure = cx.call(
        known::RuntimeType::TryChangeTypeSpecial.get(),
        &[runtime_type(cx, ty)?.into(), (&raw mut converted as usize).into()],
    )?;
    converted.filter(|_| failure.i32() == 0).ok_or_else(|| mismatch(value, ty))
}

fn mismatch(value: Obj, ty: Type) -> Thrown {
    resource_exception(&known::ArgumentException, "Arg_ObjObjEx", &[&value.ty().to_string(), &ty.to_string()])
}

/// The reverse of [`load`]. Null stands for any type's default value.
///
/// # Safety
/// `address` must be that of a variable of the type.
pub unsafe fn store(cx: &Thread, ty: Type, address: usize, value: Option<Obj>) -> Throws<()> {
    if ty.is_byref() || ty.is_byref_like() {
        return Err(refusal(&known::NotSupportedException, "NotSupported_ByRefLike"));
    }
    let size = ty.storage()?.0 as usize;
    // SAFETY: the caller's promise. Each source is checked to hold a value of the type.
    unsafe {
        let source = match value {
            Some(object) if ty.is_reference() && !object.is_instance(TypeHandle::of(ty)?)? => {
                return Err(mismatch(object, ty));
            }
            _ if ty.is_reference() => &raw const value as usize,
            None => cx.new_object(TypeHandle::of(if ty.is_pointer() { core().isize } else { ty })?)?.fields(),
            Some(object) if object.ty() == ty || ty.is_pointer() && object.ty() == core().isize => object.fields(),
            Some(object) if ty.nullable_value() == Some(object.ty()) => {
                store(cx, object.ty(), address + ty.nullable_value_offset()? as usize, value)?;
                (address as *mut bool).write(true);
                return Ok(());
            }
            Some(object) if ty.primitive().is_some() || ty.is_pointer() => convert(cx, object, ty)?.fields(),
            Some(object) => return Err(mismatch(object, ty)),
        };
        move_with_barrier(address, source, size);
    }
    Ok(())
}
