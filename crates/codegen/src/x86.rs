//! The back end for x86-64.
#![expect(
    clippy::unusual_byte_groupings,
    clippy::mistyped_literal_suffixes,
    reason = "an opcode is grouped as its prefix, its escape and its byte"
)]

mod emit;
mod encode;
mod inst;
mod jumps;
mod opcodes;
pub mod registers;
mod select;

pub use emit::Saturation;
pub use inst::Own;
pub use jumps::{Reach, pad};
pub use opcodes::Condition;
