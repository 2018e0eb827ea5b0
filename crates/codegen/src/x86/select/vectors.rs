//! Vector operations that keep each lane in its place.

use claret_ir::{Lanes, Ty, Value, VectorOp};
use claret_isa::{Family, Opcode, Processor, Size};

use super::floats::SCALAR;
use super::forms::Source;
use super::{Bytes, Selector, size_of};
use crate::machine::Virtual;
use crate::x86::encode::Immediate;
use crate::x86::opcodes::{Alu, VPTERNLOG, evex, float, packed, sse, vex};

pub const PAND: Opcode = sse(0x66_0F_DB);
const PANDN: Opcode = sse(0x66_0F_DF);
const POR: Opcode = sse(0x66_0F_EB);
const PXOR: Opcode = sse(0x66_0F_EF);
const PMULUDQ: Opcode = sse(0x66_0F_F4).on_lanes(8);
pub const PSHUFB: Opcode = sse(0x66_0F38_00);
pub const PSHUFD: Opcode = sse(0x66_0F_70);

/// The one instruction that does an operation, if there is one.
pub fn instruction(op: VectorOp, lanes: Lanes) -> Option<Opcode> {
    use VectorOp::*;
    let (of_integers, of_floats): ([u32; 4], _) = match op {
        Add => ([0x0F_FC, 0x0F_FD, 0x0F_FE, 0x0F_D4], Some(float::ADD)),
        Sub => ([0x0F_F8, 0x0F_F9, 0x0F_FA, 0x0F_FB], Some(float::SUB)),
        Mul => ([0, 0x0F_D5, 0x0F38_40, 0], Some(float::MUL)),
        Div => ([0; 4], Some(float::DIV)),
        And => ([0x0F_DB; 4], Some(float::AND)),
        Or => ([0x0F_EB; 4], Some(float::OR)),
        Xor => ([0x0F_EF; 4], Some(float::XOR)),
        Min => ([0x0F38_38, 0x0F_EA, 0x0F38_39, 0], None),
        Max => ([0x0F38_3C, 0x0F_EE, 0x0F38_3D, 0], None),
        MinUn => ([0x0F_DA, 0x0F38_3A, 0x0F38_3B, 0], None),
        MaxUn => ([0x0F_DE, 0x0F38_3E, 0x0F38_3F, 0], None),
        AddSaturate => ([0x0F_EC, 0x0F_ED, 0, 0], None),
        AddSaturateUn => ([0x0F_DC, 0x0F_DD, 0, 0], None),
        SubSaturate => ([0x0F_E8, 0x0F_E9, 0, 0], None),
        SubSaturateUn => ([0x0F_D8, 0x0F_D9, 0, 0], None),
        Eq => ([0x0F_74, 0x0F_75, 0x0F_76, 0x0F38_29], None),
        _ => return None,
    };
    if !lanes.ty().is_integer() {
        return of_floats.map(|byte| packed(byte, lanes));
    }
    by_lanes(of_integers, lanes)
}

/// From opcodes without their prefix 66, for lanes of each size. There is none where it is 0.
pub fn by_lanes(opcodes: [u32; 4], lanes: Lanes) -> Option<Opcode> {
    let bytes = opcodes[lanes.size().ilog2() as usize];
    (bytes != 0).then(|| sse(bytes | if bytes > 0xFFFF { 0x66 << 24 } else { 0x66 << 16 }).on_lanes(lanes.size()))
}

/// Builds one operation.
pub struct Vectors<'s, 'a> {
    pub s: &'s mut Selector<'a>,
    pub size: Size,
    pub lanes: Lanes,
}

