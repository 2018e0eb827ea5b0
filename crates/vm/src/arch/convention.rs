//! Where a call's values are.
//!
//! Managed code uses Cranelift's `tail` convention: System V's argument registers, stack arguments
//! that the callee pops, and several results. `r15` holds the thread and `rbp` chains the frames.

use std::mem::{offset_of, size_of};

use claret_abi::{INTEGER_ARGUMENT_REGISTERS, Ty, VECTOR_ARGUMENT_REGISTERS};

const RAX: usize = 6;
const RDX: usize = 2;
const MANAGED_RESULTS: [usize; 6] = [RAX, 3, RDX, 1, 0, 4];
const C_RESULTS: [usize; 2] = [RAX, RDX];

/// The registers of a call between managed code and Rust.
#[repr(C)]
#[derive(Default)]
pub struct Registers {
    /// rdi, rsi, rdx, rcx, r8, r9, rax.
    integer: [u64; 7],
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

#[derive(Clone, Copy)]
pub enum Place {
    Integer(usize),
    Vector(usize),
    Stack(usize),
}

/// Assigns places to arguments, or to results, in order.
#[derive(Clone, Copy, Default)]
pub struct Places {
    integers: usize,
    vectors: usize,
    stack: usize,
}

impl Places {
    #[inline]
    pub fn argument(&mut self, ty: Ty) -> Place {
        if ty.is_integer() && self.integers < INTEGER_ARGUMENT_REGISTERS {
            self.integers += 1;
            Place::Integer(self.integers - 1)
        } else if !ty.is_integer() && self.vectors < VECTOR_ARGUMENT_REGISTERS {
            self.vectors += 1;
            Place::Vector(self.vectors - 1)
        } else {
            self.on_stack(ty)
        }
    }

    pub fn on_stack(&mut self, ty: Ty) -> Place {
        let size = if ty == Ty::V128 { 16 } else { 8 };
        let offset = self.stack.next_multiple_of(size);
        self.stack = offset + size;
        Place::Stack(offset)
    }

    /// Whether all of these would get registers.
    pub fn fit(mut self, types: &[Ty]) -> bool {
        types.iter().all(|&ty| !matches!(self.argument(ty), Place::Stack(_)))
    }

    #[inline]
    pub fn managed_result(&mut self, ty: Ty) -> Place {
        self.result(ty, &MANAGED_RESULTS)
    }

    pub fn c_result(&mut self, ty: Ty) -> Place {
        self.result(ty, &C_RESULTS)
    }

    #[inline]
    fn result(&mut self, ty: Ty, order: &[usize]) -> Place {
        match self.argument(ty) {
            Place::Integer(index) => Place::Integer(order[index]),
            place => place,
        }
    }

    pub fn stack_size(self) -> usize {
        self.stack.next_multiple_of(16)
    }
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

    /// `rax`, which carries no argument.
    pub(crate) fn spare(&self) -> usize {
        self.integer[RAX] as usize
    }

    /// Lets the call be one of a variadic function, as [`super::call_variadic`] does.
    pub(crate) fn allow_variadic(&mut self) {
        self.integer[RAX] = VECTOR_ARGUMENT_REGISTERS as u64;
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

const _: () = assert!(offset_of!(Registers, vector) == 64 && size_of::<Registers>().is_multiple_of(16));
