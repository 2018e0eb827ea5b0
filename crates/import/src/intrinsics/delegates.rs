//! The methods that the runtime gives every delegate type.

use claret_ir::{CacheKind, Callee, Helper};
use claret_types::Shape;
use claret_types::known;

use super::Expansion;
use crate::calls::Call;
use crate::item::Item;
use crate::method::Importer;
use crate::profile::{Guess, Likely};
use crate::{Error, Name, Result};

impl Importer<'_> {
    pub(super) fn delegate_method(&mut self, call: &Call) -> Result<Expansion> {
        match (call.method.name(), call.arguments) {
            ("Invoke", [_, ..]) => self.invoke_delegate(call)?,
            (".ctor", _) if !matches!(call.method.signature()?.ret.shape()?, Shape::Void) => {
                return Err(Error::Invalid("a constructor has a result"));
            }
            (".ctor", [_, _, _]) => self.bind_delegate(call)?,
            ("BeginInvoke" | "EndInvoke", _) => return Ok(Expansion::No),
            _ => return self.throw_by(&known::ThrowHelpers::ThrowPlatformNotSupportedException),
        }
        Ok(Expansion::Done)
    }

    /// Every kind of delegate is called as `_methodPtr(_target, arguments)`.
    fn invoke_delegate(&mut self, call: &Call) -> Result<()> {
        let mut field = |name| {
            let field = self.core().delegate.field(name)?;
            let place = self.field_place(call.value(0)?, field)?;
            self.load_from_field(field, place)
        };
        let (target, code) = (field("_target")?, field("_methodPtr")?.value()?);
        let arguments = Vec::from_iter([target].into_iter().chain(call.arguments[1..].iter().cloned()));
        let code = self.inline_cache(CacheKind::Delegate, Name::MethodHandle(call.method), code, code);
        let guess = |Likely { what: method, share }| Guess {
            symbol: Name::Entry(method),
            share,
            method,
            arguments: arguments.clone(),
        };
        let mut targets = if call.tail { Vec::new() } else { self.likely_targets() };
        // Another delegate's `Invoke` has no profile of its own, and would take this call's again.
        targets.retain(|target| !target.what.owner().is_delegate() || !target.what.impl_flags().is_runtime());
        let guesses = targets.into_iter().map(guess).collect();
        let result = call.method.signature()?.ret;
        self.guarded_call(code, guesses, |this| {
            this.emit_call(Callee::Indirect, Some(code), &arguments, result, call.tail)
        })
    }

    /// A delegate closed over a known method of a class needs only two stores.
    fn bind_delegate(&mut self, call: &Call) -> Result<()> {
        if let Some(&Name::Entry(method)) = self.b.name(call.value(2)?)
            && !method.is_static()
            && !method.owner().is_value_type()
            && let Some(invoke) = call.method.owner().methods_named("Invoke")?.first()
            && invoke.signature()?.params.len() == method.signature()?.params.len()
        {
            let closed = self.core_method(&known::MulticastDelegate::CtorClosed);
            return self.call_direct(closed, Vec::<Item>::from(call.arguments), false);
        }
        let mut address = |index| self.as_address(call.value(index)?);
        let arguments = [address(0)?, address(1)?, address(2)?];
        self.b.call_helper(Helper::BindDelegate, &arguments);
        Ok(())
    }
}
