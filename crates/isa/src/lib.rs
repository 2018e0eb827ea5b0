//! The processor's instruction sets: which of them this process uses, their opcodes, and the instruction that each
//! hardware intrinsic stands for.
#![forbid(unsafe_code)]

#[cfg(target_arch = "aarch64")]
mod arm64;
mod processor;
mod signature;
mod size;
#[cfg(target_arch = "x86_64")]
mod x86;

#[cfg(target_arch = "aarch64")]
use arm64 as target;
pub use signature::{Kind, Shape, Type};
pub use size::Size;
pub use target::*;
#[cfg(target_arch = "x86_64")]
use x86 as target;
