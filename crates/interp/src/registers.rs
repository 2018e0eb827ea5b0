//! Gives each value a place in the frame.
//!
//! A value used only in its own block gives its register back after its last use. A slot that is only ever
//! loaded and stored whole is a register itself, and a load from it borrows that register until the next store.

use std::ops::Range;

use claret_ir::{Cfg, Function, Op, Slot, Ty, Value};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use crate::bytecode::{CONSTANTS, FRAME, Reg, THREAD};

#[derive(Clone, Copy, Default)]
struct Usage {
    remaining: u32,
    is_global: bool,
    reg: Option<Reg>,
    /// Its register is a temporary one.
    owns: bool,
}

pub struct Registers<'a> {
    f: &'a Function,
    values: Vec<Usage>,
    slots: Vec<Reg>,
    is_register: Vec<bool>,
    /// Loaded values that borrow a slot's register.
    borrowers: SmallVec<[Value; 16]>,
    /// By [`size_class`].
    free: [SmallVec<[Reg; 12]>; 4],
    /// Free registers that may still hold a reference.
    stale: SmallVec<[Reg; 16]>,
    /// A value that is about to be stored in this variable.
    suggestion: Option<(Value, Reg)>,
    /// An even number of them.
    pub constants: Vec<u64>,
    pub size: u32,
    pub zero: Reg,
}

fn size_class(ty: Ty) -> usize {
    (ty.size().max(8) / 8).ilog2() as usize
}