impl Selector<'_> {
    /// Whether it is a constant for which the instruction's minimum or maximum of floats is .NET's. That gives its second
    /// operand for a NaN, as it should, and for two zeros, which is right unless the first is the zero that should win.
    fn is_plain_bound(&self, op: VectorOp, lanes: Lanes, value: Value) -> bool {
        let is_plain = |lane: &[u8]| {
            let number = match lanes {
                Lanes::F32 => lane.try_into().map(f32::from_le_bytes).map(f64::from),
                _ => lane.try_into().map(f64::from_le_bytes),
            };
            number.is_ok_and(|it| !it.is_nan() && (it != 0.0 || it.is_sign_positive() == (op == VectorOp::Min)))
        };
        !lanes.ty().is_integer()
            && self.f.vector(value).is_some_and(|it| it.chunks(lanes.size() as usize).all(is_plain))
    }

    pub fn vector_op(&mut self, op: VectorOp, lanes: Lanes, args: &[Value], ty: Ty) -> Virtual {
        use VectorOp::*;
        let size = size_of(if op == Splat { ty } else { self.f.ty(args[0]) });
        if size == Size::V512 && op.is_comparison() {
            self.compare_lanes(op, lanes, args, true);
            return self.mask_as_vector(size, lanes.size());
        }
        // AVX-512 has for 64-bit lanes what the others have for 32.
        let is_new =
            lanes == Lanes::I64 && matches!(op, Mul | Min | Max | MinUn | MaxUn) && self.has(Processor::AVX512);
        let wider = |opcode: Opcode| Opcode { family: Family::Evex, ..opcode.on_lanes(8) };
        if let Some(opcode) = if is_new { instruction(op, Lanes::I32).map(wider) } else { instruction(op, lanes) } {
            let commutes = matches!(op, And | Or | Xor | Eq) || matches!(op, Add | Mul) && lanes.ty().is_integer();
            let (a, b) = if commutes { self.commuted(args[0], args[1]) } else { (args[0], args[1]) };
            let (a, b) = (self.value(a), self.source(b));
            return self.vector(opcode, size, a, b);
        }
        if matches!(op, Min | Max)
            && let Some(position) = args.iter().position(|&arg| self.is_plain_bound(op, lanes, arg))
        {
            let (bound, other) = (self.value(args[position]), self.source(args[1 - position]));
            return self.vector(packed(if op == Min { float::MIN } else { float::MAX }, lanes), size, bound, other);
        }
        let mut v = Vectors { s: self, size, lanes };
        match op {
            MultiplyAdd => v.s.multiply_add(args, ty, Some(lanes)),
            Shl | Shr | ShrUn => v.shift(op, args[0], args[1]),
            Splat => v.splat(args[0]),
            Select if size == Size::V512 && v.s.is_mask(args[0]) => v.s.blend(args),
            Extract | Insert | SignBits | Swizzle | Narrow | Lower | Upper | Join => v.rearrange(op, args),
            WidenLower | WidenUpper | WidenLowerUn | WidenUpperUn => v.rearrange(op, args),
            _ => {
                let [a, b, c] = [0, 1, 2].map(|index| v.s.value(args[index.min(args.len() - 1)]));
                match op {
                    AndNot => v.op(PANDN, b, a),
                    Select => v.select(a, b, c),
                    _ if lanes.ty().is_integer() => v.of_integers(op, a, b),
                    _ => v.of_floats(op, a, b),
                }
            }
        }
    }
}

impl Vectors<'_, '_> {
    pub fn op(&mut self, opcode: Opcode, a: Virtual, b: Virtual) -> Virtual {
        self.s.vector(opcode, self.size, a, b)
    }

    pub fn op_with(&mut self, opcode: Opcode, a: Virtual, b: Virtual, byte: u8) -> Virtual {
        self.s.vector_with(opcode, self.size, a, b.into(), Immediate::Byte(byte as i8))
    }

    pub fn of_one(&mut self, opcode: Opcode, a: Virtual) -> Virtual {
        self.s.vector_from(opcode, self.size, a.into(), Immediate::None)
    }

    pub fn of_one_with(&mut self, opcode: Opcode, a: Virtual, byte: u8) -> Virtual {
        self.s.vector_from(opcode, self.size, a.into(), Immediate::Byte(byte as i8))
    }

    /// An operation that is one instruction for these lanes.
    pub fn simple(&mut self, op: VectorOp, lanes: Lanes, a: Virtual, b: Virtual) -> Virtual {
        self.op(instruction(op, lanes).expect("it has an instruction"), a, b)
    }

