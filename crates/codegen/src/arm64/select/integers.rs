//! Arithmetic on integers, and their conversions.

use claret_ir::{Binary, Checked, Helper, Mem, Op, Ty, Unary, Value};

use super::width;
use crate::arm64::encode::{
    ADD, AND, COMPARE, COMPARE_EXTENDED, EOR, INVERTS, MADD, NO_A, ORR, SETS_FLAGS, SUB, WIDE, add_immediate,
    bit_field, compare_immediate, logical_immediate,
};
use crate::arm64::inst::{Condition, Flag, Own};
use crate::machine::{Role, Traits, Virtual};
use crate::select::Selector;

const MSUB: u32 = 0x1B00_8000;
const SMULL: u32 = 0x9B20_7C00;
const UMULL: u32 = 0x9BA0_7C00;
const SMULH: u32 = 0x9B40_7C00;
const UMULH: u32 = 0x9BC0_7C00;
const UDIV: u32 = 0x1AC0_0800;
const SDIV: u32 = 0x1AC0_0C00;
/// The kind of shift goes at bit 10.
const SHIFT_BY_REGISTER: u32 = 0x1AC0_2000;
const EXTR: u32 = 0x1380_0000;
const RBIT: u32 = 0x5AC0_0000;
const CLZ: u32 = 0x5AC0_1000;
const CSNEG: u32 = 0x5A80_0400;

/// Its number among the shifts of a register.
fn shift_kind(op: Binary) -> Option<u32> {
    [Binary::Shl, Binary::ShrUnsigned, Binary::Shr].iter().position(|&shift| shift == op).map(|kind| kind as u32)
}

