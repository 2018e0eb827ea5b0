//! Writes the code, now that every operand has a place.

mod control;
mod frames;
mod moves;
mod runtime;

use claret_abi::reference_map::LINK_SIZE;
use claret_ir::{Helper, Site, Ty};
use claret_isa::{Opcode, Processor, Size};
use rustc_hash::FxHashMap;

use super::assembler::{Assembler, Label, Mark};
use super::encode::{Fields, Immediate, Memory, Rm, at, indexed};
use super::inst::{Address, Arg, Base, Callee, Inst, Place};
use super::opcodes::{self, Alu, Condition, Flag, float};
use super::registers::{RBP, RDX, RSP, SCRATCH, THREAD, is_vector, number};
use super::select::Selected;
use crate::allocate::{Allocation, Location};
use crate::frame::Frame;
use crate::machine::{Register, Traits, indexes};
use crate::references::{Mapper, Spilled, Stop};
use crate::{Code, CodeSite, Landing, Relocation, RelocationKind, Target};

/// Code that is written after all the blocks.
enum Aside {
    Throw {
        helper: Helper,
        site: Site,
        pad: Option<u32>,
        /// The instruction, if it stops.
        inst: Option<u32>,
    },
    SlowPath(runtime::SlowPath),
    /// The prologue and the moves of an edge from a block.
    Edge {
        from: usize,
        edge: usize,
    },
    /// Mends a conversion to an integer that was out of range.
    Saturate {
        size: Size,
        from: Ty,
        result: Register,
        float: Register,
        resume: Label,
    },
    Table(Vec<Label>),
}

struct Emitter<'a> {
    code: &'a Selected,
    allocation: &'a Allocation,
    frame: &'a Frame,
    mapper: &'a Mapper<'a>,
    a: Assembler,
    /// By block, where a jump to it really goes. A block that only jumps on is left out.
    destinations: Vec<u32>,
    asides: Vec<(Label, Aside)>,
    /// Those that leave the function, which instructions can share.
    throws: FxHashMap<(Helper, Site), Label>,
    /// The entries of the pool that are used.
    pool: Vec<Option<Label>>,
    /// Each with what to add to its offset, and its pad.
    sites: Vec<(Mark, u32, Site, Option<u32>)>,
    /// Until the end, each has only what to add to its mark's offset.
    stops: Vec<(Mark, Stop)>,
    relocations: Vec<(Mark, RelocationKind, Target)>,

    block: usize,
    next_block: Option<u32>,
    /// The first block after it, and the label of its end.
    aligned_loop: Option<(u32, Label)>,
    inst: usize,
}

