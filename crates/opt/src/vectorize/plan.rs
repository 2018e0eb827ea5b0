//! Whether a loop can be vectorized, and what each of its values becomes.

use claret_ir::{Binary, Block, Cond, EdgeId, Function, Lanes, Mem, Op, Terminator, Ty, Unary, Value, VectorOp};
use rustc_hash::FxHashMap;

use super::totals::Total;

const MAX_INSTS: usize = 120;
const MAX_ACCESSES: usize = 12;

/// What a value of the loop is in consecutive iterations.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Invariant,
    /// An integer that grows by this much: an index, an offset or an address.
    Linear(i64),
    /// It has a lane for each iteration. Of a lane of one or two bytes, only those bits are right.
    Varying,
    /// A comparison, whose lanes are all ones or all zeros.
    Mask,
    /// An `I64` that was extended from a varying `I32`, which only a sum may use.
    Widened,
    /// A parameter that gathers a result, or a step towards its next value. Nothing else may use it.
    Total,
    /// The loop's own test.
    Test,
}

pub struct Plan {
    pub block: Block,
    pub entry: EdgeId,
    /// Its position among the parameters.
    pub counter: usize,
    pub limit: Value,
    /// Of a lane, in bytes. A smaller element is extended as it is loaded.
    pub size: u32,
    pub totals: Vec<Total>,
    kinds: FxHashMap<Value, Kind>,
}

fn binary_op(op: Binary, size: u32) -> Option<VectorOp> {
    Some(match op {
        Binary::Add => VectorOp::Add,
        Binary::Sub => VectorOp::Sub,
        Binary::Mul => VectorOp::Mul,
        Binary::And => VectorOp::And,
        Binary::Or => VectorOp::Or,
        Binary::Xor => VectorOp::Xor,
        Binary::Shl if size >= 4 => VectorOp::Shl,
        Binary::Shr if size == 4 => VectorOp::Shr,
        Binary::ShrUnsigned if size >= 4 => VectorOp::ShrUn,
        _ => return None,
    })
}

impl Plan {
    pub fn new(f: &Function, block: Block, entry: EdgeId) -> Option<Plan> {
        let data = &f[block];
        let (mut sizes, mut stores) = (Vec::new(), false);
        for &value in &data.insts {
            if let Op::Load(mem, _, access) | Op::Store(mem, _, _, access) = f[value].op {
                if mem.ty().is_tracked() || mem.ty().is_vector() || !access.is_ordinary() {
                    return None;
                }
                sizes.push(mem.size());
                stores |= f[value].ty.is_none();
            }
        }
        if data.cold || data.insts.len() > MAX_INSTS || sizes.len() > MAX_ACCESSES {
            return None;
        }
        let (&least, &most) = (sizes.iter().min()?, sizes.iter().max()?);
        if least == most
            && let Some(plan) = Plan::with_size(f, block, entry, most)
        {
            return Some(plan);
        }
        // Accesses with different strides may come to overlap, however far apart they start.
        if least < 4 && most <= 4 && !stores { Plan::with_size(f, block, entry, 4) } else { None }
    }

    fn with_size(f: &Function, block: Block, entry: EdgeId, size: u32) -> Option<Plan> {
        let data = &f[block];
        let Terminator::Branch(test, [back, _]) = &data.terminator else { return None };
        let (Op::Compare(Cond::Lt), &[next, limit]) = (f[*test].op, &f[*test].args[..]) else { return None };
        if back.target != block || f.ty(next) != Ty::I32 {
            return None;
        }
        let steps = |index: usize| back.args[index] == next && f.split_offset(next) == (data.params[index], 1);
        let counter = (0..data.params.len()).find(|&index| steps(index))?;

        let kinds = FxHashMap::from_iter([(data.params[counter], Kind::Linear(1)), (*test, Kind::Test)]);
        let mut this = Plan { block, entry, counter, limit, size, totals: Vec::new(), kinds };
        for index in (0..data.params.len()).filter(|&index| index != counter) {
            let total = Total::find(f, index, data.params[index], back.args[index])?;
            this.kinds.extend(total.steps.iter().map(|&step| (step, Kind::Total)));
            this.totals.push(total);
        }
        for &value in &data.insts {
            if !this.kinds.contains_key(&value) {
                let kind = this.classify(f, value)?;
                this.kinds.insert(value, kind);
            }
        }
        let is_possible = this.kind(limit) == Kind::Invariant && this.totals.iter().all(|it| this.can_gather(f, it));
        is_possible.then_some(this)
    }

