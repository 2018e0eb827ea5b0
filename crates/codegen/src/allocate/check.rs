//! Checks an allocation, by running the moves with names in place of values.
//!
//! It shares no reasoning with the allocator. It does use liveness, to forget dead values at the start of each block, but
//! forgetting can only make it refuse more. At each stop it acts as a collector that moves every object: it follows each
//! location that is reported, and a reference or a byref that is anywhere else is lost.

use std::collections::BTreeSet;

use claret_ir::Ty;
use rustc_hash::FxHashMap;

use super::liveness::Liveness;
use super::{Allocation, Location, Move};
use crate::machine::{Demand, Function, RegisterFile, Registers, Role, Traits, Virtual, indexes};

/// Which locations certainly hold which values.
#[derive(Clone, Default, PartialEq)]
struct Facts(BTreeSet<(Location, Virtual)>);

impl Facts {
    fn values_in(&self, location: Location) -> Vec<Virtual> {
        match location {
            Location::Constant(value) => vec![value],
            _ => self.0.range((location, Virtual(0))..=(location, Virtual(u32::MAX))).map(|fact| fact.1).collect(),
        }
    }

    fn overwrite(&mut self, location: Location, values: &[Virtual]) {
        for old in self.values_in(location) {
            self.0.remove(&(location, old));
        }
        self.0.extend(values.iter().map(|&value| (location, value)));
    }

    fn clobber(&mut self, registers: Registers) {
        for register in registers.iter() {
            self.overwrite(Location::Register(register), &[]);
        }
    }

    fn run(&mut self, f: &Function, moves: &[Move]) {
        for each in moves {
            let mut values = self.values_in(each.from);
            values.retain(|&value| f.data(value).size <= each.size);
            self.overwrite(each.to, &values);
        }
    }
}

struct Checker<'a> {
    f: &'a Function,
    file: &'a RegisterFile,
    allocation: &'a Allocation,
    liveness: Liveness,
    entries: Vec<Option<Facts>>,
    pending: BTreeSet<usize>,
    /// By instruction that stops.
    reported: FxHashMap<usize, Reported>,
}

/// Locations, and whether each is said to have a byref.
type Reported = BTreeSet<(Location, bool)>;

fn reported(f: &Function, allocation: &Allocation) -> FxHashMap<usize, Reported> {
    let (mut flips, mut now, mut all) = (allocation.flips.iter().peekable(), Reported::new(), FxHashMap::default());
    for inst in (0..f.insts.len()).filter(|&inst| f.insts[inst].traits.contains(Traits::STOPS)) {
        while let Some(flip) = flips.next_if(|flip| flip.inst as usize <= inst) {
            let root = (flip.location, flip.ty == Ty::Byref);
            if !now.remove(&root) {
                now.insert(root);
            }
        }
        all.insert(inst, now.clone());
    }
    all
}

pub fn check(f: &Function, file: &RegisterFile, allocation: &Allocation) -> Result<(), String> {
    let (liveness, entries) = (Liveness::new(f), vec![None; f.blocks.len()]);
    let (pending, reported) = (BTreeSet::new(), reported(f, allocation));
    let mut checker = Checker { f, file, allocation, liveness, entries, pending, reported };
    checker.arrive(0, Facts::default());
    // Facts only dwindle, so whatever is wrong in an early round is still wrong in the last.
    while let Some(block) = checker.pending.pop_first() {
        checker.block(block).map_err(|cause| format!("block {block}: {cause}"))?;
    }
    Ok(())
}

