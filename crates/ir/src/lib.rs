//! Claret's SSA intermediate representation.
//!
//! It is low-level and knows nothing of .NET's types: the importer names those by [`Symbol`].
//! What remains of the language is explicit checks, allocation, static access and exception edges.
#![forbid(unsafe_code)]

pub mod evaluate;
mod flow;
mod fold;
mod function;
mod live;
mod names;
mod op;
mod operation;
mod parse;
mod print;
mod vector;
mod verify;

pub use claret_abi::{Helper, Mem, Ty};
pub use flow::{Cfg, Dominators, EdgeId, Loop, Loops};
pub use fold::{Folded, copied_lanes, fold, is_boolean, is_non_null};
pub use function::*;
pub use live::LiveBits;
pub use op::*;
pub use operation::Operation;
pub use parse::parse;
pub use vector::{Lanes, VectorOp};
pub use verify::verify;
