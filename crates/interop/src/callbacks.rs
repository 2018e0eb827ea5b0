//! Delegates as function pointers, and function pointers as delegates.

use std::collections::VecDeque;
use std::sync::LazyLock;

use claret_corelib::delegates::bind_closed;
use claret_corelib::gc::Weak;
use claret_corelib::prelude::*;
use claret_corelib::reflection::type_by_name;
use claret_stubs::marshalling::callback_stub;
use claret_stubs::{StubKind, stub_of};
use claret_vm::{bound_native_entry, entry, native_entry};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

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
            for (_, address) in Vec::from_iter(dead) {
                self.release(address);
            }
            self.next_sweep = 2 * self.used.len() + 16;
        }
        let address = self.free.get_mut(&delegate.ty()).and_then(VecDeque::pop_front).unwrap_or_else(|| {
            let thunk = Thunk { ty: delegate.ty(), delegate: Weak::empty() };
            let address = bound_native_entry(stub, thunk.delegate.slot());
            self.by_address.insert(address, thunk);
            address
        });
        self.by_address[&address].delegate.set(cx, Some(delegate));
        self.used.insert(delegate.pinned().address(), address);
        address
    }
}

/// A C function that calls a static method.
fn static_callback(method: Method) -> Throws<usize> {
    if method.is_unmanaged_callers_only() {
        return Ok(native_entry(method));
    }
    Ok(native_entry(callback_stub(method)?))
}

/// The address of a C function that calls a static method, marshalling as a callback does.
pub fn callback_by_name(cx: &Thread, assembly: &str, class: &str, name: &str) -> Throws<usize> {
    let ty = type_by_name(cx, &format!("{class}, {assembly}"), runtime().loader.corelib(), None)?;
    match Vec::from_iter(ty.methods_named(name)?.iter().copied().filter(|method| method.is_static()))[..] {
        [] => Err(exception(&known::MissingMethodException, &format!("'{ty}' has no static method '{name}'."))),
        [method] if method.is_open() => Err(exception(&known::ArgumentException, &format!("'{method}' is generic."))),
        [method] => static_callback(method),
        _ => Err(exception(&known::AmbiguousMatchException, &format!("'{ty}.{name}' is overloaded."))),
    }
}

#[qcall("MarshalNative_GetFunctionPointerForDelegateInternal")]
fn function_pointer(cx: &Thread, delegate: ObjectOnStack) -> Throws<usize> {
    static STUBS: Interner<Type, Method> = Interner::new();
    let delegate = delegate.get().ok_or(Fault::NullReference)?;
    if known::MulticastDelegate::_invocationCount.get(delegate) == NATIVE {
        return Ok(known::Delegate::_methodPtrAux.get(delegate));
    }
    let ty = delegate.ty();
    if !ty.arguments().is_empty() {
        let message = cx.new_string("The specified Type must not be a generic type.")?;
        return Err(Thrown(
            cx.construct(known::ArgumentException::new.get(), &[message.into(), cx.new_string("delegate")?.into()])?,
        ));
    }
    let stub = match STUBS.get(&ty) {
        Some(known) => known,
        None => {
            let made = stub_of(ty, StubKind::FromNative)?;
            ty.lifetime().at_end(move || THUNKS.lock().forget(ty));
            STUBS.publish_for(ty.lifetime(), ty, made)
        }
    };
    Ok(THUNKS.lock().assign(cx, delegate, stub))
}

#[qcall("MarshalNative_GetDelegateForFunctionPointerInternal")]
fn delegate_for(cx: &Thread, function: usize, QCall(ty): QCall<TypeHandle>, result: ObjectOnStack) -> Throws<()> {
    let original = THUNKS.lock().by_address.get(&function).and_then(|thunk| thunk.delegate.get(cx));
    result.set(original);
    if original.is_none() {
        let (code, delegate) = (entry(stub_of(ty.ty(), StubKind::ToNative)?), cx.new_object(ty)?);
        bind_closed(delegate, Some(delegate), code);
        known::Delegate::_methodPtrAux.set(delegate, function);
        known::MulticastDelegate::_invocationCount.set(delegate, NATIVE);
        result.set(Some(delegate));
    }
    Ok(())
}
