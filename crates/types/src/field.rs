//! Fields.

use std::sync::atomic::AtomicUsize;

use claret_metadata::{Element, ElementType, FieldFlags, SigReader, Token, col};

use once_cell::race::OnceRef;

use crate::TypeData;
use crate::error::Within;
use crate::signature::Resolver;
use crate::{Assembly, Loader, Result, Type};

pub struct FieldData {
    runtime: AtomicUsize,
    owner: Type,
    name: &'static str,
    token: Token,
    index: u32,
    flags: FieldFlags,
    home: Home,
    ty: OnceRef<'static, TypeData>,
}

handle! {
    /// A field of one type.
    Field, FieldData
}

/// Where a field's value is kept.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Home {
    Instance,
    Static,
    ThreadStatic,
    Image,
    Literal,
}

/// What a field holds, as far as its layout needs to know.
pub(crate) enum Content {
    Reference,
    ByRef,
    Pointer,
    Value(Type),
}

impl Field {
    /// The index of one that hot reload has added.
    pub(crate) const ADDED: u32 = u32::MAX;

    pub(crate) fn new(owner: Type, token: Token, index: u32) -> Result<Field> {
        let (assembly, metadata) = (owner.assembly(), owner.assembly().metadata());
        let flags = metadata.get(col::field::flags, token).within(assembly)?;
        let home = match flags {
            _ if !flags.contains(FieldFlags::STATIC) => Home::Instance,
            _ if flags.contains(FieldFlags::LITERAL) => Home::Literal,
            _ if flags.contains(FieldFlags::HAS_RVA) => Home::Image,
            _ if metadata.has_attribute(token, "System.ThreadStaticAttribute") => Home::ThreadStatic,
            _ => Home::Static,
        };
        let name = metadata.get(col::field::name, token).within(assembly)?;
        let (runtime, ty) = (AtomicUsize::new(0), OnceRef::new());
        Ok(Field(owner.lifetime().keep(FieldData { runtime, owner, name, token, index, flags, home, ty })))
    }

    #[inline]
    pub fn owner(self) -> Type {
        self.0.owner
    }

    pub fn assembly(self) -> Assembly {
        self.owner().assembly()
    }

    pub fn loader(self) -> &'static Loader {
        self.owner().loader()
    }

    pub fn name(self) -> &'static str {
        self.0.name
    }

    pub fn token(self) -> Token {
        self.0.token
    }

    /// Its place in its owner's [`Type::fields`].
    pub fn index(self) -> usize {
        self.0.index as usize
    }

    pub fn flags(self) -> FieldFlags {
        self.0.flags
    }

    pub(crate) fn home(self) -> Home {
        self.0.home
    }

    pub fn is_static(self) -> bool {
        self.0.home != Home::Instance
    }

    pub fn is_init_only(self) -> bool {
        self.flags().contains(FieldFlags::INIT_ONLY)
    }

    pub fn is_literal(self) -> bool {
        self.0.home == Home::Literal
    }

    pub fn is_thread_static(self) -> bool {
        self.0.home == Home::ThreadStatic
    }

    /// Whether its value is in the image, at [`Field::rva_data`].
    pub fn has_rva(self) -> bool {
        self.0.home == Home::Image
    }

    pub fn has_attribute(self, class: &str) -> bool {
        self.assembly().has_attribute(self.token(), class)
    }

    /// A reader at the start of its type.
    fn written_type(self) -> Result<SigReader<'static>> {
        let assembly = self.assembly();
        let mut reader = SigReader::new(assembly.metadata().get(col::field::signature, self.token()).within(assembly)?);
        reader.field_header().within(assembly)?;
        Ok(reader)
    }

    #[inline]
    pub fn ty(self) -> Result<Type> {
        self.0.ty.get_or_try_init(|| self.load_type().map(|ty| ty.0)).map(Type)
    }

    fn load_type(self) -> Result<Type> {
        Resolver::new(self.assembly(), &self.owner().generic_context()).value(&mut self.written_type()?)
    }

    /// What the signature alone shows that it holds.
    fn written_content(self) -> Result<Option<Content>> {
        Ok(match self.written_type()?.unmodified_element().within(self.assembly())? {
            Element::Simple(ElementType::String | ElementType::Object)
            | Element::Named { is_value_type: false, .. }
            | Element::Instance { is_value_type: false, .. }
            | Element::Vector
            | Element::Array => Some(Content::Reference),
            Element::ByRef => Some(Content::ByRef),
            Element::Pointer | Element::FnPointer => Some(Content::Pointer),
            _ => None,
        })
    }

    /// Loads the field's type only if it is a value type, so that a missing class does not stop its holder loading.
    pub(crate) fn content(self) -> Result<Content> {
        self.written_content()?.map_or_else(|| self.ty().map(Content::of), Ok)
    }

    /// For a field that holds a byref or something byref-like.
    pub(crate) fn check_stays_on_stack(self) -> Result<()> {
        let place = match self.is_static() {
            true => "a static field",
            false if self.owner().is_byref_like() => return Ok(()),
            false => "an instance field in a non-ByRef-like type",
        };
        Err(self.owner().error(format!("A ByRef or ByRef-like type cannot be used as the type for {place}.")))
    }

    /// Its offset in its owner's [`Type::layout`], [`Type::static_layout`] or [`Type::thread_static_layout`].
    pub fn offset(self) -> Result<u32> {
        let layout = match self.0.home {
            Home::Instance => self.owner().layout()?,
            Home::Static => self.owner().static_layout()?,
            Home::ThreadStatic => self.owner().thread_static_layout()?,
            Home::Image | Home::Literal => return Err(crate::LoadError::missing_field(self.owner(), self.name())),
        };
        layout
            .offsets
            .get(self.index())
            .copied()
            .ok_or_else(|| crate::LoadError::missing_field(self.owner(), self.name()))
    }

    /// The bytes of a field whose value is in the image. They are read-only.
    pub fn rva_data(self) -> Result<Option<&'static [u8]>> {
        if !self.has_rva() {
            return Ok(None);
        }
        let ty = self.ty()?;
        if ty.contains_references()? {
            return Err(self.owner().invalid(format_args!("the field '{}' has references in the image", self.name())));
        }
        let data = self.assembly().metadata().field_data(self.token(), ty.storage()?.0).within(self.assembly())?;
        data.map(Some).ok_or_else(|| self.assembly().bad_token(self.token()))
    }
}

impl Content {
    pub fn of(ty: Type) -> Content {
        match ty {
            _ if ty.is_reference() => Content::Reference,
            _ if ty.is_byref() => Content::ByRef,
            _ if ty.is_pointer() => Content::Pointer,
            _ => Content::Value(ty),
        }
    }
}
