//! Makes every cycle poll, so that a thread can always be stopped.
//!
//! Each cycle has a retreating edge, and the poll goes at the start of its target. A call does not count as a poll,
//! since a callee that calls nothing has none. An innermost loop that only counts an `I32` to a fixed limit and
//! calls nothing ends soon enough by itself.

use claret_ir::{Binary, Block, Cfg, Dominators, Function, Inst, Loops, Op, Terminator, Ty, Value};

use crate::Editor;

pub fn run(e: &mut Editor) -> bool {
    let cfg = e.cfg();
    if !cfg.has_cycle() {
        return false;
    }
    let (dominators, loops, homes) = (e.dominators(), e.loops(), e.homes());
    let mut changed = false;
    for &block in cfg.order() {
        let mut retreating = cfg.incoming(block).iter().filter(|edge| cfg.is_retreating(edge.from, block)).peekable();
        if retreating.peek().is_none() {
            continue;
        }
        if retreating.all(|edge| dominators.dominates(block, edge.from))
            && let Some(index) = loops.innermost(block)
            && (Shape { f: e.f, cfg: &cfg, dominators: &dominators, loops: &loops, homes: &homes, index }).is_short()
        {
            continue;
        }
        let insts = &e.f[block].insts;
        let at = insts.iter().position(|&value| e.f[value].op == Op::Landing).map_or(0, |landing| landing + 1);
        let site = insts.first().map(|&value| e.f[value].site).unwrap_or_default();
        let poll = e.f.create(Inst { op: Op::Poll, args: Default::default(), ty: None, site });
        e.f[block].insts.insert(at, poll);
        changed = true;
    }
    changed
}

struct Shape<'a> {
    f: &'a Function,
    cfg: &'a Cfg,
    dominators: &'a Dominators,
    loops: &'a Loops,
    homes: &'a [Block],
    index: usize,
}

impl Shape<'_> {
    fn is_short(&self) -> bool {
        let (f, this) = (self.f, &self.loops.all()[self.index]);
        let calls = |&block: &Block| f[block].insts.iter().any(|&value| matches!(f[value].op, Op::Call(..)));
        this.is_innermost && !this.blocks.iter().any(calls) && this.blocks.iter().any(|&block| self.is_test(block))
    }

    fn back_edges(&self) -> impl Iterator<Item = &claret_ir::EdgeId> {
        let header = self.loops.all()[self.index].header;
        self.cfg.incoming(header).iter().filter(|edge| self.loops.contains(self.index, edge.from))
    }

    /// Whether every iteration passes this block, which leaves the loop by comparing a counter with a fixed limit.
    fn is_test(&self, block: Block) -> bool {
        let Terminator::Branch(condition, edges) = &self.f[block].terminator else { return false };
        let Inst { op: Op::Compare(_), ref args, .. } = self.f[*condition] else { return false };
        let is_fixed = |value: Value| !self.loops.contains(self.index, self.homes[value.index()]);
        edges.iter().any(|edge| !self.loops.contains(self.index, edge.target))
            && (is_fixed(args[1]) && self.is_counter(args[0]) || is_fixed(args[0]) && self.is_counter(args[1]))
            && self.back_edges().all(|edge| self.dominators.dominates(block, edge.from))
    }

    fn is_counter(&self, value: Value) -> bool {
        let f = self.f;
        let (counter, _) = f.split_offset(value);
        let params = &f[self.loops.all()[self.index].header].params;
        let Some(index) = params.iter().position(|&param| param == counter) else { return false };
        let steps = |next: Value| {
            f[next].op == Op::Binary(Binary::Add)
                && matches!(f.split_offset(next), (base, step) if base == counter && step != 0)
        };
        f.ty(counter) == Ty::I32 && self.back_edges().all(|&edge| steps(f[edge].args[index]))
    }
}
