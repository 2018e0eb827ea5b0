//! Finds .NET and reads an application's configuration, as the `dotnet` host would.
//!
//! It reads folders, JSON files and launchers only: it never opens an assembly or loads a library.
#![forbid(unsafe_code)]

mod app;
pub mod bundle;
mod deps;
mod error;
mod files;
mod frameworks;
mod home;
mod installation;
mod json;
mod kept;
mod launcher;
mod options;
pub mod rid;
mod root;
mod runtime_config;
mod sdk;
mod settings;
mod single_file;
#[cfg(test)]
mod tests;
mod version;

pub use app::{App, Component};
pub use error::HostError;
pub use frameworks::RollForward;
pub use home::{cache_folder, data_folder};
pub use installation::Installation;
pub use kept::Kept;
pub use launcher::{LAUNCHER_VARIABLE, Launcher};
pub use options::HostOptions;
pub use root::Root;
pub use sdk::{Pack, Sdk};
