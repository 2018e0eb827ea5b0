//! Operations on vectors of 128 bits, a lane at a time.

use claret_ir::{Binary, Cond, Lanes, Ty, Unary, VectorOp, evaluate};

#[derive(Clone, Copy)]
struct Vector(u128, Lanes);

impl Vector {
    #[inline(always)]
    fn unsigned(self, index: u32) -> u64 {
        let width = 8 * self.1.size();
        (self.0 >> (index * width)) as u64 & u64::MAX >> (64 - width)
    }

    #[inline(always)]
    fn signed(self, index: u32) -> i64 {
        let spare = 64 - 8 * self.1.size();
        (self.unsigned(index) << spare) as i64 >> spare
    }

    fn float(self, index: u32) -> f64 {
        let bits = self.unsigned(index);
        if self.1 == Lanes::F32 { f32::from_bits(bits as u32).into() } else { f64::from_bits(bits) }
    }
}

#[inline(always)]
fn gather(size: u32, lane: impl Fn(u32) -> i64) -> u128 {
    let mask = u64::MAX >> (64 - 8 * size);
    (0..16 / size).fold(0, |all, index| all | u128::from(lane(index) as u64 & mask) << (8 * size * index))
}

/// Scalar operands and results are in the low bits.
pub fn apply(op: VectorOp, lanes: Lanes, operands: [u128; 3]) -> u128 {
    // The library's searches and transcoders use these two, and a constant width makes them several times faster.
    match lanes {
        Lanes::I8 => apply_to(op, Lanes::I8, operands),
        Lanes::I16 => apply_to(op, Lanes::I16, operands),
        _ => apply_to(op, lanes, operands),
    }
}

#[inline(always)]
fn apply_to(op: VectorOp, lanes: Lanes, [x, y, z]: [u128; 3]) -> u128 {
    let (a, b, size, count) = (Vector(x, lanes), Vector(y, lanes), lanes.size(), lanes.count());
    let half = |index: u32, upper: bool| index + if upper { count / 2 } else { 0 };
    match op {
        VectorOp::And => x & y,
        VectorOp::Or => x | y,
        VectorOp::Xor => x ^ y,
        VectorOp::AndNot => x & !y,
        VectorOp::Select => x & y | !x & z,
        VectorOp::Splat => gather(size, |_| x as i64),
        VectorOp::Extract => a.unsigned(y as u32).into(),
        VectorOp::Insert => gather(size, |index| if index == z as u32 { y as i64 } else { a.signed(index) }),
        VectorOp::SignBits => (0..count).map(|index| u128::from(a.signed(index) < 0) << index).sum(),
        VectorOp::Swizzle => {
            gather(1, |index| if b.unsigned(index) < 16 { a.signed(b.unsigned(index) as u32) } else { 0 })
        }
        VectorOp::IsZero => (x == 0).into(),
        VectorOp::WidenLower | VectorOp::WidenUpper => {
            gather(2 * size, |index| a.signed(half(index, op == VectorOp::WidenUpper)))
        }
        VectorOp::WidenLowerUn | VectorOp::WidenUpperUn => {
            gather(2 * size, |index| a.unsigned(half(index, op == VectorOp::WidenUpperUn)) as i64)
        }
        VectorOp::Narrow => {
            gather(size / 2, |index| if index < count { a.signed(index) } else { b.signed(index - count) })
        }
        VectorOp::MultiplyAdd => gather(size, |index| match [a, b, Vector(z, lanes)].map(|each| each.float(index)) {
            [a, b, c] if lanes == Lanes::F32 => (a as f32).mul_add(b as f32, c as f32).to_bits().into(),
            [a, b, c] => a.mul_add(b, c).to_bits() as i64,
        }),
        VectorOp::ToFloat => gather(4, |index| (a.signed(index) as f32).to_bits().into()),
        VectorOp::Eq if lanes.ty().is_integer() => {
            gather(size, |index| -i64::from(a.unsigned(index) == b.unsigned(index)))
        }
        _ if lanes.ty().is_integer() => gather(size, |index| integer_lane(op, a, b, index)),
        _ => gather(size, |index| float_lane(op, a, b, index)),
    }
}

fn integer_lane(op: VectorOp, a: Vector, b: Vector, index: u32) -> i64 {
    let (x, y, ux, uy) = (a.signed(index), b.signed(index), a.unsigned(index), b.unsigned(index));
    let width = 8 * a.1.size();
    let (count, most) = (b.0 as u32 % width, i64::MAX >> (64 - width));
    match op {
        VectorOp::Add => x.wrapping_add(y),
        VectorOp::Sub => x.wrapping_sub(y),
        VectorOp::Mul => x.wrapping_mul(y),
        VectorOp::Neg => x.wrapping_neg(),
        VectorOp::Abs => x.wrapping_abs(),
        VectorOp::Min => x.min(y),
        VectorOp::Max => x.max(y),
        VectorOp::MinUn => ux.min(uy) as i64,
        VectorOp::MaxUn => ux.max(uy) as i64,
        VectorOp::AddSaturate => (x + y).clamp(!most, most),
        VectorOp::SubSaturate => (x - y).clamp(!most, most),
        VectorOp::AddSaturateUn => ((ux + uy) as i64).min(2 * most + 1),
        VectorOp::SubSaturateUn => ux.saturating_sub(uy) as i64,
        VectorOp::Shl => x << count,
        VectorOp::Shr => x >> count,
        VectorOp::ShrUn => (ux >> count) as i64,
        VectorOp::Lt => -i64::from(x < y),
        VectorOp::Le => -i64::from(x <= y),
        VectorOp::LtUn => -i64::from(ux < uy),
        VectorOp::LeUn => -i64::from(ux <= uy),
        _ => unreachable!("{op:?} is not for integers"),
    }
}

fn float_lane(op: VectorOp, a: Vector, b: Vector, index: u32) -> i64 {
    let (ty, x, y): (Ty, _, _) = (a.1.ty(), a.unsigned(index) as i64, b.unsigned(index) as i64);
    let unary = |op| evaluate::unary(op, ty, ty, x).expect("it is defined for floats");
    let binary = |op| evaluate::binary(op, ty, x, y).expect("it is defined for floats");
    let compare = |cond| -i64::from(evaluate::compare(cond, ty, x, y));
    match op {
        VectorOp::Add => binary(Binary::Add),
        VectorOp::Sub => binary(Binary::Sub),
        VectorOp::Mul => binary(Binary::Mul),
        VectorOp::Div => binary(Binary::Div),
        VectorOp::Neg => unary(Unary::Neg),
        VectorOp::Abs => unary(Unary::Abs),
        VectorOp::Sqrt => unary(Unary::Sqrt),
        VectorOp::Floor => unary(Unary::Floor),
        VectorOp::Ceiling => unary(Unary::Ceiling),
        VectorOp::RoundToZero => unary(Unary::RoundToZero),
        VectorOp::RoundToEven => unary(Unary::RoundToEven),
        VectorOp::Eq => compare(Cond::Eq),
        VectorOp::Lt => compare(Cond::Lt),
        VectorOp::Le => compare(Cond::Le),
        VectorOp::Min | VectorOp::Max if a.float(index).is_nan() || b.float(index).is_nan() => binary(Binary::Add),
        VectorOp::Min | VectorOp::Max => {
            if a.float(index).total_cmp(&b.float(index)).is_lt() == (op == VectorOp::Min) {
                x
            } else {
                y
            }
        }
        VectorOp::ToInteger => (a.float(index) as i32).into(),
        _ => unreachable!("{op:?} is not for floats"),
    }
}
