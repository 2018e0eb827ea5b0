//! Profiles: the probes that gather them in the interpreter, and what optimized code makes of them.
//!
//! A guess is always guarded. Behind the guard is the general code or, if that never ran, an exit.

use std::sync::Arc;

use claret_ir::{Access, Balance, Barrier, Binary, CacheKind, Cond, Mem, Op, Probe, Terminator, Ty, Value};
use claret_types::{Field, Method, Type};

use crate::control::Arrival;
use crate::flow::IlBlock;
use crate::item::Item;
use crate::method::{Importer, Tier};
use crate::{ExitCause, Name, Result, TraceTree};

/// What a method did in the interpreter, by IL offset.
pub trait Profile: Sync {
    fn count(&self, offset: u32) -> Option<u32>;

    /// Whether a guess at this offset has proved wrong.
    fn has_exited_at(&self, offset: u32) -> bool;

    /// The classes of a call's receivers or a cast's operands, the commonest first.
    fn types(&self, offset: u32) -> Vec<Likely<Type>>;

    /// The methods that a delegate call reached by their stable entries, the commonest first.
    fn targets(&self, offset: u32) -> Vec<Likely<Method>>;

    fn traces(&self) -> Vec<Arc<TraceTree>>;
}

#[derive(Clone, Copy)]
pub struct Tactics {
    pub inline_caches: bool,
    /// Speculative code also exits where nothing is wrong, to test its exits.
    pub fails_at_random: bool,
    /// Speculative code exits from its loops once [`Name::Turns`] has run out.
    pub counts_turns: bool,
    /// The time to compile matters more than the code, so only the least is inlined.
    pub is_hurried: bool,
}

impl Default for Tactics {
    fn default() -> Tactics {
        Tactics { inline_caches: true, fails_at_random: false, counts_turns: false, is_hurried: false }
    }
}

pub struct Likely<T> {
    pub what: T,
    pub share: f32,
}

/// What code relies on without checking. It stays true in the process that compiled it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Assumption {
    Initialized(Type),
    Holds(Field, StaticValue),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum StaticValue {
    Bits(i64),
    /// A reference to an object of exactly this class.
    Object(Type),
    /// It will not change, but code is not to depend on what it is.
    Withheld,
}

/// How often the current block runs, for each call of the method being compiled.
#[derive(Clone, Copy, PartialEq)]
pub enum Frequency {
    Unknown,
    Measured(f32),
    /// It did not run, though its method often did.
    Never,
    /// It ends in a throw.
    Throwing,
}

/// The least share for which a guard pays, and the most guards at a call.
const WORTH_A_GUARD: f32 = 0.15;
const MOST_GUARDS: usize = 3;
/// A hot call with many targets gains from one guard that seldom holds: its outcomes go into the history by which
/// processors predict the indirect call behind it.
const WORTH_A_FIRST_GUARD: f32 = 0.05;
/// The runs of a block, for each of the method being compiled, from which it counts as hot.
const HOT: f32 = 0.25;
const VERY_HOT: f32 = 8.0;
/// The least share of a branch's rarer way at which it may well be mispredicted.
const EVEN: f32 = 0.15;
/// The most at which it is sure to be predicted.
const LOPSIDED: f32 = 0.02;

pub fn balance(shares: &[f32]) -> Balance {
    match *shares {
        [one, other] if one.min(other) >= EVEN => Balance::Even,
        [one, other] if one.min(other) <= LOPSIDED => Balance::Lopsided,
        _ => Balance::Unknown,
    }
}

