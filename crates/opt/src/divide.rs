//! Turns division by a constant into shifts and multiplication by its reciprocal, after Granlund and Montgomery.
//! Multiplication by a neighbour of a power of two becomes a shift and an addition, which give their result sooner.
//!
//! It runs late, because the other passes understand these operations better than what they become.

use std::cell::OnceCell;

use claret_ir::{Binary, Cond, Op, Ty, Unary, Value};

use crate::Editor;

pub fn run(e: &mut Editor) -> bool {
    let (mut changed, magnitudes) = (false, OnceCell::new());
    for &block in e.cfg().order() {
        if !e.contains(block, |op| matches!(op, Op::Binary(op) if op.is_division() || op == Binary::Mul)) {
            continue;
        }
        for index in 0..e.f[block].insts.len() {
            // Whether a remainder is zero does not depend on its sign.
            let value = e.f[block].insts[index];
            if e.f[value].op == Op::Binary(Binary::Rem)
                && e.f.integer(e.f[value].args[1]).is_some_and(|divisor| divisor > 1 && divisor.count_ones() == 1)
                && !magnitudes.get_or_init(|| magnitudes_used(e))[value.index()]
            {
                e.f[value].op = Op::Binary(Binary::RemUnsigned);
            }
        }
        let insts = e.open(block);
        for &value in &insts {
            if let Some(result) = lower(e, value) {
                e.replace(value, result);
                changed = true;
            } else {
                e.out.push(value);
            }
        }
        e.close(block, insts);
    }
    if changed {
        e.apply_replacements();
    }
    changed
}

/// For each value, whether more is asked of it than whether it is zero.
fn magnitudes_used(e: &mut Editor) -> Vec<bool> {
    let (cfg, f) = (e.cfg(), &*e.f);
    f.used_beyond_tests(&cfg, |inst| {
        matches!(inst.op, Op::Compare(Cond::Eq | Cond::Ne)) && f.integer(inst.args[1]) == Some(0)
    })
}

fn lower(e: &mut Editor, value: Value) -> Option<Value> {
    let inst = &e.f[value];
    let Op::Binary(op) = inst.op else { return None };
    let x = inst.args[0];
    if op == Binary::Mul {
        return multiply(
            e,
            x,
            u32::try_from(e.f.integer(inst.args[1])?).ok().filter(|factor| (3..1 << 30).contains(factor))?,
        );
    }
    let divisor = e.f.integer(inst.args[1]).filter(|&divisor| op.is_division() && !(-1..=1).contains(&divisor))?;
    e.site = inst.site;
    let width = e.f.ty(x).mem().size() * 8;
    let quotient = if matches!(op, Binary::Div | Binary::Rem) {
        let quotient = signed(e, x, divisor.unsigned_abs(), width);
        if divisor < 0 { e.unary(Unary::Neg, quotient, e.f.ty(x)) } else { quotient }
    } else {
        let divisor = divisor as u64 & u64::MAX >> (64 - width);
        if op == Binary::RemUnsigned && divisor.is_power_of_two() {
            return Some(e.binary_with(Binary::And, x, (divisor - 1) as i64));
        }
        unsigned(e, x, divisor, width)
    };
    if matches!(op, Binary::Div | Binary::DivUnsigned) {
        return Some(quotient);
    }
    let multiple = if divisor > 0 && divisor.count_ones() == 1 {
        e.binary_with(Binary::Shl, quotient, divisor.ilog2())
    } else {
        e.binary_with(Binary::Mul, quotient, divisor)
    };
    Some(e.binary(Binary::Sub, x, multiple))
}

fn multiply(e: &mut Editor, x: Value, factor: u32) -> Option<Value> {
    let choices = [(Binary::Add, factor - 1), (Binary::Sub, factor + 1)];
    let (op, power) = choices.into_iter().find(|choice| choice.1.is_power_of_two())?;
    let shifted = e.binary_with(Binary::Shl, x, power.ilog2());
    Some(e.binary(op, shifted, x))
}

/// `2^power / divisor`, rounded up, for a divisor that is not a power of two.
fn reciprocal(power: u32, divisor: u64) -> u128 {
    (u128::MAX >> (128 - power)) / u128::from(divisor) + 1
}

fn signed(e: &mut Editor, x: Value, divisor: u64, width: u32) -> Value {
    let log = divisor.ilog2();
    let sign = if divisor == 2 { x } else { e.binary_with(Binary::Shr, x, width - 1) };
    if divisor.is_power_of_two() {
        let bias = e.binary_with(Binary::ShrUnsigned, sign, width - log);
        let biased = e.binary(Binary::Add, x, bias);
        return e.binary_with(Binary::Shr, biased, log);
    }
    let factor = reciprocal(width + log, divisor) as i64;
    let floor = if width == 32 {
        let wide = e.unary(Unary::SignExtend, x, Ty::I64);
        let product = e.binary_with(Binary::Mul, wide, factor);
        let shifted = e.binary_with(Binary::Shr, product, width + log);
        e.unary(Unary::Truncate, shifted, Ty::I32)
    } else {
        // The factor's top bit makes it negative, which adding `x` undoes.
        let high = e.binary_with(Binary::MulHigh, x, factor);
        let corrected = e.binary(Binary::Add, high, x);
        e.binary_with(Binary::Shr, corrected, log)
    };
    e.binary(Binary::Sub, floor, sign)
}

fn unsigned(e: &mut Editor, x: Value, divisor: u64, width: u32) -> Value {
    let log = divisor.ilog2();
    if divisor.is_power_of_two() {
        return e.binary_with(Binary::ShrUnsigned, x, log);
    }
    let factor = reciprocal(width + log, divisor);
    let is_precise = factor * u128::from(divisor) - (1 << (width + log)) <= 1 << log;
    if width == 32 {
        let wide = e.unary(Unary::ZeroExtend, x, Ty::I64);
        let quotient = if is_precise {
            let product = e.binary_with(Binary::Mul, wide, factor as i64);
            e.binary_with(Binary::ShrUnsigned, product, width + log)
        } else {
            e.binary_with(Binary::MulHighUnsigned, wide, reciprocal(64, divisor) as i64)
        };
        return e.unary(Unary::Truncate, quotient, Ty::I32);
    }
    if is_precise {
        let high = e.binary_with(Binary::MulHighUnsigned, x, factor as i64);
        return e.binary_with(Binary::ShrUnsigned, high, log);
    }
    // The factor needs 65 bits. Its top one contributes `x`, which is added in halves so as not to overflow.
    let high = e.binary_with(Binary::MulHighUnsigned, x, reciprocal(width + log + 1, divisor) as i64);
    let rest = e.binary(Binary::Sub, x, high);
    let half = e.binary_with(Binary::ShrUnsigned, rest, 1);
    let sum = e.binary(Binary::Add, half, high);
    e.binary_with(Binary::ShrUnsigned, sum, log)
}
