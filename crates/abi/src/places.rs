//! Which register or stack word each of a call's scalars gets.
//!
//! Managed code has System V's argument registers, stack arguments that the callee pops, and several results.

use crate::{INTEGER_ARGUMENT_REGISTERS, Ty, VECTOR_ARGUMENT_REGISTERS};

/// The integer registers are numbered in the order rdi, rsi, rdx, rcx, r8, r9, rax.
pub const RAX: usize = 6;
const RDX: usize = 2;
const MANAGED_RESULTS: [usize; 6] = [RAX, 3, RDX, 1, 0, 4];
const C_RESULTS: [usize; 2] = [RAX, RDX];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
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

    fn on_stack(&mut self, ty: Ty) -> Place {
        let size = if ty == Ty::V128 { 16 } else { 8 };
        let offset = self.stack.next_multiple_of(size);
        self.stack = offset + size;
        Place::Stack(offset)
    }

    /// Takes whole words of the stack for a struct, and gives their offset.
    pub fn words_on_stack(&mut self, size: usize) -> usize {
        let offset = self.stack;
        self.stack += size.next_multiple_of(8);
        offset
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
