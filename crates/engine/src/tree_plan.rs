//! Making a tree from recordings, if one would be better than the method's ordinary code.
//!
//! It is better where it makes certain what the method's profile leaves open: which way a switch goes, or what a call
//! within a callee reaches. For a switch, the paths must span several turns. So the anchor need not be the loop's
//! header: it is the block that cuts the recordings into the paths that repeat best, which in an interpreter is the
//! one that takes a jump.

use std::cmp::Reverse;
use std::sync::Arc;

use claret_import::{Activity, TraceNode, TraceTree};
use claret_types::Method;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::options::{Options, Policy};

/// In blocks.
const LONGEST_PATH: usize = 256;
/// The share of a site's runs that must go one way for it to count as certain.
const CERTAIN: f32 = 0.85;
/// The share of all recorded switches that a tree must make certain.
const ENOUGH_SWITCHES: f32 = 0.6;

/// The numbers that decide.
pub struct Limits {
    /// Of a frame's loops before the first recording.
    pub turns_to_record: u32,
    /// The turns that are recorded of a loop that does not dispatch.
    pub turns_recorded: u32,
    pub patience: i64,
    pub most_nodes: usize,
    /// Any path makes a tree, whether or not it pays.
    pub is_eager: bool,
}

impl Limits {
    pub fn of(options: &Options) -> Option<&'static Limits> {
        const ADAPTIVE: Limits = Limits {
            turns_to_record: 1024,
            turns_recorded: 48,
            patience: 4096,
            most_nodes: TraceTree::MOST_NODES,
            is_eager: false,
        };
        const STRESS: Limits =
            Limits { turns_to_record: 0, turns_recorded: 6, patience: 8, most_nodes: 48, is_eager: true };
        match options.policy {
            _ if !options.traces => None,
            Policy::Adaptive => Some(&ADAPTIVE),
            Policy::Stress => Some(&STRESS),
            Policy::Jit | Policy::Interpret => None,
        }
    }
}

/// One run of a block of the recorded method.
pub struct Step {
    pub offset: u32,
    pub activity: Activity,
}

/// The share that the commonest receiver has in a method's own profile of the call at an IL offset.
pub type CommonestShare = fn(Method, u32) -> Option<f32>;

/// The blocks that were seen to go on in three ways or more.
pub fn switches<'a>(recordings: impl IntoIterator<Item = &'a Vec<Step>>) -> FxHashSet<u32> {
    let pairs = recordings.into_iter().flat_map(|steps| steps.windows(2));
    let mut edges = Vec::from_iter(FxHashSet::from_iter(pairs.map(|pair| (pair[0].offset, pair[1].offset))));
    edges.sort_unstable();
    edges.chunk_by(|a, b| a.0 == b.0).filter(|ways| ways.len() >= 3).map(|ways| ways[0].0).collect()
}

/// Whether so little of a recording is off the tree that compiling again would not pay.
pub fn covers(tree: &TraceTree, steps: &[Step]) -> bool {
    let mut node = None;
    let is_on_tree = |step: &&Step| {
        node = if step.offset == tree.anchor() { Some(0) } else { node.and_then(|node| tree.child(node, step.offset)) };
        node.is_some()
    };
    steps.iter().filter(is_on_tree).count() as f32 >= CERTAIN * steps.len() as f32
}

pub fn plan(
    header: u32,
    recordings: &[Vec<Step>],
    limits: &Limits,
    share: CommonestShare,
) -> Result<TraceTree, &'static str> {
    let switches = switches(recordings);
    let steps = || recordings.iter().flatten();
    let mut anchors = Vec::from_iter(FxHashSet::from_iter(steps().map(|step| step.offset)));
    anchors.retain(|anchor| !switches.contains(anchor));
    anchors.sort_unstable();
    let grow = |anchor| Draft::new(anchor, recordings, limits);

    if switches.is_empty() && !limits.is_eager {
        anchors.clear();
    }
    let best = anchors.into_iter().map(|anchor| {
        let draft = grow(anchor);
        (draft.certain_runs(&switches), draft)
    });
    // Of two trees that settle about as much, the smaller is compiled sooner.
    let best = best.max_by_key(|(certain, draft)| match limits.is_eager {
        true => draft.nodes.len() as i64,
        false => 2 * i64::from(*certain) - draft.nodes.len() as i64,
    });
    let total = steps().filter(|step| switches.contains(&step.offset)).count() as f32;
    if let Some((certain, draft)) = best
        && draft.nodes.len() > 1
        && (limits.is_eager || certain as f32 >= ENOUGH_SWITCHES * total)
    {
        return Ok(draft.finish(header));
    }

    let turns = steps().filter(|step| step.offset == header).count() as u32;
    let tree = grow(header).finish(header);
    let settled = tree.nodes.iter().map(|node| settled_in_callees(&node.activity, share)).sum::<u32>();
    match tree.nodes[0].activity.runs {
        covered if 4 * covered < 3 * turns => Err("its paths are too long or too many"),
        covered if 2 * settled < covered => Err("the method's own profile says as much"),
        _ => Ok(tree),
    }
}

