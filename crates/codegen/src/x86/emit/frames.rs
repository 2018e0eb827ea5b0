//! Prologues and epilogues.

use claret_ir::Site;
use claret_isa::Size;

use super::Emitter;
use crate::frame::PAGE_SIZE;
use crate::inst::Callee;
use crate::x86::encode::{at, indexed};
use crate::x86::opcodes::{self, Alu, Flag};
use crate::x86::registers::{R10, R11, RAX, RBP, RSP, SCRATCH};

/// A slot with more references than this is cleared by a loop.
const MOST_CLEARED_SINGLY: usize = 16;

impl Emitter<'_> {
    pub fn enter(&mut self) {
        if self.frame.links_at_entry {
            self.link();
        }
        if self.frame.is_complete[0] {
            self.complete_prologue();
        }
    }

    fn link(&mut self) {
        self.push(RBP);
        self.a.op(opcodes::MOV, Size::Quad, RBP, RSP);
    }

    pub fn complete_prologue(&mut self) {
        if !self.frame.links_at_entry {
            self.link();
        }
        for register in self.frame.saved.iter() {
            self.push(register);
        }
        let mut room = self.frame.size - 8 * self.frame.saved.len();
        if room >= PAGE_SIZE {
            // Such a prologue is at the entry, where this register is free.
            self.integer(RAX, (room / PAGE_SIZE).into(), false);
            let again = self.a.label_here();
            self.alu(Alu::Sub, Size::Quad, RSP, PAGE_SIZE as i32);
            self.a.op(opcodes::TEST, Size::Double, RAX, at(RSP, 0));
            self.alu(Alu::Sub, Size::Double, RAX, 1);
            self.a.jump_if(Flag::NotEqual, again);
            room %= PAGE_SIZE;
        }
        if room > 0 {
            self.alu(Alu::Sub, Size::Quad, RSP, room as i32);
        }
        self.clear_slots();
        // Only a call of managed code can deepen the stack without bound.
        if self.code.calls_managed_code {
            self.check_stack(Site::default(), None, Default::default());
        }
    }

    /// Clears the references that the collector might otherwise read before they have been written.
    fn clear_slots(&mut self) {
        let (opcode, zero) = opcodes::store_immediate(0, Size::Quad);
        for &slot in &self.mapper.slots.cleared {
            let (Some(start), data) = (self.frame.slots[slot.index()], &self.mapper.slot_data[slot.index()]) else {
                continue;
            };
            if data.tracked.len() <= MOST_CLEARED_SINGLY {
                for &(offset, _) in &data.tracked {
                    self.a.op_on(opcode, Size::Quad, at(RBP, start + offset as i32), zero);
                }
                continue;
            }
            // No register need be free in a prologue that was put off.
            self.push(R11);
            self.integer(R11, (data.size / 8).into(), false);
            let again = self.a.label_here();
            self.a.op_on(opcode, Size::Quad, indexed(RBP, R11, 3, start - 8), zero);
            self.alu(Alu::Sub, Size::Double, R11, 1);
            self.a.jump_if(Flag::NotEqual, again);
            self.pop(R11);
        }
    }

    pub fn leave(&mut self) {
        self.epilogue();
        match u16::try_from(self.code.function.stack_size).map(u16::to_le_bytes) {
            Ok([0, 0]) => self.a.bytes.push(0xC3),
            Ok([low, high]) => self.a.bytes.extend([0xC2, low, high]),
            Err(_) => {
                self.pop(R11);
                self.alu(Alu::Add, Size::Quad, RSP, self.code.function.stack_size as i32);
                self.push(R11);
                self.a.bytes.push(0xC3);
            }
        }
    }

    fn epilogue(&mut self) {
        self.before_call();
        let is_complete = self.frame.is_complete[self.block];
        if is_complete {
            let room = self.frame.size - 8 * self.frame.saved.len();
            if room > 0 {
                self.alu(Alu::Add, Size::Quad, RSP, room as i32);
            }
            for register in Vec::from_iter(self.frame.saved.iter()).into_iter().rev() {
                self.pop(register);
            }
        }
        if is_complete || self.frame.links_at_entry {
            self.pop(RBP);
        }
    }

    /// The callee pops its own stack arguments, so they must end where this function's did.
    pub fn tail_call(&mut self, callee: Callee, stack_size: u32) {
        if stack_size == 0 && self.code.function.stack_size == 0 {
            self.epilogue();
            return self.transfer(callee, 0xE9, opcodes::JMP);
        }
        self.before_call();
        for (position, register) in (1..).zip(self.frame.saved.iter()) {
            self.load(Size::Quad, register, at(RBP, -8 * position));
        }
        let (return_address, new_top) = (RAX, R10);
        self.load(Size::Quad, return_address, at(RBP, 8));
        self.a.op(
            opcodes::LEA,
            Size::Quad,
            new_top,
            at(RBP, 8 + self.code.function.stack_size as i32 - stack_size as i32),
        );
        self.load(Size::Quad, RBP, at(RBP, 0));
        // They move up the stack, perhaps over themselves.
        for offset in (0..stack_size as i32).step_by(16).rev() {
            self.load(Size::V128, SCRATCH, at(RSP, offset));
            self.store(Size::V128, at(new_top, 8 + offset), SCRATCH);
        }
        self.store(Size::Quad, at(new_top, 0), return_address);
        self.load(Size::Quad, RSP, new_top.into());
        self.transfer(callee, 0xE9, opcodes::JMP);
    }
}
