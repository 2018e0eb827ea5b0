//! The registers, by their numbers in an instruction, and the conventions' use of them.

use claret_abi::{PRESERVED_REGISTERS, Place};
use claret_isa::a64;

use crate::machine::{Register, RegisterFile};

pub const fn x(number: u8) -> Register {
    Register(number)
}

const FIRST_VECTOR: u8 = 32;

pub const fn v(number: u8) -> Register {
    Register(FIRST_VECTOR + number)
}

pub const SPARE: Register = x(a64::SPARE as u8);
pub const CELL: Register = x(a64::CELL as u8);
/// These three are never allocated, and any instruction may use them.
pub const SCRATCH: Register = x(a64::SCRATCH as u8);
pub const SECOND_SCRATCH: Register = x(17);
pub const VECTOR_SCRATCH: Register = v(31);
pub const THREAD: Register = x(28);
pub const FP: Register = x(29);
pub const LR: Register = x(30);
/// An instruction's field takes this number for one of the two.
pub const SP: Register = x(31);
pub const ZERO: Register = x(31);

/// A variadic function needs to be told nothing.
pub const VECTOR_COUNT: Option<Register> = None;

pub const fn is_vector(register: Register) -> bool {
    register.0 >= FIRST_VECTOR
}

pub const fn number(register: Register) -> u32 {
    (register.0 % FIRST_VECTOR) as u32
}

const fn numbered<const N: usize>(first: u8, numbers: [u8; N]) -> [Register; N] {
    let (mut all, mut index) = ([Register(0); N], 0);
    while index < N {
        all[index] = Register(first + numbers[index]);
        index += 1;
    }
    all
}

pub const PRESERVED: [Register; PRESERVED_REGISTERS.len()] = numbered(0, PRESERVED_REGISTERS);

/// `x18` is the platform's. C's callers count on the lower halves of `v8` to `v15`; leaving those alone spares every call
/// from Rust or C their saving.
pub static FILE: RegisterFile = RegisterFile::new(
    &numbered(0, [0, 1, 2, 3, 4, 5, 6, 7, 8, 10, 11, 12, 13, 14, 15, 9, 19, 20, 21, 22, 23, 24, 25, 26, 27]),
    &numbered(FIRST_VECTOR, [0, 1, 2, 3, 4, 5, 6, 7, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30]),
    &PRESERVED,
);

/// The register of an argument or a result, or else its offset among the stack arguments.
pub fn of_place(place: Place) -> Result<Register, i32> {
    match place {
        Place::Integer(index) => Ok(x(index as u8)),
        Place::Vector(index) => Ok(v(index as u8)),
        Place::Stack(offset) => Err(offset as i32),
    }
}
