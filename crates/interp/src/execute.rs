//! Runs bytecode. It is as trusting as compiled code: memory is safe if the program is.

use std::cell::Cell;
use std::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64, Ordering::*, fence};

use claret_abi::Places;
use claret_abi::object::{HEADER_SIZE, NULL_GUARD_SIZE};
use claret_abi::{Auxiliary, MethodTable};
use claret_ir::{Atomic, CacheKind, Callee, Cond, Helper, Mem, Symbol, Ty, evaluate};
use claret_vm::{Caller, Outcome, Outgoing, Registers, Thread, helper_entry, runtime};

use crate::bytecode::{CONSTANTS, Call, Code, FRAME, Instr, LoopHeader, Rare, Reg, THREAD, Test, Transfer};
use crate::{AtLoop, Event, Host, vectors};

/// Why the straight run of instructions stopped.
enum Stop {
    /// An exception reached this site, and is in the thread's context.
    Caught(u32),
    Done(Outcome),
}

struct Frame<'a> {
    code: &'static Code,
    cx: &'a Thread,
    host: &'a dyn Host,
    base: *mut u8,
    turns: Cell<u32>,
    is_recorded: Cell<bool>,
}

impl Code {
    /// Takes its arguments from the registers, and leaves its results there.
    pub fn run(&'static self, cx: &Thread, host: &dyn Host, registers: &mut Registers, is_recorded: bool) -> Outcome {
        cx.poll_in(&self.map, 0);
        let top = cx.context.side_stack_top.get();
        let base = cx.push_on_side_stack(self.frame_size as usize) as *mut u8;
        let frame = Frame { code: self, cx, host, base, turns: Cell::new(0), is_recorded: is_recorded.into() };
        // SAFETY: the frame has the size that the bytecode was made for, and the caller passed its parameters.
        let outcome = unsafe {
            frame.set(FRAME, frame.base as u64);
            frame.set(THREAD, &raw const cx.context as u64);
            self.constants
                .as_ptr()
                .copy_to_nonoverlapping(frame.base.add(CONSTANTS as usize).cast(), self.constants.len());
            for parameter in &self.parameters {
                frame.take(parameter, registers.incoming(parameter.place));
            }
            registers.pop_on_return(self.stack_size as usize);
            frame.run(registers)
        };
        cx.context.side_stack_top.set(top);
        frame.report(|| if matches!(outcome, Outcome::Return) { Event::End } else { Event::Exception });
        if frame.turns.get() > 0 {
            host.looped(frame.turns.get());
        }
        outcome
    }
}

impl Frame<'_> {
    #[inline(always)]
    fn report(&self, event: impl FnOnce() -> Event) {
        if self.is_recorded.get() {
            self.record(event());
        }
    }

    #[cold]
    fn record(&self, event: Event) {
        self.is_recorded.set(claret_sys::keeping_errno(|| self.host.record(event)));
    }
}