    /// The same bits in each lane of this size.
    pub fn all(&mut self, lane_size: u32, bits: u64) -> Virtual {
        let lane = &bits.to_le_bytes()[..lane_size as usize];
        let bytes = Bytes::from_iter(lane.iter().copied().cycle().take(self.size.bytes() as usize));
        let constant = self.s.vector_constant(&bytes);
        self.s.kept_for_loop(constant)
    }

    fn signs(&mut self) -> Virtual {
        self.all(self.lanes.size(), 1 << (8 * self.lanes.size() - 1))
    }

    fn not(&mut self, a: Virtual) -> Virtual {
        let ones = self.all(1, 0xFF);
        self.op(PXOR, a, ones)
    }

    fn select(&mut self, mask: Virtual, yes: Virtual, no: Virtual) -> Virtual {
        /// The table of truth of `first ? second : third`.
        const CHOICE: u8 = 0xCA;
        if self.s.has(Processor::AVX512) {
            return self.s.accumulate(VPTERNLOG, self.size, mask, yes, no.into(), Some(CHOICE).into());
        }
        let (yes, no) = (self.op(PAND, yes, mask), self.op(PANDN, mask, no));
        self.op(POR, yes, no)
    }

    fn greater(&mut self, mut a: Virtual, mut b: Virtual, is_signed: bool) -> Virtual {
        if !is_signed {
            let signs = self.signs();
            (a, b) = (self.op(PXOR, a, signs), self.op(PXOR, b, signs));
        }
        self.op(by_lanes([0x0F_64, 0x0F_65, 0x0F_66, 0x0F38_37], self.lanes).expect("it has one"), a, b)
    }

    fn of_integers(&mut self, op: VectorOp, a: Virtual, b: Virtual) -> Virtual {
        use VectorOp::*;
        let (lanes, zero) = (self.lanes, self.all(1, 0));
        match op {
            Neg => self.simple(Sub, lanes, zero, a),
            Abs if lanes == Lanes::I64 && self.s.has(Processor::AVX512) => {
                self.of_one(evex(0x66_0F38_1F).on_lanes(8), a)
            }
            Abs if lanes == Lanes::I64 => {
                let is_negative = self.greater(zero, a, true);
                let flipped = self.op(PXOR, a, is_negative);
                self.simple(Sub, lanes, flipped, is_negative)
            }
            Abs => self.of_one(sse(0x66_0F38_1C).plus(lanes.size().ilog2() as u8), a),
            Mul if lanes == Lanes::I8 => self.multiply_bytes(a, b),
            Mul => self.multiply_longs(a, b),
            Min | MinUn | Max | MaxUn => {
                let a_is_greater = self.greater(a, b, matches!(op, Min | Max));
                if matches!(op, Max | MaxUn) {
                    self.select(a_is_greater, a, b)
                } else {
                    self.select(a_is_greater, b, a)
                }
            }
            Lt | LtUn => self.greater(b, a, op == Lt),
            Le | LeUn if lanes == Lanes::I64 => {
                let is_greater = self.greater(a, b, op == Le);
                self.not(is_greater)
            }
            Le | LeUn => {
                let least = self.simple(if op == Le { Min } else { MinUn }, lanes, a, b);
                self.simple(Eq, lanes, least, a)
            }
            ToFloat => self.of_one(sse(0x0F_5B), a),
            _ => unreachable!("{op:?} is not for {lanes:?}"),
        }
    }

    /// There is no such instruction, so the even and the odd bytes are multiplied as words.
    fn multiply_bytes(&mut self, a: Virtual, b: Virtual) -> Virtual {
        let low_bytes = self.all(2, 0xFF);
        let even = self.simple(VectorOp::Mul, Lanes::I16, a, b);
        let even = self.op(PAND, even, low_bytes);
        let (a_odd, b_odd) = (self.shifted(VectorOp::ShrUn, Lanes::I16, a, 8), self.op(PANDN, low_bytes, b));
        let odd = self.simple(VectorOp::Mul, Lanes::I16, a_odd, b_odd);
        self.op(POR, even, odd)
    }

