//! From entries to types and members.

use std::sync::OnceLock;

use claret_metadata::{Table, Token};
use claret_types::{Assembly, AssemblyName, Field, LoadError, Loader, Member, Method, Result, Type};
use smallvec::SmallVec;

use crate::entry::MOST_DEPTH;
use crate::{AssemblyFile, Entry, Image, Kind, Ref, Stubs};

const PAGE: usize = 64;

type Page = Box<[OnceLock<Known>; PAGE]>;

#[derive(Clone, Copy)]
enum Known {
    Assembly(Assembly),
    Type(Type),
    /// For an entry of kind [`Kind::Needs`].
    Met(bool),
}

/// An image, and what its entries have turned out to mean in this process.
pub struct Decoder {
    pub image: Image,
    loader: &'static Loader,
    stubs: Stubs,
    known: Box<[OnceLock<Page>]>,
}

impl Decoder {
    pub fn new(image: Image, loader: &'static Loader, stubs: Stubs) -> Decoder {
        let known = (0..image.counts().entries.div_ceil(PAGE)).map(|_| OnceLock::new()).collect();
        Decoder { image, loader, stubs, known }
    }

    #[inline]
    fn recall(&self, entry: Ref) -> Option<Known> {
        self.known.get(entry.0 as usize / PAGE)?.get()?[entry.0 as usize % PAGE].get().copied()
    }

    /// The entry must exist.
    fn remember(&self, entry: Ref, known: Known) {
        let page = self.known[entry.0 as usize / PAGE].get_or_init(|| Box::new([const { OnceLock::new() }; PAGE]));
        page[entry.0 as usize % PAGE].get_or_init(|| known);
    }

    #[cold]
    pub fn damaged(&self) -> LoadError {
        LoadError::bad_image(self.image.root().display(), "its saved code is damaged")
    }

    /// Binds its name, and fails unless that gives the same build.
    pub fn assembly(&self, entry: Ref) -> Result<Assembly> {
        if let Some(Known::Assembly(assembly)) = self.recall(entry) {
            return Ok(assembly);
        }
        let file = self.image.assembly(entry).ok_or_else(|| self.damaged())?;
        let assembly = self.loader.default_context().bind(&AssemblyName::simple(file.name))?;
        if AssemblyFile::of(assembly) != Some(file) || !assembly.context().is_default() {
            return Err(LoadError::file_load(file.name, "It is not the assembly that saved code was compiled with."));
        }
        self.remember(entry, Known::Assembly(assembly));
        Ok(assembly)
    }

    /// Whether code with these needs may run. `check` decides, given the assemblies that it mentions and then
    /// all of them. An answer of `None` means not yet, and is not kept.
    #[inline]
    pub fn is_met(&self, needs: Ref, check: impl FnOnce(&[Ref], &[Ref]) -> Option<bool>) -> Option<bool> {
        if let Some(Known::Met(is_met)) = self.recall(needs) {
            return Some(is_met);
        }
        let entry = self.image.entry(needs).filter(|entry| entry.kind == Kind::Needs);
        let answer = entry.and_then(|entry| check(entry.children.get(..entry.number()? as usize)?, &entry.children));
        answer.inspect(|&is_met| self.remember(needs, Known::Met(is_met)))
    }

    #[inline]
    pub fn ty(&self, entry: Ref) -> Result<Type> {
        self.nested_type(entry, 0)
    }

    #[inline]
    fn nested_type(&self, entry: Ref, depth: u32) -> Result<Type> {
        match self.recall(entry) {
            Some(Known::Type(ty)) => Ok(ty),
            _ => self.load_type(entry, depth + 1).inspect(|&ty| self.remember(entry, Known::Type(ty))),
        }
    }

    /// An entry's kind, first child, further children and number.
    fn parts(&self, entry: Ref, depth: u32) -> Result<(Kind, Ref, SmallVec<[Type; 4]>, u32)> {
        let entry: Entry = self.image.entry(entry).filter(|_| depth < MOST_DEPTH).ok_or_else(|| self.damaged())?;
        let ((&first, rest), number) =
            entry.children.split_first().zip(entry.number()).ok_or_else(|| self.damaged())?;
        Ok((
            entry.kind,
            first,
            rest.iter().map(|&child| self.nested_type(child, depth)).collect::<Result<_>>()?,
            number,
        ))
    }

    fn load_type(&self, entry: Ref, depth: u32) -> Result<Type> {
        let (kind, first, arguments, number) = self.parts(entry, depth)?;
        if kind == Kind::Definition {
            return self.assembly(first)?.type_def(Token::new(Table::TypeDef, number));
        }
        let first = self.nested_type(first, depth)?;
        match kind {
            Kind::Instance => first.instantiate(&arguments),
            Kind::Array if number == 0 => Ok(first.vector()),
            Kind::Array => Ok(first.array(number)),
            Kind::ByRef => Ok(first.byref()),
            Kind::Pointer => Ok(first.pointer()),
            _ => Err(self.damaged()),
        }
    }

    pub fn member(&self, entry: Ref) -> Result<Member> {
        if !self
            .image
            .entry(entry)
            .is_some_and(|entry| matches!(entry.kind, Kind::Method | Kind::ArrayMethod | Kind::Stub | Kind::Field))
        {
            return self.ty(entry).map(Member::Type);
        }
        let (kind, owner, arguments, number) = self.parts(entry, 0)?;
        let owner = self.ty(owner)?;
        let method = match kind {
            Kind::Field => return owner.field_by_token(Token::new(Table::Field, number)).map(Member::Field),
            Kind::ArrayMethod => owner.methods()?.get(number as usize).copied(),
            Kind::Stub => (self.stubs.make)(owner, number),
            _ => Some(owner.method_by_token(Token::new(Table::MethodDef, number))?),
        };
        let method = method.ok_or_else(|| self.damaged())?;
        if arguments.is_empty() { Ok(method) } else { method.instantiate(&arguments) }.map(Member::Method)
    }

    pub fn method(&self, entry: Ref) -> Result<Method> {
        self.member(entry)?.as_method().ok_or_else(|| self.damaged())
    }

    pub fn field(&self, entry: Ref) -> Result<Field> {
        self.member(entry)?.as_field().ok_or_else(|| self.damaged())
    }
}
