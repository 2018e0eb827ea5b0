//! Branches and calls.

use claret_isa::{Opcode, Size};

use super::Emitter;
use crate::RelocationKind;
use crate::assembler::Label;
use crate::inst::Callee;
use crate::machine::Register;
use crate::x86::encode::{Immediate, Rm, indexed};
use crate::x86::opcodes::{self, Alu, Condition, Flag};
use crate::x86::registers::{R11, RSP};

impl Emitter<'_> {
    pub fn jump_if(&mut self, condition: Condition, to: Label) {
        match condition {
            Condition::Flag(flag) => self.a.jump_if(flag, to),
            Condition::FloatsDiffer => {
                self.a.jump_if(Flag::NotEqual, to);
                self.a.jump_if(Flag::Parity, to);
            }
            Condition::FloatsEqual => {
                let unordered = self.a.label();
                self.a.jump_if(Flag::Parity, unordered);
                self.a.jump_if(Flag::Equal, to);
                self.a.bind(unordered);
            }
        }
    }

    pub fn jump_if_equal(&mut self, index: Register, case: i32, to: Label) {
        self.alu(Alu::Cmp, Size::Double, index, case);
        self.a.jump_if(Flag::Equal, to);
    }

    pub fn jump_through(
        &mut self,
        table: Label,
        length: i32,
        beyond: Label,
        index: Register,
        [start, entry]: [Register; 2],
    ) {
        self.alu(Alu::Cmp, Size::Double, index, length);
        self.a.jump_if(Flag::AboveOrEqual, beyond);
        self.a.op(opcodes::LEA, Size::Quad, start, Rm::Label(table));
        self.a.op(opcodes::MOVSXD, Size::Quad, entry, indexed(start, index, 2, 0));
        self.a.op(Alu::Add.opcode(), Size::Quad, start, entry);
        self.a.op_on(opcodes::JMP, Size::Double, start, Immediate::None);
    }

    /// A call or a jump, by its two forms.
    pub fn transfer(&mut self, callee: Callee, direct: u8, indirect: Opcode) {
        match callee {
            Callee::Known(target) => {
                self.a.bytes.push(direct);
                self.relocate(RelocationKind::Call, target);
                self.a.bytes.extend([0; 4]);
            }
            Callee::Computed => self.a.op_on(indirect, Size::Double, R11, Immediate::None),
        }
    }

    /// Code that knows only narrow vectors runs slowly while the upper parts of the registers are in use.
    pub fn before_call(&mut self) {
        const VZEROUPPER: [u8; 3] = [0xC5, 0xF8, 0x77];
        if self.code.widest > Size::V128 {
            self.a.bytes.extend(VZEROUPPER);
        }
    }

    pub fn call_instruction(&mut self, callee: Callee) {
        self.transfer(callee, 0xE8, opcodes::CALL);
    }

    pub fn move_stack(&mut self, bytes: i32) {
        self.alu(Alu::Add, Size::Quad, RSP, bytes);
    }

    pub fn trap(&mut self) {
        self.a.bytes.extend([0x0F, 0x0B]);
    }

    /// A debugger may put a jump of five bytes at the start, while a frame is in a loop that follows the link's four.
    pub fn leave_room_for_patch(&mut self) {
        const NOP: u8 = 0x90;
        if self.a.bytes.len() == 4 {
            self.a.bytes.push(NOP);
        }
    }
}
