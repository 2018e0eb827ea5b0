//! Arithmetic on floats, and their conversions.

use claret_ir::{Binary, Lanes, Ty, Unary, Value};

use super::width;
use crate::machine::Virtual;
use crate::select::Selector;

/// What an opcode for floats gets for this type.
pub fn precision(ty: Ty) -> u32 {
    u32::from(ty == Ty::F64) << 22
}

impl Selector<'_> {
    pub fn float_binary(&mut self, op: Binary, a: Value, b: Value) -> Virtual {
        let opcode = match op {
            Binary::Mul => 0x1E20_0800,
            Binary::Div => 0x1E20_1800,
            Binary::Add => 0x1E20_2800,
            Binary::Sub => 0x1E20_3800,
            _ => unreachable!("{op:?} is for integers"),
        };
        let (ty, operands) = (self.f.ty(a), [self.value(a), self.value(b)]);
        self.compute(ty, opcode | precision(ty), &operands)
    }

    /// Of floats, or of vectors with these lanes.
    pub fn multiply_add(&mut self, args: &[Value], ty: Ty, lanes: Option<Lanes>) -> Virtual {
        const FMADD: u32 = 0x1F00_0000;
        const FMLA: u32 = 0x4E20_CC00;
        let [a, b, addend] = [0, 1, 2].map(|index| self.value(args[index]));
        match lanes {
            Some(lanes) => self.accumulate(ty, FMLA | precision(lanes.ty()), addend, [Some(a), Some(b), None]),
            None => self.compute(ty, FMADD | precision(ty), &[a, b, addend]),
        }
    }

    /// The conversions to integers saturate, and give 0 for a NaN, as the IR's do.
    pub(super) fn float_unary(&mut self, op: Unary, a: Value, to: Ty) -> Virtual {
        let (from, a) = (self.f.ty(a), self.value(a));
        let bits = match op {
            Unary::Bitcast if from.is_integer() => return self.in_vector(a, from),
            Unary::Bitcast => return self.out_of_vector(a, to),
            Unary::SignedToFloat => 0x1E22_0000 | width(from) | precision(to),
            Unary::UnsignedToFloat => 0x1E23_0000 | width(from) | precision(to),
            Unary::FloatToSigned => 0x1E38_0000 | width(to) | precision(from),
            Unary::FloatToUnsigned => 0x1E39_0000 | width(to) | precision(from),
            Unary::FloatToFloat => 0x1E22_4000 | u32::from(to == Ty::F64) << 15 | precision(from),
            Unary::Abs => 0x1E20_C000 | precision(from),
            Unary::Neg => 0x1E21_4000 | precision(from),
            Unary::Sqrt => 0x1E21_C000 | precision(from),
            Unary::RoundToEven => 0x1E24_4000 | precision(from),
            Unary::Ceiling => 0x1E24_C000 | precision(from),
            Unary::Floor => 0x1E25_4000 | precision(from),
            Unary::RoundToZero => 0x1E25_C000 | precision(from),
            _ => unreachable!("{op:?} is for integers"),
        };
        self.compute(to, bits, &[a])
    }

    /// `fmov`, which clears the rest of the register.
    pub(super) fn in_vector(&mut self, integer: Virtual, ty: Ty) -> Virtual {
        self.compute(Ty::F64, if ty == Ty::I32 { 0x1E27_0000 } else { 0x9E67_0000 }, &[integer])
    }

    pub(super) fn out_of_vector(&mut self, vector: Virtual, ty: Ty) -> Virtual {
        self.compute(ty, if ty == Ty::I32 { 0x1E26_0000 } else { 0x9E66_0000 }, &[vector])
    }
}
