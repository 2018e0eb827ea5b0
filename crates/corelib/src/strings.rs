//! `System.String`.

use std::sync::LazyLock;

use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use crate::prelude::*;

static INTERNED: LazyLock<Mutex<FxHashMap<Box<[u16]>, Root>>> = LazyLock::new(Mutex::default);

fn interned(text: &[u16]) -> Option<Obj> {
    INTERNED.lock().get(text).map(Root::get)
}

fn intern(string: Obj) -> Obj {
    INTERNED.lock().entry(string.elements().into()).or_insert_with(|| Root::new(string)).get()
}

/// The one string with this text that lives for ever.
pub fn literal(cx: &Thread, text: &[u16]) -> Throws<Obj> {
    interned(text).map_or_else(|| cx.new_utf16_string(text).map(intern), Ok)
}

#[qcall("String_Intern")]
fn intern_string(_: &Thread, string: ObjectOnStack) {
    string.set(string.get().map(intern));
}

#[qcall("String_IsInterned")]
fn is_interned(_: &Thread, string: ObjectOnStack) {
    string.set(string.get().and_then(|string| interned(string.elements())));
}

#[fcall("String::FastAllocateString")]
fn allocate(cx: &Thread, _: TypeHandle, length: usize) -> Throws<Obj> {
    cx.new_blank_string(length)
}
