//! A failure of the compiler itself costs only the method that it was compiling, which goes on being interpreted.

use std::any::Any;
use std::fmt::{self, Display};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::LazyLock;

use claret_types::{LoadError, Method};
use claret_vm::Thrown;

/// Why a method was not compiled.
pub enum NotCompiled {
    /// Its IL is invalid, or something that it needs does not load.
    Load(LoadError),
    /// Linking its code threw.
    Link(Thrown),
    /// The compiler refused it or panicked, and would again.
    Failed(String),
}

impl From<LoadError> for NotCompiled {
    fn from(error: LoadError) -> NotCompiled {
        NotCompiled::Load(error)
    }
}

impl From<claret_codegen::Error> for NotCompiled {
    fn from(error: claret_codegen::Error) -> NotCompiled {
        NotCompiled::Failed(error.to_string())
    }
}

impl Display for NotCompiled {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            NotCompiled::Load(error) => f.write_str(error.message()),
            NotCompiled::Link(Thrown(exception)) => write!(f, "linking it threw {}", exception.ty()),
            NotCompiled::Failed(cause) => write!(f, "the compiler failed: {cause}"),
        }
    }
}

fn message(panic: &(dyn Any + Send)) -> &str {
    let text = panic.downcast_ref::<String>().map(String::as_str).or_else(|| panic.downcast_ref::<&str>().copied());
    text.and_then(|text| text.lines().next()).unwrap_or("it panicked")
}

/// Runs a stage of the compiler. A stage changes nothing that others can see until it has finished, so a panic leaves
/// the runtime whole.
pub fn contained<T>(method: Method, stage: impl FnOnce() -> Result<T, NotCompiled>) -> Result<T, NotCompiled> {
    /// For testing this: part of the names of the methods on which to panic.
    static DOOMED: LazyLock<Option<String>> = LazyLock::new(|| std::env::var("CLARET_BREAK_COMPILER").ok());
    let outcome = catch_unwind(AssertUnwindSafe(|| {
        if DOOMED.as_ref().is_some_and(|name| method.name().contains(name)) {
            panic!("CLARET_BREAK_COMPILER names it");
        }
        stage()
    }));
    outcome.unwrap_or_else(|panic| Err(NotCompiled::Failed(message(&*panic).to_owned())))
}
