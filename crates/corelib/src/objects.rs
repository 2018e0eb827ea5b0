//! `Object`, `ValueType`, `RuntimeHelpers` and casts.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use claret_abi::object::{ARRAY_DATA_OFFSET, COLLECTOR_BITS, HEADER_SIZE};
use claret_types::Primitive;

use crate::prelude::*;

#[leaf("RuntimeHelpers::TryGetHashCode")]
extern "C" fn existing_hash(object: Option<Obj>) -> u32 {
    object.map_or(0, |object| object.flags_word().load(Relaxed) & !COLLECTOR_BITS)
}

#[qcall("ObjectNative_GetHashCodeSlow")]
fn assign_hash(_: &Thread, object: ObjectOnStack) -> u32 {
    static COUNT: AtomicU32 = AtomicU32::new(1);
    let Some(object) = object.get() else { return 0 };
    // Multiplying by the golden ratio spreads consecutive numbers evenly.
    let hash = (COUNT.fetch_add(1, Relaxed).wrapping_mul(0x9E37_79B9) >> 6).max(1);
    let _ =
        object.flags_word().fetch_update(Relaxed, Relaxed, |word| (word & !COLLECTOR_BITS == 0).then_some(word | hash));
    existing_hash(Some(object))
}

#[qcall("ObjectNative_AllocateUninitializedClone")]
fn blank_clone(cx: &Thread, object: ObjectOnStack) -> Throws<()> {
    let original = object.get().ok_or(Fault::NullReference)?;
    let (handle, ty) = (original.type_handle(), original.ty());
    object.set(Some(match ty.rank() as usize {
        0 if ty == core().string => cx.new_blank_string(original.length())?,
        0 => cx.new_object(handle)?,
        _ if ty.is_vector() => cx.new_vector(handle, original.length() as isize)?,
        rank => {
            // SAFETY: such an array has a length and a lower bound for each dimension there.
            let words = unsafe {
                std::slice::from_raw_parts((original.address() + ARRAY_DATA_OFFSET as usize) as *const i32, 2 * rank)
            };
            cx.new_array(handle, &Vec::from_iter((0..rank).map(|index| (words[rank + index], words[index]))))?
        }
    }));
    Ok(())
}

#[fcall("RuntimeHelpers::ContentEquals")]
fn have_equal_bits(_: &Thread, a: Obj, b: Obj) -> bool {
    let size = a.method_table().base_size as usize - 2 * HEADER_SIZE;
    // SAFETY: both are boxes of one type, whose fields take that much.
    let bytes = |object: Obj| unsafe { std::slice::from_raw_parts(object.fields() as *const u8, size) };
    a.type_handle() == b.type_handle() && bytes(a) == bytes(b)
}

#[leaf("RuntimeHelpers::TryEnsureSufficientExecutionStack")]
extern "C" fn has_stack_left() -> i32 {
    Thread::with_current(|cx| cx.has_stack_to_spare()).into()
}

#[leaf("CastHelpers::WriteBarrier")]
extern "C" fn store_reference(slot: Ptr<Option<Obj>>, value: Option<Obj>) {
    slot.set(value);
}

#[qcall("IsInstanceOf_NoCacheLookup")]
fn is_instance(_: &Thread, ty: TypeHandle, must_be: bool, object: ObjectOnStack) -> Throws<bool> {
    let object = object.get().ok_or(Fault::NullReference)?;
    if must_be { object.cast(ty).map(|_| true) } else { object.is_instance(ty) }
}

#[qcall("ThrowInvalidCastException")]
fn throw_invalid_cast(_: &Thread, from: Type, to: Type) -> Throws<()> {
    Err(Fault::InvalidCast { from, to }.into())
}

/// Whether a type overrides a virtual method of `base`.
fn overrides(ty: Type, base: Type, name: &str, params: usize) -> Throws<bool> {
    Ok(ty.resolve_virtual(base.method(name, params)?)?.owner() != base)
}

fn instance_fields(ty: Type) -> Throws<impl Iterator<Item = Field>> {
    Ok(ty.fields()?.iter().copied().filter(|field| !field.is_static()))
}

