//! Writes the vector loop that a plan describes.

use claret_ir::{
    Access, Barrier, Binary, Block, Cond, Edge, Inst, Lanes, Mem, Op, Terminator, Ty, Unary, Value, VectorOp,
};
use rustc_hash::FxHashMap;

use super::guards::safe_iterations;
use super::plan::{Kind, Plan};
use super::totals::Total;
use crate::Editor;

struct Builder<'a, 'f> {
    e: &'a mut Editor<'f>,
    plan: &'a Plan,
    /// The block before the vector loop, which takes what is invariant.
    before: Block,
    ty: Ty,
    /// The vector loop's form of each value. What is linear stays a scalar, that of the first lane.
    values: FxHashMap<Value, Value>,
    /// Each comparison's mask, and the outcome in the lanes where that is set.
    masks: FxHashMap<Value, (Value, bool)>,
}

pub fn vector_loop(e: &mut Editor, plan: &Plan) {
    let [before, body, done] = [(); 3].map(|()| e.f.add_block());
    let first = std::mem::replace(&mut e.f[plan.entry], before.into());
    let (ty, start) = (e.options.vector, first.args[plan.counter]);
    let width = ty.size() / plan.size;

    let count = safe_iterations(e, plan, start);
    let count = e.binary_with(Binary::And, count, -i64::from(width));
    let end = e.binary(Binary::Add, start, count);
    let mut b = Builder { e, plan, before, ty, values: FxHashMap::default(), masks: FxHashMap::default() };
    let mut entering = Edge { target: body, args: [start].into_iter().collect() };
    for total in &plan.totals {
        let initial = first.args[total.position];
        let neutral = if total.is_idempotent() { b.op(VectorOp::Splat, lanes_of(total), &[initial]) } else { b.zero() };
        entering.args.push(neutral);
    }
    b.e.close(before, Vec::new());
    b.e.f[before].terminator = Terminator::Branch(count, [entering, first.clone()]);

    let counter = b.e.f.add_param(body, Ty::I32);
    b.values.insert(b.e.f[plan.block].params[plan.counter], counter);
    for value in b.e.f[plan.block].insts.clone() {
        b.translate(value);
    }
    let mut gathered = Vec::new();
    for total in &plan.totals {
        let so_far = b.e.f.add_param(body, ty);
        gathered.push(b.gather(total, so_far));
    }
    let next = e.binary_with(Binary::Add, counter, width);
    let goes_on = e.emit(Op::Compare(Cond::Lt), &[next, end], Ty::I32);
    let again = Edge { target: body, args: [next].into_iter().chain(gathered.iter().copied()).collect() };
    e.close(body, Vec::new());
    e.f[body].terminator = Terminator::Branch(goes_on, [again, done.into()]);

    let mut rest = first;
    rest.args[plan.counter] = end;
    for (total, vector) in plan.totals.iter().zip(gathered) {
        rest.args[total.position] = reduce(e, total, rest.args[total.position], vector);
    }
    e.close(done, Vec::new());
    e.f[done].terminator = Terminator::Jump(rest);
}

fn lanes_of(total: &Total) -> Lanes {
    if total.ty == Ty::I32 { Lanes::I32 } else { Lanes::I64 }
}

/// Gathers a vector's lanes into a scalar.
fn reduce(e: &mut Editor, total: &Total, mut scalar: Value, mut vector: Value) -> Value {
    let lanes = lanes_of(total);
    while e.f.ty(vector) != Ty::V128 {
        let half = e.f.ty(vector).half();
        let halves = [VectorOp::Lower, VectorOp::Upper].map(|op| e.emit(Op::Vector(op, lanes), &[vector], half));
        vector = e.emit(Op::Vector(total.op, lanes), &halves, half);
    }
    for lane in 0..lanes.count() {
        let lane = e.number(Ty::I32, lane.into());
        let part = e.push(Op::Vector(VectorOp::Extract, lanes), &[vector, lane], Some(total.ty));
        scalar = total.combine(e, scalar, part);
    }
    scalar
}

fn widenings(is_signed: bool) -> [VectorOp; 2] {
    if is_signed {
        [VectorOp::WidenLower, VectorOp::WidenUpper]
    } else {
        [VectorOp::WidenLowerUn, VectorOp::WidenUpperUn]
    }
}

