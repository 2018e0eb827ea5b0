//! Building instructions: the forms that they come in, and what each demands of its operands.

use claret_ir::Site;
use claret_isa::{Family, Opcode, Processor, Size};

use super::Selector;
use crate::inst::{Address, Arg, Base, Inst};
use crate::machine::{Constant, Demand, Role, Traits, Virtual};
use crate::x86::encode::Immediate;
use crate::x86::inst::{Own, Place};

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
    pub fn place(&mut self, source: Source, role: Role) -> Place {
        match source {
            Source::Value(value) => match self.out.function.data(value).constant {
                Some(Constant::Pooled(entry)) => Place::Memory(Address::new(Base::Pool(entry), 0), None),
                _ => Place::Value(self.operand(value, role, Demand::Anywhere)),
            },
            Source::Register(value) => Place::Value(self.operand(value, role, Demand::Register)),
            Source::Memory(address, null_check) => Place::Memory(self.accessed(address, null_check, role), null_check),
        }
    }

    /// `result = op source`
    pub fn compute_into(&mut self, result: Virtual, opcode: Opcode, size: Size, source: Source, with: Immediate) {
        let (rm, reg) = (self.place(source, Role::Use), Some(self.write(result)));
        self.push(Own::Plain { opcode, size, reg, vvvv: None, rm, immediate: with }, Traits::empty());
    }

    /// The same for a result in a general register.
    pub fn compute(&mut self, opcode: Opcode, size: Size, source: impl Into<Source>) -> Virtual {
        let result = self.new_integer();
        self.compute_into(result, opcode, size, source.into(), Immediate::None);
        result
    }

    /// An instruction with no result in a register: a store or a comparison.
    pub fn perform(&mut self, opcode: Opcode, size: Size, reg: Option<Virtual>, rm: Source, with: Immediate) {
        let (reg, rm) = (reg.map(|value| self.read(value)), self.place(rm, Role::Use));
        self.push(Own::Plain { opcode, size, reg, vvvv: None, rm, immediate: with }, Traits::empty());
    }

    /// `result = first op second`, in general registers.
    pub fn update(&mut self, opcode: Opcode, size: Size, first: Virtual, second: impl Into<Source>) -> Virtual {
        let result = self.new_integer();
        let (first, second) = (self.read_anywhere(first), Some(self.place(second.into(), Role::LateUse)));
        self.push_update(opcode, size, result, first, second, Immediate::None)
    }

    /// The same for an instruction that commutes.
    pub fn combine(&mut self, opcode: Opcode, size: Size, first: Virtual, second: Source) -> Virtual {
        let Source::Value(second) = second else { return self.update(opcode, size, first, second) };
        let result = self.new_integer();
        let (first, second) = (self.read_anywhere(first), Some(Place::Value(self.read_anywhere(second))));
        self.push_update(opcode, size, result, first, second, Immediate::None)
    }

    /// The same for an opcode with a digit.
    pub fn modify(&mut self, (opcode, with): (Opcode, Immediate), size: Size, first: Virtual) -> Virtual {
        let (result, first) = (self.new_integer(), self.read_anywhere(first));
        self.push_update(opcode, size, result, first, None, with)
    }

    pub fn push_update(
        &mut self,
        opcode: Opcode,
        size: Size,
        value: Virtual,
        first: Arg,
        second: Option<Place>,
        immediate: Immediate,
    ) -> Virtual {
        let result = self.write(value);
        self.push(Own::Update { opcode, size, result, first, second, immediate }, Traits::TIED);
        value
    }

    /// Whether the instruction has a field for its result, apart from its operands.
    pub fn is_vex(&self, opcode: Opcode) -> bool {
        match opcode.family {
            Family::General => false,
            Family::Sse => self.has(Processor::AVX),
            Family::Vex | Family::Evex => true,
        }
    }

    /// `result = op source`, in a vector register. A float has the size `Quad`.
    pub fn vector_from(&mut self, opcode: Opcode, size: Size, source: Source, with: Immediate) -> Virtual {
        let result = self.new_vector(size);
        self.compute_into(result, opcode, size.max(Size::V128), source, with);
        result
    }

    /// `result = first op second`, likewise.
    pub fn vector_with(
        &mut self,
        opcode: Opcode,
        size: Size,
        first: Virtual,
        second: Source,
        immediate: Immediate,
    ) -> Virtual {
        let (result, size, first) = (self.new_vector(size), size.max(Size::V128), self.read(first));
        if !self.is_vex(opcode) {
            let second = Some(self.place(second, Role::LateUse));
            return self.push_update(opcode, size, result, first, second, immediate);
        }
        let (rm, reg) = (self.place(second, Role::Use), Some(self.write(result)));
        self.push(Own::Plain { opcode, size, reg, vvvv: Some(first), rm, immediate }, Traits::TIED);
        result
    }

    pub fn vector(&mut self, opcode: Opcode, size: Size, first: Virtual, second: impl Into<Source>) -> Virtual {
        self.vector_with(opcode, size, first, second.into(), Immediate::None)
    }

    /// The same for an opcode with a digit: a shift by a constant.
    pub fn vector_shifted(&mut self, opcode: Opcode, size: Size, first: Virtual, count: u8) -> Virtual {
        let (result, first, immediate) = (self.new_vector(size), self.read(first), Immediate::Byte(count as i8));
        if !self.is_vex(opcode) {
            return self.push_update(opcode, size, result, first, None, immediate);
        }
        let vvvv = Some(self.write(result));
        self.push(Own::Plain { opcode, size, reg: None, vvvv, rm: Place::Value(first), immediate }, Traits::TIED);
        result
    }

    /// `result = op(first, second, third)`, for an instruction that overwrites the first.
    pub fn accumulate(
        &mut self,
        opcode: Opcode,
        size: Size,
        first: Virtual,
        second: Virtual,
        third: Source,
        immediate: Immediate,
    ) -> Virtual {
        let (value, size, first) = (self.new_vector(size), size.max(Size::V128), self.read_anywhere(first));
        let (vvvv, rm) =
            (Some(self.operand(second, Role::LateUse, Demand::Register)), self.place(third, Role::LateUse));
        let result = self.write(value);
        self.push(
            Own::Accumulate { opcode, size, result, first, reg: Some(result), vvvv, rm, immediate },
            Traits::TIED,
        );
        value
    }

    /// For an instruction whose result is in the `r/m` field.
    pub fn extract_into(&mut self, result: Virtual, opcode: Opcode, size: Size, from: Virtual, with: Immediate) {
        let (reg, rm) = (Some(self.read(from)), Place::Value(self.write(result)));
        self.push(Own::Plain { opcode, size, reg, vvvv: None, rm, immediate: with }, Traits::empty());
    }

    /// Another value with the same low bits, whose home has another size.
    pub fn resized(&mut self, value: Virtual, size: Size) -> Virtual {
        let resized = self.new_vector(size);
        let (from, result) = (self.read_anywhere(value), self.write(resized));
        self.push(Inst::Copy { size, result, from }, Traits::TIED);
        resized
    }
}
