//! The debugger. See docs/debugging.md.
//!
//! An editor talks to the *adapter*, which starts or finds the program and passes requests on. All else is done in the
//! program's own process: by a hidden thread that serves the connection, and by the threads that reach breakpoints.
//! Values are read and expressions evaluated by the *agent*, an assembly that runs on the thread that has stopped.

mod adapter;
mod agent;
mod breakpoints;
mod client;
mod code;
mod connection;
mod frames;
mod locate;
mod messages;
mod observer;
mod options;
mod process;
mod state;
mod stepping;
mod stops;
mod time_limit;
mod values;

pub use adapter::adapt;
pub use connection::{serve, wait_until_configured};

/// The error is for the user.
type Answer<T> = Result<T, String>;
