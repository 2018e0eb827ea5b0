//! Makes every cycle poll, so that a thread can always be stopped soon.
//!
//! Each cycle has a retreating edge, and the poll goes at the start of its target. A call does not count as a poll,
//! since a callee that calls nothing has none.
//!
//! An innermost loop that calls nothing, and counts towards a fixed limit at its foot, would be slowed by a poll in each
//! turn. It runs in strips instead: its test gets a nearer limit, and a new loop around it polls and sets the next one.
//! The nearer test never holds where the loop's own fails, and it fails within [`STRIP`] turns even if the counter wraps.

use claret_ir::{Balance, Binary, Block, Cfg, Cond, Edge, EdgeId, Function, Inst, Loops, Op, Terminator, Ty, Value};

use crate::Editor;

/// The most turns between two polls.
const STRIP: i64 = 4096;

pub fn run(e: &mut Editor) -> bool {
    let cfg = e.cfg();
    if !cfg.has_cycle() {
        return false;
    }
    let (loops, homes) = (e.loops(), e.homes());
    let mut counted = Vec::new();
    for &block in cfg.order() {
        if !cfg.incoming(block).iter().any(|edge| cfg.is_retreating(edge.from, block)) {
            continue;
        }
        match Counted::new(e, &cfg, &loops, &homes, block) {
            Some(found) if found.is_short(e.f, &cfg) => {}
            // By its profile it ends after a few turns, which cost less to poll in than a strip does to set up.
            Some(found) if e.f[found.back.from].balance == Balance::Even => add_poll(e.f, block, block),
            Some(found) => counted.push(found),
            None => add_poll(e.f, block, block),
        }
    }
    // One loop's exit may be the next one's entry. Such an edge moves, so the later loop has its turn first.
    for found in counted.iter().rev() {
        found.run_in_strips(e, &cfg);
        e.flow_changed();
    }
    true
}

/// It has the site at which `header` starts.
fn add_poll(f: &mut Function, block: Block, header: Block) {
    let site = f[header].insts.first().map(|&value| f[value].site).unwrap_or_default();
    let at = f[block].insts.iter().position(|&value| f[value].op == Op::Landing).map_or(0, |landing| landing + 1);
    let poll = f.create(Inst { op: Op::Poll, args: Default::default(), ty: None, site });
    f[block].insts.insert(at, poll);
}

/// A loop that goes on while `cond(tested, limit)` holds, where `tested` is a parameter of its header plus `offset`.
struct Counted {
    header: Block,
    back: EdgeId,
    /// The index of that parameter, and what each turn adds to it.
    counter: usize,
    step: i64,
    offset: i64,
    cond: Cond,
    tested: Value,
    limit: Value,
}

impl Counted {
    fn new(e: &Editor, cfg: &Cfg, loops: &Loops, homes: &[Block], header: Block) -> Option<Counted> {
        let (f, index) = (&*e.f, loops.innermost(header)?);
        let natural = &loops.all()[index];
        let calls = |&block: &Block| e.contains(block, |op| matches!(op, Op::Call(..)));
        if natural.header != header || !natural.is_innermost || e.is_landing(header) || natural.blocks.iter().any(calls)
        {
            return None;
        }
        let retreating =
            Vec::from_iter(cfg.incoming(header).iter().filter(|edge| cfg.is_retreating(edge.from, header)));
        let [&back] = retreating[..] else { return None };
        let Terminator::Branch(test, edges) = &f[back.from].terminator else { return None };
        let (Op::Compare(cond), &[a, b]) = (f[*test].op, &f[*test].args[..]) else { return None };
        let (ty, exit) = (f.ty(a), edges[1 - back.index as usize].target);
        if !ty.is_integer() || loops.contains(index, exit) {
            return None;
        }
        // The nearer limit may lie beyond the object, where it would not move with it.
        let collects = |&block: &Block| e.contains(block, |op| op.effects().collects);
        if ty.joined(f.ty(b)).is_tracked() && natural.blocks.iter().any(collects) {
            return None;
        }

        let cond = if back.index == 0 { cond } else { cond.negated(ty) };
        let is_fixed = |value: Value| !loops.contains(index, homes[value.index()]);
        let (cond, tested, limit) = if is_fixed(b) { (cond, a, b) } else { (cond.swapped(), b, a) };
        let (param, offset) = f.split_offset(tested);
        let counter = f[header].params.iter().position(|&other| other == param)?;
        let (stepped, step) = f.split_offset(f[back].args[counter]);
        let approaches = match cond {
            Cond::Lt | Cond::Le | Cond::LtUn | Cond::LeUn => (1..=STRIP).contains(&step),
            Cond::Gt | Cond::Ge | Cond::GtUn | Cond::GeUn => (-STRIP..0).contains(&step),
            Cond::Ne => step == 1 || step == -1,
            Cond::Eq => false,
        };
        (approaches && stepped == param && is_fixed(limit)).then_some(Counted {
            header,
            back,
            counter,
            step,
            offset,
            cond,
            tested,
            limit,
        })
    }

