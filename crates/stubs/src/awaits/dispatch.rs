//! Awaiting a virtual call without its task.

use std::sync::Arc;

use claret_metadata::il::op;
use claret_types::{Body, Signature};

use super::{Made, Role, is_surely_async, part, result_of, whole_of};
use crate::prelude::*;

/// Calls the resumable body of the receiver's override. If that has none, it waits for the override's task, and leaves it to
/// its caller to say where to go on.
pub(super) fn dispatcher(declared: Method) -> Made<Arc<Body>> {
    let (loader, itself) = (declared.loader(), part(declared, Role::Dispatcher)?);
    let (own, task) = (itself.signature()?, declared.signature()?.ret);
    let (mut stub, link) = (Stub::new(loader), own.params.len());
    let (body, [unknown, known, has_none]) = (stub.local(loader.core().isize, false), [(); 3].map(|()| stub.label()));
    stub.ldarg(0).call(&net11::RuntimeHelpers::GetMethodTable).method(op::LDFTN, itself);
    crate::method_cache::look_up(&mut stub, loader, unknown).branch(op::BR, known);
    stub.bind(unknown).ldarg(0).method(op::LDFTN, itself);
    stub.call(loader.net11_type("Entries")?.method("FindOverride", 2)?).bind(known);
    stub.stloc(body).ldloc(body).branch(op::BRFALSE, has_none);
    stub.ldargs(0..link + 1).ldloc(body).calli(Signature::new(true, own.ret, own.params.to_vec())).op(op::RET);
    stub.bind(has_none).ldargs(0..link).method(op::CALLVIRT, declared);
    stub.ldarg(link).call(part(transparent_await(task)?, Role::Resumable)?).op(op::RET);
    Ok(stub.finish())
}

/// CoreLib has one for each kind of task.
fn transparent_await(task: Type) -> Made<Method> {
    for &method in net11::AsyncHelpers.find(task.loader())?.methods_named("TransparentAwait")?.iter() {
        if method.signature()?.params[0].definition() == task.definition() {
            return method.instantiate(task.arguments());
        }
    }
    Err(claret_types::LoadError::invalid_program(format!("CoreLib has no TransparentAwait for {task}.")))
}

/// What a dispatcher is to call for a receiver, whose override `resolve` finds.
pub fn resumable_override<E: From<claret_types::LoadError>>(
    dispatcher: Method,
    resolve: impl FnOnce(Method) -> Result<Method, E>,
) -> Result<Option<Method>, E> {
    let (declared, _) = whole_of(dispatcher).expect("a dispatcher passes itself");
    let target = resolve(declared)?;
    // A box is not what a struct's method takes, an edit could make the method an ordinary one, and an override may return a
    // more derived task.
    let can_be_called = !target.owner().is_value_type()
        && !target.assembly().is_editable()
        && is_surely_async(target)?
        && result_of(target)? == result_of(declared)?;
    Ok(can_be_called.then(|| part(target, Role::Resumable)).transpose()?)
}