/// Whether equal values of a struct have equal bytes, and only they.
fn compares_as_bits(ty: Type) -> Throws<bool> {
    if let Some(primitive) = ty.primitive() {
        return Ok(!matches!(primitive, Primitive::F32 | Primitive::F64));
    }
    if !ty.is_value_type() {
        return Ok(!ty.is_reference());
    }
    if overrides(ty, core().value_type, "Equals", 1)? || overrides(ty, core().value_type, "GetHashCode", 0)? {
        return Ok(false);
    }
    let mut size = 0;
    for field in instance_fields(ty)? {
        if !compares_as_bits(field.ty()?)? {
            return Ok(false);
        }
        size += field.ty()?.storage()?.0;
    }
    Ok(size == ty.layout()?.size)
}

#[qcall("MethodTable_CanCompareBitsOrUseFastGetHashCode")]
fn can_compare_bits(_: &Thread, handle: TypeHandle) -> Throws<bool> {
    const CHECKED: u32 = 2;
    const COMPARABLE: u32 = 4;
    if handle.ty().layout()?.inline_length.is_some() {
        return Err(resource_exception(
            &known::NotSupportedException,
            "NotSupported_InlineArrayEqualsGetHashCode",
            &[],
        ));
    }
    let result = compares_as_bits(handle.ty())?;
    handle.auxiliary().flags.fetch_or(if result { CHECKED | COMPARABLE } else { CHECKED }, Relaxed);
    Ok(result)
}

/// `ValueType.ValueTypeHashCodeStrategy`.
enum Hashing {
    Reference = 1,
    Double = 2,
    Single = 3,
    Bytes = 4,
    Override = 5,
}

/// The first field that is not null, in a struct at `offset` in a box: how to hash it, its offset and its type.
fn hashed_field(object: Obj, ty: Type, offset: u32) -> Throws<Option<(Hashing, u32, Type)>> {
    for field in instance_fields(ty)? {
        let (ty, offset) = (field.ty()?, offset + field.offset()?);
        // SAFETY: it is read only for a reference field of this box.
        let is_null = || unsafe { *((object.fields() + offset as usize) as *const usize) } == 0;
        let hashing = match ty.primitive() {
            Some(Primitive::F64) => Hashing::Double,
            Some(Primitive::F32) => Hashing::Single,
            _ if ty.is_reference() && is_null() => continue,
            _ if ty.is_reference() => Hashing::Reference,
            _ if compares_as_bits(ty)? => Hashing::Bytes,
            _ if overrides(ty, core().value_type, "GetHashCode", 0)? => Hashing::Override,
            _ => return hashed_field(object, ty, offset),
        };
        return Ok(Some((hashing, offset, ty)));
    }
    Ok(None)
}

#[qcall("ValueType_GetHashCodeStrategy")]
fn hash_strategy(
    _: &Thread,
    ty: Type,
    object: ObjectOnStack,
    offset: Ptr<u32>,
    size: Ptr<u32>,
    table: Ptr<usize>,
) -> Throws<i32> {
    let Some((hashing, at, field)) = hashed_field(object.get().ok_or(Fault::NullReference)?, ty, 0)? else {
        return Ok(0);
    };
    offset.set(at);
    size.set(field.storage()?.0);
    table.set(TypeHandle::of(field)?.address());
    Ok(hashing as i32)
}

#[qcall("Stream_HasOverriddenSlow")]
fn stream_overrides(_: &Thread, handle: TypeHandle, reading: bool) -> Throws<bool> {
    const CHECKED: u32 = 0x400;
    const READS: u32 = 0x800;
    const WRITES: u32 = 0x1000;
    let stream = known::Stream.get();
    let either =
        |begin, end| Throws::Ok(overrides(handle.ty(), stream, begin, 5)? || overrides(handle.ty(), stream, end, 1)?);
    let (reads, writes) = (either("BeginRead", "EndRead")?, either("BeginWrite", "EndWrite")?);
    handle
        .auxiliary()
        .flags
        .fetch_or(CHECKED | if reads { READS } else { 0 } | if writes { WRITES } else { 0 }, Relaxed);
    Ok(if reading { reads } else { writes })
}
