//! The counters that `--stats` writes.

use std::fmt::Debug;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Instant;

use claret_import::{ExitCause, NoInline};
use serde_json::{Map, Value, json};

use crate::refusal::Refusal;

#[derive(Default)]
pub struct Counter(AtomicU64);

impl Counter {
    pub fn add(&self, amount: u64) {
        self.0.fetch_add(amount, Relaxed);
    }

    pub fn increment(&self) {
        self.add(1);
    }

    pub fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }
}

/// A step of preparing a method. One that loads an assembly or runs managed code includes the time for that.
#[derive(Clone, Copy, Debug)]
pub enum Phase {
    ImportToInterpret,
    MakeBytecode,
    ImportToCompile,
    Optimize,
    GenerateCode,
    Link,
    LinkSavedCode,
}

impl Phase {
    const ALL: [Phase; 7] = [
        Phase::ImportToInterpret,
        Phase::MakeBytecode,
        Phase::ImportToCompile,
        Phase::Optimize,
        Phase::GenerateCode,
        Phase::Link,
        Phase::LinkSavedCode,
    ];
}

#[derive(Default)]
pub struct Stats {
    pub methods_compiled: Counter,
    /// Those of them that got quick code.
    pub methods_compiled_quickly: Counter,
    pub methods_interpreted: Counter,
    /// Those of the interpreted ones whose bytecode another instantiation had needed, and those whose bytecode another
    /// thread had made.
    pub methods_shared: Counter,
    pub methods_foreseen: Counter,
    pub methods_from_image: Counter,
    /// Those that were not emitted, and had to start without saved code although that is on.
    pub methods_not_from_image: Counter,
    pub optimized_from_image: Counter,
    pub deoptimizations: Counter,
    pub traces_compiled: Counter,
    pub osr_entries: Counter,
    refusals: [Counter; Refusal::ALL.len()],
    exits: [Counter; ExitCause::ALL.len()],
    not_inlined: [Counter; NoInline::ALL.len()],
    /// In nanoseconds, if they are measured.
    phases: Option<[Counter; Phase::ALL.len()]>,
}

/// An object with the counts that are not 0, under the names of their reasons.
fn by_reason(reasons: &[impl Debug], counters: &[Counter], unit: u64) -> Value {
    let mut object = Map::new();
    for (reason, counter) in reasons.iter().zip(counters) {
        if counter.get() > 0 {
            object.insert(format!("{reason:?}"), (counter.get() / unit).into());
        }
    }
    object.into()
}

impl Stats {
    pub(crate) fn new(times_phases: bool) -> Stats {
        Stats { phases: times_phases.then(Default::default), ..Stats::default() }
    }

    pub fn refused(&self, refusal: Refusal) {
        self.refusals[refusal as usize].increment();
    }

    pub(crate) fn exited(&self, cause: ExitCause) {
        self.exits[cause as usize].increment();
    }

    pub(crate) fn declined(&self, reason: NoInline) {
        self.not_inlined[reason as usize].increment();
    }

    pub(crate) fn time<T>(&self, phase: Phase, work: impl FnOnce() -> T) -> T {
        let clock = self.phases.as_ref().map(|phases| (&phases[phase as usize], Instant::now()));
        let result = work();
        if let Some((total, began)) = clock {
            total.add(began.elapsed().as_nanos() as u64);
        }
        result
    }

    pub fn to_json(&self) -> Value {
        json!({
            "methods_compiled": self.methods_compiled.get(),
            "methods_compiled_quickly": self.methods_compiled_quickly.get(),
        "methods_interpreted": self.methods_interpreted.get(),
            "methods_shared": self.methods_shared.get(),
        "methods_foreseen": self.methods_foreseen.get(),
        "methods_from_image": self.methods_from_image.get(),
            "methods_not_from_image": self.methods_not_from_image.get(),
            "optimized_from_image": self.optimized_from_image.get(),
            "deoptimizations": self.deoptimizations.get(),
            "compiler_failures": self.refusals[Refusal::CompilerFailed as usize].get(),
            "osr_entries": self.osr_entries.get(),
            "traces_compiled": self.traces_compiled.get(),
            "refusals": by_reason(Refusal::ALL, &self.refusals, 1),
            "exits": by_reason(&ExitCause::ALL, &self.exits, 1),
            "not_inlined": by_reason(&NoInline::ALL, &self.not_inlined, 1),
            "phase_microseconds": by_reason(&Phase::ALL, self.phases.as_ref().map_or(&[], |phases| phases), 1000),
        })
    }
}
