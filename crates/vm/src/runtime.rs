//! The process's one runtime, and what it needs from the crates above.

use std::any::Any;
use std::io;
use std::sync::{Arc, OnceLock};

use claret_abi::Helper;
use claret_gc::{Config, Heap};
use claret_sys::fences;
use claret_types::{Field, Lifetime, Loader, Method, Type};

use crate::code::CodeSpace;
use crate::domain::Domains;
use crate::entry::Thunks;
use crate::lifetimes::Lifetimes;
use crate::world::World;
use crate::{Domain, Fault, Frame, NativeFn, Obj, Origin, Registers, Thread, Thrown, Throws};

/// Turns IL into something that runs.
pub trait Engine: Send + Sync {
    /// With `ahead`, a program has asked for the method to be compiled before its first call.
    fn prepare(&self, cx: &Thread, method: Method, ahead: bool) -> Throws<Prepared>;

    /// The address of a clause's filter, as a function of the method's home area and the exception.
    fn filter(&self, cx: &Thread, method: Method, clause: usize) -> Throws<usize>;

    /// How many times the stack that a program asks for its frames may need, to nest as deep as CoreCLR's.
    fn stack_factor(&self) -> usize;

    /// Some lifetimes are ending, so tables that outlast them must forget their types and methods. Every thread is
    /// stopped, and nothing has been freed yet. For a single entry, [`Lifetime::at_end`] is cheaper.
    fn unloading(&self, _has_ended: &dyn Fn(Lifetime) -> bool) {}

    /// False if it must not be installed, since a debugger has asked to see a method that it runs.
    fn accepts(&self, prepared: &Prepared) -> bool;

    /// These `MethodDef` rows have new bodies, which calls must run from now on.
    fn edited(&self, cx: &Thread, assembly: claret_types::Assembly, methods: &[claret_metadata::Token]);

    /// The first domain is being created, and every thread is stopped. Entries and virtual slots have forgotten their
    /// code. Anything else through which new code could reach old code must do so too.
    fn sharing_began(&self) {}
}

impl Thread {
    /// See [`Engine::edited`].
    pub fn discard_edited(&self, assembly: claret_types::Assembly, methods: &[claret_metadata::Token]) {
        runtime().engine.edited(self, assembly, methods);
    }
}

pub enum Prepared {
    Code(usize),
    /// Code that may be replaced, so that callers go through the method's entry.
    Provisional(usize),
    /// The same, in an image, for all instantiations of a template. The dictionary is from [`crate::words_for_copy`].
    Shared {
        code: usize,
        dictionary: usize,
    },
    Interpreted(Box<dyn Interpreted>),
}

impl Prepared {
    /// An address that can be called as it is.
    pub fn code(&self) -> Option<usize> {
        match *self {
            Prepared::Code(code) | Prepared::Provisional(code) => Some(code),
            Prepared::Shared { .. } | Prepared::Interpreted(_) => None,
        }
    }
}

/// A method that Rust code runs.
pub trait Interpreted: Any + Send + Sync {
    /// The arguments are in the registers, and the results go there.
    fn run(&'static self, cx: &Thread, registers: &mut Registers) -> Outcome;

    /// The address of what the interpreter may [call directly](crate::DirectCallee) in place of `run`, or 0.
    fn routine(&'static self) -> usize {
        0
    }
}

pub enum Outcome {
    Return,
    /// Goes on at this address, with the arguments that are now in the registers.
    Jump(usize),
    /// The same, with the stack arguments that [`crate::Outgoing::replace`] has prepared.
    Replace(usize),
    Throw(Thrown),
    /// An exception is passing through, and is in the thread's context.
    Unwind,
}

pub enum Implementation {
    Il,
    Native(NativeFn),
    /// The address of a C function that neither throws, allocates nor blocks, with all arguments in registers.
    Leaf(usize),
    Custom(Box<dyn Interpreted>),
}

/// Knows what the class library expects.
pub trait Library: Send + Sync {
    fn implementation(&self, cx: &Thread, method: Method) -> Throws<Implementation>;

    /// The helpers that build the library's own objects.
    fn helper(&self, helper: Helper) -> Option<NativeFn>;

