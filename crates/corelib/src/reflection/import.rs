//! `MetadataImport`, through which CoreLib reads rows. A negative result becomes a `BadImageFormatException`.

use claret_metadata::{ElementType, Metadata, MetadataError, Reader, Result, Table, Token, col};
use claret_types::LoadError;
use smallvec::SmallVec;

use super::names::terminated;
use super::{Blob, assembly_of};
use crate::prelude::*;

/// Names the assembly in a metadata error.
pub trait Readable<T> {
    fn of(self, assembly: Assembly) -> std::result::Result<T, LoadError>;
}

impl<T> Readable<T> for Result<T> {
    fn of(self, assembly: Assembly) -> std::result::Result<T, LoadError> {
        self.map_err(|cause| assembly.malformed(cause))
    }
}

pub const BAD_IMAGE_FORMAT: i32 = 0x8007_000B_u32 as i32;

fn status(scope: Assembly, read: impl FnOnce(&'static Metadata) -> Result<()>) -> i32 {
    read(scope.metadata()).map_or(BAD_IMAGE_FORMAT, |()| 0)
}

/// A `ConstArray`: a length, padded to a word, and an address.
type BlobOut = Ptr<[usize; 2]>;

fn give_blob(result: BlobOut, blob: &'static [u8]) {
    result.set([blob.len(), blob.as_ptr() as usize]);
}

#[fcall("MetadataImport::GetMetadataImport")]
fn scope(_: &Thread, module: Obj) -> Assembly {
    assembly_of(module)
}

#[fcall("MetadataImport::IsValidToken")]
fn is_valid(_: &Thread, scope: Assembly, token: u32) -> bool {
    match Token(token) {
        token if token.tag() == Token::USER_STRING => {
            !token.is_nil() && scope.metadata().user_string_bytes(token).is_ok()
        }
        token => scope.metadata().contains(token),
    }
}

fn children(metadata: &Metadata, kind: Token, parent: Token, mut add: impl FnMut(u32)) -> Result<()> {
    let rows = match kind.table().ok_or(MetadataError::BadToken(kind))? {
        Table::TypeDef => {
            for row in metadata.nested_types(parent)? {
                add(row.0);
            }
            return Ok(());
        }
        // The accessors of a property or event, each followed by its role.
        Table::MethodDef if !parent.is(Table::TypeDef) => {
            for row in metadata.find(col::method_semantics::association, parent) {
                let accessor = metadata.method_semantics(row)?;
                add(accessor.method.0);
                add(accessor.semantics.into());
            }
            return Ok(());
        }
        Table::MethodDef => metadata.methods_of(parent)?,
        Table::Field | Table::Property | Table::Event | Table::Param if parent.is_nil() => Default::default(),
        Table::Field => metadata.fields_of(parent)?,
        Table::Param => metadata.params_of(parent)?,
        Table::Property => metadata.properties_of(parent)?,
        Table::Event => metadata.events_of(parent)?,
        Table::CustomAttribute => metadata.attributes_of(parent),
        Table::GenericParam => metadata.generic_params_of(parent),
        table => metadata.rows(table),
    };
    for row in rows {
        add(row.0);
    }
    Ok(())
}

#[qcall("MetadataImport_Enum")]
fn enumerate(
    cx: &Thread,
    scope: Assembly,
    kind: u32,
    parent: u32,
    length: Ptr<i32>,
    buffer: Ptr<u32>,
    overflow: ObjectOnStack,
) -> Throws<()> {
    let mut tokens = SmallVec::<[u32; 16]>::new();
    children(scope.metadata(), Token(kind), Token(parent), |token| tokens.push(token)).of(scope)?;
    if tokens.len() > length.get() as usize {
        overflow.set(Some(cx.new_vector_of(core().i32, &tokens)?));
    } else {
        // SAFETY: CoreLib gave the buffer's length, which is enough.
        unsafe { buffer.buffer(tokens.len()) }.fill(tokens.iter().copied());
    }
    length.set(tokens.len() as i32);
    Ok(())
}

#[fcall("MetadataImport::GetDefaultValue")]
fn constant(
    _: &Thread,
    scope: Assembly,
    token: u32,
    value: Ptr<u64>,
    text: Ptr<usize>,
    length: Ptr<i32>,
    element_type: Ptr<i32>,
) -> i32 {
    status(scope, |metadata| {
        let row = metadata.find(col::constant::parent, Token(token)).next().map(|row| metadata.constant(row));
        let (kind, bytes) = row.transpose()?.map_or((ElementType::Void as u8, &[][..]), |row| {
            // The high byte is padding.
            (row.element_type as u8, row.value)
        });
        let is_text = kind == ElementType::String as u8;
        element_type.set(kind.into());
        value.set(bytes.iter().take(8).rev().fold(0, |number, &byte| number << 8 | u64::from(byte)));
        text.set(if is_text && !bytes.is_empty() { bytes.as_ptr() as usize } else { 0 });
        length.set(if is_text { bytes.len() / 2 } else { bytes.len() } as i32);
        Ok(())
    })
}

#[fcall("MetadataImport::GetUserString")]
fn user_string(_: &Thread, scope: Assembly, token: u32, text: Ptr<usize>, length: Ptr<i32>) -> i32 {
    status(scope, |metadata| {
        let bytes = metadata.user_string_bytes(Token(token))?;
        text.set(bytes.as_ptr() as usize);
        length.set(bytes.len() as i32 / 2);
        Ok(())
    })
}

#[fcall("MetadataImport::GetName")]
fn name(_: &Thread, scope: Assembly, token: u32, result: Ptr<usize>) -> i32 {
    status(scope, |metadata| {
        let column = match Token(token).table() {
            Some(Table::Module) => col::module::name,
            Some(Table::TypeDef) => col::type_def::name,
            Some(Table::Field) => col::field::name,
            Some(Table::MethodDef) => col::method_def::name,
            Some(Table::Param) => col::param::name,
            Some(Table::Property) => col::property::name,
            Some(Table::Event) => col::event::name,
            _ => return Err(MetadataError::BadToken(Token(token))),
        };
        metadata.get(column, Token(token)).map(|name| result.set(terminated(name)))
    })
}

#[fcall("MetadataImport::GetNamespace")]
fn namespace(_: &Thread, scope: Assembly, token: u32, result: Ptr<usize>) -> i32 {
    status(scope, |metadata| metadata.type_name(Token(token)).map(|name| result.set(terminated(name.namespace))))
}

#[fcall("MetadataImport::GetEventProps")]
fn event(_: &Thread, scope: Assembly, token: u32, name: Ptr<usize>, flags: Ptr<i32>) -> i32 {
    status(scope, |metadata| {
        let row = metadata.event(Token(token))?;
        name.set(terminated(row.name));
        flags.set(row.flags.into());
        Ok(())
    })
}

#[fcall("MetadataImport::GetPropertyProps")]
fn property(_: &Thread, scope: Assembly, token: u32, name: Ptr<usize>, flags: Ptr<i32>, signature: BlobOut) -> i32 {
    status(scope, |metadata| {
        let row = metadata.property(Token(token))?;
        name.set(terminated(row.name));
        flags.set(row.flags.into());
        give_blob(signature, row.signature);
        Ok(())
    })
}

#[fcall("MetadataImport::GetFieldDefProps")]
fn field_flags(_: &Thread, scope: Assembly, token: u32, result: Ptr<i32>) -> i32 {
    status(scope, |metadata| metadata.get(col::field::flags, Token(token)).map(|flags| result.set(flags.bits().into())))
}

#[fcall("MetadataImport::GetParamDefProps")]
fn param(_: &Thread, scope: Assembly, token: u32, sequence: Ptr<i32>, flags: Ptr<i32>) -> i32 {
    status(scope, |metadata| {
        let row = metadata.param(Token(token))?;
        sequence.set(row.sequence.into());
        flags.set(row.flags.bits().into());
        Ok(())
    })
}

#[fcall("MetadataImport::GetGenericParamProps")]
fn generic_param_flags(_: &Thread, scope: Assembly, token: u32, result: Ptr<i32>) -> i32 {
    status(scope, |metadata| metadata.generic_param(Token(token)).map(|row| result.set(row.flags.bits().into())))
}

#[fcall("MetadataImport::GetParentToken")]
fn parent(_: &Thread, scope: Assembly, token: u32, result: Ptr<u32>) -> i32 {
    let token = Token(token);
    status(scope, |metadata| {
        let parent = match token.table() {
            Some(Table::TypeDef) => metadata.enclosing_type(token)?.unwrap_or(Token::new(Table::TypeDef, 0)),
            Some(Table::GenericParam) => metadata.get(col::generic_param::owner, token)?,
            Some(Table::MemberRef) => metadata.get(col::member_ref::parent, token)?,
            Some(Table::MethodSpec) => metadata.get(col::method_spec::method, token)?,
            Some(Table::CustomAttribute) => metadata.get(col::custom_attribute::parent, token)?,
            _ => metadata.owner_of(token)?,
        };
        result.set(parent.0);
        Ok(())
    })
}

#[fcall("MetadataImport::GetScopeProps")]
fn mvid(_: &Thread, scope: Assembly, result: Ptr<[u8; 16]>) -> i32 {
    result.set(scope.mvid());
    0
}

#[fcall(
    "MetadataImport::GetSigOfMethodDef",
    "MetadataImport::GetSigOfFieldDef",
    "MetadataImport::GetSignatureFromToken",
    "MetadataImport::GetMemberRefProps"
)]
fn signature(_: &Thread, scope: Assembly, token: u32, result: BlobOut) -> i32 {
    status(scope, |metadata| {
        let column = match Token(token).table() {
            Some(Table::MethodDef) => col::method_def::signature,
            Some(Table::Field) => col::field::signature,
            Some(Table::MemberRef) => col::member_ref::signature,
            Some(Table::TypeSpec) => col::type_spec::signature,
            _ => col::stand_alone_sig::signature,
        };
        metadata.get(column, Token(token)).map(|blob| give_blob(result, blob))
    })
}

