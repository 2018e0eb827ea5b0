//! Turns IR into machine code with Cranelift.
//!
//! Cranelift only selects instructions and allocates registers. Its own optimizer stays off: it would
//! drop volatile loads, and could leave a pointer outside its object as the only trace of that object.
#![cfg_attr(not(test), forbid(unsafe_code))]

mod allocate;
mod code;
mod frame;
mod host;
mod layout;
mod lower;
mod machine;
mod survey;
#[cfg(test)]
mod tests;
mod x86;

use std::cell::RefCell;
use std::sync::LazyLock;

use claret_ir::Function;
use cranelift_codegen::Context;
use cranelift_codegen::control::ControlPlane;

pub use code::{Code, CodeSite, Landing, Relocation, RelocationKind, Target};
pub use host::{Extension, Features, Processor, features};

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error("this processor lacks SSE4.2 or POPCNT")]
    UnsupportedProcessor,
    #[error("this processor has no instruction for {0}")]
    UnsupportedOperation(String),
    #[error("code generation failed: {0}")]
    Backend(String),
    #[error("registers were allocated wrongly: {0}")]
    Allocation(String),
}

thread_local!(static CONTEXT: RefCell<Context> = RefCell::new(Context::new()));

/// Frees the buffers that this thread keeps from one compilation to the next.
pub fn release_buffers() {
    CONTEXT.set(Context::new());
}

/// Compiles a function that [`claret_ir::verify`] accepts, whether or not it has been optimized.
pub fn compile(f: &Function) -> Result<Code, Error> {
    static USES_ORACLE: LazyLock<bool> = LazyLock::new(|| std::env::var_os("CLARET_CRANELIFT").is_some());
    if *USES_ORACLE { compile_with_cranelift(f) } else { x86::compile(f, Processor::current()) }
}

fn compile_with_cranelift(f: &Function) -> Result<Code, Error> {
    let isa = host::isa()?;
    let compile_in = |context: &mut Context| {
        context.clear();
        let notes = lower::lower(f, &mut context.func);
        context.compile(isa, &mut ControlPlane::default()).map_err(|e| Error::Backend(format!("{:?}", e.inner)))?;
        Code::new(context, &notes)
    };
    // A thread that is ending may have dropped its buffers, and still be called back by C.
    CONTEXT
        .try_with(|context| compile_in(&mut context.borrow_mut()))
        .unwrap_or_else(|_| compile_in(&mut Context::new()))
}
