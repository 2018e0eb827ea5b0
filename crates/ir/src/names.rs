//! The words of the IR's text, which the printer and the parser share.

use crate::{
    Access, Atomic, Barrier, Binary, CacheKind, Checked, Cond, Lanes, Mem, Op, Ordering, Probe, Ty, Unary, VectorOp,
};

pub(crate) trait Named: Copy + PartialEq + 'static {
    const NAMES: &'static [(Self, &'static str)];

    fn name(self) -> &'static str {
        Self::NAMES.iter().find(|(known, _)| *known == self).map_or("?", |&(_, name)| name)
    }

    fn named(name: &str) -> Option<Self> {
        Self::NAMES.iter().find(|(_, known)| *known == name).map(|&(value, _)| value)
    }
}

macro_rules! names {
    ($($ty:ident { $($variant:ident $(($inner:expr))? = $name:literal)* })*) => {$(
        impl Named for $ty {
            const NAMES: &'static [(Self, &'static str)] = &[$(($ty::$variant $(($inner))?, $name)),*];
        }
    )*};
}

names! {
    Ty {
        I32 = "i32" I64 = "i64" Ref = "ref" Byref = "byref" F32 = "f32" F64 = "f64"
        V128 = "v128" V256 = "v256" V512 = "v512"
    }
    Mem {
        I8 = "i8" U8 = "u8" I16 = "i16" U16 = "u16" I32 = "i32" I64 = "i64" F32 = "f32" F64 = "f64"
        V128 = "v128" V256 = "v256" V512 = "v512" Ref = "ref" Byref = "byref"
    }
    Unary {
        Neg = "neg" Not = "not"
        Narrow(Mem::I8) = "narrow_i8" Narrow(Mem::U8) = "narrow_u8"
        Narrow(Mem::I16) = "narrow_i16" Narrow(Mem::U16) = "narrow_u16"
        SignExtend = "sign_extend" ZeroExtend = "zero_extend" Truncate = "truncate"
        SignedToFloat = "signed_to_float" UnsignedToFloat = "unsigned_to_float"
        FloatToSigned = "float_to_signed" FloatToUnsigned = "float_to_unsigned" FloatToFloat = "float_to_float"
        Bitcast = "bitcast" Abs = "abs" Sqrt = "sqrt" Floor = "floor" Ceiling = "ceiling"
        RoundToZero = "round_to_zero" RoundToEven = "round_to_even"
        LeadingZeros = "leading_zeros" TrailingZeros = "trailing_zeros" PopCount = "pop_count" SwapBytes = "swap_bytes"
    }
    Binary {
        Add = "add" Sub = "sub" Mul = "mul" Div = "div" Rem = "rem" DivUnsigned = "div_un" RemUnsigned = "rem_un"
        MulHigh = "mul_high" MulHighUnsigned = "mul_high_un" And = "and" Or = "or" Xor = "xor"
        Shl = "shl" Shr = "shr" ShrUnsigned = "shr_un" RotateLeft = "rotate_left" RotateRight = "rotate_right"
    }
    Checked {
        Add = "add_ovf" Sub = "sub_ovf" Mul = "mul_ovf"
        AddUnsigned = "add_ovf_un" SubUnsigned = "sub_ovf_un" MulUnsigned = "mul_ovf_un"
    }
    Cond {
        Eq = "eq" Ne = "ne" Lt = "lt" Le = "le" Gt = "gt" Ge = "ge"
        LtUn = "lt_un" LeUn = "le_un" GtUn = "gt_un" GeUn = "ge_un"
    }
    Lanes { I8 = "i8" I16 = "i16" I32 = "i32" I64 = "i64" F32 = "f32" F64 = "f64" }
    VectorOp {
        Add = "add" Sub = "sub" Mul = "mul" Div = "div" Neg = "neg" Abs = "abs" Sqrt = "sqrt" Floor = "floor"
        Ceiling = "ceiling" Min = "min" Max = "max" MinUn = "min_un" MaxUn = "max_un" AddSaturate = "add_saturate"
        AddSaturateUn = "add_saturate_un" SubSaturate = "sub_saturate" SubSaturateUn = "sub_saturate_un" And = "and"
        Or = "or" Xor = "xor" AndNot = "and_not" Select = "select" Shl = "shl" Shr = "shr" ShrUn = "shr_un" Eq = "eq"
        Lt = "lt" Le = "le" LtUn = "lt_un" LeUn = "le_un" Splat = "splat" Extract = "extract" Insert = "insert"
        SignBits = "sign_bits" Swizzle = "swizzle" WidenLower = "widen_lower" WidenUpper = "widen_upper"
        WidenLowerUn = "widen_lower_un" WidenUpperUn = "widen_upper_un" Narrow = "narrow" ToFloat = "to_float"
        ToInteger = "to_integer" RoundToZero = "round_to_zero" RoundToEven = "round_to_even" IsZero = "is_zero"
        Lower = "lower" Upper = "upper" Join = "join" MultiplyAdd = "multiply_add"
    }
    Probe { Block = "block" Loop = "loop" }
    CacheKind { Call = "call" Delegate = "delegate" Cast = "cast" }
    Access {
        Plain = "" Field = "field" Element = "element" Volatile = "volatile" Length = "length"
        MethodTable = "method_table" Invariant = "invariant"
    }
    Barrier { None = "" Shared = "shared" Heap = "heap" Checked = "checked" }
    Ordering { Relaxed = "relaxed" Acquire = "acquire" Release = "release" Publication = "publication" Full = "" }
    Atomic { Exchange = "exchange" CompareExchange = "compare_exchange" Add = "add" }
    Op {
        Thread = "thread" Select = "select" MultiplyAdd = "multiply_add" NullCheck = "null_check"
        BoundsCheck = "bounds_check" Landing = "landing" KeepAlive = "keep_alive" Poll = "poll"
        NewString = "new_string" Variables = "variables" Retype = "retype"
    }
}
