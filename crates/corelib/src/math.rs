//! `System.Math` and `System.MathF`, which are the C library's, as in CoreCLR.

use std::ffi::CString;

use claret_sys::c_library::{find_symbol, open_library};

use crate::natives::{Binding, register};

/// The linker would take some of these from Rust's own library, whose last digits differ.
fn address(name: &str) -> usize {
    let name = CString::new(name).expect("it is an identifier");
    // SAFETY: it is part of the C library, and is never closed.
    let address = unsafe { open_library(c"libm.so.6").map(|library| find_symbol(library, &name)) };
    address.ok().flatten().unwrap_or_else(|| panic!("the C library lacks {name:?}"))
}

macro_rules! from_libm {
    ($($function:literal $method:literal),* $(,)?) => {$(
        register!(@add [concat!("Math::", $method)], Binding::Leaf(|| address($function)));
        register!(@add [concat!("MathF::", $method)], Binding::Leaf(|| address(concat!($function, "f"))));
    )*};
}

from_libm! {
    "acos" "Acos",
    "acosh" "Acosh",
    "asin" "Asin",
    "asinh" "Asinh",
    "atan" "Atan",
    "atan2" "Atan2",
    "atanh" "Atanh",
    "cbrt" "Cbrt",
    "ceil" "Ceiling",
    "cos" "Cos",
    "cosh" "Cosh",
    "exp" "Exp",
    "floor" "Floor",
    "fma" "FusedMultiplyAdd",
    "log" "Log",
    "log10" "Log10",
    "log2" "Log2",
    "modf" "ModF",
    "pow" "Pow",
    "sin" "Sin",
    "sincos" "SinCos",
    "sinh" "Sinh",
    "sqrt" "Sqrt",
    "tan" "Tan",
    "tanh" "Tanh",
}
