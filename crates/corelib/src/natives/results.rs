//! In debug builds, checks that the objects which natives give back are of the classes that CoreLib declared.
//!
//! Nothing casts them, so one of the wrong class would otherwise go unnoticed until some program called through it.
//! A QCall takes its places for objects as untyped handles. Their classes are learnt from the generic method that
//! makes them, which is therefore a native in these builds.

use std::cell::RefCell;

use claret_abi::{Places, Ty};
use claret_types::Way;
use claret_vm::{NativeFn, Registers};
use rustc_hash::FxHashMap;

use crate::prelude::*;

thread_local! {
    /// The class of the place behind each `ObjectHandleOnStack` that has not been passed to a native yet.
    static HANDLES: RefCell<FxHashMap<usize, Type>> = RefCell::default();
}

fn makes_handle(method: Method) -> bool {
    method.name() == "Create" && is_handle(method.owner())
}

#[cfg(debug_assertions)]
#[fcall("ObjectHandleOnStack::Create")]
fn create_handle(_: &Thread, place: usize) -> usize {
    place
}

fn is_handle(ty: Type) -> bool {
    ty.is(&known::ObjectHandleOnStack)
}

/// The class of the object that an argument leads to, if the native can replace that.
fn class_behind(param: Type, address: usize) -> Option<Type> {
    if is_handle(param) {
        // A thread that is ending may have lost its table.
        HANDLES.try_with(|handles| handles.borrow_mut().remove(&address)).ok()?
    } else if param.is(&known::StringHandleOnStack) {
        Some(core().string)
    } else {
        param.element().filter(|target| param.is_byref() && target.is_reference())
    }
}

/// CoreLib asks this one for a `Type[]` too, but always declares a `RuntimeType[]`.
fn is_misdeclared(method: Method) -> bool {
    method.name() == "GetMethodInstantiation"
}

fn word_at(address: usize) -> usize {
    // SAFETY: every caller gives a saved register, a stack argument, or a place that CoreLib keeps during the call.
    unsafe { (address as *const usize).read_volatile() }
}

fn check(method: Method, address: usize, declared: Type) {
    // SAFETY: the native stored it where a reference belongs.
    if let Some(object) = unsafe { Obj::from_address(address) } {
        let class = object.ty();
        assert!(class.can_cast_to(declared).unwrap_or(true), "{method} gave a {class} where a {declared} belongs");
    }
}

/// # Safety
/// As for calling the native.
pub unsafe fn call_checked(cx: &Thread, method: Method, native: NativeFn, registers: &mut Registers) -> Throws<()> {
    let signature = method.signature()?;
    let passing = signature.passing()?;
    // Each place, its class, and what it held. That is inverted, so that it keeps no object alive.
    let mut outputs = Vec::new();
    for (param, passed) in signature.arguments().zip(&passing.arguments) {
        let Way::Parts(parts) = &passed.way else { continue };
        for part in parts {
            let address = word_at(registers.incoming(part.place) as usize);
            if makes_handle(method) {
                _ = HANDLES.try_with(|handles| handles.borrow_mut().insert(address, method.arguments()[0]));
            } else if let Some(class) = class_behind(param, address)
                && address != 0
            {
                outputs.push((address, class, !word_at(address)));
            }
        }
    }
    // SAFETY: the caller's promise.
    unsafe { native(cx, registers) }?;
    for (address, class, before) in outputs {
        if word_at(address) != !before && !is_misdeclared(method) {
            check(method, word_at(address), class);
        }
    }
    if signature.ret.is_reference() {
        check(method, word_at(registers.incoming(Places::default().managed_result(Ty::I64)) as usize), signature.ret);
    }
    Ok(())
}
