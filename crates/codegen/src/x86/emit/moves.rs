//! The allocator's moves, and the making of constants.

use claret_isa::{Opcode, Size};

use super::Emitter;
use crate::allocate::{Location, Move};
use crate::machine::{Class, Constant, Register};
use crate::x86::encode::{Fields, Immediate, Rm, at};
use crate::x86::opcodes::{self, Alu, float};
use crate::x86::registers::{RAX, RBP, SCRATCH, THREAD, is_vector};
use crate::{RelocationKind, Target};

impl Emitter<'_> {
    pub fn moves(&mut self, moves: &[Move], keeps_flags: bool) {
        for &Move { from, to, class, size } in moves {
            let size = Size::of_bytes(size.into());
            match (from, to) {
                (Location::Constant(value), _) => {
                    let constant = self.code.function.data(value).constant.expect("it is a constant");
                    match to {
                        Location::Register(register) => self.constant(constant, size, register, keeps_flags),
                        _ => self.store_constant(constant, class, size, self.rm_of(to)),
                    }
                }
                (_, Location::Register(register)) => self.load(size, register, self.rm_of(from)),
                (Location::Register(register), _) => self.store(size, self.rm_of(to), register),
                _ => {
                    self.load(size, SCRATCH, self.rm_of(from));
                    self.store(size, self.rm_of(to), SCRATCH);
                }
            }
        }
    }

    /// From a register of the same class, or from memory.
    pub fn load(&mut self, size: Size, to: Register, from: Rm) {
        match from {
            _ if !is_vector(to) => self.a.op(opcodes::MOV, size, to, from),
            Rm::Register(_) => self.a.op(opcodes::MOVAPS, size.max(Size::V128), to, from),
            _ if size < Size::V128 => self.a.op(opcodes::scalar(float::LOAD, claret_ir::Ty::F64), Size::V128, to, from),
            _ => self.a.op(opcodes::MOVUPS, size, to, from),
        }
    }

    pub fn store(&mut self, size: Size, to: Rm, from: Register) {
        if !is_vector(from) {
            self.a.op(opcodes::MOV_TO, size, from, to);
        } else if size < Size::V128 {
            self.a.op(opcodes::scalar(float::STORE, claret_ir::Ty::F64), Size::V128, from, to);
        } else {
            self.a.op(opcodes::MOVUPS_TO, size, from, to);
        }
    }

    pub fn push(&mut self, register: Register) {
        self.a.op_plus(&[0x50], Size::Double, register);
    }

    pub fn pop(&mut self, register: Register) {
        self.a.op_plus(&[0x58], Size::Double, register);
    }

    pub fn integer(&mut self, to: Register, number: i64, keeps_flags: bool) {
        if number == 0 && !keeps_flags {
            self.a.op(Alu::Xor.opcode(), Size::Double, to, to);
        } else if let Ok(unsigned) = u32::try_from(number) {
            self.a.op_plus(&[0xB8], Size::Double, to);
            self.a.bytes.extend(unsigned.to_le_bytes());
        } else if let Ok(signed) = i32::try_from(number) {
            let (opcode, immediate) = opcodes::store_immediate(signed, Size::Quad);
            self.a.op_on(opcode, Size::Quad, to, immediate);
        } else {
            self.a.op_plus(&[0xB8], Size::Quad, to);
            self.a.bytes.extend(number.to_le_bytes());
        }
    }

    /// An instruction whose result does not depend on the register's value.
    fn with_itself(&mut self, opcode: Opcode, size: Size, register: Register) {
        let (reg, immediate) = (Some(register), Immediate::None);
        self.a.encode(opcode, size, Fields { reg, vvvv: reg, rm: register.into(), immediate });
    }

    /// The short form clears the whole of a wide register too.
    pub fn zero_vector(&mut self, register: Register) {
        self.with_itself(opcodes::XORPS, Size::V128, register);
    }

    fn constant(&mut self, constant: Constant, size: Size, to: Register, keeps_flags: bool) {
        match constant {
            Constant::Integer(number) => self.integer(to, number, keeps_flags),
            Constant::Symbol(symbol) => {
                self.a.op_plus(&[0xB8], Size::Quad, to);
                self.relocate(RelocationKind::Address, Target::Symbol(symbol));
                self.a.bytes.extend([0; 8]);
            }
            Constant::SlotAddress(slot) => {
                self.a.op(opcodes::LEA, Size::Quad, to, at(RBP, self.frame.slots[slot.index()].expect("it is used")));
            }
            Constant::Thread => self.a.op(opcodes::MOV, Size::Quad, to, THREAD),
            Constant::Zeros => self.zero_vector(to),
            // No comparison gives a vector so wide, but a table of truth does.
            Constant::Ones if size == Size::V512 => {
                let (reg, immediate) = (Some(to), Immediate::Byte(-1));
                self.a.encode(opcodes::VPTERNLOG, size, Fields { reg, vvvv: reg, rm: to.into(), immediate });
            }
            Constant::Ones => self.with_itself(opcodes::PCMPEQD, size, to),
            Constant::Pooled(entry) => {
                let from = self.pooled(entry);
                self.load(size, to, from);
            }
        }
    }

    fn store_constant(&mut self, constant: Constant, class: Class, size: Size, to: Rm) {
        if let Constant::Integer(number) = constant
            && let Ok(small) = i32::try_from(number)
        {
            let (opcode, immediate) = opcodes::store_immediate(small, Size::Quad);
            self.a.op_on(opcode, Size::Quad, to, immediate);
        } else if class == Class::Vector {
            self.constant(constant, size, SCRATCH, true);
            self.store(size, to, SCRATCH);
        } else {
            // This is rare, and no register need be free.
            self.push(RAX);
            self.constant(constant, size, RAX, true);
            self.store(size, to, RAX);
            self.pop(RAX);
        }
    }
}
