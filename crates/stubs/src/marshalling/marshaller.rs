//! Choosing how a value is converted, from its type and its `MarshalAs` (ECMA-335 II.23.4).

use std::sync::Arc;

use claret_metadata::{Reader, Token, col};
use claret_types::{LoadError, LoadErrorKind, Primitive};

use super::native_layout::{NativeLayout, has_layout};
use crate::prelude::*;

const NOT_BLITTABLE_GENERIC: &str = "Non-blittable generic types cannot be marshaled.";

/// Why something cannot be marshalled.
pub enum Refusal {
    /// The message of a `MarshalDirectiveException`.
    Directive(String),
    /// The message of a `TypeLoadException`, which is usually about a field.
    Type(String),
    Load(LoadError),
}

impl From<LoadError> for Refusal {
    fn from(error: LoadError) -> Refusal {
        Refusal::Load(error)
    }
}

impl Refusal {
    /// The class and the message of the exception.
    pub fn parts(self) -> Result<(&'static CoreType, String), LoadError> {
        match self {
            Refusal::Directive(message) => Ok((&known::MarshalDirectiveException, message)),
            Refusal::Type(message) => Ok((&known::TypeLoadException, message)),
            Refusal::Load(error) => Err(error),
        }
    }

    /// As an error that stands for the same exception.
    pub fn into_error(self) -> LoadError {
        match self.parts() {
            Ok((class, message)) => LoadError::new(LoadErrorKind::Other(class), message),
            Err(error) => error,
        }
    }
}

pub fn refuse<T>(reason: impl Into<String>) -> Result<T, Refusal> {
    Err(Refusal::Directive(reason.into()))
}

/// The values of `UnmanagedType`.
mod native {
    pub const BOOL: u8 = 2;
    pub const I1: u8 = 3;
    pub const U1: u8 = 4;
    pub const I2: u8 = 5;
    pub const U2: u8 = 6;
    pub const I4: u8 = 7;
    pub const U4: u8 = 8;
    pub const I8: u8 = 9;
    pub const U8: u8 = 10;
    pub const R4: u8 = 11;
    pub const R8: u8 = 12;
    pub const CURRENCY: u8 = 15;
    pub const BSTR: u8 = 19;
    pub const LPSTR: u8 = 20;
    pub const LPWSTR: u8 = 21;
    pub const LPTSTR: u8 = 22;
    pub const BY_VAL_TSTR: u8 = 23;
    pub const STRUCT: u8 = 27;
    pub const BY_VAL_ARRAY: u8 = 30;
    pub const SYS_INT: u8 = 31;
    pub const SYS_UINT: u8 = 32;
    pub const ANSI_BSTR: u8 = 35;
    pub const TBSTR: u8 = 36;
    pub const FUNCTION_PTR: u8 = 38;
    pub const AS_ANY: u8 = 40;
    pub const LPARRAY: u8 = 42;
    pub const LPSTRUCT: u8 = 43;
    pub const CUSTOM: u8 = 44;
    pub const ERROR: u8 = 45;
    pub const LPUTF8STR: u8 = 48;
    /// An array's elements have no stated type.
    pub const UNSPECIFIED: u8 = 0x50;
}

/// A `MarshalAs`.
#[derive(Clone, Copy, Default)]
pub struct Directive {
    holder: Option<Token>,
    native: Option<u8>,
    element: Option<u8>,
    size: Option<u32>,
    size_parameter: Option<usize>,
    /// A custom marshaler's type name and cookie.
    pub custom: (&'static str, &'static str),
}

impl Directive {
    pub fn is_stated(self) -> bool {
        self.native.is_some()
    }

    /// That of a `Field` or `Param` row.
    pub fn of(assembly: Assembly, holder: Token) -> Result<Directive, LoadError> {
        let blob = assembly.metadata().lookup(col::field_marshal::parent, holder, col::field_marshal::native_type);
        let stated = blob.map_err(|cause| assembly.malformed(cause))?.map(Directive::parse).unwrap_or_default();
        Ok(Directive { holder: Some(holder), ..stated })
    }

