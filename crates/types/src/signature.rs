//! Turns signatures into types.

use claret_metadata::{CallKind, Element, MetadataError, SigReader, Table, Token, TypeName, col};

use crate::error::Within;
use crate::generics::TypeList;
use crate::{Assembly, GenericContext, LoadError, Local, Result, Type};

/// A native calling convention.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Unmanaged {
    /// `Cdecl`, `Stdcall`, `Thiscall` or `Fastcall`; `Unmanaged` for the platform's default.
    pub kind: CallKind,
    pub suppress_gc_transition: bool,
    pub member_function: bool,
    pub swift: bool,
}

impl Default for Unmanaged {
    fn default() -> Unmanaged {
        Unmanaged { kind: CallKind::Unmanaged, suppress_gc_transition: false, member_function: false, swift: false }
    }
}

impl Unmanaged {
    /// Takes account of one of the `CallConv` classes. Any other class is ignored.
    pub fn apply(&mut self, class: TypeName<'_>) {
        match class.name {
            _ if class.namespace != "System.Runtime.CompilerServices" => {}
            "CallConvCdecl" => self.kind = CallKind::Cdecl,
            "CallConvStdcall" => self.kind = CallKind::Stdcall,
            "CallConvThiscall" => self.kind = CallKind::Thiscall,
            "CallConvFastcall" => self.kind = CallKind::Fastcall,
            "CallConvSuppressGCTransition" => self.suppress_gc_transition = true,
            "CallConvMemberFunction" => self.member_function = true,
            "CallConvSwift" => self.swift = true,
            _ => {}
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Convention {
    #[default]
    Managed,
    VarArg,
    Unmanaged(Unmanaged),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Signature {
    pub has_this: bool,
    /// Whether the type of `this` is the first of `params`.
    pub explicit_this: bool,
    pub convention: Convention,
    pub ret: Type,
    pub params: Box<[Type]>,
    /// At a call with variable arguments, the index of the first of them.
    pub sentinel: Option<u32>,
}

impl Signature {
    /// A managed signature. `params` leaves out `this`.
    pub fn new(has_this: bool, ret: Type, params: impl Into<Box<[Type]>>) -> Signature {
        let convention = Convention::Managed;
        Signature { has_this, explicit_this: false, convention, ret, params: params.into(), sentinel: None }
    }
}

/// Gives meaning to the tokens and run-time handles in a signature that is in no module, such as a dynamic method's.
pub trait SignatureScope {
    fn token(&self, token: Token) -> Result<Type>;
    fn handle(&self, handle: u64) -> Result<Type>;
}

/// Resolves tokens and signatures in one assembly and generic context.
pub(crate) struct Resolver<'a> {
    pub assembly: Assembly,
    generics: &'a GenericContext,
    scope: Option<&'a dyn SignatureScope>,
    /// Whether what has been resolved depends on `generics`, and so cannot be cached by token.
    pub used_generics: bool,
    depth: u32,
}

impl<'a> Resolver<'a> {
    pub fn new(assembly: Assembly, generics: &'a GenericContext) -> Resolver<'a> {
        Resolver { assembly, generics, scope: None, used_generics: false, depth: 0 }
    }

    fn malformed(&self) -> LoadError {
        self.assembly.malformed(MetadataError::Malformed("a signature"))
    }

    fn named(&mut self, token: Token) -> Result<Type> {
        match self.scope {
            Some(scope) => scope.token(token),
            None => self.type_token(token),
        }
    }

    /// A class may have become a struct, or the reverse, since the signature was written.
    fn named_as(&mut self, token: Token, is_value_type: bool) -> Result<Type> {
        let ty = self.named(token)?;
        if ty.is_value_type() != is_value_type && self.scope.is_none() {
            return Err(LoadError::unloadable(ty.plain_name(), self.assembly, " due to value type mismatch"));
        }
        Ok(ty)
    }

    fn handle(&self, handle: u64) -> Result<Type> {
        self.scope.ok_or_else(|| self.malformed())?.handle(handle)
    }

    fn argument(&mut self, arguments: &[Type], index: u32) -> Result<Type> {
        self.used_generics = true;
        let missing = || self.assembly.malformed(format_args!("generic parameter {index} is not in scope"));
        arguments.get(index as usize).copied().ok_or_else(missing)
    }

    pub fn types(&mut self, reader: &mut SigReader<'_>, count: u32) -> Result<TypeList> {
        (0..count).map(|_| self.ty(reader)).collect()
    }

    pub fn ty(&mut self, reader: &mut SigReader<'_>) -> Result<Type> {
        let head = reader.unmodified_element().within(self.assembly)?;
        self.type_from(head, reader)
    }

    fn type_from(&mut self, head: Element, reader: &mut SigReader<'_>) -> Result<Type> {
        if self.depth >= SigReader::MAX_DEPTH {
            return Err(self.assembly.malformed(format_args!("a signature is nested over {} deep", self.depth)));
        }
        self.depth += 1;
        let ty = match head {
            Element::Simple(element) => {
                self.assembly.loader().core().simple(element).ok_or_else(|| self.malformed())?
            }
            Element::Named { token, is_value_type } => self.named_as(token, is_value_type)?,
            Element::Handle(handle) => self.handle(handle)?,
            Element::Instance { definition, count, is_value_type } => {
                self.named_as(definition, is_value_type)?.instantiate(&self.types(reader, count)?)?
            }
            Element::HandleInstance { definition, count } => {
                self.handle(definition)?.instantiate(&self.types(reader, count)?)?
            }
            Element::Vector => {
                let element = self.ty(reader)?;
                // Code that allows byref-like arguments may mention `T[]` on paths that it never takes with them.
                if !element.is_byref_like() || !self.used_generics {
                    element.check_element(1)?;
                }
                element.vector()
            }
            Element::Array => {
                let element = self.ty(reader)?;
                let rank = reader.array_shape().within(self.assembly)?.rank;
                element.check_element(rank)?;
                element.array(rank)
            }
            Element::ByRef => self.pointee(reader)?.byref(),
            Element::Pointer => self.pointee(reader)?.pointer(),
            Element::FnPointer => Type::fn_pointer(self.method(reader)?),
            Element::TypeParameter(index) => self.argument(self.generics.type_arguments, index)?,
            Element::MethodParameter(index) => self.argument(self.generics.method_arguments, index)?,
            // It matters only for a local.
            Element::Pinned => self.ty(reader)?,
            Element::Sentinel | Element::Modifier { .. } | Element::HandleModifier { .. } => {
                return Err(self.malformed());
            }
        };
        self.depth -= 1;
        Ok(ty)
    }

    fn pointee(&mut self, reader: &mut SigReader<'_>) -> Result<Type> {
        let ty = self.ty(reader)?;
        if ty.is_byref() { Err(ty.invalid("nothing can point to a byref")) } else { Ok(ty) }
    }

    pub fn method(&mut self, reader: &mut SigReader<'_>) -> Result<Signature> {
        let header = reader.method_header().within(self.assembly)?;
        let convention = match header.kind {
            CallKind::Default | CallKind::Property => Convention::Managed,
            CallKind::VarArg => Convention::VarArg,
            CallKind::Unmanaged => Convention::Unmanaged(self.modified_convention(*reader)?),
            kind => Convention::Unmanaged(Unmanaged { kind, ..Unmanaged::default() }),
        };
        let ret = self.ty(reader)?;
        let mut sentinel = None;
        let mut params = Vec::with_capacity(header.param_count as usize);
        for index in 0..header.param_count {
            if sentinel.is_none() && reader.take_sentinel() {
                sentinel = Some(index);
            }
            params.push(self.value(reader)?);
        }
        let (has_this, explicit_this) = (header.has_this, header.explicit_this);
        Ok(Signature { has_this, explicit_this, convention, ret, params: params.into(), sentinel })
    }

    /// A type that has values.
    pub fn value(&mut self, reader: &mut SigReader<'_>) -> Result<Type> {
        Some(self.ty(reader)?).filter(|ty| !ty.is_void()).ok_or_else(|| self.malformed())
    }

    /// Reads the modifiers on a return type.
    fn modified_convention(&mut self, mut reader: SigReader<'_>) -> Result<Unmanaged> {
        let mut convention = Unmanaged::default();
        let name_of = |ty: Type| TypeName { namespace: ty.namespace(), name: ty.name() };
        loop {
            convention.apply(match reader.element().within(self.assembly)? {
                Element::Modifier { token, .. } if self.scope.is_some() || token.is(Table::TypeSpec) => {
                    name_of(self.named(token)?)
                }
                Element::Modifier { token, .. } => self.assembly.metadata().type_name(token).within(self.assembly)?,
                Element::HandleModifier { handle, .. } => name_of(self.handle(handle)?),
                _ => return Ok(convention),
            });
        }
    }

    fn locals(&mut self, blob: &[u8]) -> Result<Vec<Local>> {
        let mut reader = SigReader::new(blob);
        let count = reader.locals_header().within(self.assembly)?;
        let local = |_| {
            let mut after = reader;
            let pinned = after.unmodified_element().within(self.assembly)? == Element::Pinned;
            if pinned {
                reader = after;
            }
            Ok(Local { ty: self.value(&mut reader)?, pinned })
        };
        (0..count).map(local).collect()
    }
}

impl Assembly {
    /// Reads one type from a signature of this assembly.
    pub fn parse_type(self, reader: &mut SigReader<'_>, generics: &GenericContext) -> Result<Type> {
        Resolver::new(self, generics).ty(reader)
    }

    /// Reads a method or property signature of this assembly.
    pub fn parse_signature(self, blob: &[u8], generics: &GenericContext) -> Result<Signature> {
        Resolver::new(self, generics).method(&mut SigReader::new(blob))
    }

    pub fn parse_locals(self, blob: &[u8], generics: &GenericContext) -> Result<Vec<Local>> {
        Resolver::new(self, generics).locals(blob)
    }

    /// Reads a method signature whose tokens belong to `scope`. This assembly is only named in errors.
    pub fn parse_dynamic_signature(self, blob: &[u8], scope: &dyn SignatureScope) -> Result<Signature> {
        Resolver { scope: Some(scope), ..Resolver::new(self, &GenericContext::EMPTY) }.method(&mut SigReader::new(blob))
    }

    pub fn parse_dynamic_locals(self, blob: &[u8], scope: &dyn SignatureScope) -> Result<Vec<Local>> {
        Resolver { scope: Some(scope), ..Resolver::new(self, &GenericContext::EMPTY) }.locals(blob)
    }

    /// The signature of a `calli`, or of a call to a method with variable arguments, those arguments included.
    pub fn resolve_signature(self, token: Token, generics: &GenericContext) -> Result<Signature> {
        let metadata = self.metadata();
        match token.table() {
            Some(Table::StandAloneSig) => {
                self.parse_signature(metadata.get(col::stand_alone_sig::signature, token).within(self)?, generics)
            }
            Some(Table::MemberRef) => {
                let blob = metadata.get(col::member_ref::signature, token).within(self)?;
                let callee = self.resolve_method(token, generics)?;
                match callee.signature()? {
                    signature if signature.convention != Convention::VarArg => Ok(signature.clone()),
                    _ => self.parse_signature(blob, generics),
                }
            }
            _ => self.resolve_method(token, generics)?.signature().cloned(),
        }
    }
}
