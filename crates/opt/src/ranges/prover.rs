//! Answers questions about `I32` values on demand, from their definitions and from the facts that hold in a block.
//!
//! Each question has a budget of steps, which bounds both time and recursion. Running out only weakens the answer.

use claret_abi::object::MAX_ARRAY_LENGTH;
use claret_ir::{Access, Binary, Block, Cfg, Checked, Cond, Dominators, Function, Mem, Op, Ty, Unary, Value};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

const BUDGET: u32 = 150;
/// How far to look through definitions and facts.
const DEPTH: u32 = 3;
/// Only this many of a value's latest facts are searched.
const MAX_FACTS: usize = 64;

const MIN: i64 = i32::MIN as i64;
const MAX: i64 = i32::MAX as i64;

/// The plain form of signed checked arithmetic.
pub fn wrapping(op: Checked) -> Option<Binary> {
    match op {
        Checked::Add => Some(Binary::Add),
        Checked::Sub => Some(Binary::Sub),
        Checked::Mul => Some(Binary::Mul),
        Checked::AddUnsigned | Checked::SubUnsigned | Checked::MulUnsigned => None,
    }
}

/// Inclusive. Wide enough to hold a sum or a product of two `I32`s.
#[derive(Clone, Copy)]
struct Range {
    low: i64,
    high: i64,
}

const ANY: Range = Range { low: MIN, high: MAX };

impl Range {
    fn new(low: impl Into<i64>, high: impl Into<i64>) -> Range {
        Range { low: low.into(), high: high.into() }
    }

    fn fits(self) -> bool {
        MIN <= self.low && self.high <= MAX
    }

    /// Of the result before it wraps.
    fn combine(op: Binary, a: Range, b: Range) -> Option<Range> {
        let count = (b.low == b.high).then_some(b.low & 31);
        Some(match op {
            Binary::Add => Range::new(a.low + b.low, a.high + b.high),
            Binary::Sub => Range::new(a.low - b.high, a.high - b.low),
            Binary::Mul => {
                let corners = [a.low * b.low, a.low * b.high, a.high * b.low, a.high * b.high];
                Range::new(corners.into_iter().min()?, corners.into_iter().max()?)
            }
            Binary::Shl => Range::new(a.low << count?, a.high << count?),
            Binary::ShrUnsigned if a.low < 0 => Range::new(0, u32::MAX >> count?),
            Binary::Shr | Binary::ShrUnsigned => Range::new(a.low >> count?, a.high >> count?),
            Binary::And => Range::new(0, [a, b].into_iter().filter(|side| side.low >= 0).map(|side| side.high).min()?),
            Binary::Div | Binary::DivUnsigned if a.low >= 0 && b.low > 0 => Range::new(0, a.high / b.low),
            Binary::Rem | Binary::RemUnsigned if b.low >= 0 && (a.low >= 0 || op == Binary::RemUnsigned) => {
                Range::new(0, b.high - 1)
            }
            _ => return None,
        })
    }

    /// What is left if the value stands in this relation to one in `other`.
    fn refine(self, cond: Cond, other: Range) -> Range {
        let Range { low, high } = self;
        let strict = i64::from(matches!(cond, Cond::Lt | Cond::Gt | Cond::LtUn | Cond::GtUn));
        let refined = match cond {
            Cond::Eq => Range::new(low.max(other.low), high.min(other.high)),
            Cond::Ne if other.low == other.high => {
                Range::new(low + i64::from(low == other.low), high - i64::from(high == other.low))
            }
            Cond::Lt | Cond::Le => Range::new(low, high.min(other.high - strict)),
            Cond::Gt | Cond::Ge => Range::new(low.max(other.low + strict), high),
            Cond::LtUn | Cond::LeUn if other.low >= 0 => Range::new(low.max(0), high.min(other.high - strict)),
            Cond::GtUn | Cond::GeUn if low >= 0 => Range::new(low.max(other.low.max(0) + strict), high),
            _ => self,
        };
        // Contradictory facts describe code that never runs, of which anything may be said.
        if refined.low <= refined.high { refined } else { self }
    }
}

/// In `block` and those that it dominates, a value stands in this relation to `other`.
#[derive(Clone, Copy)]
struct Fact {
    cond: Cond,
    other: Value,
    block: Block,
}

pub struct Prover<'a> {
    f: &'a Function,
    cfg: &'a Cfg,
    dominators: &'a Dominators,
    homes: &'a [Block],
    facts: FxHashMap<Value, SmallVec<[Fact; 2]>>,
    /// While a parameter's range is being worked out, it is [`ANY`] here.
    params: FxHashMap<Value, Range>,
    budget: u32,
}

/// An argument for a parameter, and the block that passes it.
type Incoming = SmallVec<[(Value, Block); 4]>;