    /// Each trailing part is optional.
    fn parse(blob: &'static [u8]) -> Directive {
        let reader = &mut Reader::new(blob, "marshalling descriptor");
        let mut directive = Directive { native: reader.u8().ok(), ..Directive::default() };
        let element = |reader: &mut Reader| reader.u8().ok().filter(|&element| element != native::UNSPECIFIED);
        match directive.native {
            Some(native::BY_VAL_TSTR | native::BY_VAL_ARRAY) => {
                directive.size = reader.compressed().ok();
                directive.element = element(reader);
            }
            Some(native::LPARRAY) => {
                directive.element = element(reader);
                let parameter = reader.compressed().ok();
                directive.size = reader.compressed().ok();
                let is_stated = reader.compressed().ok().is_none_or(|flags| flags & 1 != 0);
                directive.size_parameter = parameter.filter(|_| is_stated).map(|index| index as usize);
            }
            Some(native::CUSTOM) => {
                let [_, _, name, cookie] = [(); 4].map(|()| reader.serialized_str().ok().flatten().unwrap_or_default());
                directive.custom = (name, cookie);
            }
            _ => {}
        }
        directive
    }
}

/// Where a value is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Position {
    Parameter,
    /// In a struct that is this deep in others.
    Field(u32),
    Element(u32),
}

/// ANSI is UTF-8 here.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Text {
    Utf8,
    Utf16,
}

impl Text {
    pub fn unit(self) -> u32 {
        if self == Text::Utf8 { 1 } else { 2 }
    }
}

/// How many elements a native array has: a constant, plus the value of a parameter.
#[derive(Clone, Copy)]
pub struct Count {
    pub constant: u32,
    pub parameter: Option<usize>,
}

pub enum Kind {
    /// The same on both sides.
    Blittable,
    /// As this integer type.
    Bool(Type),
    AnsiChar,
    /// A `DateTime`, as an OLE Automation date.
    Date,
    Currency,
    String(Text),
    /// With its length before it.
    BasicString(Text),
    InlineString(Text, u32),
    InlineArray(Box<Marshaller>, u32),
    Struct(Arc<NativeLayout>),
    InlineClass(Arc<NativeLayout>),
    /// A pointer to the fields.
    Class(Arc<NativeLayout>),
    /// A pointer to a copy of a blittable value.
    Indirect,
    Array(Box<Marshaller>, Count),
    Builder(Text),
    Delegate,
    SafeHandle,
    CriticalHandle,
    HandleRef,
    /// Through the `ICustomMarshaler` that this `Param` row names.
    Custom(Token),
    /// As the object's own class suggests.
    Any(Text),
    /// A pointer into an array.
    ArrayWithOffset,
    /// The `Value` of a type's, a method's or a field's handle.
    RuntimeHandle,
}

pub struct Marshaller {
    pub ty: Type,
    pub kind: Kind,
}

fn mismatch<T>(ty: Type) -> Result<T, Refusal> {
    refuse(format!("Invalid managed/unmanaged type combination ({ty} cannot be marshalled as MarshalAs asks)."))
}

fn primitive_kind(ty: Type, primitive: Primitive, native: Option<u8>, text: Text) -> Result<Kind, Refusal> {
    use Primitive::*;
    let core = ty.loader().core();
    Ok(match (primitive, native) {
        (Bool, None | Some(native::BOOL)) => Kind::Bool(core.i32),
        (Bool, Some(native::I1 | native::U1)) => Kind::Bool(core.u8),
        (Char, None) if text == Text::Utf8 => Kind::AnsiChar,
        (Char, Some(native::I1 | native::U1)) => Kind::AnsiChar,
        (_, None)
        | (I8 | U8, Some(native::I1 | native::U1))
        | (I16 | U16 | Char, Some(native::I2 | native::U2))
        | (I32 | U32, Some(native::I4 | native::U4 | native::ERROR))
        | (I64 | U64, Some(native::I8 | native::U8))
        | (ISize | USize, Some(native::SYS_INT | native::SYS_UINT | native::FUNCTION_PTR))
        | (F32, Some(native::R4))
        | (F64, Some(native::R8)) => Kind::Blittable,
        _ => return mismatch(ty),
    })
}

