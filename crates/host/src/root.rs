//! A .NET root in which everything runs on Claret.
//!
//! ```text
//! dotnet                         a copy of Claret, since tools follow links to find the root
//! host/fxr/V/libhostfxr.so       what programs' executables load: ours, which starts that copy
//! host/fxr/V/installed.so        a link to the installed one, which answers questions about SDKs
//! shared, sdk, packs, …          links to the installation's folders
//! claret-root.json               what it was made from
//! ```

use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::installation::HOSTFXR;
use crate::{HostError, Installation};

const RECORD: &str = "claret-root.json";
/// An installation in a home folder has other things in it too.
const LINKED: [&str; 10] = [
    "library-packs",
    "metadata",
    "packs",
    "sdk",
    "sdk-manifests",
    "shared",
    "store",
    "template-packs",
    "templates",
    "tool-packs",
];
/// A script that runs the `dotnet` beside it.
const TOOL_RUNNER: &str = "dnx";

pub struct Root {
    pub folder: PathBuf,
}

/// All that a root's contents depend on.
struct Origin {
    installation: PathBuf,
    hostfxr: Option<PathBuf>,
    folders: Vec<&'static str>,
    command: PathBuf,
    /// Its size and time. `None` once it has been deleted, which leaves the copy as good as it was.
    command_stamp: Option<[i64; 3]>,
}

impl Origin {
    fn of(installation: &Installation, command: &Path) -> Origin {
        Origin {
            installation: installation.root.clone(),
            hostfxr: installation.hostfxr(),
            folders: LINKED.into_iter().filter(|name| installation.root.join(name).is_dir()).collect(),
            command: command.to_owned(),
            command_stamp: command.metadata().ok().map(|facts| [facts.len() as i64, facts.mtime(), facts.mtime_nsec()]),
        }
    }

    fn to_json(&self) -> Value {
        json!({
            "installation": self.installation.to_string_lossy(),
            "hostfxr": self.hostfxr.as_deref().map(Path::to_string_lossy),
            "folders": self.folders,
            "command": self.command.to_string_lossy(),
            "commandStamp": self.command_stamp,
        })
    }
}

impl Root {
    /// `None` unless `claret setup` made it.
    pub fn at(folder: &Path) -> Option<Root> {
        folder.join(RECORD).is_file().then(|| Root { folder: folder.to_owned() })
    }

    /// The one whose `dotnet` this is.
    pub fn of_command(executable: &Path) -> Option<Root> {
        if executable.ends_with("dotnet") { Root::at(executable.parent()?) } else { None }
    }

    fn record(&self) -> Option<(Value, Installation)> {
        let record: Value = serde_json::from_slice(&fs::read(self.folder.join(RECORD)).ok()?).ok()?;
        let root = record["installation"].as_str()?.into();
        Some((record, Installation { root }))
    }

    /// Says why it should be made again, if it should.
    pub fn complaint(&self) -> Option<String> {
        let cause = match self.record() {
            None => "its record is damaged",
            Some((record, installation)) => {
                let now =
                    Origin::of(&installation, Path::new(record["command"].as_str().unwrap_or_default())).to_json();
                if now["hostfxr"] != record["hostfxr"] || now["folders"] != record["folders"] {
                    "the installed .NET has changed"
                } else if !now["commandStamp"].is_null() && now["commandStamp"] != record["commandStamp"] {
                    "Claret has changed"
                } else {
                    return None;
                }
            }
        };
        Some(format!("{} is out of date, since {cause}; run `claret setup` on it again", self.folder.display()))
    }

    /// Makes one, or brings one up to date. Files are replaced by renaming, so its programs may be running.
    pub fn make(given: &Path, command: &Path, hostfxr: &[u8]) -> Result<Root, HostError> {
        let about = |cause| HostError::unreadable(given, cause);
        let installation = stock_installation()?;
        let origin = Origin::of(&installation, command);
        let Some(installed_hostfxr) = &origin.hostfxr else {
            return Err(HostError::malformed(&installation.root, "it has no host/fxr, so it is no whole .NET"));
        };
        let absolute = std::path::absolute(given).map_err(about)?;
        let nearest = absolute.ancestors().find_map(|path| path.canonicalize().ok()).unwrap_or_default();
        if nearest.starts_with(&installation.root) {
            return Err(HostError::malformed(given, "it is in the installed .NET, which is never changed"));
        }
        fs::create_dir_all(given).map_err(about)?;
        let root = Root { folder: given.canonicalize().map_err(about)? };
        if Root::at(&root.folder).is_none() && fs::read_dir(given).map_err(about)?.next().is_some() {
            return Err(HostError::malformed(given, "it is not empty, and `claret setup` did not make it"));
        }
        root.fill(&origin, installed_hostfxr, hostfxr).map_err(about)?;
        Ok(root)
    }

    fn fill(&self, origin: &Origin, installed_hostfxr: &Path, hostfxr: &[u8]) -> io::Result<()> {
        // If this is cut short, the folder is still known for a root, and for one that is out of date.
        File::options().append(true).create(true).open(self.folder.join(RECORD))?;
        for name in LINKED {
            let link = self.folder.join(name);
            if !origin.folders.contains(&name) {
                if link.is_symlink() {
                    fs::remove_file(link)?;
                }
            } else if link.is_symlink() || !link.exists() {
                replace_link(&link, &origin.installation.join(name).canonicalize()?)?;
            }
        }
        replace_file(&self.folder.join("dotnet"), &fs::read(&origin.command)?, 0o755)?;
        if let Ok(script) = fs::read(origin.installation.join(TOOL_RUNNER)) {
            replace_file(&self.folder.join(TOOL_RUNNER), &script, 0o755)?;
        }

        let library = self.folder.join(installed_hostfxr.strip_prefix(&origin.installation).map_err(io::Error::other)?);
        fs::create_dir_all(library.with_file_name(""))?;
        replace_link(&library.with_file_name("installed.so"), installed_hostfxr)?;
        replace_file(&library, hostfxr, 0o644)?;
        for version in fs::read_dir(self.folder.join("host/fxr"))? {
            let version = version?.path();
            if version.join(HOSTFXR) != library {
                fs::remove_dir_all(version)?;
            }
        }
        replace_file(&self.folder.join(RECORD), format!("{:#}\n", origin.to_json()).as_bytes(), 0o644)
    }
}

/// The one that is found, or that which it was made from if the variables lead to a root.
fn stock_installation() -> Result<Installation, HostError> {
    let found = Installation::find()?;
    let Some(root) = Root::at(&found.root) else { return Ok(found) };
    let damaged =
        || HostError::malformed(&root.folder.join(RECORD), "it is damaged; set DOTNET_ROOT to the installed .NET");
    Ok(root.record().ok_or_else(damaged)?.1)
}

fn replace_file(path: &Path, bytes: &[u8], mode: u32) -> io::Result<()> {
    let mut draft = tempfile::NamedTempFile::new_in(path.with_file_name(""))?;
    draft.write_all(bytes)?;
    draft.as_file().set_permissions(Permissions::from_mode(mode))?;
    Ok(draft.persist(path).map(drop)?)
}

fn replace_link(path: &Path, target: &Path) -> io::Result<()> {
    let draft = tempfile::Builder::new().make_in(path.with_file_name(""), |draft| symlink(target, draft))?;
    Ok(draft.persist(path)?)
}
