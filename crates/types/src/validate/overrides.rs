//! The rules for overriding (II.10.3) and for implementing interfaces (II.12.2).

use claret_metadata::{Access, GenericParamFlags, MethodFlags, SigReader, col};
use rustc_hash::FxHashMap;

use crate::error::Within;
use crate::matching::Written;
use crate::vtable::find_virtual;
use crate::{GenericContext, LoadError, LoadErrorKind, Method, Result, Type};

impl Type {
    pub(super) fn check_overrides(self) -> Result<()> {
        self.check_explicit_overrides()?;
        if self.is_interface() {
            return Ok(());
        }
        // Building the table finds the overrides of final and inaccessible methods.
        if let Some(method) = self.abstract_slot_method()?
            && !self.is_abstract()
        {
            return Err(self.unimplemented(method));
        }
        self.check_implicit_overrides()?;
        // A base class may have narrowed the result since this one was built.
        for (method, replaced) in self.replaced_overrides()? {
            if !can_replace(method, replaced)? {
                let fault = format_args!("has a return type that is not compatible with that of '{replaced}'");
                return Err(self.method_fault(method.name(), fault));
            }
        }
        self.check_implementations()
    }

    fn check_implicit_overrides(self) -> Result<()> {
        let (assembly, metadata) = (self.assembly(), self.assembly().metadata());
        let bases = self.parent()?.map(Type::ancestors).transpose()?.unwrap_or_default();
        for token in self.method_rows() {
            let flags = metadata.get(col::method_def::flags, token).within(assembly)?;
            if !flags.contains(MethodFlags::VIRTUAL) || flags.contains(MethodFlags::NEW_SLOT) {
                continue;
            }
            // Most overrides are public and not generic, and so can break neither rule.
            if flags.access() == Access::Public && metadata.generic_params_of(token).next().is_none() {
                continue;
            }
            let (method, signature) = (assembly.method_def(token)?, Written::of(self, token)?);
            let Some(found) = find_virtual(bases, method.name(), signature, Access::CompilerControlled)? else {
                continue;
            };
            let overridden = found.method()?;
            if reduces_access(method, overridden) {
                let (name, ty) = (method.name(), self.plain_name());
                return Err(self.error(format!(
                    "Derived method '{name}' in type '{ty}' from assembly '{assembly}' cannot reduce access."
                )));
            }
            self.check_inherited_constraints(method, overridden, "implicitly override a method")?;
        }
        Ok(())
    }

    fn check_explicit_overrides(self) -> Result<()> {
        let mut bodies = FxHashMap::default();
        for row in self.overrides()? {
            let declaration = row.declaration(self).map_err(|error| match error.kind() {
                LoadErrorKind::BadImage { .. } => self.invalid(format_args!("an override is malformed. {error}")),
                _ => error,
            })?;
            let body = row.body(self)?;
            let (owner, name) = (declaration.owner(), body.name());
            let inherited = if owner.is_interface() { self.interfaces()? } else { self.ancestors()? };
            if !inherited.iter().any(|base| base.definition() == owner.definition()) {
                return Err(self.fault(format_args!(
                    "tried to override method '{name}' but does not implement or inherit that method"
                )));
            }
            if !declaration.is_virtual() || !body.is_virtual() && !body.is_static() {
                let fault = "must be virtual to implement a method on an interface or super type";
                return Err(self.method_fault(name, fault));
            }
            if self.is_interface() && !body.is_static() && !body.is_final() {
                return Err(self.invalid("a method implementation on an interface must be a final method"));
            }
            self.check_override(owner, declaration.flags(), name)?;
            // Several methods of a class may share a slot. Compilers may repeat a row.
            let slot = declaration.slot()?.ok_or(declaration);
            if bodies.insert(slot, body).is_some_and(|other| other != body) {
                return Err(self.method_fault(name, "is overriding a method that has been overridden"));
            }
            if owner == self && self.overrides()?.iter().any(|it| it.has_body(declaration)) {
                return Err(self.method_fault(declaration.name(), "both overrides and is overridden"));
            }
            if !can_replace(body, declaration)? {
                return Err(self.implementation_fault(
                    "Signature of the body and declaration in a method implementation do not match",
                ));
            }
            let what = if owner.is_interface() { "an interface" } else { "a parent" };
            self.check_inherited_constraints(body, declaration, &format!("explicitly implement {what} method"))?;
        }
        Ok(())
    }