/// The runs of calls within callees that are certain here but not in the callee's own profile.
fn settled_in_callees(activity: &Activity, share: CommonestShare) -> u32 {
    let settled = |method: Method, callee: &Activity| {
        let is_open = |offset: u32| share(method, offset).is_some_and(|share| share < CERTAIN);
        let is_certain = |offset: u32| callee.likely(offset, Some).is_some_and(|likely| likely[0].share >= CERTAIN);
        let keys = callee.keys.iter().filter(|&&((offset, _), _)| is_certain(offset) && is_open(offset));
        keys.map(|key| key.1).sum::<u32>() + settled_in_callees(callee, share)
    };
    activity.callees.iter().map(|((_, method), callee)| settled(*method, callee)).sum()
}

/// A tree whose activities have not been merged yet.
struct Draft<'a> {
    nodes: Vec<DraftNode<'a>>,
}

struct DraftNode<'a> {
    offset: u32,
    children: Vec<usize>,
    steps: Vec<&'a Step>,
}

impl<'a> Draft<'a> {
    /// Takes the paths from the anchor to itself that repeat, those that ran longest first, while there is room.
    fn new(anchor: u32, recordings: &'a [Vec<Step>], limits: &Limits) -> Draft<'a> {
        let mut paths: FxHashMap<Vec<u32>, Vec<&[Step]>> = FxHashMap::default();
        for steps in recordings {
            let visits = Vec::from_iter((0..steps.len()).filter(|&index| steps[index].offset == anchor));
            for run in visits.windows(2).map(|pair| &steps[pair[0]..=pair[1]]).filter(|run| run.len() <= LONGEST_PATH) {
                paths.entry(run.iter().map(|step| step.offset).collect()).or_default().push(run);
            }
        }
        let mut paths = Vec::from_iter(paths.into_iter().filter(|(_, runs)| runs.len() > 1 || limits.is_eager));
        paths.sort_by(|a, b| (b.0.len() * b.1.len(), &a.0).cmp(&(a.0.len() * a.1.len(), &b.0)));
        let mut this = Draft { nodes: vec![DraftNode { offset: anchor, children: Vec::new(), steps: Vec::new() }] };
        for (path, runs) in &paths {
            this.add(path, runs, limits.most_nodes);
        }
        this
    }

    fn add(&mut self, path: &[u32], runs: &[&'a [Step]], most_nodes: usize) {
        let mut nodes = vec![0];
        while let Some(&offset) = path.get(nodes.len()) {
            let parent = nodes[nodes.len() - 1];
            let known = self.nodes[parent].children.iter().copied().find(|&child| self.nodes[child].offset == offset);
            if known.is_none() && self.nodes.len() + path.len() - nodes.len() > most_nodes {
                return;
            }
            nodes.push(known.unwrap_or_else(|| {
                let child = self.nodes.len();
                self.nodes[parent].children.push(child);
                self.nodes.push(DraftNode { offset, children: Vec::new(), steps: Vec::new() });
                child
            }));
        }
        for (position, node) in nodes.into_iter().enumerate() {
            self.nodes[node].steps.extend(runs.iter().map(|run| &run[position]));
        }
    }

    fn certain_runs(&self, switches: &FxHashSet<u32>) -> u32 {
        let certain = |node: &DraftNode| {
            let mut runs = node.children.iter().map(|&child| self.nodes[child].steps.len());
            runs.find(|&runs| runs as f32 >= CERTAIN * node.steps.len() as f32).unwrap_or(0) as u32
        };
        self.nodes.iter().filter(|node| switches.contains(&node.offset)).map(certain).sum()
    }

    fn finish(self, header: u32) -> TraceTree {
        let finish = |node: &DraftNode| {
            let mut children = node.children.clone();
            children.sort_by_key(|&child| Reverse(self.nodes[child].steps.len()));
            let mut activity = Activity::default();
            for step in &node.steps {
                activity.merge(&step.activity);
            }
            TraceNode { offset: node.offset, children, activity: Arc::new(activity) }
        };
        TraceTree { header, nodes: self.nodes.iter().map(finish).collect() }
    }
}
