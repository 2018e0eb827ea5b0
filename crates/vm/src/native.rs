//! Rust functions that managed code calls. Their signatures say how to read the arguments.

use claret_abi::{Places, Ty};
use claret_types::{Assembly, Field, Method, Token, Type};

use crate::arch::Registers;
use crate::{Entry, Obj, Storable, Thread, Throws, TypeHandle};

/// It may be called only with the registers of a call of what it was declared for, as an `extern` function may.
pub type NativeFn = unsafe fn(&Thread, &mut Registers) -> Throws<()>;

/// The arguments of a native call that have not been read yet.
pub struct Arguments<'a> {
    registers: &'a mut Registers,
    places: Places,
}

impl<'a> Arguments<'a> {
    #[inline]
    pub(crate) fn new(registers: &'a mut Registers) -> Arguments<'a> {
        Arguments { registers, places: Places::default() }
    }

    #[inline]
    pub fn take<T: Argument>(&mut self) -> T {
        T::take(self)
    }

    #[inline]
    fn bits(&mut self, ty: Ty) -> u64 {
        let address = self.registers.incoming(self.places.argument(ty));
        // SAFETY: it is a saved register, or a word of the caller's stack.
        unsafe { address.cast::<u64>().read() }
    }
}

/// A parameter of a native. The caller is trusted to pass what the declaration says.
pub trait Argument {
    /// The registers that it takes: a small struct has one for each field.
    const PARTS: &'static [Ty] = &[Ty::I64];

    fn take(arguments: &mut Arguments) -> Self;
}

pub trait Return {
    const PART: Option<Ty> = Some(Ty::I64);

    fn bits(self) -> Throws<u64>;
}

macro_rules! scalars {
    ($($ty:ty: $part:ident, $from:expr, $to:expr;)*) => {$(
        impl Argument for $ty {
            const PARTS: &'static [Ty] = &[Ty::$part];

            #[inline]
            fn take(arguments: &mut Arguments) -> $ty {
                let convert: fn(u64) -> $ty = $from;
                convert(arguments.bits(Ty::$part))
            }
        }

        impl Return for $ty {
            const PART: Option<Ty> = Some(Ty::$part);

            #[inline]
            fn bits(self) -> Throws<u64> {
                let convert: fn($ty) -> u64 = $to;
                Ok(convert(self))
            }
        }
    )*};
}

macro_rules! integers {
    ($($ty:ty: $part:ident),*) => {
        scalars!($($ty: $part, |bits| bits as $ty, |value| value as u64;)*);
    };
}

integers!(u8: I32, u16: I32, i32: I32, u32: I32, i64: I64, isize: I64, usize: I64);

scalars! {
    u64: I64, |bits| bits, |value| value;
    Token: I32, |bits| Token(bits as u32), |token| token.0.into();
    // Serves the four-byte `BOOL` too.
    bool: I32, |bits| bits as u32 != 0, u64::from;
    f32: F32, |bits| f32::from_bits(bits as u32), |value| value.to_bits().into();
    f64: F64, f64::from_bits, f64::to_bits;
}

/// Values that managed code holds as an address, which may be null where the native takes an `Option`.
macro_rules! addresses {
    ($($ty:ty: $from:expr, $to:expr;)*) => {
        scalars! {$(
            Option<$ty>: I64, |bits| {
                let convert: fn(usize) -> $ty = $from;
                (bits != 0).then(|| convert(bits as usize))
            }, |value| value.map_or(0, $to) as u64;
        )*}
        $(
            impl Argument for $ty {
                #[inline]
                fn take(arguments: &mut Arguments) -> $ty {
                    arguments.take::<Option<$ty>>().expect(concat!("CoreLib passes no null ", stringify!($ty)))
                }
            }

            impl Return for $ty {
                #[inline]
                fn bits(self) -> Throws<u64> {
                    Some(self).bits()
                }
            }
        )*
    };
}

fn object_at(address: usize) -> Obj {
    // SAFETY: the native declared a reference.
    unsafe { Obj::from_address(address) }.expect("it is not null")
}

fn handle_at(address: usize) -> TypeHandle {
    // SAFETY: the native declared a type handle.
    unsafe { TypeHandle::from_address(address) }
}

fn data_at<T>(address: usize) -> &'static T {
    // SAFETY: the native declared a handle, which is the address of data that CoreLib keeps alive during the call.
    unsafe { &*(address as *const T) }
}

