//! The last byte of a `BSTR` whose length is odd. Its string remembers that, so that it goes back as it came.

use std::sync::LazyLock;

use claret_corelib::gc::Weak;
use claret_corelib::prelude::*;
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

/// By the string's address. It may have died.
static BYTES: LazyLock<Mutex<FxHashMap<usize, (Weak, u8)>>> = LazyLock::new(Mutex::default);

#[qcall("StubHelpers_SetStringTrailByte")]
fn remember(cx: &Thread, string: ObjectOnStack, byte: u8) {
    let (string, mut bytes) = (string.get().expect("CoreLib has just made it"), BYTES.lock());
    if bytes.len() == bytes.capacity() {
        bytes.retain(|_, (string, _)| string.get(cx).is_some());
    }
    bytes.insert(string.pinned().address(), (Weak::new(string), byte));
}

#[fcall("StubHelpers::TryGetStringTrailByte")]
fn recall(cx: &Thread, string: Obj, result: Ptr<u8>) -> bool {
    match BYTES.lock().get(&string.address()) {
        Some((known, byte)) if known.get(cx).is_some() => {
            result.set(*byte);
            true
        }
        _ => false,
    }
}
