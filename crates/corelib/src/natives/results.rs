//! In debug builds, checks that the objects which natives give back are of the classes that CoreLib declared.
//!
//! Nothing casts them, so one of the wrong class would otherwise go unnoticed until some program called through it.
//! A QCall takes its places for objects as untyped handles. Their classes are learnt from the generic method that
//! makes them, which is therefore a native in these builds.

use std::cell::RefCell;

use claret_abi::Ty;
use claret_vm::{NativeFn, Places, Registers};
use rustc_hash::FxHashMap;

use crate::prelude::*;

const COMPILER_SERVICES: &str = "System.Runtime.CompilerServices";

thread_local! {
    /// The class of the place behind each `ObjectHandleOnStack` that has not been passed to a native yet.
    static HANDLES: RefCell<FxHashMap<usize, Type>> = RefCell::default();
}

pub fn is_replaced(method: Method) -> bool {
    cfg!(debug_assertions) && method.name() == "Create" && is_handle(method.owner())
}

#[cfg(debug_assertions)]
#[fcall("ObjectHandleOnStack::Create")]
fn create_handle(_: &Thread, place: usize) -> usize {
    place
}

fn is_handle(ty: Type) -> bool {
    ty.is_core(COMPILER_SERVICES, "ObjectHandleOnStack")
}

/// The class of the object that an argument leads to, if the native can replace that.
fn class_behind(param: Type, address: usize) -> Option<Type> {
    if is_handle(param) {
        // A thread that is ending may have lost its table.
        HANDLES.try_with(|handles| handles.borrow_mut().remove(&address)).ok()?
    } else if param.is_core(COMPILER_SERVICES, "StringHandleOnStack") {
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

pub fn call_checked(cx: &Thread, method: Method, native: NativeFn, registers: &mut Registers) -> Throws<()> {
    let signature = method.signature()?;
    let mut places = Places::default();
    if signature.has_this {
        places.argument(Ty::I64);
    }
    // Each place, its class, and what it held. That is inverted, so that it keeps no object alive.
    let mut outputs = Vec::new();
    for &param in &signature.params {
        for part in param.shape()?.registers() {
            let address = word_at(registers.incoming(places.argument(part)) as usize);
            if is_replaced(method) {
                _ = HANDLES.try_with(|handles| handles.borrow_mut().insert(address, method.arguments()[0]));
            } else if let Some(class) = class_behind(param, address)
                && address != 0
            {
                outputs.push((address, class, !word_at(address)));
            }
        }
    }
    native(cx, registers)?;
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
