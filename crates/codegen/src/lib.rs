//! Turns IR into machine code.
//!
//! `layout` orders the blocks, and `x86::select` chooses instructions for them. `allocate` gives their values registers and
//! `frame` lays out the rest; those two know no processor. `x86::emit` then writes the bytes, and `references` the
//! collector's map.
#![cfg_attr(not(test), forbid(unsafe_code))]

mod allocate;
mod code;
mod frame;
mod layout;
mod machine;
mod references;
mod slots;
mod survey;
#[cfg(test)]
mod tests;
mod x86;

use claret_ir::Function;
use claret_isa::Processor;

pub use code::{Code, CodeSite, Landing, Relocation, RelocationKind, Target};

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error("this processor lacks SSE4.2 or POPCNT")]
    UnsupportedProcessor,
    #[error("registers were allocated wrongly: {0}")]
    Allocation(String),
}

/// Compiles a function that [`claret_ir::verify`] accepts, whether or not it has been optimized, for the current processor.
pub fn compile(f: &Function) -> Result<Code, Error> {
    if Processor::host_is_enough() { x86::compile(f, Processor::current()) } else { Err(Error::UnsupportedProcessor) }
}
