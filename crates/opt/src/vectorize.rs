//! Runs the early iterations of a simple counted loop several at a time, in vectors.
//!
//! The loop is one block that counts up by one, and walks over elements of one size. A vector loop goes before it, for
//! as many iterations as are sure to pass every bounds check, and none if a store is within a vector of another access.
//! The loop itself stays, and always does the last iteration. So it is what throws, and what later code takes values from.
//!
//! Floats are never summed, since that would change their order.

use claret_ir::{
    Access, Barrier, Binary, Block, Cond, Edge, EdgeId, Function, Lanes, Mem, Op, Terminator, Ty, Unary, Value,
    VectorOp,
};
use rustc_hash::FxHashMap;

use crate::Editor;

const MAX_INSTS: usize = 120;
const MAX_ACCESSES: usize = 12;

/// What a value of the loop is in consecutive iterations.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Invariant,
    /// An integer that grows by this much: an index, an offset or an address.
    Linear(i64),
    /// It has a lane for each iteration. Of a lane of one or two bytes, only those bits are right.
    Varying,
    /// An `I64` that was extended from a varying `I32`, which only a sum may use.
    Widened,
    /// A parameter that gathers a result, or its next value.
    Total,
    /// The loop's own test.
    Test,
}

struct Plan {
    block: Block,
    entry: EdgeId,
    counter: usize,
    limit: Value,
    /// Of an element, in bytes.
    size: u32,
    kinds: FxHashMap<Value, Kind>,
    /// Each parameter that gathers a result, by position, with its operation.
    totals: Vec<(usize, VectorOp)>,
}