impl<'a> Prover<'a> {
    pub fn new(f: &'a Function, cfg: &'a Cfg, dominators: &'a Dominators, homes: &'a [Block]) -> Self {
        Prover { f, cfg, dominators, homes, facts: FxHashMap::default(), params: FxHashMap::default(), budget: 0 }
    }

    /// Later questions about `block` itself must concern points after the one where this began to hold.
    pub fn assume(&mut self, cond: Cond, a: Value, b: Value, block: Block) {
        for (value, cond, other) in [(a, cond, b), (b, cond.swapped(), a)] {
            if self.f.integer(value).is_none() {
                self.facts.entry(value).or_default().push(Fact { cond, other, block });
            }
        }
    }

    pub fn proves(&mut self, cond: Cond, a: Value, b: Value, at: Block) -> bool {
        if matches!(cond, Cond::Gt | Cond::Ge | Cond::GtUn | Cond::GeUn) {
            return self.proves(cond.swapped(), b, a, at);
        }
        self.budget = BUDGET;
        let (left, right) = (self.range(a, at, DEPTH), self.range(b, at, DEPTH));
        let slack = -i64::from(matches!(cond, Cond::Lt | Cond::LtUn));
        match cond {
            Cond::Eq => left.low == right.high && left.high == right.low,
            Cond::Ne => left.high < right.low || right.high < left.low,
            Cond::Lt | Cond::Le => left.high <= right.low + slack,
            _ if left.low < 0 => false,
            _ => {
                let exceeds_more = |fact: &Fact| {
                    fact.cond == Cond::GtUn && self.f.integer(fact.other).is_some_and(|index| index >= left.high)
                };
                left.high <= right.low + slack
                    || self.facts(b, at).iter().any(exceeds_more)
                    || self.is_at_most(a, b, slack, at, DEPTH + 1)
            }
        }
    }

    pub fn cannot_overflow(&mut self, op: Binary, a: Value, b: Value, at: Block) -> bool {
        self.budget = BUDGET;
        Range::combine(op, self.range(a, at, DEPTH), self.range(b, at, DEPTH)).is_some_and(Range::fits)
    }

    fn spend(&mut self, steps: usize) -> bool {
        self.budget = self.budget.saturating_sub(steps as u32);
        self.budget > 0
    }

    fn facts(&self, value: Value, at: Block) -> SmallVec<[Fact; 4]> {
        let latest = self.facts.get(&value).into_iter().flatten().rev().take(MAX_FACTS);
        latest.filter(|fact| self.dominators.dominates(fact.block, at)).take(4).copied().collect()
    }

    /// A parameter's arguments from outside and from inside the loop that its block heads.
    fn incoming(&mut self, param: Value) -> Option<(Incoming, Incoming)> {
        let block = self.homes[param.index()];
        let edges = self.cfg.incoming(block);
        if edges.is_empty() || !self.spend(edges.len()) {
            return None;
        }
        let index = self.f[block].params.iter().position(|&known| known == param)?;
        let (mut entering, mut back) = (Incoming::new(), Incoming::new());
        for &edge in edges {
            let list = if self.dominators.dominates(block, edge.from) { &mut back } else { &mut entering };
            list.push((self.f[edge].args[index], edge.from));
        }
        Some((entering, back))
    }

    fn range(&mut self, value: Value, at: Block, depth: u32) -> Range {
        let inst = &self.f[value];
        let mut range = match inst.op {
            Op::Const(constant) => return Range::new(constant, constant),
            Op::Load(_, _, Access::Length) => Range::new(0, MAX_ARRAY_LENGTH as i64),
            Op::Load(mem, ..) | Op::Unary(Unary::Narrow(mem)) => match mem {
                Mem::I8 => Range::new(i8::MIN, i8::MAX),
                Mem::U8 => Range::new(0, u8::MAX),
                Mem::I16 => Range::new(i16::MIN, i16::MAX),
                Mem::U16 => Range::new(0, u16::MAX),
                _ => ANY,
            },
            Op::Compare(_) => Range::new(0, 1),
            Op::Unary(Unary::LeadingZeros | Unary::TrailingZeros | Unary::PopCount) => Range::new(0, 32),
            _ if depth == 0 || !self.spend(1) => ANY,
            Op::Binary(op) => {
                let [a, b] = [0, 1].map(|index| self.range(inst.args[index], at, depth - 1));
                Range::combine(op, a, b).filter(|range| range.fits() && range.low <= range.high).unwrap_or(ANY)
            }
            Op::Checked(op) if let Some(op) = wrapping(op) => {
                let [a, b] = [0, 1].map(|index| self.range(inst.args[index], at, depth - 1));
                Range::combine(op, a, b).map_or(ANY, |exact| ANY.refine(Cond::Eq, exact))
            }
            Op::Param => self.range_of_param(value),
            _ => ANY,
        };
        if depth > 0 {
            for fact in self.facts(value, at) {
                range = range.refine(fact.cond, self.range(fact.other, at, (depth - 1).min(1)));
            }
        }
        range
    }

