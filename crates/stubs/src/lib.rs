//! The IL bodies that the runtime supplies, where metadata has none or the library's would not do.
//!
//! They are IL so that every tier runs them alike. Making one needs no running runtime, only the method's loader, and
//! none holds an address. So the saver compiles them like any other.

#![forbid(unsafe_code)]

mod accessors;
mod assembler;
mod async_calls;
pub mod awaits;
mod casts;
pub mod marshalling;
mod method_cache;
mod natives;
mod of_types;
mod prelude;
mod wrappers;

use std::sync::Arc;

use claret_metadata::{MethodImplFlags, Token};
use claret_types::{Body, LoadError, MethodKind};

pub use natives::native_name;
pub use of_types::{StubKind, invoke_method, stub_of};
use prelude::*;
pub use wrappers::{original, wrapped_by};

/// The IL to run for a method. `None` if it has none, or a native implements it.
pub fn body(method: Method) -> Result<Option<Arc<Body>>, LoadError> {
    if method.kind() != MethodKind::Metadata {
        return method.body();
    }
    if method.pinvoke().is_some() && native_name(method).is_none() {
        return marshalling::pinvoke_stub(method).map(Some);
    }
    if natives::is_replaced(method) {
        return Ok(None);
    }
    if awaits::is_surely_async(method)? {
        return awaits::entry(method).map(Some);
    }
    if matches!(method.name(), "AcquireThinLock" | "Release") && method.owner().is(&net11::ObjectHeader) {
        return wrappers::on_own_monitor(method).map(Some);
    }
    if method.owner().is(&net11::BoxedLayoutTypeMarshaler) {
        return marshalling::boxed_stub(method).map(Some);
    }
    if method.impl_flags().contains(MethodImplFlags::SYNCHRONIZED) {
        return wrappers::synchronized(method).map(Some);
    }
    if method.name() == "Abort" && method.owner().is(&known::Thread) {
        return Ok(Some(wrappers::abort_without_state(method)));
    }
    if method.name().starts_with("DetermineStrategy_") && method.owner().is(&known::MethodInvokerCommon) {
        return wrappers::once_hot(method).map(Some);
    }
    if wrappers::lists_event_sources(method) {
        return wrappers::after_default_event_sources(method).map(Some);
    }
    if method.name() == "TryCanCastTo" && method.owner().is(&known::TypeHandle) {
        return casts::from_method_cache(method).map(Some);
    }
    match method.body()? {
        None if method.impl_flags().is_runtime() => async_calls::async_call_stub(method),
        None => accessors::unsafe_accessor(method),
        body => Ok(body),
    }
}

/// Above a token's bits, which part of the method a stub is.
const ROLE_SHIFT: u32 = 28;

/// The method that a stub is made from, with 0 for its original body and else its [`awaits::Role`].
fn served_by(method: Method) -> Option<(Method, u32)> {
    wrapped_by(method)
        .map(|own| (own, 0))
        .or_else(|| awaits::whole_of(method).map(|(whole, role)| (whole, role as u32)))
}

/// With its owner and [`stub_arguments`], this names a method that the runtime made in any process: a token, or the
/// number of a [`StubKind`].
pub fn stub_number(method: Method) -> Option<u32> {
    method.source()?;
    served_by(method).map(|(own, role)| own.token().0 | role << ROLE_SHIFT).or_else(|| of_types::stub_number(method))
}

pub fn stub_arguments(method: Method) -> &'static [Type] {
    served_by(method).map_or(&[], |(own, _)| own.arguments())
}

pub fn numbered_stub(owner: Type, number: u32, arguments: &[Type]) -> Option<Method> {
    of_types::numbered_stub(owner, number).or_else(|| {
        let own = owner.method_by_token(Token(number % (1 << ROLE_SHIFT))).ok()?.instantiate(arguments).ok()?;
        let role = [awaits::Role::Resumable, awaits::Role::Resumer, awaits::Role::Dispatcher]
            .into_iter()
            .find(|&role| role as u32 == number >> ROLE_SHIFT);
        role.map_or_else(|| original(own), |role| awaits::part(own, role)).ok()
    })
}

/// Whether a method only serves another, and so is left out of stack traces.
pub fn is_hidden(method: Method) -> bool {
    wrappers::wrapped_by(method).is_some()
        || Stub::made(method)
        || awaits::is_hidden(method)
        || method.impl_flags().contains(MethodImplFlags::RUNTIME)
}
