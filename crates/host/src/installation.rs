//! Finding an installed .NET, and the frameworks in it.

use std::path::{Path, PathBuf};
use std::{env, fs};

use crate::HostError;
use crate::frameworks::Reference;
use crate::version::Version;

pub const BASE_FRAMEWORK: &str = "Microsoft.NETCore.App";
pub const HOSTFXR: &str = "libhostfxr.so";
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
            explicit_root: variable(crate::rid::ROOT_VARIABLE).or_else(|| variable("DOTNET_ROOT")).map(PathBuf::from),
            path: variable("PATH").iter().flat_map(env::split_paths).collect(),
            registrations: vec![
                format!("/etc/dotnet/install_location_{}", crate::rid::ARCHITECTURE).into(),
                "/etc/dotnet/install_location".into(),
            ],
            standard_roots: standard.into_iter().map(PathBuf::from).chain(home).collect(),
        }
    }

    /// The SDK finds `dotnet` from its own path. So in a [root](crate::Root), whose `sdk` is a link, that link is not
    /// followed.
    pub fn within_root(&self, path: PathBuf) -> PathBuf {
        if let Some(link) = self.explicit_root.as_ref().map(|root| root.join("sdk"))
            && let Ok(target) = link.read_link()
            && let Ok(rest) = path.strip_prefix(target)
            && let Ok(root) = link.with_file_name("").canonicalize()
        {
            return root.join("sdk").join(rest);
        }
        path
    }

    fn roots(&self) -> impl Iterator<Item = PathBuf> {
        let commands = self.path.iter().filter_map(|folder| folder.join("dotnet").canonicalize().ok());
        let on_path = commands.map(|command| command.with_file_name(""));
        let registered = self.registrations.iter().filter_map(|file| fs::read_to_string(file).ok());
        let registered = registered.filter_map(|text| Some(PathBuf::from(text.lines().next()?.trim())));
        on_path.chain(registered).chain(self.standard_roots.iter().cloned()).filter(|root| root.join("shared").is_dir())
    }

    /// The first root that has a .NET that Claret can load.
    pub fn find_root(&self) -> Result<PathBuf, HostError> {
        let check = |root: &Path| {
            Reference::any(BASE_FRAMEWORK).find(root)?;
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

/// A folder that has .NET's frameworks, and perhaps SDKs.
#[derive(Clone, Debug)]
pub struct Installation {
    pub root: PathBuf,
}

impl Installation {
    pub fn find() -> Result<Installation, HostError> {
        Ok(Installation { root: Search::from_environment().find_root()? })
    }

    /// The folder of the class library that programs run on, unless they carry their own.
    pub fn base_framework(&self) -> Result<PathBuf, HostError> {
        Ok(Reference::any(BASE_FRAMEWORK).find(&self.root)?.folder)
    }

    /// The folders of that and of ASP.NET Core, if it is installed.
    pub fn frameworks(&self) -> Result<Vec<PathBuf>, HostError> {
        let web = Reference::any("Microsoft.AspNetCore.App").find(&self.root).ok();
        Ok([self.base_framework()?].into_iter().chain(web.map(|framework| framework.folder)).collect())
    }

    /// Each framework's name and version, with the folder that holds its versions, as `dotnet` lists them.
    pub fn runtimes(&self) -> Vec<String> {
        let (shared, mut all) = (self.root.join("shared"), Vec::new());
        let mut names = Vec::from_iter(names_in(&shared));
        names.sort();
        for name in names {
            for (version, _) in framework_versions(&self.root, &name) {
                all.push(format!("{name} {version} [{}]", shared.join(&name).display()));
            }
        }
        all
    }

    /// The same for SDKs.
    pub fn sdks(&self) -> Vec<String> {
        let folder = self.root.join("sdk");
        versions_in(&folder, "dotnet.dll")
            .iter()
            .map(|(version, _)| format!("{version} [{}]", folder.display()))
            .collect()
    }

    /// The library that launchers load, and that tools ask about SDKs.
    pub fn hostfxr(&self) -> Option<PathBuf> {
        Some(versions_in(&self.root.join("host/fxr"), HOSTFXR).pop()?.1.join(HOSTFXR))
    }
}

pub fn framework_versions(root: &Path, name: &str) -> Vec<(Version, PathBuf)> {
    let essential = if name == BASE_FRAMEWORK { CORELIB.to_owned() } else { format!("{name}.deps.json") };
    versions_in(&root.join("shared").join(name), &essential)
}

fn names_in(folder: &Path) -> impl Iterator<Item = String> {
    fs::read_dir(folder).into_iter().flatten().flatten().flat_map(|entry| entry.file_name().into_string())
}

/// The folders that are named for versions, oldest first. Uninstalling can leave one behind without its essential file.
pub fn versions_in(folder: &Path, essential: &str) -> Vec<(Version, PathBuf)> {
    let mut found =
        Vec::from_iter(names_in(folder).filter_map(|name| Some((Version::parse(&name)?, folder.join(name)))));
    found.retain(|(_, path)| path.join(essential).exists());
    found.sort();
    found
}
