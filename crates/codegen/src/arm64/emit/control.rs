//! Branches and calls.

use claret_isa::a64;

use crate::RelocationKind;
use crate::arm64::encode::{ADD, Memory, Transfer, WIDE};
use crate::arm64::inst::{Condition, Flag};
use crate::arm64::jumps::Reach;
use crate::arm64::registers::SP;
use crate::assembler::Label;
use crate::emit::Emitter;
use crate::inst::Callee;
use crate::machine::Register;

impl Emitter<'_> {
    pub fn jump_if(&mut self, condition: Condition, to: Label) {
        self.a.refer(Reach::If(condition.map(|arg| self.register(arg))), to);
    }

    pub fn jump_if_equal(&mut self, index: Register, case: i32, to: Label) {
        self.a.compare(false, index, case.into());
        self.a.jump_if(Flag::EQ, to);
    }

    pub fn jump_through(
        &mut self,
        table: Label,
        length: i32,
        beyond: Label,
        index: Register,
        [start, entry]: [Register; 2],
    ) {
        self.a.compare(false, index, length.into());
        self.a.jump_if(Flag::HS, beyond);
        self.a.refer(Reach::Address(start), table);
        self.a.transfer(Transfer::LOAD_OFFSET, entry, Memory { base: start, index: Some((index, 2)), displacement: 0 });
        self.a.op(WIDE | ADD, start, start, entry);
        self.a.word(a64::jump_to(start.0.into()));
    }

    /// A call or a jump.
    pub fn transfer(&mut self, callee: Callee, links: bool) {
        match callee {
            Callee::Known(target) => {
                self.relocate(RelocationKind::Call, target);
                self.a.word(if links { a64::BL } else { a64::B });
            }
            Callee::Computed => self.a.word(a64::jump_to(a64::CELL) | u32::from(links) << 21),
        }
    }

    /// A callee does not depend on what its caller has done with vectors.
    pub fn before_call(&mut self) {}

    pub fn call_instruction(&mut self, callee: Callee) {
        self.transfer(callee, true);
    }

    pub fn move_stack(&mut self, bytes: i32) {
        self.a.add(SP, SP, bytes.into());
    }

    pub fn trap(&mut self) {
        self.a.word(a64::TRAP);
    }

    /// A debugger may put a jump of three instructions at the start, while a frame is in a loop that follows the link's two.
    pub fn leave_room_for_patch(&mut self) {
        if self.frame.links_at_entry && self.a.bytes.len() == 8 {
            self.a.word(a64::NOP);
        }
    }
}