impl Builder<'_, '_> {
    fn op(&mut self, op: VectorOp, lanes: Lanes, args: &[Value]) -> Value {
        self.e.push(Op::Vector(op, lanes), args, Some(self.ty))
    }

    fn zero(&mut self) -> Value {
        self.e.zero(self.ty)
    }

    fn lanes(&self, value: Value) -> Lanes {
        self.plan.lanes(self.e.f.ty(value)).expect("the plan has checked that it has lanes")
    }

    /// A constant with this byte at the bottom of each lane.
    fn small_numbers(&mut self, of_lane: impl Fn(u8) -> u8) -> Value {
        let mut bytes = vec![0; self.ty.size() as usize];
        for (lane, bottom) in (0..).zip(bytes.iter_mut().step_by(self.plan.size as usize)) {
            *bottom = of_lane(lane);
        }
        self.e.vector(&bytes)
    }

    /// An operand with a lane for each iteration.
    fn vector(&mut self, value: Value) -> Value {
        let lanes = self.lanes(value);
        match self.plan.kind(value) {
            Kind::Invariant => {
                let (op, args) = (Op::Vector(VectorOp::Splat, lanes), [value][..].into());
                self.e.f.append(self.before, Inst { op, args, ty: Some(self.ty), site: self.e.site })
            }
            Kind::Linear(_) => {
                let first = self.op(VectorOp::Splat, lanes, &[self.values[&value]]);
                let steps = self.small_numbers(|lane| lane);
                self.op(VectorOp::Add, lanes, &[first, steps])
            }
            Kind::Mask => {
                let ones = self.small_numbers(|_| 1);
                self.only_where((value, true), ones)
            }
            _ => self.values[&value],
        }
    }

    /// Clears the lanes in which a comparison has the other outcome.
    fn only_where(&mut self, (comparison, outcome): (Value, bool), vector: Value) -> Value {
        let (mask, where_set) = self.masks[&comparison];
        self.op(if outcome == where_set { VectorOp::And } else { VectorOp::AndNot }, Lanes::I32, &[vector, mask])
    }

    fn select(&mut self, (comparison, outcome): (Value, bool), then: Value, otherwise: Value) -> Value {
        let (mask, where_set) = self.masks[&comparison];
        let args = if outcome == where_set { [mask, then, otherwise] } else { [mask, otherwise, then] };
        self.op(VectorOp::Select, Lanes::I32, &args)
    }

    /// Makes whichever of a comparison and its opposite is one instruction.
    fn compare(&mut self, cond: Cond, a: Value, b: Value) -> (Value, bool) {
        use Cond::*;
        let ty = self.e.f.ty(a);
        let is_direct = matches!(cond, Eq | Lt | Gt)
            || matches!(cond, Le | Ge if !ty.is_integer())
            || matches!(cond, LtUn | GtUn if ty.is_integer());
        let (cond, lanes) = (if is_direct { cond } else { cond.negated(ty) }, self.lanes(a));
        let mut args = [self.vector(a), self.vector(b)];
        if matches!(cond, Gt | Ge | GtUn) {
            args.reverse();
        }
        let op = match cond {
            Eq => VectorOp::Eq,
            Lt | Gt => VectorOp::Lt,
            Le | Ge => VectorOp::Le,
            LtUn | GtUn => VectorOp::LtUn,
            Ne | LeUn | GeUn => unreachable!("its opposite is direct"),
        };
        (self.op(op, lanes, &args), is_direct)
    }

    /// Loads an element of one or two bytes for each lane of four.
    fn load_extended(&mut self, mem: Mem, address: Value, offset: i32) -> Value {
        let whole = match self.ty.size() / 4 * mem.size() {
            4 => Mem::I32,
            8 => Mem::I64,
            _ => Mem::V128,
        };
        let mut loaded = self.e.push(Op::Load(whole, offset, Access::Plain), &[address], Some(whole.ty()));
        let mut narrow = |op, lanes, value| self.e.push(Op::Vector(op, lanes), &[value], Some(Ty::V128));
        if whole != Mem::V128 {
            loaded = narrow(VectorOp::Splat, if whole == Mem::I32 { Lanes::I32 } else { Lanes::I64 }, loaded);
        }
        let [lower, upper] = widenings(matches!(mem, Mem::I8 | Mem::I16));
        if mem.size() == 1 {
            loaded = narrow(lower, Lanes::I8, loaded);
        }
        let first = narrow(lower, Lanes::I16, loaded);
        if self.ty == Ty::V128 {
            return first;
        }
        let second = narrow(upper, Lanes::I16, loaded);
        self.op(VectorOp::Join, Lanes::I32, &[first, second])
    }

