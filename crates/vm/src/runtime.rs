//! The process's one runtime, and what it needs from the crates above.

use std::io;
use std::sync::OnceLock;

use claret_abi::Helper;
use claret_gc::{Config, Heap};
use claret_types::{Loader, Method};

use crate::code::CodeSpace;
use crate::entry::Thunks;
use crate::world::World;
use crate::{CompiledCode, Fault, Frame, NativeFn, Obj, Origin, Thread, Thrown, Throws, exception, os};

/// Turns IL into code.
pub trait Engine: Send + Sync {
    fn compile(&self, cx: &Thread, method: Method) -> Throws<&'static CompiledCode>;

    /// Compiles a clause's filter as a function of the method's home area and the exception.
    fn compile_filter(&self, cx: &Thread, method: Method, clause: usize) -> Throws<&'static CompiledCode>;
}

pub enum Implementation {
    Il,
    Native(NativeFn),
    /// The address of a C function that neither throws, allocates nor blocks, with all arguments in registers.
    Leaf(usize),
}

/// Knows what the class library expects.
pub trait Library: Send + Sync {
    fn implementation(&self, cx: &Thread, method: Method) -> Throws<Implementation>;

    /// The helpers that build the library's own objects.
    fn helper(&self, helper: Helper) -> Option<NativeFn>;

    fn exception(&self, cx: &Thread, fault: Fault) -> Thrown;

    /// Called before the first pass, with the innermost frames.
    fn throwing(&self, cx: &Thread, exception: Obj, origin: Origin, frames: &[Frame]);

    /// Adds the frames that the first pass has reached to the exception's stack trace.
    fn extend_trace(&self, cx: &Thread, exception: Obj, frames: &[Frame]);

    /// The exception as the handlers of `method` are to see it.
    fn exception_for(&self, cx: &Thread, exception: Obj, method: Method) -> Obj;

    fn unhandled(&self, cx: &Thread, exception: Obj) -> !;

    /// A collection found objects to finalize. No managed code may run here.
    fn finalizers_pending(&self);

    /// The thread is about to leave the runtime, and can still run managed code.
    fn thread_ending(&self, cx: &Thread);
}

pub struct Runtime {
    pub loader: &'static Loader,
    pub heap: Heap,
    pub code: CodeSpace,
    pub(crate) engine: Box<dyn Engine>,
    pub(crate) library: Box<dyn Library>,
    pub(crate) thunks: Thunks,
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
    ) -> io::Result<&'static Runtime> {
        let (heap, code) = (Heap::new(heap)?, CodeSpace::new()?);
        let started =
            Runtime { loader, heap, code, engine, library, thunks: Thunks::default(), world: World::default() };
        RUNTIME.set(started).map_err(|_| io::Error::other("a process can start only one runtime"))?;
        crate::entry::create_helpers();
        os::handle_faults(exception::on_fault);
        Ok(runtime())
    }
}
