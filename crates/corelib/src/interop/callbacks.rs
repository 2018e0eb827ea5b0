//! Delegates as function pointers, and function pointers as delegates.

use std::collections::VecDeque;
use std::sync::LazyLock;

use claret_metadata::il::op;
use claret_types::{Convention, Signature};
use claret_vm::{bound_native_entry, entry, native_entry};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::emitter::static_signature;
use super::marshaller::Refusal;
use super::plan::Plan;
use super::reverse_stubs::from_native;
use super::stubs::{or_throwing, to_native};
use crate::delegates::{INVOCATION_COUNT, METHOD_PTR_AUX, bind_closed, invoke_method};
use crate::gc::Weak;
use crate::prelude::*;

/// The invocation count of a delegate that calls native code.
const NATIVE: isize = -1;

/// A C function that calls its type's one stub on whichever delegate its handle holds.
struct Thunk {
    ty: Type,
    delegate: Weak,
}

/// A thunk lasts as long as its type. One whose delegate has died serves a later delegate of that type.
#[derive(Default)]
struct Thunks {
    by_address: FxHashMap<usize, Thunk>,
    /// From a delegate's address to its thunk's. The delegate may have died.
    used: FxHashMap<usize, usize>,
    /// Oldest first, so that a call through a stale pointer is reported for as long as possible.
    free: FxHashMap<Type, VecDeque<usize>>,
    /// The size of `used` at which it is next searched for the dead.
    next_sweep: usize,
}

static THUNKS: LazyLock<Mutex<Thunks>> = LazyLock::new(Mutex::default);

impl Thunks {
    fn release(&mut self, address: usize) {
        self.free.entry(self.by_address[&address].ty).or_default().push_back(address);
    }

    fn forget(&mut self, ty: Type) {
        self.free.remove(&ty);
        self.by_address.retain(|_, thunk| thunk.ty != ty);
        self.used.retain(|_, address| self.by_address.contains_key(address));
    }

    /// The delegate's thunk. `stub` is its type's.
    fn assign(&mut self, cx: &Thread, delegate: Obj, stub: Method) -> usize {
        if let Some(&address) = self.used.get(&delegate.address()) {
            if self.by_address[&address].delegate.get(cx).is_some() {
                return address;
            }
            self.used.remove(&delegate.address());
            self.release(address);
        }
        if self.used.len() >= self.next_sweep {
            let dead = self.used.extract_if(|_, address| self.by_address[address].delegate.get(cx).is_none());
            Vec::from_iter(dead).into_iter().for_each(|(_, address)| self.release(address));
            self.next_sweep = 2 * self.used.len() + 16;
        }
        let address = self.free.get_mut(&delegate.ty()).and_then(VecDeque::pop_front).unwrap_or_else(|| {
            let thunk = Thunk { ty: delegate.ty(), delegate: Weak::empty() };
            let address = bound_native_entry(stub, thunk.delegate.slot());
            self.by_address.insert(address, thunk);
            address
        });
        self.by_address[&address].delegate.set(cx, Some(delegate));
        self.used.insert(delegate.address(), address);
        address
    }
}

/// The method that takes a call from C for `target`. As on .NET, what cannot be marshalled fails only when it is called.
fn callback_stub(target: Method) -> Throws<Method> {
    let make = || {
        let plan = Plan::for_delegate(target)?;
        Ok::<_, Refusal>((from_native(&plan, target)?, plan.native_signature()?))
    };
    let (stub, signature) = match make() {
        Ok(made) => made,
        Err(refusal) => (or_throwing(Err(refusal))?, static_signature(&[])),
    };
    let signature = Signature { has_this: !target.is_static(), convention: Convention::Managed, ..signature };
    Ok(stub.into_method(target.owner(), "Callback", signature))
}

/// A C function that calls a static method.
pub fn static_callback(method: Method) -> Throws<usize> {
    if method.is_unmanaged_callers_only() {
        return Ok(native_entry(method));
    }
    callback_stub(method).map(native_entry)
}

#[qcall("MarshalNative_GetFunctionPointerForDelegateInternal")]
fn function_pointer(cx: &Thread, delegate: ObjectOnStack) -> Throws<usize> {
    static STUBS: Interner<Type, Method> = Interner::new();
    let delegate = delegate.get().ok_or(Fault::NullReference)?;
    if INVOCATION_COUNT.get(delegate) == NATIVE {
        return Ok(METHOD_PTR_AUX.get(delegate));
    }
    let ty = delegate.ty();
    if !ty.arguments().is_empty() {
        static NEW: CoreMethod = CoreMethod::new("System.ArgumentException", ".ctor", &["String", "String"]);
        let message = cx.new_string("The specified Type must not be a generic type.")?;
        return Err(Thrown(cx.construct(NEW.get(), &[message.into(), cx.new_string("delegate")?.into()])?));
    }
    let stub = match STUBS.get(&ty) {
        Some(known) => known,
        None => {
            let made = callback_stub(invoke_method(ty)?)?;
            ty.lifetime().at_end(move || THUNKS.lock().forget(ty));
            STUBS.publish_for(ty.lifetime(), ty, made)
        }
    };
    Ok(THUNKS.lock().assign(cx, delegate, stub))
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
