//! `System.Delegate`. Every kind of delegate is invoked as `_methodPtr(_target, arguments)`.
//!
//! | Kind | `_target` | `_methodPtr` | `_methodPtrAux` |
//! |---|---|---|---|
//! | Closed | The first argument | The method | 0 |
//! | Open | The delegate | A stub that drops it | The method, or its dispatch entry |
//! | Multicast | The delegate | A stub that calls the list | The handle of `Invoke` |

use claret_stubs::{StubKind, stub_of};
use claret_vm::{Entry, Fact, dispatch_entry, entry, method_of_entry, virtual_entry};

use crate::method_object;
use crate::prelude::*;

pub fn invoke_method(delegate_type: Type) -> Throws<Method> {
    static INVOKE: Fact<Method> = Fact::new();
    INVOKE.about(delegate_type, || Ok(claret_stubs::invoke_method(delegate_type)?))
}

fn stub(delegate_type: Type, kind: StubKind) -> Throws<Entry> {
    Ok(entry(stub_of(delegate_type, kind)?))
}

pub fn bind_closed(delegate: Obj, target: Option<Obj>, code: Entry) {
    known::Delegate::_target.set(delegate, target);
    known::Delegate::_methodPtr.set(delegate, code.address());
}

/// Where a delegate leads.
#[derive(Clone, Copy)]
struct Route {
    code: Entry,
    /// What the stub of an open delegate calls.
    open: Option<Entry>,
}

impl Route {
    fn closed(code: Entry) -> Route {
        Route { code, open: None }
    }

    fn open(delegate_type: Type, method: Method) -> Throws<Route> {
        let (kind, code) = match method.is_virtual() && !method.is_static() && !method.owner().is_value_type() {
            true => (StubKind::OpenVirtual, dispatch_entry(method)),
            false => (StubKind::Open, entry(method)),
        };
        Ok(Route { code: stub(delegate_type, kind)?, open: Some(code) })
    }

    fn apply(self, delegate: Obj, target: Option<Obj>) {
        bind_closed(delegate, if self.open.is_some() { Some(delegate) } else { target }, self.code);
        known::Delegate::_methodPtrAux.set(delegate, self.open.map_or(0, Entry::address));
    }

    /// As a `BindToMethodDetails`, which CoreLib applies.
    fn details(self) -> Details {
        [self.open.is_some().into(), self.code.address(), self.open.map_or(0, Entry::address), 0, 0]
    }
}

type Details = [usize; 5];

/// Whether the delegate supplies all of the method's arguments, so that it needs no target.
fn is_open(delegate_type: Type, method: Method) -> Throws<bool> {
    let arguments = method.signature()?.params.len() + usize::from(!method.is_static());
    Ok(invoke_method(delegate_type)?.signature()?.params.len() == arguments)
}

/// A delegate's constructor.
pub fn construct(_: &Thread, delegate: Obj, target: Option<Obj>, code: usize) -> Throws<()> {
    route_to_code(delegate.ty(), target.is_some(), code).map(|route| route.apply(delegate, target))
}

fn route_to_code(delegate_type: Type, has_target: bool, code: usize) -> Throws<Route> {
    if code == 0 {
        return Err(resource_exception(&known::ArgumentNullException, "ArgumentNull_Generic", &[]));
    }
    let Some(method) = method_of_entry(code) else {
        return Err(resource_exception(&known::ArgumentException, "Arg_DlgtTargMeth", &[]));
    };
    if method.is_unmanaged_callers_only() {
        return Err(resource_exception(&known::NotSupportedException, "NotSupported_UnmanagedCallersOnlyTarget", &[]));
    }
    if is_open(delegate_type, method)? {
        return Route::open(delegate_type, method);
    }
    if !has_target && !method.is_static() {
        return Err(resource_exception(&known::ArgumentException, "Arg_DlgtNullInst", &[]));
    }
    Ok(Route::closed(virtual_entry(method)))
}

#[qcall("Delegate_Construct@11")]
fn construction_details(
    _: &Thread,
    delegate_type: Type,
    target_type: usize,
    code: usize,
    details: Ptr<Details>,
) -> Throws<()> {
    route_to_code(delegate_type, target_type != 0, code).map(|route| details.set(route.details()))
}

