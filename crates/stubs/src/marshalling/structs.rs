//! The stub with which `Marshal` converts a struct or a class with layout.

use claret_metadata::il::op;

use super::convert::{Direction, Sides};
use super::emitter::{Emitter, Place, static_signature};
use super::marshaller::Refusal;
use super::native_layout::NativeLayout;
use crate::prelude::*;

/// CoreLib calls it with the managed fields, the native struct, an operation and a cleanup list.
pub fn struct_stub(ty: Type, layout: &NativeLayout) -> Result<Method, Refusal> {
    let sides = Sides::new(Place::via_argument(0), Place::via_argument(1));
    let mut emitter = Emitter { cleanup_list: Some(Place::via_argument(3)), ..Emitter::new(ty.loader()) };
    let core = emitter.core();
    for (operation, direction) in [Some(Direction::ToNative), Some(Direction::ToManaged), None].into_iter().enumerate()
    {
        emitter.ldarg(2).ldc(operation as i32);
        emitter.skip(op::BNE_UN, |emitter| match direction {
            Some(direction) => emitter.members(layout, sides, direction),
            None => emitter.free_members(layout, sides.native),
        })?;
    }
    emitter.op(op::RET);
    let signature = static_signature(
        core,
        &[core.u8.byref(), core.u8.pointer(), core.i32, known::CleanupWorkListElement.get_in(ty.loader()).byref()],
    );
    Ok(emitter.stub.into_method(ty, "Marshal", signature))
}

/// The body of one of the three methods of .NET 11's `BoxedLayoutTypeMarshaler<T>`, which take the object, the native
/// struct and a cleanup list.
pub fn boxed_stub(method: Method) -> Result<std::sync::Arc<claret_types::Body>, claret_types::LoadError> {
    let (ty, loader) = (method.owner().arguments()[0], method.loader());
    let layout = NativeLayout::of(ty, 0).map_err(Refusal::into_error)?;
    let operation =
        ["ConvertToUnmanaged", "ConvertToManaged"].iter().position(|&name| name == method.name()).unwrap_or(2);
    let mut stub = Stub::new(loader);
    let fields = stub.local(loader.core().u8.byref(), false);
    // To be freed, it needs no object.
    if operation != 2 {
        stub.ldarg(0).call(&known::RuntimeHelpers::GetRawData).stloc(fields);
    }
    let size = layout.size as i32;
    match (layout.is_blittable, operation) {
        (true, 0) => _ = stub.ldarg(1).ldloc(fields).ldc(size).op(op::CPBLK),
        (true, 1) => _ = stub.ldloc(fields).ldarg(1).ldc(size).op(op::CPBLK),
        (true, _) => {}
        (false, _) => {
            _ = stub
                .ldloc(fields)
                .ldarg(1)
                .ldc(operation as i32)
                .ldarg(2)
                .call(crate::stub_of(ty, crate::StubKind::Struct)?)
        }
    }
    stub.op(op::RET);
    Ok(stub.finish())
}