pub fn run(e: &mut Editor) -> bool {
    let cfg = e.cfg();
    let plan = |&block: &Block| match *cfg.incoming(block) {
        [entry, back] if back.from == block && !matches!(e.f[entry.from].terminator, Terminator::Protect(_)) => {
            Plan::new(e.f, block, entry)
        }
        _ => None,
    };
    let plans = Vec::from_iter(cfg.order().iter().filter_map(plan));
    for plan in &plans {
        plan.apply(e);
        e.flow_changed();
    }
    !plans.is_empty()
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
    fn new(f: &Function, block: Block, entry: EdgeId) -> Option<Plan> {
        let data = &f[block];
        let Terminator::Branch(test, [back, _]) = &data.terminator else { return None };
        let (Op::Compare(Cond::Lt), &[next, limit]) = (f[*test].op, &f[*test].args[..]) else { return None };
        let steps = |index: usize| back.args[index] == next && f.split_offset(next) == (data.params[index], 1);
        if back.target != block || data.cold || data.insts.len() > MAX_INSTS || f.ty(next) != Ty::I32 {
            return None;
        }
        let counter = (0..data.params.len()).find(|&index| steps(index))?;
        let accesses = Vec::from_iter(data.insts.iter().filter_map(|&value| match f[value].op {
            Op::Load(mem, ..) | Op::Store(mem, ..) => Some(mem),
            _ => None,
        }));
        let size = accesses.first().filter(|_| accesses.len() <= MAX_ACCESSES)?.size();
        if accesses.iter().any(|&mem| mem.size() != size || mem == Mem::Ref || mem.ty().is_vector()) {
            return None;
        }

        let kinds = data.params.iter().map(|&param| (param, Kind::Total)).collect();
        let mut this = Plan { block, entry, counter, limit, size, kinds, totals: Vec::new() };
        this.kinds.insert(data.params[counter], Kind::Linear(1));
        for &value in &data.insts {
            let kind = if value == *test { Kind::Test } else { this.classify(f, value)? };
            this.kinds.insert(value, kind);
        }
        for index in (0..data.params.len()).filter(|&index| index != counter) {
            let update = &f[back.args[index]];
            let Op::Binary(op) = update.op else { return None };
            if !update.args.contains(&data.params[index]) || this.kind(back.args[index]) != Kind::Total {
                return None;
            }
            this.totals.push((index, binary_op(op, size)?));
        }
        // So each parameter has one update, and nothing else in the loop sees either.
        let updates = data.insts.iter().filter(|&&value| this.kind(value) == Kind::Total).count();
        (updates == this.totals.len() && this.kind(limit) == Kind::Invariant).then_some(this)
    }

    fn kind(&self, value: Value) -> Kind {
        self.kinds.get(&value).copied().unwrap_or(Kind::Invariant)
    }

    fn lanes(&self, ty: Ty) -> Option<Lanes> {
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
        (is_index || matches!(self.kind(value), Kind::Invariant | Kind::Varying)) && self.lanes(f.ty(value)).is_some()
    }

    fn lane_op(&self, f: &Function, value: Value) -> Option<VectorOp> {
        let (inst, is_float) = (&f[value], f[value].ty.is_some_and(|ty| !ty.is_integer()));
        match inst.op {
            Op::Binary(Binary::Div) if is_float => Some(VectorOp::Div),
            Op::Binary(op) if op.is_shift() && self.kind(inst.args[1]) != Kind::Invariant => None,
            Op::Binary(op) => binary_op(op, self.size),
            Op::Unary(Unary::Neg) => Some(VectorOp::Neg),
            Op::Unary(Unary::Abs) if is_float => Some(VectorOp::Abs),
            Op::Unary(Unary::Sqrt) => Some(VectorOp::Sqrt),
            Op::Unary(Unary::SignedToFloat) if self.size == 4 => Some(VectorOp::ToFloat),
            _ => None,
        }
    }

    fn classify(&self, f: &Function, value: Value) -> Option<Kind> {
        use Kind::*;
        let inst = &f[value];
        let (kinds, stride) = (Vec::from_iter(inst.args.iter().map(|&arg| self.kind(arg))), Linear(self.size.into()));
        let is_index = |position: usize| kinds[position] == Linear(1) && f.ty(inst.args[position]) == Ty::I32;
        Some(match (inst.op, &kinds[..]) {
            (Op::Binary(Binary::Add), &[Linear(step), Invariant] | &[Invariant, Linear(step)]) => Linear(step),
            (Op::Binary(Binary::Sub), &[Linear(step), Invariant]) => Linear(step),
            // An index that wrapped round would have failed a check, or been a wild pointer.
            (Op::Unary(Unary::ZeroExtend | Unary::SignExtend), _) if is_index(0) => Linear(1),
            (Op::Binary(Binary::Shl), [Linear(1), _]) if inst.ty == Some(Ty::I64) => {
                Linear(1 << f.integer(inst.args[1]).filter(|count| (0..4).contains(count))?)
            }
            (Op::BoundsCheck, [_, Invariant]) if is_index(0) => Invariant,
            (Op::Load(_, _, access), &[address]) if address == stride && access.is_ordinary() => Varying,
            (Op::Store(..), &[address, _]) if address == stride && self.has_lanes(f, inst.args[1]) => Invariant,
            (Op::Unary(Unary::Narrow(mem)), [Varying]) if mem.size() == self.size => Varying,
            (Op::Unary(Unary::SignExtend | Unary::ZeroExtend), [Varying]) if self.size == 4 => Widened,
            (
                Op::Binary(op @ (Binary::Add | Binary::And | Binary::Or | Binary::Xor)),
                [Total, other] | [other, Total],
            ) => {
                let is_whole = *other == Varying && self.size >= 4 || *other == Widened && op == Binary::Add;
                (is_whole && inst.ty?.is_integer()).then_some(Total)?
            }
            (op, _) => {
                let operands = if matches!(op, Op::Binary(op) if op.is_shift()) { &inst.args[..1] } else { &inst.args };
                self.lane_op(f, value).and(self.lanes(inst.ty?))?;
                operands.iter().all(|&arg| self.has_lanes(f, arg)).then_some(Varying)?
            }
        })
    }

    fn apply(&self, e: &mut Editor) {
        let [checks, body, done] = [(); 3].map(|()| e.f.add_block());
        let first = std::mem::replace(&mut e.f[self.entry], checks.into());
        let (params, start, width) =
            (e.f[self.block].params.clone(), first.args[self.counter], e.options.vector.size() / self.size);

        let count = self.safe_iterations(e, start);
        let count = e.binary_with(Binary::And, count, -i64::from(width));
        let (end, zero) = (e.binary(Binary::Add, start, count), e.zero(e.options.vector));
        let ones = e.vector(&vec![0xFF; e.options.vector.size() as usize]);
        let identities = self.totals.iter().map(|total| if total.1 == VectorOp::And { ones } else { zero });
        let entering = Edge { target: body, args: [start].into_iter().chain(identities).collect() };
        e.close(checks, Vec::new());
        e.f[checks].terminator = Terminator::Branch(count, [entering, first.clone()]);

        let counter = e.f.add_param(body, Ty::I32);
        let mut values = FxHashMap::from_iter([(params[self.counter], counter)]);
        values.extend(self.totals.iter().map(|total| (params[total.0], e.f.add_param(body, e.options.vector))));
        e.f[self.block].insts.clone().into_iter().for_each(|value| self.widen(e, value, checks, &mut values));
        let back = e.f[self.block].terminator.edges()[0].args.clone();
        let totals = Vec::from_iter(self.totals.iter().map(|total| values[&back[total.0]]));
        let next = e.binary_with(Binary::Add, counter, width);
        let goes_on = e.emit(Op::Compare(Cond::Lt), &[next, end], Ty::I32);
        let again = Edge { target: body, args: [next].into_iter().chain(totals.iter().copied()).collect() };
        e.close(body, Vec::new());
        e.f[body].terminator = Terminator::Branch(goes_on, [again, done.into()]);

        let mut rest = first;
        rest.args[self.counter] = end;
        for (&(index, gathering), mut total) in self.totals.iter().zip(totals) {
            let (op, ty) = (e.f[back[index]].op, e.f.ty(params[index]));
            let lanes = if ty == Ty::I32 { Lanes::I32 } else { Lanes::I64 };
            while e.f.ty(total) != Ty::V128 {
                let half = e.f.ty(total).half();
                let halves = [VectorOp::Lower, VectorOp::Upper].map(|op| e.emit(Op::Vector(op, lanes), &[total], half));
                total = e.emit(Op::Vector(gathering, lanes), &halves, half);
            }
            for lane in 0..lanes.count() {
                let lane = e.number(Ty::I32, lane.into());
                let part = e.push(Op::Vector(VectorOp::Extract, lanes), &[total, lane], Some(ty));
                rest.args[index] = e.emit(op, &[rest.args[index], part], ty);
            }
        }
        e.close(done, Vec::new());
        e.f[done].terminator = Terminator::Jump(rest);
    }

    /// How many iterations, from the first, can run in any grouping and leave one over. It is unsigned.
    fn safe_iterations(&self, e: &mut Editor, start: Value) -> Value {
        let zero = e.zero(Ty::I32);
        let only_if = |e: &mut Editor, cond, [a, b]: [Value; 2], count, otherwise| {
            let holds = e.emit(Op::Compare(cond), &[a, b], Ty::I32);
            e.emit(Op::Select, &[holds, count, otherwise], Ty::I32)
        };
        let all = e.binary(Binary::Sub, self.limit, start);
        let all_but_one = e.binary_with(Binary::Sub, all, 1);
        let mut count = only_if(e, Cond::Lt, [start, self.limit], all_but_one, zero);
        let mut values = FxHashMap::from_iter([(e.f[self.block].params[self.counter], start)]);
        let mut accesses: Vec<(Value, bool)> = Vec::new();
        for value in e.f[self.block].insts.clone() {
            let inst = e.f[value].clone();
            let args = Vec::from_iter(inst.args.iter().map(|arg| *values.get(arg).unwrap_or(arg)));
            match (inst.op, inst.ty) {
                (op, Some(ty)) if matches!(self.kind(value), Kind::Linear(_)) => {
                    _ = values.insert(value, e.emit(op, &args, ty))
                }
                (Op::BoundsCheck, _) => {
                    let room = e.binary(Binary::Sub, args[1], args[0]);
                    let room = only_if(e, Cond::LtUn, [args[0], args[1]], room, zero);
                    count = only_if(e, Cond::LtUn, [count, room], count, room);
                }
                (Op::Load(_, offset, _) | Op::Store(_, offset, ..), ty) => {
                    let (address, is_store) = (e.binary_with(Binary::Add, args[0], offset), ty.is_none());
                    for &(other, _) in accesses.iter().filter(|other| other.1 || is_store) {
                        let distance = e.binary(Binary::Sub, address, other);
                        let reach = i64::from(e.options.vector.size()) - 1;
                        let biased = e.binary_with(Binary::Add, distance, reach);
                        let [none, near] = [0, 2 * reach + 1].map(|bytes| e.number(Ty::I64, bytes));
                        let if_apart = only_if(e, Cond::LtUn, [biased, near], zero, count);
                        count = only_if(e, Cond::Eq, [distance, none], count, if_apart);
                    }
                    accesses.push((address, is_store));
                }
                _ => {}
            }
        }
        count
    }

    /// An operand with a lane for each iteration.
    fn vector(&self, e: &mut Editor, value: Value, before: Block, values: &FxHashMap<Value, Value>) -> Value {
        let lanes = self.lanes(e.f.ty(value));
        let splat = |scalar| (Op::Vector(VectorOp::Splat, lanes.expect("it has lanes")), [scalar]);
        match self.kind(value) {
            Kind::Invariant => {
                let (op, args) = splat(value);
                e.f.append(
                    before,
                    claret_ir::Inst { op, args: args[..].into(), ty: Some(e.options.vector), site: e.site },
                )
            }
            Kind::Linear(_) => {
                let ((op, args), size) = (splat(values[&value]), self.size as usize);
                let byte = |byte: usize| if byte.is_multiple_of(size) { (byte / size) as u8 } else { 0 };
                let steps = e.vector(&Vec::from_iter((0..e.options.vector.size() as usize).map(byte)));
                let operands = [e.push(op, &args, Some(e.options.vector)), steps];
                e.push(Op::Vector(VectorOp::Add, lanes.expect("it has lanes")), &operands, Some(e.options.vector))
            }
            _ => values[&value],
        }
    }

    /// Emits the vector loop's form of an instruction. What is invariant goes in the block before.
    fn widen(&self, e: &mut Editor, value: Value, before: Block, values: &mut FxHashMap<Value, Value>) {
        let inst = e.f[value].clone();
        e.site = inst.site;
        let lane_op =
            |e: &mut Editor, op, lanes, args: &[Value]| e.push(Op::Vector(op, lanes), args, Some(e.options.vector));
        let new = match (inst.op, self.kind(value)) {
            (Op::BoundsCheck, _) | (_, Kind::Test) => return,
            (op, Kind::Linear(_)) => {
                let args = Vec::from_iter(inst.args.iter().map(|arg| *values.get(arg).unwrap_or(arg)));
                e.push(op, &args, inst.ty)
            }
            (Op::Load(_, offset, _), _) => e.push(
                Op::Load(e.options.vector.mem(), offset, Access::Plain),
                &[values[&inst.args[0]]],
                Some(e.options.vector),
            ),
            (Op::Store(_, offset, ..), _) => {
                let stored = self.vector(e, inst.args[1], before, values);
                e.push(
                    Op::Store(e.options.vector.mem(), offset, Barrier::None, Access::Plain),
                    &[values[&inst.args[0]], stored],
                    None,
                )
            }
            (Op::Unary(Unary::Narrow(_)), _) => values[&inst.args[0]],
            (op, Kind::Widened) => {
                let halves = match op {
                    Op::Unary(Unary::SignExtend) => [VectorOp::WidenLower, VectorOp::WidenUpper],
                    _ => [VectorOp::WidenLowerUn, VectorOp::WidenUpperUn],
                };
                let halves = halves.map(|half| lane_op(e, half, Lanes::I32, &[values[&inst.args[0]]]));
                lane_op(e, VectorOp::Add, Lanes::I64, &halves)
            }
            (op, _) => {
                let is_count = |position| position == 1 && matches!(op, Op::Binary(op) if op.is_shift());
                let operand =
                    |(position, &arg)| if is_count(position) { arg } else { self.vector(e, arg, before, values) };
                let args = Vec::from_iter(inst.args.iter().enumerate().map(operand));
                let lanes = self.lanes(e.f.ty(inst.args[0])).unwrap_or(Lanes::I64);
                lane_op(e, self.lane_op(e.f, value).expect("it was classified"), lanes, &args)
            }
        };
        values.insert(value, new);
    }
}
