//! What calling a method involves beyond its signature.

use crate::{Convention, LoadError, Method, Result, Signature, Type};

impl Method {
    /// The types whose initializers must have run before its body does: its module's, then its own type's
    /// unless that is `beforefieldinit` (ECMA-335 II.10.5.3.1).
    pub fn initialized_by_call(self) -> Result<[Option<Type>; 2]> {
        let owner = self.owner();
        let triggers = self.is_static() || self.is_constructor() || owner.is_value_type() || owner.is_interface();
        let is_precise = triggers && !owner.is_before_field_init() && !self.is_initializer() && self.source().is_none();
        Ok([Some(self.assembly().module_type()?), is_precise.then_some(owner)])
    }

    /// The value blob of its `UnsafeAccessorAttribute`, which asks the runtime for a body that reaches another member.
    pub fn unsafe_accessor(self) -> Option<&'static [u8]> {
        self.attribute("System.Runtime.CompilerServices.UnsafeAccessorAttribute")
    }

    pub fn is_unmanaged_callers_only(self) -> bool {
        self.is_static() && self.has_attribute("System.Runtime.InteropServices.UnmanagedCallersOnlyAttribute")
    }

    /// The static method that does the work of one of `String`'s constructors.
    pub fn string_factory(self) -> Result<Method> {
        for factory in self.owner().methods_named("Ctor")? {
            if factory.signature()?.params == self.signature()?.params {
                return Ok(factory);
            }
        }
        Err(LoadError::invalid_program(format!("{self} has no implementation.")))
    }
}

impl Type {
    /// The declared method with these parameter types, named without their namespaces.
    pub fn overload(self, name: &str, params: &[&str]) -> Result<Option<Method>> {
        for method in self.methods_named(name)? {
            if method.signature()?.params.iter().map(|param| param.name()).eq(params.iter().copied()) {
                return Ok(Some(method));
            }
        }
        Ok(None)
    }
}

impl Signature {
    pub fn is_vararg(&self) -> bool {
        self.convention == Convention::VarArg
    }

    pub fn is_unmanaged(&self) -> bool {
        matches!(self.convention, Convention::Unmanaged(_))
    }

    pub fn suppresses_gc_transition(&self) -> bool {
        matches!(self.convention, Convention::Unmanaged(unmanaged) if unmanaged.suppress_gc_transition)
    }
}