/// Every method is unsafe in the same way: registers must lie within the frame, and the addresses in them
/// must be what the IR says they are.
#[allow(unsafe_op_in_unsafe_fn)]
impl Frame<'_> {
    #[inline(always)]
    unsafe fn get(&self, reg: Reg) -> u64 {
        self.base.add(reg as usize).cast::<u64>().read()
    }

    #[inline(always)]
    unsafe fn set(&self, reg: Reg, bits: u64) {
        self.base.add(reg as usize).cast::<u64>().write(bits);
    }

    #[inline(always)]
    unsafe fn vector(&self, reg: Reg) -> *mut u128 {
        self.base.add(reg as usize).cast()
    }

    /// A scalar as constant folding takes it.
    unsafe fn typed(&self, reg: Reg, ty: Ty) -> i64 {
        match ty {
            Ty::I32 => (self.get(reg) as i32).into(),
            Ty::F32 => (self.get(reg) as u32).into(),
            _ => self.get(reg) as i64,
        }
    }

    #[inline(always)]
    unsafe fn at<T>(&self, base: Reg, offset: i32) -> *mut T {
        (self.get(base) as usize).wrapping_add_signed(offset as isize) as *mut T
    }

    /// Volatile, so that an access is neither split nor moved; the processor then gives .NET's ordering.
    #[inline(always)]
    unsafe fn load<T: Copy>(&self, base: Reg, offset: i32) -> T {
        self.at::<Unaligned<T>>(base, offset).read_volatile().0
    }

    #[inline(always)]
    unsafe fn store<T>(&self, base: Reg, offset: i32, value: T) {
        self.at::<Unaligned<T>>(base, offset).write_volatile(Unaligned(value));
    }

    #[inline(always)]
    unsafe fn take(&self, transfer: &Transfer, from: *const u8) {
        copy_register(from, self.base.add(transfer.reg as usize), transfer.is_vector);
    }

    #[inline(always)]
    unsafe fn give(&self, transfer: &Transfer, to: *mut u8) {
        copy_register(self.base.add(transfer.reg as usize), to, transfer.is_vector);
    }

    unsafe fn run(&self, registers: &mut Registers) -> Outcome {
        let mut start = 0;
        loop {
            let Err(stop) = self.run_from(start, registers);
            match stop {
                Stop::Done(outcome) => return outcome,
                Stop::Caught(site) => match self.code.map.sites[site as usize].landing {
                    Some(landing) => {
                        self.report(|| Event::Exception);
                        start = landing.offset;
                    }
                    None => return Outcome::Unwind,
                },
            }
        }
    }

    #[inline(always)]
    unsafe fn run_from(&self, start: u32, registers: &mut Registers) -> Result<std::convert::Infallible, Stop> {
        let code = self.code;
        let at = |target: u32| code.instrs.as_ptr().add(target as usize);
        let mut next = at(start);
        loop {
            let instr = &*next;
            next = next.add(1);
            match *instr {
                Instr::Move(to, from) => self.set(to, self.get(from)),
                Instr::MoveVector(size, to, from) => copy_vector(self.vector(from), self.vector(to), size.into()),
                Instr::FrameAddress(to, offset) => self.set(to, self.base as u64 + u64::from(offset)),
                Instr::Symbol(to, symbol) => self.set(to, self.symbol(Symbol(symbol))? as u64),

                Instr::Add(to, a, b) => self.set(to, self.get(a).wrapping_add(self.get(b))),
                Instr::Sub(to, a, b) => self.set(to, self.get(a).wrapping_sub(self.get(b))),
                Instr::Mul(to, a, b) => self.set(to, self.get(a).wrapping_mul(self.get(b))),
                Instr::And(to, a, b) => self.set(to, self.get(a) & self.get(b)),
                Instr::Or(to, a, b) => self.set(to, self.get(a) | self.get(b)),
                Instr::Xor(to, a, b) => self.set(to, self.get(a) ^ self.get(b)),
                Instr::SignExtend(to, a) => self.set(to, self.get(a) as i32 as u64),
                Instr::ZeroExtend(to, a) => self.set(to, (self.get(a) as u32).into()),
                Instr::Compare(test, to, a, b) => self.set(to, test.holds(self.get(a), self.get(b)).into()),
                Instr::Unary(op, from, ty, to, a) => {
                    self.set(to, evaluate::unary(op, from, ty, self.typed(a, from)).expect("it is well typed") as u64);
                }
                Instr::Binary(op, ty, to, a, b) => {
                    let result = evaluate::binary(op, ty, self.typed(a, ty), self.typed(b, ty));
                    self.set(to, result.expect("checks precede a division") as u64);
                }
                Instr::CompareFloats(cond, ty, to, a, b) => {
                    self.set(to, evaluate::compare(cond, ty, self.typed(a, ty), self.typed(b, ty)).into());
                }

                Instr::LoadI8(to, base, offset) => self.set(to, self.load::<i8>(base, offset) as u64),
                Instr::LoadU8(to, base, offset) => self.set(to, self.load::<u8>(base, offset).into()),
                Instr::LoadI16(to, base, offset) => self.set(to, self.load::<i16>(base, offset) as u64),
                Instr::LoadU16(to, base, offset) => self.set(to, self.load::<u16>(base, offset).into()),
                Instr::Load32(to, base, offset) => self.set(to, self.load::<u32>(base, offset).into()),
                Instr::Load64(to, base, offset) => self.set(to, self.load(base, offset)),
                Instr::LoadVector(size, to, base, offset) => {
                    copy_vector(self.at(base, offset), self.vector(to), size.into())
                }
                Instr::Store8(base, offset, value) => self.store(base, offset, self.get(value) as u8),
                Instr::Store16(base, offset, value) => self.store(base, offset, self.get(value) as u16),
                Instr::Store32(base, offset, value) => self.store(base, offset, self.get(value) as u32),
                Instr::Store64(base, offset, value) => self.store(base, offset, self.get(value)),
                Instr::StoreVector(size, base, offset, value) => {
                    copy_vector(self.vector(value), self.at(base, offset), size.into())
                }
                Instr::StoreWithBarrier(base, offset, value) => {
                    self.store(base, offset, self.get(value));
                    runtime().heap.mark_card(self.at::<u8>(base, offset) as usize);
                }
                Instr::Copy(to, from, size) => self.at::<u8>(from, 0).copy_to(self.at(to, 0), size as usize),
                Instr::CopyWithBarrier(to, from, size) => {
                    claret_vm::move_with_barrier(self.get(to) as usize, self.get(from) as usize, size as usize);
                }
                Instr::Zero(to, size) => self.at::<u8>(to, 0).write_bytes(0, size as usize),

                Instr::NullCheck(address, site) if self.get(address) < NULL_GUARD_SIZE => self.throw_null(site)?,
                Instr::ThrowIf(test, a, b, call) if test.holds(self.get(a), self.get(b)) => self.call(call)?,
                Instr::InitializeType(table, call) if !self.is_initialized(table) => self.call(call)?,
                Instr::NullCheck(..) | Instr::ThrowIf(..) | Instr::InitializeType(..) => {}
                Instr::Call(call) => self.call(call)?,
                Instr::TailCall(call) => return Err(self.tail_call(&code.calls[call as usize], registers)?),
                Instr::New(size, call) => self.allocate(size as usize, call)?,
                Instr::Rare(index) => self.rare(&code.rare[index as usize])?,

                Instr::Jump(target) => next = at(target),
                Instr::JumpIf(test, a, b, target) => {
                    if test.holds(self.get(a), self.get(b)) {
                        // Predicting this branch is worth more than a conditional move.
                        std::hint::black_box(());
                        next = at(target);
                    }
                }
                Instr::Switch(index, count) => next = next.add((self.get(index) as u32).min(count - 1) as usize),
                Instr::Return(index) => {
                    code.returns[index as usize]
                        .iter()
                        .for_each(|result| self.give(result, registers.incoming(result.place)));
                    return Err(Stop::Done(Outcome::Return));
                }
                Instr::Unreachable => unreachable!("a call that never returns has returned"),
                Instr::Poll(il_offset) => self.cx.poll_in(&code.map, il_offset),

                Instr::Count(index) => {
                    let (il_offset, counter) = code.profile.counters.get_unchecked(index as usize);
                    counter.increment();
                    self.report(|| Event::Block(*il_offset));
                }
                Instr::Cache(index, to, operand, otherwise) => {
                    self.set(to, self.consult(index, operand).unwrap_or(self.get(otherwise)));
                }
                Instr::Loop(index) => {
                    let header = &code.loops[index as usize];
                    code.profile.counters[header.counter as usize].1.increment();
                    self.turns.set(self.turns.get().wrapping_add(1));
                    if self.turns.get() & (self.host.loop_period() - 1) == 0 && !self.is_recorded.get() {
                        self.leave_loop(header, registers)?;
                    }
                    self.report(|| Event::Block(header.il_offset));
                }
            }
        }
    }

    #[inline(always)]
    unsafe fn symbol(&self, symbol: Symbol) -> Result<usize, Stop> {
        match self.code.symbols.get_unchecked(symbol.index()).load(Acquire) {
            0 => self.resolve(symbol),
            address => Ok(address),
        }
    }

    /// Compiled code would have failed to link, before any of its handlers could apply.
    #[cold]
    fn resolve(&self, symbol: Symbol) -> Result<usize, Stop> {
        let address = claret_sys::keeping_errno(|| self.host.resolve(self.cx, symbol));
        let address = address.map_err(|thrown| Stop::Done(Outcome::Throw(thrown)))?;
        self.code.symbols[symbol.index()].store(address, Release);
        Ok(address)
    }

    unsafe fn is_initialized(&self, table: Reg) -> bool {
        self.load::<u32>(table, MethodTable::AUXILIARY_FLAGS_OFFSET) & Auxiliary::INITIALIZED != 0
    }

    #[cold]
    unsafe fn throw_null(&self, site: u32) -> Result<(), Stop> {
        self.make_call(&Call::thrower(Helper::ThrowNullReference, site))
    }

    #[inline(always)]
    unsafe fn call(&self, index: u32) -> Result<(), Stop> {
        self.make_call(self.code.calls.get_unchecked(index as usize))
    }

    #[inline(always)]
    unsafe fn callee(&self, call: &Call) -> Result<usize, Stop> {
        Ok(match call.callee {
            Callee::Direct(symbol) => self.symbol(symbol)?,
            Callee::Helper(helper) => helper_entry(helper),
            Callee::Indirect | Callee::Native => self.get(call.address) as usize,
        })
    }

    #[inline(always)]
    unsafe fn arguments(&self, call: &Call, outgoing: &mut Outgoing) {
        outgoing.reserve(call.stack_size as usize);
        call.arguments.iter().for_each(|argument| self.give(argument, outgoing.register(argument.place)));
    }

    #[inline(never)]
    unsafe fn make_call(&self, call: &Call) -> Result<(), Stop> {
        let (mut address, outgoing) = (self.callee(call)?, &mut Outgoing::default());
        if self.is_recorded.get() && matches!(call.callee, Callee::Direct(_) | Callee::Indirect) {
            let il_offset = self.code.map.sites[call.site as usize].il_offset;
            address = claret_sys::keeping_errno(|| self.host.recorded_callee(il_offset, address));
        }
        self.arguments(call, outgoing);
        call.stale.iter().for_each(|&reg| self.set(reg, 0));
        let map = &self.code.map;
        let caller = Caller::Interpreted { map, site: &map.sites[call.site as usize], base: self.base as usize };
        if call.callee == Callee::Native {
            outgoing.call_native(self.cx, address, caller);
        } else if !outgoing.call_from(self.cx, address, caller) {
            return Err(Stop::Caught(call.site));
        }
        call.results.iter().for_each(|result| self.take(result, outgoing.register(result.place)));
        Ok(())
    }

    /// Calls code that does the rest of this frame's work, and passes its results on.
    unsafe fn finish_with(&self, outgoing: &mut Outgoing, address: usize, registers: &mut Registers) -> Stop {
        if !outgoing.call_from(self.cx, address, Caller::Replaced) {
            return Stop::Done(Outcome::Unwind);
        }
        let mut places = Places::default();
        for place in self.code.result_types.iter().map(|&ty| (places.managed_result(ty), ty == Ty::V128)) {
            copy_register(outgoing.register(place.0), registers.incoming(place.0), place.1);
        }
        Stop::Done(Outcome::Return)
    }

    /// The caller's stack arguments are reused if they take the same room.
    #[inline(never)]
    unsafe fn tail_call(&self, call: &Call, registers: &mut Registers) -> Result<Stop, Stop> {
        let address = self.callee(call)?;
        if call.stack_size == self.code.stack_size {
            call.arguments.iter().for_each(|argument| self.give(argument, registers.incoming(argument.place)));
            return Ok(Stop::Done(Outcome::Jump(address)));
        }
        let outgoing = &mut Outgoing::default();
        self.arguments(call, outgoing);
        Ok(Stop::Done(outgoing.replace(self.cx, registers, address)))
    }

    #[inline(never)]
    unsafe fn leave_loop(&self, header: &LoopHeader, registers: &mut Registers) -> Result<(), Stop> {
        let step = claret_sys::keeping_errno(|| self.host.at_loop(self.cx, header.il_offset, self.turns.get()));
        let AtLoop::Enter(address) = step else {
            self.is_recorded.set(matches!(step, AtLoop::Record));
            return Ok(());
        };
        let variables =
            Vec::from_iter(self.code.variables.iter().map(|&(reg, offset)| self.get(reg) + u64::from(offset as u32)));
        // This frame stays for as long as the loop runs, and must keep nothing alive. The code clears the variables.
        for range in &self.code.scratch {
            self.base.add(range.start as usize).write_bytes(0, range.len());
        }
        let outgoing = &mut Outgoing::default();
        outgoing.register(Places::default().argument(Ty::I64)).cast::<*const u64>().write(variables.as_ptr());
        // So does the new frame, whose unused slots would keep whatever earlier calls left there.
        claret_vm::scrub_stack();
        Err(self.finish_with(outgoing, address, registers))
    }

    #[inline(never)]
    unsafe fn consult(&self, index: u16, operand: Reg) -> Option<u64> {
        let (cache, bits) = (&self.code.profile.caches[usize::from(index)], self.get(operand));
        let key = match cache.kind {
            CacheKind::Cast if bits == 0 => return Some(0),
            CacheKind::Call | CacheKind::Cast => self.load(operand, 0),
            CacheKind::Delegate => bits as usize,
        };
        let find = || claret_sys::keeping_errno(|| self.host.answer(cache, key));
        let mut answer = cache.look_up(key, find);
        if self.is_recorded.get() {
            // A recording follows the call, so it must know where that goes.
            answer = answer.or_else(find);
            self.record(Event::Key(cache.il_offset, key));
        }
        answer.map(|answer| if cache.kind == CacheKind::Cast { bits & answer as u64 } else { answer as u64 })
    }

    #[inline(always)]
    unsafe fn allocate(&self, size: usize, index: u32) -> Result<(), Stop> {
        let (call, buffer) = (&self.code.calls[index as usize], &self.cx.context.buffer);
        let header = buffer.cursor.get();
        if size > claret_abi::object::MAX_INLINE_ALLOCATION || header + size > buffer.limit.get() {
            return self.make_call(call);
        }
        buffer.cursor.set(header + size);
        ((header + HEADER_SIZE) as *mut u64).write(self.get(call.arguments[0].reg));
        self.set(call.results[0].reg, (header + HEADER_SIZE) as u64);
        Ok(())
    }

    #[inline(never)]
    unsafe fn rare(&self, rare: &Rare) -> Result<(), Stop> {
        match *rare {
            Rare::Checked(op, ty, [to, a, b], thrower) => {
                match evaluate::checked(op, ty, self.typed(a, ty), self.typed(b, ty)) {
                    Some(result) => self.set(to, result as u64),
                    None => self.call(thrower)?,
                }
            }
            Rare::Select(condition_type, ty, [to, condition, a, b]) => {
                let chosen = if Test::new(Cond::Ne, condition_type).holds(self.get(condition), 0) { a } else { b };
                if ty.is_vector() {
                    copy_vector(self.vector(chosen), self.vector(to), ty.size());
                } else {
                    self.set(to, self.get(chosen));
                }
            }
            Rare::Atomic(op, mem, [to, address, value, expected]) => {
                self.set(to, atomic(op, mem, self.get(address) as usize, self.get(value), self.get(expected)));
            }
            Rare::Vector(op, lanes, [to, operands @ ..]) => {
                let (types, result) = op.signature(lanes, Ty::V128);
                let read = |index: usize| match types.get(index) {
                    Some(Ty::V128) => self.vector(operands[index]).read_unaligned(),
                    _ => self.get(operands[index]).into(),
                };
                let bits = vectors::apply(op, lanes, [read(0), read(1), read(2)]);
                copy_register((&raw const bits).cast(), self.vector(to).cast(), result == Ty::V128);
            }
            Rare::MultiplyAdd(ty, [to, operands @ ..]) => {
                let [a, b, c] = operands.map(|reg| self.get(reg));
                self.set(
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
                    let compiled = claret_sys::keeping_errno(|| self.host.compile(operation));
                    entry.store(
                        compiled.unwrap_or_else(|_| self.cx.fail("There is no memory for compiled code.")),
                        Release,
                    );
                }
                type Register = *mut u128;
                let code: extern "C" fn(Register, Register, Register, Register, Register) =
                    std::mem::transmute(entry.load(Acquire));
                let [to, a, b, c, d] = registers.map(|reg| self.vector(reg));
                code(to, a, b, c, d);
            }
            Rare::StackAllocate(to, size) => self.set(to, self.cx.push_on_side_stack(self.get(size) as usize) as u64),
            Rare::Fence => fence(SeqCst),
        }
        Ok(())
    }
}

#[repr(C, packed)]
#[derive(Clone, Copy)]
struct Unaligned<T>(T);

/// # Safety
/// Both must have that many bytes, and be the same or apart.
#[inline(always)]
unsafe fn copy_vector(from: *const u128, to: *mut u128, size: u32) {
    for index in 0..size as usize / 16 {
        // SAFETY: the caller's promise.
        unsafe {
            to.add(index)
                .cast::<Unaligned<u128>>()
                .write_volatile(from.add(index).cast::<Unaligned<u128>>().read_volatile())
        };
    }
}

/// # Safety
/// Both must have room for a register of the kind.
#[inline(always)]
unsafe fn copy_register(from: *const u8, to: *mut u8, is_vector: bool) {
    // SAFETY: the caller's promise.
    unsafe {
        if is_vector {
            to.cast::<u128>().write_unaligned(from.cast::<u128>().read_unaligned());
        } else {
            to.cast::<u64>().write(from.cast::<u64>().read());
        }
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
