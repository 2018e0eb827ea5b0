//! The loop that runs instructions. [`crate::frame`] says what its unsafe methods need.

#![allow(unsafe_op_in_unsafe_fn)]

use std::convert::Infallible;
use std::sync::atomic::Ordering::{Acquire, Release};

use claret_abi::object::{HEADER_SIZE, MAX_INLINE_ALLOCATION, NULL_GUARD_SIZE};
use claret_abi::{Auxiliary, MethodTable};
use claret_ir::{CacheKind, Helper, Symbol, evaluate};
use claret_vm::runtime;

use crate::bytecode::{Instr, Reg};
use crate::frame::{Frame, Stop, copy_vector, load, store};
use crate::{AtLoop, Event};

impl Frame<'_> {
    /// Runs the method from its start. It stops with [`Stop::Caught`] only if it has no use for the exception.
    #[inline(always)]
    pub unsafe fn run(&self) -> Stop {
        let mut start = 0;
        loop {
            let Err(stop) = self.run_from(start);
            if let Stop::Caught(site) = stop
                && let Some(landing) = self.code.map.landing(&self.code.map.sites[site as usize])
            {
                self.report(|| Event::Exception);
                start = landing.offset;
            } else {
                return stop;
            }
        }
    }

    #[inline(never)]
    unsafe fn run_from(&self, start: u32) -> Result<Infallible, Stop> {
        let (slots, first) = (self.slots, self.code.instrs.as_ptr());
        let mut next = first.add(start as usize);
        /// The address of an access, once it is known not to be null.
        macro_rules! at {
            ($ty:ty, $base:expr, $offset:expr) => {{
                let base = slots.get($base);
                if base < NULL_GUARD_SIZE {
                    return Err(self.throw(Helper::ThrowNullReference, next));
                }
                (base as usize).wrapping_add_signed($offset as isize) as *mut $ty
            }};
        }
        loop {
            let instr = &*next;
            next = next.add(1);
            match *instr {
                Instr::Move(to, from) => slots.set(to, slots.get(from)),
                Instr::MoveVector(size, to, from) => copy_vector(slots.vector(from), slots.vector(to), size.into()),
                Instr::FrameAddress(to, offset) => slots.set(to, slots.0 as u64 + u64::from(offset)),
                Instr::Symbol(to, symbol) => slots.set(to, self.symbol(Symbol(symbol))? as u64),
                Instr::Add(to, a, b) => slots.set(to, slots.get(a).wrapping_add(slots.get(b))),
                Instr::Sub(to, a, b) => slots.set(to, slots.get(a).wrapping_sub(slots.get(b))),
                Instr::Mul(to, a, b) => slots.set(to, slots.get(a).wrapping_mul(slots.get(b))),
                Instr::And(to, a, b) => slots.set(to, slots.get(a) & slots.get(b)),
                Instr::Or(to, a, b) => slots.set(to, slots.get(a) | slots.get(b)),
                Instr::Xor(to, a, b) => slots.set(to, slots.get(a) ^ slots.get(b)),
                Instr::SignExtend(to, a) => slots.set(to, slots.get(a) as i32 as u64),
                Instr::ZeroExtend(to, a) => slots.set(to, (slots.get(a) as u32).into()),
                Instr::Compare(test, to, a, b) => slots.set(to, test.holds(slots.get(a), slots.get(b)).into()),
                Instr::Unary(op, from, ty, to, a) => {
                    slots
                        .set(to, evaluate::unary(op, from, ty, slots.typed(a, from)).expect("it is well typed") as u64);
                }
                Instr::Binary(op, ty, to, a, b) => {
                    let result = evaluate::binary(op, ty, slots.typed(a, ty), slots.typed(b, ty));
                    slots.set(to, result.expect("checks precede a division") as u64);
                }
                Instr::CompareFloats(cond, ty, to, a, b) => {
                    slots.set(to, evaluate::compare(cond, ty, slots.typed(a, ty), slots.typed(b, ty)).into());
                }
                Instr::LoadI8(to, base, offset) => slots.set(to, load(at!(i8, base, offset)) as u64),
                Instr::LoadU8(to, base, offset) => slots.set(to, load(at!(u8, base, offset)).into()),
                Instr::LoadI16(to, base, offset) => slots.set(to, load(at!(i16, base, offset)) as u64),
                Instr::LoadU16(to, base, offset) => slots.set(to, load(at!(u16, base, offset)).into()),
                Instr::Load32(to, base, offset) => slots.set(to, load(at!(u32, base, offset)).into()),
                Instr::Load64(to, base, offset) => slots.set(to, load(at!(u64, base, offset))),
                Instr::LoadVector(size, to, base, offset) => {
                    copy_vector(at!(u128, base, offset), slots.vector(to), size.into())
                }
                Instr::Store8(base, offset, value) => store(at!(u8, base, offset), slots.get(value) as u8),
                Instr::Store16(base, offset, value) => store(at!(u16, base, offset), slots.get(value) as u16),
                Instr::Store32(base, offset, value) => store(at!(u32, base, offset), slots.get(value) as u32),
                Instr::Store64(base, offset, value) => store(at!(u64, base, offset), slots.get(value)),
                Instr::StoreVector(size, base, offset, value) => {
                    copy_vector(slots.vector(value), at!(u128, base, offset), size.into())
                }
                Instr::StoreWithBarrier(base, offset, value) => {
                    let address = at!(u64, base, offset);
                    store(address, slots.get(value));
                    runtime().heap.mark_card(address as usize);
                }
                Instr::Copy(to, from, size) => {
                    (slots.get(from) as *const u8).copy_to(slots.get(to) as _, size as usize)
                }
                Instr::CopyWithBarrier(to, from, size) => {
                    claret_vm::move_with_barrier(slots.get(to) as usize, slots.get(from) as usize, size as usize);
                }
                Instr::Zero(to, size) => (slots.get(to) as *mut u8).write_bytes(0, size as usize),
                Instr::NullCheck(address) => _ = at!(u8, address, 0),
                Instr::ThrowIf(test, helper, a, b) => {
                    if test.holds(slots.get(a), slots.get(b)) {
                        return Err(self.throw(helper, next));
                    }
                }
                Instr::InitializeType(symbol) => {
                    let table = self.symbol(Symbol(symbol))?;
                    let flags = table.wrapping_add_signed(MethodTable::AUXILIARY_FLAGS_OFFSET as isize);
                    if load(flags as *const u32) & Auxiliary::INITIALIZED == 0 {
                        self.call_helper(Helper::InitializeType, table as u64, next)?;
                    }
                }
                Instr::Call(call) => self.call(self.code.calls.get_unchecked(call as usize))?,
                Instr::TailCall(call) => return Err(Stop::TailCall(call)),
                Instr::New(to, table, size) => slots.set(to, self.allocate(slots.get(table), size as usize, next)?),
                Instr::Rare(index) => self.rare(&self.code.rare[index as usize], next)?,
                Instr::Jump(target) => next = first.add(target as usize),
                Instr::JumpIf(test, a, b, target) => {
                    if test.holds(slots.get(a), slots.get(b)) {
                        // Predicting this branch is worth more than a conditional move.
                        std::hint::black_box(());
                        next = first.add(target as usize);
                    }
                }
                Instr::Switch(index, count) => next = next.add((slots.get(index) as u32).min(count - 1) as usize),
                Instr::Return(results) => return Err(Stop::Return(results)),
                Instr::Unreachable => unreachable!("a call that never returns has returned"),
                Instr::Poll(il_offset) => self.cx.poll_in(&self.code.map, il_offset),
                Instr::Count(index) => {
                    self.routine.counters.get_unchecked(index as usize).increment();
                    self.report(|| Event::Block(self.code.counted[index as usize]));
                }
                Instr::Cache(index, to, operand, otherwise) => {
                    slots.set(to, self.consult(index.into(), operand).unwrap_or(slots.get(otherwise)));
                }
                Instr::Loop(counter) => {
                    self.routine.counters.get_unchecked(counter as usize).increment();
                    self.turns.set(self.turns.get().wrapping_add(1));
                    if self.turns.get() >= self.next_review.get() {
                        self.review_loop(counter)?;
                    }
                    self.report(|| Event::Block(self.code.counted[counter as usize]));
                }
            }
        }
    }

    #[inline(always)]
    pub unsafe fn symbol(&self, symbol: Symbol) -> Result<usize, Stop> {
        match self.routine.symbols.get_unchecked(symbol.index()).load(Acquire) {
            0 => self.resolve(symbol),
            address => Ok(address),
        }
    }

    /// Compiled code would have failed to link, before any of its handlers could apply.
    #[cold]
    fn resolve(&self, symbol: Symbol) -> Result<usize, Stop> {
        let address = claret_sys::keeping_errno(|| self.host().resolve(self.cx, symbol)).map_err(Stop::Throw)?;
        self.routine.symbols[symbol.index()].store(address, Release);
        Ok(address)
    }

    /// Asks the host, once in each of its periods, what is to become of the frame.
    #[inline(never)]
    fn review_loop(&self, counter: u32) -> Result<(), Stop> {
        let (turns, period) = (self.turns.get(), self.host().loop_period());
        self.next_review.set((turns | (period - 1)).wrapping_add(1));
        if turns & (period - 1) != 0 || self.is_recorded.get() {
            return Ok(());
        }
        match claret_sys::keeping_errno(|| self.host().at_loop(self.cx, self.code.counted[counter as usize], turns)) {
            AtLoop::Stay => {}
            AtLoop::Record => self.is_recorded.set(true),
            AtLoop::Enter(address) => return Err(Stop::Enter(address)),
        }
        Ok(())
    }

    #[inline(always)]
    unsafe fn consult(&self, index: usize, operand: Reg) -> Option<u64> {
        let (kind, bits) = (self.code.caches.get_unchecked(index).kind, self.slots.get(operand));
        let key = match kind {
            CacheKind::Cast if bits == 0 => return Some(0),
            CacheKind::Call | CacheKind::Cast => load(bits as *const usize),
            CacheKind::Delegate => bits as usize,
        };
        let known = if self.is_recorded.get() { None } else { self.routine.caches.get_unchecked(index).recall(key) };
        let answer = known.or_else(|| self.look_up(index, key))? as u64;
        Some(if kind == CacheKind::Cast { bits & answer } else { answer })
    }

    #[inline(never)]
    fn look_up(&self, index: usize, key: usize) -> Option<usize> {
        let site = self.code.caches[index];
        let find = || claret_sys::keeping_errno(|| self.host().answer(site, key));
        let mut answer = self.routine.caches[index].look_up(key, find);
        if self.is_recorded.get() {
            // A recording follows the call, so it must know where that goes.
            answer = answer.or_else(find);
            self.record(Event::Key(site.il_offset, key));
        }
        answer
    }

    #[inline(always)]
    unsafe fn allocate(&self, table: u64, size: usize, next: *const Instr) -> Result<u64, Stop> {
        let buffer = &self.cx.context.buffer;
        let header = buffer.cursor.get();
        if size > MAX_INLINE_ALLOCATION || header + size > buffer.limit.get() {
            return self.call_helper(Helper::NewObject, table, next);
        }
        buffer.cursor.set(header + size);
        ((header + HEADER_SIZE) as *mut u64).write(table);
        Ok((header + HEADER_SIZE) as u64)
    }
}
