//! Vector operations that move lanes.

use claret_ir::{Lanes, Op, Ty, Value, VectorOp};

use super::floats::SCALAR;
use super::forms::Source;
use super::vectors::{PAND, POR, PSHUFB, PSHUFD, Vectors, by_lanes};
use crate::machine::Virtual;
use crate::x86::encode::{Immediate, Opcode, Size};
use crate::x86::opcodes::{float, packed, sse};

const SHUFPS: Opcode = sse(0x0F_C6);
const PALIGNR: Opcode = sse(0x66_0F3A_0F);
const PBLENDW: Opcode = sse(0x66_0F3A_0E);
/// What `pshufb` takes for a zero.
const NOTHING: u8 = 0x80;
const UPPER_HALF_TWICE: u8 = 0b11_10_11_10;

/// The indexes of bytes as those of lanes of `16 / N` bytes, if whole lanes move.
fn of_lanes<const N: usize>(bytes: [u8; 16]) -> Option<[u8; N]> {
    let size = 16 / N;
    let lanes: [u8; N] = std::array::from_fn(|lane| bytes[lane * size] / size as u8);
    (0..16)
        .all(|byte| usize::from(bytes[byte]) == usize::from(lanes[byte / size]) * size + byte % size)
        .then_some(lanes)
}

fn order(lanes: [u8; 4]) -> u8 {
    lanes.into_iter().rev().fold(0, |bits, lane| 4 * bits + lane % 4)
}

fn unpacking(lanes: Lanes, is_upper: bool) -> Opcode {
    let opcodes = if is_upper { [0x0F_68, 0x0F_69, 0x0F_6A, 0x0F_6D] } else { [0x0F_60, 0x0F_61, 0x0F_62, 0x0F_6C] };
    by_lanes(opcodes, lanes).expect("each size has one")
}

impl Vectors<'_, '_> {
    fn constant_bytes(&self, value: Value) -> Option<[u8; 16]> {
        let Op::VectorConst(id) = self.s.f[value].op else { return None };
        Some(self.s.f.vectors[id.index()].to_le_bytes())
    }

    pub fn rearrange(&mut self, op: VectorOp, args: &[Value]) -> Virtual {
        let index = args.last().and_then(|&last| self.s.f.integer(last)).unwrap_or(0) as u8;
        let a = self.s.value(args[0]);
        match op {
            VectorOp::Extract => self.extract(a, index),
            VectorOp::Insert => self.insert(a, args[1], index),
            VectorOp::SignBits => self.sign_bits(a),
            VectorOp::Swizzle => self.swizzle(a, args[1]),
            VectorOp::Permute => {
                let (b, indexes) =
                    (self.s.value(args[1]), self.constant_bytes(args[2]).expect("its indexes are constant"));
                self.permute(a, b, indexes.map(|index| index % if a == b { 16 } else { 32 }))
            }
            VectorOp::Narrow => {
                let b = self.s.value(args[1]);
                self.narrow(a, b)
            }
            _ => self.widen(op, a),
        }
    }

    fn extract(&mut self, a: Virtual, index: u8) -> Virtual {
        let (ty, with) = (self.lanes.ty(), Immediate::Byte(index as i8));
        let opcode = match self.lanes {
            Lanes::F32 | Lanes::F64 if index == 0 => return self.s.resized(a, SCALAR),
            Lanes::F32 => return self.s.vector_from(PSHUFD, SCALAR, a.into(), with),
            Lanes::F64 => return self.s.vector_from(PSHUFD, SCALAR, a.into(), Immediate::Byte(UPPER_HALF_TWICE as i8)),
            Lanes::I32 | Lanes::I64 if index == 0 => return self.s.out_of_vector(a, ty),
            Lanes::I8 => sse(0x66_0F3A_14),
            Lanes::I16 => sse(0x66_0F3A_15),
            Lanes::I32 | Lanes::I64 => sse(0x66_0F3A_16).wide_if(ty == Ty::I64),
        };
        let result = self.s.new_integer();
        self.s.extract_into(result, opcode, Size::Xmm, a, with);
        result
    }

    fn insert(&mut self, a: Virtual, scalar: Value, index: u8) -> Virtual {
        let (opcode, with) = match self.lanes {
            Lanes::I8 => (sse(0x66_0F3A_20), Immediate::Byte(index as i8)),
            Lanes::I16 => (sse(0x66_0F_C4), Immediate::Byte(index as i8)),
            Lanes::I32 | Lanes::I64 => {
                (sse(0x66_0F3A_22).wide_if(self.lanes == Lanes::I64), Immediate::Byte(index as i8))
            }
            Lanes::F32 => (sse(0x66_0F3A_21), Immediate::Byte((index << 4) as i8)),
            // `movsd` from memory would clear the other lane.
            Lanes::F64 if index == 0 => {
                let scalar = Source::Register(self.s.value(scalar));
                return self.s.vector(sse(0xF2_0F_10), self.size, a, scalar);
            }
            Lanes::F64 => (sse(0x0F_16), Immediate::None),
        };
        let scalar = self.s.source(scalar);
        self.s.vector_with(opcode, self.size, a, scalar, with)
    }

