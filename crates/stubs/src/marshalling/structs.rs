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