    pub fn kind(&self, value: Value) -> Kind {
        self.kinds.get(&value).copied().unwrap_or(Kind::Invariant)
    }

    pub fn lanes(&self, ty: Ty) -> Option<Lanes> {
        Some(match (ty, self.size) {
            (Ty::I32, 1) => Lanes::I8,
            (Ty::I32, 2) => Lanes::I16,
            (Ty::I32, 4) => Lanes::I32,
            (Ty::I64, 8) => Lanes::I64,
            (Ty::F32, 4) => Lanes::F32,
            (Ty::F64, 8) => Lanes::F64,
            _ => return None,
        })
    }

    fn has_lanes(&self, f: &Function, value: Value) -> bool {
        let is_index = self.kind(value) == Kind::Linear(1) && f.ty(value) == Ty::I32;
        let has_values = is_index || matches!(self.kind(value), Kind::Invariant | Kind::Varying | Kind::Mask);
        has_values && self.lanes(f.ty(value)).is_some()
    }

    fn can_gather(&self, f: &Function, total: &Total) -> bool {
        let is_long_sum = self.kind(total.operand) == Kind::Widened && total.op == VectorOp::Add;
        let has_mask = total.condition.is_none_or(|(condition, _)| self.kind(condition) == Kind::Mask);
        self.size >= 4 && has_mask && (is_long_sum || self.has_lanes(f, total.operand))
    }

    pub fn lane_op(&self, f: &Function, value: Value) -> Option<VectorOp> {
        let (inst, is_float) = (&f[value], f[value].ty.is_some_and(|ty| !ty.is_integer()));
        match inst.op {
            Op::Binary(Binary::Div) if is_float => Some(VectorOp::Div),
            Op::Binary(op) if op.is_shift() && self.kind(inst.args[1]) != Kind::Invariant => None,
            Op::Binary(op) => binary_op(op, self.size),
            Op::Unary(Unary::Neg) => Some(VectorOp::Neg),
            Op::Unary(Unary::Abs) if is_float || self.size == 4 => Some(VectorOp::Abs),
            Op::Unary(Unary::Sqrt) => Some(VectorOp::Sqrt),
            Op::Unary(Unary::SignedToFloat) if self.size == 4 => Some(VectorOp::ToFloat),
            _ => None,
        }
    }

    fn classify(&self, f: &Function, value: Value) -> Option<Kind> {
        use Kind::*;
        let inst = &f[value];
        let kinds = Vec::from_iter(inst.args.iter().map(|&arg| self.kind(arg)));
        let is_index = |position: usize| kinds[position] == Linear(1) && f.ty(inst.args[position]) == Ty::I32;
        let have_lanes = |values: &[Value]| values.iter().all(|&arg| self.has_lanes(f, arg));
        let stride = |mem: Mem| Linear(mem.size().into());
        Some(match (inst.op, &kinds[..]) {
            (Op::Binary(Binary::Add), &[Linear(step), Invariant] | &[Invariant, Linear(step)]) => Linear(step),
            (Op::Binary(Binary::Sub), &[Linear(step), Invariant]) => Linear(step),
            // An index that wrapped round would have failed a check, or been a wild pointer.
            (Op::Unary(Unary::ZeroExtend | Unary::SignExtend), _) if is_index(0) => Linear(1),
            (Op::Binary(Binary::Shl), [Linear(1), _]) if inst.ty == Some(Ty::I64) => {
                Linear(1 << f.integer(inst.args[1]).filter(|count| (0..4).contains(count))?)
            }
            (Op::BoundsCheck, [_, Invariant]) if is_index(0) => Invariant,
            (Op::NullCheck, [Linear(_)]) => Invariant,
            (Op::Load(mem, ..), &[address]) if address == stride(mem) => Varying,
            (Op::Store(mem, ..), &[address, _]) if address == stride(mem) && have_lanes(&inst.args[1..]) => Invariant,
            (Op::Unary(Unary::Narrow(mem)), [Varying]) if mem.size() == self.size || self.size == 4 => Varying,
            (Op::Unary(Unary::SignExtend | Unary::ZeroExtend), [Varying | Mask]) if self.size == 4 => Widened,
            (Op::Compare(_), _) if self.size >= 4 && have_lanes(&inst.args) => Mask,
            (Op::Select, [Mask, _, _]) if have_lanes(&inst.args[1..]) => Varying,
            (op, _) => {
                let operands = if matches!(op, Op::Binary(op) if op.is_shift()) { &inst.args[..1] } else { &inst.args };
                self.lane_op(f, value).and(self.lanes(inst.ty?))?;
                have_lanes(operands).then_some(Varying)?
            }
        })
    }
}
