//! The registers of the managed convention and of C's.
//!
//! [`crate::Place::Integer`] numbers the argument registers in their order, and then the spare one.

#[cfg(target_arch = "x86_64")]
mod target {
    /// `rdi`, `rsi`, `rdx`, `rcx`, `r8` and `r9`. The spare register is `rax`.
    pub const INTEGER_ARGUMENT_REGISTERS: usize = 6;
    pub const SPARE_IS_ARGUMENT: bool = false;
    pub const MANAGED_RESULTS: [usize; 6] = [6, 3, 2, 1, 0, 4];
    pub const C_RESULTS: [usize; 2] = [6, 2];
    /// The numbers of the registers that a callee preserves, in the order in which they are saved.
    pub const PRESERVED_REGISTERS: [u8; 4] = [3, 12, 13, 14];
}

#[cfg(target_arch = "aarch64")]
mod target {
    /// `x0` to `x7`. The spare register is `x8`, in which C takes the address for a large result.
    pub const INTEGER_ARGUMENT_REGISTERS: usize = 8;
    pub const SPARE_IS_ARGUMENT: bool = true;
    pub const MANAGED_RESULTS: [usize; 6] = [0, 1, 2, 3, 4, 5];
    pub const C_RESULTS: [usize; 2] = [0, 1];
    /// The numbers of the registers that a callee preserves, in the order in which they are saved.
    pub const PRESERVED_REGISTERS: [u8; 9] = [19, 20, 21, 22, 23, 24, 25, 26, 27];
}

pub(crate) use target::{C_RESULTS, MANAGED_RESULTS, SPARE_IS_ARGUMENT};
pub use target::{INTEGER_ARGUMENT_REGISTERS, PRESERVED_REGISTERS};

/// It carries no argument of managed code.
pub const SPARE_REGISTER: usize = INTEGER_ARGUMENT_REGISTERS;
pub const VECTOR_ARGUMENT_REGISTERS: usize = 8;

/// The frame space that [`crate::Helper::EnterNative`] fills: a frame pointer and a return address for stack walks, and
/// then the preserved registers for the collector.
pub const TRANSITION_RECORD_SIZE: u32 = 16 + 8 * PRESERVED_REGISTERS.len() as u32;
