//! Writes the code, now that every operand has a place. The target's `emit` has the instructions themselves.

mod control;
mod slow_paths;

use claret_ir::{Helper, Site};
use claret_isa::Processor;
use rustc_hash::FxHashMap;
pub use slow_paths::SlowPath;

use crate::allocate::{Allocation, Location};
use crate::assembler::{Assembler, Label, Mark};
use crate::frame::Frame;
use crate::inst::{Arg, Callee, Inst};
use crate::machine::{Register, Traits, indexes};
use crate::references::{Mapper, Spilled, Stop};
use crate::select::Selected;
use crate::{Code, CodeSite, Landing, Relocation, RelocationKind, Target};

/// Code that is written after all the blocks.
pub enum Aside {
    Throw {
        helper: Helper,
        site: Site,
        pad: Option<u32>,
        /// The instruction, if it stops.
        inst: Option<u32>,
    },
    SlowPath(SlowPath),
    /// The prologue and the moves of an edge from a block.
    Edge {
        from: usize,
        edge: usize,
    },
    #[cfg(target_arch = "x86_64")]
    Saturate(crate::target::Saturation),
    Table(Vec<Label>),
}

pub struct Emitter<'a> {
    pub code: &'a Selected,
    pub allocation: &'a Allocation,
    pub frame: &'a Frame,
    pub mapper: &'a Mapper<'a>,
    pub a: Assembler,
    /// By block, where a jump to it really goes. A block that only jumps on is left out.
    pub destinations: Vec<u32>,
    pub asides: Vec<(Label, Aside)>,
    /// Those that leave the function, which instructions can share.
    pub throws: FxHashMap<(Helper, Site), Label>,
    /// The entries of the pool that are used.
    pub pool: Vec<Option<Label>>,
    /// Each with what to add to its offset, and its pad.
    pub sites: Vec<(Mark, u32, Site, Option<u32>)>,
    /// Until the end, each has only what to add to its mark's offset.
    pub stops: Vec<(Mark, Stop)>,
    pub relocations: Vec<(Mark, RelocationKind, Target)>,

    pub block: usize,
    pub next_block: Option<u32>,
    /// The first block after it, and the label of its end.
    pub aligned_loop: Option<(u32, Label)>,
    pub inst: usize,
    /// The stack pointer has been lowered for a call's arguments.
    pub is_passing: bool,
}

pub fn emit(code: &Selected, mapper: &Mapper, processor: Processor) -> Code {
    let f = &code.function;
    let mut emitter = Emitter {
        code,
        allocation: mapper.allocation,
        frame: mapper.frame,
        mapper,
        a: Assembler::new(f.blocks.len(), f.insts.len(), processor),
        destinations: Vec::new(),
        asides: Vec::new(),
        throws: FxHashMap::default(),
        pool: vec![None; code.pool.len()],
        sites: Vec::new(),
        stops: Vec::new(),
        relocations: Vec::new(),
        block: 0,
        next_block: None,
        aligned_loop: None,
        inst: 0,
        is_passing: false,
    };
    emitter.find_destinations();
    emitter.enter();
    let written = Vec::from_iter((0..f.blocks.len() as u32).filter(|&block| emitter.destination(block) == block));
    for (position, &block) in written.iter().enumerate() {
        (emitter.block, emitter.next_block) = (block as usize, written.get(position + 1).copied());
        emitter.block();
    }
    emitter.write_asides();
    emitter.finish()
}

