//! What the .NET class library calls in its runtime, grouped by managed class, and the program's start and end.
//!
//! The `interop`, `emit` and `domains` crates have the natives of their own subjects, and build on the public modules
//! here.

// The attributes that declare natives name this crate.
extern crate self as claret_corelib;

mod arrays;
mod awaits;
pub mod debugger;
pub mod delegates;
mod diagnostics;
mod dynamic_casts;
pub mod environment;
pub mod exceptions;
pub mod framework;
pub mod gc;
pub mod hosted;
mod hot_reload;
mod jit_info;
mod library;
pub mod loading;
mod math;
pub mod mirrors;
pub mod natives;
mod objects;
pub mod prelude;
#[cfg(target_arch = "x86_64")]
mod processor;
pub mod program;
mod qcall;
pub mod reflection;
mod strings;
pub mod threading;

pub use exceptions::trace::frames as exception_frames;
pub use jit_info::count_compilation;
pub use library::CoreLibrary;
pub use loading::{AppBinder, is_in_gac, on_assembly_load};
pub use mirrors::{field_object, method_object, runtime_type};
pub use program::{Program, app, at_crash, at_exit, at_start, entry_assembly, open_library, shut_down};
pub use strings::literal;
pub use threading::{LockState, lock_state};
