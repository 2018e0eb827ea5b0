//! What the .NET class library calls in its runtime, grouped by managed class.
//!
//! Everything that depends on CoreLib's version is here, apart from the importer's intrinsics.

mod arrays;
mod delegates;
mod diagnostics;
pub mod domains;
mod dynamic_casts;
mod emit;
mod environment;
mod exceptions;
mod framework;
mod gc;
pub mod hosted;
mod interop;
mod jit_info;
mod library;
mod loading;
mod math;
mod mirrors;
mod natives;
mod objects;
mod overlay;
mod prelude;
mod processor;
mod program;
mod qcall;
mod reflection;
mod strings;
mod threading;

pub use exceptions::trace::frames as exception_frames;
pub use interop::{calli_stub, native_import};
pub use jit_info::count_compilation;
pub use library::CoreLibrary;
pub use loading::{AppBinder, is_in_gac, on_assembly_load};
pub use mirrors::{field_object, method_object, runtime_type};
pub use overlay::{body, numbered_stub, stub_number};
pub use program::{Program, app, at_exit, entry_assembly, open_library, shut_down, start_up_methods};
pub use strings::literal;
pub use threading::{LockState, lock_state};
