//! The arrays that CoreLib's `AsAnyMarshaler` passes.

use claret_corelib::prelude::*;
use claret_stubs::marshalling::{Refusal, Step, Text, array_stub};

fn convert_array(cx: &Thread, state: Ptr<u8>, array: ObjectOnStack, native: usize, step: Step) -> Throws<()> {
    /// The `VarEnum` that CoreLib makes up for ANSI characters.
    const ANSI: u16 = 253;
    static STUBS: Interner<(Type, bool, Step), Method> = Interner::new();
    let array = array.get().ok_or(Fault::NullReference)?;
    // SAFETY: each of these natives takes such a struct.
    let is_ansi = unsafe { net10::MarshalerState::m_vt.within(state) }.get() == ANSI;
    let key = (array.ty(), is_ansi, step);
    let stub = match STUBS.get(&key) {
        Some(known) => known,
        None => {
            let made = array_stub(array.ty(), if is_ansi { Text::Utf8 } else { Text::Utf16 }, step)
                .map_err(Refusal::into_error)?;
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
