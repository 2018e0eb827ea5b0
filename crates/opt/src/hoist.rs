//! Moves what gives the same result in every iteration to just before its loop, inner loops first.
//!
//! Arithmetic that cannot trap may move from anywhere. A check or a load may depend on any test before it, so it
//! moves only from the start of the header, ahead of whatever stays and has an effect; it then runs exactly when
//! its first iteration would have. The exceptions are loads that cannot fault: from a slot, from statics, and of
//! the length or type of an object that was checked before the loop.

use claret_ir::{Access, Block, Cfg, Dominators, Edge, EdgeId, Loops, Op, Terminator, Value};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::Editor;
use crate::alias::{Location, Origin, writes};

pub fn run(e: &mut Editor) -> bool {
    let mut loops = e.loops();
    if add_preheaders(e, &loops) {
        e.flow_changed();
        loops = e.loops();
    }
    let (cfg, dominators, homes) = (e.cfg(), e.dominators(), e.homes());
    let mut null_checks: FxHashMap<Value, SmallVec<[Value; 2]>> = FxHashMap::default();
    for &value in cfg.order().iter().flat_map(|&block| &e.f[block].insts) {
        if e.f[value].op == Op::NullCheck {
            null_checks.entry(e.f[value].args[0]).or_default().push(value);
        }
    }
    let mut hoister =
        Hoister { e, cfg: &cfg, dominators: &dominators, loops: &loops, homes, null_checks, changed: false };
    for index in 0..loops.all().len() {
        // Without its type initializer the loop writes less, so more may move.
        if hoister.hoist(index) {
            hoister.hoist(index);
        }
    }
    hoister.changed
}

fn entries<'a>(cfg: &'a Cfg, loops: &'a Loops, index: usize) -> impl Iterator<Item = EdgeId> + 'a {
    cfg.incoming(loops.all()[index].header).iter().copied().filter(move |edge| !loops.contains(index, edge.from))
}

/// The unprotected block that alone enters the loop, and does nothing else.
fn preheader(e: &Editor, cfg: &Cfg, loops: &Loops, index: usize) -> Option<Block> {
    let mut entries = entries(cfg, loops, index);
    let (Some(EdgeId { from, .. }), None) = (entries.next(), entries.next()) else { return None };
    (matches!(e.f[from].terminator, Terminator::Jump(_)) && !e.is_protected(cfg, from)).then_some(from)
}

fn add_preheaders(e: &mut Editor, loops: &Loops) -> bool {
    let cfg = e.cfg();
    let mut added = false;
    for (index, header) in loops.all().iter().map(|l| l.header).enumerate() {
        if preheader(e, &cfg, loops, index).is_some() || e.is_landing(header) {
            continue;
        }
        let block = e.f.add_block();
        let args = e.f[header].params.clone().into_iter().map(|param| e.f.add_param(block, e.f.ty(param))).collect();
        e.f[block].terminator = Terminator::Jump(Edge { target: header, args });
        e.f[block].cold = e.f[header].cold;
        entries(&cfg, loops, index).for_each(|edge| e.f[edge].target = block);
        added = true;
    }
    added
}

struct Hoister<'a, 'f> {
    e: &'a mut Editor<'f>,
    cfg: &'a Cfg,
    dominators: &'a Dominators,
    loops: &'a Loops,
    homes: Vec<Block>,
    /// By the value that they check.
    null_checks: FxHashMap<Value, SmallVec<[Value; 2]>>,
    changed: bool,
}

/// What stays in the loop before some point of its first iteration.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Before {
    Arithmetic,
    Loads,
    Anything,
}

impl Hoister<'_, '_> {
    /// Returns whether a type initializer has moved.
    fn hoist(&mut self, index: usize) -> bool {
        let Some(preheader) = preheader(self.e, self.cfg, self.loops, index) else { return false };
        let (header, blocks) = (self.loops.all()[index].header, &self.loops.all()[index].blocks);
        let writes = writes(self.e.f, blocks);
        let latches = self.cfg.incoming(header).iter().filter(|edge| edge.from != preheader);
        let latches: Vec<_> = latches.map(|edge| edge.from).filter(|&latch| !self.e.f[latch].cold).collect();
        let mut moved_initializer = false;
        for &block in blocks {
            // What only some iterations need is not worth a register throughout.
            if self.e.f[block].cold || !latches.iter().all(|&latch| self.dominators.dominates(block, latch)) {
                continue;
            }
            let mut before = if block == header { Before::Arithmetic } else { Before::Anything };
            let insts = self.e.open(block);
            for &value in &insts {
                let inst = &self.e.f[value];
                let is_invariant = inst.args.iter().all(|arg| !self.loops.contains(index, self.homes[arg.index()]));
                if is_invariant && self.can_move(value, before, preheader, writes.as_deref()) {
                    moved_initializer |= matches!(inst.op, Op::InitializeType(_) | Op::DomainStatics(_));
                    self.e.f[preheader].insts.push(value);
                    self.homes[value.index()] = preheader;
                    self.changed = true;
                    continue;
                }
                let effects = inst.op.effects();
                if effects.required || effects.throws {
                    before = Before::Anything;
                } else if effects.reads {
                    before = before.max(Before::Loads);
                }
                self.e.out.push(value);
            }
            self.e.close(block, insts);
        }
        moved_initializer
    }

    fn can_move(&self, value: Value, before: Before, preheader: Block, writes: Option<&[Location]>) -> bool {
        let f = &*self.e.f;
        let is_certain = before != Before::Anything;
        match f[value].op {
            Op::Binary(op) if op.is_division() && f.ty(value).is_integer() => is_certain,
            Op::Unary(_)
            | Op::Binary(_)
            | Op::Compare(_)
            | Op::Select
            | Op::MultiplyAdd
            | Op::Vector(..)
            | Op::Machine(_, claret_ir::Touch::Nothing)
            | Op::SoleOverride(_) => true,
            Op::NullCheck | Op::BoundsCheck | Op::ThrowIf(_) | Op::Checked(_) | Op::ThreadStatics(_) => is_certain,
            Op::InitializeType(_) | Op::DomainStatics(_) => before == Before::Arithmetic,
            Op::Load(_, _, Access::Invariant) => is_certain,
            Op::Load(_, _, Access::Length | Access::MethodTable) => {
                let checks = self.null_checks.get(&f[value].args[0]).into_iter().flatten();
                is_certain
                    || checks.take(8).any(|check| self.dominators.dominates(self.homes[check.index()], preheader))
            }
            Op::Load(mem, offset, access) if access.is_ordinary() => {
                let location = Location::accessed(f, f[value].args[0], mem, offset, access);
                let is_unchanged = writes.is_some_and(|writes| location.outlasts(writes));
                is_unchanged && (is_certain || location.origin == Origin::Fixed(location.base))
            }
            _ => false,
        }
    }
}
