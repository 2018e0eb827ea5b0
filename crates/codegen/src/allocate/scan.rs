//! The pass that gives each operand a place.

use std::ops::Range;

use smallvec::SmallVec;

use super::entries::Tally;
use super::liveness::{Liveness, ONLY_COLD, Point};
use super::wishes::Wishes;
use super::{Location, Move, moves};
use crate::machine::{Demand, Function, Operand, Register, RegisterFile, Registers, Role, Traits, Virtual, indexes};

/// How far a wish is followed from one value to the next.
const LONGEST_WISH: usize = 6;
/// A block that runs less often than this, for each call, is not worth another preserved register in the prologue.
const WORTH_PRESERVING: f32 = 0.2;

/// A value in a register at the start or the end of a block. Any other live value is in its home.
#[derive(Clone, Copy)]
pub struct Held {
    pub value: Virtual,
    pub register: Register,
    /// It is in its home too.
    pub is_stored: bool,
}

#[derive(Clone, Copy, Default)]
pub struct Spill {
    /// The total weight of its stores.
    pub cost: f32,
    pub has_home: bool,
    /// The register in which it is defined. `None` for a parameter that arrives in its home.
    pub origin: Option<Register>,
}

pub struct Scanned {
    pub locations: Vec<Location>,
    pub moves: Vec<Move>,
    pub inst_moves: Vec<u32>,
    pub survivors: Vec<(u32, Registers)>,
    /// The references and byrefs in registers that outlive each instruction that stops, without its results.
    pub held_at_stops: Vec<(u32, Held)>,
    pub used: Registers,
    /// By value.
    pub spills: Vec<Spill>,
    held: Vec<Held>,
    entries: Vec<Range<u32>>,
    exits: Vec<Range<u32>>,
}

impl Scanned {
    pub fn entry(&self, block: usize) -> &[Held] {
        &self.held[indexes(&self.entries[block])]
    }

    pub fn exit(&self, block: usize) -> &[Held] {
        &self.held[indexes(&self.exits[block])]
    }
}

impl Spill {
    pub fn add_store(&mut self, weight: f32) {
        self.cost += weight;
        self.has_home = true;
    }
}

pub struct Scan<'a> {
    pub f: &'a Function,
    pub file: &'a RegisterFile,
    pub liveness: &'a Liveness,
    pub wishes: &'a Wishes,
    pub out: Scanned,
    pub at: Point,

    /// By value, the register that it is in, and the one that it had last or has been promised.
    registers: Vec<Option<Register>>,
    pub favourites: Vec<Option<Register>>,
    holders: [Virtual; Register::COUNT],
    pub occupied: Registers,
    stored: Registers,
    /// By loop, the registers of its header, which other values had better leave alone.
    pub claimed: Vec<Registers>,
    pub tallies: Vec<Tally>,
    together: Vec<Move>,
}

pub fn scan(f: &Function, file: &RegisterFile, liveness: &Liveness, wishes: &Wishes) -> Scanned {
    let count = f.virtuals.len();
    let out = Scanned {
        locations: vec![Location::Scratch; f.operands.len()],
        moves: Vec::with_capacity(f.insts.len()),
        inst_moves: Vec::with_capacity(f.insts.len()),
        survivors: Vec::new(),
        held_at_stops: Vec::new(),
        // An exception restores no register, so a frame that may catch one must save them all for its caller.
        used: if f.blocks.iter().any(|block| block.pad.is_some()) { file.preserved } else { Registers::NONE },
        spills: vec![Spill::default(); count],
        held: Vec::with_capacity(8 * f.blocks.len()),
        entries: Vec::with_capacity(f.blocks.len()),
        exits: Vec::with_capacity(f.blocks.len()),
    };
    let mut scan = Scan {
        f,
        file,
        liveness,
        wishes,
        out,
        at: Point::default(),
        registers: vec![None; count],
        favourites: vec![None; count],
        holders: [Virtual::default(); Register::COUNT],
        occupied: Registers::NONE,
        stored: Registers::NONE,
        claimed: vec![Registers::NONE; f.loops.len()],
        tallies: vec![Tally::default(); count],
        together: Vec::new(),
    };
    for block in 0..f.blocks.len() {
        scan.block(block);
    }
    scan.out
}

