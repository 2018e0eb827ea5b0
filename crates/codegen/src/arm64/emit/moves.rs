//! The allocator's moves, and the making of constants.

use claret_isa::{Size, a64};

use crate::allocate::{Location, Move};
use crate::arm64::encode::{Memory, Transfer};
use crate::arm64::jumps::Reach;
use crate::arm64::registers::{LR, THREAD, VECTOR_SCRATCH, ZERO, number};
use crate::emit::Emitter;
use crate::inst::Arg;
use crate::machine::{Class, Constant, Register};
use crate::{RelocationKind, Target};

/// `movi`
const ZEROS: u32 = 0x6F00_E400;
const ONES: u32 = 0x6F07_E7E0;

impl Emitter<'_> {
    /// None of them changes the flags.
    pub fn moves(&mut self, moves: &[Move], _keeps_flags: bool) {
        for &Move { from, to, class, size } in moves {
            let size = u32::from(size);
            if let Location::Register(register) = to {
                self.fetch(size, register, from);
                continue;
            }
            let register = match from {
                Location::Register(register) => register,
                Location::Constant(value) if self.code.function.data(value).constant == Some(Constant::Integer(0)) => {
                    ZERO
                }
                _ => {
                    // The other scratch registers may be needed for the address. A frame has saved this one.
                    let passing = if class == Class::Vector { VECTOR_SCRATCH } else { LR };
                    self.fetch(size, passing, from);
                    passing
                }
            };
            self.a.transfer(Transfer::of_register(register, size, false), register, self.home(to));
        }
    }

    fn home(&self, location: Location) -> Memory {
        self.in_frame(self.frame.offset(location).expect("it is in the frame"))
    }

    fn fetch(&mut self, size: u32, to: Register, from: Location) {
        match from {
            Location::Register(register) => self.a.copy(to, register),
            Location::Constant(value) => {
                self.constant(self.code.function.data(value).constant.expect("it is one"), size, to)
            }
            _ => self.a.transfer(Transfer::of_register(to, size, true), to, self.home(from)),
        }
    }

    /// Writes nothing if the value is there already. It copies all that the value has.
    pub fn copy(&mut self, _size: Size, to: Register, from: Arg) {
        let f = &self.code.function;
        self.fetch(f.data(f.operands(self.inst)[usize::from(from.0)].value).size.into(), to, self.location(from));
    }

    fn constant(&mut self, constant: Constant, size: u32, to: Register) {
        match constant {
            Constant::Integer(value) => self.a.integer(to, value),
            Constant::Symbol(symbol) => {
                self.relocate(RelocationKind::Address, Target::Symbol(symbol));
                for instruction in a64::move_address(number(to), 0) {
                    self.a.word(instruction);
                }
            }
            Constant::SlotAddress(slot) => {
                self.address_into(to, self.in_frame(self.frame.slots[slot.index()].expect("it is used")));
            }
            Constant::Thread => self.a.copy(to, THREAD),
            Constant::Zeros => self.a.word(ZEROS | number(to)),
            Constant::Ones => self.a.word(ONES | number(to)),
            Constant::Pooled(entry) => {
                let label = self.pool_label(entry);
                self.a.refer(Reach::Load { to, is_whole: size == 16 }, label);
            }
        }
    }
}
