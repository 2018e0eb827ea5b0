//! Deoptimization: leaving optimized code for the interpreter when a guess proves wrong.
//!
//! An exit writes the live state of every inlined frame to one buffer, calls a *continuation* with it, and returns
//! what that returns. A continuation is the rest of one method, imported for the interpreter. That of an outer frame
//! first calls the next one in, so handlers and stack traces see the frames as if nothing had been inlined.

use claret_ir::{Access, Barrier, Binary, Callee, Cond, Mem, SlotData, Terminator, Ty, Value, Values};
use claret_metadata::il::Il;
use claret_types::{Method, Type};

use crate::calls::machine_results;
use crate::flow::IlBlock;
use crate::item::{Item, Place, slot_for};
use crate::liveness::live_at;
use crate::method::{Frame, Importer};
use crate::{Name, Result, SiteData};

/// The most IL, in instructions, whose liveness is searched for each exit.
const MOST_INSTRUCTIONS: usize = 1500;

/// What has happened when an exit is taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ExitCause {
    UnseenBlock,
    UnseenReceiver,
    UnseenTarget,
    NewOverride,
    /// A trace tree has been left too often, and is to grow.
    OffTrace,
    /// A loop in code that has no profile has run long.
    LongLoop,
    Dice,
}

impl ExitCause {
    pub const ALL: [ExitCause; 7] = [
        ExitCause::UnseenBlock,
        ExitCause::UnseenReceiver,
        ExitCause::UnseenTarget,
        ExitCause::NewOverride,
        ExitCause::OffTrace,
        ExitCause::LongLoop,
        ExitCause::Dice,
    ];

    pub fn explanation(self) -> &'static str {
        match self {
            ExitCause::UnseenBlock => "a block ran that never had",
            ExitCause::UnseenReceiver => "a call had a new class of receiver",
            ExitCause::UnseenTarget => "a delegate had a new method",
            ExitCause::NewOverride => "a class with another override was loaded",
            ExitCause::OffTrace => "a loop kept leaving its trace tree",
            ExitCause::LongLoop => "a loop ran long in general code",
            ExitCause::Dice => "the stress tier failed a guard at random",
        }
    }
}

#[derive(Clone)]
pub struct Exit {
    pub cause: ExitCause,
    /// The outermost is first.
    pub frames: Vec<SavedFrame>,
}

/// How a frame is saved. The numbers are offsets into the buffer.
#[derive(Clone)]
pub struct SavedFrame {
    pub method: Method,
    /// The instruction to run next or, in all but the innermost frame, the call in progress.
    pub il_offset: u32,
    pub variables: Vec<SavedVariable>,
    pub stack: Vec<(SavedItem, u32)>,
}

#[derive(Clone, Copy)]
pub enum SavedVariable {
    Dead,
    Value(u32),
    /// It stays where it is, since something may point to it.
    Address(u32),
}

#[derive(Clone, Copy)]
pub enum SavedItem {
    Scalar(Ty),
    Struct(Type),
}

/// The buffer as it is filled.
pub(crate) struct Buffer {
    pub address: Value,
    data: SlotData,
}

impl Buffer {
    /// Adds room for what such a slot would hold, and gives its offset.
    pub fn take(&mut self, part: SlotData) -> u32 {
        let start = self.data.size;
        self.data.size += part.size.next_multiple_of(8);
        self.data.tracked.extend(part.tracked.into_iter().map(|(offset, ty)| (start + offset, ty)));
        start
    }
}

impl Frame {
    fn position(&self, offset: u32) -> usize {
        self.flow.code.partition_point(|instruction| instruction.0 < offset)
    }

    /// By variable, whether the code from this offset on may need it.
    pub fn live_at(&self, offset: u32, arguments: usize) -> Vec<bool> {
        live_at(&self.flow, &self.body, arguments, self.position(offset))
    }

