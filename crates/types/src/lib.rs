//! Binds assemblies, and loads and lays out types.
//!
//! Handles are interned, so equality is a comparison of pointers. A type gets its identity first; its parent, layout
//! and vtable are separate queries, answered on demand. That lets `class Node : IComparable<Node>` load, while a
//! struct that contains itself is an error.
//!
//! Every query is thread-safe and re-entrant. No lock is held across a call to the [`Binder`] or a nested load: racing
//! threads both compute, and the first to finish publishes. Errors are never cached. This crate never runs managed
//! code or touches the managed heap.

#![forbid(unsafe_code)]

/// Declares a handle to data that a [`Lifetime`] keeps, compared and hashed by address.
macro_rules! handle {
    ($(#[$doc:meta])* $name:ident, $data:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy)]
        #[repr(transparent)]
        pub struct $name(pub &'static $data);

        impl $name {
            /// A word, at first zero, in which the VM keeps its own data.
            #[inline]
            pub fn runtime(self) -> &'static std::sync::atomic::AtomicUsize {
                &self.0.runtime
            }
        }

        impl PartialEq for $name {
            #[inline]
            fn eq(&self, other: &$name) -> bool {
                std::ptr::eq(self.0, other.0)
            }
        }

        impl Eq for $name {}

        impl std::hash::Hash for $name {
            #[inline]
            fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
                std::ptr::hash(self.0, state);
            }
        }

        impl std::fmt::Debug for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                std::fmt::Display::fmt(self, f)
            }
        }
    };
}

mod access;
mod assembly;
mod body;
mod c_shape;
mod cache;
mod calling;
mod cast;
mod context;
mod definition;
mod display;
mod dynamic;
mod edits;
mod error;
mod field;
mod generics;
mod hierarchy;
mod interface;
pub mod known;
mod layout;
mod lifetime;
mod loader;
mod matching;
mod members;
mod method;
mod overlay;
mod passing;
mod primitive;
mod recursion;
mod resolve;
mod shape;
mod sharing;
mod signature;
mod template;
#[cfg(test)]
mod tests;
mod ty;
mod validate;
mod vtable;

pub use access::Site;
pub use assembly::{Assembly, AssemblyData};
pub use body::{Body, BodySource, Local, Scope};
pub use cache::Interner;
pub use claret_metadata::{
    Access, AssemblyName, Clause, ClauseKind, ElementType, FieldFlags, GenericParamFlags, MethodFlags, MethodImplFlags,
    PInvokeFlags, Token, TypeFlags,
};
pub use context::{Binder, Context, ContextData, NoLoading, may_bind, without_loading};
pub use edits::{allow_edits, allows_edits};
pub use error::{LoadError, LoadErrorKind, Result};
pub use field::{Field, FieldData};
pub use generics::{GenericContext, MAX_NESTING};
pub use known::{CoreField, CoreMethod, CoreType, Reference};
pub use layout::Layout;
pub use lifetime::{Lifetime, LifetimeData};
pub use loader::{CoreTypes, Loader};
pub use method::{ArrayMethod, Method, MethodData, MethodKind, PInvoke};
pub use passing::{Part, Passed, Passing, Way};
pub use primitive::Primitive;
pub use recursion::MAX_DEPENDENCY_DEPTH;
pub use resolve::Member;
pub use shape::{Parts, Shape};
pub use sharing::{Redirection, Sharing, is_framework_name};
pub use signature::{Convention, Signature, SignatureScope, Unmanaged};
pub use template::Bindings;
pub use ty::{MAX_RANK, ParameterOwner, Type, TypeData, TypeKind};
