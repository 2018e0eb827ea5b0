//! Which register or stack word each of a call's scalars gets.
//!
//! Managed code has C's argument registers, stack arguments that the callee pops, and several results.

use crate::registers::{C_RESULTS, MANAGED_RESULTS, SPARE_IS_ARGUMENT};
use crate::{INTEGER_ARGUMENT_REGISTERS, Ty, VECTOR_ARGUMENT_REGISTERS};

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
    has_spare: bool,
}

impl Places {
    /// For the arguments of a call of C in the IR, which come in the order of their registers. The spare one is among
    /// those where it has the address of a result.
    pub fn with_spare() -> Places {
        Places { has_spare: SPARE_IS_ARGUMENT, ..Places::default() }
    }

    pub fn integer_registers(self) -> usize {
        INTEGER_ARGUMENT_REGISTERS + usize::from(self.has_spare)
    }

    /// Leaves no register of this type's class for later arguments.
    pub fn exhaust(&mut self, ty: Ty) {
        if ty.is_integer() {
            self.integers = self.integer_registers();
        } else {
            self.vectors = VECTOR_ARGUMENT_REGISTERS;
        }
    }

    #[inline]
    pub fn argument(&mut self, ty: Ty) -> Place {
        if ty.is_integer() && self.integers < self.integer_registers() {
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
