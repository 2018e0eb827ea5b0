//! The stubs of which a type has one of each kind. Their kind's number names them in any process.

use claret_metadata::il::op;
use claret_types::{LoadError, LoadErrorKind, Signature};

use crate::marshalling::{self, NativeLayout, Refusal};
use crate::prelude::*;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum StubKind {
    /// A delegate's code that drops the delegate, and passes the other arguments on.
    Open,
    OpenVirtual,
    Multicast,
    /// That of a delegate which calls a C function.
    ToNative,
    /// It takes a call from C for a delegate.
    FromNative,
    /// It converts a struct for `Marshal`.
    Struct,
}

const KINDS: [StubKind; 6] = [
    StubKind::Open,
    StubKind::OpenVirtual,
    StubKind::Multicast,
    StubKind::ToNative,
    StubKind::FromNative,
    StubKind::Struct,
];

static STUBS: Interner<(Type, StubKind), Method> = Interner::new();

pub fn stub_of(ty: Type, kind: StubKind) -> Result<Method, LoadError> {
    match STUBS.get(&(ty, kind)) {
        Some(known) => Ok(known),
        None => Ok(STUBS.publish_for(ty.lifetime(), (ty, kind), make(ty, kind)?)),
    }
}

pub fn invoke_method(delegate_type: Type) -> Result<Method, LoadError> {
    let missing = || LoadError::new(LoadErrorKind::MissingMethod, format!("{delegate_type} has no Invoke method."));
    delegate_type.methods_named("Invoke")?.first().copied().ok_or_else(missing)
}

fn make(ty: Type, kind: StubKind) -> Result<Method, LoadError> {
    if kind == StubKind::Struct {
        let stub = NativeLayout::of(ty, 0).and_then(|layout| marshalling::struct_stub(ty, &layout));
        return stub.map_err(Refusal::into_error);
    }
    let invoke = invoke_method(ty)?;
    let signature = invoke.signature()?;
    let body = match kind {
        StubKind::ToNative => return marshalling::delegate_stub(invoke),
        StubKind::FromNative => return marshalling::callback_stub(invoke),
        StubKind::Multicast => multicast(invoke, signature),
        _ => open(kind, signature),
    };
    Ok(body.into_method(ty, "Invoke", signature.clone()))
}

pub(crate) fn stub_number(method: Method) -> Option<u32> {
    KINDS.iter().position(|&kind| STUBS.get(&(method.owner(), kind)) == Some(method)).map(|number| number as u32)
}

pub(crate) fn numbered_stub(ty: Type, number: u32) -> Option<Method> {
    stub_of(ty, *KINDS.get(number as usize)?).ok()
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
