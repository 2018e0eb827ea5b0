//! What is worked out once for each class, and then read without a lock.

use std::marker::PhantomData;
use std::sync::atomic::AtomicU8;

use claret_types::Type;

use crate::{Throws, TypeHandle};

/// One such thing. It is kept in each class's method cache, where the address of this is its key.
#[repr(align(64))]
pub struct Fact<T> {
    /// Gives it an address of its own: a linker may merge statics that cannot change.
    _room: AtomicU8,
    kind: PhantomData<fn() -> T>,
}

impl<T: Copy + Send + Sync> Fact<T> {
    #[expect(clippy::new_without_default, reason = "only a static is of use")]
    pub const fn new() -> Fact<T> {
        Fact { _room: AtomicU8::new(0), kind: PhantomData }
    }

    /// `find` may be asked again, and must give the same.
    #[inline]
    pub fn about(&'static self, class: Type, find: impl FnOnce() -> Throws<T>) -> Throws<T> {
        let (handle, key) = (TypeHandle::of(class)?, std::ptr::from_ref(self) as usize);
        if let Some(address) = handle.recall(key) {
            // SAFETY: only the lines below use this key.
            return Ok(unsafe { *(address as *const T) });
        }
        let found = class.lifetime().keep(find()?);
        handle.remember(key, std::ptr::from_ref(found) as usize);
        Ok(*found)
    }
}