/// What an `ArraySubType` asks of the elements. For most types it is only a hint.
fn element_type(element: Type, stated: Option<u8>) -> Result<Option<u8>, Refusal> {
    let Some(native) = stated else { return Ok(None) };
    let core = element.loader().core();
    let is_date_or_decimal = element.is(&known::DateTime) || element.is(&known::Decimal);
    match (element.primitive(), native) {
        (Some(Primitive::Bool | Primitive::Char), native::I1 | native::U1) => Ok(stated),
        (Some(Primitive::Char), native::I2 | native::U2) => Ok(stated),
        (_, native::BSTR | native::LPSTR | native::LPWSTR | native::LPTSTR) if element == core.string => Ok(stated),
        _ if element == core.string || is_date_or_decimal && native != native::STRUCT => mismatch(element),
        _ => Ok(None),
    }
}

fn text_of(ty: Type, native: Option<u8>, default: Text) -> Result<Text, Refusal> {
    match native {
        None => Ok(default),
        Some(native::LPSTR | native::LPUTF8STR) => Ok(Text::Utf8),
        Some(native::LPWSTR | native::LPTSTR) => Ok(Text::Utf16),
        _ => mismatch(ty),
    }
}

impl Marshaller {
    /// `text` is the character set of the method or the struct.
    pub fn new(ty: Type, directive: Directive, text: Text, position: Position) -> Result<Marshaller, Refusal> {
        let core = ty.loader().core();
        let (native, is_parameter) = (directive.native, position == Position::Parameter);
        let (is_field, depth) = match position {
            Position::Parameter => (false, 0),
            Position::Field(depth) => (true, depth),
            Position::Element(depth) => (false, depth),
        };
        let element = || {
            let element = ty.element().expect("it is an array");
            let directive = Directive { native: element_type(element, directive.element)?, ..Directive::default() };
            Marshaller::new(element, directive, text, Position::Element(depth)).map(Box::new)
        };
        let length = || directive.size.filter(|&size| size > 0).map_or_else(|| refuse("SizeConst must not be 0."), Ok);
        let is_handle =
            |class: &CoreType| Ok::<_, LoadError>(native.is_none() && ty.can_cast_to(class.get_in(ty.loader()))?);
        let is_element = !is_field && !is_parameter;

        let kind = match native {
            Some(native::CUSTOM) if is_parameter && ty.is_reference() => {
                Kind::Custom(directive.holder.expect("a stated directive has one"))
            }
            Some(native::AS_ANY) if is_parameter && ty == core.object => Kind::Any(text),
            _ if let Some(primitive) = ty.primitive() => primitive_kind(ty, primitive, native, text)?,
            None | Some(native::FUNCTION_PTR) if ty.is_pointer() => Kind::Blittable,
            _ if ty.is_value_type() => Marshaller::struct_kind(ty, native, position, depth)?,

            Some(native::BY_VAL_TSTR) if ty == core.string && is_field => Kind::InlineString(text, length()?),
            Some(native::BSTR | native::TBSTR) if ty == core.string => Kind::BasicString(Text::Utf16),
            Some(native::ANSI_BSTR) if ty == core.string => Kind::BasicString(Text::Utf8),
            _ if ty == core.string => Kind::String(text_of(ty, native, text)?),
            _ if ty.is(&known::StringBuilder) && is_parameter => Kind::Builder(text_of(ty, native, text)?),

            Some(native::BY_VAL_ARRAY) if ty.is_array() && is_field => Kind::InlineArray(element()?, length()?),
            None | Some(native::LPARRAY) if ty.is_array() && is_parameter => {
                let constant = directive.size.unwrap_or(directive.size_parameter.is_none().into());
                Kind::Array(element()?, Count { constant, parameter: directive.size_parameter })
            }
            _ if ty.is_array() || is_element || ty.is_byref() => return mismatch(ty),

            _ if !ty.arguments().is_empty() => return refuse(NOT_BLITTABLE_GENERIC),
            None | Some(native::FUNCTION_PTR) if ty.can_cast_to(core.delegate)? => Kind::Delegate,
            _ if is_handle(&known::SafeHandle)? => Kind::SafeHandle,
            _ if is_handle(&known::CriticalHandle)? => Kind::CriticalHandle,
            _ if !has_layout(ty) => return refuse(format!("{ty} has no layout, and COM interop is not supported.")),
            None | Some(native::STRUCT) if is_field => Kind::InlineClass(NativeLayout::of(ty, depth)?),
            None | Some(native::LPSTRUCT) if is_parameter => Kind::Class(NativeLayout::of(ty, depth)?),
            _ => return mismatch(ty),
        };
        Ok(Marshaller { ty, kind })
    }

