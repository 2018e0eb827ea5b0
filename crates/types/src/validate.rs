//! Asks at once the questions about a type that are otherwise answered as they come up.
//!
//! A type is validated when IL or reflection first names it, so one that no longer fits the library that it was built
//! for is refused then, and not in the middle of a call. That binds no assembly that .NET would not have bound by then.

mod fields;
mod generics;
mod methods;
mod overrides;

use std::path::Path;
use std::sync::atomic::Ordering::Relaxed;

use claret_metadata::{TypeFlags, col};
use rustc_hash::FxHashSet;

use crate::error::Within;
use crate::{Assembly, Member, Result, Site, Type, TypeKind};

impl Assembly {
    /// Whether its types and its uses of other members are taken to be valid: it is part of the class library, or the
    /// compiler that made it ReadyToRun has checked it.
    pub fn is_trusted(self) -> bool {
        *self.0.is_trusted.get_or_init(|| {
            let folder = |assembly: Assembly| assembly.path().and_then(Path::parent);
            self.is_overlay()
                || self.is_framework() && folder(self) == folder(self.loader().corelib())
                || self.metadata().image().is_some_and(|image| image.has_validated_types())
        })
    }
}

impl Member {
    /// Validates the types that it is made of, and a method's constraints.
    pub fn validate(self) -> Result<()> {
        self.owner().validate()?;
        match self {
            Member::Method(method)
                if !method.arguments().is_empty() && !method.is_open() && !method.has_placeholders() =>
            {
                method.arguments().iter().try_for_each(|argument| argument.validate())?;
                method.check_constraints()
            }
            _ => Ok(()),
        }
    }
}

impl Type {
    /// Finds the faults that stop this type, or one that it cannot do without, from being loaded.
    #[inline]
    pub fn validate(self) -> Result<()> {
        if self.0.is_valid.load(Relaxed) { Ok(()) } else { self.validate_with_needs() }
    }

    pub fn validated(self) -> Result<Type> {
        self.validate().map(|()| self)
    }

    fn validate_with_needs(self) -> Result<()> {
        // A signature may rely on constraints that its method inherits, and so does not state.
        // What has placeholders is validated once they are bound.
        if self.is_open() && *self.kind() != TypeKind::Definition || self.has_placeholders() {
            let named = self.innermost().definition();
            return if named.0.definition.is_some() && !named.is_placeholder() { named.validate() } else { Ok(()) };
        }
        // Types may need one another, so none is valid until all have been checked.
        let (mut pending, mut checked) = (vec![self], FxHashSet::default());
        while let Some(ty) = pending.pop() {
            if !ty.0.is_valid.load(Relaxed) && checked.insert(ty) {
                ty.check(&mut pending)?;
            }
        }
        for ty in checked {
            ty.0.is_valid.store(true, Relaxed);
        }
        Ok(())
    }

    /// Checks this type alone, and lists those that must be valid too.
    fn check(self, needs: &mut Vec<Type>) -> Result<()> {
        match *self.kind() {
            TypeKind::Definition if self.assembly().is_trusted() || self.is_stand_in() => Ok(()),
            TypeKind::Definition => {
                self.check_inheritance(needs)?;
                self.check_fields(needs)?;
                self.check_type_parameters(needs)?;
                self.check_methods(needs)?;
                self.check_overrides()
            }
            TypeKind::Instance => {
                needs.push(self.definition());
                needs.extend(self.arguments());
                self.check_constraints()?;
                self.check_distinct_interfaces()
            }
            _ => {
                needs.extend(self.element());
                Ok(())
            }
        }
    }

    fn check_inheritance(self, needs: &mut Vec<Type>) -> Result<()> {
        let core = self.loader().core();
        // This finds any cycle among them.
        self.interfaces()?;
        for interface in self.declared_interfaces()? {
            if !Site::in_type(self).can_use_type(interface)? {
                return Err(self.fault("is attempting to implement an inaccessible interface"));
            }
            interface.add_enclosing_types(needs);
            needs.push(interface);
        }
        if self.is_interface() {
            let (assembly, metadata) = (self.assembly(), self.assembly().metadata());
            let extends = metadata.get(col::type_def::extends, self.token()).within(assembly)?;
            if !extends.is_nil() && assembly.resolve_type(extends, &self.generic_context())? != core.object {
                return Err(self.invalid("it is an interface that has a base class"));
            }
        }
        let Some(parent) = self.parent()? else { return Ok(()) };
        needs.push(parent);
        self.require_access_to(parent, needs)?;
        let has_layout = |ty: Type| ty.flags().intersects(TypeFlags::SEQUENTIAL_LAYOUT | TypeFlags::EXPLICIT_LAYOUT);
        if has_layout(self) && !has_layout(parent) && parent != core.object && parent != core.value_type {
            return Err(self.invalid("the format is invalid"));
        }
        if parent == core.delegate {
            return Err(self.invalid("it cannot inherit directly from the delegate class"));
        }
        if self.is_delegate() && !self.is_sealed() {
            return Err(self.invalid("delegate classes must be sealed"));
        }
        Ok(())
    }

    /// `class C<T, U> : I<T>, I<U>` has no instantiation in which `T` is `U`.
    fn check_distinct_interfaces(self) -> Result<()> {
        if self.is_interface() || self.is_open() || self.assembly().is_trusted() {
            return Ok(());
        }
        let declared = Vec::from_iter(self.definition().declared_interfaces()?);
        for (index, &first) in declared.iter().enumerate() {
            for &second in &declared[..index] {
                if first != second
                    && first.definition() == second.definition()
                    && self.specialize(first)? == self.specialize(second)?
                {
                    return Err(self.fault("has a contracting interface set for some instantiations"));
                }
            }
        }
        Ok(())
    }

    /// .NET loads them to find out who may use this type.
    fn add_enclosing_types(self, needs: &mut Vec<Type>) {
        let ty = self.innermost();
        needs.extend(std::iter::successors(ty.enclosing(), |outer| outer.enclosing()));
        ty.arguments().iter().for_each(|argument| argument.add_enclosing_types(needs));
    }

    fn require_access_to(self, other: Type, needs: &mut Vec<Type>) -> Result<()> {
        other.add_enclosing_types(needs);
        if Site::in_type(self).can_use_type(other)? {
            return Ok(());
        }
        Err(self.error(format!("Access is denied: '{other}'.")))
    }
}
