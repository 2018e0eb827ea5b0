//! The IR's operations on vectors, which have 128 bits.

use claret_ir::{Lanes, Op, Ty, Value, VectorOp};
use claret_isa::Size;

use super::floats::precision;
use crate::arm64::encode::{AND, MADD, NO_A, SUB, WIDE, logical_immediate};
use crate::arm64::inst::Condition;
use crate::inst::Inst;
use crate::machine::{Traits, Virtual};
use crate::select::Selector;

const V: Ty = Ty::V128;
/// What makes an instruction on signed lanes into one on unsigned ones.
const UNSIGNED: u32 = 1 << 29;
/// What makes one that takes the lower half of a vector take the upper.
const UPPER: u32 = 1 << 30;

const BSL: u32 = 0x6E60_1C00;
const CMGT: u32 = 0x4E20_3400;
const ADDP: u32 = 0x4E20_BC00;
const ADDV: u32 = 0x4E31_B800;
const DUP: u32 = 0x4E00_0C00;
const DUP_LANE: u32 = 0x4E00_0400;
const INS: u32 = 0x4E00_1C00;

fn size_field(lanes: Lanes) -> u32 {
    if lanes.ty().is_integer() { lanes.size().ilog2() << 22 } else { precision(lanes.ty()) }
}

/// The field that names one lane.
fn lane_field(lanes: Lanes, index: u32) -> u32 {
    ((2 * index + 1) * lanes.size()) << 16
}

/// The one instruction that does it, and whether that takes its operands the other way round.
fn single(op: VectorOp, lanes: Lanes) -> Option<(u32, bool)> {
    use VectorOp::*;
    let (for_integers, for_floats) = match op {
        And => return Some((0x4E20_1C00, false)),
        AndNot => return Some((0x4E60_1C00, false)),
        Or => return Some((0x4EA0_1C00, false)),
        Xor => return Some((0x6E20_1C00, false)),
        Swizzle => return Some((0x4E00_0000, false)),
        ToFloat => return Some((0x4E21_D800, false)),
        ToInteger => return Some((0x4EA1_B800, false)),
        // `uzp1`, of the narrower lanes.
        Narrow => return Some((0x4E00_1800 | (lanes.size() / 2).ilog2() << 22, false)),
        WidenLower | WidenUpper | WidenLowerUn | WidenUpperUn => {
            let half = if matches!(op, WidenUpper | WidenUpperUn) { UPPER } else { 0 };
            let sign = if matches!(op, WidenLowerUn | WidenUpperUn) { UNSIGNED } else { 0 };
            return Some((0x0F00_A400 | half | sign | (8 * lanes.size()) << 16, false));
        }
        Mul | Min | Max | MinUn | MaxUn if lanes == Lanes::I64 => return None,
        Add => (0x4E20_8400, 0x4E20_D400),
        Sub => (0x6E20_8400, 0x4EA0_D400),
        Mul => (0x4E20_9C00, 0x6E20_DC00),
        Neg => (0x6E20_B800, 0x6EA0_F800),
        Abs => (0x4E20_B800, 0x4EA0_F800),
        Min => (0x4E20_6C00, 0x4EA0_F400),
        Max => (0x4E20_6400, 0x4E20_F400),
        Eq => (0x6E20_8C00, 0x4E20_E400),
        Lt => (CMGT, 0x6EA0_E400),
        Le => (0x4E20_3C00, 0x6E20_E400),
        MinUn => (0x6E20_6C00, 0),
        MaxUn => (0x6E20_6400, 0),
        LtUn => (CMGT | UNSIGNED, 0),
        LeUn => (0x6E20_3C00, 0),
        AddSaturate => (0x4E20_0C00, 0),
        AddSaturateUn => (0x6E20_0C00, 0),
        SubSaturate => (0x4E20_2C00, 0),
        SubSaturateUn => (0x6E20_2C00, 0),
        Div => (0, 0x6E20_FC00),
        Sqrt => (0, 0x6EA1_F800),
        RoundToEven => (0, 0x4E21_8800),
        Floor => (0, 0x4E21_9800),
        Ceiling => (0, 0x4EA1_8800),
        RoundToZero => (0, 0x4EA1_9800),
        _ => return None,
    };
    let opcode = if lanes.ty().is_integer() { for_integers } else { for_floats };
    assert!(opcode != 0, "{op:?} is not for {lanes:?}");
    Some((opcode | size_field(lanes), matches!(op, Lt | Le | LtUn | LeUn)))
}

