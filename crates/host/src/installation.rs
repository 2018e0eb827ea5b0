//! Finding an installed .NET, and the frameworks in it.

use std::path::{Path, PathBuf};
use std::{env, fs};

use crate::HostError;
use crate::version::{SUPPORTED, Version};

pub const BASE_FRAMEWORK: &str = "Microsoft.NETCore.App";
pub const CORELIB: &str = "System.Private.CoreLib.dll";

/// Where to look for .NET, in order.
#[derive(Default)]
pub struct Search {
    /// If set, nowhere else is tried.
    pub explicit_root: Option<PathBuf>,
    /// Folders that may hold the `dotnet` command, or a link to it.
    pub path: Vec<PathBuf>,
    /// Files whose first line names a root.
    pub registrations: Vec<PathBuf>,
    pub standard_roots: Vec<PathBuf>,
}

impl Search {
    pub fn from_environment() -> Search {
        let variable = |name: &str| env::var_os(name).filter(|value| !value.is_empty());
        let standard = ["/usr/share/dotnet", "/usr/lib/dotnet", "/usr/lib64/dotnet", "/usr/local/share/dotnet"];
        let home = variable("HOME").map(|home| Path::new(&home).join(".dotnet"));
        Search {
            explicit_root: variable("DOTNET_ROOT_X64").or_else(|| variable("DOTNET_ROOT")).map(PathBuf::from),
            path: variable("PATH").iter().flat_map(env::split_paths).collect(),
            registrations: vec!["/etc/dotnet/install_location_x64".into(), "/etc/dotnet/install_location".into()],
            standard_roots: standard.into_iter().map(PathBuf::from).chain(home).collect(),
        }
    }

    fn roots(&self) -> impl Iterator<Item = PathBuf> {
        let commands = self.path.iter().filter_map(|folder| folder.join("dotnet").canonicalize().ok());
        let on_path = commands.map(|command| command.with_file_name(""));
        let registered = self.registrations.iter().filter_map(|file| fs::read_to_string(file).ok());
        let registered = registered.filter_map(|text| Some(PathBuf::from(text.lines().next()?.trim())));
        on_path.chain(registered).chain(self.standard_roots.iter().cloned()).filter(|root| root.join("shared").is_dir())
    }

    /// The first root that has .NET 10.
    pub fn find_root(&self) -> Result<PathBuf, HostError> {
        let check = |root: &Path| {
            find_framework(root, BASE_FRAMEWORK)?;
            root.canonicalize().map_err(|error| HostError::unreadable(root, error))
        };
        if let Some(root) = &self.explicit_root {
            return check(root);
        }
        let mut first_error = None;
        for root in self.roots() {
            match check(&root) {
                Ok(root) => return Ok(root),
                Err(error) => _ = first_error.get_or_insert(error),
            }
        }
        Err(first_error.unwrap_or(HostError::NoDotnet))
    }
}

/// The folder of the class library that programs run on, unless they carry their own.
pub fn base_framework() -> Result<PathBuf, HostError> {
    find_framework(&Search::from_environment().find_root()?, BASE_FRAMEWORK)
}

/// The folder of a framework's newest supported version.
pub fn find_framework(root: &Path, name: &str) -> Result<PathBuf, HostError> {
    let essential = if name == BASE_FRAMEWORK { CORELIB.to_owned() } else { format!("{name}.deps.json") };
    let missing = |found| HostError::MissingFramework { root: root.to_owned(), name: name.to_owned(), found };
    newest(&root.join("shared").join(name), &essential).map_err(missing)
}

/// The newest supported one among folders that are named for versions, or else the versions that there are.
pub fn newest(folder: &Path, essential: &str) -> Result<PathBuf, Vec<String>> {
    let names = fs::read_dir(folder).into_iter().flatten().flatten().flat_map(|entry| entry.file_name().into_string());
    // Uninstalling can leave empty folders behind.
    let names = names.filter(|text| folder.join(text).join(essential).exists());
    let mut found: Vec<(Version, String)> = names.filter_map(|text| Some((Version::parse(&text)?, text))).collect();
    found.sort();
    match found.iter().rfind(|(version, _)| version.series() == SUPPORTED) {
        Some((_, text)) => Ok(folder.join(text)),
        None => Err(found.into_iter().map(|(_, text)| text).collect()),
    }
}
