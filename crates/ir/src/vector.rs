//! Operations on vectors.

use smallvec::SmallVec;

use crate::Ty;

/// How a vector is divided.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Lanes {
    I8,
    I16,
    I32,
    I64,
    F32,
    F64,
}

impl Lanes {
    /// Of one lane, in bytes.
    #[inline]
    pub const fn size(self) -> u32 {
        match self {
            Lanes::I8 => 1,
            Lanes::I16 => 2,
            Lanes::I32 | Lanes::F32 => 4,
            Lanes::I64 | Lanes::F64 => 8,
        }
    }

    /// In 128 bits.
    #[inline]
    pub const fn count(self) -> u32 {
        16 / self.size()
    }

    /// The type of one lane as a scalar.
    #[inline]
    pub const fn ty(self) -> Ty {
        match self {
            Lanes::I8 | Lanes::I16 | Lanes::I32 => Ty::I32,
            Lanes::I64 => Ty::I64,
            Lanes::F32 => Ty::F32,
            Lanes::F64 => Ty::F64,
        }
    }
}

/// The lanes are those of the operands. `Un` takes integers as unsigned.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum VectorOp {
    Add,
    Sub,
    Mul,
    /// Of floats only, like `Sqrt` and the four roundings.
    Div,
    /// [a, b, c]: `a * b + c` of floats, rounded once.
    MultiplyAdd,
    Neg,
    Abs,
    Sqrt,
    Floor,
    Ceiling,
    RoundToZero,
    RoundToEven,
    /// For floats, a NaN wins and -0 is below +0.
    Min,
    Max,
    MinUn,
    MaxUn,
    /// Of 8-bit and 16-bit lanes only.
    AddSaturate,
    AddSaturateUn,
    SubSaturate,
    SubSaturateUn,
    And,
    Or,
    Xor,
    /// [a, b]: `a & !b`.
    AndNot,
    /// [mask, where set, where clear]
    Select,
    /// [vector, `I32` count], modulo the width of a lane.
    Shl,
    Shr,
    ShrUn,
    /// All ones in the lanes where it holds.
    Eq,
    Lt,
    Le,
    LtUn,
    LeUn,
    /// [scalar]
    Splat,
    /// [vector, constant index], of 128 bits, like the next. A small integer is extended with zeros.
    Extract,
    /// [vector, scalar, constant index]
    Insert,
    /// An integer with the top bit of each lane. It is an `I64` only for 64 lanes.
    SignBits,
    /// An `I32`: 1 if no bit is set, and else 0.
    IsZero,
    /// The halves of a wide vector, and [lower, upper] to make one.
    Lower,
    Upper,
    Join,
    /// [bytes, indexes], of 128 bits. An index above 15 gives 0.
    Swizzle,
    /// Half of the integer lanes, at twice their width.
    WidenLower,
    WidenUpper,
    WidenLowerUn,
    WidenUpperUn,
    /// [a, b]: the lower half of each integer lane of both.
    Narrow,
    /// From `I32` lanes.
    ToFloat,
    /// From `F32` lanes, saturating.
    ToInteger,
}

impl VectorOp {
    /// The types of its operands and of its result, for vectors of this type.
    pub fn signature(self, lanes: Lanes, vector: Ty) -> (SmallVec<[Ty; 3]>, Ty) {
        use VectorOp::*;
        let (operands, result): (&[Ty], _) = match self {
            Neg | Abs | Sqrt | Floor | Ceiling | RoundToZero | RoundToEven | ToFloat | ToInteger => (&[vector], vector),
            WidenLower | WidenUpper | WidenLowerUn | WidenUpperUn => (&[vector], vector),
            Select | MultiplyAdd => (&[vector; 3], vector),
            Shl | Shr | ShrUn => (&[vector, Ty::I32], vector),
            Splat => (&[lanes.ty()], vector),
            Extract => (&[Ty::V128, Ty::I32], lanes.ty()),
            Insert => (&[Ty::V128, lanes.ty(), Ty::I32], Ty::V128),
            Swizzle => (&[Ty::V128; 2], Ty::V128),
            SignBits if vector.size() / lanes.size() > 32 => (&[vector], Ty::I64),
            SignBits | IsZero => (&[vector], Ty::I32),
            Lower | Upper => (&[vector], vector.half()),
            Join => (&[vector; 2], Ty::vector(2 * vector.size())),
            _ => (&[vector; 2], vector),
        };
        (SmallVec::from_slice(operands), result)
    }

    pub const fn is_comparison(self) -> bool {
        matches!(self, VectorOp::Eq | VectorOp::Lt | VectorOp::Le | VectorOp::LtUn | VectorOp::LeUn)
    }
}
