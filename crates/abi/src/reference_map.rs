//! Where a compiled frame has references and byrefs, at each place where it can be stopped.
//!
//! A map is a list of numbers. It opens with the registers that the prologue saves and the size of the stack arguments.
//! Each *stop* then says how it differs from the one before: in its code offset, in the frame's extent, and in the
//! roots that have come or gone. So a map's size follows the changes, not the stops times the roots. It holds no
//! address.

use crate::varint;

/// The saved frame pointer and the return address, which lie between a frame and its stack arguments.
pub const LINK_SIZE: u32 = 16;
/// The general registers of any processor have numbers below this.
const REGISTERS: u32 = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pointer {
    Reference,
    Byref,
    /// Either of those, whose object may not move.
    Pinned,
}

impl Pointer {
    const ALL: [Pointer; 3] = [Pointer::Reference, Pointer::Byref, Pointer::Pinned];
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Holder {
    /// By its number. It is one that callees preserve, unless the stop [names the others](Extent::names_scratch).
    Register(u8),
    /// A word at this offset from the frame pointer.
    Frame(i32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Root {
    pub holder: Holder,
    pub pointer: Pointer,
}

impl Root {
    /// The registers come first, and then the frame's words from its top down.
    fn number(self, arguments: u32) -> u32 {
        let place = match self.holder {
            Holder::Register(number) => number.into(),
            Holder::Frame(offset) => REGISTERS + (arguments + LINK_SIZE).wrapping_add_signed(-offset) / 8,
        };
        3 * place + self.pointer as u32
    }

    fn numbered(number: u32, arguments: u32) -> Root {
        let holder = match (number / 3).checked_sub(REGISTERS) {
            Some(word) => Holder::Frame((arguments + LINK_SIZE).wrapping_sub(8 * word) as i32),
            None => Holder::Register((number / 3) as u8),
        };
        Root { holder, pointer: Pointer::ALL[number as usize % 3] }
    }
}

/// How much of a frame there is at a stop.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Extent {
    /// From the frame pointer down to the stack arguments of the call, if it has any.
    pub depth: u32,
    /// The prologue has saved the caller's registers.
    pub has_saved: bool,
    /// It is a loop's poll, which saves every register, and the map names the references in all of them.
    pub names_scratch: bool,
}

pub struct Writer {
    bytes: Vec<u8>,
    arguments: u32,
    offset: u32,
    extent: Extent,
    changes: Vec<u32>,
}

impl Writer {
    /// `saved` has a bit for each register's number. They lie in that order from the frame pointer down.
    pub fn new(saved: u32, arguments: u32) -> Writer {
        let mut bytes = Vec::new();
        varint::write(&mut bytes, saved.into());
        varint::write(&mut bytes, arguments.into());
        Writer { bytes, arguments, offset: 0, extent: Extent::default(), changes: Vec::new() }
    }

    /// From the next stop on, the root is there if it was not, and is gone if it was.
    pub fn flip(&mut self, root: Root) {
        self.changes.push(root.number(self.arguments));
    }

    pub fn stop(&mut self, offset: u32, extent: Extent) {
        self.changes.sort_unstable();
        let changes = || self.changes.chunk_by(|a, b| a == b).filter(|same| same.len() % 2 == 1);
        let is_resized = extent != self.extent;
        varint::write(&mut self.bytes, varint::from_signed(i64::from(offset) - i64::from(self.offset)));
        varint::write(&mut self.bytes, 2 * changes().count() as u64 + u64::from(is_resized));
        if is_resized {
            let flags = 2 * u64::from(extent.names_scratch) + u64::from(extent.has_saved);
            varint::write(&mut self.bytes, u64::from(extent.depth / 8) * 4 + flags);
        }
        for same in changes() {
            varint::write(&mut self.bytes, same[0].into());
        }
        self.changes.clear();
        (self.offset, self.extent) = (offset, extent);
    }

    pub fn finish(self) -> Box<[u8]> {
        self.bytes.into()
    }
}

/// A frame at one stop.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Stop {
    /// As for [`Writer::new`], if they have been saved by then.
    pub saved: u32,
    /// The bytes of its own stack arguments.
    pub arguments: u32,
    pub depth: u32,
    pub names_scratch: bool,
    pub roots: Vec<Root>,
}

/// `None` where a frame can only be throwing an exception that it has no handler for, and so needs nothing.
pub fn find(mut map: &[u8], wanted: u32) -> Option<Stop> {
    let mut next = || varint::read(&mut map);
    let (saved, arguments) = (next()? as u32, next()? as u32);
    let (mut offset, mut extent) = (0, 0);
    let mut present = Vec::<u64>::new();
    while offset != i64::from(wanted) {
        offset += varint::to_signed(next()?);
        let head = next()?;
        if head % 2 == 1 {
            extent = next()?;
        }
        for _ in 0..head / 2 {
            let number = next()? as usize;
            if present.len() <= number / 64 {
                present.resize(number / 64 + 1, 0);
            }
            present[number / 64] ^= 1 << (number % 64);
        }
    }
    let mut roots = Vec::new();
    for (first, mut bits) in (0..).step_by(64).zip(present) {
        while bits != 0 {
            roots.push(Root::numbered(first + bits.trailing_zeros(), arguments));
            bits &= bits - 1;
        }
    }
    let saved = if extent & 1 != 0 { saved } else { 0 };
    Some(Stop { saved, arguments, depth: (extent / 4 * 8) as u32, names_scratch: extent & 2 != 0, roots })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_stop_reads_back_with_the_roots_that_are_there_by_then() {
        let register = Root { holder: Holder::Register(12), pointer: Pointer::Byref };
        let argument = Root { holder: Holder::Frame(24), pointer: Pointer::Reference };
        let slot = Root { holder: Holder::Frame(-4096), pointer: Pointer::Pinned };
        let mut writer = Writer::new(0b1000, 16);
        writer.flip(argument);
        writer.stop(900, Extent { depth: 8, has_saved: false, names_scratch: false });
        for root in [argument, register, slot, register, register] {
            writer.flip(root);
        }
        writer.stop(20, Extent { depth: 4112, has_saved: true, names_scratch: true });
        let map = writer.finish();
        assert_eq!(
            find(&map, 900),
            Some(Stop { saved: 0, arguments: 16, depth: 8, names_scratch: false, roots: vec![argument] })
        );
        assert_eq!(
            find(&map, 20),
            Some(Stop { saved: 8, arguments: 16, depth: 4112, names_scratch: true, roots: vec![register, slot] })
        );
        assert_eq!(find(&map, 21), None);
    }
}
