//! Making custom attributes from their blobs (II.23.3).

use claret_metadata::{ElementType, Reader};
use claret_types::Site;

use super::{Blob, blob_at, give_string, give_type, invoke, method_of, methods, refusal, type_by_name, values};
use crate::mirrors::type_of;
use crate::prelude::*;
use crate::runtime_type;

const FIELD: u8 = 0x53;
const PROPERTY: u8 = 0x54;

/// How deeply arrays and boxes may nest in one argument.
const MAX_DEPTH: u32 = 64;

fn malformed() -> Thrown {
    exception(&known::CustomAttributeFormatException, "Binary format of the specified custom attribute was invalid.")
}

fn checked<T>(outcome: claret_metadata::Result<T>) -> Throws<T> {
    outcome.map_err(|_| malformed())
}

/// Replaces what is not UTF-8, such as the half of a surrogate pair that a compiler encoded alone. Unlike
/// [`String::from_utf8_lossy`], .NET counts a continuation byte that is out of range with the byte that leads it.
fn repaired(mut bytes: &[u8]) -> String {
    let mut text = String::with_capacity(bytes.len());
    while let Some(chunk) = bytes.utf8_chunks().next() {
        text += chunk.valid();
        bytes = &bytes[chunk.valid().len()..];
        let length = match (chunk.invalid(), bytes.get(1)) {
            ([], _) => break,
            ([0xE0 | 0xED | 0xF0 | 0xF4], Some(0x80..=0xBF)) => 2,
            (invalid, _) => invalid.len(),
        };
        text.push(char::REPLACEMENT_CHARACTER);
        bytes = &bytes[length..];
    }
    text
}

struct Decoder<'a> {
    cx: &'a Thread,
    assembly: Assembly,
    reader: Reader<'static>,
}

impl Decoder<'_> {
    /// Decodes from `*cursor`, and moves it past what was read.
    fn run<T>(
        cx: &Thread,
        assembly: Assembly,
        cursor: Ptr<usize>,
        end: usize,
        decode: impl FnOnce(&mut Decoder) -> Throws<T>,
    ) -> Throws<T> {
        let length = end.saturating_sub(cursor.get());
        // SAFETY: CoreLib passes the bounds of an attribute's value.
        let blob = unsafe { blob_at(cursor.get(), length) };
        let mut decoder = Decoder { cx, assembly, reader: Reader::new(blob, "an attribute") };
        let value = decode(&mut decoder)?;
        cursor.set(cursor.get() + length - decoder.reader.rest().len());
        Ok(value)
    }

    fn named_type(&mut self) -> Throws<Option<Type>> {
        let name = checked(self.reader.serialized_str())?;
        name.map(|name| type_by_name(self.cx, name, self.assembly, None)).transpose()
    }

    /// The type that precedes a named or boxed value.
    fn stated_type(&mut self, in_array: bool) -> Throws<Type> {
        const SYSTEM_TYPE: u8 = 0x50;
        const BOXED: u8 = 0x51;
        const ENUM: u8 = 0x55;
        const VECTOR: u8 = ElementType::SzArray as u8;
        let ty = match checked(self.reader.u8())? {
            SYSTEM_TYPE => Some(known::Type.get()),
            BOXED => Some(core().object),
            ENUM => self.named_type()?.filter(|ty| ty.is_enum()),
            VECTOR if !in_array => Some(self.stated_type(true)?.vector()),
            code @ 0x02..=0x0E => ElementType::from_code(code).and_then(|element| core().simple(element)),
            _ => None,
        };
        ty.ok_or_else(malformed)
    }

    fn value(&mut self, ty: Type, depth: u32) -> Throws<Option<Obj>> {
        if depth > MAX_DEPTH {
            return Err(malformed());
        }
        if let Some(primitive) = ty.primitive() {
            let bytes = checked(self.reader.bytes(primitive.size() as usize))?;
            // SAFETY: they are as many as the type has, and it holds no references.
            return unsafe { self.cx.box_value(ty, bytes.as_ptr() as usize) };
        }
        match ty.element() {
            Some(element) if ty.is_vector() => self.array(element, depth),
            _ if ty == core().string => {
                checked(self.reader.serialized_bytes())?.map(|bytes| self.cx.new_string(&repaired(bytes))).transpose()
            }
            _ if ty == known::Type.get() => self.named_type()?.map(|ty| runtime_type(self.cx, ty)).transpose(),
            _ if ty == core().object => self.stated_type(false).and_then(|ty| self.value(ty, depth + 1)),
            _ => Err(malformed()),
        }
    }

    fn array(&mut self, element: Type, depth: u32) -> Throws<Option<Obj>> {
        let length = match checked(self.reader.u32())? {
            u32::MAX => return Ok(None),
            length if length as usize > self.reader.rest().len() => return Err(malformed()),
            length => length as usize,
        };
        let array = self.cx.new_vector(TypeHandle::of(element.vector())?, length as isize)?;
        let size = element.storage()?.0 as usize;
        for index in 0..length {
            let value = self.value(element, depth + 1)?;
            // SAFETY: the array has that element.
            unsafe { values::store(self.cx, element, array.data() + index * size, value)? };
        }
        Ok(Some(array))
    }
}

