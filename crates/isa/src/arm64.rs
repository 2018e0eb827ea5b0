//! arm64.

pub mod a64;
mod instruction;
pub mod intrinsics;
mod processor;

pub use instruction::{Field, Instruction};
pub use processor::Processor;
pub(crate) use processor::SWITCHES;
