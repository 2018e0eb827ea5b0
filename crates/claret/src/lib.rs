//! A .NET runtime.

mod background;
mod baseline;
mod commands;
mod jit;
mod link;
mod speculation;
mod stats;
mod tiers;

#[doc(hidden)]
pub use commands::command_line;