    /// From the products of their halves.
    fn multiply_longs(&mut self, a: Virtual, b: Virtual) -> Virtual {
        let [a_high, b_high] = [a, b].map(|each| self.shifted(VectorOp::ShrUn, Lanes::I64, each, 32));
        let (one, other, low) = (self.op(PMULUDQ, a_high, b), self.op(PMULUDQ, b_high, a), self.op(PMULUDQ, a, b));
        let middle = self.simple(VectorOp::Add, Lanes::I64, one, other);
        let middle = self.shifted(VectorOp::Shl, Lanes::I64, middle, 32);
        self.simple(VectorOp::Add, Lanes::I64, middle, low)
    }

    fn compare_floats(&mut self, relation: i8, a: Virtual, b: Virtual) -> Virtual {
        let opcode = packed(float::COMPARE, self.lanes);
        if self.size != Size::V512 {
            return self.op_with(opcode, a, b, relation as u8);
        }
        self.s.compare_into_mask(opcode, self.size, a, b.into(), Immediate::Byte(relation));
        self.s.mask_as_vector(self.size, self.lanes.size())
    }

    fn of_floats(&mut self, op: VectorOp, a: Virtual, b: Virtual) -> Virtual {
        use VectorOp::*;
        let lanes = self.lanes;
        let round = |this: &mut Self, mode: i8| {
            this.of_one_with(sse(0x66_0F3A_08).plus((lanes == Lanes::F64).into()).on_lanes(lanes.size()), a, mode as u8)
        };
        match op {
            Neg => {
                let signs = self.signs();
                self.simple(Xor, lanes, a, signs)
            }
            Abs => {
                let rest = self.all(lanes.size(), u64::MAX >> (65 - 8 * lanes.size()));
                self.simple(And, lanes, a, rest)
            }
            Sqrt => self.of_one(packed(float::SQRT, lanes), a),
            Floor => round(self, float::DOWN),
            Ceiling => round(self, float::UP),
            RoundToZero => round(self, float::TO_ZERO),
            RoundToEven => round(self, float::TO_EVEN),
            Eq => self.compare_floats(float::EQUAL, a, b),
            Lt => self.compare_floats(float::LESS, a, b),
            Le => self.compare_floats(float::AT_MOST, a, b),
            // The instruction gives its second operand for two zeros or a NaN, so it is tried both ways.
            Min | Max => {
                let (byte, of_zeros) = if op == Min { (float::MIN, Or) } else { (float::MAX, And) };
                let (one, other) = (self.op(packed(byte, lanes), a, b), self.op(packed(byte, lanes), b, a));
                let (ordered, nan) = (self.simple(of_zeros, lanes, one, other), self.simple(Add, lanes, a, b));
                let has_nan = self.compare_floats(float::UNORDERED, a, b);
                self.select(has_nan, nan, ordered)
            }
            // The instruction gives the least integer for a NaN and for what is out of range.
            ToInteger => {
                let (is_number, limit) =
                    (self.compare_floats(float::EQUAL, a, a), self.all(4, 2f32.powi(31).to_bits().into()));
                let number = self.simple(And, lanes, a, is_number);
                let (converted, is_too_large) =
                    (self.of_one(sse(0xF3_0F_5B), number), self.compare_floats(float::AT_MOST, limit, a));
                self.op(PXOR, converted, is_too_large)
            }
            _ => unreachable!("{op:?} is not for {lanes:?}"),
        }
    }

    /// By a constant, for lanes that have an instruction.
    pub fn shifted(&mut self, op: VectorOp, lanes: Lanes, a: Virtual, count: u8) -> Virtual {
        let digit = match op {
            VectorOp::Shl => 6,
            VectorOp::Shr => 4,
            _ => 2,
        };
        self.s.vector_shifted(
            sse(0x66_0F_70).plus(lanes.size().ilog2() as u8).digit(digit).on_lanes(lanes.size()),
            self.size,
            a,
            count,
        )
    }

