//! What instruction selection must know of the IR before it folds one instruction into another.

use claret_abi::object::NULL_GUARD_SIZE;
use claret_ir::{Block, Cfg, Effects, Function, Op, Site, Ty, Unary, Value};

/// A time between effects. Two in different blocks are never equal.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Moment {
    /// How many instructions have written memory.
    writes: u32,
    /// How many have done that, or may have thrown or faulted.
    events: u32,
}

#[derive(Clone, Copy, Default)]
struct Facts {
    before: Moment,
    home: Block,
    /// It saturates.
    uses: u8,
    /// An `I32` whose register may have other bits above it.
    is_untidy: bool,
    /// For an access, the null check that it performs by faulting. For a null check, that an access performs it.
    null_check: Option<Site>,
}

pub struct Survey {
    facts: Vec<Facts>,
    /// By block, the moment of its terminator.
    pub ends: Vec<Moment>,
    /// How many instructions there are.
    pub size: usize,
}

impl Survey {
    pub fn new(f: &Function, cfg: &Cfg) -> Survey {
        let (facts, ends) = (vec![Facts::default(); f.insts.len()], vec![Moment::default(); f.blocks.len()]);
        let (mut survey, mut now) = (Survey { facts, ends, size: 0 }, Moment::default());
        for &block in cfg.order() {
            now = Moment { writes: now.writes + 1, events: now.events + 1 };
            survey.block(f, block, &mut now);
        }
        survey.find_untidy_params(f, cfg);
        survey
    }

    fn count_use(&mut self, value: Value) {
        let uses = &mut self.facts[value.index()].uses;
        *uses = uses.saturating_add(1);
    }

    fn block(&mut self, f: &Function, block: Block, now: &mut Moment) {
        for param in &f[block].params {
            (self.facts[param.index()].home, self.facts[param.index()].is_untidy) = (block, block == Function::ENTRY);
        }
        let mut waiting_check = None;
        for &value in &f[block].insts {
            let (inst, effects) = (&f[value], f[value].op.effects());
            let facts = &mut self.facts[value.index()];
            (facts.before, facts.home) = (*now, block);
            facts.is_untidy = matches!(
                inst.op,
                Op::Unary(Unary::Truncate) | Op::Call(..) | Op::Result(_) | Op::Atomic(..) | Op::Machine(..)
            );
            for &arg in &inst.args {
                self.count_use(arg);
            }
            let divides = matches!(inst.op, Op::Binary(op) if op.is_division() && f.ty(value).is_integer());
            if effects == Effects::default() && !divides && !matches!(inst.op, Op::Load(..) | Op::Call(..)) {
                continue;
            }
            if let Some(check) = waiting_check.take().filter(|&check| can_perform(f, value, check)) {
                self.facts[value.index()].null_check = Some(f[check].site);
                self.facts[check.index()].null_check = Some(f[check].site);
            }
            if inst.op == Op::NullCheck {
                waiting_check = Some(value);
            }
            now.events += 1;
            now.writes += u32::from(effects.writes || effects.collects || matches!(inst.op, Op::Call(..)));
        }
        for value in f[block].terminator.uses() {
            self.count_use(value);
        }
        self.ends[block.index()] = *now;
        self.size += f[block].insts.len() + 1;
    }

    fn find_untidy_params(&mut self, f: &Function, cfg: &Cfg) {
        // Each round takes it around one more loop.
        const MOST_ROUNDS: usize = 4;
        for round in 1.. {
            let mut goes_around = false;
            for &block in cfg.order() {
                for edge in f[block].terminator.edges() {
                    for (&arg, &param) in edge.args.iter().zip(&f[edge.target].params) {
                        let is_untidy = self.facts[arg.index()].is_untidy || round >= MOST_ROUNDS;
                        if is_untidy && f.ty(param) == Ty::I32 && !self.facts[param.index()].is_untidy {
                            self.facts[param.index()].is_untidy = true;
                            goes_around |= cfg.is_retreating(block, edge.target);
                        }
                    }
                }
            }
            if !goes_around {
                return;
            }
        }
    }

    pub fn before(&self, value: Value) -> Moment {
        self.facts[value.index()].before
    }

    pub fn home(&self, value: Value) -> Block {
        self.facts[value.index()].home
    }

    pub fn has_one_use(&self, value: Value) -> bool {
        self.facts[value.index()].uses == 1
    }

    /// Whether the register of an `I32` has its zero extension.
    pub fn is_tidy(&self, value: Value) -> bool {
        !self.facts[value.index()].is_untidy
    }

    pub fn null_check(&self, value: Value) -> Option<Site> {
        self.facts[value.index()].null_check
    }

    /// Whether a load with one user may wait until then. One that checks for null must stay in order with everything.
    #[cfg_attr(
        target_arch = "aarch64",
        expect(dead_code, reason = "no instruction there takes a load for its operand")
    )]
    pub fn can_delay(&self, load: Value, until: Moment) -> bool {
        let facts = &self.facts[load.index()];
        facts.uses == 1
            && facts.before.writes == until.writes
            && (facts.null_check.is_none() || facts.before.events + 1 == until.events)
    }
}

/// Whether an instruction faults whenever the check would throw.
fn can_perform(f: &Function, access: Value, check: Value) -> bool {
    let (Op::Load(mem, offset, _) | Op::Store(mem, offset, ..)) = f[access].op else { return false };
    let ((base, added), (checked, checked_offset)) =
        (f.split_offset(f[access].args[0]), f.split_offset(f[check].args[0]));
    let distance = added.wrapping_add(offset.into()).wrapping_sub(checked_offset);
    base == checked && distance as u64 <= NULL_GUARD_SIZE - u64::from(mem.size())
}
