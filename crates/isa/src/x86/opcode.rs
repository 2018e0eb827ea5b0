//! Opcodes, as the manuals write them.

use crate::Size;

/// The oldest encoding that an instruction has. Any of them has an EVEX prefix if its size is [`Size::V512`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Family {
    /// Its size picks its prefixes.
    General,
    /// It gets a VEX prefix, and with it a separate result, if the processor has AVX.
    Sse,
    Vex,
    Evex,
}

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
    pub struct Options: u8 {
        /// The W bit is set whatever the size, or is set in an EVEX prefix.
        const WIDE = 1;
        const WIDE_IN_EVEX = 1 << 1;
        /// Its `r/m` operand is a byte whatever the size.
        const READS_BYTE = 1 << 2;
        const LOCKED = 1 << 3;
        /// It writes only the lanes that `k1` has.
        const MASKED = 1 << 4;
        /// It rounds as its immediate's last two bits say, and has no such byte.
        const ROUNDS = 1 << 5;
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Opcode {
    pub family: Family,
    /// None, 66, F3 or F2, as VEX numbers them.
    pub prefix: u8,
    /// None, 0F, 0F38 or 0F3A, likewise.
    pub map: u8,
    pub byte: u8,
    /// What stands in the `reg` field of an instruction that has no value there.
    pub digit: Option<u8>,
    pub options: Options,
}

impl Opcode {
    /// `0x66_0F38_00` is a mandatory prefix, an escape and a byte.
    #[inline]
    pub const fn new(family: Family, bytes: u32) -> Opcode {
        let (byte, rest) = (bytes as u8, bytes >> 8);
        let (map, prefix) = match (rest & 0xFFFF, rest & 0xFF) {
            (0x0F38, _) => (2, rest >> 16),
            (0x0F3A, _) => (3, rest >> 16),
            (_, 0x0F) => (1, rest >> 8),
            _ => (0, rest),
        };
        let prefix = match prefix {
            0 => 0,
            0x66 => 1,
            0xF3 => 2,
            0xF2 => 3,
            _ => panic!("it is no mandatory prefix"),
        };
        Opcode { family, prefix, map, byte, digit: None, options: Options::empty() }
    }

    #[inline]
    pub const fn digit(self, digit: u8) -> Opcode {
        Opcode { digit: Some(digit), ..self }
    }

    #[inline]
    pub const fn with(self, options: Options) -> Opcode {
        Opcode { options: self.options.union(options), ..self }
    }

    #[inline]
    pub const fn wide_if(self, is_wide: bool) -> Opcode {
        if is_wide { self.with(Options::WIDE) } else { self }
    }

    /// For an instruction on lanes of this many bytes.
    #[inline]
    pub const fn on_lanes(self, size: u32) -> Opcode {
        if size == 8 { self.with(Options::WIDE_IN_EVEX) } else { self }
    }

    /// The one whose last byte is this much greater.
    #[inline]
    pub const fn plus(self, offset: u8) -> Opcode {
        Opcode { byte: self.byte + offset, ..self }
    }

    #[inline]
    pub fn is_evex(self, size: Size) -> bool {
        self.family == Family::Evex || size == Size::V512 || self.options.intersects(Options::MASKED | Options::ROUNDS)
    }
}