#[qcall("Delegate_Construct@10")]
fn construct_by_handle(cx: &Thread, delegate: ObjectOnStack, target: ObjectOnStack, code: usize) -> Throws<()> {
    construct(cx, delegate.get().ok_or(Fault::NullReference)?, target.get(), code)
}

bitflags::bitflags! {
    /// `System.DelegateBindingFlags`.
    #[derive(Clone, Copy)]
    struct Binding: i32 {
        const STATIC_ONLY = 0x01;
        const INSTANCE_ONLY = 0x02;
        const OPEN_ONLY = 0x04;
        const CLOSED_ONLY = 0x08;
        const NEVER_CLOSE_OVER_NULL = 0x10;
        const CASELESS = 0x20;
        const RELAXED = 0x40;
    }
}

/// Whether a value of one type may be passed, as it is, for the other.
fn is_assignable(from: Type, to: Type, flags: Binding) -> Throws<bool> {
    if from == to || !flags.contains(Binding::RELAXED) {
        return Ok(from == to);
    }
    if from.is_reference() && to.is_reference() {
        return Ok(from.can_cast_to(to)?);
    }
    Ok((from.is_enum() || to.is_enum()) && from.primitive() == to.primitive())
}

fn is_compatible(delegate_type: Type, target: Option<Obj>, method: Method, flags: Binding) -> Throws<bool> {
    let (invoke, signature, owner) = (invoke_method(delegate_type)?.signature()?, method.signature()?, method.owner());
    let open = is_open(delegate_type, method)?;
    let this = (!method.is_static()).then(|| if open && owner.is_value_type() { owner.byref() } else { owner });
    let wanted = Vec::from_iter(this.into_iter().chain(signature.params.iter().copied()));
    let excluded = if method.is_static() { Binding::INSTANCE_ONLY } else { Binding::STATIC_ONLY }
        | if open { Binding::CLOSED_ONLY } else { Binding::OPEN_ONLY };
    if flags.intersects(excluded) || method.is_open() || !open && wanted.len() != invoke.params.len() + 1 {
        return Ok(false);
    }
    let target_fits = match target {
        _ if open => target.is_none(),
        _ if method.is_static() && !wanted[0].is_reference() => false,
        // An inherited method takes the target as it is, however exactly the parameters must match.
        Some(target) if !method.is_static() || flags.contains(Binding::RELAXED) => {
            // A box holds no `Nullable<T>` for its methods to work on.
            wanted[0].nullable_value().is_none() && target.is_instance(TypeHandle::of(wanted[0])?)?
        }
        Some(target) => target.ty() == wanted[0],
        None => !flags.contains(Binding::NEVER_CLOSE_OVER_NULL),
    };
    for (&given, &wanted) in invoke.params.iter().zip(&wanted[usize::from(!open)..]) {
        if !is_assignable(given, wanted, flags)? {
            return Ok(false);
        }
    }
    Ok(target_fits && is_assignable(signature.ret, invoke.ret, flags)?)
}

fn route_to(delegate_type: Type, target: Option<Obj>, method: Method, flags: Binding) -> Throws<Option<Route>> {
    if !is_compatible(delegate_type, target, method, flags)? {
        return Ok(None);
    }
    Ok(Some(match target {
        _ if is_open(delegate_type, method)? => Route::open(delegate_type, method)?,
        Some(receiver) if !method.is_static() => Route::closed(receiver.override_entry(method)?),
        _ => Route::closed(virtual_entry(method)),
    }))
}

fn route_to_name(
    delegate_type: Type,
    target: Option<Obj>,
    owner: Type,
    name: Terminated<u8>,
    flags: Binding,
) -> Throws<Option<Route>> {
    let name = name.units().unwrap_or_default();
    let is_named = |method: &&Method| match flags.contains(Binding::CASELESS) {
        true => method.name().as_bytes().eq_ignore_ascii_case(&name),
        false => method.name().as_bytes() == name,
    };
    for class in std::iter::successors(Some(owner), |class| class.parent().ok()?) {
        for &method in class.methods()?.iter().chain(&class.added_methods()?).rev().filter(is_named) {
            if let Some(route) = route_to(delegate_type, target, method, flags)? {
                return Ok(Some(route));
            }
        }
    }
    Ok(None)
}

