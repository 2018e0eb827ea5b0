//! `Type.GUID`. Programs store these and compare them across runs, so a type that declares none gets the very one that
//! COM interop has always derived for it: a name-based UUID (RFC 4122, version 3) of a description of the type.

use claret_metadata::{
    CallKind, Element, ElementType, Metadata, MetadataError, Reader, Result, SigReader, Table, Token, col,
};
use claret_types::Access;
use md5::{Digest, Md5};

use super::import::Readable;
use crate::prelude::*;

const NAME_SPACE: u128 = 0x69F9CBC9_DA05_11D1_9408_0000F8083460;
const MALFORMED: MetadataError = MetadataError::Malformed("a signature");

#[qcall("ReflectionInvocation_GetGuid")]
fn guid(_: &Thread, ty: Type, result: Ptr<[u8; 16]>) -> Throws<()> {
    let ty = ty.definition();
    let mut bytes = match ty.assembly().metadata().attribute(ty.token(), "System.Runtime.InteropServices.GuidAttribute")
    {
        Some(blob) => {
            let text = Reader::attribute(blob).and_then(|mut blob| blob.serialized_str()).ok().flatten();
            let number = text.and_then(|text| u128::from_str_radix(&text.replace('-', ""), 16).ok());
            number.ok_or_else(|| ty.assembly().malformed(format_args!("the GUID of '{ty}' is invalid")))?.to_be_bytes()
        }
        None => derived(ty)?,
    };
    // The first three groups are little-endian numbers.
    for group in [0..4, 4..6, 6..8] {
        bytes[group].reverse();
    }
    result.set(bytes);
    Ok(())
}

fn utf16(text: &str) -> Vec<u8> {
    text.encode_utf16().flat_map(u16::to_le_bytes).collect()
}

fn derived(ty: Type) -> Throws<[u8; 16]> {
    let mut description = utf16(&ty.plain_name().to_string());
    if ty.is_interface() {
        describe_members(ty, &mut description)?;
    } else {
        describe_assembly(ty.assembly(), &mut description)?;
    }
    // It is hashed as UTF-16.
    description.resize(description.len().next_multiple_of(2), 0);
    let mut bytes: [u8; 16] =
        Md5::new().chain_update(NAME_SPACE.to_be_bytes()).chain_update(description).finalize().into();
    bytes[6] = bytes[6] & 0x0F | 0x30;
    bytes[8] = bytes[8] & 0x3F | 0x80;
    Ok(bytes)
}

fn describe_assembly(assembly: Assembly, description: &mut Vec<u8>) -> Throws<()> {
    description.extend(utf16(&assembly.name().name.replace(['.', ' '], "_").to_lowercase()));
    description.extend(b"TypeLib");
    let [major, minor, build, revision] = assembly.name().version.unwrap_or_default().0;
    description.extend([major, major, build, revision].map(u16::to_le_bytes).as_flattened());
    if minor != 0 {
        description.extend(minor.to_le_bytes());
    }
    description.extend(assembly.metadata().get(col::assembly::public_key, Metadata::ASSEMBLY).of(assembly)?);
    Ok(())
}

/// The signatures of the members that COM would see, and their parameters' flags.
fn describe_members(interface: Type, description: &mut Vec<u8>) -> Throws<()> {
    let (assembly, metadata) = (interface.assembly(), interface.assembly().metadata());
    let is_visible = |member: Token, access: Access| {
        let attribute = metadata.attribute(member, "System.Runtime.InteropServices.ComVisibleAttribute");
        access == Access::Public && attribute.is_none_or(|blob| blob.get(2) != Some(&0))
    };
    for method in interface.methods()? {
        if method.generic_count() > 0 || !is_visible(method.token(), method.flags().access()) {
            continue;
        }
        let mut text = Spelling::of(metadata, method.signature_blob().unwrap_or_default());
        text.method(0).of(assembly)?;
        description.extend(text.text.bytes());
        for row in metadata.params_of(method.token()).of(assembly)? {
            if metadata.get(col::param::sequence, row).of(assembly)? != 0 {
                description.push(metadata.get(col::param::flags, row).of(assembly)?.bits() as u8);
            }
        }
    }
    for field in interface.fields()? {
        if is_visible(field.token(), field.flags().access()) {
            let mut text = Spelling::of(metadata, metadata.get(col::field::signature, field.token()).of(assembly)?);
            text.reader.field_header().and_then(|()| text.ty(0)).of(assembly)?;
            // The derivation has always left out the last byte of a field's type.
            description.extend(text.text.bytes().take(text.text.len() - 1));
        }
    }
    Ok(())
}

/// A signature in the early dialect of ILAsm that the derivation is defined by.
struct Spelling<'a> {
    metadata: &'a Metadata,
    reader: SigReader<'static>,
    text: String,
}

