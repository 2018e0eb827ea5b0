//! Where compiled code goes when it takes an exit: to a continuation, which finishes its frames in the interpreter.

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use claret_import::{Exit, ExitCause, SavedFrame};
use claret_types::{Lifetime, LoadError, Method};
use claret_vm::{Interpreted, Outcome, Prepared, Registers, Thread, Throws, anonymous_entry};
use parking_lot::Mutex;

use crate::baseline::{Baseline, Continues};

/// What an exit asks of whoever moves methods between the tiers.
pub(crate) trait Recovery: Sync {
    /// Bytecode for the rest of the first of these frames.
    fn import_continuation(&'static self, frames: &[SavedFrame]) -> Result<Box<Baseline>, LoadError>;

    fn guard_failed(&'static self, speculation: &Speculation, exit: &Exit);

    /// A frame has left general code in a loop, to go on as `rest`. `is_first` holds once for each exit.
    fn loop_ran_long(&'static self, cx: &Thread, rest: &'static Baseline, is_first: bool);
}

/// One compilation of a method, whole or from one of its loops.
pub(crate) struct Speculation {
    pub method: Method,
    pub loop_offset: Option<u32>,
    pub failures: AtomicU32,
    /// The guards that have failed in methods with no profile in this run, which would take importing them. It matters only
    /// if the code is dropped.
    pub unnoted: Mutex<Vec<(Method, u32, ExitCause)>>,
    /// Of the trace trees that it was compiled with.
    pub trees_version: u32,
}

impl Speculation {
    pub fn new(method: Method, loop_offset: Option<u32>) -> Arc<Speculation> {
        let trees_version = Baseline::of(method).map_or(0, |baseline| baseline.career().trees.version());
        Arc::new(Speculation { method, loop_offset, failures: 0.into(), unnoted: Mutex::default(), trees_version })
    }

    /// The address that one of its exits calls.
    pub fn entry(self: &Arc<Self>, recovery: &'static dyn Recovery, exit: &Exit) -> usize {
        Continuation::entry(recovery, self.method.lifetime(), exit.clone(), Source::Guard(self.clone()))
    }
}

/// The address that general code calls when one of its loops has run long.
pub(crate) fn loop_exit(recovery: &'static dyn Recovery, exit: &Exit) -> usize {
    Continuation::entry(
        recovery,
        exit.frames[0].method.lifetime(),
        exit.clone(),
        Source::GeneralCode { is_known: false.into() },
    )
}

/// What calls a continuation.
enum Source {
    Guard(Arc<Speculation>),
    GeneralCode {
        is_known: AtomicBool,
    },
    /// The continuation of the frame that this one was inlined in.
    Caller,
}

/// The rest of the first of an exit's frames. It is imported when it is first needed.
struct Continuation {
    recovery: &'static dyn Recovery,
    /// That of the code that exits, which may be shorter than its inlined methods'.
    lifetime: Lifetime,
    exit: Exit,
    source: Source,
    rest: OnceLock<Box<Baseline>>,
}

impl Continuation {
    fn entry(recovery: &'static dyn Recovery, lifetime: Lifetime, exit: Exit, source: Source) -> usize {
        let continuation = Continuation { recovery, lifetime, exit, source, rest: OnceLock::new() };
        anonymous_entry(lifetime, Prepared::Interpreted(Box::new(continuation))).address()
    }

    fn rest(&self) -> Throws<&Baseline> {
        if let Some(rest) = self.rest.get() {
            return Ok(rest);
        }
        let rest = self.recovery.import_continuation(&self.exit.frames)?;
        let callees = Exit { cause: self.exit.cause, frames: self.exit.frames[1..].to_vec() };
        let has_callee = !callees.frames.is_empty();
        let inner = has_callee.then(|| Continuation::entry(self.recovery, self.lifetime, callees, Source::Caller));
        rest.career().continuation.get_or_init(|| Continues { inner });
        Ok(self.rest.get_or_init(|| rest))
    }

    fn begin(&'static self, cx: &Thread) -> Throws<&'static Baseline> {
        match &self.source {
            Source::Guard(speculation) => {
                self.recovery.guard_failed(speculation, &self.exit);
            }
            Source::GeneralCode { is_known } => {
                self.recovery.loop_ran_long(cx, self.rest()?, !is_known.swap(true, Relaxed));
            }
            Source::Caller => {}
        }
        self.rest()
    }
}

impl Interpreted for Continuation {
    fn run(&'static self, cx: &Thread, registers: &mut Registers) -> Outcome {
        match claret_sys::keeping_errno(|| self.begin(cx)) {
            Ok(rest) => rest.routine.run(cx, rest, registers, false),
            Err(thrown) => Outcome::Throw(thrown),
        }
    }
}
