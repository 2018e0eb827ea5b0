//! The stub that marshals a call from native code.

use claret_metadata::il::op;
use claret_types::{Convention, LoadError, Signature};

use super::calls::or_throwing;
use super::convert::{Direction::*, Sides};
use super::emitter::{Emitter, static_signature};
use super::marshaller::{Kind, Refusal, refuse};
use super::plan::Plan;
use super::slot::{Slot, argument, is_handle};
use crate::prelude::*;

/// Takes native arguments, and calls `target`. If that is an instance method, so is the stub.
pub fn from_native(plan: &Plan, target: Method) -> Result<Stub, Refusal> {
    let (mut made, first) = (Emitter::new(target.loader()), usize::from(!target.is_static()));
    let emitter = &mut made;
    let core = emitter.core();
    if plan.parameters.iter().chain([&plan.result]).any(|parameter| is_handle(&parameter.marshaller)) {
        return refuse("SafeHandles and CriticalHandles cannot be marshaled from unmanaged to managed.");
    }
    let mut slots = Vec::new();
    for (index, parameter) in (first..).zip(&plan.parameters) {
        let (marshaller, native) = (&parameter.marshaller, argument(parameter, index));
        let managed = if marshaller.is_blittable() { native } else { emitter.temporary(marshaller.ty) };
        let slot = Slot::new(emitter, plan, parameter, Sides::new(managed, native));
        if parameter.is_in || !parameter.is_byref {
            slot.measure(emitter, plan, first)?;
        }
        match (parameter.is_byref, parameter.is_in) {
            _ if marshaller.is_blittable() => {}
            (true, true) => {
                emitter.ldarg(index);
                emitter.skip(op::BRFALSE, |emitter| emitter.convert(marshaller, slot.sides, ToManaged))?;
            }
            (false, true) => emitter.convert(marshaller, slot.sides, ToManaged)?,
            (false, false) if marshaller.has_contents() => emitter.make_room(marshaller, slot.sides, ToManaged)?,
            (_, false) => {}
        }
        slots.push(slot);
    }

    emitter.ldargs(0..first);
    for Slot { parameter, sides, .. } in &slots {
        match parameter.is_byref {
            true => emitter.address(sides.managed),
            false => emitter.load(sides.managed, parameter.marshaller.ty),
        };
    }
    emitter.method(if target.is_static() { op::CALL } else { op::CALLVIRT }, target);
    let (ty, native_type) = (plan.result.marshaller.ty, plan.result.native_type()?);
    let result = (!ty.is_void()).then(|| Sides::new(emitter.temporary(ty), emitter.temporary(native_type)));
    if let Some(result) = result {
        emitter.store(result.managed, ty);
    }

    for (index, Slot { parameter, sides, .. }) in (first..).zip(&slots) {
        let marshaller = &parameter.marshaller;
        if parameter.is_out && parameter.is_byref && !marshaller.is_blittable() {
            emitter.ldarg(index);
            emitter.skip(op::BRFALSE, |emitter| {
                if parameter.is_in {
                    emitter.free(marshaller, *sides)?;
                }
                emitter.convert(marshaller, *sides, ToNative)
            })?;
        } else if parameter.is_out && marshaller.has_contents() {
            if parameter.is_in {
                emitter.unless_null(sides.native, core.isize, |emitter| emitter.free_contents(marshaller, *sides))?;
            }
            emitter.contents(marshaller, *sides, ToNative)?;
        } else if parameter.is_out && matches!(marshaller.kind, Kind::Custom(..)) {
            emitter.convert(marshaller, *sides, ToNative)?;
        }
    }
    if let Some(sides) = result {
        let slot = Slot::new(emitter, plan, &plan.result, sides);
        emitter.convert(&plan.result.marshaller, slot.sides, ToNative)?;
        slots.push(slot);
    }
    for slot in &slots {
        if let Kind::Custom(..) = slot.parameter.marshaller.kind {
            emitter.clean_up_managed(slot.sides);
        }
    }
    if let Some(sides) = result {
        emitter.load(sides.native, native_type);
    }
    emitter.op(op::RET);
    Ok(made.stub)
}

/// The method that takes a call from C for `target`. As on .NET, what cannot be marshalled fails only when it is called.
pub fn callback_stub(target: Method) -> Result<Method, LoadError> {
    let make = || {
        let plan = Plan::for_delegate(target)?;
        Ok::<_, Refusal>((from_native(&plan, target)?, plan.native_signature()?))
    };
    let (stub, signature) = match make() {
        Ok(made) => made,
        Err(refusal) => (or_throwing(target.loader(), Err(refusal))?, static_signature(target.loader().core(), &[])),
    };
    let signature = Signature { has_this: !target.is_static(), convention: Convention::Managed, ..signature };
    Ok(stub.into_method(target.owner(), "Callback", signature))
}
