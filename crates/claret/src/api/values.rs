//! The Rust types that stand for managed ones.

use std::any::TypeId;

use bytemuck::Pod;
use claret_corelib::hosted::exception;
use claret_types::CoreType;
use claret_types::known;
use claret_types::{Primitive, Type, TypeFlags};
use claret_vm::{Obj, Thread, Throws, TypeHandle, runtime};

use super::Object;

/// A type that managed code can be given. docs/embedding.md lists them.
pub trait Parameter: sealed::ToManaged {
    /// The type itself, with any borrow lasting for `'a`.
    type Given<'a>: sealed::ToManaged;
}

/// A type that managed code can give. docs/embedding.md lists them.
pub trait Output: sealed::FromManaged {}

/// A C# struct of the same size and sequential layout that holds no references. Declare `T` with `#[repr(C)]`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Struct<T>(pub T);

pub(super) mod sealed {
    use super::*;

    pub trait ToManaged {
        /// What managed code reads, which keeps any object in it alive while it is on the stack.
        type Raw: Copy;

        fn fits(ty: Type) -> bool;
        /// `ty` must fit.
        fn lower(self, cx: &Thread, ty: Type) -> Throws<Self::Raw>;
    }

    pub trait FromManaged: Sized {
        /// It is as large as the managed value, and any bits are valid for it.
        type Raw: Copy;

        fn fits(ty: Type) -> bool;
        fn lift(cx: &Thread, raw: Self::Raw) -> Throws<Self>;
    }
}

use sealed::{FromManaged, ToManaged};

macro_rules! numbers {
    ($($ty:ty: $($primitive:ident)|+;)*) => {
        /// `None` if `T` is no number.
        fn is_number<T: 'static>(ty: Type) -> Option<bool> {
            $(if TypeId::of::<T>() == TypeId::of::<$ty>() {
                return Some(matches!(ty.primitive(), $(Some(Primitive::$primitive))|+));
            })*
            None
        }

        $(plain!([] $ty, $ty, |value| value, |raw| raw, is_plain::<$ty>);)*
    };
}

/// Values that cross as their bits.
macro_rules! plain {
    ([$($generics:tt)*] $ty:ty, $raw:ty, $lower:expr, $lift:expr, $fits:expr) => {
        impl<$($generics)*> Parameter for $ty {
            type Given<'a> = $ty;
        }

        impl<$($generics)*> Output for $ty {}

        impl<$($generics)*> ToManaged for $ty {
            type Raw = $raw;

            fn fits(ty: Type) -> bool {
                $fits(ty)
            }

            #[inline]
            fn lower(self, _: &Thread, _: Type) -> Throws<$raw> {
                let lower: fn($ty) -> $raw = $lower;
                Ok(lower(self))
            }
        }

        impl<$($generics)*> FromManaged for $ty {
            type Raw = $raw;

            fn fits(ty: Type) -> bool {
                $fits(ty)
            }

            #[inline]
            fn lift(_: &Thread, raw: $raw) -> Throws<$ty> {
                let lift: fn($raw) -> $ty = $lift;
                Ok(lift(raw))
            }
        }
    };
}

numbers! {
    i8: I8; u8: U8; i16: I16; u16: U16 | Char; i32: I32; u32: U32; i64: I64; u64: U64;
    isize: ISize; usize: USize; f32: F32; f64: F64;
}

plain!([](), (), |()| (), |()| (), Type::is_void);
plain!([] bool, u8, u8::from, |raw| raw != 0, |ty: Type| ty.primitive() == Some(Primitive::Bool));
plain!([T: Pod] Struct<T>, T, |value| value.0, Struct, is_plain::<T>);

/// Whether the type's values are `T`s.
fn is_plain<T: Pod>(ty: Type) -> bool {
    let has_layout = ty.flags().intersects(TypeFlags::SEQUENTIAL_LAYOUT | TypeFlags::EXPLICIT_LAYOUT);
    let is_struct = ty.is_value_type() && ty.primitive().is_none() && has_layout && !ty.is_byref_like();
    is_number::<T>(ty).unwrap_or_else(|| {
        is_struct
            && ty.contains_references().is_ok_and(|contains| !contains)
            && ty.storage().is_ok_and(|(size, _)| size as usize == size_of::<T>())
    })
}

/// Types that are references in managed code, so that an `Option` of one can be null.
pub trait Reference {}

