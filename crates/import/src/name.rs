//! The run-time things that compiled code refers to.

use std::fmt::{self, Display};

use claret_types::{Field, Method, Type};

/// What a symbol stands for. The IR holds no run-time address.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Name {
    TypeHandle(Type),
    /// The `RuntimeType` object.
    RuntimeType(Type),
    MethodHandle(Method),
    /// The objects that a `RuntimeMethodHandle` and a `RuntimeFieldHandle` wrap.
    MethodObject(Method),
    FieldObject(Field),
    Literal(Box<[u16]>),
    Statics(Type),
    /// What finds the statics that each domain has for itself.
    DomainStatics(Type),
    /// The initial data of a field with an RVA.
    FieldData(Field),
    /// Where such a field is, which is elsewhere if it may be assigned.
    FieldStorage(Field),
    /// Any address that calls the method.
    Code(Method),
    /// The method's stable address.
    Entry(Method),
    /// An address that calls the receiver's override.
    Dispatch(Method),
    /// What stands for the method in the method cache.
    DispatchKey(Method),
    /// A word that holds the handle of the method's implementation for as long as all loaded classes share one.
    SoleOverride(Method),
    /// The [`crate::TraceCounters`] of the method's loop at this IL offset.
    TraceCounters(Method, u32),
    /// A word that code may scramble, to fail guards at random.
    Dice,
    /// In saved code, the turns that the method's loops have left.
    Turns,
    /// The address at which C code calls the method.
    NativeEntry(Method),
    /// The C function that a P/Invoke method names.
    Import(Method),
    /// An index into [`Imported::failures`].
    Failure(usize),
    /// The continuation of one of [`crate::Imported::exits`] or, in a continuation, that of the next frame in.
    Exit(usize),
}

impl Name {
    pub fn is_object(&self) -> bool {
        matches!(self, Name::RuntimeType(_) | Name::MethodObject(_) | Name::FieldObject(_) | Name::Literal(_))
    }
}

impl Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (kind, method) = match self {
            Name::TypeHandle(ty) => return write!(f, "type {ty}"),
            Name::RuntimeType(ty) => return write!(f, "typeof {ty}"),
            Name::DomainStatics(ty) => return write!(f, "domain statics {ty}"),
            Name::Statics(ty) => return write!(f, "statics {ty}"),
            Name::FieldObject(field) => return write!(f, "fieldof {}::{}", field.owner(), field.name()),
            Name::FieldData(field) | Name::FieldStorage(field) => {
                return write!(f, "data {}::{}", field.owner(), field.name());
            }
            Name::Literal(text) => return write!(f, "literal {}", String::from_utf16_lossy(text).escape_debug()),
            Name::Turns => return write!(f, "turns"),
            Name::Dice => return write!(f, "dice"),
            Name::Failure(index) => return write!(f, "failure {index}"),
            Name::Exit(index) => return write!(f, "exit {index}"),
            Name::MethodHandle(method) => ("method", method),
            Name::MethodObject(method) => ("methodof", method),
            Name::Code(method) => ("code", method),
            Name::Entry(method) => ("entry", method),
            Name::Dispatch(method) => ("dispatch", method),
            Name::DispatchKey(method) => ("key", method),
            Name::SoleOverride(method) => ("sole override", method),
            Name::TraceCounters(method, _) => ("trace counters", method),
            Name::NativeEntry(method) => ("native entry", method),
            Name::Import(method) => ("import", method),
        };
        write!(f, "{kind} {}::{}", method.owner(), method.name())
    }
}
