//! Building instructions: the forms that they come in, and what each demands of its operands.

use claret_ir::Site;
use claret_isa::{Family, Opcode, Processor, Size};

use super::Selector;
use crate::machine::{self, Constant, Demand, Operand, Register, Role, Traits, Virtual};
use crate::x86::encode::Immediate;
use crate::x86::inst::{Address, Arg, Base, Inst, Place};

/// What goes in an `r/m` field.
#[derive(Clone, Copy)]
pub enum Source {
    /// Its register or its home.
    Value(Virtual),
    /// For an instruction that reads more than the value's home has, or that means something else with memory.
    Register(Virtual),
    /// With the site of the null check that the access performs.
    Memory(Address<Virtual>, Option<Site>),
}

impl From<Virtual> for Source {
    fn from(value: Virtual) -> Source {
        Source::Value(value)
    }
}

impl From<Address<Virtual>> for Source {
    fn from(address: Address<Virtual>) -> Source {
        Source::Memory(address, None)
    }
}

impl Selector<'_> {
    /// Adds an operand to the instruction that is being built.
    pub(super) fn operand(&mut self, value: Virtual, role: Role, demand: Demand) -> Arg {
        let operands = &mut self.out.function.operands;
        operands.push(Operand { value, role, demand });
        Arg((operands.len() as u32 - 1 - self.first_operand) as u8)
    }

    pub(super) fn read(&mut self, value: Virtual) -> Arg {
        self.operand(value, Role::Use, Demand::Register)
    }

    pub(super) fn read_anywhere(&mut self, value: Virtual) -> Arg {
        self.operand(value, Role::Use, Demand::Anywhere)
    }

    pub(super) fn write(&mut self, value: Virtual) -> Arg {
        self.operand(value, Role::Result, Demand::Register)
    }

    pub(super) fn write_early(&mut self, value: Virtual) -> Arg {
        self.operand(value, Role::EarlyResult, Demand::Register)
    }

    pub(super) fn temporary(&mut self) -> Arg {
        let value = self.new_integer();
        self.write_early(value)
    }

    pub(super) fn fixed(&mut self, value: Virtual, role: Role, register: Register) -> Arg {
        self.traits |= Traits::FIXES;
        self.operand(value, role, Demand::Fixed(register))
    }

    pub(super) fn address_operands(&mut self, address: Address<Virtual>, role: Role) -> Address<Arg> {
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

    pub(super) fn place(&mut self, source: Source, role: Role) -> Place {
        match source {
            Source::Value(value) => match self.out.function.data(value).constant {
                Some(Constant::Pooled(entry)) => Place::Memory(Address::new(Base::Pool(entry), 0), None),
                _ => Place::Value(self.operand(value, role, Demand::Anywhere)),
            },
            Source::Register(value) => Place::Value(self.operand(value, role, Demand::Register)),
            Source::Memory(address, null_check) => {
                // Any access may be to a bad address, and the report of that has the stack.
                if matches!(address.base, Base::Value(_) | Base::None) {
                    self.traits |= Traits::NEEDS_LINK;
                }
                if null_check.is_some() {
                    self.traits |= self.throwing();
                }
                Place::Memory(self.address_operands(address, role), null_check)
            }
        }
    }

    /// Ends the instruction that is being built.
    pub(super) fn push(&mut self, inst: Inst, traits: Traits) {
        let end = self.out.function.operands.len() as u32;
        let (operands, traits) = (self.first_operand..end, std::mem::take(&mut self.traits) | traits);
        if traits.contains(Traits::STOPS) {
            self.begun_at_stops.push(self.begun);
        }
        self.out.function.insts.push(machine::Inst { operands, traits });
        self.out.insts.push(inst);
        self.first_operand = end;
    }

    /// `result = op source`
    pub(super) fn compute_into(
        &mut self,
        result: Virtual,
        opcode: Opcode,
        size: Size,
        source: Source,
        with: Immediate,
    ) {
        let (rm, reg) = (self.place(source, Role::Use), Some(self.write(result)));
        self.push(Inst::Plain { opcode, size, reg, vvvv: None, rm, immediate: with }, Traits::empty());
    }

    /// The same for a result in a general register.
    pub(super) fn compute(&mut self, opcode: Opcode, size: Size, source: impl Into<Source>) -> Virtual {
        let result = self.new_integer();
        self.compute_into(result, opcode, size, source.into(), Immediate::None);
        result
    }

    /// An instruction with no result in a register: a store or a comparison.
    pub(super) fn perform(&mut self, opcode: Opcode, size: Size, reg: Option<Virtual>, rm: Source, with: Immediate) {
        let (reg, rm) = (reg.map(|value| self.read(value)), self.place(rm, Role::Use));
        self.push(Inst::Plain { opcode, size, reg, vvvv: None, rm, immediate: with }, Traits::empty());
    }

    /// `result = first op second`, in general registers.
    pub(super) fn update(&mut self, opcode: Opcode, size: Size, first: Virtual, second: impl Into<Source>) -> Virtual {
        let result = self.new_integer();
        let (first, second) = (self.read_anywhere(first), Some(self.place(second.into(), Role::LateUse)));
        self.push_update(opcode, size, result, first, second, Immediate::None)
    }

    /// The same for an instruction that commutes.
    pub(super) fn combine(&mut self, opcode: Opcode, size: Size, first: Virtual, second: Source) -> Virtual {
        let Source::Value(second) = second else { return self.update(opcode, size, first, second) };
        let result = self.new_integer();
        let (first, second) = (self.read_anywhere(first), Some(Place::Value(self.read_anywhere(second))));
        self.push_update(opcode, size, result, first, second, Immediate::None)
    }

    /// The same for an opcode with a digit.
    pub(super) fn modify(&mut self, (opcode, with): (Opcode, Immediate), size: Size, first: Virtual) -> Virtual {
        let (result, first) = (self.new_integer(), self.read_anywhere(first));
        self.push_update(opcode, size, result, first, None, with)
    }

    pub(super) fn push_update(
        &mut self,
        opcode: Opcode,
        size: Size,
        value: Virtual,
        first: Arg,
        second: Option<Place>,
        immediate: Immediate,
    ) -> Virtual {
        let result = self.write(value);
        self.push(Inst::Update { opcode, size, result, first, second, immediate }, Traits::TIED);
        value
    }

    /// Whether the instruction has a field for its result, apart from its operands.
    pub(super) fn is_vex(&self, opcode: Opcode) -> bool {
        match opcode.family {
            Family::General => false,
            Family::Sse => self.has(Processor::AVX),
            Family::Vex | Family::Evex => true,
        }
    }

    /// `result = op source`, in a vector register. A float has the size `Quad`.
    pub(super) fn vector_from(&mut self, opcode: Opcode, size: Size, source: Source, with: Immediate) -> Virtual {
        let result = self.new_vector(size);
        self.compute_into(result, opcode, size.max(Size::Xmm), source, with);
        result
    }

    /// `result = first op second`, likewise.
    pub(super) fn vector_with(
        &mut self,
        opcode: Opcode,
        size: Size,
        first: Virtual,
        second: Source,
        immediate: Immediate,
    ) -> Virtual {
        let (result, size, first) = (self.new_vector(size), size.max(Size::Xmm), self.read(first));
        if !self.is_vex(opcode) {
            let second = Some(self.place(second, Role::LateUse));
            return self.push_update(opcode, size, result, first, second, immediate);
        }
        let (rm, reg) = (self.place(second, Role::Use), Some(self.write(result)));
        self.push(Inst::Plain { opcode, size, reg, vvvv: Some(first), rm, immediate }, Traits::TIED);
        result
    }

    pub(super) fn vector(&mut self, opcode: Opcode, size: Size, first: Virtual, second: impl Into<Source>) -> Virtual {
        self.vector_with(opcode, size, first, second.into(), Immediate::None)
    }

    /// The same for an opcode with a digit: a shift by a constant.
    pub(super) fn vector_shifted(&mut self, opcode: Opcode, size: Size, first: Virtual, count: u8) -> Virtual {
        let (result, first, immediate) = (self.new_vector(size), self.read(first), Immediate::Byte(count as i8));
        if !self.is_vex(opcode) {
            return self.push_update(opcode, size, result, first, None, immediate);
        }
        let vvvv = Some(self.write(result));
        self.push(Inst::Plain { opcode, size, reg: None, vvvv, rm: Place::Value(first), immediate }, Traits::TIED);
        result
    }

    /// `result = op(first, second, third)`, for an instruction that overwrites the first.
    pub(super) fn accumulate(
        &mut self,
        opcode: Opcode,
        size: Size,
        first: Virtual,
        second: Virtual,
        third: Source,
        immediate: Immediate,
    ) -> Virtual {
        let (value, size, first) = (self.new_vector(size), size.max(Size::Xmm), self.read_anywhere(first));
        let (vvvv, rm) =
            (Some(self.operand(second, Role::LateUse, Demand::Register)), self.place(third, Role::LateUse));
        let result = self.write(value);
        self.push(
            Inst::Accumulate { opcode, size, result, first, reg: Some(result), vvvv, rm, immediate },
            Traits::TIED,
        );
        value
    }

    /// For an instruction whose result is in the `r/m` field.
    pub(super) fn extract_into(&mut self, result: Virtual, opcode: Opcode, size: Size, from: Virtual, with: Immediate) {
        let (reg, rm) = (Some(self.read(from)), Place::Value(self.write(result)));
        self.push(Inst::Plain { opcode, size, reg, vvvv: None, rm, immediate: with }, Traits::empty());
    }

    /// Another value with the same low bits, whose home has another size.
    pub(super) fn resized(&mut self, value: Virtual, size: Size) -> Virtual {
        let resized = self.new_vector(size);
        let (from, result) = (self.read_anywhere(value), self.write(resized));
        self.push(Inst::Copy { size, result, from }, Traits::TIED);
        resized
    }
}
