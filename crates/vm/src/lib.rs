//! Threads, objects, statics, dispatch and exceptions.
//!
//! The VM calls up through three traits: an [`Engine`] turns IL into code, a [`Library`] knows what CoreLib expects,
//! and [`Crossings`] carries calls and objects between domains.
//!
//! Rust's frames are scanned conservatively, so a local may hold an [`Obj`] across a collection. Anywhere else it needs
//! a [`Root`]. An `Obj` is not `Send`, which keeps it out of statics and other threads, and a test finds one in a `Vec`
//! or another container.

mod abort;
mod arch;
mod call;
mod callbacks;
mod cast;
mod code;
mod direct;
mod domain;
mod entry;
mod exception;
mod fact;
mod faults;
mod foreign;
mod helpers;
mod initializer;
mod invoke;
mod lifetimes;
mod mapped;
mod members;
mod native;
mod object;
mod observe;
mod overrides;
mod pointers;
mod proxy;
mod ranges;
mod roots;
mod runtime;
mod side_stack;
mod stack;
mod statics;
mod tail_rooms;
mod thread;
mod type_handle;
mod world;

pub use arch::{Registers, scrub_stack};
pub use call::{Caller, Outgoing, Word};
pub use code::{
    Clause, ClauseKind, CodeMap, CodeSite, CompiledCode, InlineFrame, Landing, LazyMap, code_in_use, compiled_code,
    install_code, install_routine,
};
pub use direct::DirectCallee;
pub use domain::{Domain, Domains, Occupied, Stage, sharing};
pub use entry::{
    Entry, Progress, anonymous_entry, bound_native_entry, callable, current_code, demote, direct_code, dispatch_entry,
    dispatch_key, entered_methods, entry, helper_entry, interpreted, is_prepared, mapped_entry, method_of_entry,
    native_entry, progress, replace, virtual_entry,
};
pub use exception::{Fault, Origin, Thrown, Throws};
pub use fact::Fact;
pub use initializer::is_initialized;
pub use invoke::Received;
pub use lifetimes::{Hold, Lasting, add_pressure, began_in, keep_alive, keeper, lifetime_at};
pub use mapped::{CopiedCode, MappedCode, Region, is_mapped, words_for_copy};
pub use members::{ClassAccess, FieldAccess, Held, MethodAccess};
pub use native::{Argument, Arguments, NativeFn, NativeFunction, Return};
pub use object::{Obj, Root, Storable, move_with_barrier};
pub use observe::{
    FrameKind, Observer, StackFrame, Stopped, StoppedThread, existing_handle, holds_no_c_lock, loaded_types, notify,
    observe,
};
pub use overrides::Overrides;
pub use pointers::{Buffer, Ptr, Terminated};
pub use proxy::portable_name;
pub use runtime::{Crossings, Engine, Implementation, Interpreted, Library, Outcome, Prepared, Runtime, runtime};
pub use stack::Frame;
pub use statics::{existing_statics, static_bits, statics};
pub use thread::{ManagedId, Thread};
pub use type_handle::TypeHandle;