    fn entries(&self, cfg: &Cfg) -> Vec<EdgeId> {
        cfg.incoming(self.header).iter().copied().filter(|edge| edge.from != self.back.from).collect()
    }

    /// Whether it counts between small constants, and so fits one strip.
    fn is_short(&self, f: &Function, cfg: &Cfg) -> bool {
        let is_small = |number: i64| (0..STRIP).contains(&number);
        // An unsigned counter that passes 0, or one that starts beyond the value it waits for, has far to go.
        matches!(self.cond, Cond::Lt | Cond::Le | Cond::LtUn | Cond::LeUn | Cond::Gt | Cond::Ge)
            && f.integer(self.limit).is_some_and(|limit| is_small(limit) || limit == -1 && self.step < 0)
            && self.entries(cfg).iter().all(|&edge| {
                f.integer(f[edge].args[self.counter]).is_some_and(|start| is_small(start.wrapping_add(self.offset)))
            })
    }

    /// The nearer test, as a condition and a limit, for a strip that begins with this value of the counter.
    fn strip_test(&self, e: &mut Editor, counter: Value) -> (Cond, Value) {
        let ty = e.f.ty(counter);
        let far = e.binary_with(Binary::Add, counter, self.offset.wrapping_add(STRIP * self.step));
        let (cond, last) = match self.cond {
            Cond::Le => (Cond::Lt, e.binary_with(Binary::Add, self.limit, 1)),
            Cond::LeUn => (Cond::LtUn, e.binary_with(Binary::Add, self.limit, 1)),
            Cond::Ge => (Cond::Gt, e.binary_with(Binary::Add, self.limit, -1)),
            Cond::GeUn => (Cond::GtUn, e.binary_with(Binary::Add, self.limit, -1)),
            cond => (cond, self.limit),
        };
        let reaches_far = if self.cond == Cond::Ne {
            let [from, to] = if self.step > 0 { [self.limit, far] } else { [far, self.limit] };
            let (overshoot, strip) = (e.distance(to, from), e.number(ty, STRIP));
            e.emit(Op::Compare(Cond::GtUn), &[overshoot, strip], Ty::I32)
        } else {
            e.emit(Op::Compare(self.cond), &[far, self.limit], Ty::I32)
        };
        (cond, e.emit(Op::Select, &[reaches_far, far, last], e.f.ty(far).joined(e.f.ty(last))))
    }

    fn run_in_strips(&self, e: &mut Editor, cfg: &Cfg) {
        let foot = self.back.from;
        let [outer, between, pause] = [(); 3].map(|()| e.f.add_block());
        for edge in self.entries(cfg) {
            e.f[edge].target = outer;
        }
        let params = e.f[self.header].params.clone();
        let params = Vec::from_iter(params.into_iter().map(|param| e.f.add_param(outer, e.f.ty(param))));
        let (cond, limit) = self.strip_test(e, params[self.counter]);
        e.close(outer, Vec::new());
        e.f[outer].terminator = Terminator::Jump(Edge { target: self.header, args: params.into() });

        // After each strip comes the loop's own test.
        let again = e.f[self.back].clone();
        let test =
            Inst { op: Op::Compare(cond), args: [self.tested, limit][..].into(), ty: Some(Ty::I32), site: e.site };
        let test = e.f.append(foot, test);
        let nearer = Terminator::Branch(test, [again.clone(), between.into()]);
        e.f[between].terminator = std::mem::replace(&mut e.f[foot].terminator, nearer);
        e.f[EdgeId { from: between, ..self.back }] = pause.into();
        add_poll(e.f, pause, self.header);
        e.f[pause].terminator = Terminator::Jump(Edge { target: outer, ..again });
        (e.f[outer].cold, e.f[between].cold, e.f[pause].cold) = (e.f[self.header].cold, e.f[foot].cold, true);
    }
}
