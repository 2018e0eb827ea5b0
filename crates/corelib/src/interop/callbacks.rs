//! Delegates as function pointers, and function pointers as delegates.

use std::sync::LazyLock;

use claret_metadata::il::op;
use claret_types::{Convention, Signature};
use claret_vm::{entry, native_entry};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::plan::Plan;
use super::stubs::{from_native, or_throwing, to_native};
use crate::delegates::{INVOCATION_COUNT, METHOD_PTR_AUX, bind_closed, invoke_method};
use crate::gc::Weak;
use crate::prelude::*;

/// The invocation count of a delegate that calls native code.
const NATIVE: isize = -1;

/// A C function that calls whichever delegate of its type its handle holds.
struct Thunk {
    ty: Type,
    delegate: Weak,
}

/// A thunk lasts as long as its type. One whose delegate has died serves the next delegate of that type.
#[derive(Default)]
struct Thunks {
    by_address: FxHashMap<usize, Thunk>,
    /// From a delegate's address to its thunk's. The delegate may have died.
    used: FxHashMap<usize, usize>,
    free: FxHashMap<Type, Vec<usize>>,
    /// The size of `used` at which it is next searched for the dead.
    next_sweep: usize,
}

static THUNKS: LazyLock<Mutex<Thunks>> = LazyLock::new(Mutex::default);

impl Thunks {
    fn release(&mut self, address: usize) {
        self.free.entry(self.by_address[&address].ty).or_default().push(address);
    }

    fn forget(&mut self, ty: Type) {
        if self.free.remove(&ty).is_some() {
            self.by_address.retain(|_, thunk| thunk.ty != ty);
            self.used.retain(|_, address| self.by_address.contains_key(address));
        }
    }

    /// The delegate's thunk, if it has one or one is free.
    fn assign(&mut self, cx: &Thread, delegate: Obj) -> Option<usize> {
        if let Some(&address) = self.used.get(&delegate.address()) {
            if self.by_address[&address].delegate.get(cx).is_some() {
                return Some(address);
            }
            self.used.remove(&delegate.address());
            self.release(address);
        }
        if self.used.len() >= self.next_sweep {
            let dead = self.used.extract_if(|_, address| self.by_address[address].delegate.get(cx).is_none());
            Vec::from_iter(dead).into_iter().for_each(|(_, address)| self.release(address));
            self.next_sweep = 2 * self.used.len() + 16;
        }
        let address = self.free.get_mut(&delegate.ty())?.pop()?;
        self.by_address[&address].delegate.set(cx, Some(delegate));
        self.used.insert(delegate.address(), address);
        Some(address)
    }
}

fn new_thunk(ty: Type) -> Throws<(usize, Thunk)> {
    let (invoke, delegate) = (invoke_method(ty)?, Weak::empty());
    let plan = Plan::for_delegate(invoke)?;
    let stub = from_native(&plan, invoke, |stub| stub.ldc_address(delegate.slot()).op(op::LDIND_REF))?;
    let signature = Signature { convention: Convention::Managed, ..plan.native_signature()? };
    Ok((native_entry(stub.into_method(ty, "Callback", signature)), Thunk { ty, delegate }))
}

/// A C function that calls a static method.
pub fn static_callback(method: Method) -> Throws<usize> {
    if method.is_unmanaged_callers_only() {
        return Ok(native_entry(method));
    }
    let plan = Plan::for_delegate(method)?;
    let signature = Signature { convention: Convention::Managed, ..plan.native_signature()? };
    Ok(native_entry(from_native(&plan, method, |stub| stub)?.into_method(method.owner(), "Callback", signature)))
}

/// The delegate that a method calls, if it is one of these thunks.
pub fn delegate_behind(cx: &Thread, method: Method) -> Option<Obj> {
    let address = method.source().map(|_| native_entry(method))?;
    THUNKS.lock().by_address.get(&address)?.delegate.get(cx)
}

#[qcall("MarshalNative_GetFunctionPointerForDelegateInternal")]
fn function_pointer(cx: &Thread, delegate: ObjectOnStack) -> Throws<usize> {
    let delegate = delegate.get().ok_or(Fault::NullReference)?;
    if INVOCATION_COUNT.get(delegate) == NATIVE {
        return Ok(METHOD_PTR_AUX.get(delegate));
    }
    if !delegate.ty().arguments().is_empty() {
        return Err(resource_exception("System.ArgumentException", "Argument_NeedNonGenericType", &[]));
    }
    loop {
        if let Some(address) = THUNKS.lock().assign(cx, delegate) {
            return Ok(address);
        }
        let (address, thunk) = new_thunk(delegate.ty())?;
        let (mut thunks, ty) = (THUNKS.lock(), thunk.ty);
        ty.lifetime().at_end(move || THUNKS.lock().forget(ty));
        thunks.by_address.insert(address, thunk);
        thunks.release(address);
    }
}

/// The code of this type's delegates that call native functions.
fn caller(ty: Type) -> Throws<usize> {
    static CALLERS: Interner<Type, usize> = Interner::new();
    if let Some(known) = CALLERS.get(&ty) {
        return Ok(known);
    }
    let invoke = invoke_method(ty)?;
    let stub = Plan::for_delegate(invoke)
        .and_then(|plan| to_native(&plan, 1, |stub| stub.ldarg(0).field(op::LDFLD, METHOD_PTR_AUX.field())));
    let code = entry(or_throwing(stub)?.into_method(ty, "Invoke", invoke.signature()?.clone()));
    Ok(CALLERS.publish_for(ty.lifetime(), ty, code))
}

#[qcall("MarshalNative_GetDelegateForFunctionPointerInternal")]
fn delegate_for(cx: &Thread, function: usize, QCall(ty): QCall<TypeHandle>, result: ObjectOnStack) -> Throws<()> {
    let original = THUNKS.lock().by_address.get(&function).and_then(|thunk| thunk.delegate.get(cx));
    result.set(original);
    if original.is_none() {
        let (code, delegate) = (caller(ty.ty())?, cx.new_object(ty)?);
        bind_closed(delegate, Some(delegate), code);
        METHOD_PTR_AUX.set(delegate, function);
        INVOCATION_COUNT.set(delegate, NATIVE);
        result.set(Some(delegate));
    }
    Ok(())
}
