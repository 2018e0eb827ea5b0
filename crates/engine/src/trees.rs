//! When loops are recorded, and when their trace trees grow.
//!
//! A loop is recorded once while it is still interpreted. If that gives a tree, the compiled code counts how often it
//! runs off the tree. When its patience ends it exits to the interpreter, which records again, and the tree is made
//! anew from all of the recordings. Patience grows each time, and after a few the tree is final.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, AtomicU32, AtomicU64, Ordering::Relaxed};

use claret_import::{TraceCounters, TraceTree};
use claret_types::Method;
use parking_lot::Mutex;

use crate::tree_plan::{self, CommonestShare, Limits, Step};

const MOST_RECORDINGS: u32 = 6;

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
pub struct Trees {
    loops: Mutex<Vec<Loop>>,
    /// Counts the changes to its trees.
    version: AtomicU32,
}

pub fn new_counters(method: Method) -> &'static TraceCounters {
    let exits = [const { AtomicU64::new(0) }; TraceTree::MOST_NODES];
    method.lifetime().keep(TraceCounters { patience: AtomicI64::new(i64::MAX), exits })
}

impl Loop {
    fn renew_patience(&self, limits: &Limits) {
        let patience =
            if self.attempts < MOST_RECORDINGS { limits.patience << (2 * (self.attempts - 1)) } else { i64::MAX };
        if let Some(counters) = self.counters {
            counters.patience.store(patience, Relaxed);
        }
    }
}

impl Trees {
    fn with_loop<R>(&self, header: u32, work: impl FnOnce(&mut Loop) -> R) -> R {
        let mut loops = self.loops.lock();
        let index = loops.iter().position(|known| known.header == header).unwrap_or_else(|| {
            let recordings = Vec::new();
            loops.push(Loop { header, wants_recording: true, attempts: 1, recordings, tree: None, counters: None });
            loops.len() - 1
        });
        work(&mut loops[index])
    }

    pub fn all(&self) -> Vec<(Arc<TraceTree>, &'static TraceCounters)> {
        self.loops.lock().iter().filter_map(|each| each.tree.clone().zip(each.counters)).collect()
    }

    pub(crate) fn counters(&self, header: u32) -> Option<&'static TraceCounters> {
        self.with_loop(header, |this| this.counters)
    }

    pub(crate) fn version(&self) -> u32 {
        self.version.load(Relaxed)
    }

    /// Whether the frame that has reached this header is to be recorded from now on. It says so to one frame.
    pub(crate) fn starts_recording(&self, header: u32, turns: u32, limits: &Limits) -> bool {
        self.with_loop(header, |this| {
            (this.tree.is_some() || turns >= limits.turns_to_record) && std::mem::take(&mut this.wants_recording)
        })
    }

    /// Whether an exit at this offset is one by which a tree asks to grow. If so, the loop will be recorded.
    pub(crate) fn has_lost_patience(&self, il_offset: u32, limits: &Limits) -> bool {
        let mut loops = self.loops.lock();
        let is_spent = |counters: &TraceCounters| counters.patience.load(Relaxed) < 0;
        let spent = loops.iter_mut().find(|each| each.header == il_offset && each.counters.is_some_and(is_spent));
        let Some(this) = spent else { return false };
        this.wants_recording = true;
        this.attempts += 1;
        this.renew_patience(limits);
        true
    }

    /// Makes the loop's tree anew with one more recording. Returns its size, or why there is no new one.
    pub(crate) fn grow(
        &self,
        method: Method,
        header: u32,
        steps: Vec<Step>,
        limits: &Limits,
        share: CommonestShare,
    ) -> Result<usize, &'static str> {
        self.with_loop(header, |this| {
            if this.tree.as_ref().is_some_and(|tree| tree_plan::covers(tree, &steps)) {
                return Err("it has these paths already");
            }
            this.recordings.push(steps);
            let planned = tree_plan::plan(header, &this.recordings, limits, share);
            if planned.is_err() {
                this.recordings.pop();
            }
            let tree = planned?;
            let offsets = |tree: &TraceTree| Vec::from_iter(tree.nodes.iter().map(|node| node.offset));
            if this.tree.as_ref().is_some_and(|old| offsets(old) == offsets(&tree)) {
                return Err("the new paths do not repeat, or there is no room for them");
            }
            for count in &this.counters.get_or_insert_with(|| new_counters(method)).exits {
                count.store(0, Relaxed);
            }
            this.renew_patience(limits);
            self.version.fetch_add(1, Relaxed);
            Ok(this.tree.insert(Arc::new(tree)).nodes.len())
        })
    }
}
