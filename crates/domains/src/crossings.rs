//! The VM's view of this crate.

use std::sync::Arc;

use claret_abi::Helper;
use claret_corelib::prelude::*;
use claret_vm::{Crossings, Domain, Interpreted, NativeFn, Registers, native};

use crate::{copy, proxies, redirect};

pub struct DomainCrossings;

impl Crossings for DomainCrossings {
    fn redirector(&self, method: Method) -> Throws<Option<Box<dyn Interpreted>>> {
        Ok(redirect::redirector(method)?)
    }

    fn helper(&self, helper: Helper) -> Option<NativeFn> {
        (helper == Helper::RemoteField).then_some(native!(proxies::remote_field))
    }

    fn remote_call(&self, cx: &Thread, method: Method, registers: &mut Registers) -> Throws<()> {
        proxies::remote_call(cx, method, registers)
    }

    fn load_field(&self, cx: &Thread, proxy: Obj, field: Field) -> Throws<()> {
        proxies::load_remote_field(cx, proxy, field)
    }

    unsafe fn store_field(&self, cx: &Thread, proxy: Obj, field: Field, value: usize) -> Throws<()> {
        // SAFETY: the caller's promise.
        unsafe { proxies::store_remote_field(cx, proxy, field, value) }
    }

    fn copy_exception(&self, cx: &Thread, source: &Arc<Domain>, exception: Obj) -> Thrown {
        copy::copy_exception(cx, source, exception)
    }
}
