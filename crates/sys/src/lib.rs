//! The operating system and the processor: Linux on x86-64 or arm64. No other crate calls the C library.
//!
//! Nothing here knows of .NET, or of the runtime's threads.

pub mod c_library;
pub mod code_memory;
pub mod fences;
pub mod files;
pub mod limits;
pub mod memory;
pub mod process;
pub mod processor;
pub mod shared_mutex;
pub mod signals;
pub mod stack;
pub mod termination;
pub mod thread;

pub use c_library::keeping_errno;
pub use memory::Mapping;