#[qcall("CustomAttribute_CreateCustomAttributeInstance")]
#[expect(clippy::too_many_arguments, reason = "CoreLib declares them")]
fn create(
    cx: &Thread,
    QCall(assembly): QCall<Assembly>,
    class: ObjectOnStack,
    constructor: ObjectOnStack,
    cursor: Ptr<usize>,
    end: usize,
    named_count: Ptr<i32>,
    result: ObjectOnStack,
) -> Throws<()> {
    let (class, constructor) = class.get().zip(constructor.get()).ok_or(Fault::NullReference)?;
    let constructor = methods::moved_to(method_of(cx, constructor)?, type_of(class))?;
    let params = &constructor.signature()?.params;
    let objects = cx.new_vector(TypeHandle::of(core().object.vector())?, params.len() as isize)?;
    let mut addresses = Vec::with_capacity(params.len());
    Decoder::run(cx, assembly, cursor, end, |decoder| {
        if !decoder.reader.is_empty() && checked(decoder.reader.u16())? != 1 {
            return Err(malformed());
        }
        for (index, &ty) in params.iter().enumerate() {
            let value = decoder.value(ty, 0)?;
            objects.set_element(index, value);
            let slot = &raw const objects.elements::<Option<Obj>>()[index] as usize;
            addresses.push(value.filter(|_| ty.is_value_type()).map_or(slot, Obj::fields));
        }
        named_count.set(if decoder.reader.is_empty() { 0 } else { checked(decoder.reader.u16())?.into() });
        if named_count.get() == 0 && !decoder.reader.is_empty() { Err(malformed()) } else { Ok(()) }
    })?;
    // SAFETY: each value was decoded as its parameter's type, and `objects` keeps it alive.
    result.set(unsafe { invoke::construct(cx, constructor, &addresses)? });
    std::hint::black_box(objects);
    Ok(())
}

#[qcall("CustomAttribute_CreatePropertyOrFieldData")]
#[expect(clippy::too_many_arguments, reason = "CoreLib declares them")]
fn named_argument(
    cx: &Thread,
    QCall(assembly): QCall<Assembly>,
    cursor: Ptr<usize>,
    end: usize,
    name: ObjectOnStack,
    is_property: Ptr<i32>,
    stated: ObjectOnStack,
    value: ObjectOnStack,
) -> Throws<()> {
    Decoder::run(cx, assembly, cursor, end, |decoder| {
        let kind @ (FIELD | PROPERTY) = checked(decoder.reader.u8())? else { return Err(malformed()) };
        is_property.set((kind == PROPERTY).into());
        let ty = decoder.stated_type(false)?;
        give_type(cx, stated, ty)?;
        give_string(cx, name, checked(decoder.reader.serialized_str())?.ok_or_else(malformed)?)?;
        value.set(decoder.value(ty, 0)?);
        Ok(())
    })
}

#[qcall("CustomAttribute_ParseAttributeUsageAttribute")]
fn usage(_: &Thread, Blob(blob): Blob, targets: Ptr<u32>, multiple: Ptr<i32>, inherited: Ptr<i32>) -> bool {
    multiple.set(0);
    inherited.set(1);
    let read = || -> claret_metadata::Result<()> {
        let mut reader = Reader::at(blob, 2, "an attribute")?;
        targets.set(reader.u32()?);
        for _ in 0..reader.u16()? {
            let flag = match (reader.array()?, reader.serialized_str()?) {
                ([PROPERTY, 0x02], Some("AllowMultiple")) => multiple,
                ([PROPERTY, 0x02], Some("Inherited")) => inherited,
                _ => return Err(reader.malformed()),
            };
            flag.set((reader.u8()? != 0).into());
        }
        Ok(())
    };
    read().is_ok()
}

#[qcall("RuntimeMethodHandle_IsCAVisibleFromDecoratedType")]
fn is_visible(
    _: &Thread,
    QCall(class): QCall<Type>,
    constructor: Option<Method>,
    QCall(decorated): QCall<Option<TypeHandle>>,
    QCall(assembly): QCall<Assembly>,
) -> Throws<bool> {
    let constructor = if constructor.is_some() { constructor } else { class.default_constructor()? };
    if constructor.is_none() && !class.is_value_type() {
        return Err(refusal(&known::MissingMethodException, "Arg_NoDefCTorWithoutTypeName"));
    }
    let site = Site::new(assembly, decorated.map(TypeHandle::ty));
    let is_constructible = constructor.map_or(Ok(true), |it| site.has_access(class, it.flags().access()))?;
    Ok(is_constructible && site.can_use_type(class.definition())?)
}