impl Selector<'_> {
    pub fn vector_op(&mut self, op: VectorOp, lanes: Lanes, args: &[Value], ty: Ty) -> Virtual {
        use VectorOp::*;
        match op {
            MultiplyAdd => return self.multiply_add(args, ty, Some(lanes)),
            Splat => return self.splat(lanes, args[0]),
            SignBits => return self.sign_bits(lanes, args[0]),
            _ => {}
        }
        let a = self.value(args[0]);
        match op {
            Extract => return self.extract(lanes, a, self.lane_index(args[1])),
            Shl | Shr | ShrUn => return self.shift_lanes(op, lanes, a, args[1]),
            _ => {}
        }
        let b = args.get(1).map(|&arg| self.value(arg));
        match (single(op, lanes), b) {
            (Some((bits, _)), None) => self.compute(ty, bits, &[a]),
            (Some((bits, is_reversed)), Some(b)) => self.compute(ty, bits, &if is_reversed { [b, a] } else { [a, b] }),
            (None, Some(b)) if op == Insert => self.insert(lanes, a, self.lane_index(args[2]), b),
            (None, Some(b)) if op == Select => {
                let no = self.value(args[2]);
                self.accumulate(V, BSL, a, [Some(b), Some(no), None])
            }
            (None, Some(b)) if op == Mul => self.multiply_longs(a, b),
            (None, Some(b)) if matches!(op, Min | Max | MinUn | MaxUn) => {
                let sign = if matches!(op, MinUn | MaxUn) { UNSIGNED } else { 0 };
                let is_greater = self.compute(V, CMGT | sign | size_field(lanes), &[a, b]);
                let (yes, no) = if matches!(op, Max | MaxUn) { (a, b) } else { (b, a) };
                self.accumulate(V, BSL, is_greater, [Some(yes), Some(no), None])
            }
            _ => unreachable!("{op:?} is for wider vectors"),
        }
    }

    fn lane_index(&self, index: Value) -> u32 {
        self.f.integer(index).expect("it is a constant") as u32
    }

    fn splat(&mut self, lanes: Lanes, scalar: Value) -> Virtual {
        if self.f[scalar].op == Op::Vector(VectorOp::Extract, lanes) {
            let (vector, index) = (self.value(self.f[scalar].args[0]), self.lane_index(self.f[scalar].args[1]));
            return self.compute(V, DUP_LANE | lane_field(lanes, index), &[vector]);
        }
        let (opcode, scalar) = (if lanes.ty().is_integer() { DUP } else { DUP_LANE }, self.value(scalar));
        self.compute(V, opcode | lane_field(lanes, 0), &[scalar])
    }

    fn extract(&mut self, lanes: Lanes, vector: Virtual, index: u32) -> Virtual {
        const UMOV: u32 = 0x0E00_3C00;
        const DUP_TO_SCALAR: u32 = 0x5E00_0400;
        let opcode = match lanes {
            Lanes::F32 | Lanes::F64 if index == 0 => {
                let (lowest, from) = (self.new_vector(Size::Quad), self.read(vector));
                let result = self.write(lowest);
                self.push(Inst::Copy { size: Size::Quad, result, from }, Traits::TIED);
                return lowest;
            }
            Lanes::F32 | Lanes::F64 => DUP_TO_SCALAR,
            Lanes::I64 => UMOV | UPPER,
            _ => UMOV,
        };
        self.compute(lanes.ty(), opcode | lane_field(lanes, index), &[vector])
    }

    fn insert(&mut self, lanes: Lanes, vector: Virtual, index: u32, scalar: Virtual) -> Virtual {
        const INS_LANE: u32 = 0x6E00_0400;
        let opcode = if lanes.ty().is_integer() { INS } else { INS_LANE };
        self.accumulate(V, opcode | lane_field(lanes, index), vector, [Some(scalar), None, None])
    }

    fn multiply_longs(&mut self, a: Virtual, b: Virtual) -> Virtual {
        let [lower, upper] = [0, 1].map(|index| {
            let factors = [a, b].map(|vector| self.extract(Lanes::I64, vector, index));
            self.compute(Ty::I64, WIDE | MADD | NO_A, &factors)
        });
        let both = self.compute(V, DUP | lane_field(Lanes::I64, 0), &[lower]);
        self.insert(Lanes::I64, both, 1, upper)
    }

    fn shift_lanes(&mut self, op: VectorOp, lanes: Lanes, vector: Virtual, count: Value) -> Virtual {
        const SHL: u32 = 0x4F00_5400;
        const SSHR: u32 = 0x4F00_0400;
        const SSHL: u32 = 0x4E20_4400;
        let (bits, sign) = (8 * lanes.size(), if op == VectorOp::ShrUn { UNSIGNED } else { 0 });
        match self.f.integer(count).map(|count| count as u32 % bits) {
            Some(count) if op == VectorOp::Shl || count == 0 => {
                return self.compute(V, SHL | (bits + count) << 16, &[vector]);
            }
            Some(count) => return self.compute(V, SSHR | sign | (2 * bits - count) << 16, &[vector]),
            None => {}
        }
        let count = self.value(count);
        let mut count = self.compute(
            Ty::I32,
            logical_immediate(AND, false, i64::from(bits) - 1).expect("it is a run of ones"),
            &[count],
        );
        if op != VectorOp::Shl {
            count = self.compute_from_zero(Ty::I32, SUB, count);
        }
        // The instruction reads the lowest byte of each lane.
        let counts = self.compute(V, DUP | lane_field(Lanes::I8, 0), &[count]);
        self.compute(V, SSHL | sign | lanes.size().ilog2() << 22, &[vector, counts])
    }

    /// Each lane that has its sign set keeps its own bit, and those are added up.
    fn sign_bits(&mut self, lanes: Lanes, vector: Value) -> Virtual {
        const CMLT_ZERO: u32 = 0x4E20_A800;
        let (size, field) = (lanes.size(), lanes.size().ilog2() << 22);
        let is_mask = matches!(self.f[vector].op, Op::Vector(op, of) if op.is_comparison() && of.size() >= size);
        let mut mask = self.value(vector);
        if !is_mask {
            mask = self.compute(V, CMLT_ZERO | field, &[mask]);
        }
        let weights: [u8; 16] =
            std::array::from_fn(|byte| if byte % size as usize == 0 { 1 << (byte / size as usize % 8) } else { 0 });
        let (weights, and) = (self.vector_constant(&weights), single(VectorOp::And, lanes).expect("it is one").0);
        let weights = self.kept_for_loop(weights);
        let mut sum = self.compute(V, and, &[mask, weights]);
        match size {
            1 => {
                for _ in 0..3 {
                    sum = self.compute(V, ADDP, &[sum, sum]);
                }
                return self.extract(Lanes::I16, sum, 0);
            }
            8 => sum = self.compute(V, ADDP | field, &[sum, sum]),
            _ => sum = self.compute(V, ADDV | field, &[sum]),
        }
        self.out_of_vector(sum, Ty::I32)
    }

    pub(super) fn is_zero_vector(&mut self, vector: Value) -> Condition<Virtual> {
        const UMAXP: u32 = 0x6EA0_A400;
        let vector = self.value(vector);
        let folded = self.compute(V, UMAXP, &[vector, vector]);
        Condition::Any { value: self.out_of_vector(folded, Ty::I64), is_wide: true, is_set: false }
    }

    /// By a general register that has all of its bits set or none.
    pub(super) fn choose_vector(&mut self, mask: Virtual, yes: Virtual, no: Virtual) -> Virtual {
        let mask = self.compute(V, DUP | lane_field(Lanes::I64, 0), &[mask]);
        self.accumulate(V, BSL, mask, [Some(yes), Some(no), None])
    }

    pub(super) fn count_bits(&mut self, integer: Virtual, ty: Ty) -> Virtual {
        const CNT: u32 = 0x0E20_5800;
        let bytes = self.in_vector(integer, ty);
        let counts = self.compute(Ty::F64, CNT, &[bytes]);
        let sum = self.compute(Ty::F64, ADDV & !UPPER, &[counts]);
        self.out_of_vector(sum, Ty::I32)
    }
}
