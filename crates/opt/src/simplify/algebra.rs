//! Rules that restate one instruction in a canonical or cheaper form, with no new operand but a constant.
//!
//! A constant is the second operand. Nothing else is reordered, because an address's first operand is its base.

use claret_ir::{
    Access, Binary, Cond, Function, Inst, Lanes, Op, Ty, Unary, Value, Values, VectorOp, copied_lanes, is_boolean,
};

use crate::Editor;

/// The most rules that are tried in a row on one instruction.
pub const MAX_STEPS: usize = 6;

type Rewritten = Option<(Op, Values)>;

fn to(op: Op, args: &[Value]) -> Rewritten {
    Some((op, args.into()))
}

fn width(ty: Ty) -> i64 {
    i64::from(ty.mem().size()) * 8
}

/// The other operand and the constant, if the value is this operation with a constant.
fn with_constant(f: &Function, value: Value, op: Binary) -> Option<(Value, i64)> {
    let inst = &f[value];
    (inst.op == Op::Binary(op)).then(|| Some((inst.args[0], f.integer(inst.args[1])?)))?
}

/// The simplest value that is zero exactly when this one is.
pub fn condition(f: &Function, value: Value) -> Value {
    let inst = &f[value];
    if inst.op == Op::Compare(Cond::Ne) && f.integer(inst.args[1]) == Some(0) { inst.args[0] } else { value }
}

pub fn rewrite(e: &mut Editor, value: Value) -> Rewritten {
    let f = &*e.f;
    let Inst { op, ref args, .. } = f[value];
    match op {
        Op::Unary(op) => unary(f, op, args[0]),
        Op::Binary(op) if f.ty(value).is_integer() => binary(e, op, args[0], args[1]),
        Op::Binary(Binary::Div) => divide_float(e, args[0], args[1]),
        Op::Compare(cond) if f.ty(args[0]).is_integer() => compare(e, cond, args[0], args[1]),
        Op::Select | Op::ThrowIf(_) if condition(f, args[0]) != args[0] => {
            Some((op, std::iter::once(condition(f, args[0])).chain(args[1..].iter().copied()).collect()))
        }
        Op::Vector(VectorOp::Insert, lanes) => mask_lanes(e, lanes, value),
        Op::BoundsCheck => Some((op, narrow_pair(e, Cond::LtUn, args[0], args[1])?.1)),
        Op::Load(mem, offset, access) => {
            let (base, offset) = absorb_offset(f, args[0], offset)?;
            to(Op::Load(mem, offset, access), &[base])
        }
        Op::Store(mem, offset, barrier, access) => match f[args[1]].op {
            Op::Unary(Unary::Narrow(kept)) if kept.size() >= mem.size() => to(op, &[args[0], f[args[1]].args[0]]),
            _ => {
                let (base, offset) = absorb_offset(f, args[0], offset)?;
                to(Op::Store(mem, offset, barrier, access), &[base, args[1]])
            }
        },
        _ => None,
    }
}

/// `Vector2` and `Vector3` are copied into zeros a lane at a time, which one mask does.
fn mask_lanes(e: &mut Editor, lanes: Lanes, insertion: Value) -> Rewritten {
    let f = &*e.f;
    let (source, taken, rest) = copied_lanes(f, lanes, &f[insertion].args)?;
    let bits = |value: Value| Some(u128::from_le_bytes(f.vector(value)?.try_into().ok()?));
    let kept = match f[rest].op {
        Op::Vector(VectorOp::And, _) if f[rest].args[0] == source => bits(f[rest].args[1])?,
        _ => bits(rest).filter(|&bits| bits == 0)?,
    };
    let width = 8 * lanes.size();
    let each = (0..lanes.count()).filter(|index| taken >> index & 1 != 0);
    let mask = each.fold(kept, |mask, index| mask | ((1 << width) - 1) << (width * index));
    to(Op::Vector(VectorOp::And, lanes), &[source, e.vector(&mask.to_le_bytes())])
}

