//! x86-64.

mod instruction;
pub mod intrinsics;
mod opcode;
mod processor;

pub use instruction::{Field, Instruction, Output};
pub use opcode::{Family, Opcode, Options};
pub use processor::Processor;
pub(crate) use processor::SWITCHES;
