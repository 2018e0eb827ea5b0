//! A .NET runtime.

mod background;
mod baseline;
mod commands;
mod history;
#[doc(hidden)]
pub mod hosting;
mod jit;
mod link;
mod prejit;
mod saved;
mod speculation;
mod stats;
mod switches;
mod tiers;
mod traces;

#[doc(hidden)]
pub use commands::command_line;