/// The constant that a vector is, if it is only put together from constants.
pub fn constant_vector(e: &mut Editor, value: Value) -> Option<Value> {
    let (f, Inst { op: Op::Vector(op, lanes), args, ty: Some(ty), .. }) = (&*e.f, &e.f[value]) else { return None };
    let (size, lane_size) = (ty.size() as usize, lanes.size() as usize);
    let lane = |scalar: Value| if let Op::Const(bits) = f[scalar].op { Some(bits.to_le_bytes()) } else { None };
    let bytes = match op {
        VectorOp::Splat => lane(args[0])?[..lane_size].repeat(size / lane_size),
        VectorOp::Lower => f.vector(args[0])?[..size].to_vec(),
        VectorOp::Upper => f.vector(args[0])?[size..].to_vec(),
        VectorOp::Join => [f.vector(args[0])?, f.vector(args[1])?].concat(),
        VectorOp::Insert => {
            let (mut bytes, start) = (f.vector(args[0])?.to_vec(), f.integer(args[2])? as usize * lane_size);
            bytes[start..start + lane_size].copy_from_slice(&lane(args[1])?[..lane_size]);
            bytes
        }
        _ => return None,
    };
    Some(e.vector(&bytes))
}

fn absorb_offset(f: &Function, address: Value, offset: i32) -> Option<(Value, i32)> {
    let (base, added) = with_constant(f, address, Binary::Add)?;
    Some((base, offset.checked_add(added.try_into().ok()?)?))
}

fn is_length(f: &Function, value: Value) -> bool {
    matches!(f[value].op, Op::Load(_, _, Access::Length))
}

fn unary(f: &Function, op: Unary, a: Value) -> Rewritten {
    match (op, f[a].op) {
        (Unary::Narrow(outer), Op::Unary(Unary::Narrow(inner))) if outer.size() <= inner.size() => {
            to(Op::Unary(op), &f[a].args)
        }
        (Unary::SignExtend, _) if is_length(f, a) => to(Op::Unary(Unary::ZeroExtend), &[a]),
        _ => None,
    }
}

fn binary(e: &mut Editor, op: Binary, a: Value, b: Value) -> Rewritten {
    use Binary::*;
    let (f, ty) = (&*e.f, e.f.ty(a));
    if op.is_commutative() && f.integer(a).is_some() {
        return to(Op::Binary(op), &[b, a]);
    }
    let Some(constant) = f.integer(b) else {
        return match op {
            Or | Xor | Add => rotation(f, a, b).or_else(|| rotation(f, b, a)),
            _ if op.is_shift() => {
                let (count, mask) = with_constant(f, b, And)?;
                (!mask & (width(ty) - 1) == 0).then(|| to(Op::Binary(op), &[a, count]))?
            }
            _ => None,
        };
    };
    let magnitude = constant as u64 & u64::MAX >> (64 - width(ty));
    let power = magnitude.is_power_of_two().then(|| i64::from(magnitude.ilog2()));
    let (op, a, constant) = match (op, with_constant(f, a, op), power) {
        (Xor, ..) if constant == 1 && matches!(f[a].op, Op::Compare(_)) => return negate(f, a),
        (Sub, ..) => (Add, a, constant.wrapping_neg()),
        (Add, Some((x, inner)), _) => (Add, x, inner.wrapping_add(constant)),
        (Mul, Some((x, inner)), _) => (Mul, x, inner.wrapping_mul(constant)),
        (And, Some((x, inner)), _) => (And, x, inner & constant),
        (Or, Some((x, inner)), _) => (Or, x, inner | constant),
        (Xor, Some((x, inner)), _) => (Xor, x, inner ^ constant),
        _ if op.is_shift() && !(0..width(ty)).contains(&constant) => (op, a, constant & (width(ty) - 1)),
        (Shl | Shr | ShrUnsigned, Some((x, inner)), _) if inner >= 0 && inner + constant < width(ty) => {
            (op, x, inner + constant)
        }
        (Mul, _, Some(power)) => (Shl, a, power),
        (DivUnsigned, _, Some(power)) => (ShrUnsigned, a, power),
        (RemUnsigned, _, Some(_)) => (And, a, constant.wrapping_sub(1)),
        _ => return None,
    };
    to(Op::Binary(op), &[a, e.number(if op.is_shift() { Ty::I32 } else { ty }, constant)])
}

