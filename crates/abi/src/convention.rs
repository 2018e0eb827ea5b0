//! Machine-level value types and calling conventions.

/// What a register holds. References, byrefs and native integers are `I64`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Ty {
    I32,
    I64,
    F32,
    F64,
    V128,
    /// These two are never passed or returned.
    V256,
    V512,
}

/// What a piece of memory holds. Small integers widen to `I32` when loaded and truncate when stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Mem {
    I8,
    U8,
    I16,
    U16,
    I32,
    I64,
    F32,
    F64,
    V128,
    V256,
    V512,
    /// An object reference: storing one to the heap needs a write barrier.
    Ref,
}

impl Ty {
    #[inline]
    pub const fn is_integer(self) -> bool {
        matches!(self, Ty::I32 | Ty::I64)
    }

    #[inline]
    pub const fn mem(self) -> Mem {
        match self {
            Ty::I32 => Mem::I32,
            Ty::I64 => Mem::I64,
            Ty::F32 => Mem::F32,
            Ty::F64 => Mem::F64,
            Ty::V128 => Mem::V128,
            Ty::V256 => Mem::V256,
            Ty::V512 => Mem::V512,
        }
    }

    #[inline]
    pub const fn is_vector(self) -> bool {
        matches!(self, Ty::V128 | Ty::V256 | Ty::V512)
    }

    /// In bytes, as the others here are.
    #[inline]
    pub const fn size(self) -> u32 {
        self.mem().size()
    }

    #[inline]
    pub const fn vector(size: u32) -> Ty {
        match size {
            16 => Ty::V128,
            32 => Ty::V256,
            64 => Ty::V512,
            _ => panic!("no vector has this size"),
        }
    }

    /// Of a wide vector.
    #[inline]
    pub const fn half(self) -> Ty {
        Ty::vector(self.size() / 2)
    }
}

impl Mem {
    #[inline]
    pub const fn size(self) -> u32 {
        match self {
            Mem::I8 | Mem::U8 => 1,
            Mem::I16 | Mem::U16 => 2,
            Mem::I32 | Mem::F32 => 4,
            Mem::I64 | Mem::F64 | Mem::Ref => 8,
            Mem::V128 => 16,
            Mem::V256 => 32,
            Mem::V512 => 64,
        }
    }

    #[inline]
    pub const fn ty(self) -> Ty {
        match self {
            Mem::I8 | Mem::U8 | Mem::I16 | Mem::U16 | Mem::I32 => Ty::I32,
            Mem::I64 | Mem::Ref => Ty::I64,
            Mem::F32 => Ty::F32,
            Mem::F64 => Ty::F64,
            Mem::V128 => Ty::V128,
            Mem::V256 => Ty::V256,
            Mem::V512 => Ty::V512,
        }
    }
}

/// Where a compiled frame has values of its own that are in no slot of its IR.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Leftovers {
    /// From the frame pointer down to the start of the spill slots.
    pub spills_below_fp: u32,
    pub spills_size: u32,
    /// The preserved registers that it saves and uses, with a bit for each one's number.
    pub registers: u16,
}

/// The argument registers of both the managed and the C convention.
pub const INTEGER_ARGUMENT_REGISTERS: usize = 6;
pub const VECTOR_ARGUMENT_REGISTERS: usize = 8;

/// The frame space that [`crate::Helper::EnterNative`] fills: a frame pointer and a return address for stack walks, and
/// then the preserved registers for the collector.
pub const TRANSITION_RECORD_SIZE: u32 = 48;
