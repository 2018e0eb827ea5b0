//! Prologues and epilogues.

use claret_abi::reference_map::LINK_SIZE;
use claret_ir::Site;
use smallvec::SmallVec;

use crate::arm64::encode::{Memory, RET, Transfer, at};
use crate::arm64::registers::{FP, LR, SCRATCH, SECOND_SCRATCH, SP, SPARE, VECTOR_SCRATCH, ZERO};
use crate::emit::Emitter;
use crate::frame::PAGE_SIZE;
use crate::inst::Callee;
use crate::machine::Register;

/// A slot with more references than this is cleared by a loop.
const MOST_CLEARED_SINGLY: usize = 16;

/// `stp x29, x30, [sp, #-16]!` and `ldp x29, x30, [sp], #16`
const PUSH_LINK: u32 = 0xA9BF_7BFD;
const POP_LINK: u32 = 0xA8C1_7BFD;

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
        self.a.word(PUSH_LINK);
        self.a.add(FP, SP, 0);
    }

    fn transfer_saved(&mut self, loads: bool) {
        let saved = SmallVec::<[Register; 16]>::from_iter(self.frame.saved.iter());
        self.a.transfer_all(loads, &saved, at(FP, 0));
    }

    pub fn complete_prologue(&mut self) {
        if !self.frame.links_at_entry {
            self.link();
        }
        let mut room = self.frame.size;
        if room >= PAGE_SIZE {
            self.a.integer(SCRATCH, (room / PAGE_SIZE).into());
            let again = self.a.label_here();
            self.a.add(SP, SP, -i64::from(PAGE_SIZE));
            self.a.load(ZERO, at(SP, 0));
            self.a.add(SCRATCH, SCRATCH, -1);
            self.a.jump_if_any(SCRATCH, true, again);
            room %= PAGE_SIZE;
        }
        if room > 0 {
            self.a.add(SP, SP, -i64::from(room));
        }
        self.transfer_saved(false);
        self.clear_slots();
        // Only a call of managed code can deepen the stack without bound.
        if self.code.calls_managed_code {
            self.check_stack(Site::default(), None, Default::default());
        }
    }

    /// Clears the references that the collector might otherwise read before they have been written.
    fn clear_slots(&mut self) {
        for &slot in &self.mapper.slots.cleared {
            let (Some(start), data) = (self.frame.slots[slot.index()], &self.mapper.slot_data[slot.index()]) else {
                continue;
            };
            if data.tracked.len() <= MOST_CLEARED_SINGLY {
                for &(offset, _) in &data.tracked {
                    self.a.store(self.in_frame(start + offset as i32), ZERO);
                }
                continue;
            }
            self.a.add(SCRATCH, FP, (start - 8).into());
            self.a.integer(SECOND_SCRATCH, (data.size / 8).into());
            let again = self.a.label_here();
            self.a.store(Memory { base: SCRATCH, index: Some((SECOND_SCRATCH, 3)), displacement: 0 }, ZERO);
            self.a.add(SECOND_SCRATCH, SECOND_SCRATCH, -1);
            self.a.jump_if_any(SECOND_SCRATCH, true, again);
        }
    }

    pub fn leave(&mut self) {
        self.epilogue();
        self.a.word(RET);
    }

    /// It pops the function's stack arguments too.
    fn epilogue(&mut self) {
        let is_complete = self.frame.is_complete[self.block];
        if is_complete && self.frame.size > 0 {
            self.transfer_saved(true);
            self.a.add(SP, FP, 0);
        }
        if is_complete || self.frame.links_at_entry {
            self.a.word(POP_LINK);
        }
        if self.code.function.stack_size > 0 {
            self.a.add(SP, SP, self.code.function.stack_size.into());
        }
    }

    /// The callee pops its own stack arguments, so they must end where this function's did.
    pub fn tail_call(&mut self, callee: Callee, stack_size: u32) {
        if stack_size == 0 {
            self.epilogue();
            return self.transfer(callee, false);
        }
        self.transfer_saved(true);
        let new_top = SPARE;
        self.a.add(new_top, FP, i64::from(LINK_SIZE + self.code.function.stack_size) - i64::from(stack_size));
        self.a.transfer_all(true, &[LR, FP], at(FP, LINK_SIZE as i32));
        // They move up the stack, perhaps over themselves.
        for offset in (0..stack_size as i32).step_by(16).rev() {
            self.a.transfer(Transfer::of_vector(16, true), VECTOR_SCRATCH, at(SP, offset));
            self.a.transfer(Transfer::of_vector(16, false), VECTOR_SCRATCH, at(new_top, offset));
        }
        self.a.add(SP, new_top, 0);
        self.transfer(callee, false);
    }
}
