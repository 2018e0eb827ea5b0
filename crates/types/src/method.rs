//! Methods: those in metadata, their instantiations, and those that the runtime makes.

use std::sync::OnceLock;
use std::sync::atomic::AtomicUsize;

use claret_metadata::{MethodFlags, MethodImplFlags, PInvokeFlags, SigReader, Table, Token, col};

use once_cell::race::OnceBox;

use crate::cache::{Interner, cached_box};
use crate::error::Within;
use crate::sharing::{Redirection, redirection};
use crate::{Assembly, BodySource, GenericContext, Lifetime, Loader, ParameterOwner, Result, Signature, Type};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ArrayMethod {
    Get,
    Set,
    Address,
    Constructor,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum MethodKind {
    Metadata,
    Array(ArrayMethod),
    Synthetic,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PInvoke {
    pub library: &'static str,
    pub entry: &'static str,
    pub flags: PInvokeFlags,
}

/// What a method's instantiations share.
#[derive(Clone, Copy)]
struct Declaration {
    kind: MethodKind,
    token: Token,
    name: &'static str,
    flags: MethodFlags,
    impl_flags: MethodImplFlags,
    redirection: Option<Redirection>,
}

pub struct MethodData {
    runtime: AtomicUsize,
    owner: Type,
    lifetime: Lifetime,
    declaration: Declaration,
    /// The typical method, unless this is it.
    typical: Option<Method>,
    /// The same method of the same owner without its own type arguments, unless this is it.
    generic: Option<Method>,
    /// Set before the method is published; a cell only because parameters point back at their owner.
    arguments: OnceLock<&'static [Type]>,
    signature: OnceBox<Signature>,
    instances: OnceBox<Interner<&'static [Type], Method>>,
    /// Boxed twice, to take one word.
    source: Option<Box<Box<dyn BodySource>>>,
}

impl MethodData {
    fn new(owner: Type, declaration: Declaration) -> MethodData {
        MethodData {
            runtime: AtomicUsize::new(0),
            owner,
            lifetime: owner.lifetime(),
            declaration,
            typical: None,
            generic: None,
            arguments: OnceLock::new(),
            signature: OnceBox::new(),
            instances: OnceBox::new(),
            source: None,
        }
    }

    fn finish(self) -> Method {
        Method(self.lifetime.keep(self))
    }

    fn provided(
        owner: Type,
        kind: MethodKind,
        name: &'static str,
        flags: MethodFlags,
        signature: Signature,
    ) -> MethodData {
        let impl_flags =
            if kind == MethodKind::Synthetic { MethodImplFlags::empty() } else { MethodImplFlags::RUNTIME };
        let declaration =
            Declaration { kind, token: Token::new(Table::MethodDef, 0), name, flags, impl_flags, redirection: None };
        MethodData { signature: OnceBox::with_value(Box::new(signature)), ..MethodData::new(owner, declaration) }
    }
}

handle! {
    /// A method of one type, with its own type arguments if it has any.
    Method, MethodData
}

impl Assembly {
    /// The typical method that a `MethodDef` row defines.
    #[inline]
    pub fn method_def(self, token: Token) -> Result<Method> {
        match self.0.methods.get(token) {
            Some(method) if token.is(Table::MethodDef) => Ok(method),
            _ => self.define_method(token),
        }
    }

    fn define_method(self, token: Token) -> Result<Method> {
        let metadata = self.metadata();
        let row = metadata.method_def(token).within(self)?;
        let owner = self.type_def(metadata.owner_of(token).within(self)?)?;
        let header = SigReader::new(row.signature).method_header().within(self)?;
        let parameters = if header.generic_count > 0 { self.parameter_rows(token)? } else { Vec::new() };
        if parameters.len() != header.generic_count as usize
            || header.has_this == row.flags.contains(MethodFlags::STATIC)
        {
            return Err(owner.invalid(format_args!("the signature of '{}' contradicts its declaration", row.name)));
        }
        let redirection = redirection(owner, row.name);
        let declaration = Declaration {
            kind: MethodKind::Metadata,
            token,
            name: row.name,
            flags: row.flags,
            impl_flags: redirection.map_or(row.impl_flags, |_| row.impl_flags | MethodImplFlags::NO_INLINING),
            redirection,
        };
        let method = MethodData::new(owner, declaration).finish();
        if !parameters.is_empty() {
            method.0.arguments.get_or_init(|| Type::parameters(ParameterOwner::Method(method), self, &parameters));
        }
        Ok(self.0.methods.publish(token, method))
    }
}

impl Method {
    /// A new method whose IL comes from `source`. It is static unless its signature has `this`, and is not among its
    /// owner's [`Type::methods`].
    pub fn synthetic(owner: Type, name: String, signature: Signature, source: Box<dyn BodySource>) -> Method {
        Method::synthetic_in(owner.lifetime(), owner, name, signature, source)
    }

    /// The same, lasting no longer than `lifetime`.
    pub fn synthetic_in(
        lifetime: Lifetime,
        owner: Type,
        name: String,
        signature: Signature,
        source: Box<dyn BodySource>,
    ) -> Method {
        let lifetime = lifetime.join(owner.lifetime()).join_signature(&signature);
        let flags = if signature.has_this { MethodFlags::PUBLIC } else { MethodFlags::PUBLIC | MethodFlags::STATIC };
        let data =
            MethodData::provided(owner, MethodKind::Synthetic, lifetime.arena().keep_text(name), flags, signature);
        MethodData { lifetime, source: Some(Box::new(source)), ..data }.finish()
    }

    pub(crate) fn of_array(owner: Type, kind: ArrayMethod, flags: MethodFlags, signature: Signature) -> Method {
        let name = match kind {
            ArrayMethod::Get => "Get",
            ArrayMethod::Set => "Set",
            ArrayMethod::Address => "Address",
            ArrayMethod::Constructor => ".ctor",
        };
        MethodData::provided(owner, MethodKind::Array(kind), name, flags, signature).finish()
    }

    /// A typical method's counterpart in an instantiation of its owner.
    pub(crate) fn copy_to(self, owner: Type) -> Method {
        let arguments = self.0.arguments.clone();
        MethodData { typical: Some(self), arguments, ..MethodData::new(owner, self.0.declaration) }.finish()
    }

    /// The same method of the same owner over `arguments`. Constraints are left to [`Method::check_constraints`].
    pub fn instantiate(self, arguments: &[Type]) -> Result<Method> {
        let generic = self.uninstantiated();
        if arguments == generic.arguments() {
            return Ok(generic);
        }
        let instances = generic.0.instances.get_or_init(Box::default);
        if let Some(instance) = instances.get(arguments) {
            return Ok(instance);
        }
        self.owner().check_arguments(self.generic_count(), arguments)?;
        let lifetime = generic.lifetime().join_all(arguments.iter().copied());
        let arguments = lifetime.arena().keep_all(arguments.to_vec());
        let data = MethodData {
            lifetime,
            typical: Some(self.definition()),
            generic: Some(generic),
            arguments: OnceLock::from(arguments),
            ..MethodData::new(self.owner(), self.0.declaration)
        };
        Ok(instances.publish_for(lifetime, arguments, data.finish()))
    }

    #[inline]
    pub fn owner(self) -> Type {
        self.0.owner
    }

    #[inline]
    pub fn kind(self) -> MethodKind {
        self.0.declaration.kind
    }

    #[inline]
    pub fn name(self) -> &'static str {
        self.0.declaration.name
    }

    /// Its `MethodDef` row; nil for a method that the runtime made.
    #[inline]
    pub fn token(self) -> Token {
        self.0.declaration.token
    }

    #[inline]
    pub fn assembly(self) -> Assembly {
        self.owner().assembly()
    }

    /// The youngest among its owner's and its type arguments'. A dynamic method has its own.
    #[inline]
    pub fn lifetime(self) -> Lifetime {
        self.0.lifetime
    }

    pub fn loader(self) -> &'static Loader {
        self.owner().loader()
    }

    #[inline]
    pub fn flags(self) -> MethodFlags {
        self.0.declaration.flags
    }

    #[inline]
    pub fn impl_flags(self) -> MethodImplFlags {
        self.0.declaration.impl_flags
    }

    /// Such a method is never inlined, and is always called through its entry, so that it can be redirected later.
    #[inline]
    pub fn redirection(self) -> Option<Redirection> {
        self.0.declaration.redirection
    }

    #[inline]
    pub fn is_static(self) -> bool {
        self.flags().contains(MethodFlags::STATIC)
    }

    #[inline]
    pub fn is_virtual(self) -> bool {
        self.flags().contains(MethodFlags::VIRTUAL)
    }

    pub fn is_final(self) -> bool {
        self.flags().contains(MethodFlags::FINAL)
    }

    pub fn is_abstract(self) -> bool {
        self.flags().contains(MethodFlags::ABSTRACT)
    }

    /// Whether it is an instance constructor.
    pub fn is_constructor(self) -> bool {
        self.name() == ".ctor" && !self.is_static()
    }

    /// Whether it is a type initializer.
    pub fn is_initializer(self) -> bool {
        self.name() == ".cctor" && self.is_static()
    }

    /// Its own type arguments; until it is instantiated, its parameters.
    #[inline]
    pub fn arguments(self) -> &'static [Type] {
        self.0.arguments.get().copied().unwrap_or_default()
    }

    #[inline]
    pub fn generic_count(self) -> usize {
        self.arguments().len()
    }

    /// The typical method: neither it nor its owner is instantiated.
    #[inline]
    pub fn definition(self) -> Method {
        self.0.typical.unwrap_or(self)
    }

    /// The method without its own type arguments, on the same owner.
    #[inline]
    pub fn uninstantiated(self) -> Method {
        self.0.generic.unwrap_or(self)
    }

    /// Whether it or its owner has a generic parameter among its arguments.
    #[inline]
    pub fn is_open(self) -> bool {
        self.kind() != MethodKind::Synthetic
            && (self.owner().is_open() || self.arguments().iter().any(|argument| argument.is_open()))
    }

    #[inline]
    pub fn generic_context(self) -> GenericContext {
        GenericContext { type_arguments: self.owner().arguments(), method_arguments: self.arguments() }
    }

    /// The signature as written in its row.
    pub fn signature_blob(self) -> Option<&'static [u8]> {
        self.assembly().metadata().get(col::method_def::signature, self.token()).ok()
    }

    #[inline]
    pub fn signature(self) -> Result<&'static Signature> {
        cached_box(&self.0.signature, || {
            self.assembly().parse_signature(self.signature_blob().unwrap_or_default(), &self.generic_context())
        })
    }

    pub fn has_attribute(self, class: &str) -> bool {
        self.attribute(class).is_some()
    }

    /// The value blob of its first attribute of the class `Namespace.Name`.
    pub fn attribute(self, class: &str) -> Option<&'static [u8]> {
        self.assembly().metadata().attribute(self.token().present()?, class)
    }

    pub fn pinvoke(self) -> Option<PInvoke> {
        if !self.flags().contains(MethodFlags::PINVOKE_IMPL) {
            return None;
        }
        let metadata = self.assembly().metadata();
        let row = metadata.impl_map(metadata.find(col::impl_map::member, self.token()).next()?).ok()?;
        let entry = if row.name.is_empty() { self.name() } else { row.name };
        Some(PInvoke { library: metadata.get(col::module_ref::name, row.scope).ok()?, entry, flags: row.flags })
    }

    /// Where a synthetic method's IL comes from.
    pub fn source(self) -> Option<&'static dyn BodySource> {
        self.0.source.as_deref().map(|source| &**source)
    }
}
