//! Code that guesses, and what happens when it guesses wrong.
//!
//! A failed guard finishes its frames in the interpreter. Code whose guards keep failing is dropped: its method
//! is profiled again, and compiled without those guesses.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use claret_import::SavedFrame;
use claret_types::Lifetime;
use claret_vm::{Interpreted, Outcome, Prepared, Registers, Thread, Throws, anonymous_entry};

use crate::baseline::Baseline;
use crate::history::Event;
use crate::stats;
use crate::tiers::Tiers;

/// What [`claret_import::Name::Dice`] stands for.
pub static DICE: AtomicU32 = AtomicU32::new(1);

/// One compilation of a method, whole or from one of its loops.
pub struct Speculation {
    baseline: &'static Baseline,
    il_offset: Option<u32>,
    failures: AtomicU32,
    /// Of the trace trees that it was compiled with.
    traces_version: u32,
}

impl Speculation {
    pub fn new(baseline: &'static Baseline, il_offset: Option<u32>) -> Arc<Speculation> {
        Arc::new(Speculation { baseline, il_offset, failures: 0.into(), traces_version: baseline.traces.version() })
    }

    /// The address that one of its exits calls.
    pub fn exit(self: &Arc<Self>, frames: &[SavedFrame]) -> usize {
        Continuation::entry(self.baseline.tiers, self.baseline.method().lifetime(), frames.to_vec(), Some(self.clone()))
    }

    fn fail(&self, frames: &[SavedFrame]) {
        let innermost = frames.last().expect("an exit saves a frame");
        if frames.len() == 1 && self.baseline.has_lost_patience(innermost.il_offset) {
            if self.traces_version != self.baseline.traces.version() {
                self.baseline.discard_code();
            }
            return;
        }
        stats::DEOPTIMIZATIONS.increment();
        let failures = self.failures.fetch_add(1, Relaxed);
        // Each exit from a loop nests a frame, so that code is dropped at once.
        let tolerated = if self.il_offset.is_some() { 0 } else { self.baseline.tiers.policy.tolerated_failures() };
        if failures <= tolerated
            && Baseline::of(innermost.method).is_some_and(|guessed| guessed.note_exit(innermost.il_offset))
        {
            self.baseline.history.add(Event::GuardFailed(innermost.method, innermost.il_offset));
        }
        if failures == tolerated {
            self.baseline.drop_code(self.il_offset, failures + 1);
        }
    }
}

/// The rest of the first of some saved frames. It is imported when it is first needed.
pub struct Continuation {
    tiers: &'static Tiers,
    /// That of the code that exits, which may be shorter than its inlined methods'.
    lifetime: Lifetime,
    frames: Vec<SavedFrame>,
    /// For the outermost frame.
    speculation: Option<Arc<Speculation>>,
    rest: OnceLock<Box<Baseline>>,
}

impl Continuation {
    fn entry(
        tiers: &'static Tiers,
        lifetime: Lifetime,
        frames: Vec<SavedFrame>,
        speculation: Option<Arc<Speculation>>,
    ) -> usize {
        anonymous_entry(
            lifetime,
            Prepared::Interpreted(Box::new(Continuation {
                tiers,
                lifetime,
                frames,
                speculation,
                rest: OnceLock::new(),
            })),
        )
    }

    fn rest(&self) -> Throws<&Baseline> {
        if let Some(rest) = self.rest.get() {
            return Ok(rest);
        }
        let imported = claret_import::import_continuation(&self.tiers.jit, &self.frames)?;
        let inner = (self.frames.len() > 1)
            .then(|| Continuation::entry(self.tiers, self.lifetime, self.frames[1..].to_vec(), None));
        let mut rest = Box::new(Baseline::new(self.tiers, imported, inner));
        rest.is_continuation = true;
        Ok(self.rest.get_or_init(|| rest))
    }
}

impl Interpreted for Continuation {
    fn run(&'static self, cx: &Thread, registers: &mut Registers) -> Outcome {
        if let Some(speculation) = &self.speculation {
            claret_vm::keeping_errno(|| speculation.fail(&self.frames));
        }
        claret_vm::keeping_errno(|| self.rest()).map_or_else(Outcome::Throw, |rest| rest.interpret(cx, registers))
    }
}