impl Scan<'_> {
    fn block(&mut self, block: usize) {
        let data = &self.f.blocks[block];
        self.at = Point { inst: data.insts.start, block: block as u32 };
        self.enter(block);
        let entry = self.record();
        self.out.entries.push(entry);
        if let Some(pad) = data.pad {
            for register in (self.occupied - self.stored).iter() {
                if self.liveness.is_live_in(self.holders[register.index()], pad as usize) {
                    self.store(register);
                }
            }
            // What only the pad needs can do without its register.
            for register in self.occupied.iter() {
                let value = self.holders[register.index()];
                let is_used =
                    self.liveness.uses_from(value, self.at.inst).first().is_some_and(|it| it.block == self.at.block);
                if !is_used
                    && !self.f.edges(block).iter().any(|edge| self.liveness.is_live_in(value, edge.target as usize))
                {
                    self.release(register);
                }
            }
        }
        for inst in data.insts.clone() {
            self.at.inst = inst;
            self.inst(inst as usize);
            self.out.inst_moves.push(self.out.moves.len() as u32);
        }
        let exit = self.record();
        self.out.exits.push(exit);
        for register in self.occupied.iter() {
            self.release(register);
        }
    }

    fn record(&mut self) -> Range<u32> {
        let start = self.out.held.len() as u32;
        for register in self.occupied.iter() {
            self.out.held.push(self.held(register));
        }
        start..self.out.held.len() as u32
    }

    fn held(&self, register: Register) -> Held {
        Held { value: self.holders[register.index()], register, is_stored: self.stored.contains(register) }
    }

    pub fn weight(&self) -> f32 {
        self.f.blocks[self.at.block as usize].weight
    }

    pub fn hold(&mut self, value: Virtual, register: Register, is_stored: bool) {
        (self.holders[register.index()], self.registers[value.index()]) = (value, Some(register));
        self.occupied |= register;
        self.out.used |= register;
        if is_stored {
            self.stored |= register;
        }
    }

    pub fn define(&mut self, value: Virtual, register: Register) {
        self.hold(value, register, false);
        self.out.spills[value.index()].origin = Some(register);
        self.favourites[value.index()] = Some(register);
        // The other arguments of the same parameter can then aim for this register too.
        if let Some(like) = self.wishes.of[value.index()].like {
            self.favourites[like.index()].get_or_insert(register);
        }
    }

    fn release(&mut self, register: Register) {
        self.registers[self.holders[register.index()].index()] = None;
        self.occupied -= register;
        self.stored -= register;
    }

    fn store(&mut self, register: Register) {
        let value = self.holders[register.index()];
        if !self.stored.contains(register) {
            self.out.moves.push(Move::of(self.f, value, Location::Register(register), Location::Home(value.0)));
            let weight = self.weight();
            self.out.spills[value.index()].add_store(weight);
            self.stored |= register;
        }
    }

    fn locate(&self, value: Virtual) -> Location {
        match self.registers[value.index()] {
            Some(register) => Location::Register(register),
            None if self.f.is_constant(value) => Location::Constant(value),
            None => Location::Home(value.0),
        }
    }

    pub fn distance(&self, value: Virtual) -> u32 {
        self.liveness.distance(self.f, value, self.at)
    }

    /// The registers that may be taken without regret. A preserved one costs a save and a restore, the first time.
    pub fn affordable(&self) -> Registers {
        let block = &self.f.blocks[self.at.block as usize];
        let is_worth_more = !block.cold && block.weight >= WORTH_PRESERVING;
        self.file.volatile() | if is_worth_more { self.file.preserved } else { self.out.used }
    }

    /// What the values that this one turns into have or want, nearest first.
    fn wished_for(&self, mut value: Virtual, among: Registers) -> Option<Register> {
        for step in 0..LONGEST_WISH {
            let wish = &self.wishes.of[value.index()];
            let favourite = self.favourites[value.index()].filter(|_| step > 0 || !self.f.is_constant(value));
            if let Some(register) = [favourite, wish.fixed].into_iter().flatten().find(|&each| among.contains(each)) {
                return Some(register);
            }
            value = wish.like?;
        }
        None
    }

    /// The best free register for a value. `tied` would save a move now.
    pub fn choose(&self, value: Virtual, barred: Registers, tied: Option<Register>) -> Option<Register> {
        let (class, block) = (self.f.data(value).class, self.at.block as usize);
        let mut free = (self.file.of_class(class) & self.affordable()) - self.occupied - barred;
        // Until the first call, a preserved register would only bring the prologue forward.
        let has_prologue = self.wishes.loads[block].calls > 0 || !(self.out.used & self.file.preserved).is_empty();
        if self.wishes.of[value.index()].crosses_call && has_prologue && !(free & self.file.preserved).is_empty() {
            free = free & self.file.preserved;
        }
        let claimed = self.f.blocks[block].in_loop.map_or(Registers::NONE, |index| self.claimed[index as usize]);
        self.wished_for(value, free)
            .or(tied.filter(|&register| free.contains(register)))
            .or_else(|| self.file.cheapest(class, (free & (self.file.volatile() | self.out.used)) - claimed))
            .or_else(|| self.file.cheapest(class, free))
    }

    /// The same, but it evicts a value if it must.
    fn take(&mut self, value: Virtual, barred: Registers, tied: Option<Register>) -> Register {
        if let Some(register) = self.choose(value, barred, tied) {
            return register;
        }
        let candidates = (self.file.of_class(self.f.data(value).class) & self.occupied) - barred;
        let ease = |&register: &Register| match self.holders[register.index()] {
            holder if self.f.is_constant(holder) => u64::MAX,
            holder => u64::from(self.distance(holder)) << u32::from(self.stored.contains(register)),
        };
        let register = candidates.iter().max_by_key(ease).expect("an instruction has fewer operands than registers");
        self.store(register);
        self.release(register);
        register
    }

    fn inst(&mut self, inst: usize) {
        let (f, traits) = (self.f, self.f.insts[inst].traits);
        let (first, operands) = (f.insts[inst].operands.start as usize, f.operands(inst));
        let reserved = if traits.intersects(Traits::CALLS | Traits::FIXES) { self.fix(inst) } else { Registers::NONE };
        let is_free_use = |operand: &Operand| operand.role.is_use() && !matches!(operand.demand, Demand::Fixed(_));

        // The registers that the instruction reads, and those that no result may share.
        let (mut read, mut late) = (reserved, reserved);
        for operand in operands.iter().filter(|operand| is_free_use(operand)) {
            if let Some(register) = self.registers[operand.value.index()] {
                read |= register;
            }
        }
        let (mut dying, mut tied) = (Registers::NONE, None);
        for (index, operand) in operands.iter().enumerate().filter(|(_, operand)| is_free_use(operand)) {
            let dies = self.wishes.dies[first + index];
            let location = self.place_use(operand, dies, read);
            self.out.locations[first + index] = location;
            let Location::Register(register) = location else { continue };
            read |= register;
            if operand.role == Role::LateUse {
                late |= register;
            }
            if dies {
                dying |= register;
                tied = tied.or(Some(register));
            }
        }

        let mut written = Registers::NONE;
        for role in [Role::EarlyResult, Role::Result] {
            if role == Role::Result {
                for register in (dying - late).iter() {
                    self.release(register);
                }
            }
            for (index, operand) in operands.iter().enumerate().filter(|(_, operand)| operand.role == role) {
                let barred = written | if role == Role::Result { late } else { read };
                let register = match operand.demand {
                    Demand::Fixed(register) => register,
                    _ => self.take(operand.value, barred, tied),
                };
                self.define(operand.value, register);
                self.out.locations[first + index] = Location::Register(register);
                written |= register;
            }
        }
        for register in (dying & late).iter() {
            self.release(register);
        }
        if traits.contains(Traits::SAVES) {
            self.out.survivors.push((inst as u32, self.occupied - written));
        }
        if traits.contains(Traits::STOPS) {
            for register in (self.occupied - written).iter() {
                if f.data(self.holders[register.index()]).tracked.is_some() {
                    self.out.held_at_stops.push((inst as u32, self.held(register)));
                }
            }
        }
        for (index, operand) in operands.iter().enumerate() {
            if !operand.role.is_use()
                && self.wishes.dies[first + index]
                && let Location::Register(register) = self.out.locations[first + index]
            {
                self.release(register);
            }
        }
    }

    fn place_use(&mut self, operand: &Operand, dies: bool, barred: Registers) -> Location {
        let (value, from) = (operand.value, self.locate(operand.value));
        let register = match from {
            Location::Register(_) => return from,
            // Loading it pays only if a register is free, and it is wanted again soon.
            Location::Home(_) if operand.demand == Demand::Anywhere => {
                let again = self.liveness.uses_from(value, self.at.inst + 1).first();
                let is_wanted = !dies && again.is_some_and(|point| point.block == self.at.block);
                match if is_wanted { self.choose(value, barred, None) } else { None } {
                    Some(register) => register,
                    None => return from,
                }
            }
            _ => self.take(value, barred, None),
        };
        self.out.moves.push(Move::of(self.f, value, from, Location::Register(register)));
        self.hold(value, register, true);
        Location::Register(register)
    }

    /// Puts the fixed uses in their registers, and moves out of the way what is in those, in the fixed results' and in
    /// the clobbered ones. Returns all of these registers. A fixed use is only a copy, which is not kept track of.
    fn fix(&mut self, inst: usize) -> Registers {
        let f = self.f;
        let (first, operands) = (f.insts[inst].operands.start as usize, f.operands(inst));
        let calls = f.insts[inst].traits.contains(Traits::CALLS);
        let mut overwritten = if calls { self.file.volatile() } else { Registers::NONE };
        let (mut reserved, mut dying, mut freely_used) = (overwritten, Registers::NONE, Registers::NONE);
        for (index, operand) in operands.iter().enumerate() {
            let from = self.locate(operand.value);
            let current = if let Location::Register(register) = from { register.into() } else { Registers::NONE };
            let Demand::Fixed(register) = operand.demand else {
                freely_used |= current;
                continue;
            };
            self.out.locations[first + index] = Location::Register(register);
            reserved |= register;
            if !operand.role.is_use() || from != Location::Register(register) {
                overwritten |= register;
            }
            if operand.role.is_use() {
                self.together.push(Move::of(f, operand.value, from, Location::Register(register)));
                if self.wishes.dies[first + index] {
                    dying |= current;
                }
            }
        }
        for register in (dying - freely_used).iter() {
            self.release(register);
        }
        self.displace(self.occupied & (overwritten | (reserved & freely_used)), reserved);
        let free = self.file.volatile() - self.occupied;
        moves::order(&mut self.together, self.file, free, &mut self.out.moves);
        reserved
    }

    /// Moves the values in some registers to others, the soonest wanted first, and the rest to their homes.
    fn displace(&mut self, registers: Registers, barred: Registers) {
        let mut displaced = SmallVec::<[(u32, Register); 16]>::new();
        for register in registers.iter() {
            let value = self.holders[register.index()];
            let has_refuge = !(self.file.of_class(self.f.data(value).class) - self.occupied - barred).is_empty();
            let may_move = has_refuge && !self.f.is_constant(value);
            displaced.push((if may_move { self.distance(value) } else { ONLY_COLD }, register));
        }
        displaced.sort_unstable();
        for (distance, register) in displaced {
            let (value, is_stored) = (self.holders[register.index()], self.stored.contains(register));
            // One load is cheaper than another preserved register.
            let barred = if is_stored { barred | (self.file.preserved - self.out.used) } else { barred };
            let refuge = if distance < ONLY_COLD { self.choose(value, barred, None) } else { None };
            if refuge.is_none() {
                self.store(register);
            }
            self.release(register);
            if let Some(refuge) = refuge {
                self.together.push(Move::of(self.f, value, Location::Register(register), Location::Register(refuge)));
                self.hold(value, refuge, is_stored);
            }
        }
    }
}
