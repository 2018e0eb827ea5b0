//! Lists of a type's members, its virtual slots and its interface maps.

use claret_metadata::{FieldFlags, col};
use claret_types::{LoadErrorKind, Primitive};

use super::{array_of, refusal};
use crate::mirrors::type_of;
use crate::prelude::*;

#[fcall("RuntimeTypeHandle::GetFirstIntroducedMethod")]
fn first_method(_: &Thread, ty: Obj) -> Throws<Option<Method>> {
    let ty = type_of(ty);
    Ok(ty.methods()?.first().or(ty.added_methods()?.first()).copied())
}

#[fcall("RuntimeTypeHandle::GetNextIntroducedMethod")]
fn next_method(_: &Thread, cursor: Ptr<Option<Method>>) -> Throws<()> {
    let Some(current) = cursor.get() else { return Ok(()) };
    let (own, added) = (current.owner().methods()?, current.owner().added_methods()?);
    let methods = if added.is_empty() { own } else { &[own, &added].concat() };
    // Rows are nearly always adjacent.
    let guess = current.token().row().wrapping_sub(methods[0].token().row()) as usize;
    let index = Some(guess).filter(|&guess| methods.get(guess) == Some(&current));
    let index = index.or_else(|| methods.iter().position(|&method| method == current));
    cursor.set(index.and_then(|index| methods.get(index + 1)).copied());
    Ok(())
}

/// Instance fields, then statics, then thread statics. CoreLib reads literals from metadata.
#[qcall("RuntimeTypeHandle_GetFields")]
fn fields(_: &Thread, ty: Type, buffer: Ptr<Option<Field>>, count: Ptr<i32>) -> Throws<bool> {
    let mut fields = [ty.fields()?, &ty.added_fields()?].concat();
    fields.retain(|field| !field.flags().contains(FieldFlags::LITERAL));
    fields.sort_by_key(|field| (field.is_static(), field.is_thread_static()));
    let fits = fields.len() <= count.get() as usize;
    count.set(fields.len() as i32);
    if fits {
        // SAFETY: CoreLib gave the buffer's length, which is enough.
        unsafe { buffer.buffer(fields.len()) }.fill(fields.into_iter().map(Some));
    }
    Ok(fits)
}

/// An interface has no vtable, so reflection numbers its virtual methods itself: instance ones first.
fn interface_slots(interface: Type) -> Throws<impl Iterator<Item = Method>> {
    let methods = interface.methods()?;
    let those = |is_static| methods.iter().copied().filter(move |it| it.is_virtual() && it.is_static() == is_static);
    Ok(those(false).chain(those(true)))
}

#[fcall("RuntimeTypeHandle::GetNumVirtuals")]
fn slot_count(_: &Thread, ty: Obj) -> Throws<u32> {
    match type_of(ty) {
        ty if ty.is_interface() => Ok(interface_slots(ty)?.filter(|method| !method.is_static()).count() as u32),
        ty => Ok(ty.slot_count()?),
    }
}

#[qcall("RuntimeTypeHandle_GetNumVirtualsAndStaticVirtuals")]
fn slot_count_with_statics(_: &Thread, QCall(ty): QCall<Type>) -> Throws<u32> {
    Ok(if ty.is_interface() { interface_slots(ty)?.count() as u32 } else { ty.slot_count()? })
}

#[qcall("RuntimeTypeHandle_GetMethodAt")]
fn method_at(_: &Thread, ty: Type, slot: u32) -> Throws<Method> {
    let found = match ty.is_interface() {
        true => interface_slots(ty)?.nth(slot as usize),
        false => (slot < ty.slot_count()?).then(|| ty.slot_method(slot)).transpose()?,
    };
    found.ok_or_else(|| refusal(&known::ArgumentException, "Arg_ArgumentOutOfRangeException"))
}

/// For a method that is not virtual, a number past every slot.
#[fcall("RuntimeMethodHandle::GetSlot")]
fn slot(_: &Thread, method: Method) -> Throws<i32> {
    let slot = match method.owner().is_interface() {
        true => interface_slots(method.owner())?.position(|other| other == method.uninstantiated()),
        false => method.slot()?.map(|slot| slot as usize),
    };
    Ok(slot.map_or(i32::MAX, |slot| slot as i32))
}

#[qcall("RuntimeTypeHandle_VerifyInterfaceIsImplemented")]
fn verify_implements(_: &Thread, QCall(ty): QCall<Type>, QCall(interface): QCall<Type>) -> Throws<()> {
    let key = if !TypeHandle::of(ty)?.has_method_table() || !TypeHandle::of(interface)?.has_method_table() {
        "Arg_NotFoundIFace"
    } else if ty.is_interface() {
        "Argument_InterfaceMap"
    } else if !interface.is_interface() {
        "Arg_MustBeInterface"
    } else if !ty.can_cast_to(interface)? {
        "Arg_NotFoundIFace"
    } else {
        return Ok(());
    };
    Err(refusal(&known::ArgumentException, key))
}

#[qcall("RuntimeTypeHandle_GetInterfaceMethodImplementation")]
fn implementation(_: &Thread, QCall(ty): QCall<Type>, _: QCall<Type>, method: Method) -> Throws<Option<Method>> {
    use LoadErrorKind::{AmbiguousImplementation, EntryPointNotFound};
    match ty.resolve_virtual(method) {
        // It makes another method abstract again, and has no slot to fill; or an abstract class leaves it open.
        Err(_) if method.is_final() || ty.is_abstract() => Ok(None),
        Err(error) if matches!(error.kind(), AmbiguousImplementation | EntryPointNotFound) => Ok(None),
        found => Ok(Some(found?)),
    }
}

/// The values come as an array of the unsigned type of the enum's width.
#[qcall("Enum_GetValuesAndNames")]
fn enum_members(
    cx: &Thread,
    QCall(ty): QCall<Type>,
    values: ObjectOnStack,
    names: ObjectOnStack,
    wants_names: bool,
) -> Throws<()> {
    let malformed = || ty.assembly().malformed(format_args!("the enum '{ty}' is invalid"));
    let primitive = ty.primitive().ok_or_else(malformed)?;
    let storage = core().primitive(match primitive {
        Primitive::Bool | Primitive::I8 => Primitive::U8,
        Primitive::I16 => Primitive::U16,
        Primitive::I32 => Primitive::U32,
        Primitive::I64 => Primitive::U64,
        Primitive::ISize => Primitive::USize,
        other => other,
    });
    let mut members = [ty.fields()?, &ty.added_fields()?].concat();
    members.retain(|field| field.is_literal());
    let size = primitive.size() as usize;
    let mut bytes = Vec::with_capacity(members.len() * size);
    for member in &members {
        let value = ty.assembly().metadata().lookup(col::constant::parent, member.token(), col::constant::value);
        let value = value.ok().flatten().ok_or_else(malformed)?;
        bytes.extend(value.iter().copied().chain(std::iter::repeat(0)).take(size));
    }
    let array = cx.new_vector(TypeHandle::of(storage.vector())?, members.len() as isize)?;
    // SAFETY: the array is new, holds no references, and has exactly this many bytes.
    unsafe { bytes.as_ptr().copy_to_nonoverlapping(array.data() as *mut u8, bytes.len()) };
    values.set(Some(array));
    if wants_names {
        names.set(Some(array_of(cx, core().string, members, |member| cx.new_string(member.name()))?));
    }
    Ok(())
}
