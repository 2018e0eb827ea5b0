//! Whether two accesses may overlap, judged by where their addresses come from. IL puns types, so all that is taken
//! from those is that a reference points into the heap, and that no array holds both references and numbers in one place.

use claret_ir::{Access, Binary, Block, Function, Mem, Op, Ty, Value};

/// What an address was derived from by additions.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    /// This slot, or these statics.
    Fixed(Value),
    Allocation(Value),
    /// Some object.
    Heap,
    Unknown,
}

/// An address, then the values that it was made from by additions.
pub fn bases(f: &Function, address: Value) -> impl Iterator<Item = Value> {
    let base = |&value: &Value| (f[value].op == Op::Binary(Binary::Add)).then(|| f[value].args[0]);
    std::iter::successors(Some(address), base).take(5)
}

/// The slot, statics or object that an access is sure to be within, or else some address. Only an element's index has
/// been checked. Any other sum may have added the distance to quite another place.
pub fn root(f: &Function, address: Value, access: Access) -> Value {
    match access {
        Access::Element => bases(f, address).last().unwrap_or(address),
        _ => f.split_offset(address).0,
    }
}

/// The part of an object that an access is known to be in.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Part {
    /// A field, whose location's base is the object.
    Field,
    Element {
        is_reference: bool,
    },
    Unknown,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Location {
    pub base: Value,
    pub start: i64,
    pub end: i64,
    pub origin: Origin,
    pub part: Part,
}

impl Location {
    pub fn new(f: &Function, address: Value, offset: i32, size: u32) -> Location {
        Location::reached(f, address, offset, size, Access::Plain)
    }

    fn reached(f: &Function, address: Value, offset: i32, size: u32, access: Access) -> Location {
        let (base, added) =
            Some(f.split_offset(address)).filter(|&(_, added)| i32::try_from(added).is_ok()).unwrap_or((address, 0));
        let root = root(f, base, access);
        let origin = match f[root].op {
            Op::SlotAddress(_) | Op::Statics(_) => Origin::Fixed(root),
            Op::New(_) | Op::NewVector(_) | Op::NewString => Origin::Allocation(root),
            _ if f.ty(root) == Ty::Ref => Origin::Heap,
            _ => Origin::Unknown,
        };
        let start = added + i64::from(offset);
        Location { base, start, end: start + i64::from(size), origin, part: Part::Unknown }
    }

    /// What a load or a store touches.
    pub fn accessed(f: &Function, address: Value, mem: Mem, offset: i32, access: Access) -> Location {
        let location = Location::reached(f, address, offset, mem.size(), access);
        let part = match access {
            Access::Field if location.base == address => Part::Field,
            Access::Element => Part::Element { is_reference: mem == Mem::Ref },
            _ => return location,
        };
        Location {
            part,
            origin: if location.origin == Origin::Unknown { Origin::Heap } else { location.origin },
            ..location
        }
    }

    /// What an instruction writes, if it writes that and has no other effect on memory.
    pub fn written_by(f: &Function, value: Value) -> Option<Location> {
        match f[value].op {
            Op::Store(mem, offset, _, access) => Some(Location::accessed(f, f[value].args[0], mem, offset, access)),
            Op::Zero(size) | Op::Copy(size, _) => Some(Location::new(f, f[value].args[0], 0, size)),
            _ => None,
        }
    }

    /// Whether it holds one value throughout a loop that writes these. Programs wait for another thread to set a `bool`
    /// that they have not made volatile, so a loop goes on reading one.
    pub fn outlasts(&self, writes: &[Location]) -> bool {
        let may_be_flag = self.end - self.start == 1 && !matches!(self.part, Part::Element { .. });
        !may_be_flag && !writes.iter().any(|write| write.may_overlap(self))
    }

    pub fn covers(&self, other: &Location) -> bool {
        self.base == other.base && self.start <= other.start && other.end <= self.end
    }

    pub fn may_overlap(&self, other: &Location) -> bool {
        let offsets_overlap = self.start < other.end && other.start < self.end;
        match (self.part, other.part) {
            _ if self.base == other.base => return offsets_overlap,
            (Part::Unknown, _) | (_, Part::Unknown) => {}
            (Part::Field, Part::Field) if !offsets_overlap => return false,
            (a, b) if a != b => return false,
            _ => {}
        }
        match (self.origin, other.origin) {
            (Origin::Unknown, _) | (_, Origin::Unknown) => true,
            (Origin::Heap, Origin::Allocation(_)) | (Origin::Allocation(_), Origin::Heap) => true,
            (a, b) => a == b,
        }
    }
}

/// A loop with more stores than this is taken to write everything.
const MAX_WRITES: usize = 32;

/// What may be written in some blocks, or `None` if anything may.
pub fn writes(f: &Function, blocks: &[Block]) -> Option<Vec<Location>> {
    let writers = blocks.iter().flat_map(|&block| &f[block].insts).filter(|&&value| f[value].op.effects().writes);
    let locations: Vec<_> =
        writers.take(MAX_WRITES + 1).map(|&value| Location::written_by(f, value)).collect::<Option<_>>()?;
    (locations.len() <= MAX_WRITES).then_some(locations)
}
