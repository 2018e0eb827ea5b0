//! Trace trees: the paths that a loop was seen to take, each translated as a straight line.
//!
//! A tree replaces one block of its method, the *anchor*. Its paths lead back to the anchor through any number of
//! turns of the loop, and through the calls that were made on the way. A switch on a path becomes a guard. A side exit
//! goes to the method's ordinary translation in the same function, so it costs a jump, and a tree can only change how
//! fast the code is.

mod activity;

use std::mem::offset_of;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, AtomicU64};

use claret_ir::{Access, Binary, Cond, Mem, Value};
use claret_metadata::il::Il;
use claret_types::{Method, Type};

pub use activity::{Activity, Key};

use crate::control::Arrival;
use crate::flow::IlBlock;
use crate::item::Place;
use crate::method::Importer;
use crate::profile::Frequency;
use crate::{ExitCause, Likely, Name, Result};

/// A switch on a trace becomes at most this many comparisons.
const MOST_COMPARISONS: usize = 4;

pub struct TraceTree {
    /// The IL offset of the loop's header.
    pub header: u32,
    /// The first is the anchor. Any other at that offset is a leaf, where a path comes round.
    pub nodes: Vec<TraceNode>,
}

pub struct TraceNode {
    /// Of a block.
    pub offset: u32,
    /// Indexes into the nodes, the commonest first.
    pub children: Vec<usize>,
    /// Its `runs` are the recorded paths that passed here.
    pub activity: Arc<Activity>,
}

impl TraceTree {
    pub const MOST_NODES: usize = 512;
    /// The bytes of IL in a callee that a trace goes through.
    pub const LARGEST_CALLEE: u32 = 200;

    pub fn anchor(&self) -> u32 {
        self.nodes[0].offset
    }

    pub fn child(&self, node: usize, offset: u32) -> Option<usize> {
        self.nodes[node].children.iter().copied().find(|&child| self.nodes[child].offset == offset)
    }
}

/// What compiled code counts. Threads may lose each other's updates.
#[repr(C)]
pub struct TraceCounters {
    /// Each side exit and each turn off the tree takes one. Below zero, the code exits at the loop's header.
    pub patience: AtomicI64,
    /// By node.
    pub exits: [AtomicU64; TraceTree::MOST_NODES],
}

pub struct Tracing {
    trees: Vec<Arc<TraceTree>>,
    /// The node being translated.
    cursor: Option<(Arc<TraceTree>, usize)>,
    pending: Vec<(usize, Arrival)>,
    /// The instructions of the trees that are done, and the size of the function as the current one began.
    size: usize,
    start: usize,
    pub compiled: u32,
}

impl Tracing {
    pub fn new(trees: Vec<Arc<TraceTree>>) -> Tracing {
        Tracing { trees, cursor: None, pending: Vec::new(), size: 0, start: 0, compiled: 0 }
    }
}

