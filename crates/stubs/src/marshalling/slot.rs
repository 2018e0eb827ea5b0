//! What a stub in either direction keeps for each parameter.

use claret_metadata::il::op;
use claret_types::Primitive;

use super::convert::Sides;
use super::emitter::{Emitted, Emitter, Place};
use super::marshaller::{Kind, Marshaller, refuse};
use super::plan::{Parameter, Plan};
use crate::prelude::*;

/// A parameter or the result, and where the stub keeps it.
pub struct Slot<'a> {
    pub parameter: &'a Parameter,
    pub sides: Sides,
    /// The object that a handle coming back is put in. It is made before the call, so that no handle leaks.
    pub new_handle: Option<Place>,
    /// A `SafeHandle` that the call uses, and whether its count has been raised.
    pub borrowed: Option<(Place, Place)>,
}

impl<'a> Slot<'a> {
    pub fn new(emitter: &mut Emitter, plan: &Plan, parameter: &'a Parameter, sides: Sides) -> Slot<'a> {
        let core = emitter.core();
        let mut slot = Slot { parameter, sides, new_handle: None, borrowed: None };
        match parameter.marshaller.kind {
            Kind::Array(..) => slot.sides.count = Some(emitter.temporary(core.i32)),
            Kind::Class(_) => slot.sides.state = Some(emitter.temporary(core.object)),
            Kind::Any(_) => slot.sides.state = Some(emitter.temporary(known::AsAnyMarshaler.get_in(emitter.loader))),
            Kind::Custom(row) => {
                slot.sides.state = Some(emitter.temporary(core.object));
                emitter.load_custom_marshaler(plan.module, row);
                emitter.store(slot.sides.state(), core.object);
            }
            _ => {}
        }
        slot
    }

    /// Sets the count of a native array from what its `MarshalAs` says. The parameters start at argument `first`.
    pub fn measure(&self, emitter: &mut Emitter, plan: &Plan, first: usize) -> Emitted {
        let core = emitter.core();
        let (Kind::Array(_, count), Some(place)) = (&self.parameter.marshaller.kind, self.sides.count) else {
            return Ok(());
        };
        emitter.ldc(count.constant as i32);
        if let Some(index) = count.parameter {
            let is_integer = |size: &&Parameter| {
                size.marshaller.is_blittable()
                    && !matches!(size.marshaller.ty.primitive(), None | Some(Primitive::F32 | Primitive::F64))
            };
            let Some(size) = plan.parameters.get(index).filter(is_integer) else {
                return refuse("SizeParamIndex must name a parameter of an integer type.");
            };
            emitter.load(argument(size, first + index), size.marshaller.ty).op(op::CONV_OVF_I4).op(op::ADD_OVF);
        }
        emitter.store(place, core.i32);
        Ok(())
    }
}

/// Where the value of a parameter is: in its argument, or where that points.
pub fn argument(parameter: &Parameter, index: usize) -> Place {
    if parameter.is_byref { Place::via_argument(index) } else { Place::argument(index) }
}

pub fn is_handle(marshaller: &Marshaller) -> bool {
    matches!(marshaller.kind, Kind::SafeHandle | Kind::CriticalHandle)
}