pub fn emit(code: &Selected, mapper: &Mapper, processor: Processor) -> Code {
    let f = &code.function;
    let mut emitter = Emitter {
        code,
        allocation: mapper.allocation,
        frame: mapper.frame,
        mapper,
        a: Assembler::new(f.blocks.len(), f.insts.len(), processor.contains(Processor::AVX)),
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
        // A debugger may put a jump of five bytes at the start, while a frame is in a loop that follows the link's
        // four.
        if self.block != 0 && self.a.bytes.len() == 4 {
            const NOP: u8 = 0x90;
            self.a.bytes.push(NOP);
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
                    Aside::Saturate { size, from, result, float, resume } => {
                        self.saturate(size, from, result, float, resume);
                    }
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
        let relocation = |&(mark, kind, target): &(Mark, RelocationKind, Target)| {
            let addend = if kind == RelocationKind::Relative4 { -4 } else { 0 };
            Relocation { offset: self.a.offset(mark), kind, target, addend }
        };
        let stop = |&(mark, stop): &(Mark, Stop)| Stop { offset: self.a.offset(mark) + stop.offset, ..stop };
        Code {
            bytes,
            relocations: self.relocations.iter().map(relocation).collect(),
            sites: self.sites.iter().map(site).collect(),
            uses_avx512: self.a.has_used_evex,
            references: self.mapper.map(self.stops.iter().map(stop).collect()),
            slot_offsets: self.frame.slots.clone(),
        }
    }

    fn aside(&mut self, aside: Aside) -> Label {
        let label = self.a.label();
        self.asides.push((label, aside));
        label
    }

    fn pad(&self) -> Option<u32> {
        self.code.function.blocks[self.block].pad
    }

    /// The current instruction, if it stops.
    fn stopping(&self) -> Option<u32> {
        self.code.function.insts[self.inst].traits.contains(Traits::STOPS).then_some(self.inst as u32)
    }

    fn add_stop(&mut self, inst: Option<u32>, beyond: u32, spilled: Spilled) {
        self.stops.push((self.a.mark(), Stop { inst, offset: beyond, spilled }));
    }

    /// Notes that the current instruction stops here or just beyond, if it does at all.
    fn stop_here(&mut self, beyond: u32) {
        if let inst @ Some(_) = self.stopping() {
            self.add_stop(inst, beyond, Spilled::default());
        }
    }

    fn pooled(&mut self, entry: u32) -> Rm {
        Rm::Label(*self.pool[entry as usize].get_or_insert_with(|| self.a.label()))
    }

    fn rm_of(&self, location: Location) -> Rm {
        match location {
            Location::Register(register) => register.into(),
            _ => at(RBP, self.frame.offset(location).expect("a constant has been put in a register")),
        }
    }

    fn location(&self, arg: Arg) -> Location {
        let first = self.code.function.insts[self.inst].operands.start;
        self.allocation.locations[first as usize + usize::from(arg.0)]
    }

    fn register(&self, arg: Arg) -> Register {
        let Location::Register(register) = self.location(arg) else { unreachable!("it demands a register") };
        register
    }

    fn memory(&mut self, address: Address<Arg>) -> Rm {
        let (base, offset) = match address.base {
            Base::None => (None, 0),
            Base::Value(arg) => (Some(self.register(arg)), 0),
            Base::Thread => (Some(THREAD), 0),
            Base::Slot(slot) => (Some(RBP), self.frame.slots[slot.index()].expect("it is used")),
            Base::Pool(entry) => return self.pooled(entry),
            Base::Incoming => (Some(RBP), LINK_SIZE as i32),
            Base::Outgoing => (Some(RSP), 0),
        };
        let index = address.index.map(|(arg, scale)| (self.register(arg), scale));
        Rm::Memory(Memory { base, index, displacement: offset + address.displacement })
    }

    /// The next instruction that is written must be the one that has it.
    fn rm(&mut self, place: Place) -> Rm {
        match place {
            Place::Value(arg) => self.rm_of(self.location(arg)),
            Place::Mask => Register(opcodes::K1).into(),
            Place::Memory(address, null_check) => {
                if let Some(site) = null_check {
                    self.sites.push((self.a.mark(), 1, site, self.pad()));
                    self.stop_here(1);
                }
                self.memory(address)
            }
        }
    }

    fn alu(&mut self, op: Alu, size: Size, rm: impl Into<Rm>, number: i32) {
        let (opcode, immediate) = op.with(number, size);
        self.a.op_on(opcode, size, rm, immediate);
    }

    fn inst(&mut self, inst: Inst) {
        match inst {
            Inst::Nothing => {}
            Inst::Bytes(bytes) => self.a.bytes.extend_from_slice(bytes),
            Inst::Plain { opcode, size, reg, vvvv, rm, immediate } => {
                let (reg, vvvv) = (reg.map(|arg| self.register(arg)), vvvv.map(|arg| self.register(arg)));
                let rm = self.rm(rm);
                self.a.encode(opcode, size, Fields { reg, vvvv, rm, immediate });
            }
            Inst::Update { opcode, size, result, first, second, immediate } => {
                self.update(opcode, size, self.register(result), first, second, immediate);
            }
            Inst::Accumulate { opcode, size, result, first, reg, vvvv, rm, immediate } => {
                self.copy(size, self.register(result), first);
                self.inst(Inst::Plain { opcode, size, reg, vvvv, rm, immediate });
            }
            Inst::Blend { opcode, size, result, vvvv, rm, selector } => {
                let immediate = Some(number(self.register(selector)) << 4).into();
                self.inst(Inst::Plain { opcode, size, reg: Some(result), vvvv: Some(vvvv), rm, immediate });
            }
            Inst::Gather { opcode, size, result, first, mask, base, indexes, scale } => {
                let (result, rm) =
                    (self.register(result), indexed(self.register(base), self.register(indexes), scale, 0));
                self.copy(size, result, first);
                self.copy(size, SCRATCH, mask);
                self.a.encode(
                    opcode,
                    size,
                    Fields { reg: Some(result), vvvv: Some(SCRATCH), rm, immediate: Immediate::None },
                );
            }
            Inst::Add { size, result, first, second } => self.add(size, self.register(result), first, second),
            Inst::Copy { size, result, from } => self.copy(size, self.register(result), from),
            Inst::SwapBytes { size, result, from } => {
                self.copy(size, self.register(result), from);
                self.a.op_plus(&[0x0F, 0xC8], size, self.register(result));
            }
            Inst::Divide { size, is_signed, divisor } => self.divide(size, is_signed, divisor),
            Inst::Truncate { size, from, result, float } => {
                self.truncate(size, from, self.register(result), self.register(float));
            }
            Inst::Set { condition, result } => self.set(condition, self.register(result)),
            Inst::Choose { condition, size, result, yes, no } => {
                self.choose(condition, size, self.register(result), yes, no);
            }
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
            Inst::MoveStack(bytes) => self.alu(Alu::Add, Size::Quad, RSP, bytes),
            Inst::Call { callee, site, throws } => {
                let pad = self.pad().filter(|_| throws);
                match callee {
                    Callee::Known(Target::Helper(Helper::EnterNative)) => self.enter_native(site, pad),
                    Callee::Known(Target::Helper(Helper::LeaveNative)) => self.leave_native(site, pad),
                    _ => {
                        self.narrow_vectors();
                        self.call(callee, site, pad);
                        self.stop_here(0);
                    }
                }
            }
            Inst::Jump => self.go_along(self.block, self.first_edge()),
            Inst::Branch(condition) => self.branch(condition),
            Inst::Switch { index, table, temporaries } => {
                self.switch(self.register(index), table, temporaries.map(|arg| self.register(arg)));
            }
            Inst::Return => self.leave(),
            Inst::TailCall { callee, stack_size } => self.tail_call(callee, stack_size),
            Inst::Trap => self.a.bytes.extend([0x0F, 0x0B]),
        }
    }

    /// Writes nothing if the value is there already.
    fn copy(&mut self, size: Size, to: Register, from: Arg) {
        match self.location(from) {
            Location::Register(register) if register == to => {}
            location => {
                let f = &self.code.function;
                let stored = f.data(f.operands(self.inst)[usize::from(from.0)].value).size;
                let size = if is_vector(to) { size.min(Size::of_bytes(stored.into())) } else { size.max(Size::Double) };
                self.load(size, to, self.rm_of(location));
            }
        }
    }

    fn update(&mut self, opcode: Opcode, size: Size, to: Register, first: Arg, second: Option<Place>, with: Immediate) {
        let second = match second {
            // Only an instruction that commutes lets its second operand share the result's register.
            Some(Place::Value(second)) if self.location(second) == Location::Register(to) => Some(Place::Value(first)),
            _ => {
                self.copy(size, to, first);
                second
            }
        };
        let rm = second.map_or(to.into(), |second| self.rm(second));
        self.a.encode(opcode, size, Fields { reg: Some(to), vvvv: None, rm, immediate: with });
    }

    fn add(&mut self, size: Size, to: Register, first: Arg, second: Result<Arg, i32>) {
        match (self.location(first), second.map(|arg| self.location(arg))) {
            (Location::Register(base), Err(number)) if base != to => {
                self.a.op(opcodes::LEA, size, to, at(base, number))
            }
            (_, Err(number)) => {
                self.copy(size, to, first);
                self.alu(Alu::Add, size, to, number);
            }
            (Location::Register(base), Ok(Location::Register(index))) if base != to && index != to => {
                self.a.op(opcodes::LEA, size, to, indexed(base, index, 0, 0));
            }
            _ => self.update(Alu::Add.opcode(), size, to, first, second.ok().map(Place::Value), Immediate::None),
        }
    }

    fn divide(&mut self, size: Size, is_signed: bool, divisor: Place) {
        match (is_signed, size) {
            (true, Size::Quad) => self.a.bytes.extend([0x48, 0x99]),
            (true, _) => self.a.bytes.push(0x99),
            (false, _) => self.a.op(Alu::Xor.opcode(), Size::Double, RDX, RDX),
        }
        let divisor = self.rm(divisor);
        self.a.op_on(if is_signed { opcodes::IDIV } else { opcodes::DIV }, size, divisor, Immediate::None);
    }

    /// What is out of range gives the least integer, which is the only one from which 1 cannot be taken.
    fn truncate(&mut self, size: Size, from: Ty, result: Register, float: Register) {
        self.a.op(opcodes::scalar(float::TO_INTEGER, from).wide_if(size == Size::Quad), Size::Xmm, result, float);
        self.alu(Alu::Cmp, size, result, 1);
        let resume = self.a.label();
        let mend = self.aside(Aside::Saturate { size, from, result, float, resume });
        self.a.jump_if(Flag::Overflow, mend);
        self.a.bind(resume);
    }

    fn saturate(&mut self, size: Size, from: Ty, result: Register, float: Register, resume: Label) {
        let is_nan = self.a.label();
        self.zero_vector(SCRATCH);
        self.a.op(opcodes::packed(float::ORDER, super::select::float_lanes(from)), Size::Xmm, float, SCRATCH);
        self.a.jump_if(Flag::Parity, is_nan);
        self.a.jump_if(Flag::Below, resume);
        self.a.op_on(opcodes::NOT, size, result, Immediate::None);
        self.a.jump(resume);
        self.a.bind(is_nan);
        self.a.op(Alu::Xor.opcode(), Size::Double, result, result);
        self.a.jump(resume);
    }

    fn set(&mut self, condition: Condition, result: Register) {
        if let Condition::Flag(flag) = condition {
            self.a.op_on(flag.set(), Size::Byte, result, Immediate::None);
            return self.a.op(opcodes::MOVZX_BYTE, Size::Double, result, result);
        }
        let done = self.a.label();
        self.integer(result, 1, true);
        self.jump_if(condition, done);
        self.integer(result, 0, false);
        self.a.bind(done);
    }

    fn choose(&mut self, condition: Condition, size: Size, result: Register, yes: Arg, no: Arg) {
        let has_yes = self.location(yes) == Location::Register(result);
        let (condition, usual, other) = if has_yes { (condition.negated(), yes, no) } else { (condition, no, yes) };
        if self.location(other) == Location::Register(result) {
            // Both are the same value.
        } else if let (Condition::Flag(flag), false) = (condition, is_vector(result)) {
            self.copy(size, result, usual);
            return self.a.op(flag.cmov(), size, result, self.rm_of(self.location(other)));
        } else {
            let done = self.a.label();
            self.copy(size, result, usual);
            self.jump_if(condition.negated(), done);
            self.copy(size, result, other);
            self.a.bind(done);
        }
        // Selection counts on the upper half being cleared, as a conditional move does.
        if size == Size::Double {
            self.a.op(opcodes::MOV, size, result, result);
        }
    }
}
