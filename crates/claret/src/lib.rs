//! A .NET runtime that a Rust program can embed.
//!
//! ```no_run
//! use claret::{DomainOptions, Runtime};
//!
//! let domain = Runtime::start()?.create_domain("plug-in", &DomainOptions::new().max_heap_bytes(64 << 20))?;
//! let greet = domain.load("Plugin.dll")?.function::<(&str, i32), String>("Plugin", "Greet")?;
//! println!("{}", greet.call(("world", 3))?);
//! domain.unload()?;
//! # Ok::<(), claret::Error>(())
//! ```

mod api;

pub use api::{
    Assembly, Closure, ClosureResult, Domain, DomainOptions, Error, Exception, Function, Object, Output, Parameter,
    Parameters, Received, Result, Runtime, RuntimeOptions, Struct,
};
