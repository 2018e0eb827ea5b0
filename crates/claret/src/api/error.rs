//! Why a call of the API failed.

use std::fmt;

use claret_corelib::hosted;
use claret_domains::Failure;
use claret_vm::{Obj, Stage, Thread, Thrown};

/// The result of anything that runs or loads managed code.
pub type Result<T> = std::result::Result<T, Error>;

/// Why a call failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// Managed code threw, or something could not be loaded or found, which .NET also reports by exceptions.
    #[error("{0}")]
    Exception(Box<Exception>),
    /// The call overflowed its stack. Its domain can now only be unloaded.
    #[error("the call overflowed its stack")]
    StackOverflow,
    /// [`crate::Domain::abort`] or [`crate::Domain::unload`] ended the call, or was under way when it was made.
    #[error("the call was aborted")]
    Aborted,
    /// One of the domain's threads ran out of stack or heap earlier.
    #[error("the domain has run out of stack or heap, and can only be unloaded")]
    Faulted,
    /// The domain has been unloaded.
    #[error("the domain has been unloaded")]
    Unloaded,
    /// The compiler's messages about source code that it refused.
    #[error("{0}")]
    Compilation(String),
    /// The runtime could not start, or could not use this thread or a file.
    #[error("{0}")]
    Host(String),
}

/// What a managed exception said. It keeps nothing of its domain alive.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Exception {
    /// With its namespace, as in `System.ArgumentException`.
    pub class: String,
    /// Its `Message`.
    pub message: String,
    /// Its `StackTrace`: a line for each managed frame, innermost first.
    pub trace: String,
}

impl fmt::Display for Exception {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}: {}", self.class, self.message.trim_end())?;
        self.trace.lines().try_for_each(|line| write!(f, "\n{line}"))
    }
}

impl Error {
    pub(crate) fn host(error: impl ToString) -> Error {
        Error::Host(error.to_string())
    }

    #[cold]
    pub(super) fn thrown(cx: &Thread, exception: Obj) -> Error {
        let (class, message) = (exception.ty().to_string(), hosted::explain(cx, Thrown(exception)).1);
        // The domain's own heap may be full.
        let trace = cx.in_default_domain(|| hosted::trace(cx, exception));
        Error::Exception(Box::new(Exception { class, message, trace }))
    }

    #[cold]
    pub(super) fn of(failure: Failure<Box<Error>>) -> Error {
        match failure {
            Failure::Threw(error) => *error,
            Failure::Overflowed => Error::StackOverflow,
            Failure::Refused(Stage::Faulted) => Error::Faulted,
            Failure::Refused(Stage::Unloaded) => Error::Unloaded,
            Failure::Aborted | Failure::Refused(_) => Error::Aborted,
        }
    }
}
