//! The choice of this processor's instructions.

mod conditions;
mod floats;
mod integers;
mod memory;
mod vectors;

use claret_ir::{Ty, Value};
use claret_isa::{Field, Instruction};

use super::encode::wide_if;
use super::inst::Own;
use crate::machine::{Demand, Role, Traits, Virtual};
use crate::select::Selector;

/// What an opcode for general registers gets for this type.
fn width(ty: Ty) -> u32 {
    wide_if(ty != Ty::I32)
}

impl Selector<'_> {
    fn build(&mut self, bits: u32, result: Option<Virtual>, sources: [Option<Virtual>; 3], traits: Traits) {
        let sources = sources.map(|source| source.map(|value| self.read(value)));
        let result = result.map(|value| self.write(value));
        self.push(Own::Plain { bits, result, sources }, traits);
    }

    /// One instruction, with these in `Rn`, `Rm` and `Ra`.
    fn compute(&mut self, ty: Ty, bits: u32, sources: &[Virtual]) -> Virtual {
        let result = self.new_of(ty);
        self.build(bits, Some(result), in_order(sources), Traits::empty());
        result
    }

    /// The same for one that depends on the flags.
    fn compute_by_flags(&mut self, ty: Ty, bits: u32, sources: &[Virtual]) -> Virtual {
        let result = self.new_of(ty);
        self.build(bits, Some(result), in_order(sources), Traits::READS_FLAGS);
        result
    }

    /// The same for one whose first register is zero, with this in `Rm`.
    fn compute_from_zero(&mut self, ty: Ty, bits: u32, source: Virtual) -> Virtual {
        let result = self.new_of(ty);
        self.build(bits | super::encode::NO_N, Some(result), [None, Some(source), None], Traits::empty());
        result
    }

    /// The same for one with no result in a register.
    fn perform(&mut self, bits: u32, sources: &[Virtual]) {
        self.build(bits, None, in_order(sources), Traits::empty());
    }

    /// The same for one that overwrites a vector.
    fn accumulate(&mut self, ty: Ty, bits: u32, first: Virtual, sources: [Option<Virtual>; 3]) -> Virtual {
        let (value, first) = (self.new_of(ty), self.read_anywhere(first));
        let sources = sources.map(|source| source.map(|value| self.operand(value, Role::LateUse, Demand::Register)));
        let result = self.write(value);
        self.push(Own::Accumulate { bits, result, first, sources }, Traits::TIED);
        value
    }

    /// A hardware intrinsic.
    pub fn machine(&mut self, instruction: &Instruction, value: Value) -> Option<Virtual> {
        let (inst, mut first, mut sources) = (&self.f[value], None, [None; 3]);
        for (field, &arg) in instruction.fields().zip(&inst.args) {
            *match field {
                Field::Accumulator => &mut first,
                Field::N => &mut sources[0],
                Field::M => &mut sources[1],
                Field::A => &mut sources[2],
            } = Some(self.value(arg));
        }
        if let (Some(first), Some(ty)) = (first, inst.ty) {
            return Some(self.accumulate(ty, instruction.bits, first, sources));
        }
        let result = inst.ty.map(|ty| self.new_of(ty));
        self.build(instruction.bits, result, sources, Traits::empty());
        result
    }
}

fn in_order(sources: &[Virtual]) -> [Option<Virtual>; 3] {
    std::array::from_fn(|index| sources.get(index).copied())
}
