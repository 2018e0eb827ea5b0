//! The VM's view of the class library.

use claret_abi::Helper;
use claret_vm::{Frame, Implementation, Library, NativeFn, Origin, native};

use crate::natives::{self, Binding};
use crate::prelude::*;
use crate::{delegates, exceptions, gc, threading};

pub struct CoreLibrary;

impl Library for CoreLibrary {
    fn implementation(&self, _: &Thread, method: Method) -> Throws<Implementation> {
        let Some(name) = natives::name_of(method) else { return Ok(Implementation::Il) };
        match natives::find(&name) {
            Some(&Binding::Native { function, .. }) => Ok(Implementation::Native(function)),
            Some(Binding::Leaf(address)) => Ok(Implementation::Leaf(address())),
            None => Err(exception("System.NotSupportedException", &format!("Claret does not implement {name}."))),
        }
    }

    fn helper(&self, helper: Helper) -> Option<NativeFn> {
        (helper == Helper::BindDelegate).then_some(native!(delegates::construct))
    }

    fn exception(&self, cx: &Thread, fault: Fault) -> Thrown {
        exceptions::for_fault(cx, fault)
    }

    fn throwing(&self, cx: &Thread, exception: Obj, origin: Origin, frames: &[Frame]) {
        exceptions::throwing(cx, exception, origin, frames);
    }

    fn extend_trace(&self, cx: &Thread, exception: Obj, frames: &[Frame]) {
        exceptions::trace::extend(cx, exception, frames);
    }

    fn exception_for(&self, cx: &Thread, exception: Obj, method: Method) -> Obj {
        exceptions::as_seen_by(cx, exception, method.assembly())
    }

    fn unhandled(&self, cx: &Thread, exception: Obj) -> ! {
        exceptions::unhandled(cx, exception)
    }

    fn finalizers_pending(&self) {
        gc::finalizers_pending();
    }

    fn thread_ending(&self, cx: &Thread) {
        threading::thread_ending(cx);
    }
}
