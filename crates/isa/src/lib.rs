//! The instruction sets of x86-64: which of them this process uses, their opcodes, and the instruction that each hardware
//! intrinsic stands for.
#![forbid(unsafe_code)]

mod instruction;
pub mod intrinsics;
mod opcode;
mod processor;

pub use instruction::{Field, Instruction, Output};
pub use opcode::{Family, Opcode, Options, Size};
pub use processor::Processor;