impl<'a> Spelling<'a> {
    fn of(metadata: &'a Metadata, blob: &'static [u8]) -> Spelling<'a> {
        Spelling { metadata, reader: SigReader::new(blob), text: String::new() }
    }

    fn method(&mut self, depth: u32) -> Result<()> {
        let header = self.reader.method_header()?;
        if header.has_this {
            self.text += "instance ";
        }
        self.text += match header.kind {
            CallKind::Cdecl => "unmanaged cdecl ",
            CallKind::Stdcall => "unmanaged stdcall ",
            CallKind::Thiscall => "unmanaged thiscall ",
            CallKind::Fastcall => "unmanaged fastcall ",
            CallKind::VarArg => "vararg ",
            CallKind::Default | CallKind::Property | CallKind::Unmanaged => "",
        };
        self.ty(depth)?;
        self.list(['(', ')'], header.param_count, depth)
    }

    fn list(&mut self, [open, close]: [char; 2], count: u32, depth: u32) -> Result<()> {
        self.text.push(open);
        for index in 0..count {
            if index > 0 {
                self.text.push(',');
            }
            self.ty(depth)?;
        }
        self.text.push(close);
        Ok(())
    }

    fn named(&mut self, prefix: &str, token: Token, depth: u32) -> Result<()> {
        self.text += prefix;
        if token.is(Table::TypeSpec) {
            let mut inner = Spelling::of(self.metadata, self.metadata.get(col::type_spec::signature, token)?);
            inner.ty(depth)?;
            self.text += &inner.text;
        } else {
            self.text += &self.metadata.type_name(token)?.to_string();
        }
        Ok(())
    }

    fn followed_by(&mut self, suffix: &str, depth: u32) -> Result<()> {
        self.ty(depth)?;
        self.text += suffix;
        Ok(())
    }

    fn ty(&mut self, outer_depth: u32) -> Result<()> {
        let depth = outer_depth + 1;
        if depth > SigReader::MAX_DEPTH {
            return Err(MALFORMED);
        }
        let kind = |is_value_type| if is_value_type { "value class " } else { "class " };
        match self.reader.element()? {
            Element::Simple(element) => self.text += simple(element),
            Element::Named { token, is_value_type } => self.named(kind(is_value_type), token, depth)?,
            Element::Instance { definition, is_value_type, count } => {
                self.named(kind(is_value_type), definition, depth)?;
                self.list(['<', '>'], count, depth)?;
            }
            Element::Vector => self.followed_by("[]", depth)?,
            Element::ByRef => self.followed_by("&", depth)?,
            Element::Pointer => self.followed_by("*", depth)?,
            Element::Array => {
                self.followed_by("[", depth)?;
                let shape = self.reader.array_shape()?;
                let dimension = |index| match (shape.lower_bounds.get(index), shape.sizes.get(index)) {
                    (Some(&lower), Some(&size)) if lower != 0 && size != 0 => {
                        format!("{lower}...{}", i64::from(lower) + i64::from(size) + 1)
                    }
                    _ => String::new(),
                };
                self.text += &Vec::from_iter((0..shape.rank as usize).map(dimension)).join(",");
                self.text.push(']');
            }
            Element::FnPointer => {
                self.text += "fnptr ";
                self.method(depth)?;
            }
            Element::TypeParameter(index) => self.text += &format!("!{index}"),
            Element::MethodParameter(index) => self.text += &format!("!!{index}"),
            Element::Modifier { required, token } => {
                self.named(if required { "required_modifier " } else { "optional_modifier " }, token, depth)?;
                self.text.push(' ');
                self.ty(depth)?;
            }
            Element::Pinned
            | Element::Sentinel
            | Element::Handle(_)
            | Element::HandleInstance { .. }
            | Element::HandleModifier { .. } => return Err(MALFORMED),
        }
        Ok(())
    }
}

fn simple(element: ElementType) -> &'static str {
    match element {
        ElementType::Void => "void",
        ElementType::Boolean => "bool",
        ElementType::Char => "wchar",
        ElementType::I1 => "int8",
        ElementType::U1 => "unsigned int8",
        ElementType::I2 => "int16",
        ElementType::U2 => "unsigned int16",
        ElementType::I4 => "int32",
        ElementType::U4 => "unsigned int32",
        ElementType::I8 => "int64",
        ElementType::U8 => "unsigned int64",
        ElementType::R4 => "float32",
        ElementType::R8 => "float64",
        ElementType::I => "int",
        ElementType::U => "unsigned int",
        ElementType::String => "class System.String",
        ElementType::TypedByRef => "refany",
        _ => "class System.Object",
    }
}