fn rotation(f: &Function, left: Value, right: Value) -> Rewritten {
    let ((x, up), (y, down)) = (with_constant(f, left, Binary::Shl)?, with_constant(f, right, Binary::ShrUnsigned)?);
    let is_rotation = x == y && up > 0 && down > 0 && up + down == width(f.ty(x));
    is_rotation.then(|| to(Op::Binary(Binary::RotateLeft), &f[left].args))?
}

/// The reciprocal of a power of two is exact, so multiplying by it rounds the same.
fn divide_float(e: &mut Editor, a: Value, b: Value) -> Rewritten {
    let (Op::Const(bits), ty) = (e.f[b].op, e.f.ty(b)) else { return None };
    let reciprocal = if ty == Ty::F32 {
        let reciprocal = f32::from_bits(bits as u32).recip();
        (bits << 41 == 0 && reciprocal.is_normal()).then_some(reciprocal.to_bits().into())
    } else {
        let reciprocal = f64::from_bits(bits as u64).recip();
        (bits << 12 == 0 && reciprocal.is_normal()).then_some(reciprocal.to_bits() as i64)
    };
    to(Op::Binary(Binary::Mul), &[a, e.number(ty, reciprocal?)])
}

fn negate(f: &Function, comparison: Value) -> Rewritten {
    let Inst { op: Op::Compare(cond), ref args, .. } = f[comparison] else { return None };
    to(Op::Compare(cond.negated(f.ty(args[0]))), args)
}

fn compare(e: &mut Editor, cond: Cond, a: Value, b: Value) -> Rewritten {
    let f = &*e.f;
    match (cond, f.integer(b)) {
        _ if f.integer(a).is_some() => to(Op::Compare(cond.swapped()), &[b, a]),
        (Cond::GtUn, Some(0)) => to(Op::Compare(Cond::Ne), &[a, b]),
        (Cond::LeUn, Some(0)) => to(Op::Compare(Cond::Eq), &[a, b]),
        (Cond::Eq, Some(0)) if matches!(f[a].op, Op::Compare(_)) => negate(f, a),
        (Cond::Eq | Cond::Ne, Some(0)) if f[a].op == Op::Binary(Binary::Xor) => to(Op::Compare(cond), &f[a].args),
        (Cond::Ne, Some(1)) if is_boolean(f, a) => to(Op::Compare(Cond::Eq), &[a, e.zero(e.f.ty(a))]),
        _ => narrow_pair(e, cond, a, b).map(|(cond, args)| (Op::Compare(cond), args)),
    }
}

/// The same comparison between `I32`s, if both operands were extended from them in one way.
fn narrow_pair(e: &mut Editor, cond: Cond, a: Value, b: Value) -> Option<(Cond, Values)> {
    let f = &*e.f;
    let is_extension = |value: Value, kind: Unary| match f[value].op {
        Op::Const(bits) if kind == Unary::SignExtend => i32::try_from(bits).is_ok(),
        Op::Const(bits) => u32::try_from(bits).is_ok(),
        Op::Unary(op @ (Unary::SignExtend | Unary::ZeroExtend)) => op == kind || is_length(f, f[value].args[0]),
        _ => false,
    };
    let both = |kind| f.ty(a) == Ty::I64 && is_extension(a, kind) && is_extension(b, kind);
    let cond = match cond {
        _ if both(Unary::SignExtend) => cond,
        _ if !both(Unary::ZeroExtend) => return None,
        Cond::Lt => Cond::LtUn,
        Cond::Le => Cond::LeUn,
        Cond::Gt => Cond::GtUn,
        Cond::Ge => Cond::GeUn,
        _ => cond,
    };
    let narrow = |value| e.fold(Op::Unary(Unary::Truncate), &[value], Ty::I32);
    Some((cond, [a, b].into_iter().map(narrow).collect::<Option<_>>()?))
}