    /// Extends the low bytes of each lane of four.
    fn narrow(&mut self, mem: Mem, vector: Value) -> Value {
        let count = self.e.number(Ty::I32, (32 - 8 * mem.size()).into());
        let raised = self.op(VectorOp::Shl, Lanes::I32, &[vector, count]);
        let back = if matches!(mem, Mem::I8 | Mem::I16) { VectorOp::Shr } else { VectorOp::ShrUn };
        self.op(back, Lanes::I32, &[raised, count])
    }

    fn translate(&mut self, value: Value) {
        let inst = self.e.f[value].clone();
        self.e.site = inst.site;
        let new = match (inst.op, self.plan.kind(value)) {
            (Op::BoundsCheck | Op::NullCheck, _) | (_, Kind::Test | Kind::Total | Kind::Widened) => return,
            (op, Kind::Linear(_)) => {
                let args = Vec::from_iter(inst.args.iter().map(|arg| *self.values.get(arg).unwrap_or(arg)));
                self.e.push(op, &args, inst.ty)
            }
            (Op::Load(mem, offset, _), _) if mem.size() < self.plan.size => {
                self.load_extended(mem, self.values[&inst.args[0]], offset)
            }
            (Op::Load(_, offset, _), _) => {
                let load = Op::Load(self.ty.mem(), offset, Access::Plain);
                self.e.push(load, &[self.values[&inst.args[0]]], Some(self.ty))
            }
            (Op::Store(_, offset, ..), _) => {
                let args = [self.values[&inst.args[0]], self.vector(inst.args[1])];
                self.e.push(Op::Store(self.ty.mem(), offset, Barrier::None, Access::Plain), &args, None)
            }
            (Op::Unary(Unary::Narrow(mem)), _) if mem.size() < self.plan.size => {
                self.narrow(mem, self.values[&inst.args[0]])
            }
            (Op::Unary(Unary::Narrow(_)), _) => self.values[&inst.args[0]],
            (Op::Compare(cond), _) => {
                let mask = self.compare(cond, inst.args[0], inst.args[1]);
                self.masks.insert(value, mask);
                return;
            }
            (Op::Select, _) => {
                let [yes, no] = [self.vector(inst.args[1]), self.vector(inst.args[2])];
                self.select((inst.args[0], true), yes, no)
            }
            (op, _) => {
                let mut args = vec![self.vector(inst.args[0])];
                if let Some(&second) = inst.args.get(1) {
                    let is_count = matches!(op, Op::Binary(op) if op.is_shift());
                    args.push(if is_count { second } else { self.vector(second) });
                }
                let op = self.plan.lane_op(self.e.f, value).expect("it was classified");
                self.op(op, self.lanes(inst.args[0]), &args)
            }
        };
        self.values.insert(value, new);
    }

    /// A total's next vector.
    fn gather(&mut self, total: &Total, so_far: Value) -> Value {
        let (lanes, source) = (lanes_of(total), self.e.f[total.operand].clone());
        let is_widened = self.plan.kind(total.operand) == Kind::Widened;
        let mut operand = self.vector(if is_widened { source.args[0] } else { total.operand });
        operand = match total.condition {
            Some(condition) if total.is_idempotent() => self.select(condition, operand, so_far),
            Some(condition) => self.only_where(condition, operand),
            None => operand,
        };
        if is_widened {
            let ops = widenings(source.op == Op::Unary(Unary::SignExtend));
            let halves = ops.map(|half| self.op(half, Lanes::I32, &[operand]));
            operand = self.op(VectorOp::Add, Lanes::I64, &halves);
        }
        self.op(total.op, lanes, &[so_far, operand])
    }
}