/// Types that are made from a reference which is not null.
pub trait FromReference: Sized {
    fn fits(ty: Type) -> bool;
    fn from(cx: &Thread, object: Obj) -> Throws<Self>;
}

fn object(raw: usize) -> Option<Obj> {
    // SAFETY: managed code gave it as a reference.
    unsafe { Obj::from_address(raw) }
}

fn not_null(object: Option<Obj>) -> Throws<Obj> {
    object
        .ok_or_else(|| exception(&known::NullReferenceException, "The value is null, but its Rust type is no Option."))
}

macro_rules! from_references {
    ($([$($generics:tt)*] $ty:ty: $fits:expr, $from:expr;)*) => {$(
        impl<$($generics)*> FromReference for $ty {
            fn fits(ty: Type) -> bool {
                $fits(ty)
            }

            fn from(cx: &Thread, object: Obj) -> Throws<$ty> {
                let from: fn(&Thread, Obj) -> Throws<$ty> = $from;
                from(cx, object)
            }
        }

        impl<$($generics)*> Output for $ty {}

        impl<$($generics)*> FromManaged for $ty {
            type Raw = usize;

            fn fits(ty: Type) -> bool {
                $fits(ty)
            }

            fn lift(cx: &Thread, raw: usize) -> Throws<$ty> {
                FromReference::from(cx, not_null(object(raw))?)
            }
        }
    )*};
}

fn is_string(ty: Type) -> bool {
    ty == runtime().loader.core().string
}

fn is_vector_of(ty: Type, fits: fn(Type) -> bool) -> bool {
    ty.is_vector() && ty.element().is_some_and(fits)
}

/// The types whose `Vec` is an array.
pub trait Element: Sized {
    fn fits(ty: Type) -> bool;
    fn read(array: Obj) -> Throws<Vec<Self>>;
    fn write(cx: &Thread, element: Type, values: &[Self]) -> Throws<Obj>;
}

fn read_plain<T: Pod>(array: Obj) -> Vec<T> {
    // SAFETY: its elements are `T`s, though they may be less aligned.
    (0..array.length()).map(|index| unsafe { (array.data() as *const T).add(index).read_unaligned() }).collect()
}

fn write_plain<T: Pod>(cx: &Thread, element: Type, values: &[T]) -> Throws<Obj> {
    let (array, bytes) = (
        cx.new_vector(TypeHandle::of(element.vector())?, values.len() as isize)?,
        bytemuck::cast_slice::<T, u8>(values),
    );
    // SAFETY: the array is new, and has that many `T`s.
    unsafe { bytes.as_ptr().copy_to_nonoverlapping(array.data() as *mut u8, bytes.len()) };
    Ok(array)
}

macro_rules! number_elements {
    ($($ty:ty),*) => {$(
        impl Element for $ty {
            fn fits(ty: Type) -> bool {
                is_plain::<$ty>(ty)
            }

            fn read(array: Obj) -> Throws<Vec<$ty>> {
                Ok(read_plain(array))
            }

            fn write(cx: &Thread, element: Type, values: &[$ty]) -> Throws<Obj> {
                write_plain(cx, element, values)
            }
        }
    )*};
}

number_elements!(i8, u8, i16, u16, i32, u32, i64, u64, isize, usize, f32, f64);

impl<T: Pod> Element for Struct<T> {
    fn fits(ty: Type) -> bool {
        is_plain::<T>(ty)
    }

    fn read(array: Obj) -> Throws<Vec<Self>> {
        Ok(read_plain(array).into_iter().map(Struct).collect())
    }

    fn write(cx: &Thread, element: Type, values: &[Self]) -> Throws<Obj> {
        write_plain(cx, element, &Vec::from_iter(values.iter().map(|value| value.0)))
    }
}

impl Element for String {
    fn fits(ty: Type) -> bool {
        is_string(ty)
    }

    fn read(array: Obj) -> Throws<Vec<String>> {
        array.elements().iter().map(|&string| not_null(string).map(Obj::text)).collect()
    }

    fn write(cx: &Thread, element: Type, values: &[String]) -> Throws<Obj> {
        let array = cx.new_vector(TypeHandle::of(element.vector())?, values.len() as isize)?;
        for (index, value) in values.iter().enumerate() {
            array.set_element(index, Some(cx.new_string(value)?));
        }
        Ok(array)
    }
}