    fn range_of_param(&mut self, param: Value) -> Range {
        if let Some(&range) = self.params.get(&param) {
            return range;
        }
        let Some((entering, back)) = self.incoming(param) else { return ANY };
        self.params.insert(param, ANY);
        let mut range = Range::new(MAX, MIN);
        for (arg, from) in entering {
            let Range { low, high } = self.range(arg, from, DEPTH);
            range = Range::new(range.low.min(low), range.high.max(high));
        }
        // By induction over iterations, each bound holds if no back edge can cross it.
        for (arg, from) in back {
            let next = self.range(arg, from, DEPTH);
            if next.low < range.low && !self.moves_one_way(arg, param, from, 1, &mut Vec::new()) {
                range.low = next.low;
            }
            if next.high > range.high && !self.moves_one_way(arg, param, from, -1, &mut Vec::new()) {
                range.high = next.high;
            }
        }
        if self.budget > 0 {
            self.params.insert(param, range);
        } else {
            self.params.remove(&param);
        }
        range
    }

    /// Whether `value` is `start` after steps that all have the sign of `direction`, or are zero, and never wrap.
    fn moves_one_way(&mut self, value: Value, start: Value, at: Block, direction: i64, seen: &mut Vec<Value>) -> bool {
        if value == start || seen.contains(&value) {
            return true;
        }
        let inst = &self.f[value];
        match inst.op {
            Op::Binary(op @ (Binary::Add | Binary::Sub)) if self.spend(1) => {
                let [before, step] = [0, 1].map(|index| self.range(inst.args[index], at, DEPTH - 1));
                let sign = if op == Binary::Add { direction } else { -direction };
                step.low * sign >= 0
                    && step.high * sign >= 0
                    && Range::combine(op, before, step).is_some_and(Range::fits)
                    && self.moves_one_way(inst.args[0], start, at, direction, seen)
            }
            Op::Param => {
                let (home, header) = (self.homes[value.index()], self.homes[start.index()]);
                let is_inside = home != header && self.dominators.dominates(header, home);
                let Some((entering, back)) = self.incoming(value).filter(|_| is_inside) else { return false };
                seen.push(value);
                entering
                    .into_iter()
                    .chain(back)
                    .all(|(arg, from)| self.moves_one_way(arg, start, from, direction, seen))
            }
            _ => false,
        }
    }

    /// Whether `value <= limit + slack`, without wrapping.
    fn is_at_most(&mut self, value: Value, limit: Value, slack: i64, at: Block, depth: u32) -> bool {
        if value == limit {
            return slack >= 0;
        }
        if depth == 0 || !self.spend(1) {
            return false;
        }
        for Fact { cond, other, .. } in self.facts(value, at) {
            let gained = match cond {
                Cond::LtUn | Cond::LeUn if self.range(other, at, 1).low < 0 => continue,
                Cond::Lt | Cond::LtUn => 1,
                Cond::Le | Cond::LeUn | Cond::Eq => 0,
                _ => continue,
            };
            if self.is_at_most(other, limit, slack + gained, at, depth - 1) {
                return true;
            }
        }
        let inst = &self.f[value];
        match inst.op {
            Op::Const(constant) => constant <= self.range(limit, at, 1).low + slack,
            Op::Binary(op) if inst.ty == Some(Ty::I32) => {
                let (a, b) = (inst.args[0], inst.args[1]);
                let [left, right] = [a, b].map(|operand| self.range(operand, at, DEPTH - 1));
                // Wrapping past the top only makes a result smaller.
                let (bound, gained) = match op {
                    Binary::Add if left.low + right.low >= MIN => (a, -right.high),
                    Binary::Sub if left.low - right.high >= MIN => (a, right.low),
                    Binary::And if right.low >= 0 => (b, 0),
                    Binary::And | Binary::Shr | Binary::ShrUnsigned | Binary::DivUnsigned if left.low >= 0 => (a, 0),
                    Binary::Div if left.low >= 0 && right.low > 0 => (a, 0),
                    Binary::Rem | Binary::RemUnsigned if right.low >= 0 => (b, 1),
                    _ => return false,
                };
                self.is_at_most(bound, limit, slack + gained, at, depth - 1)
            }
            // The limit must be the same when the arguments are passed as it is now.
            Op::Param if self.precedes(limit, self.homes[value.index()]) => {
                let Some((entering, back)) = self.incoming(value) else { return false };
                back.into_iter().all(|(arg, from)| self.moves_one_way(arg, value, from, -1, &mut Vec::new()))
                    && entering.into_iter().all(|(arg, from)| self.is_at_most(arg, limit, slack, from, depth - 1))
            }
            _ => false,
        }
    }

    fn precedes(&self, value: Value, block: Block) -> bool {
        let home = self.homes.get(value.index()).copied().unwrap_or(Function::ENTRY);
        home != block && self.dominators.dominates(home, block)
    }
}
