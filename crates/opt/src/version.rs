//! Gives a long counted loop a copy without its bounds checks, which runs if a test before it shows that all would pass.
//!
//! The loop itself stays for the other case, so an exception comes in the same iteration as ever.

use claret_ir::{Balance, Binary, Block, Cfg, Cond, Edge, Function, Loop, Op, Terminator, Ty, Unary, Value};

use crate::Editor;
use crate::duplicate::{Duplicator, Limits, small_loops};

const LIMITS: Limits = Limits { insts: 150, blocks: 12, budget: 600 };
const MAX_STEP: i64 = 1 << 16;

/// A parameter that goes from its first value by `step` for as long as it does not pass `limit + slack`.
struct Counter {
    position: usize,
    step: i64,
    limit: Value,
    slack: i64,
}

/// The checks of `counter + base + offset` against one length, for offsets from `least` to `most`.
struct Window {
    base: Option<Value>,
    length: Value,
    least: i64,
    most: i64,
}

pub fn run(e: &mut Editor) -> bool {
    let cfg = e.cfg();
    small_loops(e, LIMITS, |e, duplicator, this, is_invariant| {
        let calls = |&block: &Block| !e.f[block].cold && e.contains(block, |op| matches!(op, Op::Call(..)));
        if this.blocks.iter().any(calls) {
            return false;
        }
        let Some(counter) = Counter::find(e.f, &cfg, this).filter(|counter| is_invariant(counter.limit)) else {
            return false;
        };
        let (windows, checks) = windows(e.f, this, e.f[this.header].params[counter.position], is_invariant);
        if windows.is_empty() {
            return false;
        }
        let copies = duplicator.copy_loop(e, this);
        for (&block, &copy) in this.blocks.iter().zip(&copies) {
            let pairs = e.f[block].insts.iter().zip(&e.f[copy].insts);
            e.f[copy].insts = pairs.filter(|(original, _)| !checks.contains(original)).map(|pair| *pair.1).collect();
            e.f[block].cold = true;
        }
        add_guard(e, this, copies[0], &counter, &windows);
        true
    })
}

impl Counter {
    fn find(f: &Function, cfg: &Cfg, this: &Loop) -> Option<Counter> {
        // What is left after a vector loop has two entries, and is short.
        let [_, back] = *cfg.incoming(this.header) else { return None };
        if !this.blocks.contains(&back.from) || f[back.from].balance != Balance::Lopsided {
            return None;
        }
        let Terminator::Branch(test, edges) = &f[back.from].terminator else { return None };
        let (Op::Compare(cond), &[next, limit]) = (f[*test].op, &f[*test].args[..]) else { return None };
        if f.ty(next) != Ty::I32 || edges[0].target == edges[1].target {
            return None;
        }
        let (param, step) = f.split_offset(next);
        let position = f[this.header].params.iter().position(|&other| other == param)?;
        let slack = match (if back.index == 0 { cond } else { cond.negated(Ty::I32) }, step.signum()) {
            (Cond::Lt, 1) => -1,
            (Cond::Le, 1) | (Cond::Ge, -1) => 0,
            (Cond::Gt, -1) => 1,
            _ => return None,
        };
        (f[back].args[position] == next && step.abs() <= MAX_STEP).then_some(Counter { position, step, limit, slack })
    }
}

/// With the checks that they stand for.
fn windows(
    f: &Function,
    this: &Loop,
    counter: Value,
    is_invariant: impl Fn(Value) -> bool,
) -> (Vec<Window>, Vec<Value>) {
    let (mut windows, mut checks) = (Vec::<Window>::new(), Vec::new());
    for &check in this.blocks.iter().filter(|&&block| !f[block].cold).flat_map(|&block| &f[block].insts) {
        let (Op::BoundsCheck, &[index, length]) = (f[check].op, &f[check].args[..]) else { continue };
        if f.ty(index) != Ty::I32 || !is_invariant(length) {
            continue;
        }
        let (sum, offset) = f.split_offset(index);
        let base = match (f[sum].op, &f[sum].args[..]) {
            _ if sum == counter => None,
            (Op::Binary(Binary::Add), &[a, b]) if a == counter && is_invariant(b) => Some(b),
            (Op::Binary(Binary::Add), &[a, b]) if b == counter && is_invariant(a) => Some(a),
            _ => continue,
        };
        checks.push(check);
        match windows.iter_mut().find(|known| (known.base, known.length) == (base, length)) {
            Some(known) => (known.least, known.most) = (known.least.min(offset), known.most.max(offset)),
            None => windows.push(Window { base, length, least: offset, most: offset }),
        }
    }
    (windows, checks)
}

/// Sends the loop's entries to a block that chooses between it and its copy.
fn add_guard(e: &mut Editor, this: &Loop, copy: Block, counter: &Counter, windows: &[Window]) {
    // The copy of an earlier loop may lead here too.
    let (cfg, guard) = (e.cfg(), e.f.add_block());
    Duplicator::redirect_entries(e, &cfg, this, guard);
    let mut params = Vec::new();
    for param in e.f[this.header].params.clone() {
        params.push(e.f.add_param(guard, e.f.ty(param)));
    }

    // Each margin must not be negative. Nothing overflows in 64 bits.
    let wide = |e: &mut Editor, value| e.unary(Unary::SignExtend, value, Ty::I64);
    let (first, limit) = (wide(e, params[counter.position]), wide(e, counter.limit));
    let last = e.binary_with(Binary::Add, limit, counter.slack);
    let (low, high) = if counter.step > 0 { (first, last) } else { (last, first) };
    let mut margins = vec![e.binary(Binary::Sub, high, low)];
    // The step beyond the last value must not wrap round.
    if counter.step != -counter.slack {
        let end = e.number(Ty::I64, i64::from(if counter.step > 0 { i32::MAX } else { i32::MIN }) - counter.step);
        margins.push(if counter.step > 0 {
            e.binary(Binary::Sub, end, last)
        } else {
            e.binary(Binary::Sub, last, end)
        });
    }
    let zero = e.zero(Ty::I64);
    for window in windows {
        let base = window.base.map_or(zero, |base| wide(e, base));
        let (lowest, highest) = (e.binary(Binary::Add, low, base), e.binary(Binary::Add, high, base));
        let (beyond, length) = (e.binary_with(Binary::Add, highest, window.most + 1), wide(e, window.length));
        margins.extend([e.binary_with(Binary::Add, lowest, window.least), e.binary(Binary::Sub, length, beyond)]);
    }
    let signs = margins.into_iter().fold(zero, |signs, margin| e.binary(Binary::Or, signs, margin));
    let all_pass = e.emit(Op::Compare(Cond::Ge), &[signs, zero], Ty::I32);
    e.close(guard, Vec::new());
    let edges = [copy, this.header].map(|target| Edge { target, args: params[..].into() });
    e.f[guard].terminator = Terminator::Branch(all_pass, edges);
    e.flow_changed();
}
