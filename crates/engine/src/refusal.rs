//! Why something was not compiled, saved or linked. Each refusal is counted, and the inspector shows a method's own.

use std::any::Any;
use std::fmt::{self, Display};
use std::panic::{AssertUnwindSafe, catch_unwind};

use claret_types::{LoadError, LoadErrorKind, Method};
use claret_vm::Thrown;

use crate::options::Options;

macro_rules! refusals {
    ($($name:ident: $explanation:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Refusal {
            $(#[doc = $explanation] $name,)*
        }

        impl Refusal {
            pub const ALL: &[Refusal] = &[$(Refusal::$name),*];

            pub fn explanation(self) -> &'static str {
                match self {
                    $(Refusal::$name => $explanation,)*
                }
            }
        }
    };
}

refusals! {
    // Compiling
    NeedsLoading: "it needs an assembly or managed code, so it is left to its next caller",
    DoesNotLoad: "something that it needs does not load",
    InvalidIl: "its IL is invalid",
    LinkThrew: "linking its code threw an exception",
    CompilerFailed: "the compiler failed",

    NoQuickCode: "it is optimized at once, since quick code would need something that is not loaded, or could not leave a loop",
    NoTemplate: "its code depends on its type arguments, so each instantiation has its own",

    // Opening an image
    NoImage: "there is no image",
    UnreadableImage: "the image cannot be read or mapped",
    UntrustedImage: "another user could have written the image",
    DamagedImage: "the image is damaged",
    ForeignImage: "the image is for another build of Claret",
    ImageForOtherProcessor: "the image is for another processor",

    // Linking saved code
    Emitted: "it is emitted, or instantiated over a type that is",
    Unnameable: "the runtime made it for this process, or it joins load contexts that do not know each other",
    NoRecord: "no image has it",
    AssemblyPending: "it depends on an assembly that only the program can find",
    StaleRecord: "an assembly that it depends on has changed",
    SavedWithoutCode: "it could not be saved; `claret cache show` says why",
    UnresolvedSymbol: "something that its saved code names does not load",
    NoOptimizedCode: "no optimized code was saved for it",
    AssumptionPending: "its optimized code needs a type that is not loaded or initialized yet",
    ValueDiffers: "its optimized code holds a value that is different in this run",

    Watched: "it, or a method that is inlined in its saved code, is being debugged or may be edited",

    // Saving
    NotPortable: "its code names something that has no meaning in another process",
    TooLittleToSave: "the run added too little to be worth a process that saves it",
    NowhereToSave: "there is no cache, or it cannot be written, or has no room",
    SaverBusy: "another process is saving this program and will take this too, or too many are saving others",
    SaverNotStarted: "the process that saves could not be started",
}

/// Why a method was not compiled.
pub enum NotCompiled {
    /// Its IL is invalid, or something that it needs does not load.
    Load(LoadError),
    /// Linking its code threw.
    Link(Thrown),
    /// The compiler refused it or panicked, and would again.
    Failed(String),
}

impl NotCompiled {
    pub fn detail(&self) -> String {
        match self {
            NotCompiled::Load(error) => error.message().to_owned(),
            NotCompiled::Link(Thrown(exception)) => exception.ty().to_string(),
            NotCompiled::Failed(cause) => cause.clone(),
        }
    }

    pub fn refusal(&self) -> Refusal {
        match self {
            NotCompiled::Load(error) => match error.kind() {
                LoadErrorKind::NotLoaded => Refusal::NeedsLoading,
                LoadErrorKind::InvalidProgram => Refusal::InvalidIl,
                _ => Refusal::DoesNotLoad,
            },
            NotCompiled::Link(_) => Refusal::LinkThrew,
            NotCompiled::Failed(_) => Refusal::CompilerFailed,
        }
    }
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
            NotCompiled::Load(_) => f.write_str(&self.detail()),
            _ => write!(f, "{}: {}", self.refusal().explanation(), self.detail()),
        }
    }
}

fn message(panic: &(dyn Any + Send)) -> &str {
    let text = panic.downcast_ref::<String>().map(String::as_str).or_else(|| panic.downcast_ref::<&str>().copied());
    text.and_then(|text| text.lines().next()).unwrap_or("it panicked")
}

/// Runs a stage of the compiler. A stage changes nothing that others can see until it has finished, so a panic costs
/// only the method's code.
pub fn contained<T>(
    options: &Options,
    method: Method,
    stage: impl FnOnce() -> Result<T, NotCompiled>,
) -> Result<T, NotCompiled> {
    let outcome = catch_unwind(AssertUnwindSafe(|| {
        if options.break_compiler.as_ref().is_some_and(|name| method.name().contains(name)) {
            panic!("CLARET_BREAK_COMPILER names it");
        }
        stage()
    }));
    outcome.unwrap_or_else(|panic| Err(NotCompiled::Failed(message(&*panic).to_owned())))
}
