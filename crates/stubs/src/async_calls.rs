//! A delegate's `BeginInvoke` and `EndInvoke`, which pass its values in boxes to the overlay's `AsyncResult`.

use std::sync::Arc;

use claret_metadata::il::op;
use claret_types::{Body, LoadError};

use crate::prelude::*;

fn helper(stub: &Stub, name: &str, params: usize) -> Result<Method, LoadError> {
    stub.loader.overlay_type("System.Runtime.Remoting.Messaging", "AsyncResult")?.method(name, params)
}

/// The type of a parameter's value, whether or not that is passed by reference.
fn value_type(param: Type) -> Type {
    if param.is_byref() { param.element().expect("a byref has one") } else { param }
}

/// `None` for any other method.
pub fn async_call_stub(method: Method) -> Result<Option<Arc<Body>>, LoadError> {
    if !matches!(method.name(), "BeginInvoke" | "EndInvoke") || !method.owner().is_delegate() {
        return Ok(None);
    }
    let Some(invoke) = method.owner().methods_named("Invoke")?.first().copied() else { return Ok(None) };
    let (own, called) = (method.signature()?, invoke.signature()?);
    let can_be_boxed = called.params.iter().all(|&param| !value_type(param).is_byref_like())
        && !called.ret.is_byref_like()
        && !called.ret.is_byref();
    let returned = Vec::from_iter(called.params.iter().copied().enumerate().filter(|(_, param)| param.is_byref()));
    let mut stub = Stub::new(method.loader());
    match method.name() {
        "BeginInvoke" if can_be_boxed && own.params.len() == called.params.len() + 2 => {
            begin(&mut stub, &called.params)?
        }
        "EndInvoke" if can_be_boxed && own.params.len() == returned.len() + 1 => end(&mut stub, &returned, called.ret)?,
        _ => {
            stub.method(op::NEWOBJ, &known::PlatformNotSupportedException::new).op(op::THROW);
        }
    }
    Ok(Some(stub.finish()))
}

fn begin(stub: &mut Stub, params: &[Type]) -> Result<(), LoadError> {
    let (core, begin) = (stub.loader.core(), helper(stub, "Begin", 4)?);
    stub.ldarg(0).ldc(params.len() as i32).ty(op::NEWARR, core.object);
    for (index, &param) in params.iter().enumerate() {
        let ty = value_type(param);
        stub.op(op::DUP).ldc(index as i32).ldarg(1 + index);
        if param.is_byref() {
            stub.ty(op::LDOBJ, ty);
        }
        stub.ty(op::BOX, if ty.is_pointer() { core.isize } else { ty }).op(op::STELEM_REF);
    }
    stub.ldargs(1 + params.len()..3 + params.len()).call(begin).op(op::RET);
    Ok(())
}

/// `returned` are the byref parameters of `Invoke`, with their indexes.
fn end(stub: &mut Stub, returned: &[(usize, Type)], result: Type) -> Result<(), LoadError> {
    let (arguments, end) = (stub.local(stub.loader.core().object.vector(), false), helper(stub, "End", 3)?);
    stub.ldarg(0).ldarg(1 + returned.len()).variable(op::LDLOCA, arguments).call(end);
    for (position, &(index, param)) in returned.iter().enumerate() {
        stub.ldarg(1 + position).ldloc(arguments).ldc(index as i32).op(op::LDELEM_REF);
        unbox(stub, value_type(param))?.ty(op::STOBJ, value_type(param));
    }
    unbox(stub, result)?.op(op::RET);
    Ok(())
}

fn unbox(stub: &mut Stub, ty: Type) -> Result<&mut Stub, LoadError> {
    Ok(if ty.is_void() {
        stub.op(op::POP)
    } else if ty.is_pointer() {
        stub.call(helper(stub, "Address", 1)?)
    } else {
        stub.ty(op::UNBOX_ANY, ty)
    })
}
