//! References to managed objects, and allocation.

use std::mem::size_of;
use std::ptr::NonNull;
use std::sync::atomic::AtomicU32;

use claret_abi::object::*;
use claret_abi::{MethodTable, flags};
use claret_gc::{Exhausted, Handle, HandleKind, Request};
use claret_sys::keeping_errno;
use claret_types::{Type, TypeKind};

use crate::{Fault, Thread, Throws, TypeHandle, runtime};

/// A reference. It keeps its object alive and in place only while it is in a register or on the stack.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
#[repr(transparent)]
pub struct Obj(NonNull<u8>);

/// A Rust type with the layout of a managed field or element.
///
/// # Safety
/// Every value that the managed type can hold must be valid for it, and `IS_REFERENCE` must be right.
pub unsafe trait Storable: Copy {
    const IS_REFERENCE: bool = false;
}

macro_rules! storable {
    ($($ty:ty),*) => {$(
        // SAFETY: any bits are a valid number, and CoreLib keeps its own Booleans at 0 or 1.
        unsafe impl Storable for $ty {}
    )*};
}

storable!(bool, u8, i8, u16, i16, u32, i32, u64, i64, usize, isize, f32, f64);

// SAFETY: its elements are. References would each need a barrier, and do not compile.
unsafe impl<T: Storable, const N: usize> Storable for [T; N] {
    const IS_REFERENCE: bool = {
        assert!(!T::IS_REFERENCE);
        false
    };
}

// SAFETY: a reference is null or the address of an object.
unsafe impl Storable for Option<Obj> {
    const IS_REFERENCE: bool = true;
}

/// A thread that loads a reference that is stored after this finds the object as it is now.
#[inline]
fn before_publishing() {
    std::sync::atomic::fence(std::sync::atomic::Ordering::Release);
}

/// Stores a value anywhere, with a write barrier if it needs one.
///
/// # Safety
/// `address` must be valid for a `T`.
#[inline]
pub(crate) unsafe fn store<T: Storable>(address: usize, value: T) {
    if T::IS_REFERENCE {
        before_publishing();
    }
    // SAFETY: the caller's promise.
    unsafe { (address as *mut T).write_unaligned(value) };
    if T::IS_REFERENCE {
        runtime().heap.mark_card(address);
    }
}

impl Obj {
    /// # Safety
    /// `address` must be 0 or that of a live object.
    #[inline]
    pub unsafe fn from_address(address: usize) -> Option<Obj> {
        NonNull::new(address as *mut u8).map(Obj)
    }

    #[inline]
    pub fn address(self) -> usize {
        self.0.as_ptr() as usize
    }

    #[inline]
    pub fn type_handle(self) -> TypeHandle {
        // SAFETY: an object starts with its method table.
        unsafe { TypeHandle::from_address(self.0.cast::<usize>().read()) }
    }

    #[inline]
    pub fn method_table(self) -> &'static MethodTable {
        self.type_handle().method_table()
    }

    pub fn ty(self) -> Type {
        self.type_handle().ty()
    }

    /// From now on it never moves, so its address may be kept anywhere.
    pub fn pinned(self) -> Obj {
        // SAFETY: it is alive.
        unsafe { runtime().heap.pin(self.address()) };
        self
    }

    /// The address of the first field, or of a box's value.
    #[inline]
    pub fn fields(self) -> usize {
        self.address() + FIELDS_OFFSET as usize
    }

    #[inline]
    pub fn lock_word(&self) -> &AtomicU32 {
        // SAFETY: every object has a header.
        unsafe { self.0.offset(LOCK_WORD_OFFSET).cast().as_ref() }
    }

    #[inline]
    pub fn flags_word(&self) -> &AtomicU32 {
        // SAFETY: every object has a header.
        unsafe { self.0.offset(FLAGS_WORD_OFFSET).cast().as_ref() }
    }

    /// The number of an array's elements or a string's characters; 0 for any other object.
    #[inline]
    pub fn length(self) -> usize {
        if self.method_table().flags & flags::HAS_COMPONENT_SIZE == 0 {
            return 0;
        }
        // SAFETY: such objects have a length.
        unsafe { self.0.add(LENGTH_OFFSET as usize).cast::<u32>().read() as usize }
    }

    /// The bytes that it takes in the heap.
    pub fn size(self) -> usize {
        size(self.method_table().base_size, self.method_table().component_size(), self.length())
    }

    /// The address of an array's first element or a string's first character.
    #[inline]
    pub fn data(self) -> usize {
        match self.method_table().base_size {
            STRING_BASE_SIZE => self.address() + STRING_CHARS_OFFSET as usize,
            base_size => self.address() + base_size as usize - HEADER_SIZE,
        }
    }

    fn check_elements<T: Storable>(self) {
        let table = self.method_table();
        let matches =
            table.component_size() as usize == size_of::<T>() && table.references.is_empty() != T::IS_REFERENCE;
        assert!(matches, "the elements of {} are not {}", self.ty(), std::any::type_name::<T>());
    }

    /// An array's elements or a string's characters.
    pub fn elements<T: Storable>(&self) -> &[T] {
        self.check_elements::<T>();
        // SAFETY: the element type was checked, and the slice itself keeps the object in place.
        unsafe { std::slice::from_raw_parts(self.data() as *const T, self.length()) }
    }

    /// It does not check a reference's type against the array's.
    pub fn set_element<T: Storable>(self, index: usize, value: T) {
        let slot = &raw const self.elements::<T>()[index];
        // SAFETY: indexing checked the bounds.
        unsafe { store(slot as usize, value) };
    }

    /// A string's text. Unpaired surrogates become U+FFFD.
    pub fn text(self) -> String {
        String::from_utf16_lossy(self.elements())
    }
}

