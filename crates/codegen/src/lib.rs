//! Turns IR into machine code with Cranelift.
//!
//! Cranelift only selects instructions and allocates registers. Its own optimizer stays off: it would
//! drop volatile loads, and could leave a pointer outside its object as the only trace of that object.
#![cfg_attr(not(test), forbid(unsafe_code))]

mod code;
mod host;
mod lower;
#[cfg(test)]
mod tests;

use std::cell::RefCell;

use claret_ir::Function;
use cranelift_codegen::Context;
use cranelift_codegen::control::ControlPlane;

pub use code::{Code, CodeSite, Landing, Relocation, RelocationKind, Target};
pub use host::{Features, features, fingerprint};

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error("this processor lacks SSE4.2 or POPCNT")]
    UnsupportedProcessor,
    #[error("this processor has no instruction for {0}")]
    UnsupportedOperation(String),
    #[error("code generation failed: {0}")]
    Backend(String),
}

thread_local!(static CONTEXT: RefCell<Context> = RefCell::new(Context::new()));

/// Frees the buffers that this thread keeps from one compilation to the next.
pub fn release_buffers() {
    CONTEXT.set(Context::new());
}

/// Compiles a function that [`claret_ir::verify`] accepts, whether or not it has been optimized.
pub fn compile(f: &Function) -> Result<Code, Error> {
    let isa = host::isa()?;
    CONTEXT.with_borrow_mut(|context| {
        context.clear();
        let notes = lower::lower(f, &mut context.func);
        context.compile(isa, &mut ControlPlane::default()).map_err(|e| Error::Backend(format!("{:?}", e.inner)))?;
        Code::new(context, &notes)
    })
}
