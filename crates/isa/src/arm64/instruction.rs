//! One instruction of the processor, with the field that each of its operands goes in.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Field {
    /// `Rd`: the result takes its place.
    Accumulator,
    N,
    M,
    A,
}

/// Its result, if it has one, is in `Rd`. The types of the operands say which kind of register each is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Instruction {
    /// With zeros for the registers.
    pub bits: u32,
    /// One for each operand.
    pub fields: [Option<Field>; 3],
}

impl Instruction {
    /// `yield`, the hint that a loop is waiting for another thread. It alone has no operands.
    pub const PAUSE: Instruction = Instruction { bits: 0xD503_203F, fields: [None; 3] };

    pub fn fields(&self) -> impl Iterator<Item = Field> + use<> {
        self.fields.into_iter().flatten()
    }

    /// Whether its result is 0 or 1.
    pub fn gives_flag(&self) -> bool {
        false
    }
}

impl fmt::Display for Instruction {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{:08X}", self.bits)
    }
}
