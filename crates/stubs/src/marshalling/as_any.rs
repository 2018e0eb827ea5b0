//! `UnmanagedType.AsAny`. CoreLib's `AsAnyMarshaler` does the work, and asks the runtime to convert arrays.

use claret_metadata::il::op;

use super::convert::{Direction, Sides};
use super::emitter::{Emitted, Emitter, Place, static_signature};
use super::marshaller::{Directive, Marshaller, Position, Refusal, Text};
use super::native_layout::buffer;
use super::plan::Parameter;
use crate::prelude::*;

impl Emitter {
    pub fn any_to_native(&mut self, parameter: &Parameter, text: Text, sides: Sides) -> Emitted {
        let core = self.core();
        let flags =
            i32::from(parameter.is_in) << 28 | i32::from(parameter.is_out) << 29 | i32::from(text == Text::Utf8) << 16;
        match self.loader.library().version {
            Version::Net10 => {
                let array_state = self.temporary(buffer(core, net10::MarshalerState.get_in(self.loader).storage()?.0)?);
                self.address(sides.state()).address(array_state).op(op::CONV_I).call(&net10::AsAnyMarshaler::new)
            }
            Version::Net11 => self
                .address(sides.state())
                .load(sides.managed, core.object)
                .ldc(flags)
                .call(&net11::AsAnyMarshaler::new),
        };
        self.address(sides.state()).load(sides.managed, core.object).ldc(flags);
        self.call(&known::AsAnyMarshaler::ConvertToNative);
        self.store(sides.native, core.isize);
        Ok(())
    }

    pub fn any_to_managed(&mut self, sides: Sides) {
        let core = self.core();
        self.address(sides.state()).load(sides.managed, core.object).pointer(sides.native);
        self.call(&known::AsAnyMarshaler::ConvertToManaged);
    }

    pub fn free_any(&mut self, sides: Sides) {
        self.address(sides.state()).pointer(sides.native).call(&known::AsAnyMarshaler::ClearNative);
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Step {
    MakeRoom,
    ToNative,
    ToManaged,
}

/// It takes the array, and the address of the pointer to its native copy.
pub fn array_stub(array: Type, text: Text, step: Step) -> Result<Method, Refusal> {
    let marshaller = Marshaller::new(array, Directive::default(), text, Position::Parameter)?;
    let mut emitter = Emitter::new(array.loader());
    let core = emitter.core();
    let count = Some(emitter.temporary(core.i32));
    let sides = Sides { count, ..Sides::new(Place::argument(0), Place::via_argument(1)) };
    match step {
        Step::MakeRoom => emitter.make_room(&marshaller, sides, Direction::ToNative)?,
        Step::ToNative => emitter.contents(&marshaller, sides, Direction::ToNative)?,
        Step::ToManaged => emitter.contents(&marshaller, sides, Direction::ToManaged)?,
    }
    emitter.op(op::RET);
    let signature = static_signature(core, &[array, core.isize.pointer()]);
    let owner = array.element().expect("it is an array");
    Ok(emitter.stub.into_method(owner, "Marshal", signature))
}
