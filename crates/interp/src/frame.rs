//! A running method's registers. The interpreter is as trusting as compiled code: memory is safe if the program is.
//!
//! Every unsafe method of [`Slots`] and [`Frame`] is so in the same way: registers must lie within the frame, and the
//! addresses in them must be what the IR says they are.

#![allow(unsafe_op_in_unsafe_fn)]

use std::cell::Cell;

use claret_ir::Ty;
use claret_vm::{Thread, Thrown};

use crate::bytecode::{CONSTANTS, FRAME, Reg, Span, THREAD, Transfer};
use crate::{Code, Event, Host, Routine};

/// Why a frame has stopped running instructions.
pub enum Stop {
    /// With these results.
    Return(Span),
    /// An exception has reached this site, and is in the thread's context.
    Caught(u32),
    /// A new exception, for which none of its handlers is asked.
    Throw(Thrown),
    /// An index into its calls.
    TailCall(u32),
    /// This code is to take over at a loop.
    Enter(usize),
}

/// The address of a frame's memory.
#[derive(Clone, Copy)]
pub struct Slots(pub *mut u8);

pub struct Frame<'a> {
    pub routine: &'static Routine,
    pub code: &'static Code,
    pub cx: &'a Thread,
    pub slots: Slots,
    pub turns: Cell<u32>,
    /// The turn at which to think of its host again.
    pub next_review: Cell<u32>,
    pub is_recorded: Cell<bool>,
}

impl<'a> Frame<'a> {
    /// `memory` must have the code's frame size.
    #[inline(always)]
    pub unsafe fn new(routine: &'static Routine, cx: &'a Thread, memory: usize, is_recorded: bool) -> Frame<'a> {
        /// Up to this size, a loop is quicker than the C library.
        const SMALL: usize = 256;
        let (code, slots) = (&*routine.code, Slots(memory as *mut u8));
        slots.set(FRAME, memory as u64);
        slots.set(THREAD, &raw const cx.context as u64);
        let (mut next, end) = (slots.vector(CONSTANTS), slots.vector(code.frame_size));
        for &[low, high] in &code.constants {
            next.cast::<u64>().write_volatile(low);
            next.cast::<u64>().add(1).write_volatile(high);
            next = next.add(1);
        }
        // The collector scans all of it.
        if code.frame_size as usize > SMALL {
            next.write_bytes(0, end.offset_from_unsigned(next));
        } else {
            while next < end {
                next.write_volatile(0);
                next = next.add(1);
            }
        }
        Frame { routine, code, cx, slots, turns: 0.into(), next_review: 0.into(), is_recorded: is_recorded.into() }
    }

    pub fn host(&self) -> &'static dyn Host {
        *self.routine.host.wait()
    }

    #[inline(always)]
    pub fn report(&self, event: impl FnOnce() -> Event) {
        if self.is_recorded.get() {
            self.record(event());
        }
    }

    #[cold]
    pub fn record(&self, event: Event) {
        self.is_recorded.set(claret_sys::keeping_errno(|| self.host().record(event)));
    }
}

impl Slots {
    #[inline(always)]
    pub unsafe fn get(self, reg: Reg) -> u64 {
        self.0.add(reg as usize).cast::<u64>().read()
    }

    #[inline(always)]
    pub unsafe fn set(self, reg: Reg, bits: u64) {
        self.0.add(reg as usize).cast::<u64>().write(bits);
    }

    #[inline(always)]
    pub unsafe fn vector(self, reg: Reg) -> *mut u128 {
        self.0.add(reg as usize).cast()
    }

    /// A scalar as constant folding takes it.
    #[inline(always)]
    pub unsafe fn typed(self, reg: Reg, ty: Ty) -> i64 {
        match ty {
            Ty::I32 => (self.get(reg) as i32).into(),
            Ty::F32 => (self.get(reg) as u32).into(),
            _ => self.get(reg) as i64,
        }
    }

    #[inline(always)]
    pub unsafe fn take(self, transfer: Transfer, from: *const u8) {
        copy_register(from, self.0.add(transfer.reg as usize), transfer.is_vector());
    }

    #[inline(always)]
    pub unsafe fn give(self, transfer: Transfer, to: *mut u8) {
        copy_register(self.0.add(transfer.reg as usize), to, transfer.is_vector());
    }
}

#[repr(C, packed)]
#[derive(Clone, Copy)]
struct Unaligned<T>(T);

/// Volatile, so that an access is neither split nor moved. What it orders is left to the fences beside it.
#[inline(always)]
pub unsafe fn load<T: Copy>(address: *const T) -> T {
    address.cast::<Unaligned<T>>().read_volatile().0
}

#[inline(always)]
pub unsafe fn store<T>(address: *mut T, value: T) {
    address.cast::<Unaligned<T>>().write_volatile(Unaligned(value));
}

/// Both must have that many bytes, and be the same or apart.
#[inline(always)]
pub unsafe fn copy_vector(from: *const u128, to: *mut u128, size: u32) {
    for index in 0..size as usize / 16 {
        store(to.add(index), load(from.add(index)));
    }
}

/// Both must have room for a register of the kind.
#[inline(always)]
pub unsafe fn copy_register(from: *const u8, to: *mut u8, is_vector: bool) {
    to.cast::<u64>().write(from.cast::<u64>().read());
    if is_vector {
        std::hint::cold_path();
        to.cast::<u64>().add(1).write(from.cast::<u64>().add(1).read());
    }
}