    fn check_implementations(self) -> Result<()> {
        let complete_parent = self.parent()?.filter(|parent| !parent.is_abstract());
        let implemented = complete_parent.map(Type::interfaces).transpose()?.unwrap_or_default();
        // A class lists its parent's interfaces first.
        for interface in self.interfaces()?.iter().skip(implemented.len()) {
            // A final method here is an override, and has no slot of its own.
            for &method in interface.methods()?.iter().filter(|method| method.is_virtual() && !method.is_final()) {
                let is_required = method.is_abstract() && !self.is_abstract();
                if !is_required && method.arguments().is_empty() {
                    continue;
                }
                match self.resolve_interface_method(method) {
                    Ok(body) if body.owner().is_interface() || interface.has_variance() => {}
                    Ok(body) => {
                        self.check_inherited_constraints(body, method, "implicitly implement an interface method")?;
                    }
                    Err(error) if !is_required || is_raised_by_call(&error) => {}
                    Err(error) => return Err(error),
                }
            }
        }
        Ok(())
    }

    /// A generic method must accept all the type arguments that callers of `declaration` may give.
    fn check_inherited_constraints(self, body: Method, declaration: Method, what: &str) -> Result<()> {
        let core = self.loader().core();
        let constraints = |method: Method, parameter: Type| -> Result<Vec<Type>> {
            let context = GenericContext { method_arguments: body.arguments(), ..method.generic_context() };
            parameter.constraints()?.iter().map(|constraint| constraint.substitute(&context)).collect()
        };
        for (&own, &declared) in body.arguments().iter().zip(declaration.arguments()) {
            let (mut given_flags, mut given) = (declared.parameter_flags(), constraints(declaration, declared)?);
            given.push(core.object);
            if given_flags.contains(GenericParamFlags::VALUE_TYPE) {
                given_flags |= GenericParamFlags::DEFAULT_CONSTRUCTOR;
                given.push(core.value_type);
            }
            if !given_flags.contains(own.parameter_flags() - GenericParamFlags::ALLOW_BYREF_LIKE)
                || constraints(body, own)?.iter().any(|wanted| !given.contains(wanted))
            {
                let fault = format_args!("tried to {what} with weaker type parameter constraints");
                return Err(self.method_fault(body.name(), fault));
            }
        }
        Ok(())
    }
}

/// An ambiguous or reabstracted default implementation is a fault only when it is called.
fn is_raised_by_call(error: &LoadError) -> bool {
    matches!(error.kind(), LoadErrorKind::AmbiguousImplementation | LoadErrorKind::EntryPointNotFound)
}

/// Whether some code that may call `overridden` may not call `method` (II.10.3.3).
fn reduces_access(method: Method, overridden: Method) -> bool {
    use Access::*;
    let (assembly, home) = (method.assembly(), overridden.assembly());
    match (overridden.flags().access(), method.flags().access()) {
        (CompilerControlled, _) => assembly != home,
        (_, CompilerControlled) => true,
        (Private, _) | (_, Public) => false,
        (FamilyAndAssembly, FamilyAndAssembly | Assembly) | (Assembly, Assembly | FamilyOrAssembly) => {
            !assembly.sees_internals_of(home)
        }
        (FamilyOrAssembly, Family) => assembly == home,
        (FamilyAndAssembly | Family | FamilyOrAssembly, Family | FamilyOrAssembly) => false,
        _ => true,
    }
}

/// The signatures must be the same, except that an override of a class's method may have a narrower result.
fn can_replace(body: Method, declaration: Method) -> Result<bool> {
    let (given, wanted) =
        (Written::of(body.owner(), body.token())?, Written::of(declaration.owner(), declaration.token())?);
    if given.matches(wanted)? {
        return Ok(true);
    }
    if declaration.owner().is_interface() || !given.has_parameters_of(wanted)? {
        return Ok(false);
    }
    // The types of the parameters need not be loadable.
    let result = |method: Method| {
        let mut reader = SigReader::new(method.signature_blob().unwrap_or_default());
        reader.method_header().within(method.assembly())?;
        let context = GenericContext { method_arguments: body.arguments(), ..method.generic_context() };
        method.assembly().parse_type(&mut reader, &context)
    };
    let given = result(body)?;
    Ok(given.is_known_reference()? && given.can_cast_to(result(declaration)?)?)
}
