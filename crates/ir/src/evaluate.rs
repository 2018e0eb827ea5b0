//! What the arithmetic operations give for constants, in the representation of [`crate::Op::Const`].

use std::cmp::Ordering;

use crate::{Binary, Checked, Cond, Mem, Ty, Unary};

pub(crate) fn width(ty: Ty) -> u32 {
    ty.mem().size() * 8
}

fn wrap(ty: Ty, bits: i64) -> i64 {
    match ty {
        Ty::I32 => i64::from(bits as i32),
        Ty::F32 => i64::from(bits as u32),
        _ => bits,
    }
}

fn unsigned(ty: Ty, bits: i64) -> u64 {
    if ty == Ty::I32 { u64::from(bits as u32) } else { bits as u64 }
}

fn float(ty: Ty, bits: i64) -> f64 {
    if ty == Ty::F32 { f64::from(f32::from_bits(bits as u32)) } else { f64::from_bits(bits as u64) }
}

/// A double has over twice a single's precision, so rounding twice is exact for `+ - * /` and square roots.
fn from_float(ty: Ty, value: f64) -> i64 {
    if ty == Ty::F32 { i64::from((value as f32).to_bits()) } else { value.to_bits() as i64 }
}

pub fn unary(op: Unary, from: Ty, to: Ty, a: i64) -> Option<i64> {
    let sign = 1i64 << (width(from) - 1);
    let spare = 64 - width(from);
    let bits = match op {
        Unary::Neg if from.is_integer() => a.wrapping_neg(),
        Unary::Neg => a ^ sign,
        Unary::Abs if from.is_integer() => a.wrapping_abs(),
        Unary::Abs => a & !sign,
        Unary::Not => !a,
        Unary::Narrow(Mem::I8) => i64::from(a as i8),
        Unary::Narrow(Mem::U8) => i64::from(a as u8),
        Unary::Narrow(Mem::I16) => i64::from(a as i16),
        Unary::Narrow(Mem::U16) => i64::from(a as u16),
        Unary::Narrow(_) => return None,
        Unary::SignExtend | Unary::Truncate | Unary::Bitcast => a,
        Unary::ZeroExtend => i64::from(a as u32),
        Unary::SignedToFloat if to == Ty::F32 => i64::from((a as f32).to_bits()),
        Unary::SignedToFloat => from_float(to, a as f64),
        Unary::UnsignedToFloat if to == Ty::F32 => i64::from((unsigned(from, a) as f32).to_bits()),
        Unary::UnsignedToFloat => from_float(to, unsigned(from, a) as f64),
        Unary::FloatToSigned if to == Ty::I32 => i64::from(float(from, a) as i32),
        Unary::FloatToSigned => float(from, a) as i64,
        Unary::FloatToUnsigned if to == Ty::I32 => i64::from(float(from, a) as u32),
        Unary::FloatToUnsigned => float(from, a) as u64 as i64,
        Unary::FloatToFloat => from_float(to, float(from, a)),
        Unary::Sqrt => from_float(to, float(from, a).sqrt()),
        Unary::Floor => from_float(to, float(from, a).floor()),
        Unary::Ceiling => from_float(to, float(from, a).ceil()),
        Unary::RoundToZero => from_float(to, float(from, a).trunc()),
        Unary::RoundToEven => from_float(to, float(from, a).round_ties_even()),
        Unary::LeadingZeros => i64::from(unsigned(from, a).leading_zeros() - spare),
        Unary::TrailingZeros => i64::from(a.trailing_zeros().min(width(from))),
        Unary::PopCount => i64::from(unsigned(from, a).count_ones()),
        Unary::SwapBytes => a.swap_bytes() >> spare,
    };
    Some(wrap(to, bits))
}