    fn sign_bits(&mut self, mut a: Virtual) -> Virtual {
        if self.lanes == Lanes::I16 {
            let zero = self.all(1, 0);
            a = self.simple(VectorOp::NarrowSaturate, Lanes::I16, a, zero);
        }
        let opcode = match self.lanes.size() {
            4 => packed(float::SIGN_BITS, Lanes::F32),
            8 => packed(float::SIGN_BITS, Lanes::F64),
            _ => sse(0x66_0F_D7),
        };
        self.s.compute(opcode, self.size, Source::Register(a))
    }

    fn swizzle(&mut self, a: Virtual, indexes: Value) -> Virtual {
        if let Some(bytes) = self.constant_bytes(indexes) {
            return self.pick_bytes(a, bytes.map(|index| if index < 16 { index } else { NOTHING }));
        }
        // This sets the top bit of each index above 15.
        let (indexes, bias) = (self.s.value(indexes), self.all(1, 0x70));
        let indexes = self.simple(VectorOp::AddSaturateUn, Lanes::I8, indexes, bias);
        self.op(PSHUFB, a, indexes)
    }

    fn pick_bytes(&mut self, a: Virtual, bytes: [u8; 16]) -> Virtual {
        match of_lanes::<4>(bytes).filter(|lanes| lanes.iter().all(|&lane| lane < 4)) {
            Some([0, 1, 2, 3]) => a,
            Some(lanes) => self.of_one_with(PSHUFD, a, order(lanes)),
            None => {
                let indexes = self.s.vector_constant(&bytes);
                self.op(PSHUFB, a, indexes)
            }
        }
    }

    fn permute(&mut self, a: Virtual, b: Virtual, bytes: [u8; 16]) -> Virtual {
        let from =
            |first: u8| bytes.map(|index| if (first..first + 16).contains(&index) { index - first } else { NOTHING });
        let (from_a, from_b) = (from(0), from(16));
        if from_b == [NOTHING; 16] {
            return self.pick_bytes(a, from_a);
        }
        if from_a == [NOTHING; 16] {
            return self.pick_bytes(b, from_b);
        }
        if let Some(result) = self.permute_at_once(a, b, bytes) {
            return result;
        }
        if let Some(result) = self.permute_at_once(b, a, bytes.map(|index| index ^ 16)) {
            return result;
        }
        let (a, b) = (self.pick_bytes(a, from_a), self.pick_bytes(b, from_b));
        self.op(POR, a, b)
    }

    /// With one instruction, if there is one.
    fn permute_at_once(&mut self, a: Virtual, b: Virtual, bytes: [u8; 16]) -> Option<Virtual> {
        let follows = |source: &dyn Fn(u8) -> u8| (0..16).all(|byte| bytes[usize::from(byte)] == source(byte));
        for (lanes, is_upper) in
            [Lanes::I8, Lanes::I16, Lanes::I32, Lanes::I64].into_iter().flat_map(|it| [(it, false), (it, true)])
        {
            let size = lanes.size() as u8;
            if follows(&|byte| 16 * (byte / size % 2) + 8 * u8::from(is_upper) + byte / size / 2 * size + byte % size) {
                return Some(self.op(unpacking(lanes, is_upper), a, b));
            }
        }
        if follows(&|byte| bytes[0] + byte) {
            return Some(self.op_with(PALIGNR, b, a, bytes[0]));
        }
        if let Some(words) = of_lanes::<8>(bytes).filter(|words| (0..).zip(words).all(|(lane, word)| word % 8 == lane))
        {
            return Some(self.op_with(
                PBLENDW,
                a,
                b,
                words.into_iter().rev().fold(0, |bits, word| 2 * bits + word / 8),
            ));
        }
        let lanes @ [0..4, 0..4, 4..8, 4..8] = of_lanes::<4>(bytes)? else { return None };
        Some(self.op_with(SHUFPS, a, b, order(lanes)))
    }

    fn narrow(&mut self, a: Virtual, b: Virtual) -> Virtual {
        if self.lanes == Lanes::I64 {
            return self.op_with(SHUFPS, a, b, order([0, 2, 0, 2]));
        }
        let lower_half = self.all(self.lanes.size(), (1 << (4 * self.lanes.size())) - 1);
        let (a, b) = (self.op(PAND, a, lower_half), self.op(PAND, b, lower_half));
        self.simple(VectorOp::NarrowSaturateUn, self.lanes, a, b)
    }

    fn widen(&mut self, op: VectorOp, mut a: Virtual) -> Virtual {
        if op == VectorOp::WidenUpperUn {
            let zero = self.all(1, 0);
            return self.op(unpacking(self.lanes, true), a, zero);
        }
        if op == VectorOp::WidenUpper {
            a = self.of_one_with(PSHUFD, a, UPPER_HALF_TWICE);
        }
        let signed = by_lanes([0x0F38_20, 0x0F38_23, 0x0F38_25, 0], self.lanes).expect("the lanes can be wider");
        self.of_one(signed.plus(if op == VectorOp::WidenLowerUn { 0x10 } else { 0 }), a)
    }
}
