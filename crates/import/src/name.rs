//! The run-time things that compiled code refers to.

use std::fmt::{self, Display};
use std::sync::Arc;

use claret_types::{Bindings, Field, LoadError, Member, Method, Type};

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
    Literal(Arc<[u16]>),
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
    /// A byte for each of so many IL offsets of the method, which is 1 where it has a breakpoint.
    Breakpoints(Method, u32),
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

/// Lists the names that are about one type, field or method.
macro_rules! about_members {
    ($($kind:ident => $($name:ident)*;)*) => {
        impl Name {
            pub fn subject(&self) -> Option<Member> {
                match *self {
                    $($(Name::$name(subject))|* => Some(Member::$kind(subject)),)*
                    _ => None,
                }
            }

            /// Each name that a member is the subject of, always in the same order.
            pub fn all_about(subject: Member) -> impl Iterator<Item = Name> {
                (0..).map_while(move |index| match subject {
                    $(Member::$kind(subject) => [$(Name::$name as fn($kind) -> Name),*].get(index).map(|make| make(subject)),)*
                })
            }

            /// What it stands for in one instantiation of a template.
            pub fn bound(&self, bindings: &Bindings) -> Result<Name, LoadError> {
                Ok(match (self, self.subject().map(|subject| bindings.member(subject)).transpose()?) {
                    $($((Name::$name(_), Some(Member::$kind(subject))) => Name::$name(subject),)*)*
                    _ => self.clone(),
                })
            }
        }
    };
}

about_members! {
    Type => TypeHandle RuntimeType Statics DomainStatics;
    Field => FieldObject FieldData FieldStorage;
    Method => Code Entry Dispatch DispatchKey SoleOverride MethodHandle MethodObject NativeEntry Import;
}

impl Name {
    pub fn has_placeholders(&self) -> bool {
        self.subject().is_some_and(Member::has_placeholders)
    }

    /// Whether two different names might have one address in some instantiation.
    pub(crate) fn may_become(&self, other: &Name) -> bool {
        match (self.subject(), other.subject()) {
            (Some(Member::Type(own)), Some(Member::Type(other))) => own != other && own.may_become(other),
            _ => self.has_placeholders() || other.has_placeholders(),
        }
    }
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
            Name::Breakpoints(method, _) => ("breakpoints", method),
            Name::NativeEntry(method) => ("native entry", method),
            Name::Import(method) => ("import", method),
        };
        write!(f, "{kind} {}::{}", method.owner(), method.name())
    }
}
