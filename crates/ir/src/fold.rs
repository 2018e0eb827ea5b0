//! Folding that needs no context: it looks at an operation's operands and creates no instruction.

use std::cmp::Ordering;

use claret_abi::object::NULL_GUARD_SIZE;

use crate::{
    Access, Binary, Callee, Checked, Cond, Function, Helper, Inst, Lanes, Mem, Op, Ty, Unary, Value, VectorOp, evaluate,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Folded {
    Value(Value),
    /// Of the operation's type, as in [`Op::Const`].
    Const(i64),
    /// A check that cannot fail.
    Nothing,
}

/// What an instruction with this operation, operands and result type can be replaced by.
pub fn fold(f: &Function, op: Op, args: &[Value], ty: Option<Ty>) -> Option<Folded> {
    match op {
        Op::Unary(op) => unary(f, op, args[0], ty?),
        Op::Retype => retype(f, args[0], ty?).map(Folded::Value),
        Op::Binary(op) => binary(f, op, args[0], args[1], ty?),
        Op::Checked(op) => checked(f, op, args[0], args[1], ty?),
        Op::Compare(cond) => compare(f, cond, args[0], args[1]),
        Op::Select => select(f, args[0], args[1], args[2], ty?),
        Op::Load(_, _, Access::MethodTable) => {
            let object = &f[args[0]];
            matches!(object.op, Op::New(_) | Op::NewVector(_) | Op::NewString).then(|| Folded::Value(object.args[0]))
        }
        Op::Load(_, _, Access::Length) => length(f, args[0], ty?),
        Op::Vector(VectorOp::Extract, lanes) => lane(f, lanes, args[0], f.integer(args[1])?),
        Op::Vector(VectorOp::Insert, lanes) => {
            let (source, taken, rest) = copied_lanes(f, lanes, args)?;
            (rest == source || taken.count_ones() == lanes.count()).then_some(Folded::Value(source))
        }
        Op::Vector(VectorOp::And, _) => is_all(f, args[1], 0xFF).then_some(Folded::Value(args[0])),
        Op::Vector(VectorOp::Or | VectorOp::Xor, _) => {
            let zero = args.iter().position(|&arg| is_all(f, arg, 0))?;
            Some(Folded::Value(args[1 - zero]))
        }
        Op::Vector(half @ (VectorOp::Lower | VectorOp::Upper), _) => {
            let Op::Vector(VectorOp::Join, _) = f[args[0]].op else { return None };
            Some(Folded::Value(f[args[0]].args[usize::from(half == VectorOp::Upper)]))
        }
        Op::Vector(VectorOp::Join, _) => match (&f[args[0]], &f[args[1]]) {
            (lower @ Inst { op: Op::Vector(VectorOp::Lower, _), .. }, upper) if lower.args == upper.args => {
                matches!(upper.op, Op::Vector(VectorOp::Upper, _)).then_some(Folded::Value(lower.args[0]))
            }
            _ => None,
        },
        Op::NullCheck => is_dereferenceable(f, args[0]).then_some(Folded::Nothing),
        Op::BoundsCheck => (compare(f, Cond::LtUn, args[0], args[1])? == Folded::Const(1)).then_some(Folded::Nothing),
        Op::ThrowIf(_) => (f.integer(args[0])? == 0).then_some(Folded::Nothing),
        _ => None,
    }
}

/// Whether the value is an address by the way it is made.
pub fn is_non_null(f: &Function, value: Value) -> bool {
    matches!(
        f[value].op,
        Op::Symbol(_)
            | Op::Thread
            | Op::SlotAddress(_)
            | Op::New(_)
            | Op::NewVector(_)
            | Op::NewString
            | Op::Statics(_)
            | Op::ThreadStatics(_)
            | Op::DomainStatics(_)
            | Op::Load(_, _, Access::MethodTable)
            | Op::Call(Callee::Helper(Helper::NewObject | Helper::NewVector | Helper::NewArray), _)
    )
}

/// Whether the value is 0 or 1.
pub fn is_boolean(f: &Function, value: Value) -> bool {
    upper_bound(f, value, 2).is_some_and(|bound| bound <= 1)
}

fn is_dereferenceable(f: &Function, mut address: Value) -> bool {
    for _ in 0..4 {
        match f[address].op {
            Op::Const(bits) => return bits as u64 >= NULL_GUARD_SIZE,
            Op::Binary(Binary::Add) if f.integer(f[address].args[0]).is_none() => address = f[address].args[0],
            _ => break,
        }
    }
    is_non_null(f, address)
}

/// The greatest that an integer can be, if it cannot be negative.
fn upper_bound(f: &Function, value: Value, depth: u32) -> Option<i64> {
    let inst = &f[value];
    let operand = |index: usize| upper_bound(f, inst.args[index], depth.checked_sub(1)?);
    match inst.op {
        Op::Const(bits) => (bits >= 0).then_some(bits),
        Op::Compare(_) | Op::Vector(VectorOp::IsZero, _) => Some(1),
        Op::Machine(id, _) if f[id].gives_flag() => Some(1),
        Op::Load(_, _, Access::Length) => Some(i32::MAX.into()),
        Op::Load(Mem::U8, ..) | Op::Unary(Unary::Narrow(Mem::U8)) => Some(0xFF),
        Op::Load(Mem::U16, ..) | Op::Unary(Unary::Narrow(Mem::U16)) => Some(0xFFFF),
        Op::Unary(Unary::ZeroExtend) => operand(0).or(Some(u32::MAX.into())),
        Op::Unary(Unary::SignExtend) => operand(0),
        Op::Unary(Unary::LeadingZeros | Unary::TrailingZeros | Unary::PopCount) => {
            Some(evaluate::width(inst.ty?).into())
        }
        Op::Binary(Binary::And) => operand(0).into_iter().chain(operand(1)).min(),
        Op::Binary(Binary::Or | Binary::Xor) => Some(all_ones(operand(0)? | operand(1)?)),
        Op::Binary(Binary::ShrUnsigned) => {
            let width = evaluate::width(inst.ty?);
            let count = f.integer(inst.args[1])? as u32 % width;
            let bound = operand(0).map_or(u64::MAX >> (64 - width), |bound| bound as u64);
            (count != 0).then_some((bound >> count) as i64)
        }
        _ => None,
    }
}

/// The least `2^n - 1` that is not below a non-negative number.
fn all_ones(bound: i64) -> i64 {
    u64::MAX.checked_shr(bound.leading_zeros()).unwrap_or(0) as i64
}

fn constant(f: &Function, value: Value) -> Option<i64> {
    match f[value].op {
        Op::Const(bits) => Some(bits),
        _ => None,
    }
}

fn unary(f: &Function, op: Unary, a: Value, ty: Ty) -> Option<Folded> {
    let operand = &f[a];
    match (op, operand.op) {
        (Unary::FloatToFloat | Unary::Bitcast, _) if f.ty(a) == ty => Some(Folded::Value(a)),
        (_, Op::Const(bits)) => evaluate::unary(op, f.ty(a), ty, bits).map(Folded::Const),
        (Unary::Truncate, Op::Unary(Unary::SignExtend | Unary::ZeroExtend))
        | (Unary::Neg, Op::Unary(Unary::Neg))
        | (Unary::Not, Op::Unary(Unary::Not))
        | (Unary::SwapBytes, Op::Unary(Unary::SwapBytes))
        | (Unary::Bitcast, Op::Unary(Unary::Bitcast)) => Some(Folded::Value(operand.args[0])),
        (Unary::FloatToFloat, Op::Unary(Unary::FloatToFloat)) if ty == Ty::F32 && f.ty(operand.args[0]) == ty => {
            Some(Folded::Value(operand.args[0]))
        }
        (Unary::Narrow(to), Op::Load(from, ..) | Op::Unary(Unary::Narrow(from)))
            if from == to || (from, to) == (Mem::I8, Mem::I16) =>
        {
            Some(Folded::Value(a))
        }
        (Unary::Narrow(to), _) => {
            let bits = to.size() * 8 - u32::from(matches!(to, Mem::I8 | Mem::I16));
            (upper_bound(f, a, 2)?.checked_shr(bits)? == 0).then_some(Folded::Value(a))
        }
        _ => None,
    }
}

fn retype(f: &Function, a: Value, to: Ty) -> Option<Value> {
    let is_tracked_as = |value: Value| f.ty(value).is_tracked() && f.ty(value).fits(to);
    match f[a].op {
        _ if f.ty(a) == to || is_tracked_as(a) => Some(a),
        _ if f.ty(a) != Ty::I64 => None,
        Op::Retype => Some(f[a].args[0]).filter(|&original| is_tracked_as(original)),
        Op::Const(_) => Some(a),
        _ => is_outside_heap(f, a).then_some(a),
    }
}

/// Whether an address is an offset from a slot, from statics or from other data that is no object.
fn is_outside_heap(f: &Function, mut address: Value) -> bool {
    for _ in 0..4 {
        if f[address].op == Op::Binary(Binary::Add) {
            address = f[address].args[0];
        }
    }
    use Op::{DomainStatics, SlotAddress, Statics, Symbol, Thread, ThreadStatics};
    matches!(f[address].op, SlotAddress(_) | Symbol(_) | Thread | Statics(_) | ThreadStatics(_) | DomainStatics(_))
}

fn binary(f: &Function, op: Binary, a: Value, b: Value, ty: Ty) -> Option<Folded> {
    use Binary::*;
    let (left, right) = (constant(f, a), constant(f, b));
    if let (Some(left), Some(right)) = (left, right) {
        return evaluate::binary(op, ty, left, right).map(Folded::Const);
    }
    if !ty.is_integer() {
        return None;
    }
    if left.is_some() && op.is_commutative() {
        return binary(f, op, b, a, ty);
    }
    match (op, right) {
        (Add | Sub | Or | Xor, Some(0)) | (Mul | Div | DivUnsigned, Some(1)) | (And, Some(-1)) => {
            Some(Folded::Value(a))
        }
        (Mul | MulHigh | MulHighUnsigned | And, Some(0)) | (Rem | RemUnsigned, Some(1)) => Some(Folded::Const(0)),
        (Or, Some(-1)) => Some(Folded::Const(-1)),
        (And, Some(mask)) => (all_ones(upper_bound(f, a, 2)?) & !mask == 0).then_some(Folded::Value(a)),
        (_, Some(count)) if op.is_shift() && (count as u32).is_multiple_of(evaluate::width(ty)) => {
            Some(Folded::Value(a))
        }
        _ if op.is_shift() && left == Some(0) => Some(Folded::Const(0)),
        (Sub | Xor, _) if a == b => Some(Folded::Const(0)),
        (And | Or, _) if a == b => Some(Folded::Value(a)),
        _ => None,
    }
}

fn checked(f: &Function, op: Checked, a: Value, b: Value, ty: Ty) -> Option<Folded> {
    use Checked::*;
    match (op, f.integer(a), f.integer(b)) {
        (_, Some(a), Some(b)) => evaluate::checked(op, ty, a, b).map(Folded::Const),
        (Add | AddUnsigned | Sub | SubUnsigned, _, Some(0)) | (Mul | MulUnsigned, _, Some(1)) => Some(Folded::Value(a)),
        (Add | AddUnsigned, Some(0), _) | (Mul | MulUnsigned, Some(1), _) => Some(Folded::Value(b)),
        _ => None,
    }
}

fn compare(f: &Function, cond: Cond, a: Value, b: Value) -> Option<Folded> {
    use Cond::*;
    let ty = f.ty(a);
    let known = |truth: bool| Some(Folded::Const(truth.into()));
    match (f[a].op, f[b].op) {
        (Op::Const(a), Op::Const(b)) => known(evaluate::compare(cond, ty, a, b)),
        _ if !ty.is_integer() => None,
        _ if a == b => known(evaluate::holds(cond, Ordering::Equal)),
        (Op::Const(_), _) => compare(f, cond.swapped(), b, a),
        (Op::Symbol(a), Op::Symbol(b)) if a == b || matches!(cond, Eq | Ne) => known(evaluate::holds(cond, a.cmp(&b))),
        (_, Op::Const(0)) if matches!(cond, LtUn | GeUn) => known(cond == GeUn),
        (_, Op::Const(0)) if is_non_null(f, a) => known(evaluate::holds(cond, Ordering::Greater)),
        (_, Op::Const(limit)) => match (cond, limit, upper_bound(f, a, 2)?) {
            (Ne | Gt | GtUn, 0, 1) | (Eq, 1, 1) if ty == Ty::I32 => Some(Folded::Value(a)),
            (Eq | Ne, _, bound) if (0..=bound).contains(&limit) => None,
            // The remaining relations are monotonic, so the two ends decide.
            (_, _, bound) => {
                let at_zero = evaluate::compare(cond, ty, 0, limit);
                (at_zero == evaluate::compare(cond, ty, bound, limit)).then_some(Folded::Const(at_zero.into()))
            }
        },
        _ => None,
    }
}

fn select(f: &Function, condition: Value, a: Value, b: Value, ty: Ty) -> Option<Folded> {
    if let Some(condition) = f.integer(condition) {
        return Some(Folded::Value(if condition != 0 { a } else { b }));
    }
    if a == b {
        return Some(Folded::Value(a));
    }
    let is_condition = (f.integer(a), f.integer(b)) == (Some(1), Some(0)) && f.ty(condition) == ty;
    (is_condition && is_boolean(f, condition)).then_some(Folded::Value(condition))
}

/// The allocation has succeeded, so its length fits an `I32`.
fn length(f: &Function, array: Value, ty: Ty) -> Option<Folded> {
    let (Op::NewVector(_) | Op::NewString) = f[array].op else { return None };
    let length = f[array].args[1];
    match f[length].op {
        Op::Const(length) => Some(Folded::Const(i32::try_from(length).ok()?.into())),
        Op::Unary(Unary::SignExtend | Unary::ZeroExtend) if ty == Ty::I32 => Some(Folded::Value(f[length].args[0])),
        _ => None,
    }
}

/// Whether it is a constant vector of these bytes.
fn is_all(f: &Function, vector: Value, byte: u8) -> bool {
    f.vector(vector).is_some_and(|bytes| bytes.iter().all(|&other| other == byte))
}

/// One lane of a vector that was made from scalars. Small lanes are left alone, since they are truncated.
fn lane(f: &Function, lanes: Lanes, mut vector: Value, index: i64) -> Option<Folded> {
    for _ in (0..=lanes.count()).filter(|_| lanes.size() >= 4) {
        let args = &f[vector].args;
        match f[vector].op {
            Op::Vector(VectorOp::Insert, its) if its == lanes && f.integer(args[2])? != index => vector = args[0],
            Op::Vector(VectorOp::Insert, its) if its == lanes => return Some(Folded::Value(args[1])),
            Op::Vector(VectorOp::Splat, its) if its == lanes => return Some(Folded::Value(args[0])),
            Op::VectorConst(_) => {
                let bits =
                    u128::from_le_bytes(f.vector(vector)?.try_into().ok()?) >> (8 * i64::from(lanes.size()) * index);
                return Some(Folded::Const(match lanes {
                    Lanes::I32 => (bits as i32).into(),
                    Lanes::F32 => (bits as u32).into(),
                    _ => bits as i64,
                }));
            }
            _ => break,
        }
    }
    None
}

/// For the operands of the last of some insertions that each put a lane of one vector in the same place: that vector,
/// a bit for each of those lanes, and the vector that the others come from.
pub fn copied_lanes(f: &Function, lanes: Lanes, args: &[Value]) -> Option<(Value, u32, Value)> {
    let copied = |args: &[Value]| {
        let (scalar, index) = (&f[args[1]], f.integer(args[2])?);
        let is_same_lane = scalar.op == Op::Vector(VectorOp::Extract, lanes) && f.integer(scalar.args[1])? == index;
        is_same_lane.then(|| (scalar.args[0], 1 << index))
    };
    let ((source, mut taken), mut rest) = (copied(args)?, args[0]);
    while rest != source
        && f[rest].op == Op::Vector(VectorOp::Insert, lanes)
        && let Some((_, bit)) = copied(&f[rest].args).filter(|&(from, bit)| from == source && taken & bit == 0)
    {
        (taken, rest) = (taken | bit, f[rest].args[0]);
    }
    Some((source, taken, rest))
}
