//! What nearly every module needs.

pub use claret_types::{Assembly, CoreMethod, CoreType, Field, Interner, Method, Type, known};

pub use crate::assembler::Stub;
pub use claret_types::known::{Version, net10, net11};
