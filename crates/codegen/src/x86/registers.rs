//! The registers, by their numbers in an instruction, and the conventions' use of them.

use claret_abi::Place;

use crate::machine::{Register, RegisterFile};

pub const RAX: Register = Register(0);
pub const RCX: Register = Register(1);
pub const RDX: Register = Register(2);
pub const RBX: Register = Register(3);
pub const RSP: Register = Register(4);
pub const RBP: Register = Register(5);
pub const RSI: Register = Register(6);
pub const RDI: Register = Register(7);
pub const R8: Register = Register(8);
pub const R9: Register = Register(9);
pub const R10: Register = Register(10);
pub const R11: Register = Register(11);
pub const R12: Register = Register(12);
pub const R13: Register = Register(13);
pub const R14: Register = Register(14);
pub const THREAD: Register = Register(15);

/// An indirect call has its target there, and a thunk then passes its cell.
pub const CELL: Register = R11;
/// It tells a variadic function how many vector registers have arguments.
pub const VECTOR_COUNT: Option<Register> = Some(RAX);

const FIRST_VECTOR: u8 = 32;

pub const fn xmm(number: u8) -> Register {
    Register(FIRST_VECTOR + number)
}

/// Never allocated. A move within the frame goes through it, and any instruction may use it.
pub const SCRATCH: Register = xmm(15);

pub const fn is_vector(register: Register) -> bool {
    register.0 >= FIRST_VECTOR
}

pub const fn number(register: Register) -> u8 {
    register.0 % FIRST_VECTOR
}

const VECTORS: [Register; 15] = {
    let mut all = [xmm(0); 15];
    let mut number = 0;
    while number < all.len() {
        all[number] = xmm(number as u8);
        number += 1;
    }
    all
};

/// Those that need no prefix come first.
pub static FILE: RegisterFile = RegisterFile::new(
    &[RAX, RCX, RDX, RSI, RDI, R8, R9, R10, R11, RBX, R14, R12, R13],
    &VECTORS,
    &[RBX, R12, R13, R14],
);

/// The register of an argument or a result, or else its offset among the stack arguments.
pub fn of_place(place: Place) -> Result<Register, i32> {
    match place {
        Place::Integer(index) => Ok([RDI, RSI, RDX, RCX, R8, R9, RAX][index]),
        Place::Vector(index) => Ok(xmm(index as u8)),
        Place::Stack(offset) => Err(offset as i32),
    }
}
