//! Generic parameters, instantiation, substitution and constraints.

use std::sync::OnceLock;

use claret_metadata::{Access, GenericParamFlags, MetadataError, Token, col, row};
use smallvec::SmallVec;

use crate::cache::cached;
use crate::error::Within;
use crate::recursion::{Query, enter};
use crate::ty::{Parameter, Traits};
use crate::{Assembly, LoadError, LoadErrorKind, Method, ParameterOwner, Result, Signature, Type, TypeData, TypeKind};

/// How deeply type arguments may nest, as in `Wrap<Wrap<...>>`.
pub const MAX_NESTING: u32 = 8192;

pub(crate) type TypeList = SmallVec<[Type; 4]>;

/// What `!n` and `!!n` stand for. [`crate::Loader::intern`] makes such lists.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct GenericContext {
    pub type_arguments: &'static [Type],
    pub method_arguments: &'static [Type],
}

impl GenericContext {
    pub const EMPTY: GenericContext = GenericContext { type_arguments: &[], method_arguments: &[] };
}

impl Assembly {
    /// The generic parameters of a type or method, in order.
    pub(crate) fn parameter_rows(self, owner: Token) -> Result<Vec<(Token, row::GenericParam)>> {
        let metadata = self.metadata();
        let rows = metadata.generic_params_of(owner).map(|token| Ok((token, metadata.generic_param(token)?)));
        let mut rows = rows.collect::<claret_metadata::Result<Vec<_>>>().within(self)?;
        if rows.len() > usize::from(u16::MAX) {
            return Err(LoadError::unloadable(owner, self, " because it has too many generic parameters"));
        }
        rows.sort_by_key(|(_, row)| row.number);
        if rows.iter().enumerate().any(|(index, (_, row))| usize::from(row.number) != index) {
            return Err(self.malformed(MetadataError::Malformed("a list of generic parameters")));
        }
        Ok(rows)
    }
}