    fn struct_kind(ty: Type, native: Option<u8>, position: Position, depth: u32) -> Result<Kind, Refusal> {
        let is_parameter = position == Position::Parameter;
        Ok(match native {
            Some(native::LPSTRUCT) if is_parameter && (ty.is(&known::Guid) || ty.is(&known::Decimal)) => Kind::Indirect,
            Some(native::CURRENCY) if ty.is(&known::Decimal) => Kind::Currency,
            Some(other) if other != native::STRUCT => return mismatch(ty),
            _ if ty.is(&known::DateTime) => Kind::Date,
            _ if is_parameter && ty.is(&known::HandleRef) => Kind::HandleRef,
            _ if is_parameter && ty.is(&known::ArrayWithOffset) => Kind::ArrayWithOffset,
            _ if is_parameter && ty.is_any(known::NEVER_PASSED) => return refuse(NOT_BLITTABLE_GENERIC),
            _ if !has_layout(ty) => return refuse(format!("{ty} has no layout, so it cannot be marshalled.")),
            _ => match NativeLayout::of(ty, depth)? {
                layout if layout.is_blittable => Kind::Blittable,
                _ if !matches!(position, Position::Field(_)) && !ty.arguments().is_empty() => {
                    return refuse(NOT_BLITTABLE_GENERIC);
                }
                layout => Kind::Struct(layout),
            },
        })
    }

    pub fn is_blittable(&self) -> bool {
        matches!(self.kind, Kind::Blittable)
    }

    /// Whether the native value may own memory.
    pub fn needs_freeing(&self) -> bool {
        match &self.kind {
            Kind::String(_) | Kind::BasicString(_) | Kind::Builder(_) | Kind::Custom(..) => true,
            Kind::Class(_) | Kind::Indirect | Kind::Array(..) | Kind::Any(_) => true,
            Kind::InlineArray(element, _) => element.needs_freeing(),
            Kind::Struct(layout) | Kind::InlineClass(layout) => layout.needs_freeing,
            _ => false,
        }
    }

    /// The native value's type, unless it is made of several.
    pub fn scalar(&self) -> Option<Type> {
        let core = self.ty.loader().core();
        Some(match self.kind {
            Kind::Blittable => self.ty,
            Kind::Bool(integer) => integer,
            Kind::AnsiChar => core.u8,
            Kind::Date => core.f64,
            Kind::Currency => core.i64,
            Kind::InlineString(..) | Kind::InlineArray(..) | Kind::Struct(_) | Kind::InlineClass(_) => return None,
            _ => core.isize,
        })
    }

    /// The native value's size and alignment.
    pub fn storage(&self) -> Result<(u32, u32), LoadError> {
        Ok(match &self.kind {
            Kind::InlineString(text, length) => (length.saturating_mul(text.unit()), text.unit()),
            Kind::InlineArray(element, length) => {
                element.storage().map(|(size, align)| (size.saturating_mul(*length), align))?
            }
            Kind::Struct(layout) | Kind::InlineClass(layout) => (layout.size, layout.align),
            _ => self.scalar().expect("the other kinds are scalars").storage()?,
        })
    }
}
