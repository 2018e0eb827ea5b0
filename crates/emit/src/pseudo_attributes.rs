//! Attributes that metadata stores as flags and rows of other tables (II.21.2.1).

use claret_corelib::prelude::*;
use claret_metadata::{
    Element, ElementType, FieldFlags, Metadata, MetadataError, MethodFlags, MethodImplFlags, PInvokeFlags, ParamFlags,
    Reader, Result, SigReader, Table, Token, TypeFlags, col,
};

use super::marshal_as;
use super::type_builder::{write_class_layout, write_field_offset, write_import};

const WHAT: &str = "an attribute's value";
pub(super) const MALFORMED: MetadataError = MetadataError::Malformed(WHAT);

#[derive(Clone, Copy)]
enum Value<'a> {
    Number(u32),
    Text(Option<&'a str>),
}

/// The arguments of one of these attributes, which are all small numbers, strings and type names (II.23.3).
pub(super) struct Arguments<'a>(Vec<(&'a str, Value<'a>)>);

impl<'a> Arguments<'a> {
    /// The name given here to the constructor's argument. None has more than one.
    pub const FIRST: &'static str = "";

    fn parse(signature: &[u8], blob: &'a [u8]) -> Result<Arguments<'a>> {
        const TYPE: u8 = 0x50;
        const ENUM: u8 = 0x55;
        let read = |reader: &mut Reader<'a>, kind| match kind {
            ElementType::Boolean => reader.u8().map(|value| Value::Number(value.into())),
            ElementType::I2 => reader.u16().map(|value| Value::Number(value.into())),
            ElementType::I4 => reader.u32().map(Value::Number),
            ElementType::String => reader.serialized_str().map(Value::Text),
            _ => Err(MALFORMED),
        };
        let (mut signature, mut reader) = (SigReader::new(signature), Reader::at(blob, 2, WHAT)?);
        let mut arguments = Vec::new();
        if signature.method_header()?.param_count > 0 {
            signature.skip_type()?;
            let kind = if let Element::Simple(kind) = signature.element()? { kind } else { ElementType::I4 };
            arguments.push((Arguments::FIRST, read(&mut reader, kind)?));
        }
        for _ in 0..if reader.is_empty() { 0 } else { reader.u16()? } {
            let kind = match reader.array()? {
                [_, TYPE] => ElementType::String,
                [_, ENUM] => reader.serialized_str().map(|_| ElementType::I4)?,
                [_, code] => ElementType::from_code(code).ok_or(MALFORMED)?,
            };
            arguments.push((reader.serialized_str()?.ok_or(MALFORMED)?, read(&mut reader, kind)?));
        }
        Ok(Arguments(arguments))
    }

    fn get(&self, name: &str) -> Option<Value<'a>> {
        self.0.iter().find(|argument| argument.0 == name).map(|argument| argument.1)
    }

    pub fn number(&self, name: &str) -> Option<u32> {
        if let Value::Number(number) = self.get(name)? { Some(number) } else { None }
    }

    pub fn text(&self, name: &str) -> Option<&'a str> {
        if let Value::Text(text) = self.get(name)? { text } else { None }
    }

    fn first(&self) -> Result<u32> {
        self.number(Arguments::FIRST).ok_or(MALFORMED)
    }
}

