//! Reflection's casts, which are answered from the method cache, since CoreLib's own cache is always empty.

use std::sync::Arc;

use claret_abi::{MethodTable, method_cache};
use claret_metadata::il::op;
use claret_types::{Body, LoadError};

use crate::original;
use crate::prelude::*;

/// The body of `TypeHandle.TryCanCastTo(source, target)`. The cache's 0 and 1 are `CannotCast` and `CanCast`.
pub fn from_method_cache(method: Method) -> Result<Arc<Body>, LoadError> {
    const PAIR_SIZE: i32 = 16;
    let mut stub = Stub::new(method.loader());
    let [table, key, offset, found] = [(); 4].map(|()| stub.local(method.loader().core().isize, false));
    let [probe, hit, miss] = [(); 3].map(|()| stub.label());
    let address = &known::TypeHandle::m_asTAddr;
    let load_from_pair = |stub: &mut Stub, part: u32| {
        stub.ldloc(table).ldloc(offset).op(op::ADD).ldc(part as i32).op(op::ADD).op(op::VOLATILE).op(op::LDIND_I);
    };

    stub.ldarg(0).field(op::LDFLD, address).ldarg(1).field(op::LDFLD, address).branch(op::BEQ, miss);
    stub.variable(op::LDARGA, 0).call(&known::TypeHandle::get_IsTypeDesc).branch(op::BRTRUE, miss);
    stub.ldarg(0).field(op::LDFLD, address).ldc(MethodTable::DISPATCH_OFFSET as i32).op(op::ADD);
    stub.op(op::VOLATILE).op(op::LDIND_I).stloc(table);
    stub.ldarg(1).field(op::LDFLD, address).ldc(method_cache::REFLECTION_KEY as i32).op(op::ADD).stloc(key);
    stub.ldloc(key).ldc(method_cache::KEY_SHIFT).op(op::SHR_UN).stloc(offset);

    stub.bind(probe).ldloc(offset).ldloc(table).op(op::LDIND_I).op(op::AND).stloc(offset);
    load_from_pair(&mut stub, method_cache::KEY_OFFSET);
    stub.stloc(found).ldloc(found).ldloc(key).branch(op::BEQ, hit);
    stub.ldloc(offset).ldc(PAIR_SIZE).op(op::ADD).stloc(offset);
    stub.ldloc(found).branch(op::BRTRUE, probe);
    stub.bind(miss).ldargs(0..2).call(original(method)?).op(op::RET);

    load_from_pair(stub.bind(hit), method_cache::VALUE_OFFSET);
    stub.op(op::CONV_I4).op(op::RET);
    Ok(stub.finish())
}