#[fcall("MetadataImport::GetCustomAttributeProps")]
fn attribute(_: &Thread, scope: Assembly, token: u32, constructor: Ptr<u32>, value: BlobOut) -> i32 {
    status(scope, |metadata| {
        let row = metadata.custom_attribute(Token(token))?;
        constructor.set(row.constructor.0);
        give_blob(value, row.value);
        Ok(())
    })
}

#[fcall("MetadataImport::GetClassLayout")]
fn class_layout(_: &Thread, scope: Assembly, token: u32, packing: Ptr<u32>, size: Ptr<u32>) -> i32 {
    status(scope, |metadata| {
        let row = metadata.find(col::class_layout::parent, Token(token)).next();
        let row = row.map(|row| metadata.class_layout(row)).transpose()?;
        packing.set(row.map_or(0, |row| row.packing.into()));
        size.set(row.map_or(0, |row| row.size));
        Ok(())
    })
}

#[fcall("MetadataImport::GetFieldOffset")]
fn field_offset(_: &Thread, scope: Assembly, _owner: u32, field: u32, offset: Ptr<u32>, found: Ptr<bool>) -> i32 {
    status(scope, |metadata| {
        let stated = metadata.lookup(col::field_layout::field, Token(field), col::field_layout::offset)?;
        offset.set(stated.unwrap_or(0));
        found.set(stated.is_some());
        Ok(())
    })
}

