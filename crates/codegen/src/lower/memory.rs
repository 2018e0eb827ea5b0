//! Accesses to memory, their null checks and their write barriers.

use claret_abi::ThreadContext;
use claret_abi::object::{CARD_DIRTY, CARD_SHIFT, NULL_GUARD_SIZE};
use claret_ir::{Atomic, Barrier, Effects, Helper, Inst, Mem, Op, Value};
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{self, AtomicRmwOp, InstBuilder, MemFlagsData, types};

use super::{Lowering, machine_type};

/// For an access that does not fault, and may be unaligned.
pub(super) const CHECKED: MemFlagsData = MemFlagsData::new().with_notrap();

const MAX_INLINE_COPY: u32 = 128;
const MAX_INLINE_ZERO: u32 = 256;

/// The widest accesses that cover a number of bytes, with their offsets.
fn pieces(size: u32) -> impl Iterator<Item = (ir::Type, i32)> {
    let mut done = 0;
    std::iter::from_fn(move || {
        let widths = [types::I8X16, types::I64, types::I32, types::I16, types::I8];
        let ty = widths.into_iter().find(|ty| ty.bytes() <= size - done)?;
        done += ty.bytes();
        Some((ty, (done - ty.bytes()) as i32))
    })
}

impl Lowering<'_> {
    pub(super) fn check_null(&mut self, address: Value) {
        // A fault leaves the registers in a state that a handler in this frame could not continue from.
        if self.handler.is_none() {
            self.null_check = Some((address, self.site));
            return;
        }
        let address = self.value(address);
        let is_null = self.pos.ins().icmp_imm_u(IntCC::UnsignedLessThan, address, NULL_GUARD_SIZE as i64);
        self.throw_if(is_null, Helper::ThrowNullReference);
    }

    /// Performs the waiting null check if `inst` may not run before it. If `inst` can perform the check
    /// itself, the flags that are returned for its access do that.
    pub(super) fn settle_null_check(&mut self, inst: &Inst) -> MemFlagsData {
        let Some((checked, site)) = self.null_check else { return CHECKED };
        match inst.op {
            Op::Load(mem, offset, _) | Op::Store(mem, offset, ..) => {
                let ((base, added), (checked_base, checked_offset)) =
                    (self.f.split_offset(inst.args[0]), self.f.split_offset(checked));
                let distance = added.wrapping_add(offset.into()).wrapping_sub(checked_offset);
                if base == checked_base && distance as u64 <= NULL_GUARD_SIZE - u64::from(mem.size()) {
                    self.null_check = None;
                    return MemFlagsData::new().with_trap_code(Some(self.notes.add_null_check(site)));
                }
            }
            Op::Binary(op) if op.is_division() && inst.ty.is_some_and(|ty| ty.is_integer()) => {}
            op if op.effects() == Effects::default() => return CHECKED,
            _ => {}
        }
        self.flush_null_check();
        CHECKED
    }

    /// Without its optimizer, Cranelift keeps a load whose value is unused.
    pub(super) fn flush_null_check(&mut self) {
        if let Some((address, site)) = self.null_check.take() {
            let flags = MemFlagsData::new().with_trap_code(Some(self.notes.add_null_check(site)));
            self.set_site(site);
            self.load(Mem::U8, flags, address, 0);
        }
    }

    pub(super) fn load(&mut self, mem: Mem, flags: MemFlagsData, address: Value, offset: i32) -> ir::Value {
        let address = self.value(address);
        let ins = self.pos.ins();
        match mem {
            Mem::I8 => ins.sload8(types::I32, flags, address, offset),
            Mem::U8 => ins.uload8(types::I32, flags, address, offset),
            Mem::I16 => ins.sload16(types::I32, flags, address, offset),
            Mem::U16 => ins.uload16(types::I32, flags, address, offset),
            _ => ins.load(machine_type(mem.ty()), flags, address, offset),
        }
    }

    pub(super) fn store(&mut self, mem: Mem, flags: MemFlagsData, args: &[Value], offset: i32, barrier: Barrier) {
        let [address, value] = self.each(args);
        match mem.size() {
            1 => self.pos.ins().istore8(flags, value, address, offset),
            2 => self.pos.ins().istore16(flags, value, address, offset),
            _ => self.pos.ins().store(flags, value, address, offset),
        };
        self.write_barrier(barrier, address, offset, mem.size());
    }

    pub(super) fn atomic(&mut self, op: Atomic, mem: Mem, args: &[Value]) -> ir::Value {
        let [address, value] = self.each(args);
        let value = self.reduce(mem, value);
        let ty = self.pos.func.dfg.value_type(value);
        let old = match op {
            Atomic::Exchange => self.pos.ins().atomic_rmw(ty, CHECKED, AtomicRmwOp::Xchg, address, value),
            Atomic::Add => self.pos.ins().atomic_rmw(ty, CHECKED, AtomicRmwOp::Add, address, value),
            Atomic::CompareExchange => {
                let expected = self.value(args[2]);
                let expected = self.reduce(mem, expected);
                self.pos.ins().atomic_cas(CHECKED, address, expected, value)
            }
        };
        if mem == Mem::Ref {
            self.write_barrier(Barrier::Checked, address, 0, mem.size());
        }
        self.extend(mem, old)
    }

    pub(super) fn copy(&mut self, size: u32, barrier: Barrier, args: &[Value]) {
        let [destination, source] = self.each(args);
        if size > MAX_INLINE_COPY {
            let helper = if barrier == Barrier::None { Helper::MoveBytes } else { Helper::MoveWithBarrier };
            let size = self.word(size);
            self.call_helper(helper, &[destination, source, size]);
            return;
        }
        for (ty, offset) in pieces(size) {
            let piece = self.pos.ins().load(ty, CHECKED, source, offset);
            self.pos.ins().store(CHECKED, piece, destination, offset);
        }
        self.write_barrier(barrier, destination, 0, size);
    }

    pub(super) fn zero(&mut self, size: u32, destination: Value) {
        let destination = self.value(destination);
        if size > MAX_INLINE_ZERO {
            let (byte, size) = (self.pos.ins().iconst(types::I32, 0), self.word(size));
            self.call_helper(Helper::FillBytes, &[destination, byte, size]);
            return;
        }
        let vector = (size >= 16).then(|| self.vector(0));
        for (ty, offset) in pieces(size) {
            let zero = vector.filter(|_| ty.is_vector()).unwrap_or_else(|| self.pos.ins().iconst(ty, 0));
            self.pos.ins().store(CHECKED, zero, destination, offset);
        }
    }

    /// Marks the cards of `size` bytes that were just written, which lie on at most two.
    fn write_barrier(&mut self, barrier: Barrier, base: ir::Value, offset: i32, size: u32) {
        const { assert!(MAX_INLINE_COPY <= 1 << CARD_SHIFT) };
        if barrier == Barrier::None {
            return;
        }
        let thread = self.thread();
        let first = if offset == 0 { base } else { self.pos.ins().iadd_imm_s(base, i64::from(offset)) };
        let done = (barrier == Barrier::Checked).then(|| {
            let done = self.new_block(self.cold);
            let start = self.load_word(thread, ThreadContext::HEAP_START);
            let distance = self.pos.ins().isub(first, start);
            let heap_size = self.load_word(thread, ThreadContext::HEAP_SIZE);
            let is_outside = self.pos.ins().icmp(IntCC::UnsignedGreaterThanOrEqual, distance, heap_size);
            self.branch_if(is_outside, done, &[]);
            done
        });
        let cards = self.load_word(thread, ThreadContext::CARDS);
        let last = (size > 8).then(|| self.pos.ins().iadd_imm_u(first, i64::from(size - 1)));
        for address in std::iter::once(first).chain(last) {
            let index = self.pos.ins().ushr_imm_u(address, i64::from(CARD_SHIFT));
            let card = self.pos.ins().iadd(cards, index);
            let dirty = self.pos.ins().iconst(types::I8, i64::from(CARD_DIRTY));
            self.pos.ins().store(CHECKED, dirty, card, 0);
        }
        if let Some(done) = done {
            self.pos.ins().jump(done, &[]);
            self.switch_to(done);
        }
    }

    pub(super) fn load_word(&mut self, base: ir::Value, offset: u32) -> ir::Value {
        self.pos.ins().load(types::I64, CHECKED, base, offset as i32)
    }
}
