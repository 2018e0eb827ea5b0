//! `System.Signature`. CoreLib finds custom modifiers by offsets into a signature's bytes.

use claret_metadata::{Element, Result, SigReader};
use claret_types::{GenericContext, Signature};

use super::import::{BAD_IMAGE_FORMAT, Readable};
use super::{Blob, blob_at, type_array};
use crate::mirrors::type_of;
use crate::prelude::*;
use crate::runtime_type;

/// The assembly whose tokens a `Signature` holds, and what its generic parameters stand for.
fn scope(signature: Obj) -> Throws<(Assembly, GenericContext)> {
    if let Some(method) = known::Signature::_pMethod.get(signature) {
        return Ok((method.assembly(), method.generic_context()));
    }
    let owner = type_of(known::Signature::_declaringType.get(signature).ok_or(Fault::NullReference)?);
    Ok((owner.assembly(), owner.generic_context()))
}

/// As `CallingConventions` has it.
fn convention(signature: &Signature) -> i32 {
    let this = i32::from(signature.has_this) << 5 | i32::from(signature.explicit_this) << 6;
    this | if signature.is_vararg() { 2 } else { 1 }
}

#[qcall("Signature_Init")]
fn initialize(
    cx: &Thread,
    this: ObjectOnStack,
    Blob(blob): Blob,
    field: Option<Field>,
    method: Option<Method>,
) -> Throws<()> {
    let this = this.get().ok_or(Fault::NullReference)?;
    let blob = match (method, field) {
        (Some(method), _) => method.signature_blob().unwrap_or_default(),
        (_, Some(field)) => {
            let assembly = field.assembly();
            known::Signature::_declaringType.set(this, Some(runtime_type(cx, field.owner())?));
            assembly.metadata().get(claret_metadata::col::field::signature, field.token()).of(assembly)?
        }
        _ => blob,
    };
    known::Signature::_sig.set(this, blob.as_ptr() as usize);
    known::Signature::_csig.set(this, blob.len() as i32);
    known::Signature::_pMethod.set(this, method);
    // A dynamic method's comes with its types.
    if known::Signature::_returnTypeORfieldType.get(this).is_some() {
        return Ok(());
    }
    let (assembly, generics) = scope(this)?;
    let mut reader = SigReader::new(blob);
    let result = if reader.is_field() {
        reader.field_header().of(assembly)?;
        assembly.parse_type(&mut reader, &generics)?
    } else {
        let signature =
            method.map_or_else(|| assembly.parse_signature(blob, &generics), |it| it.signature().cloned())?;
        known::Signature::_managedCallingConventionAndArgIteratorFlags.set(this, convention(&signature));
        signature.params.iter().try_for_each(|param| param.validate())?;
        known::Signature::_arguments.set(this, Some(type_array(cx, core().runtime_type, &signature.params)?));
        signature.ret
    };
    known::Signature::_returnTypeORfieldType.set(this, Some(runtime_type(cx, result.validated()?)?));
    Ok(())
}

/// Compares two properties' signatures as they are written: generic parameters match by position.
#[qcall("Signature_AreEqual")]
fn are_equal(
    _: &Thread,
    Blob(left): Blob,
    QCall(left_owner): QCall<Type>,
    Blob(right): Blob,
    QCall(right_owner): QCall<Type>,
) -> Throws<bool> {
    let longer = std::cmp::max_by_key(left_owner, right_owner, |owner| owner.arguments().len());
    let generics = longer.definition().generic_context();
    let parse = |owner: Type, blob| owner.assembly().parse_signature(blob, &generics);
    Ok(parse(left_owner, left)? == parse(right_owner, right)?)
}

/// Where a reader that starts at `offset` ends up; -1 if `advance` finds nothing.
fn seek(blob: &'static [u8], offset: i32, advance: impl FnOnce(&mut SigReader) -> Result<bool>) -> i32 {
    let mut reader = SigReader::new(blob.get(offset as usize..).unwrap_or_default());
    match advance(&mut reader) {
        Ok(true) => (blob.len() - reader.rest().len()) as i32,
        Ok(false) => -1,
        Err(_) => BAD_IMAGE_FORMAT,
    }
}

fn skip(reader: &mut SigReader, count: u32) -> Result<bool> {
    (0..count).try_for_each(|_| reader.skip_type()).map(|()| true)
}

/// Index 0 is the result.
#[fcall("Signature::GetParameterOffsetInternal")]
fn param_offset(_: &Thread, Blob(blob): Blob, index: u32) -> i32 {
    seek(blob, 0, |reader| match reader.is_field() {
        // The methods that the runtime provides have no written signature.
        _ if blob.is_empty() => Ok(true),
        true => reader.field_header().map(|()| true),
        false => reader.method_header().and_then(|_| skip(reader, index)),
    })
}

/// The offset of one of the types that the type at `offset` is made of.
#[fcall("Signature::GetTypeParameterOffsetInternal")]
fn part_offset(_: &Thread, Blob(blob): Blob, offset: i32, index: u32) -> i32 {
    seek(blob, offset, |reader| match reader.unmodified_element()? {
        _ if blob.is_empty() => Ok(false),
        Element::FnPointer => reader.method_header().and_then(|_| skip(reader, index)),
        Element::Instance { count, .. } if index < count => skip(reader, index),
        Element::Vector | Element::Array | Element::ByRef | Element::Pointer => Ok(true),
        _ => Ok(false),
    })
}

#[fcall("Signature::GetCallingConventionFromFunctionPointerAtOffsetInternal")]
fn function_convention(_: &Thread, Blob(blob): Blob, offset: i32) -> i32 {
    let mut reader = SigReader::new(blob.get(offset as usize..).unwrap_or_default());
    let kind = reader.unmodified_element().and_then(|element| match element {
        Element::FnPointer => reader.method_header().map(|header| header.kind as i32),
        _ => Ok(0),
    });
    kind.unwrap_or(BAD_IMAGE_FORMAT)
}

#[qcall("Signature_GetCustomModifiersAtOffset")]
fn modifiers(cx: &Thread, this: ObjectOnStack, offset: i32, wants_required: bool, result: ObjectOnStack) -> Throws<()> {
    let this = this.get().ok_or(Fault::NullReference)?;
    let (assembly, generics) = scope(this)?;
    // SAFETY: `initialize` stored these.
    let blob = unsafe { blob_at(known::Signature::_sig.get(this), known::Signature::_csig.get(this) as usize) };
    let mut reader = SigReader::new(blob.get(offset as usize..).unwrap_or_default());
    let mut found = Vec::new();
    while !reader.rest().is_empty() {
        match reader.element().of(assembly)? {
            Element::Modifier { required, token } if required == wants_required => {
                found.push(assembly.resolve_type(token, &generics)?);
            }
            Element::Modifier { .. } | Element::Sentinel => {}
            _ => break,
        }
    }
    // Reflection lists the modifier nearest to the type first.
    found.reverse();
    result.set(Some(type_array(cx, known::Type.get(), &found)?));
    Ok(())
}