impl Selector<'_> {
    pub fn unary(&mut self, op: Unary, a: Value, to: Ty) -> Virtual {
        if !(self.f.ty(a).is_integer() && to.is_integer()) {
            return self.float_unary(op, a, to);
        }
        if op == Unary::ZeroExtend {
            return self.zero_extended(a);
        }
        let a = self.value(a);
        match op {
            Unary::Truncate => a,
            Unary::SignExtend => self.compute(to, bit_field(true, true, 0, 31), &[a]),
            Unary::Narrow(mem) => self.narrowed(mem, a),
            Unary::Neg => self.compute_from_zero(to, width(to) | SUB, a),
            Unary::Not => self.compute_from_zero(to, width(to) | ORR | INVERTS, a),
            Unary::Abs => {
                self.perform(width(to) | compare_immediate(0).expect("it fits"), &[a]);
                self.compute_by_flags(to, width(to) | CSNEG | Flag::GE.0 << 12, &[a, a])
            }
            Unary::SwapBytes => self.compute(to, if to == Ty::I32 { 0x5AC0_0800 } else { 0xDAC0_0C00 }, &[a]),
            Unary::LeadingZeros => self.compute(to, width(to) | CLZ, &[a]),
            Unary::TrailingZeros => {
                let reversed = self.compute(to, width(to) | RBIT, &[a]);
                self.compute(to, width(to) | CLZ, &[reversed])
            }
            Unary::PopCount => self.count_bits(a, to),
            _ => unreachable!("{op:?} is for floats"),
        }
    }

    /// Extended as a load of this kind would.
    pub(super) fn narrowed(&mut self, mem: Mem, value: Virtual) -> Virtual {
        self.compute(Ty::I32, bit_field(matches!(mem, Mem::I8 | Mem::I16), false, 0, 8 * mem.size() - 1), &[value])
    }

    pub fn zero_extended(&mut self, value: Value) -> Virtual {
        let (is_tidy, value) = (self.survey.is_tidy(value), self.value(value));
        if is_tidy { value } else { self.compute_from_zero(Ty::I64, ORR, value) }
    }

    pub(super) fn constant_last(&self, a: Value, b: Value) -> (Value, Value) {
        if self.f.integer(a).is_some() { (b, a) } else { (a, b) }
    }

    /// A value as another, and the shift that an instruction's second register can be given to make it.
    fn shifted(&self, value: Value) -> Option<(Value, u32)> {
        let Op::Binary(op) = self.f[value].op else { return None };
        let (kind, &[operand, count]) = (shift_kind(op)?, self.sole(value, Op::Binary(op))?) else { return None };
        let count = self.f.integer(count)? as u32 % (8 * self.f.ty(value).size());
        Some((operand, kind << 22 | count << 10))
    }

    /// One of the instructions whose second register may be shifted.
    fn with_shifted(&mut self, opcode: u32, ty: Ty, a: Value, b: Value) -> Virtual {
        let commutes = opcode & !SETS_FLAGS != SUB && opcode & INVERTS == 0;
        let (a, b) = if commutes && self.shifted(a).is_some() && self.shifted(b).is_none() { (b, a) } else { (a, b) };
        let (b, shift) = self.shifted(b).unwrap_or((b, 0));
        let operands = [self.value(a), self.value(b)];
        self.compute(ty, width(ty) | opcode | shift, &operands)
    }

    pub fn binary(&mut self, op: Binary, a: Value, b: Value) -> Virtual {
        let ty = self.f.ty(a).untracked();
        let (a, b) = if op.is_commutative() { self.constant_last(a, b) } else { (a, b) };
        match op {
            Binary::Add | Binary::Sub => return self.add(op == Binary::Sub, ty, a, b),
            Binary::And => return self.logical(AND, ty, a, b),
            Binary::Or => return self.logical(ORR, ty, a, b),
            Binary::Xor => return self.logical(EOR, ty, a, b),
            _ if op.is_shift() => return self.shift(op, ty, a, b),
            _ => {}
        }
        let (is_signed, operands) =
            (matches!(op, Binary::MulHigh | Binary::Div | Binary::Rem), [self.value(a), self.value(b)]);
        match op {
            Binary::Mul => self.compute(ty, width(ty) | MADD | NO_A, &operands),
            Binary::MulHigh | Binary::MulHighUnsigned if ty == Ty::I32 => {
                let product = self.compute(Ty::I64, if is_signed { SMULL } else { UMULL }, &operands);
                self.compute(ty, bit_field(false, true, 32, 63), &[product])
            }
            Binary::MulHigh | Binary::MulHighUnsigned => {
                self.compute(ty, if is_signed { SMULH } else { UMULH }, &operands)
            }
            _ => {
                let quotient = self.compute(ty, width(ty) | if is_signed { SDIV } else { UDIV }, &operands);
                if matches!(op, Binary::Div | Binary::DivUnsigned) {
                    return quotient;
                }
                self.compute(ty, width(ty) | MSUB, &[quotient, operands[1], operands[0]])
            }
        }
    }

    fn add(&mut self, subtracts: bool, ty: Ty, a: Value, b: Value) -> Virtual {
        if let (Op::SlotAddress(_), Some(offset), false) = (self.f[a].op, self.immediate(b), subtracts) {
            let (address, sum) = (self.address(a, offset), self.new_integer());
            let (address, result) = (self.address_operands(address, Role::Use), self.write(sum));
            self.push(Own::AddressOf { result, address }, Traits::empty());
            return sum;
        }
        let addend = self.f.integer(b).map(|number| if subtracts { number.wrapping_neg() } else { number });
        if let Some(bits) = addend.and_then(add_immediate) {
            let a = self.value(a);
            return self.compute(ty, width(ty) | bits, &[a]);
        }
        for (other, product) in [(a, b), (b, a)].into_iter().take(if subtracts { 1 } else { 2 }) {
            if let Some(&[x, y]) = self.sole(product, Op::Binary(Binary::Mul)) {
                let operands = [x, y, other].map(|operand| self.value(operand));
                return self.compute(ty, width(ty) | if subtracts { MSUB } else { MADD }, &operands);
            }
        }
        self.with_shifted(if subtracts { SUB } else { ADD }, ty, a, b)
    }

    fn logical(&mut self, opcode: u32, ty: Ty, a: Value, b: Value) -> Virtual {
        if let Some(bits) = self.f.integer(b).and_then(|number| logical_immediate(opcode, ty != Ty::I32, number)) {
            let a = self.value(a);
            return self.compute(ty, bits, &[a]);
        }
        for (other, inverted) in [(a, b), (b, a)] {
            if let Some(&[inner]) = self.sole(inverted, Op::Unary(Unary::Not)) {
                let operands = [self.value(other), self.value(inner)];
                return self.compute(ty, width(ty) | opcode | INVERTS, &operands);
            }
        }
        self.with_shifted(opcode, ty, a, b)
    }

    fn shift(&mut self, op: Binary, ty: Ty, a: Value, mut count: Value) -> Virtual {
        let (is_wide, bits, a) = (ty != Ty::I32, 8 * ty.size(), self.value(a));
        if let Some(count) = self.f.integer(count).map(|count| count as u32 % bits) {
            let back = (bits - count) % bits;
            let rotate = |right: u32| if is_wide { WIDE | 1 << 22 } else { 0 } | EXTR | right << 10;
            return match op {
                Binary::Shl => self.compute(ty, bit_field(false, is_wide, back, bits - 1 - count), &[a]),
                Binary::RotateLeft => self.compute(ty, rotate(back), &[a, a]),
                Binary::RotateRight => self.compute(ty, rotate(count), &[a, a]),
                _ => self.compute(ty, bit_field(op == Binary::Shr, is_wide, count, bits - 1), &[a]),
            };
        }
        // The instruction masks its count as C# does.
        if self.f[count].op == Op::Binary(Binary::And)
            && self.f.integer(self.f[count].args[1]).is_some_and(|mask| mask as u32 % bits == bits - 1)
        {
            count = self.f[count].args[0];
        }
        let mut count = self.value(count);
        if op == Binary::RotateLeft {
            count = self.compute_from_zero(Ty::I32, SUB, count);
        }
        const ROTATE_RIGHT: u32 = 3;
        self.compute(ty, width(ty) | SHIFT_BY_REGISTER | shift_kind(op).unwrap_or(ROTATE_RIGHT) << 10, &[a, count])
    }

    pub fn checked(&mut self, op: Checked, a: Value, b: Value) -> Virtual {
        let (ty, operands) = (self.f.ty(a).untracked(), [self.value(a), self.value(b)]);
        let mut with_flags = |opcode: u32| self.compute(ty, width(ty) | opcode | SETS_FLAGS, &operands);
        let (result, overflows) = match op {
            Checked::Add => (with_flags(ADD), Flag::VS),
            Checked::Sub => (with_flags(SUB), Flag::VS),
            Checked::AddUnsigned => (with_flags(ADD), Flag::HS),
            Checked::SubUnsigned => (with_flags(SUB), Flag::LO),
            Checked::Mul | Checked::MulUnsigned => (self.checked_product(op == Checked::Mul, ty, operands), Flag::NE),
        };
        self.throw_if(Condition::Flag(overflows), Helper::ThrowOverflow);
        result
    }

    /// It compares the whole product with the extension of its lower half.
    fn checked_product(&mut self, is_signed: bool, ty: Ty, operands: [Virtual; 2]) -> Virtual {
        const UXTW: u32 = 2 << 13;
        const SXTW: u32 = 6 << 13;
        const SIGN: u32 = 2 << 22 | 63 << 10;
        if ty == Ty::I32 {
            let whole = self.compute(Ty::I64, if is_signed { SMULL } else { UMULL }, &operands);
            let lower = self.compute_from_zero(ty, ORR, whole);
            self.perform(WIDE | COMPARE_EXTENDED | if is_signed { SXTW } else { UXTW }, &[whole, lower]);
            return lower;
        }
        let lower = self.compute(ty, WIDE | MADD | NO_A, &operands);
        let upper = self.compute(ty, if is_signed { SMULH } else { UMULH }, &operands);
        if is_signed {
            self.perform(WIDE | COMPARE | SIGN, &[upper, lower]);
        } else {
            self.perform(WIDE | compare_immediate(0).expect("it fits"), &[upper]);
        }
        lower
    }
}
