//! Writes this processor's instructions.

mod control;
mod frames;
mod moves;
mod runtime;

use claret_abi::reference_map::LINK_SIZE;
use claret_ir::Ty;
use claret_isa::{Opcode, Size};

use super::encode::{Fields, Immediate, Memory, Rm, at, indexed};
use super::inst::{Own, Place};
use super::opcodes::{self, Alu, Condition, Flag, float};
use super::registers::{RBP, RDX, RSP, SCRATCH, THREAD, is_vector, number};
use crate::allocate::Location;
use crate::assembler::Label;
use crate::emit::{Aside, Emitter};
use crate::inst::{Address, Arg, Base};
use crate::machine::Register;

/// Mends a conversion to an integer that was out of range.
pub struct Saturation {
    size: Size,
    from: Ty,
    result: Register,
    float: Register,
    resume: Label,
}

impl Emitter<'_> {
    pub fn pooled(&mut self, entry: u32) -> Rm {
        Rm::Label(self.pool_label(entry))
    }

    pub fn rm_of(&self, location: Location) -> Rm {
        match location {
            Location::Register(register) => register.into(),
            _ => at(RBP, self.frame.offset(location).expect("a constant has been put in a register")),
        }
    }

    pub fn memory(&mut self, address: Address<Arg>) -> Rm {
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
                self.may_fault(null_check);
                self.memory(address)
            }
        }
    }

    pub fn alu(&mut self, op: Alu, size: Size, rm: impl Into<Rm>, number: i32) {
        let (opcode, immediate) = op.with(number, size);
        self.a.op_on(opcode, size, rm, immediate);
    }

    pub fn own(&mut self, inst: Own) {
        match inst {
            Own::Bytes(bytes) => self.a.bytes.extend_from_slice(bytes),
            Own::Plain { opcode, size, reg, vvvv, rm, immediate } => {
                let (reg, vvvv) = (reg.map(|arg| self.register(arg)), vvvv.map(|arg| self.register(arg)));
                let rm = self.rm(rm);
                self.a.encode(opcode, size, Fields { reg, vvvv, rm, immediate });
            }
            Own::Update { opcode, size, result, first, second, immediate } => {
                self.update(opcode, size, self.register(result), first, second, immediate);
            }
            Own::Accumulate { opcode, size, result, first, reg, vvvv, rm, immediate } => {
                self.copy(size, self.register(result), first);
                self.own(Own::Plain { opcode, size, reg, vvvv, rm, immediate });
            }
            Own::Blend { opcode, size, result, vvvv, rm, selector } => {
                let immediate = Some(number(self.register(selector)) << 4).into();
                self.own(Own::Plain { opcode, size, reg: Some(result), vvvv: Some(vvvv), rm, immediate });
            }
            Own::Gather { opcode, size, result, first, mask, base, indexes, scale } => {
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
            Own::Add { size, result, first, second } => self.add(size, self.register(result), first, second),
            Own::SwapBytes { size, result, from } => {
                self.copy(size, self.register(result), from);
                self.a.op_plus(&[0x0F, 0xC8], size, self.register(result));
            }
            Own::Divide { size, is_signed, divisor } => self.divide(size, is_signed, divisor),
            Own::Truncate { size, from, result, float } => {
                self.truncate(size, from, self.register(result), self.register(float));
            }
            Own::Set { condition, result } => self.set(condition, self.register(result)),
            Own::Choose { condition, size, result, yes, no } => {
                self.choose(condition, size, self.register(result), yes, no);
            }
        }
    }

    /// Writes nothing if the value is there already.
    pub fn copy(&mut self, size: Size, to: Register, from: Arg) {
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
        self.a.op(opcodes::scalar(float::TO_INTEGER, from).wide_if(size == Size::Quad), Size::V128, result, float);
        self.alu(Alu::Cmp, size, result, 1);
        let resume = self.a.label();
        let mend = self.aside(Aside::Saturate(Saturation { size, from, result, float, resume }));
        self.a.jump_if(Flag::Overflow, mend);
        self.a.bind(resume);
    }

    pub fn saturate(&mut self, Saturation { size, from, result, float, resume }: Saturation) {
        let is_nan = self.a.label();
        self.zero_vector(SCRATCH);
        self.a.op(opcodes::packed(float::ORDER, super::select::float_lanes(from)), Size::V128, float, SCRATCH);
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