impl Checker<'_> {
    fn arrive(&mut self, block: usize, mut facts: Facts) {
        if let Some(known) = &self.entries[block] {
            facts.0.retain(|fact| known.0.contains(fact));
        }
        if self.entries[block].as_ref() != Some(&facts) {
            self.entries[block] = Some(facts);
            self.pending.insert(block);
        }
    }

    fn block(&mut self, block: usize) -> Result<(), String> {
        let (f, data) = (self.f, &self.f.blocks[block]);
        let mut facts = self.entries[block].clone().expect("an edge has reached it");
        for inst in indexes(&data.insts) {
            facts.run(f, self.allocation.before(inst));
            if let Some(pad) = data.pad.map(|pad| pad as usize)
                && f.insts[inst].traits.intersects(Traits::NEEDS_LINK | Traits::CALLS)
            {
                let survives = |&&(location, value): &&(Location, Virtual)| {
                    matches!(location, Location::Home(_))
                        && self.liveness.is_live_in(value, pad)
                        && self.outlasts_collection(inst, location, value)
                };
                self.arrive(pad, Facts(facts.0.iter().filter(survives).copied().collect()));
            }
            self.inst(inst, &mut facts).map_err(|cause| format!("instruction {inst}: {cause}"))?;
        }
        for number in indexes(&data.edges) {
            let (edge, target) = (&f.edges[number], f.edges[number].target as usize);
            let mut moved = facts.clone();
            moved.run(f, self.allocation.along(number));
            let mut passed = Vec::from_iter(f.args(edge).iter().copied().zip(f.params(target).iter().copied()));
            passed.sort_unstable();
            let mut there = Facts::default();
            for &(location, value) in &moved.0 {
                if self.liveness.is_live_in(value, target) {
                    there.0.insert((location, value));
                }
                let params = passed[passed.partition_point(|pair| pair.0 < value)..].iter();
                there.0.extend(params.take_while(|pair| pair.0 == value).map(|pair| (location, pair.1)));
            }
            self.arrive(target, there);
        }
        Ok(())
    }

    fn inst(&self, inst: usize, facts: &mut Facts) -> Result<(), String> {
        let (f, traits) = (self.f, self.f.insts[inst].traits);
        let placed = || f.operands(inst).iter().zip(&self.allocation.locations[indexes(&f.insts[inst].operands)]);
        let mut reserved = if traits.contains(Traits::CALLS) { self.file.volatile() } else { Registers::NONE };
        for operand in f.operands(inst) {
            if let Demand::Fixed(register) = operand.demand {
                reserved |= register;
            }
        }
        for (operand, &location) in placed() {
            let allowed = self.file.of_class(f.data(operand.value).class);
            let fits = match (operand.demand, location) {
                (Demand::Fixed(register), _) => location == Location::Register(register),
                (_, Location::Register(register)) => (allowed - reserved).contains(register),
                (Demand::Anywhere, Location::Home(_)) => operand.role.is_use(),
                _ => false,
            };
            let is_unsaved = matches!(location, Location::Register(register)
                if (self.file.preserved - self.allocation.preserved).contains(register));
            if !fits || is_unsaved {
                return Err(format!("{operand:?} may not be in {location:?}"));
            }
        }

        // Each use must be there when it is read, after the results that come before it.
        for (written, read) in [(Role::EarlyResult, Role::Use), (Role::Result, Role::LateUse)] {
            for (operand, &location) in placed().filter(|(operand, _)| operand.role == written) {
                facts.overwrite(location, &[operand.value]);
            }
            for (operand, &location) in placed().filter(|(operand, _)| operand.role == read) {
                if !facts.0.contains(&(location, operand.value)) {
                    return Err(format!("{operand:?} is not in {location:?}"));
                }
            }
        }
        let mut lost = if traits.contains(Traits::CALLS) { self.file.volatile() } else { Registers::NONE };
        if traits.contains(Traits::SAVES) {
            lost = self.file.volatile() - self.allocation.survivors(inst);
        }
        for (operand, &location) in placed().filter(|(operand, _)| !operand.role.is_use()) {
            if !facts.0.contains(&(location, operand.value)) {
                return Err(format!("{operand:?} shares {location:?} with another result"));
            }
            if let Location::Register(register) = location {
                lost -= register;
            }
        }
        facts.clobber(lost);
        self.collect(inst, facts)
    }

    fn outlasts_collection(&self, inst: usize, location: Location, value: Virtual) -> bool {
        let (Some(reported), Some(_)) = (self.reported.get(&inst), self.f.data(value).tracked) else { return true };
        [false, true].into_iter().any(|is_byref| reported.contains(&(location, is_byref)))
    }

    fn collect(&self, inst: usize, facts: &mut Facts) -> Result<(), String> {
        let Some(reported) = self.reported.get(&inst) else { return Ok(()) };
        let is_result = |value| self.f.operands(inst).iter().any(|it| it.value == value && !it.role.is_use());
        for &(location, is_byref) in reported {
            let ty = if is_byref { Ty::Byref } else { Ty::Ref };
            let fits = |value: Virtual| self.f.data(value).tracked == Some(ty) && !is_result(value);
            if !facts.values_in(location).into_iter().any(fits) {
                return Err(format!("{location:?} is reported, but need not have a {ty:?}"));
            }
        }
        facts.0.retain(|&(location, value)| is_result(value) || self.outlasts_collection(inst, location, value));
        Ok(())
    }
}
