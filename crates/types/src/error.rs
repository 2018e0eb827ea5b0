//! Why something could not be loaded. Messages that programs can see are worded as .NET words them.

use std::any::Any;
use std::fmt::{self, Display};
use std::sync::Arc;

use claret_metadata::MetadataError;

use crate::{Assembly, CoreType, Member, Method, Type};

pub type Result<T> = std::result::Result<T, LoadError>;

/// Each kind but the last three stands for the managed exception of the same name.
#[derive(Clone, Debug)]
pub enum LoadErrorKind {
    FileNotFound {
        name: String,
    },
    FileLoad {
        name: String,
    },
    BadImage {
        name: String,
    },
    TypeLoad {
        type_name: String,
        assembly: String,
    },
    MissingMethod,
    MissingField,
    MethodAccess,
    FieldAccess,
    TypeAccess,
    InvalidOperation,
    InvalidProgram,
    Verification,
    AmbiguousImplementation,
    EntryPointNotFound,
    /// An exception of another of the library's classes.
    Other(&'static CoreType),
    /// An assembly would have had to be bound inside [`crate::without_loading`].
    NotLoaded,
    /// A managed exception thrown inside an upcall.
    Foreign(Arc<dyn Any + Send + Sync>),
}

#[derive(Clone, Debug)]
pub struct LoadError(Box<Details>);

#[derive(Clone, Debug)]
struct Details {
    kind: LoadErrorKind,
    message: String,
    cause: Option<(LoadError, u32)>,
}

impl LoadError {
    #[cold]
    pub fn new(kind: LoadErrorKind, message: impl Into<String>) -> LoadError {
        LoadError(Box::new(Details { kind, message: message.into(), cause: None }))
    }

    /// Gives the exception an inner one. Both get this `HRESULT`.
    pub fn caused_by(mut self, cause: LoadError, code: u32) -> LoadError {
        self.0.cause = Some((cause, code));
        self
    }

    pub fn cause(&self) -> Option<&(LoadError, u32)> {
        self.0.cause.as_ref()
    }

    pub fn kind(&self) -> &LoadErrorKind {
        &self.0.kind
    }

    /// The managed exception's message.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    pub fn file_not_found(name: impl Display) -> LoadError {
        let message = format!("Could not load file or assembly '{name}'. The system cannot find the file specified.\n");
        LoadError::new(LoadErrorKind::FileNotFound { name: name.to_string() }, message)
    }

    pub fn file_load(name: impl Display, cause: impl Display) -> LoadError {
        let message = format!("Could not load file or assembly '{name}'. {cause}");
        LoadError::new(LoadErrorKind::FileLoad { name: name.to_string() }, message)
    }

    pub fn bad_image(name: impl Display, cause: impl Display) -> LoadError {
        let message = format!("Could not load file or assembly '{name}': {cause}.");
        LoadError::new(LoadErrorKind::BadImage { name: name.to_string() }, message)
    }

    pub(crate) fn reference_assembly(name: impl Display) -> LoadError {
        const LOADING_REFERENCE_ASSEMBLY: u32 = 0x8013_1058;
        let kind = LoadErrorKind::BadImage { name: name.to_string() };
        let cause = LoadError::new(kind, "Cannot load a reference assembly for execution.");
        LoadError::bad_image(name, "reference assemblies cannot be loaded for execution")
            .caused_by(cause, LOADING_REFERENCE_ASSEMBLY)
    }

    pub fn invalid_program(message: impl Into<String>) -> LoadError {
        LoadError::new(LoadErrorKind::InvalidProgram, message)
    }

    pub fn foreign(exception: Arc<dyn Any + Send + Sync>) -> LoadError {
        LoadError::new(LoadErrorKind::Foreign(exception), "A managed exception was thrown while loading.")
    }

    pub fn type_not_found(type_name: impl Display, assembly: Assembly) -> LoadError {
        LoadError::unloadable(type_name, assembly, "")
    }

    /// `reason` continues the sentence, as in " because it is too large".
    pub(crate) fn unloadable(type_name: impl Display, assembly: Assembly, reason: impl Display) -> LoadError {
        let message = format!("Could not load type '{type_name}' from assembly '{assembly}'{reason}.");
        LoadError::type_load(type_name, assembly, message)
    }

    pub(crate) fn type_load(type_name: impl Display, assembly: Assembly, message: String) -> LoadError {
        let kind = LoadErrorKind::TypeLoad { type_name: type_name.to_string(), assembly: assembly.to_string() };
        LoadError::new(kind, message)
    }

    pub fn missing_method(description: impl Display) -> LoadError {
        LoadError::new(LoadErrorKind::MissingMethod, format!("Method not found: '{description}'."))
    }

    pub(crate) fn inaccessible(user: Method, member: Member) -> LoadError {
        let (kind, what) = match member {
            Member::Type(ty) => (LoadErrorKind::TypeAccess, format!("type '{ty}'")),
            Member::Method(method) => (LoadErrorKind::MethodAccess, format!("method '{}'", method.with_parameters())),
            Member::Field(field) => (LoadErrorKind::FieldAccess, format!("field '{field}'")),
        };
        LoadError::new(kind, format!("Attempt by method '{}' to access {what} failed.", user.with_parameters()))
    }

    pub(crate) fn missing_field(owner: Type, name: &str) -> LoadError {
        LoadError::new(LoadErrorKind::MissingField, format!("Field not found: '{}.{name}'.", owner.plain_name()))
    }
}

impl Display for LoadError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.message().trim_end())
    }
}

impl std::error::Error for LoadError {}

impl Type {
    /// The error for a type whose definition breaks a rule. `reason` follows "because".
    #[cold]
    pub(crate) fn invalid(self, reason: impl Display) -> LoadError {
        LoadError::unloadable(self.plain_name(), self.assembly(), format_args!(" because {reason}"))
    }

    /// The same, as a sentence about the type. `predicate` follows its name.
    #[cold]
    pub(crate) fn fault(self, predicate: impl Display) -> LoadError {
        self.error(format!("Type '{}' from assembly '{}' {predicate}.", self.plain_name(), self.assembly()))
    }

    /// The same, about one of its methods.
    #[cold]
    pub(crate) fn method_fault(self, method: &str, predicate: impl Display) -> LoadError {
        let (name, assembly) = (self.plain_name(), self.assembly());
        self.error(format!("Method '{method}' on type '{name}' from assembly '{assembly}' {predicate}."))
    }

    /// The same, for a sentence about an override that does not name the type.
    #[cold]
    pub(crate) fn implementation_fault(self, sentence: &str) -> LoadError {
        self.error(format!("{sentence}.  Type: '{}'.  Assembly: '{}'.", self.plain_name(), self.assembly()))
    }

    /// A `TypeLoad` error about this type with a message of its own.
    #[cold]
    pub(crate) fn error(self, message: String) -> LoadError {
        LoadError::type_load(self.plain_name(), self.assembly(), message)
    }
}

impl Assembly {
    /// The error for a fault in this assembly's file.
    #[cold]
    pub fn malformed(self, cause: impl Display) -> LoadError {
        match self.path() {
            Some(path) => LoadError::bad_image(path.display(), cause),
            None => LoadError::bad_image(self, cause),
        }
    }
}

/// Names the assembly in a metadata error.
pub(crate) trait Within<T> {
    fn within(self, assembly: Assembly) -> Result<T>;
}

impl<T> Within<T> for std::result::Result<T, MetadataError> {
    #[inline]
    fn within(self, assembly: Assembly) -> Result<T> {
        self.map_err(|cause| assembly.malformed(cause))
    }
}
