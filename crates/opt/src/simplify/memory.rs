//! What memory is known to hold, which replaces loads and spares new objects their stores of zero.

use claret_abi::object::{FIELDS_OFFSET, HEADER_SIZE};
use claret_ir::{Access, Folded, Function, Loop, Op, Ordering, Unary, Value};

use crate::Editor;
use crate::alias::{Location, Origin, writes};

/// Bounds the cost of each access. The oldest knowledge goes first.
const MAX_KNOWN: usize = 32;

#[derive(Clone, Copy, PartialEq, Eq)]
struct Known {
    location: Location,
    /// What was loaded or stored there, of which only the low bytes may count. `None` if every byte is zero.
    value: Option<Value>,
}

#[derive(Clone, Default)]
pub struct Memory {
    known: Vec<Known>,
}

impl Memory {
    /// What holds in all of several states.
    pub fn common<'a>(mut states: impl Iterator<Item = &'a Memory>) -> Memory {
        let mut common = states.next().cloned().unwrap_or_default();
        for state in states {
            common.known.retain(|known| state.known.contains(known));
        }
        common
    }

    /// Keeps what a natural loop cannot change.
    pub fn survive(&mut self, f: &Function, natural: Option<&Loop>) {
        match natural.filter(|_| !self.known.is_empty()).and_then(|natural| writes(f, &natural.blocks)) {
            Some(writes) => self.known.retain(|known| known.location.outlasts(&writes)),
            None => self.known.clear(),
        }
    }

    fn find(&self, location: &Location) -> Option<&Known> {
        let answers = |known: &&Known| match known.value {
            Some(_) => known.location.covers(location) && location.covers(&known.location),
            None => known.location.covers(location),
        };
        self.known.iter().rev().find(answers)
    }

    /// Drops an access that what is known makes redundant. A load may instead become a conversion.
    pub fn recall(&self, e: &mut Editor, value: Value) -> Option<Folded> {
        match e.f[value].op {
            Op::Load(mem, offset, access) if access.is_ordinary() || access == Access::Invariant => {
                let known = self.find(&Location::new(e.f, e.f[value].args[0], offset, mem.size()))?;
                let held = known.value.unwrap_or_else(|| e.zero(mem.ty()));
                let (from, to) = (e.f.ty(held), mem.ty());
                if from.is_tracked() || to.is_tracked() {
                    // A number is not kept up to date as memory is, when the object that it points to moves.
                    return (from.is_word() && to.is_word())
                        .then(|| e.fold(Op::Retype, &[held], to))?
                        .map(Folded::Value);
                }
                let conversion = Op::Unary(if mem.size() < 4 { Unary::Narrow(mem) } else { Unary::Bitcast });
                (e.f[value].op, e.f[value].args[0]) = (conversion, held);
                e.fold(conversion, &[held], mem.ty()).map(Folded::Value)
            }
            op if op.ordering() == Ordering::Release => None,
            Op::Store(..) if e.f[e.f[value].args[1]].op != Op::Const(0) => None,
            Op::Store(..) | Op::Zero(_) => {
                let location = Location::written_by(e.f, value)?;
                let is_zero = matches!(location.origin, Origin::Allocation(_)) && self.find(&location)?.value.is_none();
                is_zero.then_some(Folded::Nothing)
            }
            _ => None,
        }
    }

    /// Takes note of an instruction that stays.
    pub fn perform(&mut self, f: &Function, value: Value) {
        if let Some(location) = Location::written_by(f, value) {
            return self.write(f, value, location);
        }
        let inst = &f[value];
        if inst.op.effects().writes {
            self.known.clear();
        }
        match inst.op {
            Op::Load(mem, offset, access) if access.is_ordinary() => {
                self.remember(Location::accessed(f, inst.args[0], mem, offset, access), Some(value));
            }
            Op::New(size) => {
                let fields = size.saturating_sub(HEADER_SIZE as u32 + FIELDS_OFFSET);
                self.remember(Location::new(f, value, FIELDS_OFFSET as i32, fields), None);
            }
            _ => {}
        }
    }

    fn write(&mut self, f: &Function, value: Value, location: Location) {
        let zeroes = self.known.iter().find(|known| known.value.is_none() && known.location.covers(&location)).copied();
        self.known.retain(|known| !known.location.may_overlap(&location));
        if let Some(Known { location: all, .. }) = zeroes {
            self.remember(Location { end: location.start, ..all }, None);
            self.remember(Location { start: location.end, ..all }, None);
        }
        match f[value].op {
            Op::Store(..) => self.remember(location, Some(f[value].args[1])),
            Op::Zero(_) => self.remember(location, None),
            _ => {}
        }
    }

    fn remember(&mut self, location: Location, value: Option<Value>) {
        if location.start < location.end {
            if self.known.len() == MAX_KNOWN {
                self.known.remove(0);
            }
            self.known.push(Known { location, value });
        }
    }
}
