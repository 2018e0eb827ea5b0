//! What nearly every module of natives needs.

pub use claret_macros::{fcall, leaf, qcall};
pub use claret_types::{Assembly, Field, Interner, Lifetime, Method, Type};
pub use claret_vm::{
    CoreField, CoreMethod, CoreType, Fault, Lasting, Obj, Ptr, Root, Thread, Thrown, Throws, TypeHandle, keep_alive,
    keeper, runtime,
};

pub use crate::exceptions::{exception, resource_exception};
pub use crate::qcall::{ObjectOnStack, QCall};

pub fn core() -> &'static claret_types::CoreTypes {
    runtime().loader.core()
}
