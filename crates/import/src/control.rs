//! The order in which blocks are translated, and joining the states that arrive at them.
//!
//! Where all of a block's edges are known before it is translated, whatever they agree on stays known.
//! An edge that comes too late for that makes another copy of the block, which is always correct.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use claret_ir::{Block, Edge, Helper, Terminator, Ty, Value, Values};
use claret_metadata::il::Il;
use claret_types::{LoadError, LoadErrorKind};
use smallvec::SmallVec;

use crate::flow::{Flow, IlBlock};
use crate::item::{Class, Item, Place};
use crate::method::Importer;
use crate::profile::{Frequency, balance};
use crate::regions::{Kind, Region};
use crate::translate::Prefixes;
use crate::{Error, ExitCause, Name, Result};

/// Variables whose current value is at hand.
pub type Known = SmallVec<[(u32, Value, Option<Class>); 4]>;

/// An unterminated block, and the state at its end.
pub struct Arrival {
    pub block: Block,
    pub stack: Vec<Item>,
    pub known: Known,
}

#[derive(Default)]
struct BlockState {
    arrivals: Vec<Arrival>,
    round: u32,
    /// For an open block that has been translated: its entry, and the stack there.
    entry: Option<(Block, Vec<Item>)>,
}

pub struct Blocks {
    states: Vec<BlockState>,
    /// Blocks with arrivals, by round and rank.
    pending: BinaryHeap<Reverse<(u32, u32, usize)>>,
    /// Of the block being translated. A round begins at a loop that was entered in its middle.
    round: u32,
    rank: Option<u32>,
}

impl Blocks {
    pub fn new(flow: &Flow) -> Blocks {
        Blocks {
            states: flow.blocks.iter().map(|_| BlockState::default()).collect(),
            pending: BinaryHeap::new(),
            round: 0,
            rank: None,
        }
    }
}

/// What the stack holds where these two meet. It is the first if they cannot.
fn wider(first: Ty, second: Ty) -> Ty {
    let widens = first == Ty::I32 && second.is_word() || (first, second) == (Ty::F32, Ty::F64);
    if widens { second } else { first.joined(second) }
}

