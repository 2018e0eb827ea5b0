//! When a method leaves its general code: for saved optimized code, or to be profiled and compiled.
//!
//! The code counts down the low half of its word of calls. The high half is the stage, and the slot, if any, through
//! which its own image calls it directly. Its loops count down its word of turns, and then exit to the interpreter.

use std::sync::atomic::Ordering::*;

use claret_image::{PREAMBLE_SIZE, Word};
use claret_vm::{self as vm, Thread, Throws};

use super::linked::Linked;

/// The calls in each stage. After the last, the method is profiled.
const STAGES: [usize; 5] = [8, 32, 128, 512, 1536];
const TURNS: usize = 1 << 15;
const STAGE_SHIFT: u32 = 32;
const SLOT_SHIFT: u32 = 36;

pub fn start_counting(image: &Linked, record: u32) {
    let _ = image.word(Word::Calls(record)).compare_exchange(0, STAGES[0], Relaxed, Relaxed);
    image.word(Word::Turns(record)).store(TURNS, Relaxed);
}

/// Notes that a slot is about to hold the record's code, which saves two jumps on each call.
pub fn call_directly(image: &Linked, record: u32, slot: u32, code: usize) -> usize {
    image.word(Word::Calls(record)).fetch_or((slot as usize + 1) << SLOT_SHIFT, Relaxed);
    code
}

/// Returns the address at which the call goes on.
pub fn count_ran_out(image: &'static Linked, cx: &Thread, record: u32) -> Throws<usize> {
    let ((method, body), word) = (image.method_and_body(record)?, image.word(Word::Calls(record)));
    let state = word.load(Relaxed);
    let (stage, slot) = ((state >> STAGE_SHIFT & 15) + 1, state >> SLOT_SHIFT);
    let count = |stage: usize, calls: usize| word.store(slot << SLOT_SHIFT | stage << STAGE_SHIFT | calls, Relaxed);
    let is_general = || vm::current_code(method) == Some(body - PREAMBLE_SIZE);
    if is_general() {
        // An interpreted caller is being profiled, and will want this method's profile to inline it.
        let next = STAGES.get(stage).filter(|_| !cx.is_called_by_interpreter());
        // What follows may call this very method. If it fails, the method stays as it is.
        count(stage.min(STAGES.len()), next.map_or(i32::MAX as usize, |&calls| calls));
        match image.saved.optimized(cx, method) {
            Some(code) => vm::replace(method, code, image.saved.sharing),
            None if next.is_none() => {
                image.word(Word::Turns(record)).store(TURNS, Relaxed);
                image.saved.tiers.profile(cx, method, Some(body));
            }
            None => {}
        }
        if is_general() {
            return Ok(body);
        }
    }
    // Whoever still has this address comes here again.
    count(STAGES.len(), 0);
    if let Some(slot) = slot.checked_sub(1) {
        image.word(Word::Slot(slot as u32)).store(vm::entry(method), Release);
    }
    Ok(vm::entry(method))
}
