//! Vector operations that move lanes.

use claret_ir::{Lanes, Op, Ty, Value, VectorOp};
use claret_isa::{Opcode, Size};

use super::floats::SCALAR;
use super::forms::Source;
use super::vectors::{PAND, PSHUFB, PSHUFD, Vectors, by_lanes};
use crate::machine::Virtual;
use crate::x86::encode::Immediate;
use crate::x86::opcodes::{evex, float, packed, sse, vex};

const SHUFPS: Opcode = sse(0x0F_C6);
const PACKSSWB: Opcode = sse(0x66_0F_63);
const VPERMQ: Opcode = vex(0x66_0F3A_00).wide_if(true);
/// What `pshufb` takes for a zero.
const NOTHING: u8 = 0x80;

/// The immediate that takes four lanes in this order.
fn order(lanes: [u8; 4]) -> u8 {
    lanes.into_iter().rev().fold(0, |bits, lane| 4 * bits + lane)
}

fn half_of(size: Size) -> Size {
    Size::of_bytes(size.bytes() / 2)
}

impl Vectors<'_, '_> {
    pub fn rearrange(&mut self, op: VectorOp, args: &[Value]) -> Virtual {
        let index = args.last().and_then(|&last| self.s.f.integer(last)).unwrap_or(0) as u8;
        if op == VectorOp::SignBits && self.size == Size::V512 {
            self.s.set_mask(args[0], self.lanes.size(), true);
            return self.s.mask_as_integer();
        }
        let a = self.s.value(args[0]);
        match op {
            VectorOp::Extract => self.extract(a, index),
            VectorOp::Insert => self.insert(a, args[1], index),
            VectorOp::SignBits => self.sign_bits(a),
            VectorOp::Swizzle => self.swizzle(a, args[1]),
            VectorOp::Lower | VectorOp::Upper => self.half(a, op == VectorOp::Upper),
            // A move clears the rest of its register.
            VectorOp::Join if self.s.f.vector(args[1]).is_some_and(|bytes| bytes.iter().all(|&byte| byte == 0)) => {
                let wide = self.s.new_vector(Size::of_bytes(2 * self.size.bytes()));
                self.s.compute_into(wide, crate::x86::opcodes::MOVUPS, self.size, a.into(), Immediate::None);
                wide
            }
            VectorOp::Join => {
                let upper = self.s.source(args[1]);
                self.join(a, upper, Size::of_bytes(2 * self.size.bytes()))
            }
            VectorOp::Narrow => {
                let b = self.s.value(args[1]);
                self.narrow(a, b)
            }
            _ => self.widen(op, a),
        }
    }

    fn half(&mut self, a: Virtual, is_upper: bool) -> Virtual {
        if !is_upper {
            return self.s.resized(a, half_of(self.size));
        }
        let (opcode, half) = (
            vex(if self.size == Size::V512 { 0x66_0F3A_1B } else { 0x66_0F3A_19 }),
            self.s.new_vector(half_of(self.size)),
        );
        self.s.extract_into(half, opcode, self.size, a, Immediate::Byte(1));
        half
    }

    fn join(&mut self, lower: Virtual, upper: Source, size: Size) -> Virtual {
        let opcode = vex(if size == Size::V512 { 0x66_0F3A_1A } else { 0x66_0F3A_18 });
        self.s.vector_with(opcode, size, lower, upper, Immediate::Byte(1))
    }

    fn extract(&mut self, a: Virtual, index: u8) -> Virtual {
        let (ty, with) = (self.lanes.ty(), Immediate::Byte(index as i8));
        let opcode = match self.lanes {
            Lanes::F32 | Lanes::F64 if index == 0 => return self.s.resized(a, SCALAR),
            Lanes::F32 => return self.s.vector_from(PSHUFD, SCALAR, a.into(), with),
            Lanes::F64 => return self.s.vector_from(PSHUFD, SCALAR, a.into(), Some(order([2, 3, 2, 3])).into()),
            Lanes::I32 | Lanes::I64 if index == 0 => return self.s.out_of_vector(a, ty),
            Lanes::I8 => sse(0x66_0F3A_14),
            Lanes::I16 => sse(0x66_0F3A_15),
            Lanes::I32 | Lanes::I64 => sse(0x66_0F3A_16).wide_if(ty == Ty::I64),
        };
        let result = self.s.new_integer();
        self.s.extract_into(result, opcode, Size::V128, a, with);
        result
    }

