//! Comparisons, and what depends on them.

use claret_ir::{Binary, Cond, Helper, Op, Ty, Value, VectorOp};

use super::floats::precision;
use super::width;
use crate::arm64::encode::{ANDS, COMPARE, NO_D, NO_M, NO_N, WIDE, compare_immediate, logical_immediate};
use crate::arm64::inst::{Condition, Flag};
use crate::machine::Virtual;
use crate::select::Selector;

const CSEL: u32 = 0x1A80_0000;
const CSINC: u32 = 0x1A80_0400;
const CSINV: u32 = 0x5A80_0000;
const FCSEL: u32 = 0x1E60_0C00;
const FCMP: u32 = 0x1E20_2000;

impl Selector<'_> {
    /// Gives the condition that holds if the value is not zero. It may begin the instruction that is to branch on that.
    pub fn test(&mut self, value: Value) -> Condition {
        self.condition(value).map(|register| self.read(register))
    }

    /// The same, in the flags.
    fn test_into_flags(&mut self, value: Value) -> Flag {
        let condition = self.condition(value);
        self.in_flags(condition)
    }

    fn in_flags(&mut self, condition: Condition<Virtual>) -> Flag {
        let (bits, value, is_set) = match condition {
            Condition::Flag(flag) => return flag,
            Condition::Any { value, is_wide, is_set } => {
                (compare_immediate(0).map(|bits| bits | u32::from(is_wide) << 31), value, is_set)
            }
            Condition::Bit { value, bit, is_set } => (logical_immediate(ANDS, true, 1 << bit), value, is_set),
        };
        self.perform(bits.expect("the number fits") | NO_D, &[value]);
        if is_set { Flag::NE } else { Flag::EQ }
    }

    fn condition(&mut self, value: Value) -> Condition<Virtual> {
        let inst = &self.f[value];
        match inst.op {
            Op::Compare(cond) if self.f.ty(inst.args[0]).is_integer() => {
                self.compare_integers(cond, inst.args[0], inst.args[1])
            }
            Op::Compare(cond) => {
                let (ty, operands) = (self.f.ty(inst.args[0]), [self.value(inst.args[0]), self.value(inst.args[1])]);
                self.perform(FCMP | precision(ty), &operands);
                Condition::Flag(Flag::of_floats(cond))
            }
            _ => self.has_any_bit(value),
        }
    }

    fn has_any_bit(&mut self, value: Value) -> Condition<Virtual> {
        let ty = self.f.ty(value);
        // A test of a vector that is far away may have been hoisted, and is not made again.
        if matches!(self.f[value].op, Op::Vector(VectorOp::IsZero, _)) && self.survey.home(value) == self.block {
            return self.is_zero_vector(self.f[value].args[0]);
        }
        let Some(&[a, b]) = self.sole(value, Op::Binary(Binary::And)) else {
            return Condition::Any { value: self.value(value), is_wide: ty != Ty::I32, is_set: true };
        };
        let (a, b) = self.constant_last(a, b);
        let (mask, a) =
            (self.f.integer(b).map(|mask| if ty == Ty::I32 { mask & 0xFFFF_FFFF } else { mask }), self.value(a));
        if let Some(mask) = mask.filter(|mask| mask.count_ones() == 1) {
            return Condition::Bit { value: a, bit: mask.trailing_zeros() as u8, is_set: true };
        }
        if let Some(bits) = mask.and_then(|mask| logical_immediate(ANDS, ty != Ty::I32, mask)) {
            self.perform(bits | NO_D, &[a]);
        } else {
            let b = self.value(b);
            self.perform(width(ty) | ANDS | NO_D, &[a, b]);
        }
        Condition::Flag(Flag::NE)
    }

    fn compare_integers(&mut self, cond: Cond, a: Value, b: Value) -> Condition<Virtual> {
        let (cond, a, b) = if self.f.integer(a).is_some() { (cond.swapped(), b, a) } else { (cond, a, b) };
        let (ty, number) = (self.f.ty(a), self.f.integer(b));
        match (cond, number) {
            (Cond::Ne | Cond::GtUn, Some(0)) => return self.has_any_bit(a),
            (Cond::Eq | Cond::LeUn, Some(0)) => return self.has_any_bit(a).negated(),
            (Cond::Lt | Cond::Ge, Some(0)) => {
                return Condition::Bit { value: self.value(a), bit: 8 * ty.size() as u8 - 1, is_set: cond == Cond::Lt };
            }
            _ => {}
        }
        let a = self.value(a);
        if let Some(bits) = number.and_then(compare_immediate) {
            self.perform(width(ty) | bits, &[a]);
        } else {
            let b = self.value(b);
            self.perform(width(ty) | COMPARE, &[a, b]);
        }
        Condition::Flag(Flag::of_integers(cond))
    }

    /// A comparison, or a test of a vector, as a number.
    pub fn truth(&mut self, comparison: Value) -> Virtual {
        let flag = self.test_into_flags(comparison);
        self.compute_by_flags(Ty::I32, CSINC | flag.negated().0 << 12 | NO_N | NO_M, &[])
    }

    pub fn choose(&mut self, condition: Value, yes: Value, no: Value) -> Virtual {
        let (ty, yes, no, flag) = (self.f.ty(yes), self.value(yes), self.value(no), self.test_into_flags(condition));
        if ty == Ty::V128 {
            let mask = self.compute_by_flags(Ty::I64, WIDE | CSINV | flag.negated().0 << 12 | NO_N | NO_M, &[]);
            return self.choose_vector(mask, yes, no);
        }
        let opcode = if ty.is_integer() { width(ty) | CSEL } else { FCSEL };
        self.compute_by_flags(ty, opcode | flag.0 << 12, &[yes, no])
    }

    pub fn check_bounds(&mut self, index: Value, length: Value) {
        let is_outside = self.compare_integers(Cond::GeUn, index, length).map(|register| self.read(register));
        self.throw_if(is_outside, Helper::ThrowIndexOutOfRange);
    }
}