/// `None` for a division that would trap.
#[inline]
pub fn binary(op: Binary, ty: Ty, a: i64, b: i64) -> Option<i64> {
    if !ty.is_integer() {
        let (a, b) = (float(ty, a), float(ty, b));
        let result = match op {
            Binary::Add => a + b,
            Binary::Sub => a - b,
            Binary::Mul => a * b,
            Binary::Div => a / b,
            _ => return None,
        };
        return Some(from_float(ty, result));
    }
    let width = width(ty);
    let (ua, ub, count) = (unsigned(ty, a), unsigned(ty, b), b as u32 % width);
    let rotate_left = |count: u32| (ua << (count % width) | ua >> ((width - count) % width)) as i64;
    let bits = match op {
        Binary::Add => a.wrapping_add(b),
        Binary::Sub => a.wrapping_sub(b),
        Binary::Mul => a.wrapping_mul(b),
        Binary::Div | Binary::Rem if b == -1 && a == -1 << (width - 1) => return None,
        Binary::Div => a.checked_div(b)?,
        Binary::Rem => a.checked_rem(b)?,
        Binary::DivUnsigned => ua.checked_div(ub)? as i64,
        Binary::RemUnsigned => ua.checked_rem(ub)? as i64,
        Binary::MulHigh => ((i128::from(a) * i128::from(b)) >> width) as i64,
        Binary::MulHighUnsigned => ((u128::from(ua) * u128::from(ub)) >> width) as i64,
        Binary::And => a & b,
        Binary::Or => a | b,
        Binary::Xor => a ^ b,
        Binary::Shl => a << count,
        Binary::Shr => a >> count,
        Binary::ShrUnsigned => (ua >> count) as i64,
        Binary::RotateLeft => rotate_left(count),
        Binary::RotateRight => rotate_left(width - count),
    };
    Some(wrap(ty, bits))
}

/// `None` on overflow.
pub fn checked(op: Checked, ty: Ty, a: i64, b: i64) -> Option<i64> {
    let (ua, ub) = (unsigned(ty, a), unsigned(ty, b));
    let fit = |bits: i64| (wrap(ty, bits) == bits).then_some(bits);
    let fit_unsigned = |bits: u64| (unsigned(ty, bits as i64) == bits).then_some(wrap(ty, bits as i64));
    match op {
        Checked::Add => fit(a.checked_add(b)?),
        Checked::Sub => fit(a.checked_sub(b)?),
        Checked::Mul => fit(a.checked_mul(b)?),
        Checked::AddUnsigned => fit_unsigned(ua.checked_add(ub)?),
        Checked::SubUnsigned => fit_unsigned(ua.checked_sub(ub)?),
        Checked::MulUnsigned => fit_unsigned(ua.checked_mul(ub)?),
    }
}

pub fn compare(cond: Cond, ty: Ty, a: i64, b: i64) -> bool {
    let un = matches!(cond, Cond::LtUn | Cond::LeUn | Cond::GtUn | Cond::GeUn);
    let ordering = match (ty.is_integer(), un) {
        (true, true) => unsigned(ty, a).cmp(&unsigned(ty, b)),
        (true, false) => a.cmp(&b),
        (false, _) => match float(ty, a).partial_cmp(&float(ty, b)) {
            Some(ordering) => ordering,
            None => return un || cond == Cond::Ne,
        },
    };
    holds(cond, ordering)
}

pub(crate) fn holds(cond: Cond, ordering: Ordering) -> bool {
    match cond {
        Cond::Eq => ordering.is_eq(),
        Cond::Ne => ordering.is_ne(),
        Cond::Lt | Cond::LtUn => ordering.is_lt(),
        Cond::Le | Cond::LeUn => ordering.is_le(),
        Cond::Gt | Cond::GtUn => ordering.is_gt(),
        Cond::Ge | Cond::GeUn => ordering.is_ge(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_would_trap_or_throw_has_no_value() {
        assert_eq!(binary(Binary::Div, Ty::I32, 1, 0), None);
        assert_eq!(binary(Binary::Rem, Ty::I32, i32::MIN.into(), -1), None);
        assert_eq!(binary(Binary::Div, Ty::I64, i32::MIN.into(), -1), Some(1 << 31));
        assert_eq!(checked(Checked::Add, Ty::I32, i32::MAX.into(), 1), None);
        assert_eq!(checked(Checked::AddUnsigned, Ty::I32, i32::MAX.into(), 1), Some(i32::MIN.into()));
        assert_eq!(checked(Checked::SubUnsigned, Ty::I64, 0, 1), None);
    }

    #[test]
    fn a_long_is_rounded_to_a_single_once() {
        let just_above_a_tie = (1 << 60) + (1 << 36) + 1;
        let rounded_up = ((1i64 << 60) + (1 << 37)) as f32;
        assert_eq!(unary(Unary::SignedToFloat, Ty::I64, Ty::F32, just_above_a_tie), Some(rounded_up.to_bits().into()));
    }

    #[test]
    fn only_the_unordered_conditions_hold_for_nan() {
        let nan = f64::NAN.to_bits() as i64;
        for cond in [Cond::Eq, Cond::Lt, Cond::Le, Cond::Gt, Cond::Ge] {
            assert!(!compare(cond, Ty::F64, nan, 0));
            assert!(compare(cond.negated(Ty::F64), Ty::F64, nan, 0));
        }
    }
}
