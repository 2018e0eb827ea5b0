//! `WeakReference<T>`, whose own finalizer is empty: CoreLib expects the collector to free its handle.

use claret_gc::Handle;

use crate::prelude::*;

/// The low bits of the one field, which say whether it tracks resurrection and whether COM is involved.
const TAGS: usize = 3;

#[fcall("WeakReference`1::Finalize")]
fn finalize(_: &Thread, reference: Obj) {
    // SAFETY: the field is a tagged handle that the object owns, or just the tags.
    unsafe {
        let field = reference.fields() as *mut usize;
        let tagged = field.replace(field.read() & TAGS);
        if tagged & !TAGS != 0 {
            runtime().heap.handles().free(Handle::from_address(tagged & !TAGS));
        }
    }
}
