//! The instructions that only this processor has.

use claret_ir::{Site, Ty};
use claret_isa::{Opcode, Size};

use super::encode::Immediate;
use super::opcodes::Condition;
use crate::inst::{Address, Arg};

/// What an `r/m` field names.
#[derive(Clone, Copy, Debug)]
pub enum Place {
    /// Its register or its home.
    Value(Arg),
    /// With the site of the null check that the access performs, by faulting.
    Memory(Address<Arg>, Option<Site>),
    /// `k1`
    Mask,
}

#[derive(Clone, Copy, Debug)]
pub enum Own {
    Bytes(&'static [u8]),
    /// One instruction.
    Plain {
        opcode: Opcode,
        size: Size,
        reg: Option<Arg>,
        vvvv: Option<Arg>,
        rm: Place,
        immediate: Immediate,
    },
    /// One that overwrites its first operand, which is copied to the result before it unless they share a register.
    /// The second operand of one with a digit is implied, or the immediate.
    Update {
        opcode: Opcode,
        size: Size,
        result: Arg,
        first: Arg,
        second: Option<Place>,
        immediate: Immediate,
    },
    /// A fused multiply-add, and any other instruction whose result is one of its fields, and is first given a value.
    Accumulate {
        opcode: Opcode,
        size: Size,
        result: Arg,
        first: Arg,
        reg: Option<Arg>,
        vvvv: Option<Arg>,
        rm: Place,
        immediate: Immediate,
    },
    /// Its immediate names a register.
    Blend {
        opcode: Opcode,
        size: Size,
        result: Arg,
        vvvv: Arg,
        rm: Place,
        selector: Arg,
    },
    Gather {
        opcode: Opcode,
        size: Size,
        result: Arg,
        first: Arg,
        mask: Arg,
        base: Arg,
        indexes: Arg,
        scale: u8,
    },
    /// `add` or `lea`, whichever needs no copy. It does not set the flags.
    Add {
        size: Size,
        result: Arg,
        first: Arg,
        second: Result<Arg, i32>,
    },
    SwapBytes {
        size: Size,
        result: Arg,
        from: Arg,
    },
    /// Of `rax`, after extending it into `rdx`.
    Divide {
        size: Size,
        is_signed: bool,
        divisor: Place,
    },
    /// Saturating.
    Truncate {
        size: Size,
        from: Ty,
        result: Arg,
        float: Arg,
    },
    Set {
        condition: Condition,
        result: Arg,
    },
    Choose {
        condition: Condition,
        size: Size,
        result: Arg,
        yes: Arg,
        no: Arg,
    },
}