impl Type {
    pub(crate) fn parameters(
        owner: ParameterOwner,
        assembly: Assembly,
        rows: &[(Token, row::GenericParam)],
    ) -> &'static [Type] {
        let make = |&(token, row): &(Token, row::GenericParam)| {
            let mut data =
                TypeData::new(TypeKind::Parameter { owner, index: row.number.into() }, assembly, Traits::OPEN);
            let parameter = Parameter { token, name: row.name, flags: row.flags, constraints: OnceLock::new() };
            data.parameter = Some(Box::new(parameter));
            data.finish()
        };
        assembly.lifetime().arena().keep_all(rows.iter().map(make).collect())
    }

    #[inline]
    pub fn generic_context(self) -> GenericContext {
        GenericContext { type_arguments: self.arguments(), method_arguments: &[] }
    }

    /// Its definition over `arguments`. Constraints are left to [`Type::check_constraints`].
    pub fn instantiate(self, arguments: &[Type]) -> Result<Type> {
        let generic = self.definition();
        if arguments == generic.arguments() {
            return Ok(generic);
        }
        let Some(definition) = generic.0.definition else { return Err(self.invalid("it is not generic")) };
        if let Some(instance) = definition.instances.get(arguments) {
            return Ok(instance);
        }
        generic.check_arguments(generic.arguments().len(), arguments)?;
        let lifetime = generic.lifetime().join_all(arguments.iter().copied());
        let arguments = lifetime.arena().keep_all(arguments.to_vec());
        let mut data = TypeData::new(TypeKind::Instance, generic.assembly(), generic.0.traits - Traits::OPEN);
        data.definition = Some(definition);
        data.generic = Some(generic);
        data.primitive = generic.primitive();
        data.arguments = OnceLock::from(arguments);
        Ok(definition.instances.publish_for(lifetime, arguments, data.over(arguments.iter().copied())))
    }

    /// Checks arguments for this type or for one of its methods.
    pub(crate) fn check_arguments(self, count: usize, arguments: &[Type]) -> Result<()> {
        if arguments.iter().any(|argument| argument.0.nesting >= MAX_NESTING) {
            return Err(self.invalid(format_args!("its type arguments are nested over {MAX_NESTING} deep")));
        }
        if arguments.len() != count {
            return Err(self.wrong_argument_count());
        }
        if arguments.iter().any(|argument| argument.is_byref() || argument.is_pointer() || argument.is_void()) {
            return Err(self.misused("an invalid instantiation"));
        }
        Ok(())
    }

    /// The error for naming a generic type with too many type arguments, too few or none.
    pub fn wrong_argument_count(self) -> LoadError {
        self.misused("the wrong number of generic arguments")
    }

    fn misused(self, fault: &str) -> LoadError {
        let (name, assembly) = (self.plain_name(), self.assembly());
        self.error(format!("The generic type '{name}' was used with {fault} in assembly '{assembly}'."))
    }

    /// Replaces generic parameters by position. Those that `context` has no argument for stay.
    pub fn substitute(self, context: &GenericContext) -> Result<Type> {
        if !self.is_open() {
            return Ok(self);
        }
        let all = |types: &[Type]| types.iter().map(|ty| ty.substitute(context)).collect::<Result<TypeList>>();
        Ok(match *self.kind() {
            TypeKind::Definition | TypeKind::Instance => self.instantiate(&all(self.arguments())?)?,
            TypeKind::Placeholder(_) => self,
            TypeKind::Vector(element) => element.substitute(context)?.vector(),
            TypeKind::Array(element, rank) => element.substitute(context)?.array(rank),
            TypeKind::ByRef(element) => element.substitute(context)?.byref(),
            TypeKind::Pointer(element) => element.substitute(context)?.pointer(),
            TypeKind::FnPointer(signature) => Type::fn_pointer(Signature {
                ret: signature.ret.substitute(context)?,
                params: all(&signature.params)?.into_boxed_slice(),
                ..*signature
            }),
            TypeKind::Parameter { owner, index } => {
                let arguments = match owner {
                    ParameterOwner::Type(_) => context.type_arguments,
                    ParameterOwner::Method(_) => context.method_arguments,
                };
                arguments.get(index as usize).copied().unwrap_or(self)
            }
        })
    }

    /// Restates a type written in terms of this type's definition in terms of this type's arguments.
    #[inline]
    pub(crate) fn specialize(self, ty: Type) -> Result<Type> {
        if self.0.generic.is_some() { ty.substitute(&self.generic_context()) } else { Ok(ty) }
    }

    /// A generic parameter's variance and special constraints.
    pub fn parameter_flags(self) -> GenericParamFlags {
        self.0.parameter.as_ref().map(|parameter| parameter.flags).unwrap_or_default()
    }

    /// The types that a generic parameter's arguments must be castable to.
    pub fn constraints(self) -> Result<&'static [Type]> {
        let (Some(parameter), TypeKind::Parameter { owner, .. }) = (&self.0.parameter, self.kind()) else {
            return Ok(&[]);
        };
        let (assembly, metadata) = (self.assembly(), self.assembly().metadata());
        let context = match owner {
            ParameterOwner::Type(owner) => owner.generic_context(),
            ParameterOwner::Method(owner) => owner.generic_context(),
        };
        let resolve = |row| {
            let token = metadata.get(col::generic_param_constraint::constraint, row).within(assembly)?;
            assembly.resolve_type(token, &context)
        };
        let rows = || metadata.find(col::generic_param_constraint::owner, parameter.token);
        Ok(cached(&parameter.constraints, || rows().map(resolve).collect())?)
    }

    /// Whether it is a reference type, or a parameter that only reference types can satisfy.
    pub(crate) fn is_known_reference(self) -> Result<bool> {
        Ok(self.is_reference()
            || self.parameter_flags().contains(GenericParamFlags::REFERENCE_TYPE)
            || self.has_class_constraint()?)
    }

    fn has_class_constraint(self) -> Result<bool> {
        if !self.is_parameter() {
            return Ok(false);
        }
        let _running = enter(Query::Constraints, self)?;
        let core = self.loader().core();
        for &constraint in self.constraints()? {
            let admits_values =
                constraint.is_interface() || [core.object, core.value_type, core.enum_].contains(&constraint);
            if constraint.is_reference() && !admits_values || constraint.has_class_constraint()? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Whether it meets the constraints of a generic parameter.
    pub fn satisfies(self, parameter: Type, context: &GenericContext) -> Result<bool> {
        use GenericParamFlags as Flags;
        let (wanted, own) = (parameter.parameter_flags(), self.parameter_flags());
        let is_value = self.is_value_type() || own.contains(Flags::VALUE_TYPE);
        let is_constructible = || -> Result<bool> {
            let is_public = |constructor: Method| constructor.flags().access() == Access::Public;
            Ok(is_value
                || own.contains(Flags::DEFAULT_CONSTRUCTOR)
                || !self.is_abstract() && self.default_constructor()?.is_some_and(is_public))
        };
        if wanted.contains(Flags::VALUE_TYPE) && (!is_value || self.nullable_value().is_some())
            || wanted.contains(Flags::REFERENCE_TYPE) && !self.is_known_reference()?
            || wanted.contains(Flags::DEFAULT_CONSTRUCTOR) && !is_constructible()?
            || !wanted.contains(Flags::ALLOW_BYREF_LIKE) && self.is_byref_like()
        {
            return Ok(false);
        }
        for constraint in parameter.constraints()? {
            let constraint = constraint.substitute(context)?;
            if !self.can_cast_to(constraint)? || self.lacks_static_method_of(constraint)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Generic code calls a constraint's static methods on the type argument itself, which may be abstract.
    fn lacks_static_method_of(self, constraint: Type) -> Result<bool> {
        if !self.is_abstract() || self.is_open() || !constraint.is_interface() {
            return Ok(false);
        }
        let is_missing = |&method: &Method| {
            method.is_static() && method.is_abstract() && self.resolve_interface_method(method).is_err()
        };
        Ok(constraint.methods()?.iter().any(is_missing))
    }

    /// Checks its type arguments against the constraints of its definition.
    pub fn check_constraints(self) -> Result<()> {
        let generic = self.definition();
        let Some(index) = first_violation(generic.arguments(), self.arguments(), self.generic_context())? else {
            return Ok(());
        };
        let (argument, parameter) = (self.arguments()[index], generic.arguments()[index]);
        Err(self.error(format!(
            "GenericArguments[{index}], '{argument}', on '{generic}' violates the constraint of type parameter '{parameter}'."
        )))
    }
}

impl Method {
    /// Checks the method's own type arguments against their constraints.
    pub fn check_constraints(self) -> Result<()> {
        let parameters = self.uninstantiated().arguments();
        let Some(index) = first_violation(parameters, self.arguments(), self.generic_context())? else { return Ok(()) };
        let (argument, parameter) = (self.arguments()[index], parameters[index]);
        let fault = format!("type argument '{argument}' violates the constraint of type parameter '{parameter}'");
        Err(LoadError::new(LoadErrorKind::Verification, format!("Method {}.{}: {fault}.", self.owner(), self.name())))
    }
}

/// The index of the first argument that does not meet its parameter's constraints.
fn first_violation(parameters: &[Type], arguments: &[Type], context: GenericContext) -> Result<Option<usize>> {
    for (index, (&parameter, argument)) in parameters.iter().zip(arguments).enumerate() {
        if !argument.satisfies(parameter, &context)? {
            return Ok(Some(index));
        }
    }
    Ok(None)
}
