//! Addresses, copies and write barriers.

use claret_abi::object::CARD_SHIFT;
use claret_ir::{Barrier, Binary, Helper, Mem, Op, Ordering, Value};

use super::Selector;
use crate::inst::{Address, Base, Inst};
use crate::machine::{Role, Traits, Virtual};

const MAX_INLINE_COPY: u32 = 128;
const MAX_INLINE_ZERO: u32 = 256;
/// It leaves room for what is added later: a slot's offset, or the length of a copy.
const MAX_DISPLACEMENT: i64 = 1 << 30;

/// The widest accesses that cover a number of bytes, with their offsets.
fn pieces(size: u32) -> impl Iterator<Item = (Mem, i32)> {
    let mut done = 0;
    std::iter::from_fn(move || {
        let mem =
            [Mem::V128, Mem::I64, Mem::I32, Mem::U16, Mem::U8].into_iter().find(|mem| mem.size() <= size - done)?;
        done += mem.size();
        Some((mem, (done - mem.size()) as i32))
    })
}

impl Selector<'_> {
    /// Folding it costs no register for longer than its own value would: it is in this block or in this loop.
    fn is_near(&self, value: Value) -> bool {
        let loop_at = |place: u32| self.layout.order[place as usize].in_loop;
        let home = self.survey.home(value);
        home == self.block || loop_at(self.place).is_some() && loop_at(self.layout.place(home)) == loop_at(self.place)
    }

    /// A value as another and the logarithm of a scale that an address can apply.
    pub fn scaled(&self, value: Value) -> Option<(Value, u8)> {
        let inst = &self.f[value];
        let scale = match (inst.op, inst.args.get(1).and_then(|&by| self.f.integer(by))?) {
            (Op::Binary(Binary::Shl), count @ 1..=3) => count as u8,
            (Op::Binary(Binary::Mul), factor @ (2 | 4 | 8)) => factor.ilog2() as u8,
            _ => return None,
        };
        self.is_near(value).then_some((inst.args[0], scale))
    }

    /// Moves the constants that were added to a value, times `1 << scale`, into a displacement.
    fn peel(&self, value: Value, scale: u8, displacement: &mut i64) -> Value {
        let (rest, offset) = self.f.split_offset(value);
        if offset.unsigned_abs() >= MAX_DISPLACEMENT as u64
            || (*displacement + (offset << scale)).abs() >= MAX_DISPLACEMENT
        {
            return value;
        }
        *displacement += offset << scale;
        rest
    }

    /// Every part of it was computed by the program, so whatever kept the object alive still does.
    pub fn address(&mut self, value: Value, offset: i32) -> Address<Virtual> {
        let (f, mut displacement) = (self.f, i64::from(offset));
        let (mut base, mut index) = (self.peel(value, 0, &mut displacement), None);
        if f[base].op == Op::Binary(Binary::Add) && self.is_near(base) {
            let (mut first, mut second) = (f[base].args[0], f[base].args[1]);
            let can_only_be_base = |value: Value| matches!(f[value].op, Op::SlotAddress(_) | Op::Thread);
            if self.scaled(second).is_none() && (self.scaled(first).is_some() || can_only_be_base(second)) {
                (first, second) = (second, first);
            }
            let (unscaled, scale) = self.scaled(second).unwrap_or((second, 0));
            let unscaled = self.peel(unscaled, scale, &mut displacement);
            (base, index) = (self.peel(first, 0, &mut displacement), Some((self.value(unscaled), scale)));
        }
        let base = match f[base].op {
            Op::SlotAddress(slot) if displacement.abs() < MAX_DISPLACEMENT => {
                self.use_slot(slot);
                Base::Slot(slot)
            }
            Op::Thread => Base::Thread,
            _ => Base::Value(self.value(base)),
        };
        Address { base, index, displacement: displacement as i32 }
    }

    pub fn copy(&mut self, size: u32, barrier: Barrier, destination: Value, source: Value) {
        if barrier != Barrier::None {
            self.fence(Ordering::Publication);
        }
        if size > MAX_INLINE_COPY {
            let helper = if barrier.marks_cards() { Helper::MoveWithBarrier } else { Helper::MoveBytes };
            let args = [self.value(destination), self.value(source), self.number(size)];
            self.call_helper(helper, &args);
            return;
        }
        let (destination, source) = (self.address(destination, 0), self.address(source, 0));
        for (mem, offset) in pieces(size) {
            let piece = self.load_from(mem, source.plus(offset));
            self.store_to(mem, destination.plus(offset), piece);
        }
        self.write_barrier(barrier, destination, size);
    }

    pub fn zero(&mut self, size: u32, destination: Value) {
        if size > MAX_INLINE_ZERO {
            let args = [self.value(destination), self.number(0), self.number(size)];
            self.call_helper(Helper::FillBytes, &args);
            return;
        }
        let (destination, zeros) = (self.address(destination, 0), (size >= 16).then(|| self.vector_constant(&[0; 16])));
        for (mem, offset) in pieces(size) {
            match zeros.filter(|_| mem == Mem::V128) {
                Some(zeros) => self.store_to(mem, destination.plus(offset), zeros),
                None => self.store_zero(mem, destination.plus(offset)),
            }
        }
    }

    /// Every barrier is made here, after the store of `length` bytes.
    pub fn write_barrier(&mut self, barrier: Barrier, address: Address<Virtual>, length: u32) {
        const { assert!(MAX_INLINE_COPY <= 1 << CARD_SHIFT) };
        if barrier.marks_cards() {
            let (address, temporary) = (self.address_operands(address, Role::Use), self.temporary());
            let may_be_outside = barrier == Barrier::Checked;
            self.push(Inst::MarkCards { address, length, may_be_outside, temporary }, Traits::empty());
        }
    }
}
