//! `MethodBase.Invoke` without emitted code.

use claret_types::{ArrayMethod, MethodKind};
use claret_vm::{Caller, Entry, Word, entry};

use super::{refusal, values};
use crate::prelude::*;

/// Calls code with the method's signature, and gives the result as an object.
///
/// # Safety
/// `this` and the values at the addresses in `arguments` must match the signature.
unsafe fn call(
    cx: &Thread,
    caller: Caller,
    method: Method,
    code: Entry,
    this: Option<Word>,
    arguments: &[usize],
) -> Throws<Option<Obj>> {
    let signature = method.signature()?;
    let ty = signature.ret;
    // SAFETY: the caller's promise. The result goes to a box of its type, or to a word if that is all it takes.
    unsafe {
        if ty.is_value_type() && !ty.is_void() {
            let boxed = cx.new_object(TypeHandle::of(ty)?)?;
            cx.invoke(code, signature, this, arguments, boxed.fields(), caller)?;
            return normalized(cx, boxed);
        }
        let mut word = 0usize;
        cx.invoke(code, signature, this, arguments, &raw mut word as usize, caller)?;
        match ty.element().filter(|_| ty.is_byref()) {
            _ if ty.is_void() => Ok(None),
            Some(_) if word == 0 => Err(refusal(&known::NullReferenceException, "NullReference_InvokeNullRefReturned")),
            Some(target) => values::load(cx, target, word),
            None => values::load(cx, ty, &raw const word as usize),
        }
    }
}

/// A program never sees a box of `Nullable<T>` itself.
fn normalized(cx: &Thread, object: Obj) -> Throws<Option<Obj>> {
    match object.ty() {
        // SAFETY: a box holds a value of its type.
        ty if ty.nullable_value().is_some() => unsafe { cx.box_value(ty, object.fields()) },
        _ => Ok(Some(object)),
    }
}

/// What an instance method of `owner` takes as `this`.
fn receiver(owner: Type, object: Obj) -> Word {
    if owner.is_value_type() { object.fields().into() } else { object.into() }
}

/// # Safety
/// As for [`call`].
pub unsafe fn construct(cx: &Thread, constructor: Method, arguments: &[usize]) -> Throws<Option<Obj>> {
    // SAFETY: the caller's promise.
    unsafe { construct_as(cx, Caller::Runtime, constructor, arguments) }
}

/// # Safety
/// As for [`call`].
unsafe fn construct_as(cx: &Thread, caller: Caller, constructor: Method, arguments: &[usize]) -> Throws<Option<Obj>> {
    let owner = constructor.owner();
    // SAFETY: the caller's promise. An array's constructor takes only `int`s, and a string's factory takes what its
    // constructor does.
    unsafe {
        if constructor.kind() == MethodKind::Array(ArrayMethod::Constructor) {
            let numbers = Vec::from_iter(arguments.iter().map(|&address| (address as *const i32).read()));
            return cx.construct_array(owner, &numbers).map(Some);
        }
        if owner == core().string {
            let factory = constructor.string_factory()?;
            return call(cx, caller, factory, entry(factory), None, arguments);
        }
        let object = cx.new_object(TypeHandle::of(owner)?)?;
        call(cx, caller, constructor, entry(constructor), Some(receiver(owner, object)), arguments)?;
        normalized(cx, object)
    }
}

/// CoreLib has checked the target and the arguments. It passes the address of each value, or a byref as itself.
#[qcall("RuntimeMethodHandle_InvokeMethod")]
fn invoke(
    cx: &Thread,
    target: ObjectOnStack,
    arguments: Ptr<usize>,
    signature: ObjectOnStack,
    allocates: bool,
    result: ObjectOnStack,
) -> Throws<()> {
    let method =
        signature.get().and_then(|signature| known::Signature::_pMethod.get(signature)).ok_or(Fault::NullReference)?;
    let (owner, params) = (method.owner(), &method.signature()?.params);
    let address = |(slot, ty): (Ptr<usize>, &Type)| if ty.is_byref() { slot.address() } else { slot.get() };
    // SAFETY: CoreLib has counted the arguments.
    let arguments = Vec::from_iter(unsafe { arguments.buffer(params.len()) }.places().zip(params).map(address));
    // The caller's filters run before the callee's `finally` blocks, as they do through an emitted stub.
    let caller = Caller::Transparent;
    // SAFETY: CoreLib's checks.
    result.set(unsafe {
        if allocates {
            construct_as(cx, caller, method, &arguments)?
        } else if method.is_static() && method.is_abstract() {
            return Err(exception(&known::BadImageFormatException, "Bad IL format."));
        } else if method.is_static() {
            call(cx, caller, method, entry(method), None, &arguments)?
        } else if owner.nullable_value().is_some() {
            let copy = cx.new_object(TypeHandle::of(owner)?)?;
            values::store(cx, owner, copy.fields(), target.get())?;
            call(cx, caller, method, entry(method), Some(receiver(owner, copy)), &arguments)?
        } else {
            let target = target.get().ok_or(Fault::NullReference)?;
            call(cx, caller, method, target.override_entry(method)?, Some(target.into()), &arguments)?
        }
    });
    Ok(())
}
