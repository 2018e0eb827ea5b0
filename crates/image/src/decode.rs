//! From entries to types and members.

use std::sync::OnceLock;

use claret_metadata::{Table, Token};
use claret_types::{Assembly, Field, LoadError, Member, Method, Result, Type};
use smallvec::SmallVec;

use crate::encode::IN_OVERLAY;
use crate::entry::MOST_DEPTH;
use crate::{AssemblyId, Content, Entry, Image, Kind, Ref, Stubs};

const PAGE: usize = 64;

type Page = Box<[OnceLock<Known>; PAGE]>;

#[derive(Clone, Copy)]
enum Known {
    Assembly(Assembly),
    Member(Member),
    /// For an entry of kind [`Kind::Needs`].
    Met(bool),
}

/// Gives the assembly that an image means, loading it if need be, or fails.
pub type FindAssembly = Box<dyn Fn(AssemblyId, Content) -> Result<Assembly> + Send + Sync>;

/// An image, and what its entries have turned out to mean in one load context.
pub struct Decoder {
    pub image: Image,
    find: FindAssembly,
    stubs: Stubs,
    known: Box<[OnceLock<Page>]>,
}

impl Decoder {
    pub fn new(image: Image, stubs: Stubs, find: FindAssembly) -> Decoder {
        let known = (0..image.counts().entries.div_ceil(PAGE)).map(|_| OnceLock::new()).collect();
        Decoder { image, find, stubs, known }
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

    pub fn known_assembly(&self, entry: Ref) -> Option<Assembly> {
        if let Known::Assembly(assembly) = self.recall(entry)? { Some(assembly) } else { None }
    }

    /// Says what an assembly's entry means. False if it already means another.
    pub fn identify(&self, entry: Ref, assembly: Assembly) -> bool {
        self.remember(entry, Known::Assembly(assembly));
        self.known_assembly(entry) == Some(assembly)
    }

    pub fn assembly(&self, entry: Ref) -> Result<Assembly> {
        if self.known_assembly(entry).is_none() {
            let (id, content) = self.image.assembly(entry).ok_or_else(|| self.damaged())?;
            self.identify(entry, (self.find)(id, content)?);
        }
        self.known_assembly(entry).ok_or_else(|| self.damaged())
    }

    pub fn is_decided(&self, needs: Ref) -> bool {
        self.recall(needs).is_some()
    }

    /// Whether code with these needs may run. `check` decides, given the assemblies that it mentions and then
    /// all that it needs. An answer of `None` means not yet, and is not kept.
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
            Some(Known::Member(Member::Type(ty))) => Ok(ty),
            _ => self.load_type(entry, depth + 1).inspect(|&ty| self.remember(entry, Known::Member(Member::Type(ty)))),
        }
    }

    /// An entry's kind, first child, further children and number.
    fn parts(&self, entry: &Entry, depth: u32) -> Result<(Kind, Ref, SmallVec<[Type; 4]>, u32)> {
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
        let entry = self.image.entry(entry).filter(|_| depth < MOST_DEPTH).ok_or_else(|| self.damaged())?;
        let (kind, first, arguments, number) = self.parts(&entry, depth)?;
        if kind == Kind::Definition {
            let named = self.assembly(first)?;
            let assembly = if number & IN_OVERLAY == 0 { named } else { named.loader().net11_overlay()? };
            return assembly.type_def(Token::new(Table::TypeDef, number & !IN_OVERLAY));
        }
        if kind == Kind::Placeholder {
            return self.assembly(first)?.loader().placeholder(number).ok_or_else(|| self.damaged());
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
        if let Some(Known::Member(member)) = self.recall(entry) {
            return Ok(member);
        }
        let parsed = self.image.entry(entry).ok_or_else(|| self.damaged())?;
        if !matches!(parsed.kind, Kind::Method | Kind::ArrayMethod | Kind::Stub | Kind::Field) {
            return self.ty(entry).map(Member::Type);
        }
        self.load_member(&parsed).inspect(|&member| self.remember(entry, Known::Member(member)))
    }

    fn load_member(&self, entry: &Entry) -> Result<Member> {
        let (kind, owner, arguments, number) = self.parts(entry, 0)?;
        let owner = self.ty(owner)?;
        let method = match kind {
            Kind::Field => return owner.field_by_token(Token::new(Table::Field, number)).map(Member::Field),
            Kind::ArrayMethod => owner.methods()?.get(number as usize).copied(),
            Kind::Stub => {
                return (self.stubs.make)(owner, number, &arguments).map(Member::Method).ok_or_else(|| self.damaged());
            }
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