from_references! {
    [] String: is_string, |_, string| Ok(string.text());
    [] Object: Type::is_reference, |cx, object| Ok(Object::new(cx, object));
    [T: Element] Vec<T>: |ty| is_vector_of(ty, T::fits), |_, array| T::read(array);
}

impl<T: FromReference> Output for Option<T> {}

impl<T: FromReference> FromManaged for Option<T> {
    type Raw = usize;

    fn fits(ty: Type) -> bool {
        T::fits(ty)
    }

    fn lift(cx: &Thread, raw: usize) -> Throws<Option<T>> {
        object(raw).map(|object| T::from(cx, object)).transpose()
    }
}

macro_rules! to_references {
    ($([$($generics:tt)*] $ty:ty as $given:ty: $fits:expr, $lower:expr;)*) => {$(
        impl<$($generics)*> Parameter for $ty {
            type Given<'a> = $given;
        }

        impl<$($generics)*> Reference for $ty {}

        impl<$($generics)*> ToManaged for $ty {
            type Raw = usize;

            fn fits(ty: Type) -> bool {
                $fits(ty)
            }

            fn lower(self, cx: &Thread, ty: Type) -> Throws<usize> {
                let lower: fn(Self, &Thread, Type) -> Throws<Obj> = $lower;
                lower(self, cx, ty).map(Obj::address)
            }
        }
    )*};
}

pub(super) use to_references;

fn checked(object: &Object, cx: &Thread, ty: Type) -> Throws<Obj> {
    let object = object.get(cx)?;
    if object.is_instance(TypeHandle::of(ty)?)? {
        Ok(object)
    } else {
        Err(claret_vm::Fault::InvalidCast { from: object.ty(), to: ty }.into())
    }
}

fn element(ty: Type) -> Type {
    ty.element().unwrap_or_else(|| ty.arguments()[0])
}

to_references! {
    [] &str as &'a str: is_string, |text, cx, _| cx.new_string(text);
    [] String as String: is_string, |text, cx, _| cx.new_string(&text);
    [] &Object as &'a Object: Type::is_reference, checked;
    [] Object as Object: Type::is_reference, |object, cx, ty| checked(&object, cx, ty);
    [T: Element] Vec<T> as Vec<T>: |ty| is_vector_of(ty, T::fits), |values, cx, ty| T::write(cx, element(ty), &values);
}

impl<T: Parameter + Reference> Parameter for Option<T>
where
    for<'a> T::Given<'a>: Reference + ToManaged<Raw = usize>,
    T: ToManaged<Raw = usize>,
{
    type Given<'a> = Option<T::Given<'a>>;
}

impl<T: Reference + ToManaged<Raw = usize>> ToManaged for Option<T> {
    type Raw = usize;

    fn fits(ty: Type) -> bool {
        T::fits(ty)
    }

    fn lower(self, cx: &Thread, ty: Type) -> Throws<usize> {
        self.map_or(Ok(0), |value| value.lower(cx, ty))
    }
}

fn is_span_of<T: Pod>(ty: Type, class: &CoreType) -> bool {
    ty.is(class) && is_plain::<T>(element(ty))
}

/// A span is its address and then its length.
fn span<T>(start: *const T, length: usize) -> Throws<[usize; 2]> {
    let too_long = |_| exception(&known::OverflowException, "The slice has more elements than a span can hold.");
    Ok([start as usize, i32::try_from(length).map_err(too_long)? as usize])
}

impl<T: Pod> Parameter for &[T] {
    type Given<'a> = &'a [T];
}

impl<T: Pod> ToManaged for &[T] {
    type Raw = [usize; 2];

    fn fits(ty: Type) -> bool {
        is_span_of::<T>(ty, &known::ReadOnlySpan) || is_vector_of(ty, is_plain::<T>)
    }

    fn lower(self, cx: &Thread, ty: Type) -> Throws<[usize; 2]> {
        if ty.is_vector() {
            Ok([write_plain(cx, element(ty), self)?.address(), 0])
        } else {
            span(self.as_ptr(), self.len())
        }
    }
}

impl<T: Pod> Parameter for &mut [T] {
    type Given<'a> = &'a mut [T];
}

impl<T: Pod> ToManaged for &mut [T] {
    type Raw = [usize; 2];

    fn fits(ty: Type) -> bool {
        is_span_of::<T>(ty, &known::Span)
    }

    fn lower(self, _: &Thread, _: Type) -> Throws<[usize; 2]> {
        span(self.as_mut_ptr(), self.len())
    }
}