impl Importer<'_> {
    fn profile(&self) -> Option<&dyn Profile> {
        let frame = self.active.last().filter(|_| self.tier != Tier::Interpreted)?;
        self.resolver.profile(frame.method)
    }

    pub fn is_hot(&self) -> bool {
        match self.frequency {
            _ if self.tier == Tier::Interpreted => false,
            Frequency::Measured(frequency) => frequency >= HOT,
            Frequency::Unknown => self.in_loop,
            Frequency::Never | Frequency::Throwing => false,
        }
    }

    /// Whether the method is compiled for what it has done. General code is compiled whether or not it ever runs.
    pub fn has_run(&self) -> bool {
        self.speculates && !self.tactics.counts_turns
    }

    /// A loop that was entered in its middle has no count of calls to be measured against.
    pub fn is_very_hot(&self) -> bool {
        match self.frequency {
            Frequency::Measured(frequency) => frequency >= VERY_HOT,
            frequency => frequency == Frequency::Unknown && self.in_loop && self.has_run(),
        }
    }

    pub fn frequency_of(&self, block: &IlBlock) -> Frequency {
        if let Some(frequency) = self.traced_frequency(block) {
            return frequency;
        }
        let outer = self.frame().frequency;
        let counts = self.profile().and_then(|profile| Some((profile.count(block.offset)?, profile.count(0)?)));
        match (outer, counts) {
            _ if block.is_cold => Frequency::Throwing,
            (Frequency::Never | Frequency::Throwing, _) => outer,
            (_, Some((0, _))) if self.is_rare(block) => Frequency::Never,
            (Frequency::Measured(outer), Some((count @ 1.., calls @ 1..))) => {
                Frequency::Measured(outer * count as f32 / calls as f32)
            }
            (Frequency::Measured(_), None) if !block.in_loop => outer,
            _ => Frequency::Unknown,
        }
    }

    /// Whether a block that has not run is likely not to. After a loop that is still running, much is yet to come.
    fn is_rare(&self, block: &IlBlock) -> bool {
        let Some(profile) = self.profile().filter(|profile| !profile.has_exited_at(block.offset)) else { return false };
        // A loop is hot after few calls of what makes its enumerator. That is worth a guess, since an enumerator that may
        // be either of two objects cannot be kept in registers.
        let makes_enumerator = self.is_inlining() && self.frame().method.name().ends_with("GetEnumerator");
        let enough = if makes_enumerator { 1 } else { self.resolver.enough_calls() };
        let has_evidence = profile.count(0).is_some_and(|calls| calls >= enough);
        has_evidence && (!self.enters_at_loop || self.is_inlining())
    }

    /// How often the current instruction goes to each of its targets. A target that is reached in other ways too is
    /// counted too high, so of two, the rarer is believed.
    pub fn shares(&self, targets: &[u32]) -> Option<Vec<f32>> {
        let (profile, flow) = (self.profile()?, &self.frame().flow);
        let runs =
            profile.count(flow.blocks[flow.block_at(self.b.site.il_offset)].offset).filter(|&runs| runs >= 32)?;
        let share = |&target: &u32| Some((profile.count(target)? as f32 / runs as f32).min(1.0));
        Some(match targets.iter().map(share).collect::<Option<Vec<_>>>()?[..] {
            [one, other] if one < other => vec![one, 1.0 - one],
            [_, other] => vec![1.0 - other, other],
            ref all => all.to_vec(),
        })
    }

    pub fn has_never_run(&self, offset: u32) -> bool {
        self.profile().is_some_and(|profile| profile.count(offset) == Some(0))
    }

    fn is_profiling(&self) -> bool {
        self.tier == Tier::Interpreted && self.active.last().is_some_and(|frame| frame.id == 0)
    }

    pub fn has_caches(&self) -> bool {
        self.tactics.inline_caches && self.is_profiling()
    }

    /// The cache's answer, or `otherwise`, which is all that there is outside the interpreter.
    pub fn inline_cache(&mut self, kind: CacheKind, subject: Name, operand: Value, otherwise: Value) -> Value {
        if !self.has_caches() {
            return otherwise;
        }
        let op = Op::InlineCache(kind, self.b.site.il_offset, self.b.intern(subject));
        self.b.emit(op, &[operand, otherwise], if kind == CacheKind::Cast { Ty::Ref } else { self.b.ty(otherwise) })
    }

    /// True once in eight times, at run time.
    fn roll_dice(&mut self) -> Value {
        let dice = self.b.symbol(Name::Dice);
        let state = self.b.load(Mem::I32, dice, 0, Access::Plain);
        let state = self.b.binary_with(Binary::Mul, state, 1_664_525);
        let state = self.b.binary_with(Binary::Add, state, 1_013_904_223);
        self.b.store(Mem::I32, dice, 0, state, Barrier::None);
        self.b.compare_with(Cond::LtUn, state, 1 << 29)
    }

    /// Under stress, one block in four begins with a guard that fails at random.
    pub fn guard_at_random(&mut self, offset: u32) -> Result<()> {
        if self.tactics.fails_at_random && self.b.function.insts.len().is_multiple_of(4) && self.may_exit(offset) {
            let fails = self.roll_dice();
            self.exit_when(fails, offset, ExitCause::Dice)?;
        }
        Ok(())
    }

    /// In a block of its own, so that the interpreter keeps the addresses for as long as the frame.
    pub fn list_variables(&mut self) {
        if self.is_profiling() && self.frame().flow.has_loop {
            let addresses = self.variable_addresses();
            self.b.split();
            self.b.effect(Op::Variables, &addresses);
        }
    }

    /// Compiled code can take over at a loop's header if the variables are all the state there is.
    pub fn probe_block(&mut self, offset: u32, heads_loop: bool) {
        if !self.is_profiling() {
            return;
        }
        if heads_loop && !self.enters_at_loop && self.stack.is_empty() && self.frame().flow.can_move_at(offset) {
            self.b.effect(Op::Probe(Probe::Loop, offset), &[]);
        } else {
            self.has_closed_loop |= heads_loop;
            self.b.effect(Op::Probe(Probe::Block, offset), &[]);
        }
    }

    fn worthwhile<T>(&self, likely: impl FnOnce(&dyn Profile, u32) -> Vec<Likely<T>>) -> Vec<Likely<T>> {
        let all = self
            .profile()
            .filter(|_| !self.b.cold)
            .map_or(Vec::new(), |profile| likely(profile, self.b.site.il_offset));
        let least = |rank: usize| if rank == 0 && self.is_hot() { WORTH_A_FIRST_GUARD } else { WORTH_A_GUARD };
        let worthy = all.into_iter().enumerate().filter(|(rank, likely)| likely.share >= least(*rank));
        worthy.map(|(_, likely)| likely).take(MOST_GUARDS).collect()
    }

    pub fn likely_types(&self) -> Vec<Likely<Type>> {
        self.worthwhile(|profile, offset| self.traced_types(offset).unwrap_or_else(|| profile.types(offset)))
    }

    pub fn likely_targets(&self) -> Vec<Likely<Method>> {
        self.worthwhile(|profile, offset| self.traced_targets(offset).unwrap_or_else(|| profile.targets(offset)))
    }

    pub fn method_table_of(&mut self, object: Value) -> Value {
        self.b.load(Mem::I64, object, 0, Access::MethodTable)
    }

    /// Makes the call whose symbol `key` equals, or else the general one.
    pub fn guarded_call(
        &mut self,
        key: Value,
        guesses: Vec<Guess>,
        general: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        if guesses.is_empty() {
            return general(self);
        }
        // Inlining changes it, and an allocated box would make it out of date.
        let has_boxes = |stack: &[Item]| stack.iter().any(|item| matches!(item, Item::Boxed(..)));
        let before = self.stack_before_call.take().filter(|(site, stack)| *site == self.b.site && !has_boxes(stack));
        self.allocate_boxes()?;
        let (stack, known, frequency, cold) = (self.stack.clone(), self.known.clone(), self.frequency, self.b.cold);
        let mut arrivals = Vec::<Arrival>::new();
        let seen = guesses.iter().map(|guess| guess.share).sum::<f32>();
        let exit = before.filter(|_| seen > 1.0 - 1e-6 && self.may_exit(self.b.site.il_offset));
        let cause = match guesses[0].symbol {
            Name::TypeHandle(_) => ExitCause::UnseenReceiver,
            Name::MethodHandle(_) => ExitCause::NewOverride,
            _ => ExitCause::UnseenTarget,
        };
        let (mut key, mut unguessed) = (key, 1.0);
        if exit.is_some() && self.tactics.fails_at_random {
            let (fails, nothing) = (self.roll_dice(), self.b.i64(0));
            key = self.b.select(fails, nothing, key);
        }
        for Guess { symbol, share, method, arguments } in guesses {
            let (expected, hit, miss) = (self.b.symbol(symbol), self.b.new_block(), self.b.new_block());
            let matches = self.b.compare(Cond::Eq, key, expected);
            self.b.terminate(Terminator::Branch(matches, [hit.into(), miss.into()]));
            self.b.function[hit].share = Some(share / unguessed);
            unguessed = (unguessed - share).max(f32::EPSILON);
            self.b.switch_to(hit);
            if let Frequency::Measured(frequency) = frequency {
                self.frequency = Frequency::Measured(frequency * share);
            }
            self.call_direct(method, arguments, false)?;
            arrivals.extend(self.reachable.then(|| self.depart()).transpose()?);
            (self.stack, self.known, self.frequency, self.reachable) = (stack.clone(), known.clone(), frequency, true);
            self.b.switch_to(miss);
        }
        match exit {
            Some((site, stack)) => {
                self.stack = stack;
                self.exit(site.il_offset, cause)?;
            }
            None => {
                if let Frequency::Measured(frequency) = frequency {
                    self.frequency = Frequency::Measured(frequency * (1.0 - seen));
                }
                if seen > 0.99 {
                    self.b.cold = true;
                    self.b.mark_cold();
                }
                general(self)?;
                (self.b.cold, self.frequency) = (cold, frequency);
                arrivals.push(self.depart()?);
            }
        }
        if arrivals.is_empty() { Ok(()) } else { self.join(arrivals, false) }
    }
}

/// A direct call that is right if a guard's value is this symbol.
pub struct Guess {
    pub symbol: Name,
    pub share: f32,
    pub method: Method,
    pub arguments: Vec<Item>,
}
