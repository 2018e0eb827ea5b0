//! What the stock host takes from its command line and its variables, beyond the program's own files.

use std::env;
use std::path::PathBuf;

use crate::HostError;
use crate::frameworks::RollForward;

#[derive(Clone, Debug, Default)]
pub struct HostOptions {
    /// In place of the program's `runtimeconfig.json`. It must exist.
    pub runtime_config: Option<PathBuf>,
    /// In place of its `deps.json`. It must exist.
    pub deps_file: Option<PathBuf>,
    /// Overrides what the files say.
    pub roll_forward: Option<RollForward>,
    /// Pins the first framework that the program names.
    pub framework_version: Option<String>,
    /// Whether a preview may be chosen where a release would do.
    pub rolls_to_previews: bool,
    /// Folders of packages, which are searched before those that the files name.
    pub probing_paths: Vec<String>,
    /// `deps.json` files, or folders that hold some for each framework and version.
    pub additional_deps: Vec<PathBuf>,
    /// Each has a folder of packages for each architecture and target framework.
    pub stores: Vec<PathBuf>,
    /// Its assets are preferred to those for Linux in general.
    pub runtime_identifier: Option<String>,
    /// The installation to use, whatever the variables say.
    pub root: Option<PathBuf>,
    /// Where the program's files are that are not in its own folder.
    pub(crate) second_folder: Option<PathBuf>,
}

impl HostOptions {
    pub fn from_environment() -> Result<HostOptions, HostError> {
        const ROLL_FORWARD: &str = "DOTNET_ROLL_FORWARD";
        let text = |name| env::var(name).ok().filter(|value| !value.is_empty());
        let paths = |name| text(name).iter().flat_map(env::split_paths).collect();
        let parse =
            |value: String| RollForward::parse(&value).ok_or(HostError::NotAPolicy { name: ROLL_FORWARD, value });
        Ok(HostOptions {
            roll_forward: text(ROLL_FORWARD).map(parse).transpose()?,
            rolls_to_previews: text("DOTNET_ROLL_FORWARD_TO_PRERELEASE").is_some_and(|value| value == "1"),
            additional_deps: paths("DOTNET_ADDITIONAL_DEPS"),
            stores: paths("DOTNET_SHARED_STORE"),
            runtime_identifier: text("DOTNET_RUNTIME_ID"),
            ..HostOptions::default()
        })
    }
}
