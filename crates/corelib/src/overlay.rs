//! The one list of methods whose IL the runtime supplies or replaces.

use std::sync::Arc;

use claret_metadata::il::op;
use claret_metadata::{MethodImplFlags, Token};
use claret_types::{Body, BodySource, LoadError, MethodKind};
use claret_vm::Stub;

use crate::prelude::*;
use crate::{delegates, framework, interop, natives, reflection, threading};

/// The IL to run for a method. `None` if it has none, or native code implements it.
pub fn body(method: Method) -> Result<Option<Arc<Body>>, LoadError> {
    if method.kind() != MethodKind::Metadata {
        return method.body();
    }
    if method.pinvoke().is_some() && natives::name_of(method).is_none() {
        return interop::pinvoke_stub(method).map(Some);
    }
    if natives::is_replaced(method) {
        return Ok(None);
    }
    if method.impl_flags().contains(MethodImplFlags::SYNCHRONIZED) {
        return synchronized(method).map(Some);
    }
    if method.name() == "Collect" && method.owner().is_core("System", "GC") {
        return after_scrubbing(method).map(Some);
    }
    if method.name() == "Abort" && method.owner().is_core("System.Threading", "Thread") {
        return threading::abort_without_state(method).map(Some);
    }
    if method.name().starts_with("DetermineStrategy_")
        && method.owner().is_core("System.Reflection", "MethodInvokerCommon")
    {
        return once_hot(method).map(Some);
    }
    match method.body()? {
        None if method.impl_flags().is_runtime() => framework::async_call_stub(method),
        None => reflection::unsafe_accessor(method),
        body => Ok(body),
    }
}

/// The body that a method has in metadata.
struct Original(Method);

impl BodySource for Original {
    fn body(&self, _: Method) -> Result<Arc<Body>, LoadError> {
        self.0.body()?.ok_or_else(|| LoadError::invalid_program(format!("{} has no body.", self.0)))
    }
}

/// A method that runs the IL of one that a stub wraps.
pub fn original(method: Method) -> Result<Method, LoadError> {
    static ORIGINALS: Interner<Method, Method> = Interner::new();
    let signature = method.signature()?;
    Ok(ORIGINALS.get(&method).unwrap_or_else(|| {
        let (name, source) = (method.name().into(), Box::new(Original(method)));
        let made = Method::synthetic_in(method.lifetime(), method.owner(), name, signature.clone(), source);
        ORIGINALS.publish_for(method.lifetime(), method, made)
    }))
}

/// With its owner, this names a method that the runtime made in any process: a token, or a small number for a delegate.
pub fn stub_number(method: Method) -> Option<u32> {
    match (method.source()? as &dyn std::any::Any).downcast_ref() {
        Some(Original(own)) => own.arguments().is_empty().then(|| own.token().0),
        None => delegates::stub_number(method),
    }
}

pub fn numbered_stub(owner: Type, number: u32) -> Option<Method> {
    delegates::numbered_stub(owner, number).or_else(|| original(owner.method_by_token(Token(number)).ok()?).ok())
}

/// Stacks are scanned conservatively, and the frames that lead to the collector have gaps that keep whatever earlier
/// calls left there. A program that asks for a collection expects the objects of those calls to die in it.
fn after_scrubbing(method: Method) -> Result<Arc<Body>, LoadError> {
    // A native that nothing else calls lends its name, which lets this code be saved.
    static SCRUB: CoreMethod = CoreMethod::new("System.Threading.Thread", "PollGCInternal", &[]);
    natives::register!(leaf, claret_vm::scrub_stack, "ThreadNative_PollGC");
    let mut stub = Stub::default();
    stub.call(SCRUB.get()).ldargs(0..method.signature()?.params.len()).call(original(method)?).op(op::RET);
    Ok(stub.finish())
}

/// CoreLib emits a stub at a method's second reflective call, which pays only after thousands. Its state has flags in
/// one byte, so until it has set any, the calls are counted in the rest.
fn once_hot(method: Method) -> Result<Arc<Body>, LoadError> {
    const FLAGS: i32 = 0xFF;
    const CALLS: i32 = 2000;
    let mut stub = Stub::default();
    let hot = stub.label();
    stub.ldarg(0).op(op::LDIND_I4).ldc(FLAGS).op(op::AND).branch(op::BRTRUE, hot);
    stub.ldarg(0).op(op::LDIND_I4).ldc(CALLS * (FLAGS + 1)).branch(op::BGE, hot);
    stub.ldarg(0).op(op::DUP).op(op::LDIND_I4).ldc(FLAGS + 1).op(op::ADD).op(op::STIND_I4).op(op::RET);
    stub.bind(hot).ldargs(0..method.signature()?.params.len()).call(original(method)?).op(op::RET);
    Ok(stub.finish())
}

/// Whether a method only serves another, and so is left out of stack traces.
pub fn is_hidden(method: Method) -> bool {
    let is_original = method.source().is_some_and(|source| (source as &dyn std::any::Any).is::<Original>());
    is_original || Stub::made(method) || method.impl_flags().contains(MethodImplFlags::RUNTIME)
}

/// Holds the lock of `this`, or of the type, around the method's own body.
fn synchronized(method: Method) -> Result<Arc<Body>, LoadError> {
    static ENTER: CoreMethod = CoreMethod::new("System.Threading.Monitor", "Enter", &["Object"]);
    static EXIT: CoreMethod = CoreMethod::new("System.Threading.Monitor", "Exit", &["Object"]);
    static TYPE_OF: CoreMethod = CoreMethod::new("System.Type", "GetTypeFromHandle", &["RuntimeTypeHandle"]);
    let signature = method.signature()?;
    let inner = original(method)?;
    let mut stub = Stub::default();
    let lock = stub.local(core().object, false);
    let result = (!signature.ret.is_void()).then(|| stub.local(signature.ret, false));
    if method.is_static() {
        stub.ty(op::LDTOKEN, method.owner()).call(TYPE_OF.get());
    } else {
        stub.ldarg(0);
    }
    let start = stub.stloc(lock).ldloc(lock).call(ENTER.get()).offset();
    stub.ldargs(0..signature.params.len() + usize::from(signature.has_this)).call(inner);
    result.into_iter().fold(&mut stub, Stub::stloc).finally(start, |stub| _ = stub.ldloc(lock).call(EXIT.get()));
    result.into_iter().fold(&mut stub, Stub::ldloc).op(op::RET);
    Ok(stub.finish())
}
