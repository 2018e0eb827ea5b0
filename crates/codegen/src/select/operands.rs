//! Building an instruction: its operands, and what it demands of them.

use claret_ir::Site;

use super::Selector;
use crate::inst::{Address, Arg, Base, Inst};
use crate::machine::{self, Demand, Operand, Register, Role, Traits, Virtual};

impl Selector<'_> {
    /// Adds an operand to the instruction that is being built.
    pub fn operand(&mut self, value: Virtual, role: Role, demand: Demand) -> Arg {
        let operands = &mut self.out.function.operands;
        operands.push(Operand { value, role, demand });
        Arg((operands.len() as u32 - 1 - self.first_operand) as u8)
    }

    pub fn read(&mut self, value: Virtual) -> Arg {
        self.operand(value, Role::Use, Demand::Register)
    }

    pub fn read_anywhere(&mut self, value: Virtual) -> Arg {
        self.operand(value, Role::Use, Demand::Anywhere)
    }

    pub fn write(&mut self, value: Virtual) -> Arg {
        self.operand(value, Role::Result, Demand::Register)
    }

    pub fn write_early(&mut self, value: Virtual) -> Arg {
        self.operand(value, Role::EarlyResult, Demand::Register)
    }

    pub fn temporary(&mut self) -> Arg {
        let value = self.new_integer();
        self.write_early(value)
    }

    pub fn fixed(&mut self, value: Virtual, role: Role, register: Register) -> Arg {
        self.traits |= Traits::FIXES;
        self.operand(value, role, Demand::Fixed(register))
    }

    pub fn address_operands(&mut self, address: Address<Virtual>, role: Role) -> Address<Arg> {
        let base = match address.base {
            Base::Value(base) => Base::Value(self.operand(base, role, Demand::Register)),
            Base::None => Base::None,
            Base::Thread => Base::Thread,
            Base::Pool(entry) => Base::Pool(entry),
            Base::Slot(slot) => Base::Slot(slot),
            Base::Incoming => Base::Incoming,
            Base::Outgoing => Base::Outgoing,
        };
        match base {
            Base::Slot(_) | Base::Outgoing => self.traits |= Traits::NEEDS_FRAME,
            Base::Incoming => self.traits |= Traits::NEEDS_LINK,
            _ => {}
        }
        let index = address.index.map(|(index, scale)| (self.operand(index, role, Demand::Register), scale));
        Address { base, index, displacement: address.displacement }
    }

    /// Ends the instruction that is being built.
    pub fn push(&mut self, inst: impl Into<Inst>, traits: Traits) {
        let end = self.out.function.operands.len() as u32;
        let (operands, traits) = (self.first_operand..end, std::mem::take(&mut self.traits) | traits);
        if traits.contains(Traits::STOPS) {
            self.begun_at_stops.push(self.begun);
        }
        self.out.function.insts.push(machine::Inst { operands, traits });
        self.out.insts.push(inst.into());
        self.first_operand = end;
    }

    /// The operands of an address that is read or written, perhaps in place of a null check.
    pub fn accessed(&mut self, address: Address<Virtual>, null_check: Option<Site>, role: Role) -> Address<Arg> {
        // Any access may be to a bad address, and the report of that has the stack.
        if matches!(address.base, Base::Value(_) | Base::None) {
            self.traits |= Traits::NEEDS_LINK;
        }
        if null_check.is_some() {
            self.traits |= self.throwing();
        }
        self.address_operands(address, role)
    }
}