    fn shift(&mut self, op: VectorOp, a: Value, count: Value) -> Virtual {
        let (a, last) = (self.s.value(a), 8 * self.lanes.size() as i32 - 1);
        let count = match self.s.immediate(count) {
            Some(count) => Count::Known((count & last) as u8),
            None => {
                let count = self.s.value(count);
                let count = self.s.modify(Alu::And.with(last, Size::Double), Size::Double, count);
                Count::InVector(self.s.in_vector(count, Ty::I32, Size::V128))
            }
        };
        if op != VectorOp::Shr || matches!(self.lanes, Lanes::I16 | Lanes::I32) {
            return self.shift_by(op, a, count);
        }
        // Flipping the bit that was the sign, and taking it away, spreads it upwards.
        let sign = match count {
            Count::Known(count) => self.all(self.lanes.size(), 1 << (last - i32::from(count))),
            Count::InVector(_) => {
                let signs = self.signs();
                self.shift_by(VectorOp::ShrUn, signs, count)
            }
        };
        let unsigned = self.shift_by(VectorOp::ShrUn, a, count);
        let flipped = self.op(PXOR, unsigned, sign);
        self.simple(VectorOp::Sub, self.lanes, flipped, sign)
    }

    /// Bytes are shifted as words, and then lose what came from their neighbours.
    fn shift_by(&mut self, op: VectorOp, a: Virtual, count: Count) -> Virtual {
        let lanes = if self.lanes == Lanes::I8 { Lanes::I16 } else { self.lanes };
        let by_count = |this: &mut Self, a: Virtual| match count {
            Count::Known(count) => this.shifted(op, lanes, a, count),
            Count::InVector(count) => {
                let first = match op {
                    VectorOp::Shl => 0x66_0F_F0,
                    VectorOp::Shr => 0x66_0F_E0,
                    _ => 0x66_0F_D0,
                };
                this.op(sse(first).plus(lanes.size().ilog2() as u8).on_lanes(lanes.size()), a, count)
            }
        };
        let shifted = by_count(self, a);
        if self.lanes != Lanes::I8 {
            return shifted;
        }
        let kept = match count {
            Count::Known(count) => self.all(1, if op == VectorOp::Shl { 0xFF << count } else { 0xFF >> count }),
            Count::InVector(_) => {
                let (ones, which_byte) = (self.all(1, 0xFF), self.all(1, (op != VectorOp::Shl).into()));
                let ones = by_count(self, ones);
                self.op(PSHUFB, ones, which_byte)
            }
        };
        self.op(PAND, shifted, kept)
    }

    fn splat(&mut self, scalar: Value) -> Virtual {
        let (ty, lane_size) = (self.lanes.ty(), self.lanes.size());
        if self.s.has(Processor::AVX2) {
            let from = if self.s.foldable(scalar).is_some_and(|mem| mem.size() == lane_size) {
                self.s.fold(scalar)
            } else if ty.is_integer() {
                let scalar = self.s.value(scalar);
                self.s.in_vector(scalar, ty, SCALAR).into()
            } else {
                self.s.value(scalar).into()
            };
            let opcode = vex([0x66_0F38_78, 0x66_0F38_79, 0x66_0F38_58, 0x66_0F38_59][lane_size.ilog2() as usize]);
            return self.s.vector_from(opcode.on_lanes(lane_size), self.size, from, Immediate::None);
        }
        let mut first = self.s.value(scalar);
        if ty.is_integer() {
            first = self.s.in_vector(first, ty, self.size);
        }
        if lane_size < 4 {
            let indexes = self.all(lane_size, 0x0100);
            return self.op(PSHUFB, first, indexes);
        }
        let order = Immediate::Byte(if lane_size == 4 { 0 } else { 0b01_00_01_00 });
        self.s.vector_from(PSHUFD, self.size, Source::Register(first), order)
    }
}

#[derive(Clone, Copy)]
enum Count {
    Known(u8),
    InVector(Virtual),
}
