//! Searching a type's method cache in IL.

use claret_abi::{MethodTable, method_cache};
use claret_metadata::il::op;
use claret_types::Loader;

use crate::assembler::Label;
use crate::prelude::*;

/// Takes a method table and a key, which must be all that the stack has. Leaves the key's value, or goes to `miss`.
pub fn look_up<'a>(stub: &'a mut Stub, loader: &Loader, miss: Label) -> &'a mut Stub {
    const PAIR_SIZE: i32 = 16;
    let [table, key, offset, found] = [(); 4].map(|()| stub.local(loader.core().isize, false));
    let [probe, hit] = [(); 2].map(|()| stub.label());
    let load_from_pair = |stub: &mut Stub, part: u32| {
        stub.ldloc(table).ldloc(offset).op(op::ADD).ldc(part as i32).op(op::ADD).op(op::VOLATILE).op(op::LDIND_I);
    };
    stub.stloc(key).ldc(MethodTable::DISPATCH_OFFSET as i32).op(op::ADD).op(op::VOLATILE).op(op::LDIND_I).stloc(table);
    stub.ldloc(key).ldc(method_cache::KEY_SHIFT).op(op::SHR_UN).stloc(offset);

    stub.bind(probe).ldloc(offset).ldloc(table).op(op::LDIND_I).op(op::AND).stloc(offset);
    load_from_pair(stub, method_cache::KEY_OFFSET);
    stub.stloc(found).ldloc(found).ldloc(key).branch(op::BEQ, hit);
    stub.ldloc(offset).ldc(PAIR_SIZE).op(op::ADD).stloc(offset);
    stub.ldloc(found).branch(op::BRTRUE, probe).branch(op::BR, miss);
    load_from_pair(stub.bind(hit), method_cache::VALUE_OFFSET);
    stub
}
