//! The Rust API. Everything that `lib.rs` exports from here must keep working in later releases.

mod closure;
mod compiler;
mod domain;
mod error;
mod function;
mod object;
mod runtime;
mod values;

pub use closure::{Closure, ClosureResult};
pub use domain::{Assembly, Domain, DomainOptions};
pub use error::{Error, Exception, Result};
pub use function::{Function, Parameters, Received};
pub use object::Object;
pub use runtime::{Runtime, RuntimeOptions};
pub use values::{Output, Parameter, Struct};
