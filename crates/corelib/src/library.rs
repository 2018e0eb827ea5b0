//! The VM's view of the class library.

use std::sync::Arc;

use claret_abi::Helper;
use claret_vm::{Domain, Frame, Implementation, Library, NativeFn, Origin, Registers, native};

use crate::loading::domains;
use crate::natives::{self, Binding};
use crate::prelude::*;
use crate::{delegates, dynamic_casts, exceptions, gc, threading};

pub struct CoreLibrary;

impl Library for CoreLibrary {
    fn implementation(&self, _: &Thread, method: Method) -> Throws<Implementation> {
        let Some(name) = claret_stubs::native_name(method) else { return Ok(Implementation::Il) };
        match natives::find(&name, version()) {
            Some(&Binding::Native { function, .. }) => Ok(Implementation::Native(function)),
            Some(Binding::Leaf(address)) => Ok(Implementation::Leaf(address())),
            None => Err(exception(&known::NotSupportedException, &format!("Claret does not implement {name}."))),
        }
    }

    fn helper(&self, helper: Helper) -> Option<NativeFn> {
        (helper == Helper::BindDelegate).then_some(native!(delegates::construct))
    }

    unsafe fn call_checked(
        &self,
        cx: &Thread,
        method: Method,
        native: NativeFn,
        registers: &mut Registers,
    ) -> Throws<()> {
        // SAFETY: the caller's promise.
        unsafe { natives::call_checked(cx, method, native, registers) }
    }

    fn claims_interface(&self, cx: &Thread, object: Obj, interface: Type, must_pass: bool) -> Throws<bool> {
        dynamic_casts::claims_interface(cx, object, interface, must_pass)
    }

    fn claimed_implementation(&self, cx: &Thread, object: Obj, interface: Type) -> Throws<Type> {
        dynamic_casts::claimed_implementation(cx, object, interface)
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

    fn report_unhandled(&self, cx: &Thread, exception: Obj) {
        exceptions::report_unhandled(cx, exception);
    }

    fn unhandled(&self, cx: &Thread, exception: Obj) -> ! {
        exceptions::unhandled(cx, exception)
    }

    fn domain_of_callback(&self, method: Method) -> Option<Arc<Domain>> {
        method.lifetime().is_collectible().then(|| domains::domain_of(method.assembly().context()))
    }

    fn finalizers_pending(&self) {
        gc::finalizers_pending();
    }

    fn thread_ending(&self, cx: &Thread) {
        threading::thread_ending(cx);
    }
}
