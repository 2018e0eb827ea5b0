//! Turns IR into machine code.
//!
//! `layout` orders the blocks, and `select` chooses instructions for them. `allocate` gives their values registers and
//! `frame` lays out the rest. `emit` then writes the bytes, and `references` the collector's map. All that knows the
//! processor is in `x86` or in `arm64`, which adds its part to selection and emission.
#![cfg_attr(not(test), forbid(unsafe_code))]

mod allocate;
#[cfg(target_arch = "aarch64")]
mod arm64;
mod assembler;
mod code;
mod emit;
mod frame;
mod inst;
mod layout;
mod machine;
mod pipeline;
mod references;
mod select;
mod slots;
mod survey;
#[cfg(test)]
mod tests;
#[cfg(target_arch = "x86_64")]
mod x86;

use claret_ir::Function;
use claret_isa::Processor;

#[cfg(target_arch = "aarch64")]
use arm64 as target;
pub use code::{Code, CodeSite, Landing, Relocation, RelocationKind, Target};
#[cfg(target_arch = "x86_64")]
use x86 as target;

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error("this processor lacks SSE4.2 or POPCNT")]
    UnsupportedProcessor,
    #[error("registers were allocated wrongly: {0}")]
    Allocation(String),
}

/// Compiles a function that [`claret_ir::verify`] accepts, whether or not it has been optimized, for the current processor.
pub fn compile(f: &Function) -> Result<Code, Error> {
    if Processor::host_is_enough() {
        pipeline::compile(f, Processor::current())
    } else {
        Err(Error::UnsupportedProcessor)
    }
}
