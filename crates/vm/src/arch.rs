//! Everything that is particular to x86-64.

mod convention;
mod interrupted;
mod routines;

pub use convention::*;
pub use interrupted::Interrupted;
pub use routines::*;
