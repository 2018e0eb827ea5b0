//! Names, in the forms that .NET prints.

use std::fmt::{self, Display, Formatter};

use claret_metadata::{Element, ElementType, Metadata, MetadataError, SigReader, Table, row};

use crate::{Assembly, Field, Method, Primitive, Signature, Type, TypeKind};

fn list(types: &[Type], separator: &'static str) -> impl Display {
    fmt::from_fn(move |f| {
        types.iter().enumerate().try_for_each(|(index, ty)| write!(f, "{}{ty}", if index > 0 { separator } else { "" }))
    })
}

fn write_arguments(f: &mut Formatter<'_>, arguments: &[Type]) -> fmt::Result {
    if arguments.is_empty() { Ok(()) } else { write!(f, "[{}]", list(arguments, ",")) }
}

fn brackets(rank: u32) -> String {
    if rank == 1 { "[*]".into() } else { format!("[{}]", ",".repeat(rank.saturating_sub(1) as usize)) }
}

impl Type {
    /// What an array, byref or pointer adds to its element's name.
    fn suffix(self) -> String {
        match *self.kind() {
            TypeKind::Vector(_) => "[]".into(),
            TypeKind::Array(_, rank) => brackets(rank),
            TypeKind::ByRef(_) => "&".into(),
            TypeKind::Pointer(_) => "*".into(),
            _ => String::new(),
        }
    }

    pub(crate) fn constructed_name(self) -> String {
        self.element().map(|element| element.name().to_owned() + &self.suffix()).unwrap_or_default()
    }

    /// Its name with namespace and enclosing types, but no type arguments.
    pub fn plain_name(self) -> impl Display {
        fmt::from_fn(move |f| self.write_plain_name(f))
    }

    fn write_plain_name(self, f: &mut Formatter<'_>) -> fmt::Result {
        if let Some(element) = self.element() {
            element.write_plain_name(f)?;
            return f.write_str(&self.suffix());
        }
        if let Some(outer) = self.enclosing() {
            outer.write_plain_name(f)?;
            f.write_str("+")?;
        }
        if !self.namespace().is_empty() {
            write!(f, "{}.", self.namespace())?;
        }
        f.write_str(self.name())
    }
}

impl Display for Type {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match (self.kind(), self.element()) {
            (TypeKind::FnPointer(signature), _) => signature.fmt(f),
            (_, Some(element)) => write!(f, "{element}{}", self.suffix()),
            _ => self.write_plain_name(f).and_then(|()| write_arguments(f, self.arguments())),
        }
    }
}

impl Display for Signature {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{}({})", self.ret, list(&self.params, ", "))
    }
}

/// `Owner.Name[Arguments]`. The signature is left out because printing must load nothing.
impl Display for Method {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.owner(), self.name())?;
        write_arguments(f, self.arguments())
    }
}

impl Method {
    /// `Owner.Name(Int32, System.String)`. The parameters are shown as they are written, and left out if malformed.
    pub(crate) fn with_parameters(self) -> String {
        let reader = SigReader::new(self.signature_blob().unwrap_or_default());
        let mut text = SignatureText { metadata: self.assembly().metadata(), reader };
        let mut parameters = || {
            let count = text.reader.method_header()?.param_count;
            text.reader.skip_type()?;
            text.types(count, ", ", 0)
        };
        format!("{self}({})", parameters().unwrap_or_default())
    }
}

impl Display for Field {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.owner(), self.name())
    }
}

/// A method that could not be found, as `MissingMethodException` shows it: `Int32 Lib.Removed(System.String)`.
pub(crate) fn describe_method(
    assembly: Assembly,
    parent: Type,
    row: &row::MemberRef,
) -> claret_metadata::Result<String> {
    let mut text = SignatureText { metadata: assembly.metadata(), reader: SigReader::new(row.signature) };
    text.method(&format!("{}.{}", parent.plain_name(), row.name), 0)
}

struct SignatureText {
    metadata: &'static Metadata,
    reader: SigReader<'static>,
}

impl SignatureText {
    fn method(&mut self, name: &str, depth: u32) -> claret_metadata::Result<String> {
        let count = self.reader.method_header()?.param_count;
        Ok(format!("{} {name}({})", self.ty(depth)?, self.types(count, ", ", depth)?))
    }

    fn types(&mut self, count: u32, separator: &str, depth: u32) -> claret_metadata::Result<String> {
        Ok((0..count).map(|_| self.ty(depth)).collect::<claret_metadata::Result<Vec<_>>>()?.join(separator))
    }

    fn ty(&mut self, outer_depth: u32) -> claret_metadata::Result<String> {
        let (depth, malformed) = (outer_depth + 1, MetadataError::Malformed("a signature"));
        Ok(match self.reader.unmodified_element()? {
            _ if depth > SigReader::MAX_DEPTH => return Err(malformed),
            Element::Simple(ElementType::String) => "System.String".into(),
            Element::Simple(ElementType::Object) => "System.Object".into(),
            Element::Simple(other) => {
                Primitive::from_element_type(other).map_or("TypedReference", Primitive::name).into()
            }
            Element::Named { token, .. } if token.is(Table::TypeSpec) => token.to_string(),
            Element::Named { token, .. } => self.metadata.type_name(token)?.to_string(),
            Element::Instance { definition, count, .. } => {
                format!("{}<{}>", self.metadata.type_name(definition)?, self.types(count, ",", depth)?)
            }
            Element::Vector => self.ty(depth)? + "[]",
            Element::Array => self.ty(depth)? + &brackets(self.reader.array_shape()?.rank.min(crate::MAX_RANK)),
            Element::ByRef => self.ty(depth)? + " ByRef",
            Element::Pointer => self.ty(depth)? + "*",
            Element::FnPointer => self.method("", depth)?,
            Element::TypeParameter(index) => format!("!{index}"),
            Element::MethodParameter(index) => format!("!!{index}"),
            Element::Sentinel => format!("..., {}", self.ty(depth)?),
            _ => return Err(malformed),
        })
    }
}
