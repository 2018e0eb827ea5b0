//! What a native host asks of the class library.

use claret_types::Signature;
use claret_vm::{Interpreted, Prepared, anonymous_entry};

pub use crate::exceptions::exception;
use crate::prelude::*;
use crate::{delegates, exceptions, loading, program};

/// Makes the library ready for calls before any program runs.
pub fn start(cx: &Thread) -> Throws<()> {
    program::start_library(cx)?;
    program::run_startup_hooks(cx)
}

/// An exception's HRESULT and message.
pub fn explain(cx: &Thread, thrown: Thrown) -> (u32, String) {
    let exception = exceptions::wrapped(cx, thrown.0);
    let message =
        cx.call_virtual(known::Exception::get_Message.get(), exception, &[]).ok().and_then(|message| message.object());
    (known::Exception::_HResult.get(exception) as u32, message.map_or_else(|| exception.ty().to_string(), Obj::text))
}

/// An exception's stack trace.
pub fn trace(cx: &Thread, exception: Obj) -> String {
    let text = cx
        .call(known::Exception::get_StackTrace.get(), &[exceptions::wrapped(cx, exception).into()])
        .ok()
        .and_then(|text| text.object());
    text.map(Obj::text).unwrap_or_default()
}

/// A delegate that calls Rust code, which is dropped once the delegate has been collected.
pub fn delegate(cx: &Thread, ty: Type, make: impl FnOnce(&'static Signature) -> Box<dyn Interpreted>) -> Throws<Obj> {
    let lifetime = loading::new_lifetime(cx)?.join(ty.lifetime());
    let (target, code) = (keeper(lifetime), make(delegates::invoke_method(ty)?.signature()?));
    let delegate = cx.new_object(TypeHandle::of(ty)?)?;
    delegates::bind_closed(delegate, target, anonymous_entry(lifetime, Prepared::Interpreted(code)));
    Ok(delegate)
}
