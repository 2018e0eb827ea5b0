//! The instructions that only this processor has.

use claret_ir::{Atomic, Cond, Site};
use claret_isa::Size;

use super::encode::Transfer;
use crate::inst::{Address, Arg};

/// A condition on the flags, by its number in an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Flag(pub u32);

impl Flag {
    pub const EQ: Flag = Flag(0);
    pub const NE: Flag = Flag(1);
    pub const HS: Flag = Flag(2);
    pub const LO: Flag = Flag(3);
    pub const MI: Flag = Flag(4);
    pub const VS: Flag = Flag(6);
    pub const HI: Flag = Flag(8);
    pub const LS: Flag = Flag(9);
    pub const GE: Flag = Flag(10);
    pub const LT: Flag = Flag(11);
    pub const GT: Flag = Flag(12);
    pub const LE: Flag = Flag(13);

    pub const fn negated(self) -> Flag {
        Flag(self.0 ^ 1)
    }

    pub const fn of_integers(cond: Cond) -> Flag {
        match cond {
            Cond::Eq => Flag::EQ,
            Cond::Ne => Flag::NE,
            Cond::Lt => Flag::LT,
            Cond::Le => Flag::LE,
            Cond::Gt => Flag::GT,
            Cond::Ge => Flag::GE,
            Cond::LtUn => Flag::LO,
            Cond::LeUn => Flag::LS,
            Cond::GtUn => Flag::HI,
            Cond::GeUn => Flag::HS,
        }
    }

    /// A NaN sets the carry and the overflow, so it is both "higher" and "less".
    pub const fn of_floats(cond: Cond) -> Flag {
        match cond {
            Cond::Eq => Flag::EQ,
            Cond::Ne => Flag::NE,
            Cond::Lt => Flag::MI,
            Cond::Le => Flag::LS,
            Cond::Gt => Flag::GT,
            Cond::Ge => Flag::GE,
            Cond::LtUn => Flag::LT,
            Cond::LeUn => Flag::LE,
            Cond::GtUn => Flag::HI,
            Cond::GeUn => Flag::HS,
        }
    }
}

/// What a branch depends on.
#[derive(Clone, Copy, Debug)]
pub enum Condition<R = Arg> {
    Flag(Flag),
    /// Whether a register has any bit set, or has none.
    Any {
        value: R,
        is_wide: bool,
        is_set: bool,
    },
    Bit {
        value: R,
        bit: u8,
        is_set: bool,
    },
}

impl<R> Condition<R> {
    pub fn negated(self) -> Condition<R> {
        match self {
            Condition::Flag(flag) => Condition::Flag(flag.negated()),
            Condition::Any { value, is_wide, is_set } => Condition::Any { value, is_wide, is_set: !is_set },
            Condition::Bit { value, bit, is_set } => Condition::Bit { value, bit, is_set: !is_set },
        }
    }

    pub fn map<S>(self, convert: impl FnOnce(R) -> S) -> Condition<S> {
        match self {
            Condition::Flag(flag) => Condition::Flag(flag),
            Condition::Any { value, is_wide, is_set } => Condition::Any { value: convert(value), is_wide, is_set },
            Condition::Bit { value, bit, is_set } => Condition::Bit { value: convert(value), bit, is_set },
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Own {
    /// One instruction, with its `Rd` and then its `Rn`, `Rm` and `Ra`. `bits` has the fields of those that it lacks.
    Plain {
        bits: u32,
        result: Option<Arg>,
        sources: [Option<Arg>; 3],
    },
    /// One that overwrites an operand, which is copied to the result before it unless they share a register.
    Accumulate {
        bits: u32,
        result: Arg,
        first: Arg,
        sources: [Option<Arg>; 3],
    },
    /// A load or a store, with the site of the null check that it performs by faulting. No value stands for zero.
    Access {
        transfer: Transfer,
        value: Option<Arg>,
        address: Address<Arg>,
        null_check: Option<Site>,
    },
    /// The same for one that acquires or releases, which has no displacement of its own.
    Ordered {
        bits: u32,
        value: Option<Arg>,
        address: Address<Arg>,
        null_check: Option<Site>,
    },
    AddressOf {
        result: Arg,
        address: Address<Arg>,
    },
    Atomic {
        op: Atomic,
        size: Size,
        address: Address<Arg>,
        value: Arg,
        expected: Option<Arg>,
        result: Arg,
    },
}
