//! The registers that are saved around a call between managed code and Rust.

use std::mem::{offset_of, size_of};

use claret_abi::{INTEGER_ARGUMENT_REGISTERS, Place, SPARE_REGISTER, VECTOR_ARGUMENT_REGISTERS};

/// The registers of a call between managed code and Rust.
#[repr(C)]
#[derive(Default)]
pub struct Registers {
    /// Those of arguments, and the spare one.
    integer: [u64; INTEGER_ARGUMENT_REGISTERS + 1],
    /// The bytes of stack arguments.
    pub(crate) stack_size: usize,
    vector: [u128; VECTOR_ARGUMENT_REGISTERS],
    /// Where to go on, for [`Exit::Jump`] and [`Exit::Land`].
    pub(crate) pc: usize,
    /// The frame of the routine that saved these; for [`Exit::Land`], the frame to resume.
    pub(crate) fp: usize,
    pub(crate) sp: usize,
}

/// How [`super::runtime_entry`] goes on.
#[repr(u32)]
pub enum Exit {
    Return = 0,
    /// With the arguments as they came.
    Jump = 1,
    Land = 2,
    /// With the stack cut back to `fp`, and then given the `stack_size` bytes at `sp`.
    Replace = 3,
}

impl Registers {
    /// Where a value is or goes. Stack places are relative to `stack`.
    #[inline]
    pub(crate) fn address(&mut self, place: Place, stack: usize) -> *mut u8 {
        match place {
            Place::Integer(index) => (&raw mut self.integer[index]).cast(),
            Place::Vector(index) => (&raw mut self.vector[index]).cast(),
            Place::Stack(offset) => (stack + offset) as *mut u8,
        }
    }

    /// Where an argument of the call that saved these is, or where a result goes.
    #[inline]
    pub fn incoming(&mut self, place: Place) -> *mut u8 {
        self.address(place, self.incoming_stack())
    }

    pub(crate) fn spare(&self) -> usize {
        self.integer[SPARE_REGISTER] as usize
    }

    /// Lets the call be one of a variadic function, which on x86-64 is told how many vector registers may be in use.
    pub(crate) fn allow_variadic(&mut self) {
        if cfg!(target_arch = "x86_64") {
            self.integer[SPARE_REGISTER] = VECTOR_ARGUMENT_REGISTERS as u64;
        }
    }

    /// Puts an integer argument before the others, which must leave a register free.
    pub(crate) fn prepend(&mut self, word: usize) {
        self.integer.copy_within(..INTEGER_ARGUMENT_REGISTERS - 1, 1);
        self.integer[0] = word as u64;
    }

    /// The callee pops its stack arguments.
    #[inline]
    pub fn pop_on_return(&mut self, bytes: usize) {
        self.stack_size = bytes;
    }

    /// Prepares [`Exit::Replace`]: a tail call with these registers and other stack arguments than this call had.
    /// `room` must have a word more than those, and stay unchanged until then.
    pub(crate) fn replace_arguments(&mut self, new: &Registers, stack: &[u8], room: &mut [u8]) {
        let link = crate::stack::link_at(self.fp).expect("the call came through `runtime_entry`");
        room[..8].copy_from_slice(&link.pc.to_le_bytes());
        room[8..].copy_from_slice(stack);
        (self.integer, self.vector) = (new.integer, new.vector);
        (self.fp, self.sp, self.stack_size) =
            (self.incoming_stack() + self.stack_size, room.as_ptr() as usize, room.len());
    }

    /// The stack arguments of a call that came through [`super::runtime_entry`].
    #[inline]
    pub(crate) fn incoming_stack(&self) -> usize {
        self.fp + 16
    }
}

/// What a frame pointer points to.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Link {
    pub fp: usize,
    pub pc: usize,
}

// The routines count on this.
const _: () = assert!(
    offset_of!(Registers, vector) == 8 * (INTEGER_ARGUMENT_REGISTERS + 2) && size_of::<Registers>().is_multiple_of(16)
);