impl Importer<'_> {
    /// Translates all of the innermost frame's code that can be reached from an offset.
    pub fn run(&mut self, start: u32) -> Result<()> {
        self.goto(start)?;
        self.run_pending()
    }

    pub fn run_pending(&mut self) -> Result<()> {
        while let Some(Reverse((round, rank, index))) = self.frame_mut().blocks.pending.pop() {
            let blocks = &mut self.frame_mut().blocks;
            (blocks.round, blocks.rank) = (round, Some(rank));
            self.begin_block(index)?;
            let block = &self.frame().flow.blocks[index];
            let (offset, first) = (block.offset, block.instructions.start);
            if self.has_never_run(offset) && self.frequency == Frequency::Never && self.may_exit(offset) {
                self.exit(offset, ExitCause::UnseenBlock)?;
                continue;
            }
            self.guard_at_random(offset)?;
            self.watch_traces(offset)?;
            self.count_turns(index)?;
            match self.tree_at(offset) {
                Some(tree) => self.translate_tree(tree)?,
                None => self.translate_or_fail(index, first)?,
            }
        }
        Ok(())
    }

    /// Translates a block from one of its instructions on. A token that does not resolve ends it with a throw.
    pub fn translate_or_fail(&mut self, index: usize, position: usize) -> Result<()> {
        match self.translate_block(index, position) {
            Err(Error::Load(failure)) if !self.is_inlining() && !self.may_pass(&failure) => {
                self.failures.push(failure);
                let failure = self.b.symbol(Name::Failure(self.failures.len() - 1));
                self.throw(Helper::ThrowFailure, &[failure]);
                Ok(())
            }
            outcome => outcome,
        }
    }

    /// A type that is still being built may exist by the next call, so its absence must not be compiled in.
    fn may_pass(&self, failure: &LoadError) -> bool {
        self.root().assembly().is_dynamic() && matches!(failure.kind(), LoadErrorKind::TypeLoad { .. })
    }

    fn begin_block(&mut self, index: usize) -> Result<()> {
        let flow = self.frame().flow.clone();
        let block @ &IlBlock { offset, is_open, heads_loop, .. } = &flow.blocks[index];
        let is_open = is_open || self.tree_at(offset).is_some();
        self.frequency = self.frequency_of(block);
        if !self.is_inlining() {
            self.chance = block.chance;
        }
        let is_cold = matches!(self.frequency, Frequency::Never | Frequency::Throwing);
        let arrivals = std::mem::take(&mut self.frame_mut().blocks.states[index].arrivals);
        (self.in_loop, self.b.cold) = (self.frame().in_loop || block.in_loop, is_cold);
        self.enter_region(offset)?;
        self.join(arrivals, is_open)?;
        let enters = |region: &Region| region.kind == Kind::Try && region.range.start == offset;
        if !self.stack.is_empty() && self.frame().flow.regions.around(offset).any(enters) {
            return Err(Error::Invalid("a try block is entered with values on the stack"));
        }
        if is_open {
            self.frame_mut().blocks.states[index].entry = Some((self.b.current(), self.stack.clone()));
        } else if is_cold && !self.b.function[self.b.current()].cold {
            self.b.split();
        }
        self.probe_block(offset, heads_loop);
        if heads_loop {
            self.check_for_abort()?;
        }
        Ok(())
    }

    fn translate_block(&mut self, index: usize, first: usize) -> Result<()> {
        let flow = self.frame().flow.clone();
        let mut prefixes = Prefixes::default();
        for position in first..flow.blocks[index].instructions.end {
            let (offset, instruction) = &flow.code[position];
            self.b.site.il_offset = *offset;
            if self.is_debuggable() {
                self.sequence_point(position)?;
            }
            let next = flow.code.get(position + 1);
            let in_block = position + 1 < flow.blocks[index].instructions.end;
            if self.speculates && matches!(instruction, Il::Callvirt(_)) {
                // A failed guard starts the instruction again, which a prefix would not survive.
                let has_prefix = position > 0 && flow.code[position - 1].1.is_prefix();
                self.stack_before_call = (!has_prefix).then(|| (self.b.site, self.stack.clone()));
            }
            prefixes.next_offset = next.map(|next| next.0);
            let first_new = Value(self.b.function.insts.len() as u32);
            self.translate(instruction, next.filter(|_| in_block).map(|next| &next.1), &mut prefixes)?;
            if !self.reachable {
                return Ok(());
            }
            self.keep_temporary(*offset, instruction, next.map(|next| &next.1), first_new)?;
            if !instruction.is_prefix() {
                prefixes = Prefixes::default();
            }
        }
        self.goto(flow.blocks.get(index + 1).ok_or(Error::Invalid("control runs off the end"))?.offset)
    }

    pub fn throw(&mut self, helper: Helper, args: &[Value]) {
        self.b.throw(helper, args);
        self.reachable = false;
    }

    /// Ends the current block, whose terminator is still to come.
    pub fn depart(&mut self) -> Result<Arrival> {
        self.allocate_boxes()?;
        self.reachable = false;
        Ok(Arrival {
            block: self.b.current(),
            stack: std::mem::take(&mut self.stack),
            known: std::mem::take(&mut self.known),
        })
    }

    pub fn goto(&mut self, offset: u32) -> Result<()> {
        let arrival = self.depart()?;
        self.follow(offset, arrival)
    }

    pub fn arrive(&mut self, offset: u32, mut arrival: Arrival) -> Result<()> {
        let (peels, frame) = (self.enters_at_loop && !self.is_inlining(), self.frame());
        let index = frame.flow.block_at(offset);
        let (IlBlock { rank, heads_loop, .. }, state) = (&frame.flow.blocks[index], &frame.blocks.states[index]);
        let (rank, retreats) = (*rank, frame.blocks.rank.is_some_and(|current| *rank <= current));
        // Entering at an inner loop would give the outer ones two entries. So the rest of their current turn is
        // translated first, and then each again as a whole, with inner loops of its own.
        let round = frame.blocks.round + u32::from(peels && *heads_loop && retreats);
        let is_peeled = peels && *heads_loop && !retreats && state.round < round;
        if let Some((entry, joined)) = state.entry.clone().filter(|_| !is_peeled)
            && !self.outgrows(&mut arrival, &joined)?
        {
            return self.pass(arrival, entry, &joined, &vec![true; joined.len()]);
        }
        let frame = self.frame_mut();
        let state = &mut frame.blocks.states[index];
        state.entry = None;
        if state.arrivals.is_empty() {
            state.round = round;
            state.arrivals.reserve_exact(2);
            frame.blocks.pending.push(Reverse((round, rank, index)));
        }
        state.arrivals.push(arrival);
        Ok(())
    }

    /// Whether a late arrival brings something [`wider`] than the block was translated for. If so, it is made at least
    /// as wide everywhere, which bounds the number of copies of the block.
    fn outgrows(&mut self, arrival: &mut Arrival, joined: &[Item]) -> Result<bool> {
        let is_wider = |this: &Self, a: &Item, b: &Item| match (a, b) {
            (&Item::Scalar(a, _), &Item::Scalar(b, _)) => wider(this.b.ty(b), this.b.ty(a)) != this.b.ty(b),
            _ => false,
        };
        if arrival.stack.len() != joined.len() || !arrival.stack.iter().zip(joined).any(|(a, b)| is_wider(self, a, b)) {
            return Ok(false);
        }
        self.b.switch_to(arrival.block);
        for (item, old) in arrival.stack.iter_mut().zip(joined) {
            if !is_wider(self, item, old) {
                *item = match (&*item, old) {
                    (&Item::Scalar(value, _), &Item::Scalar(old, _)) => {
                        self.convert_value(value, self.b.ty(old))?.into()
                    }
                    (Item::Scalar(..), _) | (_, Item::Scalar(..)) => {
                        return Err(Error::Invalid("a struct meets a number"));
                    }
                    _ => continue,
                };
            }
        }
        arrival.block = self.b.current();
        Ok(true)
    }

    /// Ends the block with a branch to two different offsets.
    fn fork(&mut self, condition: Value, offsets: [u32; 2]) -> Result<()> {
        let Arrival { stack, known, .. } = self.depart()?;
        let blocks = [self.b.new_block(), self.b.new_block()];
        self.b.terminate(Terminator::Branch(condition, blocks.map(Edge::from)));
        self.weigh_edges(&offsets);
        self.follow(offsets[0], Arrival { block: blocks[0], stack: stack.clone(), known: known.clone() })?;
        self.follow(offsets[1], Arrival { block: blocks[1], stack, known })
    }

    /// Notes what the profile says of the current block's edges, which lead to these offsets.
    fn weigh_edges(&mut self, offsets: &[u32]) {
        let (block, shares) = (self.b.current(), self.shares(offsets).unwrap_or_default());
        self.b.function[block].balance = balance(&shares);
        for (index, &share) in shares.iter().enumerate() {
            let target = self.b.function[block].terminator.edges()[index].target;
            self.b.function[target].share = Some(share);
        }
    }

    /// Ends the block with a switch that has an edge for each offset.
    fn fan_out(&mut self, index: Value, offsets: &[u32]) -> Result<()> {
        let from = self.depart()?;
        let mut blocks = rustc_hash::FxHashMap::default();
        let edges = Vec::from_iter(
            offsets.iter().map(|offset| Edge::from(*blocks.entry(*offset).or_insert_with(|| self.b.new_block()))),
        );
        self.b.terminate(Terminator::Switch(index, edges));
        self.weigh_edges(offsets);
        for offset in offsets {
            if let Some(block) = blocks.remove(offset) {
                self.follow(*offset, Arrival { block, stack: from.stack.clone(), known: from.known.clone() })?;
            }
        }
        Ok(())
    }

    pub fn branch(&mut self, condition: Value, if_true: u32, if_false: u32) -> Result<()> {
        match self.b.integer(condition) {
            Some(0) => self.goto(if_false),
            Some(_) => self.goto(if_true),
            None if if_true == if_false => self.goto(if_true),
            None => self.fork(condition, [if_true, if_false]),
        }
    }

    pub fn switch(&mut self, targets: &[u32], default: u32) -> Result<()> {
        let index = self.pop_value()?;
        let index = self.convert_value(index, Ty::I32)?;
        match self.b.integer(index) {
            Some(index) => self.goto(targets.get(index as u32 as usize).copied().unwrap_or(default)),
            None if self.switch_on_trace(index, targets, default)? => Ok(()),
            None => self.fan_out(index, &[targets, &[default]].concat()),
        }
    }

    /// Continues from all of the arrivals, of which there is at least one. An open join assumes nothing of them.
    pub fn join(&mut self, mut arrivals: Vec<Arrival>, is_open: bool) -> Result<()> {
        self.reachable = true;
        if arrivals.len() == 1 && !is_open {
            let Arrival { block, stack, known } = arrivals.remove(0);
            (self.stack, self.known) = (stack, known);
            self.b.switch_to(block);
            return Ok(());
        }
        let depth = arrivals[0].stack.len();
        if arrivals.iter().any(|arrival| arrival.stack.len() != depth) {
            return Err(Error::Invalid("the stack's depth differs between paths"));
        }
        let entry = self.b.new_block();
        self.b.switch_to(entry);
        let (mut joined, mut differs) = (Vec::new(), Vec::new());
        for (index, first) in arrivals[0].stack.iter().enumerate() {
            let items = arrivals.iter().map(|arrival| &arrival.stack[index]);
            differs.push(is_open || items.clone().any(|item| item != first));
            joined.push(if differs[index] { self.parameter_for(entry, items, is_open)? } else { first.clone() });
        }
        self.known = if is_open { Known::new() } else { arrivals[0].known.clone() };
        for arrival in arrivals {
            self.known.retain(|known| arrival.known.contains(known));
            self.pass(arrival, entry, &joined, &differs)?;
        }
        self.stack = joined;
        self.b.switch_to(entry);
        Ok(())
    }

    /// An item made of new parameters of `block`, which can stand for each of `items`.
    fn parameter_for<'i>(
        &mut self,
        block: Block,
        items: impl Iterator<Item = &'i Item> + Clone,
        is_open: bool,
    ) -> Result<Item> {
        Ok(match *items.clone().next().expect("there is an arrival") {
            Item::Scalar(first, _) => {
                let types = items.clone().filter_map(|item| item.value().ok()).map(|value| self.b.ty(value));
                let ty = types.fold(self.b.ty(first), wider);
                // Null has every class.
                let mut classes = items
                    .filter(|item| item.value().is_ok_and(|value| self.b.integer(value) != Some(0)))
                    .map(Item::class);
                let class =
                    classes.next().flatten().filter(|&first| !is_open && classes.all(|class| class == Some(first)));
                Item::Scalar(self.b.function.add_param(block, ty), class)
            }
            Item::Parts(ty, _) => {
                Item::Parts(ty, ty.shape()?.registers().map(|part| self.b.function.add_param(block, part)).collect())
            }
            Item::Memory(ty, _) => Item::Memory(ty, self.temporary(ty)?),
            Item::Boxed(..) => unreachable!("boxes are allocated before a block ends"),
        })
    }

    /// Terminates an arrival with a jump that passes the items that differ.
    fn pass(&mut self, arrival: Arrival, entry: Block, joined: &[Item], differs: &[bool]) -> Result<()> {
        if arrival.stack.len() != joined.len() {
            return Err(Error::Invalid("the stack's depth differs between paths"));
        }
        self.b.switch_to(arrival.block);
        let mut args = Values::new();
        for ((item, joined), _) in arrival.stack.into_iter().zip(joined).zip(differs).filter(|pair| *pair.1) {
            match *joined {
                Item::Scalar(param, _) => args.push(self.convert_value(item.value()?, self.b.ty(param))?),
                Item::Parts(ty, _) => args.extend_from_slice(self.coerce(item, ty)?.registers()),
                Item::Memory(ty, address) => {
                    // The join's own value for the address does not reach back here.
                    let address = self.b.emit(self.b.function[address].op, &[], Ty::I64);
                    self.store(ty, Place::in_frame(address), item)?;
                }
                Item::Boxed(..) => unreachable!("boxes are allocated before a block ends"),
            }
        }
        self.b.jump(entry, &args);
        Ok(())
    }

    /// `ret`, or `endfilter` with the type of its verdict.
    pub fn ret(&mut self, result: claret_types::Type) -> Result<()> {
        if result != self.core().void {
            let item = self.pop()?;
            let item = self.coerce(item, result)?;
            self.stack.push(item);
        }
        if self.stack.len() > usize::from(result != self.core().void) {
            return Err(Error::Invalid("values are left on the stack at a return"));
        }
        self.known.clear();
        let arrival = self.depart()?;
        self.frame_mut().returns.push(arrival);
        Ok(())
    }
}
