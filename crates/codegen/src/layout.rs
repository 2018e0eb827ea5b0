//! How often each block is expected to run, and the order of the blocks in the code.
//!
//! Hot blocks come first. Among them a loop's blocks lie together, a join follows all that lead to it, and a branch falls
//! through to its likelier target. The cold ones follow, by the same rules.

use claret_ir::{Block, Cfg, Dominators, EdgeId, Function, Loops, Terminator};

use crate::machine::Loop;

/// How many turns a loop is taken to make.
const TURNS: f32 = 8.0;
/// The odds of an edge to a cold block, against one for an ordinary edge.
const COLD_ODDS: f32 = 1e-3;
/// A profile is not believed beyond this.
const LEAST_SHARE: f32 = 0.02;
const LEAST_WEIGHT: f32 = 1e-6;
const MOST_WEIGHT: f32 = 1e9;

#[derive(Clone, Copy)]
pub enum Node {
    Block(Block),
    /// Where the exceptions of the protected block that this one enters land, to take its second edge.
    Pad(Block),
}

pub struct Placed {
    pub node: Node,
    pub weight: f32,
    pub cold: bool,
    pub in_loop: Option<u32>,
}

pub struct Layout {
    pub order: Vec<Placed>,
    pub loops: Vec<Loop>,
    /// By block, its place in `order`; and that of its pad, for a block that ends in `Protect`.
    places: Vec<u32>,
    pads: Vec<u32>,
    /// The weight of each edge. A block's begin at its `first_edges`.
    edge_weights: Vec<f32>,
    first_edges: Vec<u32>,
}

const UNPLACED: u32 = u32::MAX;

impl Layout {
    pub fn new(f: &Function, cfg: &Cfg) -> Layout {
        let count = f.blocks.len();
        let layout = Layout {
            order: Vec::with_capacity(cfg.order().len()),
            loops: Vec::new(),
            places: vec![UNPLACED; count],
            pads: vec![UNPLACED; count],
            edge_weights: Vec::with_capacity(2 * count),
            first_edges: vec![0; count],
        };
        let loops = cfg.has_cycle().then(|| Loops::new(cfg, &Dominators::new(cfg)));
        let (weights, is_hot, waiting) = (vec![0.0; count], vec![false; count], vec![0; count]);
        let mut placer = Placer { f, cfg, loops, layout, weights, is_hot, waiting, open: Vec::new() };
        placer.weigh();
        placer.place_all(true);
        placer.place_all(false);
        for &block in cfg.order() {
            placer.place_pad(block);
        }
        placer.layout
    }

    pub fn place(&self, block: Block) -> u32 {
        self.places[block.index()]
    }

    /// The one block outside a loop that leads into it, if there is only one.
    pub fn preheader(&self, cfg: &Cfg, around: &Loop) -> Option<Block> {
        let Node::Block(header) = self.order[around.blocks.start as usize].node else { return None };
        let mut entries = cfg.incoming(header).iter().filter(|edge| !cfg.is_retreating(edge.from, header));
        let only = entries.next().filter(|_| entries.next().is_none())?;
        // A handler is entered by way of a pad, and is cold.
        (!self.order[around.blocks.start as usize].cold).then_some(only.from)
    }

    pub fn pad(&self, protecting: Block) -> u32 {
        self.pads[protecting.index()]
    }

    pub fn edge_weight(&self, from: Block, index: usize) -> f32 {
        self.edge_weights[self.first_edges[from.index()] as usize + index]
    }
}

/// A loop whose blocks are being placed, or what lies outside all loops.
struct Open {
    /// Its number in the analysis, and in the layout.
    numbers: Option<(usize, u32)>,
    /// The blocks whose predecessors have been placed. The last goes next.
    ready: Vec<Block>,
}

struct Placer<'a> {
    f: &'a Function,
    cfg: &'a Cfg,
    loops: Option<Loops>,
    layout: Layout,
    weights: Vec<f32>,
    /// The entry reaches it without passing a cold block.
    is_hot: Vec<bool>,
    /// How many of the forward edges into it come from blocks that have yet to be placed.
    waiting: Vec<u32>,
    open: Vec<Open>,
}

