use std::io;
use std::path::{Path, PathBuf};

use crate::frameworks::RollForward;

const ADVICE: &str = "install .NET 10 from https://dot.net/download, or set DOTNET_ROOT to the folder that holds it";

/// Why a program cannot be started. Each message is one line.
#[derive(Debug, thiserror::Error)]
pub enum HostError {
    #[error("{}: {cause}", path.display())]
    Unreadable { path: PathBuf, cause: io::Error },
    #[error("{}: {problem}", path.display())]
    Malformed { path: PathBuf, problem: String },
    #[error(".NET was not found on PATH or in the standard places; {ADVICE}")]
    NoDotnet,
    #[error("{}: {name} {wanted} is not installed there{}; {ADVICE}", root.display(), others(found))]
    MissingFramework { root: PathBuf, name: String, wanted: String, found: Vec<String> },
    #[error("the program and its frameworks need both {name} {} and {}", wanted[0], wanted[1])]
    Conflict { name: String, wanted: [String; 2] },
    #[error("{name} is {value:?}, but must be {}", RollForward::NAMES)]
    NotAPolicy { name: &'static str, value: String },
    #[error("--fx-version is {0:?}, but must be a version such as \"10.0.0\"")]
    NotAVersion(String),
    #[error("the default stack size is {0} bytes, but must be at least 64 KB and less than 2 GB")]
    BadStackSize(usize),
    #[error("{}: it has no version for .NET 10; compiling C# needs the .NET 10 SDK, from https://dot.net/download", folder.display())]
    NoSdk { folder: PathBuf },
    #[error("{}: it is a Native AOT program, which has no IL for Claret to run", .0.display())]
    NativeAot(PathBuf),
    #[error("the host's TRUSTED_PLATFORM_ASSEMBLIES does not list System.Private.CoreLib.dll")]
    NoCoreLib,
    #[error("{name} is {value:?}, which is not a number")]
    NotANumber { name: String, value: String },
    #[error("GCHeapHardLimit is {0} bytes, but the heap needs at least 2 MB")]
    HeapTooSmall(usize),
    #[error("{}: the program needs {name} {version}, but Claret runs programs for .NET 11.0 and older", path.display())]
    NewerFramework { path: PathBuf, name: String, version: String },
}

fn others(found: &[String]) -> String {
    if found.is_empty() { String::new() } else { format!(" (found {})", found.join(", ")) }
}

impl HostError {
    pub(crate) fn unreadable(path: &Path, cause: io::Error) -> HostError {
        HostError::Unreadable { path: path.to_owned(), cause }
    }

    pub(crate) fn malformed(path: &Path, problem: impl ToString) -> HostError {
        HostError::Malformed { path: path.to_owned(), problem: problem.to_string() }
    }
}
