//! Stubs that do something around a method's own body, or in its place.

use std::any::Any;
use std::sync::Arc;

use claret_metadata::il::op;
use claret_types::{Body, BodySource, LoadError};

use crate::prelude::*;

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

/// The reverse of [`original`].
pub fn wrapped_by(method: Method) -> Option<Method> {
    (method.source()? as &dyn Any).downcast_ref().map(|Original(own)| *own)
}

/// CoreLib emits a stub at a method's second reflective call, which pays only after thousands. Its state has flags in
/// one byte, so until it has set any, the calls are counted in the rest.
pub fn once_hot(method: Method) -> Result<Arc<Body>, LoadError> {
    const FLAGS: i32 = 0xFF;
    const CALLS: i32 = 2000;
    let mut stub = Stub::new(method.loader());
    let hot = stub.label();
    stub.ldarg(0).op(op::LDIND_I4).ldc(FLAGS).op(op::AND).branch(op::BRTRUE, hot);
    stub.ldarg(0).op(op::LDIND_I4).ldc(CALLS * (FLAGS + 1)).branch(op::BGE, hot);
    stub.ldarg(0).op(op::DUP).op(op::LDIND_I4).ldc(FLAGS + 1).op(op::ADD).op(op::STIND_I4).op(op::RET);
    stub.bind(hot).ldargs(0..method.signature()?.params.len()).call(original(method)?).op(op::RET);
    Ok(stub.finish())
}

/// Whether a program can find the runtime's own event sources through the method.
pub fn lists_event_sources(method: Method) -> bool {
    let owner = method.owner();
    owner.is(&known::EventListener) && method.is_constructor()
        || owner.is(&known::EventSource) && method.name() == "GetSources"
}

/// CoreCLR makes those sources at start-up. That takes longer than a small program runs, so here they wait to be looked
/// for.
pub fn after_default_event_sources(method: Method) -> Result<Arc<Body>, LoadError> {
    let mut stub = Stub::new(method.loader());
    stub.call(&known::EventSource::InitializeDefaultEventSources);
    stub.ldargs(0..usize::from(!method.is_static())).call(original(method)?).op(op::RET);
    Ok(stub.finish())
}

/// The body of `Thread.Abort()`, which calls the other overload.
pub fn abort_without_state(method: Method) -> Arc<Body> {
    let mut stub = Stub::new(method.loader());
    stub.ldarg(0).op(op::LDNULL).call(&known::Thread::Abort_Object).op(op::RET);
    stub.finish()
}

/// The body of one of .NET 11's two halves of `lock`, which calls the overlay's method of the same name.
pub fn on_own_monitor(method: Method) -> Result<Arc<Body>, LoadError> {
    let mut stub = Stub::new(method.loader());
    stub.ldarg(0).call(method.loader().net11_type("Monitor")?.method(method.name(), 1)?).op(op::RET);
    Ok(stub.finish())
}

/// Holds the lock of `this`, or of the type, around the method's own body.
pub fn synchronized(method: Method) -> Result<Arc<Body>, LoadError> {
    let signature = method.signature()?;
    let inner = original(method)?;
    let mut stub = Stub::new(method.loader());
    let lock = stub.local(method.loader().core().object, false);
    let result = (!signature.ret.is_void()).then(|| stub.local(signature.ret, false));
    if method.is_static() {
        stub.ty(op::LDTOKEN, method.owner()).call(&known::Type::GetTypeFromHandle);
    } else {
        stub.ldarg(0);
    }
    let start = stub.stloc(lock).ldloc(lock).call(&known::Monitor::Enter).offset();
    stub.ldargs(0..signature.params.len() + usize::from(signature.has_this)).call(inner);
    if let Some(result) = result {
        stub.stloc(result);
    }
    let finally = stub.begin_finally(start);
    stub.ldloc(lock).call(&known::Monitor::Exit).end_finally(finally);
    if let Some(result) = result {
        stub.ldloc(result);
    }
    stub.op(op::RET);
    Ok(stub.finish())
}
