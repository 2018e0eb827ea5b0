//! Vector operations. Between them a vector is always sixteen bytes to Cranelift.

use claret_ir::{Lanes, Op, Value, VectorOp};
use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::{self, Endianness, InstBuilder, types};

use super::Lowering;

fn vector_type(lanes: Lanes) -> ir::Type {
    match lanes {
        Lanes::I8 => types::I8X16,
        Lanes::I16 => types::I16X8,
        Lanes::I32 => types::I32X4,
        Lanes::I64 => types::I64X2,
        Lanes::F32 => types::F32X4,
        Lanes::F64 => types::F64X2,
    }
}

impl Lowering<'_> {
    /// A vector with other lanes, or a scalar at the width of a lane.
    fn retype(&mut self, mut value: ir::Value, to: ir::Type) -> ir::Value {
        // Cranelift's patterns of several instructions do not see through casts.
        let dfg = &self.pos.func.dfg;
        if let Some(cast) = dfg.value_def(value).inst().filter(|&inst| dfg.insts[inst].opcode() == ir::Opcode::Bitcast)
            && [value, dfg.inst_args(cast)[0]].iter().all(|&each| dfg.value_type(each).is_vector())
        {
            value = dfg.inst_args(cast)[0];
        }
        match dfg.value_type(value) {
            from if from == to => value,
            from if from.is_vector() => {
                self.pos.ins().bitcast(to, ir::MemFlagsData::new().with_endianness(Endianness::Little), value)
            }
            from if from.bits() > to.bits() => self.pos.ins().ireduce(to, value),
            _ => self.pos.ins().uextend(to, value),
        }
    }

    pub(super) fn vector_op(&mut self, op: VectorOp, lanes: Lanes, args: &[Value]) -> ir::Value {
        let ty = vector_type(lanes);
        let index = args.last().and_then(|&last| self.f.integer(last)).unwrap_or(0) as u8;
        let mut operands = self.all(args);
        for (position, operand) in operands.iter_mut().enumerate() {
            if matches!((op, position), (VectorOp::Splat, 0) | (VectorOp::Insert, 1)) {
                *operand = self.retype(*operand, ty.lane_type());
            } else if self.pos.func.dfg.value_type(*operand).is_vector() && op != VectorOp::Narrow {
                *operand = self.retype(*operand, ty);
            }
        }
        let result = match op {
            VectorOp::Narrow => {
                let (size, half) = (lanes.size() as u8, lanes.size() as u8 / 2);
                let bytes: [u8; 16] = std::array::from_fn(|byte| byte as u8 / half * size + byte as u8 % half);
                self.shuffle(operands[0], operands[1], bytes)
            }
            VectorOp::Permute => {
                let Op::VectorConst(id) = self.f[args[2]].op else { unreachable!("its indexes are constant") };
                self.shuffle(operands[0], operands[1], self.f.vectors[id.index()].to_le_bytes())
            }
            VectorOp::MulPairs if lanes == Lanes::I8 => self.pos.ins().x86_pmaddubsw(operands[1], operands[0]),
            VectorOp::MulPairs => {
                let [a, b] = [0, 1].map(|index| self.pos.ins().swiden_low(operands[index]));
                let [c, d] = [0, 1].map(|index| self.pos.ins().swiden_high(operands[index]));
                let (lower, upper) = (self.pos.ins().imul(a, b), self.pos.ins().imul(c, d));
                self.pos.ins().iadd_pairwise(lower, upper)
            }
            VectorOp::Mul if lanes == Lanes::I8 => self.multiply_bytes(operands[0], operands[1]),
            _ => self.lane_op(op, ty, &operands, index),
        };
        self.retype(result, super::machine_type(op.signature(lanes).1))
    }

    fn shuffle(&mut self, a: ir::Value, b: ir::Value, indexes: [u8; 16]) -> ir::Value {
        let mask = self.pos.func.dfg.immediates.push(indexes[..].into());
        self.pos.ins().shuffle(a, b, mask)
    }

    /// There is no such instruction, so the even and the odd bytes are multiplied as words.
    fn multiply_bytes(&mut self, a: ir::Value, b: ir::Value) -> ir::Value {
        let low_bytes = self.vector(u128::MAX / 0x101);
        let [a, b, low_bytes] = [a, b, low_bytes].map(|vector| self.retype(vector, types::I16X8));
        let even = self.pos.ins().imul(a, b);
        let even = self.pos.ins().band(even, low_bytes);
        let (a_odd, b_odd) = (self.pos.ins().ushr_imm_u(a, 8), self.pos.ins().band_not(b, low_bytes));
        let odd = self.pos.ins().imul(a_odd, b_odd);
        self.pos.ins().bor(even, odd)
    }

    fn lane_op(&mut self, op: VectorOp, ty: ir::Type, operands: &[ir::Value], index: u8) -> ir::Value {
        let (a, b, is_float) = (operands[0], operands[operands.len().min(2) - 1], ty.lane_type().is_float());
        let ins = self.pos.ins();
        match op {
            VectorOp::Add if is_float => ins.fadd(a, b),
            VectorOp::Sub if is_float => ins.fsub(a, b),
            VectorOp::Mul if is_float => ins.fmul(a, b),
            VectorOp::Neg if is_float => ins.fneg(a),
            VectorOp::Abs if is_float => ins.fabs(a),
            VectorOp::Min if is_float => ins.fmin(a, b),
            VectorOp::Max if is_float => ins.fmax(a, b),
            VectorOp::Eq if is_float => ins.fcmp(FloatCC::Equal, a, b),
            VectorOp::Lt if is_float => ins.fcmp(FloatCC::LessThan, a, b),
            VectorOp::Le if is_float => ins.fcmp(FloatCC::LessThanOrEqual, a, b),
            VectorOp::Div => ins.fdiv(a, b),
            VectorOp::MultiplyAdd => ins.fma(a, b, operands[2]),
            VectorOp::Sqrt => ins.sqrt(a),
            VectorOp::Floor => ins.floor(a),
            VectorOp::Ceiling => ins.ceil(a),
            VectorOp::Add => ins.iadd(a, b),
            VectorOp::Sub => ins.isub(a, b),
            VectorOp::Mul => ins.imul(a, b),
            VectorOp::Neg => ins.ineg(a),
            VectorOp::Abs => ins.iabs(a),
            VectorOp::Min => ins.smin(a, b),
            VectorOp::Max => ins.smax(a, b),
            VectorOp::MinUn => ins.umin(a, b),
            VectorOp::MaxUn => ins.umax(a, b),
            VectorOp::AddSaturate => ins.sadd_sat(a, b),
            VectorOp::AddSaturateUn => ins.uadd_sat(a, b),
            VectorOp::SubSaturate => ins.ssub_sat(a, b),
            VectorOp::SubSaturateUn => ins.usub_sat(a, b),
            VectorOp::And => ins.band(a, b),
            VectorOp::Or => ins.bor(a, b),
            VectorOp::Xor => ins.bxor(a, b),
            VectorOp::AndNot => ins.band_not(a, b),
            VectorOp::Select => ins.bitselect(a, b, operands[2]),
            VectorOp::Shl => ins.ishl(a, b),
            VectorOp::Shr => ins.sshr(a, b),
            VectorOp::ShrUn => ins.ushr(a, b),
            VectorOp::Eq => ins.icmp(IntCC::Equal, a, b),
            VectorOp::Lt => ins.icmp(IntCC::SignedLessThan, a, b),
            VectorOp::Le => ins.icmp(IntCC::SignedLessThanOrEqual, a, b),
            VectorOp::LtUn => ins.icmp(IntCC::UnsignedLessThan, a, b),
            VectorOp::LeUn => ins.icmp(IntCC::UnsignedLessThanOrEqual, a, b),
            VectorOp::Splat => ins.splat(ty, a),
            VectorOp::Extract => ins.extractlane(a, index),
            VectorOp::Insert => ins.insertlane(a, b, index),
            VectorOp::SignBits => ins.vhigh_bits(types::I32, a),
            VectorOp::Swizzle => ins.swizzle(a, b),
            VectorOp::WidenLower => ins.swiden_low(a),
            VectorOp::WidenUpper => ins.swiden_high(a),
            VectorOp::WidenLowerUn => ins.uwiden_low(a),
            VectorOp::WidenUpperUn => ins.uwiden_high(a),
            VectorOp::ToFloat => ins.fcvt_from_sint(types::F32X4, a),
            VectorOp::ToInteger => ins.fcvt_to_sint_sat(types::I32X4, a),
            VectorOp::RoundToZero => ins.trunc(a),
            VectorOp::RoundToEven => ins.nearest(a),
            VectorOp::Average => ins.avg_round(a, b),
            VectorOp::LookUp => ins.x86_pshufb(a, b),
            VectorOp::NarrowSaturate => ins.snarrow(a, b),
            VectorOp::NarrowSaturateUn => ins.unarrow(a, b),
            VectorOp::Narrow | VectorOp::Permute | VectorOp::MulPairs => unreachable!("it has a sequence of its own"),
        }
    }
}