/// Keeps an object alive and in place from anywhere.
pub struct Root(Handle);

impl Root {
    pub fn new(object: Obj) -> Root {
        Root(runtime().heap.handles().alloc(HandleKind::Strong, object.address()))
    }

    #[inline]
    pub fn get(&self) -> Obj {
        Obj(NonNull::new(self.0.get() as *mut u8).expect("a strong handle is never cleared"))
    }
}

impl Drop for Root {
    fn drop(&mut self) {
        runtime().heap.handles().free(self.0);
    }
}

/// What the Rust code that allocates has besides, back to the managed code that called it.
#[derive(Clone, Copy)]
pub(crate) enum Holding {
    Objects,
    Nothing,
}

impl Thread {
    /// A zeroed instance or box. It runs no constructor or initializer.
    #[inline]
    pub fn new_object(&self, ty: TypeHandle) -> Throws<Obj> {
        self.allocate(ty.method_table(), 0, Holding::Objects)
    }

    /// A zeroed `T[]`, given that type.
    #[inline]
    pub fn new_vector(&self, ty: TypeHandle, length: isize) -> Throws<Obj> {
        self.allocate_vector(ty, length, Holding::Objects)
    }

    #[inline]
    pub(crate) fn allocate_vector(&self, ty: TypeHandle, length: isize, holding: Holding) -> Throws<Obj> {
        match usize::try_from(length) {
            Ok(length @ 0..=MAX_ARRAY_LENGTH) => self.allocate(ty.method_table(), length, holding),
            Ok(length) if length <= i32::MAX as usize => Err(Fault::ArrayTooLarge.into()),
            _ => Err(Fault::Overflow.into()),
        }
    }

    /// A `T[]`, given `T` and the elements. References among them must be kept alive by other means.
    pub fn new_vector_of<T: Storable>(&self, element: Type, values: &[T]) -> Throws<Obj> {
        let array = self.new_vector(TypeHandle::of(element.vector())?, values.len() as isize)?;
        array.check_elements::<T>();
        // SAFETY: the array is new, so it needs no barrier, and it has this many such elements.
        unsafe { values.as_ptr().copy_to_nonoverlapping(array.data() as *mut T, values.len()) };
        Ok(array)
    }

    /// An array of any kind, with a (lower bound, length) for each dimension.
    pub fn new_array(&self, ty: TypeHandle, dimensions: &[(i32, i32)]) -> Throws<Obj> {
        assert_eq!(ty.ty().rank() as usize, dimensions.len());
        if let [(0, length)] = *dimensions {
            let element = ty.ty().element().expect("an array has elements");
            return self.new_vector(TypeHandle::of(element.vector())?, length as isize);
        }
        if dimensions.iter().any(|&(_, length)| length < 0) || matches!(ty.ty().kind(), TypeKind::Vector(_)) {
            return Err(Fault::Overflow.into());
        }
        let total = dimensions.iter().try_fold(1usize, |total, &(_, length)| {
            total.checked_mul(length as usize).filter(|&total| total.max(length as usize) <= MAX_ARRAY_LENGTH)
        });
        let array = self.allocate(ty.method_table(), total.ok_or(Fault::ArrayTooLarge)?, Holding::Objects)?;
        let bounds = (array.address() + ARRAY_DATA_OFFSET as usize) as *mut i32;
        for (index, &(lower, length)) in dimensions.iter().enumerate() {
            // SAFETY: such an array has a length and a lower bound for each dimension there.
            unsafe {
                bounds.add(index).write(length);
                bounds.add(dimensions.len() + index).write(lower);
            }
        }
        Ok(array)
    }

