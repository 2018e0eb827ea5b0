//! General code, quick or from an image, that serves a method which has been profiled and is waiting for better.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::state::GeneralStage;

#[derive(Clone, Copy)]
pub struct GeneralCode {
    /// Of its preamble, which counts its calls.
    pub address: usize,
    /// The low half has the calls that are left before it tells the runtime.
    pub calls: &'static AtomicUsize,
    /// The turns that are left before a frame leaves for the interpreter.
    pub turns: &'static AtomicUsize,
}

impl GeneralCode {
    pub const CALLS: u32 = 2048;

    pub fn renew(self) {
        let _ = self.calls.fetch_update(Relaxed, Relaxed, |word| Some(word >> 32 << 32 | Self::CALLS as usize));
        self.turns.store(GeneralStage::TURNS, Relaxed);
    }
}
