//! Claret's SSA intermediate representation.
//!
//! It is low-level and knows nothing of .NET's types: the importer names those by [`Symbol`].
//! What remains of the language is explicit checks, allocation, static access and exception edges.
#![forbid(unsafe_code)]

mod function;
mod op;

pub use claret_abi::{Helper, Mem, Ty};
pub use function::*;
pub use op::*;
