//! Types: their identity, the questions that need no loading, and the types constructed from them.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use bitflags::bitflags;
use claret_metadata::{ElementType, GenericParamFlags, Token, TypeFlags, TypeName};

use once_cell::race::{OnceBox, OnceRef};

use crate::cache::Interner;
use crate::definition::Definition;
use crate::{
    Assembly, Convention, CoreType, Field, Layout, Lifetime, Loader, Method, Primitive, Result, Signature, Unmanaged,
};

/// The most dimensions an array may have.
pub const MAX_RANK: u32 = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ParameterOwner {
    Type(Type),
    Method(Method),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TypeKind {
    /// A class, struct or interface as declared. A generic one is its own instantiation over its parameters.
    Definition,
    Instance,
    /// `T[]`.
    Vector(Type),
    /// An array with bounds, and its rank.
    Array(Type, u32),
    ByRef(Type),
    Pointer(Type),
    FnPointer(&'static Signature),
    Parameter {
        owner: ParameterOwner,
        index: u32,
    },
    /// Any reference type, in a [template](Method::template). No object or handle is ever of such a type.
    Placeholder(u32),
}

bitflags! {
    #[derive(Clone, Copy)]
    pub(crate) struct Traits: u16 {
        const VALUE = 1;
        const REFERENCE = 1 << 1;
        const ENUM = 1 << 2;
        const INTERFACE = 1 << 3;
        const DELEGATE = 1 << 4;
        const BYREF_LIKE = 1 << 5;
        const NULLABLE = 1 << 6;
        const VARIANT = 1 << 7;
        const OPEN = 1 << 8;
        const STAND_IN = 1 << 9;
        /// It is or contains a placeholder.
        const TEMPLATE = 1 << 10;
    }
}

/// What a generic parameter's row says.
pub(crate) struct Parameter {
    pub token: Token,
    pub name: &'static str,
    pub flags: GenericParamFlags,
    pub constraints: OnceLock<Box<[Type]>>,
}

/// The answers to a type's lazy queries.
#[derive(Default)]
pub(crate) struct Lazy {
    pub ancestors: OnceLock<Box<[Type]>>,
    pub shape: OnceLock<crate::Shape>,
    pub layout: OnceBox<Layout>,
    pub fields: OnceLock<Box<[Field]>>,
    pub interfaces: OnceBox<Box<[Type]>>,
    /// The methods of an instantiation that have been asked for.
    pub instance_methods: OnceBox<Interner<Token, Method>>,
    rarer: OnceBox<Rarer>,
}

/// Those that most types are never asked.
#[derive(Default)]
pub(crate) struct Rarer {
    name: OnceBox<String>,
    vector: OnceRef<'static, TypeData>,
    byref: OnceRef<'static, TypeData>,
    pointer: OnceRef<'static, TypeData>,
    pub methods: OnceBox<Box<[Method]>>,
    pub static_layout: OnceBox<Layout>,
    pub thread_static_layout: OnceBox<Layout>,
}

impl Lazy {
    #[inline]
    pub fn rarer(&self) -> &Rarer {
        self.rarer.get_or_init(Box::default)
    }
}

pub struct TypeData {
    runtime: AtomicUsize,
    kind: TypeKind,
    assembly: Assembly,
    lifetime: Lifetime,
    pub(crate) traits: Traits,
    pub(crate) primitive: Option<Primitive>,
    /// Whether [`Type::validate`] has found no fault.
    pub(crate) is_valid: AtomicBool,
    /// How deeply other types are nested inside this one's name.
    pub(crate) nesting: u32,
    pub(crate) definition: Option<&'static Definition>,
    /// For an instantiation, the type that it instantiates.
    pub(crate) generic: Option<Type>,
    pub(crate) parameter: Option<Box<Parameter>>,
    /// Set before the type is published; a cell only because parameters point back at their owner.
    pub(crate) arguments: OnceLock<&'static [Type]>,
    pub(crate) lazy: Lazy,
}

impl TypeData {
    pub(crate) fn new(kind: TypeKind, assembly: Assembly, traits: Traits) -> TypeData {
        TypeData {
            runtime: AtomicUsize::new(0),
            kind,
            assembly,
            lifetime: assembly.lifetime(),
            traits,
            primitive: None,
            is_valid: AtomicBool::new(false),
            nesting: 0,
            definition: None,
            generic: None,
            parameter: None,
            arguments: OnceLock::new(),
            lazy: Lazy::default(),
        }
    }

    /// Finishes a type that is made of `parts`.
    pub(crate) fn over(mut self, parts: impl IntoIterator<Item = Type>) -> Type {
        for part in parts {
            self.traits |= part.0.traits & (Traits::OPEN | Traits::TEMPLATE);
            self.lifetime = self.lifetime.join(part.lifetime());
            self.nesting = self.nesting.max(part.0.nesting + 1);
        }
        self.finish()
    }

    pub(crate) fn finish(self) -> Type {
        Type(self.lifetime.keep(self))
    }
}

handle! {
    /// A type. Two handles are equal exactly when they are the same type.
    Type, TypeData
}

impl Type {
    #[inline]
    pub fn kind(self) -> &'static TypeKind {
        &self.0.kind
    }

    /// The assembly of its definition, or of its element type.
    #[inline]
    pub fn assembly(self) -> Assembly {
        self.0.assembly
    }

    /// The youngest among those of its parts.
    #[inline]
    pub fn lifetime(self) -> Lifetime {
        self.0.lifetime
    }

    #[inline]
    pub fn loader(self) -> &'static Loader {
        self.assembly().loader()
    }

    /// Its name with no namespace, enclosing type or type arguments: ``List`1``, `Int32[]`, `T`.
    pub fn name(self) -> &'static str {
        match (self.0.definition, &self.0.parameter) {
            (Some(definition), _) => definition.name,
            (_, Some(parameter)) => parameter.name,
            _ => self.0.lazy.rarer().name.get_or_init(|| Box::new(self.constructed_name())),
        }
    }

    /// The namespace in its row, which is usually empty for a nested type.
    pub fn namespace(self) -> &'static str {
        self.innermost().0.definition.map_or("", |definition| definition.namespace)
    }

    /// Its `TypeDef` or `GenericParam` row; nil for arrays and pointers.
    pub fn token(self) -> Token {
        match (self.0.definition, &self.0.parameter) {
            (Some(definition), _) => definition.token,
            (_, Some(parameter)) => parameter.token,
            _ => Token::new(claret_metadata::Table::TypeDef, 0),
        }
    }

    pub fn flags(self) -> TypeFlags {
        match self.0.definition {
            Some(definition) => definition.flags,
            None if self.is_array() => TypeFlags::PUBLIC | TypeFlags::SEALED | TypeFlags::SERIALIZABLE,
            None => TypeFlags::PUBLIC,
        }
    }

    /// The generic definition of an instantiation; any other type is its own.
    #[inline]
    pub fn definition(self) -> Type {
        self.0.generic.unwrap_or(self)
    }

    /// The type arguments; for a generic definition, its parameters.
    #[inline]
    pub fn arguments(self) -> &'static [Type] {
        self.0.arguments.get().copied().unwrap_or_default()
    }

    /// How deeply other types are nested inside its name.
    #[inline]
    pub fn nesting(self) -> u32 {
        self.0.nesting
    }

    /// What an array holds, or what a pointer or byref points to.
    #[inline]
    pub fn element(self) -> Option<Type> {
        match self.0.kind {
            TypeKind::Vector(element) | TypeKind::Array(element, _) => Some(element),
            TypeKind::ByRef(element) | TypeKind::Pointer(element) => Some(element),
            _ => None,
        }
    }

    /// What is left when every array, pointer and byref is taken off.
    pub fn innermost(mut self) -> Type {
        while let Some(element) = self.element() {
            self = element;
        }
        self
    }

    /// The number of an array's dimensions; 0 for any other type.
    pub fn rank(self) -> u32 {
        match self.0.kind {
            TypeKind::Vector(_) => 1,
            TypeKind::Array(_, rank) => rank,
            _ => 0,
        }
    }

    /// The definition that it is nested in.
    pub fn enclosing(self) -> Option<Type> {
        let outer = self.0.definition?.enclosing?;
        let (assembly, token) = (outer.assembly(), outer.token());
        let is_outdated = outer.is_stand_in() && assembly.is_created(token);
        Some(if is_outdated { assembly.type_def(token).unwrap_or(outer) } else { outer })
    }

    /// Whether it only names a type of a dynamic assembly that had not been created.
    pub(crate) fn is_stand_in(self) -> bool {
        self.has(Traits::STAND_IN)
    }

    /// The type directly nested in this one that has this name.
    pub fn nested(self, name: &str) -> Result<Option<Type>> {
        let found = self.0.definition.and_then(|definition| definition.location().nested(TypeName::split(name)));
        found.and_then(|location| location.load_if_created()).transpose()
    }

    #[inline]
    fn has(self, traits: Traits) -> bool {
        self.0.traits.contains(traits)
    }

    /// Whether it is a struct, enum or primitive. Pointers and byrefs are neither this nor references.
    #[inline]
    pub fn is_value_type(self) -> bool {
        self.has(Traits::VALUE)
    }

    /// Whether its values are held as object references.
    #[inline]
    pub fn is_reference(self) -> bool {
        self.has(Traits::REFERENCE)
    }

    #[inline]
    pub fn is_enum(self) -> bool {
        self.has(Traits::ENUM)
    }

    #[inline]
    pub fn is_interface(self) -> bool {
        self.has(Traits::INTERFACE)
    }

    /// Whether it derives from `MulticastDelegate`.
    pub fn is_delegate(self) -> bool {
        self.has(Traits::DELEGATE)
    }

    pub fn is_byref_like(self) -> bool {
        self.has(Traits::BYREF_LIKE)
    }

    /// Whether it is or contains a generic parameter.
    #[inline]
    pub fn is_open(self) -> bool {
        self.has(Traits::OPEN)
    }

    /// Whether it is an interface or delegate with a covariant or contravariant parameter.
    pub fn has_variance(self) -> bool {
        self.has(Traits::VARIANT)
    }

    /// Whether nothing may derive from it. Arrays and delegates are sealed yet variant: see [`Type::is_exact`].
    pub fn is_sealed(self) -> bool {
        self.flags().contains(TypeFlags::SEALED)
    }

    /// Whether every object that can be cast to this type has exactly this type.
    pub fn is_exact(self) -> bool {
        let mut ty = self;
        while let TypeKind::Vector(element) | TypeKind::Array(element, 2..) = ty.0.kind {
            ty = element;
        }
        let interchangeable = ty != self && ty.primitive().is_some();
        ty.is_sealed() && !ty.is_array() && !ty.has_variance() && !interchangeable
    }

    pub fn is_abstract(self) -> bool {
        self.flags().contains(TypeFlags::ABSTRACT)
    }

    pub fn is_before_field_init(self) -> bool {
        self.flags().contains(TypeFlags::BEFORE_FIELD_INIT)
    }

    /// Whether it is an array of any rank.
    #[inline]
    pub fn is_array(self) -> bool {
        matches!(self.0.kind, TypeKind::Vector(_) | TypeKind::Array(..))
    }

    #[inline]
    pub fn is_vector(self) -> bool {
        matches!(self.0.kind, TypeKind::Vector(_))
    }

    #[inline]
    pub fn is_byref(self) -> bool {
        matches!(self.0.kind, TypeKind::ByRef(_))
    }

    /// Whether it is an unmanaged pointer to data or to a function.
    #[inline]
    pub fn is_pointer(self) -> bool {
        matches!(self.0.kind, TypeKind::Pointer(_) | TypeKind::FnPointer(_))
    }

    pub fn is_parameter(self) -> bool {
        self.0.parameter.is_some()
    }

    pub fn is_void(self) -> bool {
        self.0.primitive == Some(Primitive::Void)
    }

    pub fn is_generic_definition(self) -> bool {
        self.0.kind == TypeKind::Definition && self.is_open()
    }

    /// `T`, for `Nullable<T>`.
    #[inline]
    pub fn nullable_value(self) -> Option<Type> {
        if self.has(Traits::NULLABLE) { self.arguments().first().copied() } else { None }
    }

    /// The primitive that it is or, for an enum, that underlies it.
    #[inline]
    pub fn primitive(self) -> Option<Primitive> {
        self.0.primitive
    }

    /// Whether it is, or instantiates, one of the library's classes.
    #[inline]
    pub fn is(self, class: &CoreType) -> bool {
        self.0.definition.is_some_and(|it| it.name == class.name()) && class.is_home_of(self)
    }

    pub fn is_any(self, classes: &[&CoreType]) -> bool {
        classes.iter().any(|class| self.is(class))
    }

    pub fn has_attribute(self, class: &str) -> bool {
        self.assembly().has_attribute(self.token(), class)
    }

    /// The code that begins it in a signature, except that every class is `Class` and every struct `ValueType`.
    pub fn element_type(self) -> ElementType {
        match self.0.kind {
            TypeKind::Definition | TypeKind::Instance | TypeKind::Placeholder(_) => match self.primitive() {
                Some(primitive) if !self.is_enum() => primitive.element_type(),
                _ if self.is_value_type() => ElementType::ValueType,
                _ => ElementType::Class,
            },
            TypeKind::Vector(_) => ElementType::SzArray,
            TypeKind::Array(..) => ElementType::Array,
            TypeKind::ByRef(_) => ElementType::ByRef,
            TypeKind::Pointer(_) => ElementType::Ptr,
            TypeKind::FnPointer(_) => ElementType::FnPtr,
            TypeKind::Parameter { owner: ParameterOwner::Type(_), .. } => ElementType::Var,
            TypeKind::Parameter { owner: ParameterOwner::Method(_), .. } => ElementType::MVar,
        }
    }

    fn construct(self, kind: TypeKind, traits: Traits) -> Type {
        TypeData::new(kind, self.assembly(), traits).over([self])
    }

    /// `T[]`. See [`Type::check_element`] for types that come from a program.
    pub fn vector(self) -> Type {
        Type(self.0.lazy.rarer().vector.get_or_init(|| self.construct(TypeKind::Vector(self), Traits::REFERENCE).0))
    }

    /// An array with bounds, which is not `T[]` even at rank 1.
    pub fn array(self, rank: u32) -> Type {
        let arrays = &self.loader().arrays;
        let make = || self.construct(TypeKind::Array(self, rank), Traits::REFERENCE);
        arrays.get(&(self, rank)).unwrap_or_else(|| arrays.publish_for(self.lifetime(), (self, rank), make()))
    }

    pub fn byref(self) -> Type {
        Type(self.0.lazy.rarer().byref.get_or_init(|| self.construct(TypeKind::ByRef(self), Traits::empty()).0))
    }

    pub fn pointer(self) -> Type {
        Type(self.0.lazy.rarer().pointer.get_or_init(|| self.construct(TypeKind::Pointer(self), Traits::empty()).0))
    }

    /// A function pointer. Unmanaged conventions do not distinguish such types from one another.
    pub fn fn_pointer(mut signature: Signature) -> Type {
        if let Convention::Unmanaged(convention) = &mut signature.convention {
            *convention = Unmanaged::default();
        }
        let loader = signature.ret.loader();
        loader.fn_pointers.get(&signature).unwrap_or_else(|| {
            let lifetime = Lifetime::PERMANENT.join_signature(&signature);
            let signature = lifetime.keep(signature);
            let data = TypeData::new(TypeKind::FnPointer(signature), loader.corelib(), Traits::empty());
            let ty = data.over(signature.params.iter().copied().chain([signature.ret]));
            loader.fn_pointers.publish_for(lifetime, signature, ty)
        })
    }

    /// Checks that there can be an array of this type with `rank` dimensions.
    pub fn check_element(self, rank: u32) -> Result<()> {
        let what = match self {
            _ if self.is_byref() => "ByRef",
            _ if self.is_byref_like() => "ByRef-like",
            _ if self.is_void() => "System.Void",
            _ if (1..=MAX_RANK).contains(&rank) => return Ok(()),
            _ => return Err(self.invalid(format_args!("an array cannot have {rank} dimensions"))),
        };
        let (name, assembly) = (self.plain_name(), self.assembly());
        Err(self.error(format!(
            "Could not create array type '{name}[]' from assembly '{assembly}' because the element type is {what}."
        )))
    }
}
