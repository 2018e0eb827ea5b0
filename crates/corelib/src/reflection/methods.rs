//! `RuntimeMethodHandle`: what a method is, its instantiations and its code.

use claret_types::MethodKind;
use claret_vm::{entry, native_entry, virtual_entry};

use super::{give_arguments, method_of, refusal, types_at};
use crate::method_object;
use crate::mirrors::type_of;
use crate::prelude::*;

#[leaf("RuntimeMethodHandle::GetAttributes")]
extern "C" fn attributes(method: Method) -> u32 {
    method.flags().bits().into()
}

#[fcall("RuntimeMethodHandle::GetImplAttributes")]
fn impl_attributes(cx: &Thread, info: Obj) -> Throws<u32> {
    let method = method_of(cx, info)?;
    Ok(if method.kind() == MethodKind::Metadata { method.impl_flags().bits().into() } else { 0 })
}

#[fcall("RuntimeMethodHandle::GetMethodTable")]
fn owner(_: &Thread, method: Method) -> Type {
    method.owner()
}

#[leaf("RuntimeMethodHandle::GetMethodDef")]
extern "C" fn token(method: Method) -> u32 {
    method.token().0
}

#[leaf("RuntimeMethodHandle::IsConstructor")]
extern "C" fn is_constructor(method: Method) -> i32 {
    (method.is_constructor() || method.is_initializer()).into()
}

#[leaf("RuntimeMethodHandle::IsDynamicMethod")]
extern "C" fn is_dynamic(method: Method) -> i32 {
    (method.kind() == MethodKind::Synthetic).into()
}

/// Whether only an async method may call it, so that reflection cannot.
#[fcall("RuntimeMethodHandle::IsAsyncMethod@11")]
fn is_async_helper(_: &Thread, method: Method) -> bool {
    claret_stubs::awaits::is_helper(method)
}

#[qcall("RuntimeMethodHandle_GetIsCollectible", "RuntimeMethodHandle::IsCollectible@11")]
fn is_collectible(_: &Thread, method: Method) -> bool {
    method.lifetime().is_collectible()
}

#[leaf("RuntimeMethodHandle::HasMethodInstantiation")]
extern "C" fn is_generic(method: Method) -> i32 {
    (method.generic_count() > 0).into()
}

#[leaf("RuntimeMethodHandle::GetGenericParameterCount")]
extern "C" fn generic_count(method: Method) -> u32 {
    method.generic_count() as u32
}

#[leaf("RuntimeMethodHandle::IsGenericMethodDefinition")]
extern "C" fn is_generic_definition(method: Method) -> i32 {
    (method.generic_count() > 0 && method == method.uninstantiated()).into()
}

#[fcall("RuntimeMethodHandle::IsTypicalMethodDefinition")]
fn is_typical(cx: &Thread, info: Obj) -> Throws<bool> {
    method_of(cx, info).map(|method| method == method.definition())
}

#[qcall("RuntimeMethodHandle_GetTypicalMethodDefinition")]
fn typical(cx: &Thread, method: Method, result: ObjectOnStack) -> Throws<()> {
    result.set(Some(method_object(cx, method.definition())?));
    Ok(())
}

/// `result` starts as the method's own object.
#[qcall("RuntimeMethodHandle_StripMethodInstantiation")]
fn uninstantiated(cx: &Thread, method: Method, result: ObjectOnStack) -> Throws<()> {
    if method != method.uninstantiated() {
        result.set(Some(method_object(cx, method.uninstantiated())?));
    }
    Ok(())
}

#[qcall("RuntimeMethodHandle_GetMethodInstantiation")]
fn arguments(cx: &Thread, method: Method, result: ObjectOnStack, as_runtime_types: bool) -> Throws<()> {
    give_arguments(cx, result, method.arguments(), as_runtime_types)
}

/// The same method in another instantiation of its owner. Any other type leaves it as it is.
pub fn moved_to(method: Method, owner: Type) -> Throws<Method> {
    if owner == method.owner() || owner.definition() != method.owner().definition() {
        return Ok(method);
    }
    Ok(owner.method_by_token(method.token())?.instantiate(method.arguments())?)
}

