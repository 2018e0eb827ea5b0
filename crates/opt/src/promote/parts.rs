//! Finds the memory that can be promoted, and splits it into parts that each fit a register.

use std::ops::Range;

use claret_abi::object::{FIELDS_OFFSET, HEADER_SIZE};
use claret_ir::{Binary, Function, Mem, Op, Value};

use crate::Editor;

/// Bounds what one `Zero` or `Copy` expands to.
const MAX_PARTS: usize = 64;

/// Bytes that are read. If accesses overlap unevenly, the part is an unsigned integer that covers them all.
#[derive(Clone, Copy)]
pub struct Part {
    pub offset: u32,
    pub mem: Mem,
}

impl Part {
    fn end(self) -> u32 {
        self.offset + self.mem.size()
    }
}

pub fn integer(size: u32) -> Option<Mem> {
    [Mem::U8, Mem::U16, Mem::I32, Mem::I64].into_iter().find(|mem| mem.size() == size)
}

/// A slot or an allocation.
struct Candidate {
    bounds: Range<u32>,
    stays: bool,
    parts: Range<usize>,
}

/// A candidate's index and an offset into it.
type Place = (u32, i32);

struct Access {
    candidate: u32,
    part: Part,
    is_load: bool,
}

pub struct Layout {
    /// The slots first.
    candidates: Vec<Candidate>,
    places: Vec<Option<Place>>,
    pub parts: Vec<Part>,
}

impl Layout {
    /// `None` if there is nothing to promote.
    pub fn new(e: &mut Editor) -> Option<Layout> {
        let (cfg, f) = (e.cfg(), &*e.f);
        let slots = f.slots.iter().map(|slot| Candidate { bounds: 0..slot.size, stays: slot.observed, parts: 0..0 });
        let mut this = Layout { candidates: slots.collect(), places: vec![None; f.insts.len()], parts: Vec::new() };
        let (mut accesses, mut spans) = (Vec::new(), Vec::new());
        for &block in cfg.order() {
            for &value in &f[block].insts {
                let understood = this.visit(f, value, &mut accesses, &mut spans);
                f[value].args[understood..].iter().for_each(|&arg| this.escape(f, arg));
            }
            f[block].terminator.uses().for_each(|arg| this.escape(f, arg));
        }

        accesses.retain(|access| !this.candidates[access.candidate as usize].stays);
        accesses.sort_unstable_by_key(|access| (access.candidate, access.part.offset, !access.is_load));
        for group in accesses.chunk_by(|a, b| a.candidate == b.candidate) {
            let first = this.parts.len();
            let fits = this.split(group).is_some() && this.parts.len() - first <= MAX_PARTS;
            let candidate = &mut this.candidates[group[0].candidate as usize];
            (candidate.stays, candidate.parts) = (!fits, first..this.parts.len());
        }
        for (candidate, bytes) in &spans {
            let parts = &this.parts[this.overlapping(*candidate, bytes)];
            let cuts_a_part = parts.iter().any(|part| part.offset < bytes.start || part.end() > bytes.end);
            this.candidates[*candidate as usize].stays |= cuts_a_part;
        }
        let mut used = accesses.iter().map(|access| access.candidate).chain(spans.iter().map(|span| span.0));
        used.any(|candidate| !this.candidates[candidate as usize].stays).then_some(this)
    }

