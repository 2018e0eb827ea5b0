//! The sizes of operands.

/// Of an instruction's operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Size {
    /// These are of 1, 2, 4 and 8 bytes.
    Byte,
    Word,
    Double,
    Quad,
    V128,
    V256,
    V512,
}

impl Size {
    #[inline]
    pub const fn of_bytes(bytes: u32) -> Size {
        [Size::Byte, Size::Word, Size::Double, Size::Quad, Size::V128, Size::V256, Size::V512][bytes.ilog2() as usize]
    }

    #[inline]
    pub const fn bytes(self) -> u32 {
        1 << self as u32
    }
}