impl<'a> Registers<'a> {
    pub fn new(f: &'a Function, cfg: &Cfg) -> Registers<'a> {
        let mut this = Registers {
            f,
            values: vec![Usage::default(); f.insts.len()],
            slots: Vec::new(),
            is_register: f.slots.iter().map(|slot| !slot.observed && matches!(slot.size, 4 | 8)).collect(),
            borrowers: SmallVec::new(),
            free: Default::default(),
            stale: SmallVec::new(),
            suggestion: None,
            constants: vec![0],
            size: 0,
            zero: CONSTANTS,
        };
        this.count_uses(cfg);
        this.place_constants();
        this.constants.resize(this.constants.len().next_multiple_of(2), 0);
        this.size = CONSTANTS + 8 * this.constants.len() as u32;
        this.slots = f.slots.iter().map(|slot| this.reserve(slot.size, slot.align)).collect();
        this
    }

    fn count_uses(&mut self, cfg: &Cfg) {
        let f = self.f;
        let mut homes = vec![u32::MAX; f.insts.len()];
        for &block in cfg.order() {
            f[block].insts.iter().for_each(|value| homes[value.index()] = block.0);
            let mut note = |value: Value, is_whole_access: bool| {
                let usage = &mut self.values[value.index()];
                usage.remaining += 1;
                usage.is_global |= homes[value.index()] != block.0;
                if let Op::SlotAddress(slot) = f[value].op {
                    self.is_register[slot.index()] &= is_whole_access;
                }
            };
            for inst in f[block].insts.iter().map(|&value| &f[value]) {
                for (position, &arg) in inst.args.iter().enumerate() {
                    let is_whole_access = match (inst.op, f[arg].op) {
                        (Op::Load(mem, 0, _) | Op::Store(mem, 0, ..), Op::SlotAddress(slot)) => {
                            position == 0 && mem.size() == f[slot].size
                        }
                        (op, _) => op == Op::Variables,
                    };
                    note(arg, is_whole_access);
                }
            }
            f[block].terminator.uses().for_each(|value| note(value, false));
        }
    }

    fn place_constants(&mut self) {
        let mut known = FxHashMap::default();
        for (inst, usage) in self.f.insts.iter().zip(&mut self.values).filter(|(_, usage)| usage.remaining > 0) {
            let next = CONSTANTS + 8 * self.constants.len() as u32;
            usage.reg = match inst.op {
                Op::Thread => Some(THREAD),
                Op::Const(0) => Some(self.zero),
                Op::Const(bits) => Some(*known.entry(bits).or_insert_with(|| {
                    self.constants.push(bits as u64);
                    next
                })),
                Op::VectorConst(id) => {
                    let words = self.f.vectors[id.index()].as_chunks().0.iter().map(|&word| u64::from_le_bytes(word));
                    self.constants.extend(words.take(inst.ty.map_or(0, Ty::size) as usize / 8));
                    Some(next)
                }
                _ => None,
            };
        }
    }

    /// Room in the frame for good. A size past 4 GB makes a frame that cannot be had.
    pub fn reserve(&mut self, size: u32, align: u32) -> Reg {
        let reg = self.size.checked_next_multiple_of(align.clamp(8, 16)).unwrap_or(u32::MAX);
        self.size = reg.saturating_add(size.max(1)).saturating_add(7) & !7;
        reg
    }

    pub fn slot(&self, slot: Slot) -> Reg {
        self.slots[slot.index()]
    }

    /// The register that is the slot at this address, if it is one.
    pub fn variable(&self, address: Value) -> Option<Reg> {
        let Op::SlotAddress(slot) = self.f[address].op else { return None };
        self.is_register[slot.index()].then(|| self.slot(slot))
    }

    /// The registers that are not `variables`, and that nothing can point to.
    pub fn scratch(&self, variables: &[(Reg, i32)]) -> Box<[Range<Reg>]> {
        let in_frame = variables.iter().filter(|&&(base, _)| base == FRAME);
        let variables = FxHashSet::from_iter(in_frame.map(|&(_, offset)| offset as Reg));
        let (mut ranges, mut start) = (Vec::new(), CONSTANTS + 8 * self.constants.len() as u32);
        for (index, &slot) in self.slots.iter().enumerate() {
            if !self.is_register[index] || variables.contains(&slot) {
                ranges.push(start..slot);
                start = slot.saturating_add(self.f.slots[index].size);
            }
        }
        ranges.push(start..self.size);
        ranges.retain(|range| range.len() >= 8);
        ranges.into()
    }

    pub fn uses(&self, value: Value) -> u32 {
        self.values[value.index()].remaining
    }

    pub fn is_local(&self, value: Value) -> bool {
        !self.values[value.index()].is_global
    }

    pub fn temporary(&mut self, ty: Ty) -> Reg {
        let size = ty.mem().size().max(8);
        let reg = self.free[size_class(ty)].pop().unwrap_or_else(|| self.reserve(size, size));
        self.stale.retain(|stale| *stale != reg);
        reg
    }

    /// The registers to clear before a call, lest they keep a dead object alive through it.
    pub fn take_stale(&mut self) -> impl Iterator<Item = Reg> {
        self.stale.drain(..)
    }

    pub fn give_back(&mut self, reg: Reg, ty: Ty) {
        self.free[size_class(ty)].push(reg);
    }

    /// The value's register, which is chosen now if it has none.
    pub fn of(&mut self, value: Value) -> Reg {
        if let Some(reg) = self.values[value.index()].reg {
            return reg;
        }
        if let Some((_, variable)) = self.suggestion.take_if(|suggestion| suggestion.0 == value)
            && self.is_local(value)
            && !self.is_borrowed(variable)
        {
            self.borrow(value, variable);
            return variable;
        }
        // Another block may still need what a freed register held when control came from there.
        let is_local = self.is_local(value) && self.f[value].op != Op::Param;
        let ty = self.f.ty(value);
        let reg = if is_local { self.temporary(ty) } else { self.reserve(ty.mem().size(), ty.mem().size()) };
        let usage = &mut self.values[value.index()];
        (usage.reg, usage.owns) = (Some(reg), is_local);
        reg
    }

    /// Notes one use. The register may then be the same instruction's destination.
    pub fn release(&mut self, value: Value) {
        let usage = &mut self.values[value.index()];
        usage.remaining -= 1;
        if let Usage { remaining: 0, owns: true, reg: Some(reg), .. } = *usage {
            self.give_back(reg, self.f.ty(value));
            let is_number = matches!(self.f[value].op, Op::Symbol(_) | Op::Statics(_) | Op::Unary(_));
            self.stale.extend((self.f.ty(value).is_word() && !is_number).then_some(reg));
        }
    }

    pub fn borrow(&mut self, value: Value, variable: Reg) {
        self.values[value.index()].reg = Some(variable);
        self.borrowers.push(value);
    }

    pub fn suggest(&mut self, value: Value, variable: Reg) {
        self.suggestion = Some((value, variable));
    }

    pub fn is_in(&self, value: Value, variable: Reg) -> bool {
        self.values[value.index()].reg == Some(variable)
    }

    fn is_borrowed(&mut self, variable: Reg) -> bool {
        self.borrowers.retain(|value| self.values[value.index()].remaining > 0);
        self.borrowers.iter().any(|&value| self.is_in(value, variable))
    }

    /// Before a store to a variable: the registers that its borrowers must be copied to.
    pub fn evict(&mut self, variable: Reg) -> Vec<Reg> {
        if !self.is_borrowed(variable) {
            return Vec::new();
        }
        let evicted = Vec::from_iter(self.borrowers.iter().copied().filter(|&value| self.is_in(value, variable)));
        self.borrowers.retain(|value| self.values[value.index()].reg != Some(variable));
        self.suggestion = None;
        let relocate = |value: Value| {
            self.values[value.index()].reg = None;
            self.of(value)
        };
        evicted.into_iter().map(relocate).collect()
    }
}
