//! Machine-level value types and calling conventions.

/// What a register holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Ty {
    I32,
    /// A number, a native integer, or an address that the collector need not know of.
    I64,
    /// The address of an object, or null.
    Ref,
    /// A managed pointer: an address within an object, just past its end, or outside the heap.
    Byref,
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
    /// It is never in the heap.
    Byref,
}

impl Ty {
    /// Whether it goes in a general register, as references and byrefs do too.
    #[inline]
    pub const fn is_integer(self) -> bool {
        matches!(self, Ty::I32 | Ty::I64 | Ty::Ref | Ty::Byref)
    }

    /// Whether it can be an address.
    #[inline]
    pub const fn is_word(self) -> bool {
        matches!(self, Ty::I64 | Ty::Ref | Ty::Byref)
    }

    /// Whether the collector is told where such a value is.
    #[inline]
    pub const fn is_tracked(self) -> bool {
        matches!(self, Ty::Ref | Ty::Byref)
    }

    /// The number with the same bits.
    #[inline]
    pub const fn untracked(self) -> Ty {
        if self.is_tracked() { Ty::I64 } else { self }
    }

    /// Whether it may stand where the other is expected. An `I64` in the place of a tracked value is null, or an address
    /// outside the heap.
    #[inline]
    pub fn fits(self, expected: Ty) -> bool {
        self == expected || matches!((self, expected), (Ty::I64, Ty::Ref | Ty::Byref) | (Ty::Ref, Ty::Byref))
    }

    /// The one that both fit, if either is.
    #[inline]
    pub fn joined(self, other: Ty) -> Ty {
        if self.fits(other) { other } else { self }
    }

    /// Of what an offset from it gives.
    #[inline]
    pub const fn displaced(self) -> Ty {
        if self.is_tracked() { Ty::Byref } else { self }
    }

    #[inline]
    pub const fn mem(self) -> Mem {
        match self {
            Ty::I32 => Mem::I32,
            Ty::I64 => Mem::I64,
            Ty::Ref => Mem::Ref,
            Ty::Byref => Mem::Byref,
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
            Mem::I64 | Mem::F64 | Mem::Ref | Mem::Byref => 8,
            Mem::V128 => 16,
            Mem::V256 => 32,
            Mem::V512 => 64,
        }
    }

    #[inline]
    pub const fn ty(self) -> Ty {
        match self {
            Mem::I8 | Mem::U8 | Mem::I16 | Mem::U16 | Mem::I32 => Ty::I32,
            Mem::I64 => Ty::I64,
            Mem::Ref => Ty::Ref,
            Mem::Byref => Ty::Byref,
            Mem::F32 => Ty::F32,
            Mem::F64 => Ty::F64,
            Mem::V128 => Ty::V128,
            Mem::V256 => Ty::V256,
            Mem::V512 => Ty::V512,
        }
    }
}

/// Where shared generic code finds what is particular to the instantiation that was called.
pub mod dictionary {
    /// In the method's cell, the address of its dictionary.
    pub const OFFSET_IN_CELL: u32 = 16;
    /// A dictionary begins with the words that count calls and turns, and what the runtime keeps. Then come the values of
    /// the code's symbols that have placeholders.
    pub const ENTRIES_OFFSET: u32 = 32;
}
