//! The parameters of a loop that gather a result: a sum, a count, a mask, a minimum or a maximum.
//!
//! Floats are never gathered, since that would change their order.

use claret_ir::{Binary, Cond, Function, Op, Ty, Value, VectorOp};

use crate::Editor;

const OPERATIONS: [(Binary, VectorOp); 4] = [
    (Binary::Add, VectorOp::Add),
    (Binary::And, VectorOp::And),
    (Binary::Or, VectorOp::Or),
    (Binary::Xor, VectorOp::Xor),
];

/// Each keeps the first of two values if these hold between them.
const EXTREMES: [([Cond; 2], VectorOp); 4] = [
    ([Cond::Lt, Cond::Le], VectorOp::Min),
    ([Cond::Gt, Cond::Ge], VectorOp::Max),
    ([Cond::LtUn, Cond::LeUn], VectorOp::MinUn),
    ([Cond::GtUn, Cond::GeUn], VectorOp::MaxUn),
];

pub struct Total {
    /// Among the parameters.
    pub position: usize,
    pub ty: Ty,
    pub op: VectorOp,
    /// What each iteration contributes.
    pub operand: Value,
    /// Only the iterations in which this comparison has this outcome do.
    pub condition: Option<(Value, bool)>,
    /// The parameter, and the instructions that make its next value.
    pub steps: Vec<Value>,
}

fn other_operand(f: &Function, value: Value, known: Value) -> Option<Value> {
    match f[value].args[..] {
        [a, b] if a == known => Some(b),
        [a, b] if b == known => Some(a),
        _ => None,
    }
}

impl Total {
    pub fn find(f: &Function, position: usize, param: Value, next: Value) -> Option<Total> {
        let ty = Some(f.ty(param)).filter(|ty| ty.is_integer())?;
        if let Op::Binary(op) = f[next].op {
            let (op, operand) = (OPERATIONS.iter().find(|known| known.0 == op)?.1, other_operand(f, next, param)?);
            return Some(Total { position, ty, op, operand, condition: None, steps: vec![param, next] });
        }
        let (Op::Select, &[test, yes, no]) = (f[next].op, &f[next].args[..]) else { return None };
        let Op::Compare(cond) = f[test].op else { return None };
        let (changed, outcome) = if no == param { (yes, true) } else { (yes == param).then_some((no, false))? };
        if other_operand(f, test, param) == Some(changed) {
            let keeps_first = if f[test].args[0] == yes { cond } else { cond.swapped() };
            let op = EXTREMES.iter().find(|known| known.0.contains(&keeps_first))?.1;
            return Some(Total { position, ty, op, operand: changed, condition: None, steps: vec![param, test, next] });
        }
        if !matches!(f[changed].op, Op::Binary(_)) {
            return None;
        }
        let mut total = Total::find(f, position, param, changed)?;
        total.condition = Some((test, outcome));
        total.steps.push(next);
        Some(total)
    }

    /// Whether taking a value twice is the same as taking it once. Otherwise zero changes nothing.
    pub fn is_idempotent(&self) -> bool {
        !matches!(self.op, VectorOp::Add | VectorOp::Xor)
    }

    /// Gathers two scalars.
    pub fn combine(&self, e: &mut Editor, a: Value, b: Value) -> Value {
        if let Some(&(op, _)) = OPERATIONS.iter().find(|known| known.1 == self.op) {
            return e.binary(op, a, b);
        }
        let ([cond, _], _) = *EXTREMES.iter().find(|known| known.1 == self.op).expect("it is in one of the tables");
        let keeps_first = e.emit(Op::Compare(cond), &[a, b], Ty::I32);
        e.emit(Op::Select, &[keeps_first, a, b], self.ty)
    }
}
