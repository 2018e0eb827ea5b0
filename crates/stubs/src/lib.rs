//! The IL bodies that the runtime supplies, where metadata has none or the library's would not do.
//!
//! They are IL so that every tier runs them alike. Making one needs no running runtime, only the method's loader, and
//! none holds an address. So the saver compiles them like any other.

#![forbid(unsafe_code)]

mod accessors;
mod assembler;
mod async_calls;
mod casts;
pub mod marshalling;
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

/// With its owner, this names a method that the runtime made in any process: a token, or the number of a [`StubKind`].
pub fn stub_number(method: Method) -> Option<u32> {
    method.source()?;
    match wrappers::wrapped_by(method) {
        Some(own) => own.arguments().is_empty().then(|| own.token().0),
        None => of_types::stub_number(method),
    }
}

pub fn numbered_stub(owner: Type, number: u32) -> Option<Method> {
    of_types::numbered_stub(owner, number).or_else(|| original(owner.method_by_token(Token(number)).ok()?).ok())
}

/// Whether a method only serves another, and so is left out of stack traces.
pub fn is_hidden(method: Method) -> bool {
    wrappers::wrapped_by(method).is_some()
        || Stub::made(method)
        || method.impl_flags().contains(MethodImplFlags::RUNTIME)
}
