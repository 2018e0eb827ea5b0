use std::io;
use std::path::{Path, PathBuf};

use claret_metadata::MetadataError;

/// What is wrong with a file. Each message is one line.
#[derive(Debug, thiserror::Error)]
pub enum Problem {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Metadata(#[from] MetadataError),
    #[error("it is a module with no assembly manifest")]
    NoManifest,
    #[error("it has no strong name")]
    NoStrongName,
    #[error("it is delay-signed: it has a public key but no signature yet")]
    DelaySigned,
    #[error("its signature does not match its contents")]
    WrongSignature,
    #[error("it was built for another key")]
    WrongKey,
    #[error("its key is the ECMA placeholder, which stands for a key that only its publisher's runtime has")]
    EcmaKey,
    #[error("it does not hold an RSA {0} in the Strong Name tool's format")]
    BadKey(&'static str),
    #[error("a key must have a multiple of 16 bits, from 1024 to 16384")]
    KeySize,
    #[error("hash algorithm {0:#x} is not supported")]
    UnknownHash(u32),
    #[error("{0:?} cannot be part of a file's name")]
    UnsafeName(String),
    #[error("line {line}: {cause}")]
    Config { line: usize, cause: String },
}

#[derive(Debug, thiserror::Error)]
#[error("{}: {problem}", path.display())]
pub struct Error {
    pub path: PathBuf,
    pub problem: Problem,
}

impl Error {
    /// Runs `work` and blames `path` if it fails.
    pub fn about<T>(path: &Path, work: impl FnOnce() -> Result<T, Problem>) -> Result<T, Error> {
        work().map_err(|problem| Error { path: path.to_owned(), problem })
    }
}
