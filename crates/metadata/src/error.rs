//! What can be wrong with a file.

use crate::Token;

pub type Result<T> = std::result::Result<T, MetadataError>;

/// A fault in an image's bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum MetadataError {
    #[error("it is not a PE file")]
    NotPe,
    #[error("it is a native PE file with no CLI header")]
    NotManaged,
    #[error("{0} is truncated")]
    Truncated(&'static str),
    #[error("{0} is malformed")]
    Malformed(&'static str),
    #[error("token {0} is not valid here")]
    BadToken(Token),
    #[error("address {0:#x} is in no section")]
    BadRva(u32),
    #[error("a table or heap has no room for another entry")]
    Full,
}

/// Why a file could not be opened.
#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    #[error(transparent)]
    Io(#[from] std::io::Error),
    #[error(transparent)]
    Format(#[from] MetadataError),
}
