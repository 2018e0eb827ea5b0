//! The words by which general code counts down to its next stage.
//!
//! The code decrements the low half of its word of calls, without a lock, and enters the runtime when that runs out. The
//! high half is the runtime's: the stage, and the slot, if any, through which the method's own image calls it directly.
//! Its loops count down its word of turns, and then exit to the interpreter.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use claret_engine::{GeneralCode, GeneralStage};
use claret_image::PREAMBLE_SIZE;
use claret_types::Method;
use claret_vm::Thread;

use crate::view::Run;

const STAGE_SHIFT: u32 = 32;
const SLOT_SHIFT: u32 = 36;

#[derive(Clone, Copy)]
pub struct Counters {
    pub calls: &'static AtomicUsize,
    pub turns: &'static AtomicUsize,
}

impl Counters {
    pub fn of([calls, turns]: &'static [AtomicUsize; 2]) -> Counters {
        Counters { calls, turns }
    }
    /// Threads that link the method together start it once.
    pub fn start(self) {
        let calls = GeneralStage::FIRST.calls().expect("the first stage has an end");
        let _ = self.calls.compare_exchange(0, calls as usize, Relaxed, Relaxed);
        self.renew_turns();
    }

    pub fn renew_turns(self) {
        self.turns.store(GeneralStage::TURNS, Relaxed);
    }

    pub fn stage(self) -> GeneralStage {
        GeneralStage((self.calls.load(Relaxed) >> STAGE_SHIFT & 15) as u8)
    }

    /// Another thread may be setting the slot, so that is kept as it is at this moment.
    pub fn begin(self, stage: GeneralStage, calls: u32) {
        let low = usize::from(stage.0) << STAGE_SHIFT | calls as usize;
        let _ = self.calls.fetch_update(Relaxed, Relaxed, |word| Some(word >> SLOT_SHIFT << SLOT_SHIFT | low));
    }

    /// The method's calls have run out. Returns whether it stays in its general code, whose body is at that address.
    pub fn end_stage(self, run: Run, cx: &Thread, method: Method, body: usize) -> bool {
        let address = body - PREAMBLE_SIZE;
        let is_general = || claret_vm::current_code(method) == Some(address);
        if is_general() && self.stage() == GeneralStage::OVER {
            self.begin(GeneralStage::OVER, GeneralCode::CALLS);
            run.tiers.ran_general_code(cx, method);
        } else if is_general() {
            let is_profile_wanted = cx.interpreted_caller().is_some_and(|caller| run.tiers.wants_profiles(caller));
            let next = self.stage().next(is_profile_wanted);
            // What follows may call this very method. If it fails, the method stays as it is.
            self.begin(next, next.calls().unwrap_or(i32::MAX as u32));
            let has_moved = run.tiers.leave_for_saved_code(cx, method, run.sharing);
            if !has_moved && next == GeneralStage::OVER {
                self.renew_turns();
                run.tiers.leave_to_be_profiled(
                    cx,
                    method,
                    GeneralCode { address, calls: self.calls, turns: self.turns },
                );
            }
        }
        if is_general() {
            return true;
        }
        // Whoever still has this address comes here again.
        self.begin(GeneralStage::OVER, 0);
        false
    }

    /// Notes that a slot is about to hold the method's code, which saves two jumps on each call.
    pub fn set_slot(self, slot: u32) {
        self.calls.fetch_or((slot as usize + 1) << SLOT_SHIFT, Relaxed);
    }

    pub fn slot(self) -> Option<u32> {
        (self.calls.load(Relaxed) >> SLOT_SHIFT).checked_sub(1).map(|slot| slot as u32)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_new_stage_keeps_a_slot_that_was_set_meanwhile() {
        let word = || &*Box::leak(Box::new(AtomicUsize::new(0)));
        let counters = Counters { calls: word(), turns: word() };
        counters.start();
        let next = counters.stage().next(false);
        counters.set_slot(7);
        counters.begin(next, 32);
        assert_eq!((counters.stage(), counters.slot()), (next, Some(7)));
        assert_eq!(counters.calls.load(Relaxed) as u32, 32);
    }
}
