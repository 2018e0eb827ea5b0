//! Translates IL to IR, inlining as it goes.
//!
//! Blocks are translated in reverse postorder and only once an edge reaches them, so code behind a
//! test that folds (`typeof(T) == typeof(int)`, `IsSupported`) is never resolved, let alone compiled.
//! Variables become frame slots, which the optimizer turns into SSA values.
#![forbid(unsafe_code)]

mod arithmetic;
mod arrays;
mod builder;
mod calls;
mod casts;
mod control;
mod debugging;
mod dispatch;
mod domains;
mod exits;
mod fields;
mod flow;
mod handlers;
mod inline;
mod intrinsics;
mod item;
mod lifetimes;
mod liveness;
mod method;
mod name;
mod native_calls;
mod profile;
mod regions;
mod structure;
mod templates;
mod trace;
mod translate;
mod variables;

use std::sync::Arc;

use claret_ir::{Function, Slot};
use claret_types::{Body, Field, LoadError, Method, Type};

pub use debugging::VariablePlace;
pub use exits::{Exit, ExitCause, SavedFrame, SavedItem, SavedVariable};
pub use flow::FlowCache;
pub use inline::NoInline;
pub use method::{Tier, import, import_continuation, import_filter, import_loop};
pub use name::Name;
pub use profile::{Assumption, Likely, Profile, StaticValue, Tactics};
pub use templates::use_dictionary;
pub use trace::{Activity, Key, TraceCounters, TraceNode, TraceTree};

/// What the importer asks of the runtime.
pub trait Resolver {
    /// The IL that implements a method, which may be a stub. `None` if native code does.
    fn body(&self, method: Method) -> Result<Option<Arc<Body>>, LoadError>;

    /// The static method to call in place of a `calli` to native code, if that needs marshalling.
    /// It takes the function's address after the arguments.
    fn calli_stub(&self, caller: Method, signature: &claret_types::Signature) -> Result<Option<Method>, LoadError>;

    /// Whether a type's initializer has finished.
    fn is_initialized(&self, ty: Type) -> bool;

    /// What an initialized `static readonly` field holds, if that is worth knowing.
    fn static_value(&self, field: Field) -> Option<StaticValue>;

    fn profile(&self, method: Method) -> Option<&dyn Profile>;

    /// The calls of a method after which a block that has not run is taken to be rare.
    fn enough_calls(&self) -> u32;

    /// Which statics each domain has for itself. Code is right only in a process that has the same answer, or that had
    /// it when the code's frame began.
    fn sharing(&self) -> claret_types::Sharing {
        claret_types::Sharing::Alone
    }

    fn tactics(&self) -> Tactics {
        Tactics::default()
    }

    /// The one implementation that all loaded classes have of a class's virtual method. Code that relies on it
    /// checks [`Name::SoleOverride`] for itself, so it is right in any process.
    fn sole_override(&self, _method: Method) -> Option<Method> {
        None
    }

    /// Whether a debugger must see each call of the method, or its body may be edited. Then no caller relies on its IL.
    fn is_watched(&self, _method: Method) -> bool {
        false
    }
    fn flows(&self) -> &FlowCache;
}

/// Where an instruction came from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct SiteData {
    /// An index into [`Imported::frames`].
    pub frame: u32,
    pub il_offset: u32,
    /// The innermost clause that protects it.
    pub clause: Option<u16>,
}

impl SiteData {
    /// Of an exit, whose continuation stands for this frame from then on.
    pub const REPLACED: SiteData = SiteData { frame: u32::MAX, il_offset: 0, clause: None };
}

pub struct InlinedFrame {
    pub method: Method,
    /// The caller's frame and the IL offset of the call.
    pub caller: Option<(u32, u32)>,
}

pub struct Imported {
    pub function: Function,
    /// By symbol.
    pub names: Vec<Name>,
    /// By site.
    pub sites: Vec<SiteData>,
    /// The first is the method itself.
    pub frames: Vec<InlinedFrame>,
    /// Tokens that did not resolve. Their instructions throw these when they run.
    pub failures: Vec<LoadError>,
    pub exits: Vec<Exit>,
    /// As it was when importing began.
    pub sharing: claret_types::Sharing,
    pub assumptions: Vec<Assumption>,
    pub body: Option<Arc<Body>>,
    /// It starts where the method does, and is no filter.
    pub is_whole: bool,
    /// For each clause of the body, and then each inlined `finally` or `fault` clause, the next one to try.
    pub outer_clauses: Vec<Option<u16>>,
    /// The variables that the method's filters use.
    pub home: Option<Slot>,
    /// Where each argument and local is, for a whole method that is interpreted or debuggable.
    pub variables: Vec<VariablePlace>,
    pub is_debuggable: bool,
    /// A frame could be stuck in one of its loops, which no other tier can take over.
    pub has_closed_loop: bool,
    pub declined: Vec<(Method, NoInline)>,
    /// For the interpreter: the methods that it may soon call, in order, each with the chance of that.
    pub likely_callees: Vec<(Method, f32)>,
    /// It has asked about an instruction set that is beyond [`claret_isa::Processor::COMMON`].
    pub asks_for_uncommon_sets: bool,
    /// How many trace trees it holds.
    pub traces: u32,
}

enum Error {
    /// A token did not resolve.
    Load(LoadError),
    Invalid(&'static str),
    /// It is only being inlined, and cannot be.
    Declined(NoInline),
}

impl From<LoadError> for Error {
    fn from(error: LoadError) -> Error {
        Error::Load(error)
    }
}

type Result<T, E = Error> = std::result::Result<T, E>;
