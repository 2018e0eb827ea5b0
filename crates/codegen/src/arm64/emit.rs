//! Writes this processor's instructions.

mod control;
mod frames;
mod moves;
mod runtime;

use claret_abi::reference_map::LINK_SIZE;
use claret_ir::Atomic;
use claret_isa::{Processor, Size};

use super::encode::{ADD, COMPARE, COMPARE_EXTENDED, FENCE, Memory, SOURCE_FIELDS, WIDE, at};
use super::inst::{Flag, Own};
use super::registers::{FP, LR, SCRATCH, SECOND_SCRATCH, SP, THREAD, ZERO, number};
use crate::emit::Emitter;
use crate::inst::{Address, Arg, Base};
use crate::machine::Register;

impl Emitter<'_> {
    /// A place that is given from the frame pointer. An instruction reaches much further up from the stack pointer than
    /// down from that.
    fn in_frame(&self, offset: i32) -> Memory {
        if offset >= -256 || self.is_passing { at(FP, offset) } else { at(SP, offset + self.frame.size as i32) }
    }

    fn memory(&self, address: Address<Arg>) -> Memory {
        let index = address.index.map(|(arg, scale)| (self.register(arg), scale));
        let (base, offset) = match address.base {
            Base::Value(arg) => (self.register(arg), 0),
            Base::Thread => (THREAD, 0),
            Base::Slot(slot) => (FP, self.frame.slots[slot.index()].expect("it is used")),
            Base::Incoming => (FP, LINK_SIZE as i32),
            Base::Outgoing => (SP, 0),
            Base::None | Base::Pool(_) => unreachable!("selection makes no such address"),
        };
        let displacement = offset + address.displacement;
        if base == FP && index.is_none() { self.in_frame(displacement) } else { Memory { base, index, displacement } }
    }

    fn plain(&mut self, mut bits: u32, result: Option<Arg>, sources: [Option<Arg>; 3]) {
        for (arg, shift) in [(result, 0)].into_iter().chain(sources.into_iter().zip(SOURCE_FIELDS)) {
            bits |= arg.map_or(0, |arg| number(self.register(arg)) << shift);
        }
        self.a.word(bits);
    }

    pub fn own(&mut self, inst: Own) {
        match inst {
            Own::Plain { bits, result, sources } => self.plain(bits, result, sources),
            Own::Accumulate { bits, result, first, sources } => {
                self.copy(Size::V128, self.register(result), first);
                self.plain(bits, Some(result), sources);
            }
            Own::Access { transfer, value, address, null_check } => {
                let access =
                    self.a.prepare(transfer, value.map_or(ZERO, |arg| self.register(arg)), self.memory(address));
                self.may_fault(null_check);
                self.a.word(access);
            }
            Own::Ordered { bits, value, address, null_check } => {
                let base = self.a.address_in(SCRATCH, self.memory(address));
                self.may_fault(null_check);
                self.a.op_on(bits, value.map_or(ZERO, |arg| self.register(arg)), base);
            }
            Own::AddressOf { result, address } => self.address_into(self.register(result), self.memory(address)),
            Own::Atomic { op, size, address, value, expected, result } => {
                let base = self.a.address_in(SCRATCH, self.memory(address));
                let (expected, registers) =
                    (expected.map(|arg| self.register(arg)), [value, result].map(|arg| self.register(arg)));
                if self.a.processor.contains(Processor::ATOMICS) {
                    self.atomic(op, size, base, expected, registers);
                } else {
                    self.exclusive_loop(op, size, base, expected, registers);
                }
            }
        }
    }

    fn address_into(&mut self, to: Register, memory: Memory) {
        let found = self.a.address_in(to, memory);
        if found != to {
            self.a.add(to, found, 0);
        }
    }

    /// `swpal`, `ldaddal` or `casal`.
    fn atomic(
        &mut self,
        op: Atomic,
        size: Size,
        base: Register,
        expected: Option<Register>,
        [value, old]: [Register; 2],
    ) {
        let size = (size as u32) << 30;
        match (op, expected) {
            (_, Some(expected)) => {
                self.a.copy(old, expected);
                self.a.op(size | 0x08E0_FC00, value, base, old);
            }
            (Atomic::Add, _) => self.a.op(size | 0x38E0_0000, old, base, value),
            _ => self.a.op(size | 0x38E0_8000, old, base, value),
        }
    }

    /// The exclusive store releases, but a later load could pass it, so a fence follows.
    fn exclusive_loop(
        &mut self,
        op: Atomic,
        size: Size,
        base: Register,
        expected: Option<Register>,
        [value, old]: [Register; 2],
    ) {
        const LDAXR: u32 = 0x085F_FC00;
        const STLXR: u32 = 0x0800_FC00;
        // The instruction's frame has saved it.
        let failed = LR;
        let (again, done) = (self.a.label_here(), self.a.label());
        self.a.op_on((size as u32) << 30 | LDAXR, old, base);
        if let Some(expected) = expected {
            let compare = if size == Size::Quad { WIDE | COMPARE } else { COMPARE_EXTENDED | (size as u32) << 13 };
            self.a.op(compare, ZERO, old, expected);
            self.a.jump_if(Flag::NE, done);
        }
        let mut new = value;
        if op == Atomic::Add {
            self.a.op(WIDE | ADD, SECOND_SCRATCH, old, value);
            new = SECOND_SCRATCH;
        }
        self.a.op((size as u32) << 30 | STLXR, new, base, failed);
        self.a.jump_if_any(failed, true, again);
        self.a.bind(done);
        self.a.word(FENCE);
    }
}
