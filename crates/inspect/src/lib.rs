//! Looking inside a running program: SOS's commands, a sampling profiler, a map for `perf` and a log of collections.
//!
//! Commands run in the inspected process while its threads are stopped. They run no managed code, load no assembly
//! and allocate no object, and they read an address only once the runtime has confirmed what is there.

mod attach;
mod commands;
mod logs;
pub mod memory;
mod names;
mod profiler;
mod prompt;
mod report;
pub mod resumable;
mod server;
mod session;
pub mod symbols;
pub mod tasks;
mod tiers;
pub mod variables;

pub use attach::{attach, connect};
pub use logs::{log_collections, write_perf_map};
pub use names::thread_name;
pub use profiler::Profiler;
pub use prompt::{Script, stop_at_breaks};
pub use report::{Answer, Datum, Refusal, Report};
pub use server::{DEBUG_REQUEST, address, listen, listen_now};