    /// A string of that many NULs.
    #[inline]
    pub fn new_blank_string(&self, length: usize) -> Throws<Obj> {
        self.allocate_string(length, Holding::Objects)
    }

    #[inline]
    pub(crate) fn allocate_string(&self, length: usize, holding: Holding) -> Throws<Obj> {
        if length > MAX_STRING_LENGTH {
            return Err(Fault::OutOfMemory.into());
        }
        self.allocate(TypeHandle::of(runtime().loader.core().string)?.method_table(), length, holding)
    }

    pub fn new_utf16_string(&self, text: &[u16]) -> Throws<Obj> {
        let string = self.new_blank_string(text.len())?;
        // SAFETY: the string is new and has that length.
        unsafe { text.as_ptr().copy_to_nonoverlapping(string.data() as *mut u16, text.len()) };
        Ok(string)
    }

    pub fn new_string(&self, text: &str) -> Throws<Obj> {
        self.new_utf16_string(&Vec::from_iter(text.encode_utf16()))
    }

    /// What `box` makes of a value; a reference is returned as it is.
    ///
    /// # Safety
    /// `value` must be the address of a value of the type.
    pub unsafe fn box_value(&self, ty: Type, value: usize) -> Throws<Option<Obj>> {
        // SAFETY: the caller's promise; the new box has room for the value.
        unsafe {
            if !ty.is_value_type() {
                return Ok(Obj::from_address(*(value as *const usize)));
            }
            if let Some(inner) = ty.nullable_value() {
                let has_value = *(value as *const u8) != 0;
                return if has_value {
                    self.box_value(inner, value + ty.nullable_value_offset()? as usize)
                } else {
                    Ok(None)
                };
            }
            let size = ty.storage()?.0 as usize;
            let boxed = self.new_object(TypeHandle::of(ty)?)?;
            (value as *const u8).copy_to_nonoverlapping(boxed.fields() as *mut u8, size);
            Ok(Some(boxed))
        }
    }

    #[inline]
    pub(crate) fn allocate(&self, table: &'static MethodTable, length: usize, holding: Holding) -> Throws<Obj> {
        let address = match runtime().heap.allocate(&self.residence().mutator, &self.context.buffer, table, length) {
            Ok(address) => address,
            Err(exhausted) => self.collect_and_allocate(exhausted, table, length, holding)?,
        };
        let object = Obj(NonNull::new(address as *mut u8).expect("the heap is not at address 0"));
        crate::notify(|observer| observer.allocated(self, object));
        Ok(object)
    }

    #[cold]
    fn collect_and_allocate(
        &self,
        mut exhausted: Exhausted,
        table: &'static MethodTable,
        length: usize,
        holding: Holding,
    ) -> Throws<usize> {
        keeping_errno(|| {
            let (heap, mutator, mut last) = (&runtime().heap, &self.residence().mutator, Request::Minor);
            loop {
                last = match exhausted {
                    Exhausted::Collect(request) => request,
                    Exhausted::Full => last.escalated().ok_or(Fault::OutOfMemory)?,
                    Exhausted::TooLarge => return Err(Fault::OutOfMemory.into()),
                    Exhausted::Clear(mut room) => {
                        self.blocking(|| heap.clear(&mut room));
                        return Ok(heap.allocate_in(mutator, room, table, length));
                    }
                };
                let collect = || self.collect_unless_done(last, (last == Request::Due).then(|| self.epoch()));
                match holding {
                    Holding::Objects => collect(),
                    // SAFETY: the caller has said so.
                    Holding::Nothing => unsafe { self.bare(collect) },
                }
                match heap.allocate_after_collection(mutator, &self.context.buffer, table, length) {
                    Ok(address) => return Ok(address),
                    Err(again) => exhausted = again,
                }
            }
        })
    }
}

/// Moves memory that may hold references, never tearing an aligned word, and marks the cards.
///
/// # Safety
/// Both ranges must be valid.
pub unsafe extern "C" fn move_with_barrier(destination: usize, source: usize, size: usize) {
    // An empty span's address may be null.
    if size == 0 {
        return;
    }
    before_publishing();
    let aligned = (destination | source | size).is_multiple_of(8);
    // SAFETY: the caller's promise.
    unsafe {
        if aligned {
            crate::arch::move_words(destination, source, size);
        } else {
            (source as *const u8).copy_to(destination as *mut u8, size);
        }
    }
    runtime().heap.mark_cards(destination..destination + size);
}
