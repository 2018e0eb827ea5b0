//! Operations on 128-bit vectors.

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
    /// Unsigned, rounding up.
    Average,
    /// The sum of each two neighbouring products, in a lane twice as wide. Of bytes, the first operand's are unsigned,
    /// and the sum saturates.
    MulPairs,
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
    /// [vector, constant index]. A small integer is extended with zeros.
    Extract,
    /// [vector, scalar, constant index]
    Insert,
    /// An `I32` with the top bit of each lane.
    SignBits,
    /// [bytes, indexes]. An index above 15 gives 0.
    Swizzle,
    /// [bytes, indexes]. An index counts modulo 16, and gives 0 if it is negative.
    LookUp,
    /// [a, b, constant indexes]: bytes of the 32 that the two make.
    Permute,
    /// Half of the integer lanes, at twice their width.
    WidenLower,
    WidenUpper,
    WidenLowerUn,
    WidenUpperUn,
    /// [a, b]: the lower half of each integer lane of both.
    Narrow,
    /// The same, but signed lanes of 16 or 32 bits saturate to signed or to unsigned ones.
    NarrowSaturate,
    NarrowSaturateUn,
    /// From `I32` lanes.
    ToFloat,
    /// From `F32` lanes, saturating.
    ToInteger,
}

impl VectorOp {
    /// The types of its operands and of its result.
    pub fn signature(self, lanes: Lanes) -> (SmallVec<[Ty; 3]>, Ty) {
        use {Ty::V128, VectorOp::*};
        let (operands, result): (&[Ty], _) = match self {
            Neg | Abs | Sqrt | Floor | Ceiling | RoundToZero | RoundToEven | ToFloat | ToInteger => (&[V128], V128),
            WidenLower | WidenUpper | WidenLowerUn | WidenUpperUn => (&[V128], V128),
            Select | Permute | MultiplyAdd => (&[V128; 3], V128),
            Shl | Shr | ShrUn => (&[V128, Ty::I32], V128),
            Splat => (&[lanes.ty()], V128),
            Extract => (&[V128, Ty::I32], lanes.ty()),
            Insert => (&[V128, lanes.ty(), Ty::I32], V128),
            SignBits => (&[V128], Ty::I32),
            _ => (&[V128; 2], V128),
        };
        (SmallVec::from_slice(operands), result)
    }
}
