//! Where each value is defined, used and live. Constants are left out.

use super::lists::Lists;
use crate::machine::{Function, Virtual};

/// An instruction and its block. An edge's arguments are used by the last instruction of its source.
#[derive(Clone, Copy, Default)]
pub struct Point {
    pub inst: u32,
    pub block: u32,
}

#[derive(Clone, Copy, Default)]
pub struct Incoming {
    pub from: u32,
    /// `None` for the way from a protected block to its pad.
    pub edge: Option<u32>,
}

/// What leaving a loop adds to the distance of a use, and what being in a cold block does.
const BEYOND_LOOP: u32 = 1 << 22;
pub const ONLY_COLD: u32 = 1 << 30;
/// Loops further out than this make no difference to a distance.
const MOST_LOOPS: usize = 4;

pub struct Liveness {
    /// A parameter counts as defined at its block's first instruction.
    pub definitions: Vec<Point>,
    /// By value, in order.
    pub uses: Lists<Point>,
    /// By block, in the order of their sources.
    pub incoming: Lists<Incoming>,
    /// By block, in the order of their numbers. They do not include its parameters.
    pub live_in: Lists<Virtual>,
}

impl Liveness {
    pub fn new(f: &Function) -> Liveness {
        let mut definitions = vec![Point::default(); f.virtuals.len()];
        let mut uses = Vec::with_capacity(f.operands.len() + f.lists.len());
        let mut incoming = Vec::with_capacity(f.edges.len());
        for (index, data) in f.blocks.iter().enumerate() {
            let block = index as u32;
            for param in f.params(index) {
                definitions[param.index()] = Point { inst: data.insts.start, block };
            }
            for inst in data.insts.clone() {
                for operand in f.operands(inst as usize) {
                    if !operand.role.is_use() {
                        definitions[operand.value.index()] = Point { inst, block };
                    } else if !f.is_constant(operand.value) {
                        uses.push((operand.value.0, Point { inst, block }));
                    }
                }
            }
            for number in data.edges.clone() {
                let edge = &f.edges[number as usize];
                incoming.push((edge.target, Incoming { from: block, edge: Some(number) }));
                for arg in f.args(edge).iter().filter(|&&arg| !f.is_constant(arg)) {
                    uses.push((arg.0, Point { inst: data.insts.end - 1, block }));
                }
            }
            incoming.extend(data.pad.map(|pad| (pad, Incoming { from: block, edge: None })));
        }
        let (uses, incoming) = (Lists::new(f.virtuals.len(), &uses), Lists::new(f.blocks.len(), &incoming));

        // A value is live on every path that goes back from a use to its definition.
        let (mut live_in, mut pending) = (Vec::new(), Vec::new());
        let mut latest = vec![u32::MAX; f.blocks.len()];
        for (value, definition) in (0..).zip(&definitions) {
            for point in &uses[value as usize] {
                if point.block != definition.block {
                    pending.push(point.block);
                }
            }
            while let Some(block) = pending.pop() {
                if block != definition.block && std::mem::replace(&mut latest[block as usize], value) != value {
                    live_in.push((block, Virtual(value)));
                    pending.extend(incoming[block as usize].iter().map(|way| way.from));
                }
            }
        }
        Liveness { definitions, uses, incoming, live_in: Lists::new(f.blocks.len(), &live_in) }
    }

    pub fn is_live_in(&self, value: Virtual, block: usize) -> bool {
        self.live_in[block].binary_search(&value).is_ok()
    }

    pub fn is_used(&self, value: Virtual) -> bool {
        !self.uses[value.index()].is_empty()
    }

    /// Visits what is live along a block's edges, some of it more than once. What its pad needs is not among that.
    pub fn each_live_out(&self, f: &Function, block: usize, mut visit: impl FnMut(Virtual)) {
        for edge in f.edges(block) {
            for &value in &self.live_in[edge.target as usize] {
                visit(value);
            }
            for &arg in f.args(edge).iter().filter(|&&arg| !f.is_constant(arg)) {
                visit(arg);
            }
        }
    }

    /// Its uses from an instruction on, in the order of the code.
    pub fn uses_from(&self, value: Virtual, inst: u32) -> &[Point] {
        let uses = &self.uses[value.index()];
        &uses[uses.partition_point(|point| point.inst < inst)..]
    }

    /// An estimate of how many instructions will run before it is next used. It goes by the order of the code, and
    /// around each loop before it goes beyond.
    pub fn distance(&self, f: &Function, value: Virtual, from: Point) -> u32 {
        let next = self.uses_from(value, from.inst).first();
        let (mut penalty, mut around) = (0, f.blocks[from.block as usize].in_loop);
        for _ in 0..MOST_LOOPS {
            let Some(index) = around else { break };
            let insts = f.insts_of(&f.loops[index as usize].blocks);
            if next.is_some_and(|next| next.inst < insts.end) {
                break;
            }
            if self.definitions[value.index()].inst < insts.start
                && let Some(again) = self.uses_from(value, insts.start).first().filter(|again| again.inst < insts.end)
            {
                return penalty + (insts.end - from.inst) + (again.inst - insts.start);
            }
            (penalty, around) = (penalty + BEYOND_LOOP, f.loops[index as usize].parent);
        }
        match next {
            Some(next) if f.blocks[next.block as usize].cold && !f.blocks[from.block as usize].cold => {
                ONLY_COLD + (next.inst - from.inst)
            }
            Some(next) => penalty + (next.inst - from.inst),
            // A cold block has gone back to earlier code.
            None => ONLY_COLD,
        }
    }
}
