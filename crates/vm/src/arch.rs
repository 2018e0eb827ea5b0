//! Everything that is particular to x86-64.

mod convention;
mod routines;

pub use convention::*;
pub use routines::*;
