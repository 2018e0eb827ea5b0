//! When loops are recorded, and when their trace trees grow.
//!
//! A loop is recorded once while it is still interpreted. If that gives a tree, the compiled code counts how often it
//! runs off the tree. When its patience ends it exits to the interpreter, which records again, and the tree is made
//! anew from all of the recordings. Patience grows each time, and after a few the tree is final.

mod plan;
mod record;

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, AtomicU32, AtomicU64, Ordering::Relaxed};

use claret_import::{TraceCounters, TraceTree};
use claret_types::Method;
use parking_lot::Mutex;

pub use record::{record, recorded_callee};

use crate::baseline::Baseline;
use crate::history::Event;
use crate::switches::Switch;
use crate::tiers::Policy;
use record::Step;

const MOST_RECORDINGS: u32 = 6;

/// The numbers that decide.
struct Limits {
    /// Of a frame's loops before the first recording.
    turns_to_record: u32,
    /// The turns that are recorded of a loop that does not dispatch.
    turns_recorded: u32,
    patience: i64,
    most_nodes: usize,
    /// Any path makes a tree, whether or not it pays.
    is_eager: bool,
}

impl Limits {
    fn of(policy: Policy) -> Option<&'static Limits> {
        const ADAPTIVE: Limits = Limits {
            turns_to_record: 1024,
            turns_recorded: 48,
            patience: 4096,
            most_nodes: TraceTree::MOST_NODES,
            is_eager: false,
        };
        const STRESS: Limits =
            Limits { turns_to_record: 0, turns_recorded: 6, patience: 8, most_nodes: 48, is_eager: true };
        match policy {
            _ if !Switch::Traces.is_on() => None,
            Policy::Adaptive => Some(&ADAPTIVE),
            Policy::Stress => Some(&STRESS),
            Policy::Jit | Policy::Interpret => None,
        }
    }
}

struct Loop {
    header: u32,
    wants_recording: bool,
    attempts: u32,
    recordings: Vec<Vec<Step>>,
    tree: Option<Arc<TraceTree>>,
    counters: Option<&'static TraceCounters>,
}

/// Those of one method.
#[derive(Default)]
pub struct Traces {
    loops: Mutex<Vec<Loop>>,
    /// Counts the changes to its trees.
    version: AtomicU32,
}

fn new_counters(method: Method) -> &'static TraceCounters {
    let exits = [const { AtomicU64::new(0) }; TraceTree::MOST_NODES];
    method.lifetime().keep(TraceCounters { patience: AtomicI64::new(i64::MAX), exits })
}

/// The address of a loop's counters. Saved code may have a tree that this process knows nothing of, and never grows.
pub fn counters(method: Method, header: u32) -> usize {
    let known = Baseline::of(method).and_then(|baseline| baseline.traces.with_loop(header, |this| this.counters));
    std::ptr::from_ref(known.unwrap_or_else(|| new_counters(method))) as usize
}

impl Loop {
    fn renew_patience(&self, limits: &Limits) {
        let patience =
            if self.attempts < MOST_RECORDINGS { limits.patience << (2 * (self.attempts - 1)) } else { i64::MAX };
        self.counters.iter().for_each(|counters| counters.patience.store(patience, Relaxed));
    }
}

impl Traces {
    fn with_loop<R>(&self, header: u32, work: impl FnOnce(&mut Loop) -> R) -> R {
        let mut loops = self.loops.lock();
        let index = loops.iter().position(|known| known.header == header).unwrap_or_else(|| {
            let (recordings, tree, counters) = Default::default();
            loops.push(Loop { header, wants_recording: true, attempts: 1, recordings, tree, counters });
            loops.len() - 1
        });
        work(&mut loops[index])
    }

    pub fn trees(&self) -> Vec<(Arc<TraceTree>, &'static TraceCounters)> {
        self.loops.lock().iter().filter_map(|each| each.tree.clone().zip(each.counters)).collect()
    }

    pub fn version(&self) -> u32 {
        self.version.load(Relaxed)
    }
}

impl Baseline {
    /// Whether the frame that has reached this header is to be recorded from now on.
    pub fn starts_recording(&'static self, header: u32, turns: u32) -> bool {
        let Some(limits) = Limits::of(self.tiers.policy).filter(|_| !record::is_active()) else { return false };
        let starts = self.traces.with_loop(header, |this| {
            (this.tree.is_some() || turns >= limits.turns_to_record) && std::mem::take(&mut this.wants_recording)
        });
        if starts {
            record::start(self, header, limits);
        }
        starts
    }

    /// Whether an exit at this offset is one by which a tree asks to grow. If so, the loop will be recorded.
    pub fn has_lost_patience(&self, il_offset: u32) -> bool {
        let mut loops = self.traces.loops.lock();
        let is_spent = |counters: &TraceCounters| counters.patience.load(Relaxed) < 0;
        let spent = loops.iter_mut().find(|each| each.header == il_offset && each.counters.is_some_and(is_spent));
        let Some((this, limits)) = spent.zip(Limits::of(self.tiers.policy)) else { return false };
        (this.wants_recording, this.attempts) = (true, this.attempts + 1);
        this.renew_patience(limits);
        true
    }

    fn finish_recording(&self, header: u32, limits: &Limits, steps: Result<Vec<Step>, &'static str>) {
        let outcome = self.traces.with_loop(header, |this| {
            let steps = steps?;
            if this.tree.as_ref().is_some_and(|tree| plan::covers(tree, &steps)) {
                return Err("it has these paths already");
            }
            this.recordings.push(steps);
            let planned = plan::plan(header, &this.recordings, limits);
            if planned.is_err() {
                this.recordings.pop();
            }
            let tree = planned?;
            let offsets = |tree: &TraceTree| Vec::from_iter(tree.nodes.iter().map(|node| node.offset));
            if this.tree.as_ref().is_some_and(|old| offsets(old) == offsets(&tree)) {
                return Err("the new paths do not repeat, or there is no room for them");
            }
            this.counters
                .get_or_insert_with(|| new_counters(self.method()))
                .exits
                .iter()
                .for_each(|count| count.store(0, Relaxed));
            this.renew_patience(limits);
            self.traces.version.fetch_add(1, Relaxed);
            Ok(this.tree.insert(Arc::new(tree)).nodes.len())
        });
        self.history.add(Event::Recorded { header, outcome });
        if outcome.is_ok() {
            self.discard_code();
        }
    }
}