impl Emitter<'_> {
    fn block(&mut self) {
        let f = &self.code.function;
        if self.block != 0 {
            self.leave_room_for_patch();
        }
        if let Some(blocks) = self.loop_worth_aligning() {
            let end = self.a.label();
            self.a.align_loop(end);
            self.aligned_loop = Some((blocks.end, end));
        }
        self.a.bind(Label::of_block(self.block as u32));
        for inst in indexes(&f.blocks[self.block].insts) {
            self.inst = inst;
            self.moves(self.allocation.before(inst), f.insts[inst].traits.contains(Traits::READS_FLAGS));
            self.inst(self.code.insts[inst]);
        }
        let next = self.next_block.unwrap_or(u32::MAX);
        if let Some((_, end)) = self.aligned_loop.take_if(|&mut (after, _)| next >= after) {
            self.a.bind(end);
        }
    }

    fn write_asides(&mut self) {
        self.next_block = None;
        // One may add others.
        while !self.asides.is_empty() {
            for (label, aside) in std::mem::take(&mut self.asides) {
                self.a.bind(label);
                match aside {
                    Aside::Throw { helper, site, pad, inst } => {
                        self.call_helper(helper, site, pad);
                        if inst.is_some() {
                            self.add_stop(inst, 0, Spilled::default());
                        }
                    }
                    Aside::SlowPath(path) => self.slow_path(path),
                    Aside::Edge { from, edge } => self.go_along(from, edge),
                    #[cfg(target_arch = "x86_64")]
                    Aside::Saturate(conversion) => self.saturate(conversion),
                    Aside::Table(entries) => {
                        let origin = self.a.mark();
                        for entry in entries {
                            self.a.table_entry(origin, entry);
                        }
                    }
                }
            }
        }
    }

    fn finish(mut self) -> Code {
        // The longest come first, which aligns them all.
        let mut used = Vec::from_iter(self.pool.iter().zip(&self.code.pool).filter(|(label, _)| label.is_some()));
        used.sort_by_key(|(_, bytes)| std::cmp::Reverse(bytes.len()));
        if !used.is_empty() {
            self.a.align_pool();
        }
        for (label, bytes) in used {
            self.a.bind(label.expect("it is used"));
            self.a.bytes.extend_from_slice(bytes);
        }
        let bytes = self.a.finish();

        let landing = |pad| Landing { offset: self.a.offset_of(self.label(pad)), frame_size: self.frame.size };
        let site = |&(mark, beyond, site, pad): &(Mark, u32, Site, Option<u32>)| CodeSite {
            offset: self.a.offset(mark) + beyond,
            site,
            landing: pad.map(landing),
        };
        let relocation = |&(mark, kind, target): &(Mark, RelocationKind, Target)| Relocation {
            offset: self.a.offset(mark),
            kind,
            target,
        };
        let stop = |&(mark, stop): &(Mark, Stop)| Stop { offset: self.a.offset(mark) + stop.offset, ..stop };
        Code {
            bytes,
            relocations: self.relocations.iter().map(relocation).collect(),
            sites: self.sites.iter().map(site).collect(),
            uses_uncommon_sets: self.a.uses_uncommon_sets,
            references: self.mapper.map(self.stops.iter().map(stop).collect()),
            slot_offsets: self.frame.slots.clone(),
        }
    }

    pub fn aside(&mut self, aside: Aside) -> Label {
        let label = self.a.label();
        self.asides.push((label, aside));
        label
    }

    pub fn pad(&self) -> Option<u32> {
        self.code.function.blocks[self.block].pad
    }

    /// The current instruction, if it stops.
    pub fn stopping(&self) -> Option<u32> {
        self.code.function.insts[self.inst].traits.contains(Traits::STOPS).then_some(self.inst as u32)
    }

    pub fn add_stop(&mut self, inst: Option<u32>, beyond: u32, spilled: Spilled) {
        self.stops.push((self.a.mark(), Stop { inst, offset: beyond, spilled }));
    }

    /// Notes that the current instruction stops here or just beyond, if it does at all.
    pub fn stop_here(&mut self, beyond: u32) {
        if let inst @ Some(_) = self.stopping() {
            self.add_stop(inst, beyond, Spilled::default());
        }
    }

    pub fn location(&self, arg: Arg) -> Location {
        let first = self.code.function.insts[self.inst].operands.start;
        self.allocation.locations[first as usize + usize::from(arg.0)]
    }

    pub fn register(&self, arg: Arg) -> Register {
        let Location::Register(register) = self.location(arg) else { unreachable!("it demands a register") };
        register
    }

    fn inst(&mut self, inst: Inst) {
        match inst {
            Inst::Nothing => {}
            Inst::Own(own) => self.own(own),
            Inst::Copy { size, result, from } => self.copy(size, self.register(result), from),
            Inst::ThrowIf { condition, helper, site } => self.throw_if(condition, helper, site),
            Inst::MarkCards { address, length, may_be_outside, temporary } => {
                self.mark_cards(address, length, may_be_outside, self.register(temporary));
            }
            Inst::Poll { site } => self.poll(site),
            Inst::Allocate { helper, site, size, ty, length, result, temporary } => {
                self.allocate(helper, site, size, length, [ty, result, temporary]);
            }
            Inst::InitializeType { site, ty } => self.initialize_type(site, self.register(ty)),
            Inst::Statics { helper, site, index_offset, ty, result } => {
                self.statics(helper, site, index_offset, self.register(ty), self.register(result));
            }
            Inst::MoveStack(bytes) => {
                self.is_passing = bytes < 0;
                self.move_stack(bytes);
            }
            Inst::Call { callee, site, throws } => {
                let pad = self.pad().filter(|_| throws);
                match callee {
                    Callee::Known(Target::Helper(Helper::EnterNative)) => self.enter_native(site, pad),
                    Callee::Known(Target::Helper(Helper::LeaveNative)) => self.leave_native(site, pad),
                    _ => {
                        self.before_call();
                        self.call(callee, site, pad);
                        self.stop_here(0);
                        // Managed code pops its own arguments.
                        self.is_passing &= !throws;
                    }
                }
            }
            Inst::Jump => self.go_along(self.block, self.first_edge()),
            Inst::Branch(condition) => self.branch(condition),
            Inst::Switch { index, table, temporaries } => {
                self.switch(self.register(index), table, temporaries.map(|arg| self.register(arg)));
            }
            Inst::Return => self.leave(),
            Inst::TailCall { callee, stack_size } => {
                self.tail_call(callee, stack_size);
                self.is_passing = false;
            }
            Inst::Trap => self.trap(),
        }
    }

    /// The label of an entry of the pool.
    pub fn pool_label(&mut self, entry: u32) -> Label {
        *self.pool[entry as usize].get_or_insert_with(|| self.a.label())
    }

    /// The next instruction that is written performs this null check, if any, by faulting.
    pub fn may_fault(&mut self, null_check: Option<Site>) {
        if let Some(site) = null_check {
            self.sites.push((self.a.mark(), 1, site, self.pad()));
            self.stop_here(1);
        }
    }

    /// The next instruction, or its operand, is to be linked.
    pub fn relocate(&mut self, kind: RelocationKind, target: Target) {
        self.relocations.push((self.a.mark(), kind, target));
    }
}
