//! Threads, objects, statics, dispatch and exceptions.
//!
//! The VM calls up through two traits: an [`Engine`] turns IL into code, and a [`Library`] knows
//! what CoreLib expects. Stacks are scanned conservatively and objects never move, so Rust code may
//! hold an [`Obj`] in a local across a collection. Anywhere else, a `Vec` included, it needs a [`Root`].

mod abort;
mod arch;
mod call;
mod callbacks;
mod cast;
mod code;
mod domain;
mod entry;
mod exception;
mod foreign;
mod helpers;
mod initializer;
mod leftovers;
mod lifetimes;
mod mapped;
mod members;
mod native;
mod object;
mod observe;
mod overrides;
mod plan;
mod proxy;
mod ranges;
mod receive;
mod runtime;
mod side_stack;
mod stack;
mod statics;
mod stub;
mod tail_rooms;
mod thread;
mod type_handle;
mod world;

pub use arch::{Place, Places, Registers, scrub_stack};
pub use call::{Caller, Outgoing, Word};
pub use code::{
    Clause, ClauseKind, CodeMap, CodeSite, CompiledCode, InlineFrame, Landing, code_in_use, compiled_code, install_code,
};
pub use domain::{Domain, Domains, Occupied, Stage, sharing};
pub use entry::{
    Progress, anonymous_entry, bound_native_entry, callable, current_code, demote, dispatch_entry, dispatch_key,
    entered_methods, entry, helper_entry, interpreted, is_prepared, mapped_entry, method_of_entry, native_entry,
    progress, replace, virtual_entry,
};
pub use exception::{Fault, Origin, Thrown, Throws};
pub use initializer::is_initialized;
pub use lifetimes::{Hold, Lasting, add_pressure, began_in, keep_alive, keeper, lifetime_at};
pub use mapped::{MappedCode, Region, is_mapped};
pub use members::{CoreField, CoreMethod, CoreType};
pub use native::{Argument, Arguments, NativeFn, NativeFunction, Ptr, Return};
pub use object::{Obj, Root, Storable, move_with_barrier};
pub use observe::{
    FrameKind, Observer, StackFrame, Stopped, StoppedThread, existing_handle, holds_no_c_lock, loaded_types, notify,
    observe,
};
pub use overrides::Overrides;
pub use plan::CallPlan;
pub use proxy::portable_name;
pub use receive::Received;
pub use runtime::{Engine, Implementation, Interpreted, Library, Outcome, Prepared, Runtime, runtime};
pub use stack::Frame;
pub use statics::{existing_statics, static_bits, statics};
pub use stub::{Label, Stub};
pub use thread::{ManagedId, Thread};
pub use type_handle::TypeHandle;