/// Returns whether the attribute was one of these, and so needs no row of its own.
pub(super) fn apply(module: Assembly, parent: Token, constructor: Token, blob: &[u8]) -> Result<bool> {
    const INTEROP: &str = "System.Runtime.InteropServices";
    const COMPILER: &str = "System.Runtime.CompilerServices";
    let metadata = module.metadata();
    let (Ok(constructor), Some(target)) = (metadata.member_ref(constructor), parent.table()) else { return Ok(false) };
    let Ok(class) = metadata.type_name(constructor.parent) else { return Ok(false) };
    let arguments = || Arguments::parse(constructor.signature, blob);
    let of_type = |flag| metadata.update(col::type_def::flags, parent, |flags| flags | flag);
    let of_field = |flag| metadata.update(col::field::flags, parent, |flags| flags | flag);
    let of_parameter = |flag| metadata.update(col::param::flags, parent, |flags| flags | flag);
    let of_method = |flag| metadata.update(col::method_def::impl_flags, parent, |flags| flags | flag);
    match (class.namespace, class.name, target) {
        ("System", "SerializableAttribute", Table::TypeDef) => of_type(TypeFlags::SERIALIZABLE),
        ("System", "NonSerializedAttribute", Table::Field) => of_field(FieldFlags::NOT_SERIALIZED),
        (INTEROP, "ComImportAttribute", Table::TypeDef) => of_type(TypeFlags::IMPORT),
        (INTEROP, "InAttribute", Table::Param) => of_parameter(ParamFlags::IN),
        (INTEROP, "OutAttribute", Table::Param) => of_parameter(ParamFlags::OUT),
        (INTEROP, "OptionalAttribute", Table::Param) => of_parameter(ParamFlags::OPTIONAL),
        (INTEROP, "PreserveSigAttribute", Table::MethodDef) => of_method(MethodImplFlags::PRESERVE_SIG),
        (INTEROP, "FieldOffsetAttribute", Table::Field) => write_field_offset(metadata, parent, arguments()?.first()?),
        (INTEROP, "StructLayoutAttribute", Table::TypeDef) => struct_layout(metadata, parent, &arguments()?),
        (INTEROP, "DllImportAttribute", Table::MethodDef) => dll_import(module, parent, &arguments()?),
        (INTEROP, "MarshalAsAttribute", Table::Field | Table::Param) => {
            let descriptor = marshal_as::descriptor(&arguments()?)?;
            let row = metadata.row_for(col::field_marshal::parent, parent)?;
            module.growable().set(col::field_marshal::native_type, row, &descriptor)?;
            if target == Table::Field {
                of_field(FieldFlags::HAS_MARSHAL)
            } else {
                of_parameter(ParamFlags::HAS_MARSHAL)
            }
        }
        (COMPILER, "MethodImplAttribute", Table::MethodDef) => {
            let arguments = arguments()?;
            let bits = [Arguments::FIRST, "MethodCodeType"].map(|name| arguments.number(name).unwrap_or(0));
            of_method(MethodImplFlags::from_bits_retain((bits[0] | bits[1]) as u16))
        }
        (COMPILER, "SpecialNameAttribute", _) => {
            const OF_PROPERTY_OR_EVENT: u16 = 0x200;
            match target {
                Table::TypeDef => of_type(TypeFlags::SPECIAL_NAME),
                Table::Field => of_field(FieldFlags::SPECIAL_NAME),
                Table::MethodDef => {
                    metadata.update(col::method_def::flags, parent, |flags| flags | MethodFlags::SPECIAL_NAME)
                }
                Table::Property => metadata.update(col::property::flags, parent, |flags| flags | OF_PROPERTY_OR_EVENT),
                _ => metadata.update(col::event::flags, parent, |flags| flags | OF_PROPERTY_OR_EVENT),
            }
        }
        _ => return Ok(false),
    }
    .map(|()| true)
}

fn struct_layout(metadata: &Metadata, ty: Token, arguments: &Arguments) -> Result<()> {
    let layout = match arguments.first()? {
        0 => TypeFlags::SEQUENTIAL_LAYOUT,
        2 => TypeFlags::EXPLICIT_LAYOUT,
        3 => TypeFlags::empty(),
        _ => return Err(MALFORMED),
    };
    let strings = arguments.number("CharSet").map(|char_set| match char_set {
        3 => TypeFlags::UNICODE_CLASS,
        4 => TypeFlags::AUTO_CLASS,
        _ => TypeFlags::empty(),
    });
    metadata.update(col::type_def::flags, ty, |flags| {
        let flags = flags.difference(TypeFlags::SEQUENTIAL_LAYOUT | TypeFlags::EXPLICIT_LAYOUT) | layout;
        strings.map_or(flags, |strings| flags.difference(TypeFlags::UNICODE_CLASS | TypeFlags::AUTO_CLASS) | strings)
    })?;
    match (arguments.number("Pack"), arguments.number("Size")) {
        (None, None) => Ok(()),
        (packing, size) => write_class_layout(metadata, ty, packing.map(|packing| packing as u16), size),
    }
}

fn dll_import(module: Assembly, method: Token, arguments: &Arguments) -> Result<()> {
    use PInvokeFlags as Flags;
    let choose =
        |name, on, off| arguments.number(name).map_or(Flags::empty(), |value| if value != 0 { on } else { off });
    // Both enums count from 1, which for a character set means none and for a convention the platform's.
    let char_set = arguments.number("CharSet").map_or(0, |char_set| char_set.saturating_sub(1) & 3);
    let convention = arguments.number("CallingConvention").unwrap_or(1) & 7;
    let flags = Flags::from_bits_retain((char_set << 1 | convention << 8) as u16)
        | choose("ExactSpelling", Flags::NO_MANGLE, Flags::empty())
        | choose("SetLastError", Flags::SUPPORTS_LAST_ERROR, Flags::empty())
        | choose("BestFitMapping", Flags::BEST_FIT_ENABLED, Flags::BEST_FIT_DISABLED)
        | choose("ThrowOnUnmappableChar", Flags::THROW_ON_UNMAPPABLE_ENABLED, Flags::THROW_ON_UNMAPPABLE_DISABLED);
    let library = arguments.text(Arguments::FIRST).filter(|library| !library.is_empty()).ok_or(MALFORMED)?;
    let name = module.metadata().get(col::method_def::name, method)?;
    write_import(module, method, library, arguments.text("EntryPoint").unwrap_or(name), flags)?;
    module.metadata().update(col::method_def::impl_flags, method, |mut flags| {
        flags.set(MethodImplFlags::PRESERVE_SIG, arguments.number("PreserveSig") != Some(0));
        flags
    })
}
