//! Finds .NET and reads an application's configuration, as the `dotnet` host would.
//!
//! It reads folders, JSON files and bundles only: it never opens an assembly or loads a library.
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
mod options;
mod runtime_config;
mod sdk;
mod settings;
#[cfg(test)]
mod tests;
mod version;

pub use app::{App, Component};
pub use error::HostError;
pub use frameworks::RollForward;
pub use home::{cache_folder, data_folder};
pub use installation::{base_framework, installed_runtimes, installed_sdks};
pub use options::HostOptions;
pub use sdk::{Pack, Sdk};