#[qcall("Delegate_BindToMethodInfo@10")]
fn bind_to_method(
    _: &Thread,
    delegate: ObjectOnStack,
    target: ObjectOnStack,
    method: Method,
    _owner: QCall<Option<TypeHandle>>,
    flags: i32,
) -> Throws<bool> {
    let delegate = delegate.get().ok_or(Fault::NullReference)?;
    let route = route_to(delegate.ty(), target.get(), method, Binding::from_bits_retain(flags))?;
    Ok(route.inspect(|route| route.apply(delegate, target.get())).is_some())
}

#[qcall("Delegate_BindToMethodInfo@11")]
#[expect(clippy::too_many_arguments, reason = "CoreLib declares them")]
fn method_details(
    _: &Thread,
    delegate_type: Type,
    _target_type: usize,
    method: Method,
    _owner: QCall<Option<TypeHandle>>,
    flags: i32,
    target: ObjectOnStack,
    details: Ptr<Details>,
) -> Throws<bool> {
    let route = route_to(delegate_type, target.get(), method, Binding::from_bits_retain(flags))?;
    Ok(route.inspect(|route| details.set(route.details())).is_some())
}

#[qcall("Delegate_BindToMethodName@10")]
fn bind_to_name(
    _: &Thread,
    delegate: ObjectOnStack,
    target: ObjectOnStack,
    QCall(owner): QCall<Type>,
    name: Terminated<u8>,
    flags: i32,
) -> Throws<bool> {
    let delegate = delegate.get().ok_or(Fault::NullReference)?;
    let route = route_to_name(delegate.ty(), target.get(), owner, name, Binding::from_bits_retain(flags))?;
    Ok(route.inspect(|route| route.apply(delegate, target.get())).is_some())
}

#[qcall("Delegate_BindToMethodName@11")]
#[expect(clippy::too_many_arguments, reason = "CoreLib declares them")]
fn name_details(
    _: &Thread,
    delegate_type: Type,
    _target_type: usize,
    QCall(owner): QCall<Type>,
    name: Terminated<u8>,
    flags: i32,
    target: ObjectOnStack,
    details: Ptr<Details>,
) -> Throws<bool> {
    let route = route_to_name(delegate_type, target.get(), owner, name, Binding::from_bits_retain(flags))?;
    Ok(route.inspect(|route| details.set(route.details())).is_some())
}

/// The method that a delegate calls; `Invoke` itself for one that calls native code.
pub fn method_of(delegate: Obj) -> Throws<Method> {
    let code = Some(known::Delegate::_methodPtrAux.get(delegate))
        .filter(|&aux| aux != 0)
        .unwrap_or(known::Delegate::_methodPtr.get(delegate));
    let method = method_of_entry(code).filter(|_| known::MulticastDelegate::_invocationCount.get(delegate) != -1);
    method.map_or_else(|| invoke_method(delegate.ty()), Ok)
}

#[qcall("Delegate_FindMethodHandle")]
fn find_method(cx: &Thread, delegate: ObjectOnStack, result: ObjectOnStack) -> Throws<()> {
    result.set(Some(method_object(cx, method_of(delegate.get().ok_or(Fault::NullReference)?)?)?));
    Ok(())
}

#[qcall("Delegate_GetMethodDesc@11")]
fn method_handle(_: &Thread, delegate: ObjectOnStack) -> Throws<Method> {
    method_of(delegate.get().ok_or(Fault::NullReference)?)
}

#[qcall("Delegate_CreateMethodInfo@11")]
fn method_info(cx: &Thread, method: Method, result: ObjectOnStack) -> Throws<()> {
    method_object(cx, method).map(|object| result.set(Some(object)))
}

#[qcall("Delegate_InternalEqualMethodHandles")]
fn have_one_method(_: &Thread, left: ObjectOnStack, right: ObjectOnStack) -> Throws<bool> {
    Ok(left.get().map(method_of).transpose()? == right.get().map(method_of).transpose()?)
}

#[fcall("Delegate::GetMulticastInvoke", "Delegate_GetMulticastInvokeSlow")]
fn multicast_entry(_: &Thread, delegate_type: Type) -> Throws<Entry> {
    static MULTICAST: Fact<Entry> = Fact::new();
    MULTICAST.about(delegate_type, || stub(delegate_type, StubKind::Multicast))
}

#[fcall("Delegate::GetInvokeMethod")]
fn invoke_handle(_: &Thread, delegate_type: Type) -> Throws<Method> {
    invoke_method(delegate_type)
}
