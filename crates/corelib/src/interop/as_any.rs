//! `UnmanagedType.AsAny`. CoreLib's `AsAnyMarshaler` does the work, and comes back here for arrays.

use claret_metadata::il::op;

use super::convert::{Direction, Sides};
use super::emitter::{Emitted, Emitter, Place, helper, static_signature};
use super::marshaller::{Directive, Marshaller, Position, Refusal, Text};
use super::native_layout::buffer;
use super::plan::Parameter;
use crate::prelude::*;

const CLASS: &str = "System.StubHelpers.AsAnyMarshaler";
pub static STATE: CoreType = CoreType::new(CLASS);
static ARRAY_STATE: CoreType = CoreType::new("System.StubHelpers.MngdNativeArrayMarshaler+MarshalerState");

impl Emitter {
    pub fn any_to_native(&mut self, parameter: &Parameter, text: Text, sides: Sides) -> Emitted {
        let flags =
            i32::from(parameter.is_in) << 28 | i32::from(parameter.is_out) << 29 | i32::from(text == Text::Utf8) << 16;
        let array_state = self.temporary(buffer(ARRAY_STATE.get().storage()?.0)?);
        self.address(sides.state()).address(array_state).op(op::CONV_I).call(helper!(CLASS, ".ctor", "IntPtr"));
        self.address(sides.state()).load(sides.managed, core().object).ldc(flags);
        self.call(helper!(CLASS, "ConvertToNative", "Object", "Int32"));
        self.store(sides.native, core().isize);
        Ok(())
    }

    pub fn any_to_managed(&mut self, sides: Sides) {
        self.address(sides.state()).load(sides.managed, core().object).pointer(sides.native);
        self.call(helper!(CLASS, "ConvertToManaged", "Object", "IntPtr"));
    }

    pub fn free_any(&mut self, sides: Sides) {
        self.address(sides.state()).pointer(sides.native).call(helper!(CLASS, "ClearNative", "IntPtr"));
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Step {
    MakeRoom,
    ToNative,
    ToManaged,
}

/// It takes the array, and the address of the pointer to its native copy.
fn array_stub(array: Type, text: Text, step: Step) -> Result<Method, Refusal> {
    let marshaller = Marshaller::new(array, Directive::default(), text, Position::Parameter)?;
    let mut emitter = Emitter::default();
    let count = Some(emitter.temporary(core().i32));
    let sides = Sides { count, ..Sides::new(Place::argument(0), Place::via_argument(1)) };
    match step {
        Step::MakeRoom => emitter.make_room(&marshaller, sides, Direction::ToNative)?,
        Step::ToNative => emitter.contents(&marshaller, sides, Direction::ToNative)?,
        Step::ToManaged => emitter.contents(&marshaller, sides, Direction::ToManaged)?,
    }
    emitter.op(op::RET);
    let signature = static_signature(&[array, core().isize.pointer()]);
    let owner = array.element().expect("it is an array");
    Ok(emitter.stub.into_method(owner, "Marshal", signature))
}

fn convert_array(cx: &Thread, state: Ptr<u8>, array: ObjectOnStack, native: usize, step: Step) -> Throws<()> {
    /// The `VarEnum` that CoreLib makes up for ANSI characters.
    const ANSI: u16 = 253;
    static STUBS: Interner<(Type, bool, Step), Method> = Interner::new();
    let array = array.get().ok_or(Fault::NullReference)?;
    let is_ansi = state.skip(ARRAY_STATE.get().field("m_vt")?.offset()? as usize).cast::<u16>().get() == ANSI;
    let key = (array.ty(), is_ansi, step);
    let stub = match STUBS.get(&key) {
        Some(known) => known,
        None => {
            let made = array_stub(array.ty(), if is_ansi { Text::Utf8 } else { Text::Utf16 }, step)?;
            STUBS.publish_for(array.ty().lifetime(), key, made)
        }
    };
    cx.call(stub, &[array.into(), native.into()]).map(drop)
}

#[qcall("MngdNativeArrayMarshaler_ConvertSpaceToNative")]
fn make_room(cx: &Thread, state: Ptr<u8>, array: ObjectOnStack, native: usize) -> Throws<()> {
    convert_array(cx, state, array, native, Step::MakeRoom)
}

#[qcall("MngdNativeArrayMarshaler_ConvertContentsToNative")]
fn to_native(cx: &Thread, state: Ptr<u8>, array: ObjectOnStack, native: usize) -> Throws<()> {
    convert_array(cx, state, array, native, Step::ToNative)
}

#[qcall("MngdNativeArrayMarshaler_ConvertContentsToManaged")]
fn to_managed(cx: &Thread, state: Ptr<u8>, array: ObjectOnStack, native: usize) -> Throws<()> {
    convert_array(cx, state, array, native, Step::ToManaged)
}
