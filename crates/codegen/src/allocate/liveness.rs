//! Where each value is defined, used and live. Constants are left out.

use claret_ir::LiveBits;

use super::lists::Lists;
use super::sets::{Set, Word};
use crate::machine::{Class, Function, Virtual};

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
/// The rank of a value that only its own block uses.
const LOCAL: u32 = u32::MAX;

pub struct Liveness {
    /// A parameter counts as defined at its block's first instruction.
    pub definitions: Vec<Point>,
    /// By value, in order.
    pub uses: Lists<Point>,
    /// By block, in the order of their sources.
    pub incoming: Lists<Incoming>,
    /// By block, in the order of their indexes. They do not include its parameters.
    pub live_in: Lists<Word>,
    /// The values that outlive their blocks, in order, and by value its place among them.
    ranked: Vec<Virtual>,
    ranks: Vec<u32>,
    vectors: Set,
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

        let (mut ranked, mut ranks) = (Vec::new(), vec![LOCAL; f.virtuals.len()]);
        for (value, definition) in definitions.iter().enumerate() {
            if uses[value].iter().any(|point| point.block != definition.block) {
                ranks[value] = ranked.len() as u32;
                ranked.push(Virtual(value as u32));
            }
        }
        let (mut live_in, mut vectors) = (Vec::with_capacity(f.blocks.len()), Set::new(ranked.len()));
        let mut live = LiveBits::new(f.blocks.len());
        for (index, values) in (0..).zip(ranked.chunks(LiveBits::WIDTH)) {
            for &value in values {
                let (word, home) = (Word::of(ranks[value.index()]), definitions[value.index()].block);
                if f.data(value).class == Class::Vector {
                    vectors.add(word);
                }
                live.define(home, word.bits);
                for point in uses[value.index()].iter().filter(|point| point.block != home) {
                    live.need(point.block, word.bits);
                }
            }
            live.spread(|block| incoming[block as usize].iter().map(|way| way.from));
            live.drain(|block, bits| live_in.push((block, Word { index, bits })));
        }
        Liveness { definitions, uses, incoming, live_in: Lists::new(f.blocks.len(), &live_in), ranked, ranks, vectors }
    }

    pub fn empty_set(&self) -> Set {
        Set::new(self.ranked.len())
    }

    /// The value's bit in a set, unless only its own block uses it.
    pub fn word_of(&self, value: Virtual) -> Option<Word> {
        let rank = self.ranks[value.index()];
        (rank != LOCAL).then(|| Word::of(rank))
    }

    pub fn values(&self, word: Word) -> impl Iterator<Item = Virtual> {
        word.ranks().map(|rank| self.ranked[rank as usize])
    }

    /// By class.
    pub fn count(&self, words: impl Iterator<Item = Word>) -> [u32; 2] {
        let mut counts = [0; 2];
        for word in words {
            counts[Class::Integer as usize] += word.without(&self.vectors).bits.count_ones();
            counts[Class::Vector as usize] += word.within(&self.vectors).bits.count_ones();
        }
        counts
    }

    pub fn is_live_in(&self, value: Virtual, block: usize) -> bool {
        let (Some(wanted), words) = (self.word_of(value), &self.live_in[block]) else { return false };
        words.binary_search_by_key(&wanted.index, |word| word.index).is_ok_and(|at| words[at].bits & wanted.bits != 0)
    }

    pub fn is_used(&self, value: Virtual) -> bool {
        !self.uses[value.index()].is_empty()
    }

    /// Makes a set hold what is live along a block's edges, but for their arguments and for what its pad needs.
    pub fn find_live_out(&self, f: &Function, block: usize, set: &mut Set) {
        set.clear();
        for edge in f.edges(block) {
            set.add_all(&self.live_in[edge.target as usize]);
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

/// The arguments of a block's edges that are not constants, some of them more than once.
pub fn passed_on(f: &Function, block: usize) -> impl Iterator<Item = Virtual> {
    f.edges(block).iter().flat_map(|edge| f.args(edge)).copied().filter(|&arg| !f.is_constant(arg))
}
