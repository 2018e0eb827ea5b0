//! Reflection's casts, which are answered from the method cache, since CoreLib's own cache is always empty.

use std::sync::Arc;

use claret_abi::method_cache;
use claret_metadata::il::op;
use claret_types::{Body, LoadError};

use crate::original;
use crate::prelude::*;

/// The body of `TypeHandle.TryCanCastTo(source, target)`. The cache's 0 and 1 are `CannotCast` and `CanCast`.
pub fn from_method_cache(method: Method) -> Result<Arc<Body>, LoadError> {
    let mut stub = Stub::new(method.loader());
    let (miss, address) = (stub.label(), &known::TypeHandle::m_asTAddr);
    stub.ldarg(0).field(op::LDFLD, address).ldarg(1).field(op::LDFLD, address).branch(op::BEQ, miss);
    stub.variable(op::LDARGA, 0).call(&known::TypeHandle::get_IsTypeDesc).branch(op::BRTRUE, miss);
    stub.ldarg(0).field(op::LDFLD, address);
    stub.ldarg(1).field(op::LDFLD, address).ldc(method_cache::REFLECTION_KEY as i32).op(op::ADD);
    crate::method_cache::look_up(&mut stub, method.loader(), miss).op(op::CONV_I4).op(op::RET);
    stub.bind(miss).ldargs(0..2).call(original(method)?).op(op::RET);
    Ok(stub.finish())
}
