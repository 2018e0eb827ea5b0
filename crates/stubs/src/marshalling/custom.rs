//! Parameters that an `ICustomMarshaler` converts. A stub keeps the marshaler as the parameter's state.
//!
//! CoreLib's methods that call it never give it null.

use claret_metadata::Token;
use claret_metadata::il::op;

use super::convert::Sides;
use super::emitter::{Emitted, Emitter};
use crate::prelude::*;

impl Emitter {
    /// Pushes an `ICustomMarshaler`. Making one runs managed code, so it is left until the stub runs.
    /// The native is told the `Param` row that names it, and a type of that row's assembly.
    pub fn load_custom_marshaler(&mut self, module: Type, parameter: Token) {
        self.ldc(0).op(op::CONV_I).ldc(parameter.0 as i32);
        self.ty(op::LDTOKEN, module).call(&known::RuntimeTypeHandle::ToIntPtr);
        self.call(&known::StubHelpers::CreateCustomMarshaler);
    }

    fn call_custom(&mut self, sides: Sides, method: &CoreMethod) {
        let core = self.core();
        self.load(sides.state(), core.object).address(sides.managed).address(sides.native).op(op::CONV_U).call(method);
    }

    pub fn custom_to_native(&mut self, sides: Sides) {
        self.call_custom(sides, &known::MngdRefCustomMarshaler::ConvertContentsToNative);
    }

    pub fn custom_to_managed(&mut self, ty: Type, sides: Sides) -> Emitted {
        let core = self.core();
        let made = Sides { managed: self.temporary(core.object), ..sides };
        self.call_custom(made, &known::MngdRefCustomMarshaler::ConvertContentsToManaged);
        self.load(made.managed, core.object).ty(op::CASTCLASS, ty);
        self.store(sides.managed, ty);
        Ok(())
    }

    pub fn clean_up_native(&mut self, sides: Sides) {
        self.call_custom(sides, &known::MngdRefCustomMarshaler::ClearNative);
    }

    pub fn clean_up_managed(&mut self, sides: Sides) {
        self.call_custom(sides, &known::MngdRefCustomMarshaler::ClearManaged);
    }
}
