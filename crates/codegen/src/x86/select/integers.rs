//! Arithmetic on integers, and their conversions.

use claret_ir::{Binary, Checked, Helper, Mem, Op, Ty, Unary, Value};
use claret_isa::{Opcode, Processor, Size};

use super::forms::Source;
use super::{Selector, size_of};
use crate::inst::{Address, Base};
use crate::machine::{Role, Traits, Virtual};
use crate::x86::encode::Immediate;
use crate::x86::inst::{Own, Place};
use crate::x86::opcodes::{self, Alu, Flag, Shift, general, vex};
use crate::x86::registers::{RAX, RCX, RDX};

pub fn alu_of(op: Binary) -> Option<Alu> {
    Some(match op {
        Binary::Add => Alu::Add,
        Binary::Sub => Alu::Sub,
        Binary::And => Alu::And,
        Binary::Or => Alu::Or,
        Binary::Xor => Alu::Xor,
        _ => return None,
    })
}

impl Selector<'_> {
    pub fn unary(&mut self, op: Unary, a: Value, to: Ty) -> Virtual {
        let (from, size) = (self.f.ty(a), size_of(to));
        if !(from.is_integer() && to.is_integer()) {
            return self.float_unary(op, a, to);
        }
        match op {
            Unary::Truncate => self.value(a),
            Unary::ZeroExtend => self.zero_extended(a),
            Unary::SignExtend => {
                let a = self.source(a);
                self.compute(opcodes::MOVSXD, Size::Quad, a)
            }
            Unary::Narrow(mem) => {
                let a = self.value(a);
                self.load_from(mem, a)
            }
            Unary::Neg | Unary::Not => {
                let a = self.value(a);
                self.modify((if op == Unary::Neg { opcodes::NEG } else { opcodes::NOT }, Immediate::None), size, a)
            }
            Unary::Abs => {
                let a = self.value(a);
                let negated = self.modify((opcodes::NEG, Immediate::None), size, a);
                self.pick(Flag::Sign.into(), to, a, negated)
            }
            Unary::SwapBytes => {
                let (a, swapped) = (self.value(a), self.new_integer());
                let (from, result) = (self.read_anywhere(a), self.write(swapped));
                self.push(Own::SwapBytes { size, result, from }, Traits::TIED);
                swapped
            }
            Unary::PopCount | Unary::LeadingZeros | Unary::TrailingZeros => self.count_bits(op, a),
            _ => unreachable!("{op:?} is for floats"),
        }
    }

    pub fn zero_extended(&mut self, value: Value) -> Virtual {
        let (is_tidy, value) = (self.survey.is_tidy(value), self.value(value));
        if is_tidy { value } else { self.load_from(Mem::I32, value) }
    }

    fn count_bits(&mut self, op: Unary, a: Value) -> Virtual {
        let (ty, size, a) = (self.f.ty(a), size_of(self.f.ty(a)), self.source(a));
        let width = 8 * size.bytes() as i32;
        match op {
            Unary::PopCount => self.compute(general(0xF3_0F_B8), size, a),
            Unary::LeadingZeros if self.has(Processor::AVX2) => self.compute(general(0xF3_0F_BD), size, a),
            Unary::TrailingZeros if self.has(Processor::AVX2) => self.compute(general(0xF3_0F_BC), size, a),
            // The older instructions give the place of a bit, and only a flag for zero.
            Unary::LeadingZeros => {
                let (highest, of_zero) = (self.compute(general(0x0F_BD), size, a), self.number(2 * width - 1));
                let highest = self.pick(Flag::Equal.into(), ty, of_zero, highest);
                self.modify(Alu::Xor.with(width - 1, size), size, highest)
            }
            _ => {
                let (lowest, of_zero) = (self.compute(general(0x0F_BC), size, a), self.number(width));
                self.pick(Flag::Equal.into(), ty, of_zero, lowest)
            }
        }
    }

    /// Puts a constant or a load second, where an instruction can have it.
    pub fn commuted(&self, a: Value, b: Value) -> (Value, Value) {
        let rank = |value: Value| (self.f[value].op.is_constant(), self.is_in_memory(value));
        if rank(a) > rank(b) { (b, a) } else { (a, b) }
    }

    pub fn binary(&mut self, op: Binary, a: Value, b: Value) -> Virtual {
        let size = size_of(self.f.ty(a));
        let (a, b) = if op.is_commutative() { self.commuted(a, b) } else { (a, b) };
        match op {
            Binary::Add => self.add(size, a, b),
            Binary::And => self.and(size, a, b),
            Binary::Sub | Binary::Or | Binary::Xor => self.alu(alu_of(op).expect("it is one"), size, a, b),
            Binary::Mul => self.multiply(size, a, b),
            Binary::MulHigh | Binary::MulHighUnsigned => self.multiply_high(op == Binary::MulHigh, a, b),
            Binary::Div | Binary::DivUnsigned => self.divide(op == Binary::Div, a, b)[0],
            Binary::Rem | Binary::RemUnsigned => self.divide(op == Binary::Rem, a, b)[1],
            Binary::Shl => self.shift(Shift::Left, size, a, b),
            Binary::Shr => self.shift(Shift::RightSigned, size, a, b),
            Binary::ShrUnsigned => self.shift(Shift::Right, size, a, b),
            Binary::RotateLeft => self.shift(Shift::RotateLeft, size, a, b),
            Binary::RotateRight => self.shift(Shift::RotateRight, size, a, b),
        }
    }

    fn alu(&mut self, alu: Alu, size: Size, a: Value, b: Value) -> Virtual {
        let a = self.value(a);
        if let Some(number) = self.immediate(b) {
            return self.modify(alu.with(number, size), size, a);
        }
        let b = self.source(b);
        if alu == Alu::Sub { self.update(alu.opcode(), size, a, b) } else { self.combine(alu.opcode(), size, a, b) }
    }

    fn lea(&mut self, size: Size, base: Option<Value>, index: Option<(Value, u8)>, displacement: i32) -> Virtual {
        let base = base.map_or(Base::None, |base| Base::Value(self.value(base)));
        let index = index.map(|(index, scale)| (self.value(index), scale));
        self.address_of(size, Address { base, index, displacement })
    }

    fn address_of(&mut self, size: Size, address: Address<Virtual>) -> Virtual {
        let result = self.new_integer();
        let (rm, reg) = (Place::Memory(self.address_operands(address, Role::Use), None), Some(self.write(result)));
        let inst = Own::Plain { opcode: opcodes::LEA, size, reg, vvvv: None, rm, immediate: Immediate::None };
        self.push(inst, Traits::empty());
        result
    }

    /// Two addends as the base and the scaled index of an address.
    fn as_indexed(&self, a: Value, b: Value) -> Option<(Value, (Value, u8))> {
        let scaled = |value: Value| self.scaled(value).filter(|_| self.survey.has_one_use(value));
        scaled(b).map(|index| (a, index)).or_else(|| Some((b, scaled(a)?)))
    }

    fn add(&mut self, size: Size, a: Value, b: Value) -> Virtual {
        let number = self.immediate(b);
        if let Some(number) = number {
            if matches!(self.f[a].op, Op::SlotAddress(_)) {
                let address = self.address(a, number);
                return self.address_of(size, address);
            }
            if let Some(&[x, y]) = self.sole(a, Op::Binary(Binary::Add))
                && self.immediate(y).is_none()
                && !self.is_in_memory(x)
                && !self.is_in_memory(y)
            {
                let (base, index) = self.as_indexed(x, y).unwrap_or((x, (y, 0)));
                return self.lea(size, Some(base), Some(index), number);
            }
            if let Some((_, index)) = self.as_indexed(b, a) {
                return self.lea(size, None, Some(index), number);
            }
        } else if let Some((base, index)) = self.as_indexed(a, b) {
            return self.lea(size, Some(base), Some(index), 0);
        } else if self.is_in_memory(b) {
            return self.alu(Alu::Add, size, a, b);
        }
        let (a, b, sum) = (self.value(a), number.map_or_else(|| Ok(self.value(b)), Err), self.new_integer());
        let (first, second) = (self.read_anywhere(a), b.map(|b| self.read_anywhere(b)));
        let result = self.write(sum);
        self.push(Own::Add { size, result, first, second }, Traits::TIED);
        sum
    }

    /// `result = op(vvvv, rm)`, for an instruction of BMI.
    pub fn bmi(&mut self, opcode: Opcode, size: Size, vvvv: Virtual, rm: Source) -> Virtual {
        let result = self.new_integer();
        let (rm, vvvv) = (self.place(rm, Role::Use), Some(self.read(vvvv)));
        let reg = Some(self.write(result));
        self.push(Own::Plain { opcode, size, reg, vvvv, rm, immediate: Immediate::None }, Traits::TIED);
        result
    }

    fn and(&mut self, size: Size, a: Value, b: Value) -> Virtual {
        const ANDN: Opcode = vex(0x0F38_F2);
        let narrow = match self.f.integer(b) {
            Some(0xFF) => Some(Mem::U8),
            Some(0xFFFF) => Some(Mem::U16),
            Some(0xFFFF_FFFF) => Some(Mem::I32),
            _ => None,
        };
        if let Some(mem) = narrow {
            let a = self.value(a);
            return self.load_from(mem, a);
        }
        if self.has(Processor::AVX2) && self.immediate(b).is_none() {
            for (inverted, other) in [(a, b), (b, a)] {
                if let Some(&[inner]) = self.sole(inverted, Op::Unary(Unary::Not)) {
                    let (inner, other) = (self.value(inner), self.source(other));
                    return self.bmi(ANDN, size, inner, other);
                }
            }
        }
        self.alu(Alu::And, size, a, b)
    }

    /// It sets the flag of a signed overflow.
    fn multiply(&mut self, size: Size, a: Value, b: Value) -> Virtual {
        let Some(number) = self.immediate(b) else {
            let (a, b) = (self.value(a), self.source(b));
            return self.combine(opcodes::IMUL, size, a, b);
        };
        let (opcode, immediate) = match i8::try_from(number) {
            Ok(small) => (opcodes::IMUL_BY_BYTE, Immediate::Byte(small)),
            Err(_) => (opcodes::IMUL_BY, Immediate::Double(number)),
        };
        let (a, product) = (self.source(a), self.new_integer());
        self.compute_into(product, opcode, size, a, immediate);
        product
    }

    /// For an instruction that takes `a` in `rax` and leaves results there and in `rdx`.
    fn through_rax(&mut self, a: Virtual) -> [Virtual; 2] {
        let results = [self.new_integer(), self.new_integer()];
        self.fixed(a, Role::Use, RAX);
        self.fixed(results[0], Role::Result, RAX);
        self.fixed(results[1], Role::Result, RDX);
        results
    }

    /// The lower and the upper half.
    fn multiply_wide(&mut self, opcode: Opcode, a: Value, b: Value) -> [Virtual; 2] {
        // A constant can be made in `rax`.
        let (a, b) = if self.f[b].op.is_constant() { (b, a) } else { (a, b) };
        let (size, a, b) = (size_of(self.f.ty(a)), self.value(a), self.source(b));
        let halves = self.through_rax(a);
        self.perform(opcode, size, None, b, Immediate::None);
        halves
    }

    fn multiply_high(&mut self, is_signed: bool, a: Value, b: Value) -> Virtual {
        if self.f.ty(a) == Ty::I64 {
            return self.multiply_wide(if is_signed { opcodes::IMUL_WIDE } else { opcodes::MUL_WIDE }, a, b)[1];
        }
        let [a, b] = [a, b].map(|narrow| match (is_signed, self.f.integer(narrow)) {
            (true, Some(number)) => self.number(number),
            (true, None) => self.unary(Unary::SignExtend, narrow, Ty::I64),
            (false, _) => self.zero_extended(narrow),
        });
        let product = self.combine(opcodes::IMUL, Size::Quad, a, b.into());
        self.modify((Shift::Right.by_immediate(), Immediate::Byte(32)), Size::Quad, product)
    }

    /// The quotient and the remainder.
    fn divide(&mut self, is_signed: bool, a: Value, b: Value) -> [Virtual; 2] {
        let (size, a, b) = (size_of(self.f.ty(a)), self.value(a), self.source(b));
        let (results, divisor) = (self.through_rax(a), self.place(b, Role::Use));
        self.push(Own::Divide { size, is_signed, divisor }, Traits::empty());
        results
    }

    /// The operands of [`Helper::DivideWide`].
    pub fn divide_wide(&mut self, args: &[Value]) -> Virtual {
        let [lower, upper, divisor] = [0, 1, 2].map(|index| self.value(args[index]));
        self.fixed(upper, Role::Use, RDX);
        let [quotient, _] = self.through_rax(lower);
        self.perform(opcodes::DIV, Size::Quad, None, divisor.into(), Immediate::None);
        quotient
    }

    fn shift(&mut self, shift: Shift, size: Size, a: Value, mut count: Value) -> Virtual {
        const RORX: Opcode = vex(0xF2_0F3A_F0);
        let width = 8 * i64::from(size.bytes());
        if let Some(count) = self.f.integer(count).map(|count| count & (width - 1)) {
            if shift == Shift::Left && count == 1 {
                return self.lea(size, Some(a), Some((a, 0)), 0);
            }
            if matches!(shift, Shift::RotateLeft | Shift::RotateRight) && self.has(Processor::AVX2) {
                let right = if shift == Shift::RotateLeft { (width - count) % width } else { count };
                let (a, rotated) = (self.source(a), self.new_integer());
                self.compute_into(rotated, RORX, size, a, Immediate::Byte(right as i8));
                return rotated;
            }
            let a = self.value(a);
            return self.modify((shift.by_immediate(), Immediate::Byte(count as i8)), size, a);
        }
        // The instruction masks its count as C# does.
        if self.f[count].op == Op::Binary(Binary::And)
            && self.f.integer(self.f[count].args[1]).is_some_and(|mask| mask & (width - 1) == width - 1)
        {
            count = self.f[count].args[0];
        }
        let count = self.value(count);
        let without_cl = match shift {
            Shift::Left => Some(vex(0x66_0F38_F7)),
            Shift::Right => Some(vex(0xF2_0F38_F7)),
            Shift::RightSigned => Some(vex(0xF3_0F38_F7)),
            Shift::RotateLeft | Shift::RotateRight => None,
        };
        if let Some(opcode) = without_cl.filter(|_| self.has(Processor::AVX2)) {
            let a = self.source(a);
            return self.bmi(opcode, size, count, a);
        }
        let (a, result) = (self.value(a), self.new_integer());
        let first = self.read_anywhere(a);
        self.fixed(count, Role::Use, RCX);
        self.push_update(shift.by_cl(), size, result, first, None, Immediate::None)
    }

    pub fn checked(&mut self, op: Checked, a: Value, b: Value) -> Virtual {
        let size = size_of(self.f.ty(a));
        let (a, b) = if matches!(op, Checked::Sub | Checked::SubUnsigned) { (a, b) } else { self.commuted(a, b) };
        let (result, overflows) = match op {
            Checked::Add => (self.alu(Alu::Add, size, a, b), Flag::Overflow),
            Checked::Sub => (self.alu(Alu::Sub, size, a, b), Flag::Overflow),
            Checked::Mul => (self.multiply(size, a, b), Flag::Overflow),
            Checked::AddUnsigned => (self.alu(Alu::Add, size, a, b), Flag::Below),
            Checked::SubUnsigned => (self.alu(Alu::Sub, size, a, b), Flag::Below),
            Checked::MulUnsigned => (self.multiply_wide(opcodes::MUL_WIDE, a, b)[0], Flag::Overflow),
        };
        self.throw_if(overflows.into(), Helper::ThrowOverflow);
        result
    }
}
