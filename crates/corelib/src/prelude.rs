//! What nearly every module of natives needs.

pub use claret_macros::{fcall, leaf, qcall};
pub use claret_types::{
    Assembly, CoreField, CoreMethod, CoreType, Field, Interner, Lifetime, Method, Reference, Type, known,
};
pub use claret_vm::{
    Buffer, ClassAccess, Fault, FieldAccess, Lasting, MethodAccess, Obj, Ptr, Root, Terminated, Thread, Thrown, Throws,
    TypeHandle, keep_alive, keeper, runtime,
};

pub use crate::exceptions::{exception, resource_exception};
pub use crate::qcall::{ObjectOnStack, QCall};

pub fn core() -> &'static claret_types::CoreTypes {
    runtime().loader.core()
}

pub use claret_types::known::{Version, net10, net11};

/// That of the class library.
#[inline]
pub fn version() -> Version {
    runtime().loader.library().version
}
