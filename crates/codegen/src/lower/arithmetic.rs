//! Arithmetic, conversions and comparisons.

use claret_ir::{Binary, Checked, Cond, Helper, Mem, Op, Ty, Unary, Value};
use cranelift_codegen::ir::condcodes::{CondCode, FloatCC, IntCC};
use cranelift_codegen::ir::{self, InstBuilder, types};

use super::{Lowering, machine_type};

fn condition_codes(cond: Cond) -> (IntCC, FloatCC) {
    match cond {
        Cond::Eq => (IntCC::Equal, FloatCC::Equal),
        Cond::Ne => (IntCC::NotEqual, FloatCC::NotEqual),
        Cond::Lt => (IntCC::SignedLessThan, FloatCC::LessThan),
        Cond::Le => (IntCC::SignedLessThanOrEqual, FloatCC::LessThanOrEqual),
        Cond::Gt => (IntCC::SignedGreaterThan, FloatCC::GreaterThan),
        Cond::Ge => (IntCC::SignedGreaterThanOrEqual, FloatCC::GreaterThanOrEqual),
        Cond::LtUn => (IntCC::UnsignedLessThan, FloatCC::UnorderedOrLessThan),
        Cond::LeUn => (IntCC::UnsignedLessThanOrEqual, FloatCC::UnorderedOrLessThanOrEqual),
        Cond::GtUn => (IntCC::UnsignedGreaterThan, FloatCC::UnorderedOrGreaterThan),
        Cond::GeUn => (IntCC::UnsignedGreaterThanOrEqual, FloatCC::UnorderedOrGreaterThanOrEqual),
    }
}

impl Lowering<'_> {
    /// A value that is not zero exactly when the truth of `value` is `wanted`.
    pub(super) fn condition(&mut self, value: Value, wanted: bool) -> ir::Value {
        let inst = &self.f[value];
        let Op::Compare(cond) = inst.op else {
            let value = self.value(value);
            return if wanted { value } else { self.pos.ins().icmp_imm_u(IntCC::Equal, value, 0) };
        };
        let ty = self.f.ty(inst.args[0]);
        let (of_integers, of_floats) = condition_codes(if wanted { cond } else { cond.negated(ty) });
        if ty.is_integer() {
            return self.compare_integers(of_integers, inst.args[0], inst.args[1]);
        }
        let [a, b] = self.each(&inst.args);
        self.pos.ins().fcmp(of_floats, a, b)
    }

    pub(super) fn compare_integers(&mut self, code: IntCC, a: Value, b: Value) -> ir::Value {
        // Only the second operand can be an immediate.
        let (code, operands) = if self.f.integer(a).is_some() { (code.swap_args(), [b, a]) } else { (code, [a, b]) };
        let [a, b] = self.each(&operands);
        self.pos.ins().icmp(code, a, b)
    }

    /// The low bits of an `I32`, if `mem` is smaller than that.
    pub(super) fn reduce(&mut self, mem: Mem, value: ir::Value) -> ir::Value {
        match mem.size() {
            1 => self.pos.ins().ireduce(types::I8, value),
            2 => self.pos.ins().ireduce(types::I16, value),
            _ => value,
        }
    }

    /// The inverse of [`Self::reduce`].
    pub(super) fn extend(&mut self, mem: Mem, value: ir::Value) -> ir::Value {
        match mem {
            Mem::I8 | Mem::I16 => self.pos.ins().sextend(types::I32, value),
            Mem::U8 | Mem::U16 => self.pos.ins().uextend(types::I32, value),
            _ => value,
        }
    }

    pub(super) fn unary(&mut self, op: Unary, a: Value, ty: Ty) -> ir::Value {
        let (a, to) = (self.value(a), machine_type(ty));
        let ins = self.pos.ins();
        match op {
            Unary::Neg if ty.is_integer() => ins.ineg(a),
            Unary::Neg => ins.fneg(a),
            Unary::Not => ins.bnot(a),
            Unary::Narrow(mem) => {
                let low = self.reduce(mem, a);
                self.extend(mem, low)
            }
            Unary::SignExtend => ins.sextend(to, a),
            Unary::ZeroExtend => ins.uextend(to, a),
            Unary::Truncate => ins.ireduce(to, a),
            Unary::SignedToFloat => ins.fcvt_from_sint(to, a),
            Unary::UnsignedToFloat => ins.fcvt_from_uint(to, a),
            Unary::FloatToSigned => ins.fcvt_to_sint_sat(to, a),
            Unary::FloatToUnsigned => ins.fcvt_to_uint_sat(to, a),
            Unary::FloatToFloat if ty == Ty::F64 => ins.fpromote(to, a),
            Unary::FloatToFloat => ins.fdemote(to, a),
            Unary::Bitcast => ins.bitcast(to, ir::MemFlagsData::new(), a),
            Unary::Abs if ty.is_integer() => ins.iabs(a),
            Unary::Abs => ins.fabs(a),
            Unary::Sqrt => ins.sqrt(a),
            Unary::Floor => ins.floor(a),
            Unary::Ceiling => ins.ceil(a),
            Unary::RoundToZero => ins.trunc(a),
            Unary::RoundToEven => ins.nearest(a),
            Unary::LeadingZeros => ins.clz(a),
            Unary::TrailingZeros => ins.ctz(a),
            Unary::PopCount => ins.popcnt(a),
            Unary::SwapBytes => ins.bswap(a),
        }
    }

    pub(super) fn binary(&mut self, op: Binary, a: Value, b: Value) -> ir::Value {
        let is_float = !self.f.ty(a).is_integer();
        let [a, b] = self.each(&[a, b]);
        let ins = self.pos.ins();
        match op {
            Binary::Add if is_float => ins.fadd(a, b),
            Binary::Sub if is_float => ins.fsub(a, b),
            Binary::Mul if is_float => ins.fmul(a, b),
            Binary::Div if is_float => ins.fdiv(a, b),
            Binary::Add => ins.iadd(a, b),
            Binary::Sub => ins.isub(a, b),
            Binary::Mul => ins.imul(a, b),
            Binary::Div => ins.sdiv(a, b),
            Binary::Rem => ins.srem(a, b),
            Binary::DivUnsigned => ins.udiv(a, b),
            Binary::RemUnsigned => ins.urem(a, b),
            Binary::MulHigh => ins.smulhi(a, b),
            Binary::MulHighUnsigned => ins.umulhi(a, b),
            Binary::And => ins.band(a, b),
            Binary::Or => ins.bor(a, b),
            Binary::Xor => ins.bxor(a, b),
            Binary::Shl => ins.ishl(a, b),
            Binary::Shr => ins.sshr(a, b),
            Binary::ShrUnsigned => ins.ushr(a, b),
            Binary::RotateLeft => ins.rotl(a, b),
            Binary::RotateRight => ins.rotr(a, b),
        }
    }

    pub(super) fn checked(&mut self, op: Checked, a: Value, b: Value) -> ir::Value {
        let [a, b] = self.each(&[a, b]);
        let ins = self.pos.ins();
        let (result, overflows) = match op {
            Checked::Add => ins.sadd_overflow(a, b),
            Checked::Sub => ins.ssub_overflow(a, b),
            Checked::Mul => ins.smul_overflow(a, b),
            Checked::AddUnsigned => ins.uadd_overflow(a, b),
            Checked::SubUnsigned => ins.usub_overflow(a, b),
            Checked::MulUnsigned => ins.umul_overflow(a, b),
        };
        self.throw_if(overflows, Helper::ThrowOverflow);
        result
    }
}