impl Placer<'_> {
    fn loop_headed_by(&self, block: Block) -> Option<usize> {
        let loops = self.loops.as_ref()?;
        loops.innermost(block).filter(|&index| loops.all()[index].header == block)
    }

    fn is_within(&self, index: usize, block: Block) -> bool {
        self.loops.as_ref().is_some_and(|loops| loops.contains(index, block))
    }

    fn is_exceptional(&self, edge: EdgeId) -> bool {
        edge.index == 1 && matches!(self.f[edge.from].terminator, Terminator::Protect(_))
    }

    fn leaves_loop(&self, edge: EdgeId) -> bool {
        let around = self.loops.as_ref().and_then(|loops| loops.innermost(edge.from));
        around.is_some_and(|index| !self.is_within(index, self.f[edge].target))
    }

    /// What a profile says of an edge.
    fn share(&self, edge: EdgeId) -> Option<f32> {
        let target = self.f[edge].target;
        self.f[target].share.filter(|_| self.cfg.incoming(target).iter().all(|other| other.from == edge.from))
    }

    fn odds(&self, edge: EdgeId) -> f32 {
        let is_branch = matches!(self.f[edge.from].terminator, Terminator::Branch(..));
        let other = is_branch.then(|| EdgeId { index: 1 - edge.index, ..edge });
        if self.is_exceptional(edge) || self.f[self.f[edge].target].cold && !self.f[edge.from].cold {
            COLD_ODDS
        } else if self.leaves_loop(edge) {
            1.0 / (TURNS - 1.0)
        } else if other.is_some_and(|other| self.leaves_loop(other) || self.f[self.f[other].target].cold) {
            // The profile's number of turns would not agree with the weight that the header has been given.
            1.0
        } else {
            let unknown = if is_branch { 0.5 } else { 1.0 / self.f[edge.from].terminator.edges().len() as f32 };
            let share = self.share(edge).or_else(|| Some(1.0 - self.share(other?)?));
            share.map_or(unknown, |share| share.clamp(LEAST_SHARE, 1.0))
        }
    }

    fn weigh(&mut self) {
        let f = self.f;
        (self.weights[Function::ENTRY.index()], self.is_hot[Function::ENTRY.index()]) = (1.0, true);
        for &from in self.cfg.order() {
            let turns = if self.loop_headed_by(from).is_some() { TURNS } else { 1.0 };
            let weight = (self.weights[from.index()] * turns).clamp(LEAST_WEIGHT, MOST_WEIGHT);
            self.weights[from.index()] = weight;

            let (edges, first) = (f[from].terminator.edges(), self.layout.edge_weights.len());
            self.layout.first_edges[from.index()] = first as u32;
            for index in 0..edges.len() as u32 {
                let odds = if edges.len() == 1 { 1.0 } else { self.odds(EdgeId { from, index }) };
                self.layout.edge_weights.push(odds);
            }
            let scale = weight / self.layout.edge_weights[first..].iter().sum::<f32>();
            for (index, edge) in edges.iter().enumerate() {
                self.layout.edge_weights[first + index] *= scale;
                if !self.cfg.is_retreating(from, edge.target) {
                    self.weights[edge.target.index()] += self.layout.edge_weights[first + index];
                    let is_ordinary =
                        !f[edge.target].cold && !self.is_exceptional(EdgeId { from, index: index as u32 });
                    self.is_hot[edge.target.index()] |= self.is_hot[from.index()] && is_ordinary;
                }
            }
        }
    }

    /// Places the hot blocks, or the others.
    fn place_all(&mut self, hot: bool) {
        let mut ready = Vec::new();
        for &block in self.cfg.order().iter().rev() {
            if self.is_hot[block.index()] != hot {
                continue;
            }
            let holds_up = |from: Block| self.is_hot[from.index()] == hot && !self.cfg.is_retreating(from, block);
            let waiting = self.cfg.incoming(block).iter().filter(|edge| holds_up(edge.from)).count();
            self.waiting[block.index()] = waiting as u32;
            if waiting == 0 {
                ready.push(block);
            }
        }
        self.open.push(Open { numbers: None, ready });
        while let Some(innermost) = self.open.last_mut() {
            if let Some(block) = innermost.ready.pop() {
                self.place_block(block);
                self.release_targets(block);
            } else if let Some(Open { numbers: Some((_, number)), .. }) = self.open.pop() {
                self.layout.loops[number as usize].blocks.end = self.layout.order.len() as u32;
            }
        }
    }

    fn innermost_open(&self) -> Option<u32> {
        self.open.last()?.numbers.map(|(_, number)| number)
    }

    fn place_block(&mut self, block: Block) {
        if !self.is_hot[block.index()] {
            // A handler must follow a predecessor, as any block must.
            for edge in self.cfg.incoming(block) {
                if self.is_exceptional(*edge) {
                    self.place_pad(edge.from);
                }
            }
        }
        let place = self.layout.order.len() as u32;
        if let Some(index) = self.loop_headed_by(block) {
            let (number, parent) = (self.layout.loops.len() as u32, self.innermost_open());
            self.layout.loops.push(Loop { blocks: place..place, parent });
            self.open.push(Open { numbers: Some((index, number)), ready: Vec::new() });
        }
        self.layout.places[block.index()] = place;
        let (weight, cold) = (self.weights[block.index()], self.f[block].cold && block != Function::ENTRY);
        self.layout.order.push(Placed { node: Node::Block(block), weight, cold, in_loop: self.innermost_open() });
    }

    /// Does nothing unless the block ends in `Protect`, what it protects has been placed, and its pad has not.
    fn place_pad(&mut self, block: Block) {
        if let Terminator::Protect([body, _]) = &self.f[block].terminator
            && self.layout.place(body.target) != UNPLACED
            && self.layout.pad(block) == UNPLACED
        {
            self.layout.pads[block.index()] = self.layout.order.len() as u32;
            let (weight, in_loop) = (self.layout.edge_weight(block, 1), self.innermost_open());
            self.layout.order.push(Placed { node: Node::Pad(block), weight, cold: true, in_loop });
        }
    }

    fn release_targets(&mut self, from: Block) {
        let edges = self.f[from].terminator.edges();
        // The last to become ready goes next. Of two equal ways, that is the second, as in the IL.
        let first_goes_next = match edges {
            [_, _] => self.layout.edge_weight(from, 0) > self.layout.edge_weight(from, 1),
            _ => true,
        };
        for turn in 0..edges.len() {
            let target = edges[if first_goes_next { edges.len() - 1 - turn } else { turn }].target;
            if self.is_hot[target.index()] != self.is_hot[from.index()] || self.cfg.is_retreating(from, target) {
                continue;
            }
            self.waiting[target.index()] -= 1;
            if self.waiting[target.index()] == 0 {
                let holds = |open: &Open| open.numbers.is_none_or(|(index, _)| self.is_within(index, target));
                let depth = self.open.iter().rposition(holds).expect("the outermost holds every block");
                self.open[depth].ready.push(target);
            }
        }
    }
}
