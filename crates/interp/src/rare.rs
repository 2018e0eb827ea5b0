//! Runs the rarer instructions. [`crate::frame`] says what its unsafe methods need.

#![allow(unsafe_op_in_unsafe_fn)]

use std::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64, Ordering::*, fence};

use claret_ir::{Atomic, Cond, Helper, Mem, Ty, evaluate};
use claret_vm::runtime;

use crate::bytecode::{Instr, Rare, Test};
use crate::frame::{Frame, Stop, copy_register, copy_vector};
use crate::vectors;

impl Frame<'_> {
    #[inline(never)]
    pub unsafe fn rare(&self, rare: &Rare, next: *const Instr) -> Result<(), Stop> {
        let slots = self.slots;
        match *rare {
            Rare::Checked(op, ty, [to, a, b]) => {
                match evaluate::checked(op, ty, slots.typed(a, ty), slots.typed(b, ty)) {
                    Some(result) => slots.set(to, result as u64),
                    None => return Err(self.throw(Helper::ThrowOverflow, next)),
                }
            }
            Rare::Select(condition_type, ty, [to, condition, a, b]) => {
                let chosen = if Test::new(Cond::Ne, condition_type).holds(slots.get(condition), 0) { a } else { b };
                if ty.is_vector() {
                    copy_vector(slots.vector(chosen), slots.vector(to), ty.size());
                } else {
                    slots.set(to, slots.get(chosen));
                }
            }
            Rare::Atomic(op, mem, [to, address, value, expected]) => {
                slots.set(to, atomic(op, mem, slots.get(address) as usize, slots.get(value), slots.get(expected)));
            }
            Rare::Vector(op, lanes, [to, operands @ ..]) => {
                let (types, result) = op.signature(lanes, Ty::V128);
                let read = |index: usize| match types.get(index) {
                    Some(Ty::V128) => slots.vector(operands[index]).read_unaligned(),
                    _ => slots.get(operands[index]).into(),
                };
                let bits = vectors::apply(op, lanes, [read(0), read(1), read(2)]);
                copy_register((&raw const bits).cast(), slots.vector(to).cast(), result == Ty::V128);
            }
            Rare::MultiplyAdd(ty, [to, operands @ ..]) => {
                let [a, b, c] = operands.map(|reg| slots.get(reg));
                slots.set(
                    to,
                    match ty {
                        Ty::F32 => f32::from_bits(a as u32)
                            .mul_add(f32::from_bits(b as u32), f32::from_bits(c as u32))
                            .to_bits()
                            .into(),
                        _ => f64::from_bits(a).mul_add(f64::from_bits(b), f64::from_bits(c)).to_bits(),
                    },
                );
            }
            Rare::Compiled(ref operation, ref entry, registers) => {
                if entry.load(Acquire) == 0 {
                    let compiled = claret_sys::keeping_errno(|| self.host().compile(operation));
                    entry.store(
                        compiled.unwrap_or_else(|_| self.cx.fail("There is no memory for compiled code.")),
                        Release,
                    );
                }
                type Register = *mut u128;
                let code: extern "C" fn(Register, Register, Register, Register, Register) =
                    std::mem::transmute(entry.load(Acquire));
                let [to, a, b, c, d] = registers.map(|reg| slots.vector(reg));
                code(to, a, b, c, d);
            }
            Rare::StackAllocate(to, size) => {
                slots.set(to, self.cx.push_cleared_on_side_stack(slots.get(size) as usize) as u64)
            }
            Rare::Fence(claret_ir::Ordering::Acquire) => fence(Acquire),
            Rare::Fence(_) => fence(SeqCst),
        }
        Ok(())
    }
}

/// Returns the old value.
///
/// # Safety
/// `address` must be valid for `mem`.
unsafe fn atomic(op: Atomic, mem: Mem, address: usize, value: u64, expected: u64) -> u64 {
    macro_rules! on {
        ($atomic:ty) => {{
            // SAFETY: the caller's promise.
            let cell = unsafe { &*(address as *const $atomic) };
            u64::from(match op {
                Atomic::Exchange => cell.swap(value as _, SeqCst),
                Atomic::Add => cell.fetch_add(value as _, SeqCst),
                Atomic::CompareExchange => {
                    cell.compare_exchange(expected as _, value as _, SeqCst, SeqCst).unwrap_or_else(|old| old)
                }
            })
        }};
    }
    let old = match mem {
        Mem::I8 => on!(AtomicU8) as i8 as u64,
        Mem::I16 => on!(AtomicU16) as i16 as u64,
        Mem::U8 => on!(AtomicU8),
        Mem::U16 => on!(AtomicU16),
        Mem::I32 => on!(AtomicU32),
        _ => on!(AtomicU64),
    };
    if mem == Mem::Ref {
        runtime().heap.mark_card(address);
    }
    old
}
