//! Arithmetic on floats, and their conversions.

use claret_ir::{Binary, Lanes, Ty, Unary, Value};
use claret_isa::Size;

use super::forms::Source;
use super::{Selector, size_of};
use crate::machine::{Traits, Virtual};
use crate::x86::encode::Immediate;
use crate::x86::inst::Own;
use crate::x86::opcodes::{self, Alu, Flag, Shift, float, packed, scalar, sse, vex};

/// The size of a float's home.
pub const SCALAR: Size = Size::Quad;

pub fn float_lanes(ty: Ty) -> Lanes {
    if ty == Ty::F32 { Lanes::F32 } else { Lanes::F64 }
}

impl Selector<'_> {
    fn float_constant(&mut self, ty: Ty, number: f64) -> Virtual {
        let bits = if ty == Ty::F32 { (number as f32).to_bits().into() } else { number.to_bits() };
        self.vector_constant(&bits.to_le_bytes())
    }

    pub fn float_binary(&mut self, op: Binary, a: Value, b: Value) -> Virtual {
        // Of two NaNs the first wins, so only a constant that is none may change places.
        let is_number = |value: Value| match (self.f[value].op, self.f.ty(value)) {
            (claret_ir::Op::Const(bits), Ty::F32) => !f32::from_bits(bits as u32).is_nan(),
            (claret_ir::Op::Const(bits), _) => !f64::from_bits(bits as u64).is_nan(),
            _ => false,
        };
        let (a, b) = if op.is_commutative() && is_number(a) { (b, a) } else { (a, b) };
        let byte = match op {
            Binary::Add => float::ADD,
            Binary::Sub => float::SUB,
            Binary::Mul => float::MUL,
            Binary::Div => float::DIV,
            _ => unreachable!("{op:?} is for integers"),
        };
        let (ty, a, b) = (self.f.ty(a), self.value(a), self.source(b));
        self.vector(scalar(byte, ty), SCALAR, a, b)
    }

    /// Of floats, or of vectors with these lanes. It overwrites the addend, which a sum in a loop is.
    pub fn multiply_add(&mut self, args: &[Value], ty: Ty, lanes: Option<Lanes>) -> Virtual {
        let is_double = lanes.map_or(ty, Lanes::ty) == Ty::F64;
        let opcode = vex(0x66_0F38_B8).plus(lanes.is_none().into()).wide_if(is_double);
        let (a, b) = self.commuted(args[0], args[1]);
        let (a, b, addend) = (self.value(a), self.source(b), self.value(args[2]));
        self.accumulate(opcode, size_of(ty).max(SCALAR), addend, a, b, Immediate::None)
    }

    pub fn float_unary(&mut self, op: Unary, a: Value, to: Ty) -> Virtual {
        let from = self.f.ty(a);
        if matches!(op, Unary::SignedToFloat | Unary::UnsignedToFloat) {
            return self.convert_to_float(op == Unary::SignedToFloat, a, to);
        }
        let a = self.value(a);
        let sign = if from == Ty::F32 { 1u128 << 31 } else { 1 << 63 };
        // These write only a part of their result, and so wait for its register. It had better be their operand's.
        let in_place = |this: &mut Self, opcode, with| this.vector_with(opcode, SCALAR, a, Source::Register(a), with);
        let round = |this: &mut Self, mode| {
            in_place(this, sse(0x66_0F3A_0A).plus((from == Ty::F64).into()), Immediate::Byte(mode))
        };
        match op {
            Unary::Neg | Unary::Abs => {
                let (byte, mask) = if op == Unary::Neg { (float::XOR, sign) } else { (float::AND, sign - 1) };
                let mask = self.vector_constant(&mask.to_le_bytes());
                self.vector(packed(byte, Lanes::F32), SCALAR, a, mask)
            }
            Unary::Sqrt => in_place(self, scalar(float::SQRT, from), Immediate::None),
            Unary::FloatToFloat => in_place(self, scalar(float::TO_OTHER_FLOAT, from), Immediate::None),
            Unary::Floor => round(self, float::DOWN),
            Unary::Ceiling => round(self, float::UP),
            Unary::RoundToZero => round(self, float::TO_ZERO),
            Unary::RoundToEven => round(self, float::TO_EVEN),
            Unary::Bitcast if from.is_integer() => self.in_vector(a, from, SCALAR),
            Unary::Bitcast => self.out_of_vector(a, to),
            Unary::FloatToSigned => {
                let integer = self.new_integer();
                let (float, result) = (self.read(a), self.write(integer));
                self.push(Own::Truncate { size: size_of(to), from, result, float }, Traits::empty());
                integer
            }
            Unary::FloatToUnsigned => self.convert_to_unsigned(a, from, to),
            _ => unreachable!("{op:?} is for integers"),
        }
    }

    /// The rest of the register is cleared.
    pub fn in_vector(&mut self, integer: Virtual, ty: Ty, size: Size) -> Virtual {
        self.vector_from(opcodes::MOVD.wide_if(ty == Ty::I64), size, integer.into(), Immediate::None)
    }

    pub fn out_of_vector(&mut self, vector: Virtual, ty: Ty) -> Virtual {
        let result = self.new_integer();
        self.extract_into(result, opcodes::MOVD_TO.wide_if(ty == Ty::I64), Size::V128, vector, Immediate::None);
        result
    }

    fn signed_to_float(&mut self, integer: Source, from: Ty, to: Ty) -> Virtual {
        let zero = self.float_constant(to, 0.0);
        self.vector(scalar(float::FROM_INTEGER, to).wide_if(from == Ty::I64), SCALAR, zero, integer)
    }

    fn convert_to_float(&mut self, is_signed: bool, a: Value, to: Ty) -> Virtual {
        let from = self.f.ty(a);
        if is_signed {
            let a = self.source(a);
            return self.signed_to_float(a, from, to);
        }
        if from == Ty::I32 {
            let wide = self.zero_extended(a);
            return self.signed_to_float(wide.into(), Ty::I64, to);
        }
        // A large one is halved, keeping a trace of its last bit for the rounding, and doubled afterwards.
        let a = self.value(a);
        let half = self.modify((Shift::Right.by_immediate(), Immediate::Byte(1)), Size::Quad, a);
        let last_bit = self.modify(Alu::And.with(1, Size::Double), Size::Double, a);
        let half = self.combine(Alu::Or.opcode(), Size::Quad, half, last_bit.into());
        let (direct, half) = (self.signed_to_float(a.into(), from, to), self.signed_to_float(half.into(), from, to));
        let doubled = self.vector(scalar(float::ADD, to), SCALAR, half, half);
        self.perform(opcodes::TEST, Size::Quad, Some(a), Source::Register(a), Immediate::None);
        self.pick(Flag::Sign.into(), to, doubled, direct)
    }

    fn convert_to_unsigned(&mut self, mut a: Virtual, from: Ty, to: Ty) -> Virtual {
        const TWO_TO_63: f64 = (1u64 << 63) as f64;
        let double = |byte| scalar(byte, Ty::F64);
        let convert =
            |this: &mut Self, a: Virtual| this.compute(double(float::TO_INTEGER).wide_if(true), Size::V128, a);
        if from == Ty::F32 {
            a = self.vector(scalar(float::TO_OTHER_FLOAT, from), SCALAR, a, Source::Register(a));
        }
        // With a NaN, this gives its second operand.
        let zero = self.float_constant(Ty::F64, 0.0);
        let a = self.vector(double(float::MAX), SCALAR, a, zero);
        if to == Ty::I32 {
            let most = self.float_constant(Ty::F64, u32::MAX.into());
            let bounded = self.vector(double(float::MIN), SCALAR, a, most);
            return convert(self, bounded);
        }
        // From 2^63 on, the first conversion gives only the top bit, and the second has the rest.
        let (half_range, range) =
            (self.float_constant(Ty::F64, TWO_TO_63), self.float_constant(Ty::F64, 2.0 * TWO_TO_63));
        let excess = self.vector(double(float::SUB), SCALAR, a, half_range);
        let (small, rest) = (convert(self, a), convert(self, excess));
        let is_large = self.modify((Shift::RightSigned.by_immediate(), Immediate::Byte(63)), Size::Quad, small);
        let rest = self.combine(Alu::And.opcode(), Size::Quad, rest, is_large.into());
        let (exact, most) = (self.combine(Alu::Or.opcode(), Size::Quad, small, rest.into()), self.number(-1));
        self.perform(packed(float::ORDER, Lanes::F64), Size::V128, Some(a), range.into(), Immediate::None);
        self.pick(Flag::AboveOrEqual.into(), to, most, exact)
    }
}