    /// Calls a method's native, and panics if that gives back an object of a class other than the declared one.
    /// Only debug builds do.
    ///
    /// # Safety
    /// As for calling the native.
    unsafe fn call_checked(
        &self,
        cx: &Thread,
        method: Method,
        native: NativeFn,
        registers: &mut Registers,
    ) -> Throws<()>;

    /// Asks an `IDynamicInterfaceCastable` whether it implements an interface that its class does not.
    fn claims_interface(&self, cx: &Thread, object: Obj, interface: Type, must_pass: bool) -> Throws<bool>;

    /// The interface whose methods implement such an interface for it.
    fn claimed_implementation(&self, cx: &Thread, object: Obj, interface: Type) -> Throws<Type>;

    fn exception(&self, cx: &Thread, fault: Fault) -> Thrown;

    /// Called before the first pass, with the innermost frames.
    fn throwing(&self, cx: &Thread, exception: Obj, origin: Origin, frames: &[Frame]);

    /// Adds the frames that the first pass has reached to the exception's stack trace.
    fn extend_trace(&self, cx: &Thread, exception: Obj, frames: &[Frame]);

    /// The exception as the handlers of `method` are to see it.
    fn exception_for(&self, cx: &Thread, exception: Obj, method: Method) -> Obj;

    /// The first pass has found no handler. The `finally` blocks run next.
    fn report_unhandled(&self, cx: &Thread, exception: Obj);

    /// Ends the process, after a report if there has been none.
    fn unhandled(&self, cx: &Thread, exception: Obj) -> !;

    /// The domain in which a static method that native code calls runs, if not the thread's own.
    fn domain_of_callback(&self, method: Method) -> Option<Arc<Domain>>;

    /// A collection found objects to finalize. No managed code may run here.
    fn finalizers_pending(&self);

    /// The thread is about to leave the runtime, and can still run managed code.
    fn thread_ending(&self, cx: &Thread);
}

/// Carries calls and objects between application domains.
pub trait Crossings: Send + Sync {
    /// What runs in place of a method of the library that must run in a certain domain.
    fn redirector(&self, method: Method) -> Throws<Option<Box<dyn Interpreted>>>;

    /// The helpers that reach through a proxy.
    fn helper(&self, helper: Helper) -> Option<NativeFn>;

    /// Makes the call that is in the registers, whose receiver is a proxy.
    fn remote_call(&self, cx: &Thread, method: Method, registers: &mut Registers) -> Throws<()>;

    /// Copies a field of a proxy's object to the same field of the proxy.
    fn load_field(&self, cx: &Thread, proxy: Obj, field: Field) -> Throws<()>;

    /// # Safety
    /// `value` must be the address of a value of the field's type.
    unsafe fn store_field(&self, cx: &Thread, proxy: Obj, field: Field, value: usize) -> Throws<()>;

    /// A copy in the thread's domain of an exception of another.
    fn copy_exception(&self, cx: &Thread, source: &Arc<Domain>, exception: Obj) -> Thrown;
}

pub struct Runtime {
    pub loader: &'static Loader,
    pub heap: Heap,
    pub code: CodeSpace,
    pub domains: Domains,
    pub crossings: Box<dyn Crossings>,
    pub(crate) engine: Box<dyn Engine>,
    pub(crate) library: Box<dyn Library>,
    pub(crate) thunks: Thunks,
    pub(crate) lifetimes: Lifetimes,
    pub(crate) world: World,
}

static RUNTIME: OnceLock<Runtime> = OnceLock::new();

/// # Panics
/// Before [`Runtime::start`].
#[inline]
pub fn runtime() -> &'static Runtime {
    RUNTIME.get().expect("the runtime has started")
}

impl Runtime {
    pub fn start(
        loader: &'static Loader,
        heap: Config,
        engine: Box<dyn Engine>,
        library: Box<dyn Library>,
        crossings: Box<dyn Crossings>,
    ) -> io::Result<&'static Runtime> {
        let (heap, code) = (Heap::new(heap)?, CodeSpace::new()?);
        let started = Runtime {
            loader,
            heap,
            code,
            engine,
            library,
            crossings,
            domains: Domains::default(),
            thunks: Thunks::default(),
            lifetimes: Lifetimes::default(),
            world: World::default(),
        };
        RUNTIME.set(started).map_err(|_| io::Error::other("a process can start only one runtime"))?;
        fences::prepare_fences();
        crate::entry::create_helpers();
        crate::faults::install();
        Ok(runtime())
    }
}
