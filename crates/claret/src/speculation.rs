//! Code that guesses, and what happens when it guesses wrong.
//!
//! A failed guard finishes its frames in the interpreter. Code whose guards keep failing is dropped: its method
//! is profiled again, and compiled without those guesses.

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use claret_import::SavedFrame;
use claret_types::{Lifetime, Method};
use claret_vm::{Interpreted, Outcome, Prepared, Registers, Thread, Throws, anonymous_entry};

use crate::baseline::Baseline;
use crate::history::Event;
use crate::stats;
use crate::tiers::Tiers;

/// What [`claret_import::Name::Dice`] stands for.
pub static DICE: AtomicU32 = AtomicU32::new(1);

/// One compilation of a method, whole or from one of its loops.
pub struct Speculation {
    tiers: &'static Tiers,
    method: Method,
    pub loop_offset: Option<u32>,
    failures: AtomicU32,
    /// Of the trace trees that it was compiled with.
    traces_version: u32,
}

impl Speculation {
    pub fn new(tiers: &'static Tiers, method: Method, loop_offset: Option<u32>) -> Arc<Speculation> {
        let traces_version = Baseline::of(method).map_or(0, |baseline| baseline.traces.version());
        Arc::new(Speculation { tiers, method, loop_offset, failures: 0.into(), traces_version })
    }

    /// The address that one of its exits calls.
    pub fn exit(self: &Arc<Self>, frames: &[SavedFrame]) -> usize {
        Continuation::entry(self.tiers, self.method.lifetime(), frames.to_vec(), Cause::Guard(self.clone()))
    }

    fn fail(&self, frames: &[SavedFrame]) {
        let innermost = frames.last().expect("an exit saves a frame");
        let Some(baseline) = self.tiers.baseline(self.method) else { return };
        if frames.len() == 1 && baseline.has_lost_patience(innermost.il_offset) {
            if self.traces_version != baseline.traces.version() {
                baseline.discard_code();
            }
            return;
        }
        stats::DEOPTIMIZATIONS.increment();
        let failures = self.failures.fetch_add(1, Relaxed);
        // Each exit from a loop nests a frame, so that code is dropped at once.
        let tolerated = if self.loop_offset.is_some() { 0 } else { baseline.tiers.policy.tolerated_failures() };
        if failures <= tolerated
            && self.tiers.baseline(innermost.method).is_some_and(|guessed| guessed.note_exit(innermost.il_offset))
        {
            baseline.history.add(Event::GuardFailed(innermost.method, innermost.il_offset));
        }
        if failures == tolerated {
            baseline.drop_code(self.loop_offset, failures + 1);
        }
    }
}

/// The address that general code calls when one of its loops has run long.
pub fn loop_exit(tiers: &'static Tiers, frames: &[SavedFrame]) -> usize {
    Continuation::entry(tiers, Lifetime::PERMANENT, frames.to_vec(), Cause::HotLoop(false.into()))
}

/// Why a frame goes on in the interpreter.
enum Cause {
    Guard(Arc<Speculation>),
    HotLoop(AtomicBool),
    /// It was inlined in one that does.
    Caller,
}

/// The rest of the first of some saved frames. It is imported when it is first needed.
pub struct Continuation {
    tiers: &'static Tiers,
    /// That of the code that exits, which may be shorter than its inlined methods'.
    lifetime: Lifetime,
    frames: Vec<SavedFrame>,
    cause: Cause,
    rest: OnceLock<Box<Baseline>>,
}

impl Continuation {
    fn entry(tiers: &'static Tiers, lifetime: Lifetime, frames: Vec<SavedFrame>, cause: Cause) -> usize {
        anonymous_entry(
            lifetime,
            Prepared::Interpreted(Box::new(Continuation { tiers, lifetime, frames, cause, rest: OnceLock::new() })),
        )
    }

    /// This frame gathers the profile for compiling its loop, and later calls start in better code or the interpreter.
    fn leave_general_code(&'static self, cx: &Thread) {
        let method = self.frames[0].method;
        let Some((baseline, rest)) = self.tiers.baseline(method).zip(self.rest().ok()) else { return };
        baseline.continued.get_or_init(|| rest);
        baseline.take_over(cx, None);
    }

    fn rest(&self) -> Throws<&Baseline> {
        if let Some(rest) = self.rest.get() {
            return Ok(rest);
        }
        let imported = claret_import::import_continuation(&self.tiers.jit, &self.frames)?;
        let inner = (self.frames.len() > 1)
            .then(|| Continuation::entry(self.tiers, self.lifetime, self.frames[1..].to_vec(), Cause::Caller));
        let mut rest = Box::new(Baseline::new(self.tiers, imported, inner));
        rest.is_continuation = true;
        Ok(self.rest.get_or_init(|| rest))
    }
}

impl Interpreted for Continuation {
    fn run(&'static self, cx: &Thread, registers: &mut Registers) -> Outcome {
        if !matches!(self.cause, Cause::Caller) {
            cx.clear_exited_frame();
        }
        claret_vm::keeping_errno(|| match &self.cause {
            Cause::Guard(speculation) => speculation.fail(&self.frames),
            Cause::HotLoop(is_known) if !is_known.swap(true, Relaxed) => self.leave_general_code(cx),
            Cause::HotLoop(_) | Cause::Caller => {}
        });
        claret_vm::keeping_errno(|| self.rest()).map_or_else(Outcome::Throw, |rest| rest.interpret(cx, registers))
    }
}