addresses! {
    Obj: object_at, Obj::address;
    TypeHandle: handle_at, TypeHandle::address;
    Method: |address| Method(data_at(address)), |method: Method| std::ptr::from_ref(method.0) as usize;
    Field: |address| Field(data_at(address)), |field: Field| std::ptr::from_ref(field.0) as usize;
    Assembly: |address| Assembly(data_at(address)), |assembly: Assembly| std::ptr::from_ref(assembly.0) as usize;
}

macro_rules! storable_handles {
    ($($ty:ty),*) => {$(
        // SAFETY: each is one pointer, and `None` is null.
        unsafe impl Storable for Option<$ty> {}
    )*};
}

storable_handles!(Method, Field, Assembly);

impl Return for Entry {
    fn bits(self) -> Throws<u64> {
        self.address().bits()
    }
}

/// A type handle.
impl Argument for Type {
    fn take(arguments: &mut Arguments) -> Type {
        arguments.take::<TypeHandle>().ty()
    }
}

impl Return for Type {
    fn bits(self) -> Throws<u64> {
        TypeHandle::of(self)?.bits()
    }
}

impl Return for () {
    const PART: Option<Ty> = None;

    #[inline]
    fn bits(self) -> Throws<u64> {
        Ok(0)
    }
}

impl<T: Return> Return for Throws<T> {
    const PART: Option<Ty> = T::PART;

    #[inline]
    fn bits(self) -> Throws<u64> {
        self?.bits()
    }
}

/// A Rust function that takes the thread and then [`Argument`]s.
pub trait NativeFunction<A> {
    /// # Safety
    /// The registers must hold valid arguments of these types.
    unsafe fn call(&self, cx: &Thread, registers: &mut Registers) -> Throws<()>;

    /// The registers of its parameters and result, for comparison with the managed declaration.
    fn parts(&self) -> (Vec<Ty>, Option<Ty>);
}

macro_rules! native_functions {
    () => { native_functions!(@arity); };
    ($first:ident $($rest:ident)*) => {
        native_functions!(@arity $first $($rest)*);
        native_functions!($($rest)*);
    };
    (@arity $($param:ident)*) => {
        impl<Function, Result: Return, $($param: Argument),*> NativeFunction<($($param,)*)> for Function
        where
            Function: Fn(&Thread, $($param),*) -> Result,
        {
            #[inline]
            unsafe fn call(&self, cx: &Thread, registers: &mut Registers) -> Throws<()> {
                let _arguments = &mut Arguments::new(registers);
                let bits = self(cx, $(_arguments.take::<$param>()),*).bits()?;
                if let Some(ty) = Result::PART {
                    // SAFETY: a first result is in a saved register.
                    unsafe { registers.address(Places::default().managed_result(ty), 0).cast::<u64>().write(bits) };
                }
                Ok(())
            }

            fn parts(&self) -> (Vec<Ty>, Option<Ty>) {
                (<[&[Ty]]>::concat(&[$($param::PARTS),*]), Result::PART)
            }
        }
    };
}

native_functions!(A B C D E F G H I J K L M N);

/// The [`NativeFn`] that decodes the arguments for a function.
#[macro_export]
macro_rules! native {
    ($function:expr) => {
        (|cx, registers| {
            let function = &$function;
            // SAFETY: it is cast to a `NativeFn`, whose caller promises that.
            unsafe { $crate::NativeFunction::call(function, cx, registers) }
        }) as $crate::NativeFn
    };
}
