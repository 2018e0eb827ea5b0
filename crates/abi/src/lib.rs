//! Layouts and helpers that compiled code, the collector and the runtime share.
//!
//! Everything here is plain data. Offsets baked into machine code come from these definitions.
#![forbid(unsafe_code)]

mod convention;
mod helper;
mod method_table;
pub mod object;
mod places;
pub mod reference_map;
mod registers;
mod thread;
pub mod varint;

pub use convention::*;
pub use helper::{FieldUse, Helper};
pub use method_table::*;
pub use places::{Place, Places};
pub use registers::*;
pub use thread::*;