#[fcall("RuntimeMethodHandle::GetStubIfNeededInternal")]
fn on_owner(_: &Thread, method: Method, owner: Obj) -> Throws<Method> {
    moved_to(method, type_of(owner))
}

#[fcall("RuntimeMethodHandle::GetMethodFromCanonical")]
fn uninstantiated_on_owner(_: &Thread, method: Method, owner: Obj) -> Throws<Method> {
    moved_to(method.uninstantiated(), type_of(owner))
}

/// Checks the arguments against their constraints.
fn instantiate(method: Method, arguments: &[Type]) -> Throws<Method> {
    let instance = method.instantiate(arguments)?;
    instance.check_constraints()?;
    Ok(instance)
}

#[qcall("RuntimeMethodHandle_GetStubIfNeededSlow")]
fn instantiated(_: &Thread, method: Method, QCall(owner): QCall<Type>, arguments: ObjectOnStack) -> Throws<Method> {
    let method = moved_to(method, owner)?;
    let Some(arguments) = arguments.get() else { return Ok(method) };
    let argument = |object: &Option<Obj>| object.map(type_of).ok_or_else(|| Fault::NullReference.into());
    instantiate(method, &arguments.elements().iter().map(argument).collect::<Throws<Vec<_>>>()?)
}

#[qcall("RuntimeMethodHandle_GetFunctionPointer")]
fn function_pointer(_: &Thread, method: Method) -> Throws<usize> {
    Ok(match method {
        _ if method.is_open() => return Err(refusal(&known::InvalidOperationException, "Arg_UnboundGenParam")),
        _ if method.is_unmanaged_callers_only() => native_entry(method),
        _ if method.is_virtual() => virtual_entry(method).address(),
        _ => entry(method).address(),
    })
}

#[qcall("ReflectionInvocation_CompileMethod")]
fn compile(cx: &Thread, method: Method) -> Throws<()> {
    cx.prepare_as_usual(method)
}

/// `handles` are the owner's type arguments and then the method's, or nothing.
#[qcall("ReflectionInvocation_PrepareMethod")]
fn prepare(cx: &Thread, mut method: Method, handles: Buffer<usize>) -> Throws<()> {
    if method.is_abstract() {
        return Err(refusal(&known::ArgumentException, "Argument_CannotPrepareAbstractMethods"));
    }
    let invalid = || refusal(&known::ArgumentException, "Argument_InvalidGenericInstantiation");
    if !handles.is_empty() {
        let (types, owner) = (types_at(handles)?, method.owner());
        if types.len() != owner.arguments().len() + method.generic_count() {
            return Err(invalid());
        }
        let (of_owner, own) = types.split_at(owner.arguments().len());
        let owner = owner.instantiate(of_owner)?;
        owner.check_constraints()?;
        method = instantiate(moved_to(method, owner)?, own)?;
    }
    if method.is_open() { Err(invalid()) } else { cx.prepare(method) }
}

#[qcall("ReflectionInvocation_PrepareDelegate")]
fn prepare_delegate(cx: &Thread, delegate: ObjectOnStack) -> Throws<()> {
    let Some(delegate) = delegate.get() else { return Ok(()) };
    match cx.call_virtual(known::Delegate::get_Method.get(), delegate, &[])?.object() {
        Some(info) if info.is_instance(known::IRuntimeMethodInfo.handle())? => match method_of(cx, info)? {
            method if method.is_abstract() => Ok(()),
            method => cx.prepare(method),
        },
        // A dynamic method is compiled when its delegate is made.
        _ => Ok(()),
    }
}

#[qcall("UnsafeAccessors_ResolveGenericParamToTypeHandle")]
fn generic_parameter(_: &Thread, method: Method, of_method: bool, index: u32) -> Throws<Option<TypeHandle>> {
    let parameters = if of_method { method.arguments() } else { method.owner().arguments() };
    Ok(parameters.get(index as usize).copied().map(TypeHandle::of).transpose()?)
}
