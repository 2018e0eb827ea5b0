//! Storage that is lent out as `'static`, yet can be freed all at once.

#![allow(unsafe_code)]

use parking_lot::Mutex;

use crate::AssemblyName;

/// Dropping one leaks what it keeps.
pub struct Arena(Option<Mutex<Kept>>);

/// What an arena kept. Dropping it leaks that too.
#[derive(Default)]
pub struct Kept(Vec<*mut (dyn Send + Sync)>);

// SAFETY: it owns values that are `Send` and `Sync`.
unsafe impl Send for Kept {}

impl Arena {
    /// It keeps no record, and so never frees anything.
    pub const fn permanent() -> Arena {
        Arena(None)
    }

    pub fn temporary() -> Arena {
        Arena(Some(Mutex::default()))
    }

    #[inline]
    pub fn is_permanent(&self) -> bool {
        self.0.is_none()
    }

    pub fn keep<T: Send + Sync + 'static>(&self, value: T) -> &'static T {
        let value = Box::into_raw(Box::new(value));
        if let Some(kept) = &self.0 {
            kept.lock().0.push(value);
        }
        // SAFETY: only `Kept::free` frees it, whose caller promises that no reference is left.
        unsafe { &*value }
    }

    pub fn keep_all<T: Send + Sync + 'static>(&self, values: Vec<T>) -> &'static [T] {
        if self.is_permanent() || values.is_empty() { values.leak() } else { self.keep(values) }
    }

    pub fn keep_text(&self, text: String) -> &'static str {
        if self.is_permanent() { text.leak() } else { self.keep(text) }
    }

    pub fn adopt(&self, other: Kept) {
        if let Some(kept) = &self.0 {
            kept.lock().0.extend(other.0);
        }
    }

    /// Gives up everything that it has kept so far, which may include itself.
    pub fn take(&self) -> Kept {
        self.0.as_ref().map(|kept| std::mem::take(&mut *kept.lock())).unwrap_or_default()
    }
}

impl Kept {
    /// Drops the values, the latest first.
    ///
    /// # Safety
    /// No reference that the arena gave for them may be used again.
    pub unsafe fn free(self) {
        // SAFETY: `keep` boxed each, and the caller's promise.
        self.0.into_iter().rev().for_each(|value| drop(unsafe { Box::from_raw(value) }));
    }
}

/// A result that owns all of its parts.
pub(crate) trait Owned {}

impl Owned for AssemblyName {}
impl Owned for [u8; 16] {}

/// Lets the readers, which want lasting bytes, find something in bytes that are only borrowed.
pub(crate) fn pretend_static<T: Owned>(bytes: &[u8], read: fn(&'static [u8]) -> Option<T>) -> Option<T> {
    // SAFETY: the result borrows nothing, and this crate's readers keep nothing in statics.
    read(unsafe { &*std::ptr::from_ref(bytes) })
}