    fn insert(&mut self, a: Virtual, scalar: Value, index: u8) -> Virtual {
        let (opcode, with) = match self.lanes {
            Lanes::I8 => (sse(0x66_0F3A_20), Some(index)),
            Lanes::I16 => (sse(0x66_0F_C4), Some(index)),
            Lanes::I32 | Lanes::I64 => (sse(0x66_0F3A_22).wide_if(self.lanes == Lanes::I64), Some(index)),
            Lanes::F32 => (sse(0x66_0F3A_21), Some(index << 4)),
            // `movsd` from memory would clear the other lane.
            Lanes::F64 if index == 0 => {
                let scalar = Source::Register(self.s.value(scalar));
                return self.s.vector(sse(0xF2_0F_10), self.size, a, scalar);
            }
            Lanes::F64 => (sse(0x0F_16), None),
        };
        let scalar = self.s.source(scalar);
        self.s.vector_with(opcode, self.size, a, scalar, with.into())
    }

    fn sign_bits(&mut self, mut a: Virtual) -> Virtual {
        let mut size = self.size;
        if self.lanes == Lanes::I16 {
            let rest = if size == Size::V128 { self.all(1, 0) } else { self.half(a, true) };
            (a, size) = (self.s.vector(PACKSSWB, Size::V128, a, rest), Size::V128);
        }
        let opcode = match self.lanes.size() {
            4 => packed(float::SIGN_BITS, Lanes::F32),
            8 => packed(float::SIGN_BITS, Lanes::F64),
            _ => sse(0x66_0F_D7),
        };
        self.s.compute(opcode, size, Source::Register(a))
    }

    fn swizzle(&mut self, a: Virtual, indexes: Value) -> Virtual {
        let Op::VectorConst(_) = self.s.f[indexes].op else {
            // This sets the top bit of each index above 15.
            let (indexes, bias) = (self.s.value(indexes), self.all(1, 0x70));
            let indexes = self.simple(VectorOp::AddSaturateUn, Lanes::I8, indexes, bias);
            return self.op(PSHUFB, a, indexes);
        };
        let given = self.s.f.vector(indexes).expect("it is a constant");
        let bytes: [u8; 16] = std::array::from_fn(|byte| if given[byte] < 16 { given[byte] } else { NOTHING });
        let lanes: [u8; 4] = std::array::from_fn(|lane| bytes[4 * lane] / 4);
        if (0..16).all(|byte| bytes[byte] < 16 && bytes[byte] == 4 * lanes[byte / 4] + byte as u8 % 4) {
            return self.of_one_with(PSHUFD, a, order(lanes));
        }
        let indexes = self.s.vector_constant(&bytes);
        self.op(PSHUFB, a, indexes)
    }

    fn narrow(&mut self, a: Virtual, b: Virtual) -> Virtual {
        if self.size == Size::V512 {
            let opcode = evex(0xF3_0F38_30).plus([0, 0, 3, 5][self.lanes.size().ilog2() as usize]);
            let [lower, upper] = [a, b].map(|wide| {
                let half = self.s.new_vector(Size::V256);
                self.s.extract_into(half, opcode, self.size, wide, Immediate::None);
                half
            });
            return self.join(lower, upper.into(), self.size);
        }
        let packed = if self.lanes == Lanes::I64 {
            self.op_with(SHUFPS, a, b, order([0, 2, 0, 2]))
        } else {
            let lower_half = self.all(self.lanes.size(), (1 << (4 * self.lanes.size())) - 1);
            let (a, b) = (self.op(PAND, a, lower_half), self.op(PAND, b, lower_half));
            self.op(sse(if self.lanes == Lanes::I16 { 0x66_0F_67 } else { 0x66_0F38_2B }), a, b)
        };
        // Those work on each 128 bits apart.
        if self.size == Size::V128 { packed } else { self.of_one_with(VPERMQ, packed, order([0, 2, 1, 3])) }
    }

    fn widen(&mut self, op: VectorOp, mut a: Virtual) -> Virtual {
        if matches!(op, VectorOp::WidenUpper | VectorOp::WidenUpperUn) {
            a = if self.size == Size::V128 {
                self.of_one_with(PSHUFD, a, order([2, 3, 2, 3]))
            } else {
                self.half(a, true)
            };
        }
        let signed = by_lanes([0x0F38_20, 0x0F38_23, 0x0F38_25, 0], self.lanes).expect("the lanes can be wider");
        self.of_one(
            signed.plus(if matches!(op, VectorOp::WidenLowerUn | VectorOp::WidenUpperUn) { 0x10 } else { 0 }),
            a,
        )
    }
}
