//! The code of delegates that do not call their method directly.

use claret_metadata::il::op;
use claret_types::{LoadError, Signature};

use crate::prelude::*;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum StubKind {
    /// It drops the delegate, and passes the other arguments on.
    Open,
    OpenVirtual,
    Multicast,
}

static STUBS: Interner<(Type, StubKind), Method> = Interner::new();
const STUB_KINDS: [StubKind; 3] = [StubKind::Open, StubKind::OpenVirtual, StubKind::Multicast];

pub fn known_stub(delegate_type: Type, kind: StubKind) -> Option<Method> {
    STUBS.get(&(delegate_type, kind))
}

pub fn stub_method(invoke: Method, kind: StubKind) -> Result<Method, LoadError> {
    let (delegate_type, signature) = (invoke.owner(), invoke.signature()?);
    Ok(STUBS.get(&(delegate_type, kind)).unwrap_or_else(|| {
        let body = if kind == StubKind::Multicast { multicast(invoke, signature) } else { open(kind, signature) };
        let method = body.into_method(delegate_type, "Invoke", signature.clone());
        STUBS.publish_for(delegate_type.lifetime(), (delegate_type, kind), method)
    }))
}

pub(crate) fn stub_number(method: Method) -> Option<u32> {
    STUB_KINDS.iter().position(|&kind| STUBS.get(&(method.owner(), kind)) == Some(method)).map(|number| number as u32)
}

pub(crate) fn numbered_stub(delegate_type: Type, number: u32) -> Option<Method> {
    stub_method(*delegate_type.methods_named("Invoke").ok()?.first()?, *STUB_KINDS.get(number as usize)?).ok()
}

fn open(kind: StubKind, signature: &Signature) -> Stub {
    let mut stub = Stub::new(signature.ret.loader());
    if kind == StubKind::OpenVirtual {
        // A null check, which the dispatch entry leaves to its caller.
        stub.ldarg(1).op(op::LDIND_I).op(op::POP);
    }
    stub.ldargs(1..signature.params.len() + 1).ldarg(0).field(op::LDFLD, &known::Delegate::_methodPtrAux);
    stub.op(op::TAIL).calli(Signature { has_this: false, ..signature.clone() }).op(op::RET);
    stub
}

fn multicast(invoke: Method, signature: &Signature) -> Stub {
    let mut stub = Stub::new(signature.ret.loader());
    let (index, next) = (stub.local(invoke.loader().core().i32, false), stub.label());
    let result = (!signature.ret.is_void()).then(|| stub.local(signature.ret, false));
    stub.bind(next)
        .ldarg(0)
        .field(op::LDFLD, &known::MulticastDelegate::_invocationList)
        .ldloc(index)
        .op(op::LDELEM_REF);
    stub.ldargs(1..signature.params.len() + 1).call(invoke);
    if let Some(result) = result {
        stub.stloc(result);
    }
    stub.ldloc(index).ldc(1).op(op::ADD).stloc(index);
    stub.ldloc(index).ldarg(0).field(op::LDFLD, &known::MulticastDelegate::_invocationCount).branch(op::BLT, next);
    if let Some(result) = result {
        stub.ldloc(result);
    }
    stub.op(op::RET);
    stub
}
