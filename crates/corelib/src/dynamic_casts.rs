//! `IDynamicInterfaceCastable`: objects that say at run time which interfaces they implement.

use crate::mirrors::type_of;
use crate::prelude::*;
use crate::runtime_type;

pub fn claims_interface(cx: &Thread, object: Obj, interface: Type, must_pass: bool) -> Throws<bool> {
    Ok(cx
        .call(
            known::DynamicInterfaceCastableHelpers::IsInterfaceImplemented.get(),
            &[object.into(), runtime_type(cx, interface)?.into(), must_pass.into()],
        )?
        .bool())
}

/// CoreLib checks that the object's answer is an interface that is meant for this.
pub fn claimed_implementation(cx: &Thread, object: Obj, interface: Type) -> Throws<Type> {
    let answer = cx.call(
        known::DynamicInterfaceCastableHelpers::GetInterfaceImplementation.get(),
        &[object.into(), runtime_type(cx, interface)?.into()],
    )?;
    Ok(type_of(answer.object().expect("it throws when there is none")))
}
