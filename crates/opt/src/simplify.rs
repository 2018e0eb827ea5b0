//! Replaces each instruction by something simpler or something already computed, in one walk down the
//! dominator tree.
//!
//! What a block learns from its checks and from the branch that leads to it holds in the blocks that it dominates.
//! What it knows of memory comes from all its predecessors, less at the head of a loop whatever that may write. An edge that
//! cannot be taken counts for nothing at its target, so constants reach through the branches that they settle.

mod algebra;
mod facts;
mod memory;

use claret_ir::{
    Access, Block, Cfg, Cond, Dominators, EdgeId, Folded, Function, Loops, Op, Terminator, Ty, Value, fold,
};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use crate::cleanup::{edge_taken, keep_edge};
use crate::{Editor, alias};
use facts::Facts;
use memory::Memory;

pub fn run(e: &mut Editor) -> bool {
    let (cfg, dominators) = (e.cfg(), e.dominators());
    let mut simplifier = Simplifier {
        exits: std::iter::repeat_with(|| None).take(e.f.blocks.len()).collect(),
        null: e.zero(Ty::I64),
        loops: cfg.has_cycle().then(|| e.loops()),
        e,
        dominators: &dominators,
        computed: FxHashMap::default(),
        facts: Facts::default(),
        memory: Memory::default(),
        retyped: FxHashSet::default(),
        changed: false,
    };
    for &block in dominators.preorder() {
        if simplifier.enter(block, &cfg) {
            simplifier.block(block);
        }
    }
    let Simplifier { exits, mut changed, .. } = simplifier;
    for &block in cfg.order() {
        if let Some(Exit { only_edge: Some(index), .. }) = exits[block.index()] {
            keep_edge(e.f, block, index);
            e.flow_changed();
            changed = true;
        }
    }
    changed
}

type Expression = (Op, Option<Ty>, [Value; 3]);

/// The state at the end of a block that can run.
struct Exit {
    memory: Memory,
    only_edge: Option<usize>,
}

struct Simplifier<'a, 'f> {
    e: &'a mut Editor<'f>,
    dominators: &'a Dominators,
    loops: Option<Loops>,
    exits: Vec<Option<Exit>>,
    /// An entry whose block does not dominate the current one is never needed again, and is overwritten.
    computed: FxHashMap<Expression, (Value, Block)>,
    facts: Facts,
    memory: Memory,
    null: Value,
    /// The pointers that were made from numbers since the last thing in this block that may collect.
    retyped: FxHashSet<Value>,
    changed: bool,
}

impl Simplifier<'_, '_> {
    /// Returns whether the block can run.
    fn enter(&mut self, block: Block, cfg: &Cfg) -> bool {
        if block == Function::ENTRY {
            return true;
        }
        let parent = self.dominators.parent(block);
        let incoming = cfg.incoming(block);
        let (forward, retreating) = incoming.split_at(incoming.partition_point(|e| !cfg.is_retreating(e.from, block)));
        let can_be_taken = |edge: &EdgeId| {
            let exit = self.exits[edge.from.index()].as_ref();
            exit.is_some_and(|exit| exit.only_edge.is_none_or(|only| only == edge.index as usize))
        };
        let live: SmallVec<[EdgeId; 4]> = forward.iter().copied().filter(can_be_taken).collect();
        let is_natural = retreating.iter().all(|edge| self.dominators.dominates(block, edge.from));
        if self.exits[parent.index()].is_none() || live.is_empty() && is_natural {
            return false;
        }

        self.facts.enter(block, parent);
        if let ([edge], true) = (&live[..], is_natural) {
            match self.e.f[edge.from].terminator {
                Terminator::Branch(condition, _) => self.assume(condition, edge.index == 0),
                Terminator::Switch(index, ref edges) if edge.index as usize + 1 < edges.len() => {
                    let (tested, offset) = self.e.f.split_offset(index);
                    let case = self.e.number(Ty::I32, i64::from(edge.index).wrapping_sub(offset));
                    self.facts.assume(Cond::Eq, tested, case);
                }
                _ => {}
            }
        }
        let exits = live.iter().filter_map(|edge| self.exits[edge.from.index()].as_ref());
        self.memory = Memory::common(exits.map(|exit| &exit.memory));
        if !retreating.is_empty() {
            let this = self.loops.as_ref().and_then(|loops| Some(&loops.all()[loops.innermost(block)?]));
            self.memory.survive(self.e.f, this.filter(|this| is_natural && this.header == block));
        } else {
            for index in 0..self.e.f[block].params.len() {
                let arg = self.e.f[live[0]].args[index];
                if live.iter().all(|&edge| self.e.f[edge].args[index] == arg) {
                    self.e.replace(self.e.f[block].params[index], arg);
                    self.changed = true;
                }
            }
        }
        true
    }

    fn block(&mut self, block: Block) {
        let insts = self.e.open(block);
        self.retyped.clear();
        for &value in &insts {
            self.e.update_operands(value);
            self.track_less(value);
            match self.inst(value, block) {
                None => self.e.out.push(value),
                Some(Folded::Nothing) => {}
                Some(Folded::Value(new)) => self.e.replace(value, new),
                Some(Folded::Const(bits)) => {
                    let new = self.e.number(self.e.f.ty(value), bits);
                    self.e.replace(value, new);
                }
            }
        }
        self.changed |= self.e.out.len() != insts.len();
        self.e.close(block, insts);

        self.e.update_terminator(block);
        let operand = match self.e.f[block].terminator {
            Terminator::Branch(condition, _) => {
                let condition = algebra::condition(self.e.f, condition);
                self.e.f[block].terminator.operands_mut()[0] = condition;
                self.truth(condition).map(i64::from)
            }
            Terminator::Switch(index, _) => self.e.f.integer(index),
            _ => None,
        };
        let only_edge = operand.map(|operand| edge_taken(&self.e.f[block].terminator, operand));
        self.exits[block.index()] = Some(Exit { memory: std::mem::take(&mut self.memory), only_edge });
    }

