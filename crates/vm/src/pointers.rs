//! The pointers that CoreLib passes to natives, and keeps valid during the call.
//!
//! Each type says how far its pointer reaches. Only a native's declaration or a `Storable` struct can produce one, and
//! none can leave its thread, so they are safe to follow. Whatever would reach further is `unsafe`.

use claret_abi::Ty;

use crate::object::store;
use crate::{Argument, Arguments, Storable};

/// A pointer or byref to one value, or null.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Ptr<T>(*mut T);

impl<T> Argument for Ptr<T> {
    #[inline]
    fn take(arguments: &mut Arguments) -> Ptr<T> {
        Ptr(arguments.take::<usize>() as *mut T)
    }
}

// SAFETY: it is one pointer, which may be null.
unsafe impl<T: Storable> Storable for Ptr<T> {}

impl<T: Storable> Ptr<T> {
    pub fn address(self) -> usize {
        self.0 as usize
    }

    pub fn is_null(self) -> bool {
        self.0.is_null()
    }

    pub fn get(self) -> T {
        assert!(!self.is_null());
        // SAFETY: CoreLib keeps it valid.
        unsafe { self.0.read_unaligned() }
    }

    pub fn set(self, value: T) {
        assert!(!self.is_null());
        // SAFETY: CoreLib keeps it valid.
        unsafe { store(self.address(), value) }
    }

    /// # Safety
    /// There must be a `U` that many bytes on, for as long as this pointer is valid.
    pub unsafe fn at<U: Storable>(self, offset: usize) -> Ptr<U> {
        Ptr(self.0.wrapping_byte_add(offset).cast())
    }

    /// # Safety
    /// It must lead to that many elements.
    pub unsafe fn buffer(self, length: usize) -> Buffer<T> {
        Buffer { start: self, length }
    }
}

/// Two parameters: a pointer, and the number of elements there as an `int`.
#[derive(Clone, Copy)]
pub struct Buffer<T> {
    start: Ptr<T>,
    length: usize,
}

impl<T> Argument for Buffer<T> {
    const PARTS: &'static [Ty] = &[Ty::I64, Ty::I32];

    fn take(arguments: &mut Arguments) -> Buffer<T> {
        Buffer { start: arguments.take(), length: arguments.take::<u32>() as usize }
    }
}

impl<T: Storable> Buffer<T> {
    pub fn len(self) -> usize {
        self.length
    }

    pub fn is_empty(self) -> bool {
        self.length == 0
    }

    pub fn is_null(self) -> bool {
        self.start.is_null()
    }

    pub fn places(self) -> impl ExactSizeIterator<Item = Ptr<T>> {
        (0..self.length).map(move |index| Ptr(self.start.0.wrapping_add(index)))
    }

    pub fn to_vec(self) -> Vec<T> {
        self.places().map(Ptr::get).collect()
    }

    /// Stores as many of the values as fit, and says how many that was.
    pub fn fill(self, values: impl IntoIterator<Item = T>) -> usize {
        let mut count = 0;
        for (place, value) in self.places().zip(values) {
            place.set(value);
            count += 1;
        }
        count
    }
}

/// A string that ends with a zero, or null.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Terminated<T>(Ptr<T>);

impl<T> Argument for Terminated<T> {
    fn take(arguments: &mut Arguments) -> Terminated<T> {
        Terminated(arguments.take())
    }
}

// SAFETY: it is one pointer, which may be null.
unsafe impl<T: Storable> Storable for Terminated<T> {}

impl<T: Storable + Default + PartialEq> Terminated<T> {
    pub fn start(self) -> Ptr<T> {
        self.0
    }

    /// The code units before the zero; `None` for a null pointer.
    pub fn units(self) -> Option<Vec<T>> {
        if self.0.is_null() {
            return None;
        }
        let endless = Buffer { start: self.0, length: usize::MAX };
        Some(endless.places().map(Ptr::get).take_while(|unit| *unit != T::default()).collect())
    }
}

impl Terminated<u16> {
    /// Unpaired surrogates become U+FFFD.
    pub fn text(self) -> Option<String> {
        self.units().map(|text| String::from_utf16_lossy(&text))
    }
}
