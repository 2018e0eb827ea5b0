//! Changing machine code: to make it position-independent for an image, or to bind it to addresses of this process.

#[cfg_attr(target_arch = "aarch64", path = "machine/arm64.rs")]
#[cfg_attr(target_arch = "x86_64", path = "machine/x86.rs")]
mod target;

pub(crate) use target::{MOST_CODE, preamble, relocate, shared_preamble};
pub use target::{PREAMBLE_SIZE, can_relocate};
use target::{STUB_SIZE, TRAP, VENEER_SIZE, jump, lazy_jump};

use crate::{Data, Word};

/// The first stub leads to the runtime.
pub(crate) fn stub_offset(slot: usize) -> usize {
    STUB_SIZE * (1 + slot)
}

pub(crate) fn stubs(data: Data, count: u32, code: &mut Vec<u8>) {
    code.extend(jump(0, data.offset(Word::Runtime)));
    for slot in 0..count {
        let stub = if slot < data.lazy_slots() { lazy_jump } else { jump };
        code.extend(stub(stub_offset(slot as usize), data.offset(Word::Slot(slot))));
    }
}

pub(crate) fn align(code: &mut Vec<u8>) {
    code.resize(code.len().next_multiple_of(16), TRAP);
}

/// What one call or one symbol in some code stands for.
#[derive(Clone, Copy)]
pub struct Binding {
    pub offset: u32,
    pub is_call: bool,
    pub value: usize,
}

/// Binds code, fresh from the compiler or from an image, that is to run at an address of its own.
#[derive(Default)]
pub struct Linker {
    pub bindings: Vec<Binding>,
    /// The word in which a preamble counts the calls down, and where it goes when they have run out.
    pub counter: Option<(usize, usize)>,
    /// Calls of this address go to the code's own start.
    pub itself: Option<usize>,
}

impl Linker {
    /// In order, the targets that may be too far for a call. Each has room for a veneer after the code.
    fn far_targets(&self) -> Vec<usize> {
        if VENEER_SIZE == 0 {
            return Vec::new();
        }
        let calls = self.bindings.iter().filter(|binding| binding.is_call).map(|binding| binding.value);
        let mut targets = Vec::from_iter(calls.chain(self.counter.map(|(_, runtime)| runtime)));
        targets.sort_unstable();
        targets.dedup();
        targets
    }

    fn body(&self) -> usize {
        if self.counter.is_some() { PREAMBLE_SIZE } else { 0 }
    }

    /// The code, with room for all that [`Linker::link`] adds.
    pub fn with_room(&self, mut code: Vec<u8>) -> Vec<u8> {
        code.splice(..0, std::iter::repeat_n(TRAP, self.body()));
        code.resize(code.len() + VENEER_SIZE * self.far_targets().len(), TRAP);
        code
    }

    /// `code` is what [`Linker::with_room`] gave, and will be at `start`.
    pub fn link(&self, code: &mut [u8], start: usize) {
        let far = self.far_targets();
        let veneers = code.len() - VENEER_SIZE * far.len();
        let veneer = |target: usize| veneers + VENEER_SIZE * far.partition_point(|&other| other < target);
        if let Some((word, runtime)) = self.counter {
            target::link_preamble(code, start, word, runtime, veneer(runtime));
        }
        for &Binding { offset, is_call, value } in &self.bindings {
            let at = self.body() + offset as usize;
            if is_call {
                let callee = if Some(value) == self.itself { start } else { value };
                target::link_call(code, start, at, callee, veneer(value));
            } else {
                target::link_value(code, at, value);
            }
        }
    }
}