impl Importer<'_> {
    fn cursor(&self) -> Option<(Arc<TraceTree>, usize)> {
        self.tracing.cursor.clone().filter(|_| !self.is_inlining())
    }

    pub fn tree_at(&self, offset: u32) -> Option<Arc<TraceTree>> {
        let tree = self.tracing.trees.iter().find(|tree| tree.anchor() == offset)?;
        (!self.is_inlining() && self.may_trace(offset)).then(|| tree.clone())
    }

    /// Handlers are translated once, and so are the ways into them.
    fn may_trace(&self, offset: u32) -> bool {
        let flow = &self.frame().flow;
        let last = &flow.code[flow.blocks[flow.block_at(offset)].instructions.end - 1].1;
        !matches!(last, Il::Leave(_)) && !flow.regions.is_in_handler(offset)
    }

    /// The size of the function without its trees, which have a limit of their own.
    pub fn untraced_size(&self) -> usize {
        let size = if self.tracing.cursor.is_some() { self.tracing.start } else { self.b.function.insts.len() };
        size - self.tracing.size
    }

    /// Translates the anchor, which has been entered, and all the paths from it.
    pub fn translate_tree(&mut self, tree: Arc<TraceTree>) -> Result<()> {
        self.tracing.start = self.b.function.insts.len();
        self.tracing.compiled += 1;
        let root = self.depart()?;
        self.tracing.pending.push((0, root));
        let flow = self.frame().flow.clone();
        while let Some((node, arrival)) = self.tracing.pending.pop() {
            let index = flow.block_at(tree.nodes[node].offset);
            self.tracing.cursor = Some((tree.clone(), node));
            self.frame_mut().activity = Some(tree.nodes[node].activity.clone());
            (self.frequency, self.in_loop, self.b.cold) = (Frequency::Measured(1.0), true, false);
            self.enter_region(flow.blocks[index].offset)?;
            self.join(vec![arrival], false)?;
            self.translate_or_fail(index, flow.blocks[index].instructions.start)?;
        }
        (self.tracing.cursor, self.frame_mut().activity) = (None, None);
        self.tracing.size += self.b.function.insts.len() - self.tracing.start;
        Ok(())
    }

    /// Takes a branch, along the tree if there is one.
    pub fn follow(&mut self, offset: u32, arrival: Arrival) -> Result<()> {
        let Some((tree, node)) = self.cursor().filter(|(tree, _)| offset != tree.anchor()) else {
            return self.arrive(offset, arrival);
        };
        match tree.child(node, offset).filter(|_| self.may_trace(offset)) {
            Some(child) => self.tracing.pending.push((child, arrival)),
            None => self.side_exit(&tree, node, offset, arrival)?,
        }
        Ok(())
    }

    fn side_exit(&mut self, tree: &TraceTree, node: usize, offset: u32, mut arrival: Arrival) -> Result<()> {
        self.b.switch_to(arrival.block);
        self.b.split_cold();
        self.count(tree, offset_of!(TraceCounters, exits) + 8 * node, 1);
        if tree.anchor() == tree.header {
            self.count(tree, offset_of!(TraceCounters, patience), -1);
        }
        arrival.block = self.b.current();
        self.arrive(offset, arrival)
    }

    /// Returns the counter's new value.
    fn count(&mut self, tree: &TraceTree, offset: usize, step: i64) -> Value {
        let counters = self.b.symbol(Name::TraceCounters(self.root(), tree.header));
        // No object or array holds it, so as an element it disturbs the least.
        let old = self.b.load(Mem::I64, counters, offset as u32, Access::Element);
        let new = self.b.binary_with(Binary::Add, old, step);
        if step != 0 {
            self.b.store_in(Mem::I64, Place::in_array(counters, offset as u32), new);
        }
        new
    }

    /// At the header of a loop that runs off its tree too often, goes back to the interpreter to record more.
    pub fn watch_traces(&mut self, offset: u32) -> Result<()> {
        let tree = self.tracing.trees.iter().find(|tree| tree.header == offset).cloned();
        let Some(tree) = tree.filter(|_| !self.is_inlining() && self.can_exit(offset)) else { return Ok(()) };
        let patience = self.count(&tree, offset_of!(TraceCounters, patience), -i64::from(tree.anchor() != offset));
        let is_spent = self.b.compare_with(Cond::Lt, patience, 0);
        self.exit_when(is_spent, offset, ExitCause::OffTrace)
    }

    /// Compares the index with the cases that were seen here. Returns false if a real switch is needed.
    pub fn switch_on_trace(&mut self, index: Value, targets: &[u32], default: u32) -> Result<bool> {
        let Some((tree, node)) = self.cursor().filter(|&(_, node)| node != 0) else { return Ok(false) };
        let seen = Vec::from_iter(tree.nodes[node].children.iter().map(|&child| tree.nodes[child].offset));
        let cases = |target: u32| (0..targets.len()).filter(move |&case| targets[case] == target);
        if seen.contains(&default) || seen.iter().flat_map(|&target| cases(target)).count() > MOST_COMPARISONS {
            return Ok(false);
        }
        let mut rest = self.depart()?;
        for target in seen {
            let block = self.b.new_block();
            self.b.switch_to(rest.block);
            for case in cases(target) {
                let matches = self.b.compare_with(Cond::Eq, index, case as i64);
                self.b.exit_if(matches, block, &[]);
            }
            rest.block = self.b.current();
            self.follow(target, Arrival { block, stack: rest.stack.clone(), known: rest.known.clone() })?;
        }
        rest.stack.push(index.into());
        self.side_exit(&tree, node, tree.nodes[node].offset, rest).map(|()| true)
    }

    fn activity(&self) -> Option<&Activity> {
        self.active.last()?.activity.as_deref()
    }

    /// What a callee did when it was called from here.
    pub fn traced_callee(&self, method: Method) -> Option<Arc<Activity>> {
        self.activity()?.callee(self.b.site.il_offset, method)
    }

    /// For a block of a callee that a trace goes through.
    pub fn traced_frequency(&self, block: &IlBlock) -> Option<Frequency> {
        let (activity, Frequency::Measured(outer)) = (self.activity()?, self.frame().frequency) else { return None };
        let share = activity.runs_of(block.offset) as f32 / activity.runs as f32;
        (!block.is_cold).then_some(if share == 0.0 { Frequency::Never } else { Frequency::Measured(outer * share) })
    }

    pub fn traced_types(&self, offset: u32) -> Option<Vec<Likely<Type>>> {
        self.activity()?.likely(offset, Key::ty)
    }

    pub fn traced_targets(&self, offset: u32) -> Option<Vec<Likely<Method>>> {
        self.activity()?.likely(offset, Key::target)
    }
}