    /// Takes a byref for a number where the collector has no need of it, which lets other rules see how it was made.
    fn track_less(&mut self, value: Value) {
        let f = &mut *self.e.f;
        match f[value].op {
            Op::Binary(_) if f.ty(value) == Ty::Byref => f[value].ty = Some(f.ty(f[value].args[0]).displaced()),
            Op::Select => f[value].ty = Some(f.ty(f[value].args[1]).joined(f.ty(f[value].args[2]))),
            Op::Retype if f.ty(f[value].args[0]) == Ty::I64 => _ = self.retyped.insert(value),
            Op::Load(..) | Op::Store(..) | Op::NullCheck if self.retyped.contains(&f[value].args[0]) => {
                f[value].args[0] = f[f[value].args[0]].args[0];
            }
            op if op.effects().collects => self.retyped.clear(),
            _ => {}
        }
    }

    /// `None` if the instruction stays, perhaps changed.
    fn inst(&mut self, value: Value, block: Block) -> Option<Folded> {
        for _ in 0..algebra::MAX_STEPS {
            let inst = &self.e.f[value];
            if let Some(folded) = fold(self.e.f, inst.op, &inst.args, inst.ty) {
                return Some(folded);
            }
            let Some((op, args)) = algebra::rewrite(self.e, value) else { break };
            (self.e.f[value].op, self.e.f[value].args) = (op, args);
        }
        let folded = algebra::constant_vector(self.e, value).map(Folded::Value).or_else(|| self.consult_facts(value));
        let folded = folded.or_else(|| self.memory.recall(self.e, value));
        let folded = folded.or_else(|| self.number(value, block).map(Folded::Value));
        if folded.is_none() {
            self.memory.perform(self.e.f, value);
        }
        folded
    }

    fn consult_facts(&mut self, value: Value) -> Option<Folded> {
        let f = &*self.e.f;
        let args = f[value].args.clone();
        match f[value].op {
            Op::Compare(_) => self.truth(value).map(|truth| Folded::Const(truth.into())),
            Op::Select => self.truth(args[0]).map(|truth| Folded::Value(args[if truth { 1 } else { 2 }])),
            Op::NullCheck => {
                let is_checked = |base| self.facts.decide(Cond::Ne, base, self.null) == Some(true);
                let passes = alias::bases(f, args[0]).any(is_checked);
                self.facts.assume(Cond::Ne, args[0], self.null);
                passes.then_some(Folded::Nothing)
            }
            Op::BoundsCheck => {
                let passes = self.facts.decide(Cond::LtUn, args[0], args[1]) == Some(true);
                self.facts.assume(Cond::LtUn, args[0], args[1]);
                passes.then_some(Folded::Nothing)
            }
            Op::ThrowIf(_) => {
                let passes = self.truth(args[0]) == Some(false);
                self.assume(args[0], false);
                passes.then_some(Folded::Nothing)
            }
            _ => None,
        }
    }

    /// The relation between integers that holds when a value is not zero.
    fn relation(&mut self, condition: Value) -> (Cond, Value, Value) {
        let inst = &self.e.f[condition];
        match inst.op {
            Op::Compare(cond) if self.e.f.ty(inst.args[0]).is_integer() => (cond, inst.args[0], inst.args[1]),
            _ => (Cond::Ne, condition, self.e.zero(self.e.f.ty(condition))),
        }
    }

    fn truth(&mut self, condition: Value) -> Option<bool> {
        if let Some(constant) = self.e.f.integer(condition) {
            return Some(constant != 0);
        }
        if claret_ir::is_non_null(self.e.f, condition) {
            return Some(true);
        }
        let (cond, a, b) = self.relation(condition);
        self.facts.decide(cond, a, b)
    }

    fn assume(&mut self, condition: Value, truth: bool) {
        let (cond, a, b) = self.relation(condition);
        self.facts.assume(if truth { cond } else { cond.negated(Ty::I64) }, a, b);
    }

    /// An earlier instruction that makes this one redundant.
    fn number(&mut self, value: Value, block: Block) -> Option<Value> {
        let inst = &self.e.f[value];
        let is_commutative = match inst.op {
            Op::Binary(op) => op.is_commutative() && inst.ty.is_some_and(Ty::is_integer),
            Op::Unary(_)
            | Op::Checked(_)
            | Op::Compare(_)
            | Op::Select
            | Op::MultiplyAdd
            | Op::Vector(..)
            | Op::Machine(_, claret_ir::Touch::Nothing)
            | Op::Load(_, _, Access::Length | Access::MethodTable | Access::Invariant)
            | Op::InitializeType(_)
            | Op::DomainStatics(_)
            | Op::SoleOverride(_)
            | Op::ThreadStatics(_) => false,
            _ => return None,
        };
        let mut args = [Value::default(); 3];
        args[..inst.args.len()].copy_from_slice(&inst.args);
        if is_commutative {
            args[..2].sort_unstable();
        }
        let known = self.computed.entry((inst.op, inst.ty, args)).or_insert((value, block));
        if !self.dominators.dominates(known.1, block) {
            *known = (value, block);
        }
        (known.0 != value).then_some(known.0)
    }
}
