//! Asks at once the questions about a definition that are otherwise answered as they come up.

use crate::matching::Written;
use crate::{LoadErrorKind, Method, Result, Type};

impl Type {
    /// Finds the faults that would stop a type from being used, so that whoever built it hears of them.
    pub(crate) fn validate(self) -> Result<()> {
        for inherited in self.parent()?.iter().chain(self.interfaces()?) {
            inherited.check_constraints()?;
        }
        if !self.is_open() && !self.is_interface() {
            self.layout()?;
        }
        self.methods()?.iter().try_for_each(|&method| self.validate_method(method))?;
        self.validate_overrides()?;
        let slots = self.slot_count()?;
        if self.is_abstract() || self.is_interface() {
            return Ok(());
        }
        for slot in 0..slots {
            let method = self.slot_method(slot)?;
            if method.is_abstract() {
                return Err(self.unimplemented(method));
            }
        }
        for interface in self.interfaces()? {
            for &method in interface.methods()?.iter().filter(|method| method.is_abstract()) {
                match self.resolve_interface_method(method) {
                    // An ambiguous or reabstracted default is an error only when it is called.
                    Err(error) if matches!(error.kind(), LoadErrorKind::TypeLoad { .. }) => return Err(error),
                    _ => {}
                }
            }
        }
        Ok(())
    }

    fn validate_method(self, method: Method) -> Result<()> {
        if method.is_abstract() && !method.is_virtual() {
            return Err(self.error("Non-virtual abstract method.".into()));
        }
        if method.is_virtual() && method.is_static() && !self.is_interface() {
            return Err(self.error("Method cannot be both static and virtual.".into()));
        }
        Ok(())
    }

    fn validate_overrides(self) -> Result<()> {
        let covariant = "System.Runtime.CompilerServices.PreserveBaseOverridesAttribute";
        for row in self.overrides()? {
            let (declaration, body) = (row.declaration(self)?, row.body(self)?);
            let overridden = declaration.owner();
            if !self.ancestors()?.contains(&overridden) && !self.interfaces()?.contains(&overridden) {
                return Err(self.invalid(format_args!("it overrides '{declaration}', which it does not inherit")));
            }
            if !declaration.is_virtual() || !body.is_virtual() && !body.is_static() {
                return Err(self.invalid(format_args!("'{body}' and the method that it overrides must be virtual")));
            }
            let written = |method: Method| Written::of(method.owner(), method.token());
            let is_covariant = || -> Result<bool> {
                let (wanted, given) = (declaration.signature()?, body.signature()?);
                Ok(!declaration.owner().is_interface()
                    && wanted.params.len() == given.params.len()
                    && (body.has_attribute(covariant)
                        || wanted.params == given.params
                            && given.ret.is_reference()
                            && given.ret.can_cast_to(wanted.ret)?))
            };
            if !written(body)?.matches(written(declaration)?)? && !is_covariant()? {
                let (name, assembly) = (self.plain_name(), self.assembly());
                return Err(self.error(format!(
                    "Signature of the body and declaration in a method implementation do not match.  Type: '{name}'.  Assembly: '{assembly}'."
                )));
            }
        }
        Ok(())
    }
}