    /// Returns how many of the instruction's operands it has accounted for.
    fn visit(
        &mut self,
        f: &Function,
        value: Value,
        accesses: &mut Vec<Access>,
        spans: &mut Vec<(u32, Range<u32>)>,
    ) -> usize {
        let inst = &f[value];
        match inst.op {
            Op::New(size) => {
                self.places[value.index()] = Some((self.candidates.len() as u32, 0));
                let bounds = FIELDS_OFFSET..size.saturating_sub(HEADER_SIZE as u32);
                self.candidates.push(Candidate { bounds, stays: false, parts: 0..0 });
                0
            }
            Op::Binary(Binary::Add) => {
                self.places[value.index()] = self.place(f, inst.args[0]).and_then(|(candidate, offset)| {
                    Some((candidate, offset.checked_add(f.integer(inst.args[1])?.try_into().ok()?)?))
                });
                usize::from(self.places[value.index()].is_some())
            }
            Op::NullCheck => 1,
            op => {
                let Some((candidate, bytes)) = self.bytes(f, value) else { return 0 };
                if let Op::Load(mem, ..) | Op::Store(mem, ..) = op {
                    let is_load = matches!(op, Op::Load(..));
                    accesses.push(Access { candidate, part: Part { offset: bytes.start, mem }, is_load });
                } else {
                    spans.push((candidate, bytes));
                }
                1
            }
        }
    }

    fn place(&self, f: &Function, value: Value) -> Option<Place> {
        match f[value].op {
            Op::SlotAddress(slot) => Some((slot.0, 0)),
            _ => *self.places.get(value.index())?,
        }
    }

    fn escape(&mut self, f: &Function, value: Value) {
        if let Some((candidate, _)) = self.place(f, value) {
            self.candidates[candidate as usize].stays = true;
        }
    }

    /// What an instruction accesses through its first operand, if that is all inside one candidate.
    fn bytes(&self, f: &Function, value: Value) -> Option<(u32, Range<u32>)> {
        let (added, size) = match f[value].op {
            Op::Load(mem, offset, _) | Op::Store(mem, offset, _) => (offset, mem.size()),
            Op::Zero(size) | Op::Copy(size, _) => (0, size),
            _ => return None,
        };
        let (candidate, offset) = self.place(f, f[value].args[0])?;
        let start = u32::try_from(offset.checked_add(added)?).ok()?;
        let (end, bounds) = (start.checked_add(size)?, &self.candidates[candidate as usize].bounds);
        (bounds.start <= start && end <= bounds.end).then_some((candidate, start..end))
    }

    /// Adds a part for each run of overlapping accesses that has a load in it.
    fn split(&mut self, mut accesses: &[Access]) -> Option<()> {
        while let Some(first) = accesses.first() {
            let (mut end, mut count) = (first.part.end(), 1);
            while let Some(next) = accesses.get(count).filter(|next| next.part.offset < end) {
                (end, count) = (end.max(next.part.end()), count + 1);
            }
            let run = accesses.split_off(..count)?;
            if run.iter().any(|access| access.is_load) {
                let size = end - first.part.offset;
                let is_even = run.iter().all(|access| access.part.mem.size() == size);
                self.parts.push(if is_even { first.part } else { Part { mem: integer(size)?, ..first.part } });
            }
        }
        Some(())
    }

    fn overlapping(&self, candidate: u32, bytes: &Range<u32>) -> Range<usize> {
        let all = self.candidates[candidate as usize].parts.clone();
        let parts = &self.parts[all.clone()];
        let first = parts.partition_point(|part| part.end() <= bytes.start);
        all.start + first..all.start + parts.partition_point(|part| part.offset < bytes.end).max(first)
    }

    /// For an instruction that promotion removes: the offset that it accesses, and the parts there.
    pub fn touched(&self, f: &Function, value: Value) -> Option<(u32, Range<usize>)> {
        let (candidate, bytes) = match f[value].op {
            Op::New(_) => (self.place(f, value)?.0, 0..u32::MAX),
            Op::NullCheck => (self.place(f, f[value].args[0])?.0, 0..0),
            Op::Binary(Binary::Add) => (self.place(f, value)?.0, 0..0),
            _ => self.bytes(f, value)?,
        };
        (!self.candidates[candidate as usize].stays).then(|| (bytes.start, self.overlapping(candidate, &bytes)))
    }

    pub fn is_address(&self, f: &Function, value: Value) -> bool {
        self.place(f, value).is_some()
    }
}
