//! Everything that is particular to x86-64.

mod convention;
mod from_c;
mod routines;

pub use convention::*;
pub(crate) use from_c::*;
pub use routines::*;