#[fcall("MetadataImport::GetFieldMarshal")]
fn marshalling(_: &Thread, scope: Assembly, token: u32, result: BlobOut) -> i32 {
    status(scope, |metadata| {
        let blob = metadata.lookup(col::field_marshal::parent, Token(token), col::field_marshal::native_type)?;
        give_blob(result, blob.unwrap_or_default());
        Ok(())
    })
}

#[fcall("MetadataImport::GetPInvokeMap")]
fn pinvoke(_: &Thread, scope: Assembly, token: u32, flags: Ptr<i32>, entry: Ptr<usize>, library: Ptr<usize>) -> i32 {
    status(scope, |metadata| {
        let row = metadata.find(col::impl_map::member, Token(token)).next();
        let row = metadata.impl_map(row.ok_or(MetadataError::BadToken(Token(token)))?)?;
        flags.set(row.flags.bits().into());
        entry.set(terminated(row.name));
        library.set(terminated(metadata.get(col::module_ref::name, row.scope)?));
        Ok(())
    })
}

/// Reads a marshalling descriptor (II.23.4). The outputs start as zero; those that only COM uses stay so.
#[qcall("MetadataImport_GetMarshalAs")]
#[expect(clippy::too_many_arguments, reason = "CoreLib declares them")]
fn marshal_as(
    _: &Thread,
    Blob(blob): Blob,
    native_type: Ptr<u32>,
    _safe_array_type: usize,
    _safe_array_class: usize,
    _safe_array_class_length: usize,
    element_type: Ptr<u32>,
    size_param: Ptr<u32>,
    size: Ptr<u32>,
    marshaler: Ptr<usize>,
    marshaler_length: Ptr<u32>,
    cookie: Ptr<usize>,
    cookie_length: Ptr<u32>,
    _interface_param: usize,
) -> bool {
    const FIXED_STRING: u32 = 0x17;
    const FIXED_ARRAY: u32 = 0x1E;
    const ARRAY: u32 = 0x2A;
    const CUSTOM: u32 = 0x2C;
    let read = |mut reader: Reader| -> Result<()> {
        native_type.set(reader.u8()?.into());
        let numbers = match native_type.get() {
            FIXED_STRING => &[size][..],
            FIXED_ARRAY => &[size, element_type],
            ARRAY => &[element_type, size_param, size],
            CUSTOM => {
                let [_guid, _native_name, class, text] =
                    [reader.blob()?, reader.blob()?, reader.blob()?, reader.blob()?];
                for (start, length, bytes) in [(marshaler, marshaler_length, class), (cookie, cookie_length, text)] {
                    start.set(bytes.as_ptr() as usize);
                    length.set(bytes.len() as u32);
                }
                &[]
            }
            _ => &[],
        };
        for number in numbers {
            if !reader.is_empty() {
                number.set(reader.compressed()?);
            }
        }
        Ok(())
    };
    read(Reader::new(blob, "a marshalling descriptor")).is_ok()
}