    /// Whether a variable is known to be of no use after the instruction at this offset, which falls through.
    pub fn is_dead_after(&self, offset: u32, variable: usize) -> bool {
        let next = self.position(offset) + 1;
        self.flow.code.len() <= MOST_INSTRUCTIONS / 4
            && self.body.clauses.is_empty()
            && !self.flow.has_tail_call
            && next < self.flow.code.len()
            && !live_at(&self.flow, &self.body, self.argument_count, next)[variable]
    }
}

impl Importer<'_> {
    /// The IL offset at which each active frame stands, outermost first.
    fn offsets(&self, innermost: u32) -> impl Iterator<Item = u32> {
        let calls = self.active[1..].iter().filter_map(|frame| self.frames[frame.id as usize].caller);
        calls.map(|(_, offset)| offset).chain([innermost])
    }

    /// Whether the code may give up at this offset of the innermost frame, and has not had to before.
    pub fn may_exit(&self, offset: u32) -> bool {
        self.active.iter().all(|frame| frame.flow.code.len() <= MOST_INSTRUCTIONS)
            && self.can_exit(offset)
            && self.resolver.profile(self.frame().method).is_some_and(|profile| !profile.has_exited_at(offset))
    }

    /// Whether the frames at this offset can be saved.
    pub fn can_exit(&self, offset: u32) -> bool {
        let Some(root) = self.active.first().filter(|root| self.speculates && root.id == 0) else { return false };
        let offsets = Vec::from_iter(self.offsets(offset));
        // A handler has state of its own, and `newobj` has work left after its constructor.
        let is_plain_call = |(frame, &offset): (&Frame, &u32)| {
            matches!(frame.flow.code[frame.position(offset)].1, Il::Call(_) | Il::Callvirt(_))
        };
        self.active.iter().zip(&offsets).all(|(frame, &offset)| frame.flow.can_move_at(offset))
            && !root.flow.has_localloc
            && self.active.iter().all(|frame| !frame.flow.has_tail_call)
            && self.active.iter().zip(&offsets[..offsets.len() - 1]).all(is_plain_call)
    }

    /// Exits at the start of a block if the condition holds, and otherwise carries on.
    pub fn exit_when(&mut self, condition: Value, offset: u32, cause: ExitCause) -> Result<()> {
        let (exit, known) = (self.b.new_block(), self.known.clone());
        self.b.exit_if(condition, exit, &[]);
        let rest = self.b.current();
        self.b.switch_to(exit);
        self.exit(offset, cause)?;
        self.b.switch_to(rest);
        (self.known, self.reachable) = (known, true);
        Ok(())
    }

    /// In code that has no profile, leaves a loop that has run long for the interpreter, which gathers one.
    pub fn count_turns(&mut self, block: usize) -> Result<()> {
        let &IlBlock { offset, heads_loop, .. } = &self.frame().flow.blocks[block];
        if !self.tactics.counts_turns || !heads_loop || self.is_inlining() {
            return Ok(());
        }
        if !self.stack.is_empty() || !self.can_exit(offset) {
            self.has_closed_loop = true;
            return Ok(());
        }
        let counter = self.b.symbol(Name::Turns);
        // No object or array holds it, so as an element it disturbs the least.
        let old = self.b.load(Mem::I64, counter, 0, Access::Element);
        let new = self.b.binary_with(Binary::Add, old, -1);
        self.b.store_in(Mem::I64, Place::in_array(counter, 0), new);
        let is_spent = self.b.compare_with(Cond::Lt, new, 0);
        self.exit_when(is_spent, offset, ExitCause::LongLoop)
    }

    /// Ends the block by going on in the interpreter at this offset, with the stack as it is now.
    pub fn exit(&mut self, offset: u32, cause: ExitCause) -> Result<()> {
        let (handler, site) = (self.b.handler.take(), self.b.site);
        self.b.site = SiteData::REPLACED;
        self.b.split_cold();
        // The boxes come first, so that no collection finds the buffer half filled.
        let mut stacks = Vec::from_iter(self.active[1..].iter().map(|callee| callee.caller_stack.clone()));
        stacks.push(self.stack.clone());
        for item in stacks.iter_mut().flatten() {
            *item = self.allocate_box(item.clone())?;
        }
        let mut buffer = Buffer { address: self.b.slot(SlotData::default()), data: SlotData::plain(0, 16) };
        let mut frames = Vec::new();
        for (depth, (il_offset, stack)) in Vec::from_iter(self.offsets(offset).zip(stacks)).into_iter().enumerate() {
            let frame = &self.active[depth];
            let (method, live) = (frame.method, frame.live_at(il_offset, frame.argument_count));
            let variables =
                live.iter().enumerate().map(|(index, &live)| match live || self.keeps_variable(depth, index) {
                    true => self.save_variable(depth, index, &mut buffer),
                    false => Ok(SavedVariable::Dead),
                });
            let variables = variables.collect::<Result<_>>()?;
            let stack = stack.into_iter().map(|item| self.save_item(item, &mut buffer)).collect::<Result<_>>()?;
            frames.push(SavedFrame { method, il_offset, variables, stack });
        }
        self.b.redefine_slot(buffer.address, buffer.data);
        self.exits.push(Exit { cause, frames });
        self.hand_lifetimes_over()?;

        let continuation = Callee::Direct(self.b.intern(Name::Exit(self.exits.len() - 1)));
        let args = Values::from_iter([buffer.address].into_iter().chain(self.result_buffer));
        let results = self.b.call(continuation, &args, &machine_results(self.root().signature()?.ret)?);
        self.b.terminate(Terminator::Return(results));
        (self.b.handler, self.b.site, self.reachable) = (handler, site, false);
        Ok(())
    }

    fn save_item(&mut self, item: Item, buffer: &mut Buffer) -> Result<(SavedItem, u32)> {
        match item {
            item @ (Item::Parts(ty, _) | Item::Memory(ty, _)) => {
                let offset = buffer.take(slot_for(ty)?);
                self.store(ty, Place::new(buffer.address, offset, Barrier::None), item)?;
                Ok((SavedItem::Struct(ty), offset))
            }
            item => {
                let value = item.value()?;
                let offset = buffer.take(SlotData::scalar(self.b.ty(value)));
                self.b.store(self.b.ty(value).mem(), buffer.address, offset, value, Barrier::None);
                Ok((SavedItem::Scalar(self.b.ty(value)), offset))
            }
        }
    }

    /// Begins a continuation: restores the stack and finishes the call in progress, if there is a callee.
    /// Returns the offset to go on at.
    pub fn resume(&mut self, saved: &SavedFrame, callee: Option<Method>, buffer: Value) -> Result<u32> {
        for &(kind, offset) in &saved.stack {
            let item = match kind {
                SavedItem::Scalar(ty) => {
                    let (value, zero) = (self.b.load(ty.mem(), buffer, offset, Access::Plain), self.b.constant(ty, 0));
                    self.b.store(ty.mem(), buffer, offset, zero, Barrier::None);
                    value.into()
                }
                SavedItem::Struct(ty) => {
                    let address = self.b.offset(buffer, offset);
                    self.take_from(ty, address)?
                }
            };
            self.stack.push(item);
        }
        let Some(callee) = callee else { return Ok(saved.il_offset) };
        let block = self.b.current();
        self.enter_region(saved.il_offset)?;
        self.b.switch_to(block);
        self.b.site.il_offset = saved.il_offset;
        let inner = Callee::Direct(self.b.intern(Name::Exit(0)));
        self.emit_call(inner, None, &[buffer.into()], callee.signature()?.ret, false)?;
        Ok(self.frame().flow.code[self.frame().position(saved.il_offset) + 1].0)
    }

    /// Translates from an instruction that may be in the middle of a block.
    pub fn run_from(&mut self, offset: u32) -> Result<()> {
        let (index, position) = (self.frame().flow.block_at(offset), self.frame().position(offset));
        if self.frame().flow.blocks[index].offset == offset {
            return self.run(offset);
        }
        let block = self.b.current();
        self.enter_region(offset)?;
        self.b.switch_to(block);
        self.translate_or_fail(index, position)?;
        self.run_pending()
    }
}
