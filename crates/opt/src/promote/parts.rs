//! Finds the memory that can be promoted, and splits it into parts that each fit a register.

use std::ops::Range;

use claret_abi::object::{FIELDS_OFFSET, HEADER_SIZE};
use claret_ir::{Binary, Block, Function, Mem, Op, Ty, Value};
use rustc_hash::FxHashMap;

use super::rare::Object;
use crate::Editor;

/// Bounds what one `Zero` or `Copy` expands to.
const MAX_PARTS: usize = 64;

/// Bytes that are read. If accesses overlap unevenly, the part is an unsigned integer that covers them all,
/// or a vector whose lanes they are.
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
    /// Its slot's address or its allocation.
    origin: Option<Value>,
    /// The block of its allocation.
    home: Block,
    /// It is made again somewhere.
    is_remade: bool,
    parts: Range<usize>,
}

/// A candidate's index and an offset into it.
type Place = (u32, i32);

struct Access {
    candidate: u32,
    part: Part,
    is_load: bool,
}

/// A block has the address of an object.
struct Use {
    candidate: u32,
    block: Block,
    /// It escapes there, and the block is not a last one.
    escapes: bool,
}

pub struct Layout {
    /// The slots first.
    candidates: Vec<Candidate>,
    places: Vec<Option<Place>>,
    pub parts: Vec<Part>,
    /// The blocks that make a candidate again, in order. Its accesses stay there, and in the blocks that those dominate.
    remade: Vec<(Block, u32)>,
    takes_objects: bool,
}

impl Layout {
    /// `None` if there is nothing to promote.
    pub fn new(e: &mut Editor) -> Option<Layout> {
        let (cfg, f) = (e.cfg(), &*e.f);
        let slots = f.slots.iter().map(|slot| Candidate {
            bounds: 0..slot.size,
            stays: slot.observed,
            origin: None,
            home: Function::ENTRY,
            is_remade: false,
            parts: 0..0,
        });
        let mut this = Layout {
            candidates: slots.collect(),
            places: vec![None; f.insts.len()],
            parts: Vec::new(),
            remade: Vec::new(),
            takes_objects: e.options.escape_analysis,
        };
        let (mut accesses, mut spans) = (Vec::new(), Vec::new());
        let (mut is_used_elsewhere, mut object_uses) = (Vec::new(), Vec::new());
        for &block in cfg.order() {
            let (mut escaping, first_new) = (Vec::new(), this.candidates.len() as u32);
            let (first_access, first_span) = (accesses.len(), spans.len());
            for &value in &f[block].insts {
                let understood = this.visit(f, value, &mut accesses, &mut spans);
                escaping.extend(f[value].args[understood..].iter().filter(|&&arg| this.is_address(f, arg)));
            }
            escaping.extend(f[block].terminator.uses().filter(|&arg| this.is_address(f, arg)));
            let is_last = f[block].cold && f[block].terminator.edges().is_empty() && !e.is_protected(&cfg, block);
            for candidate in &mut this.candidates[first_new as usize..] {
                candidate.home = block;
            }
            for address in escaping {
                let (candidate, _) = this.place(f, address).expect("it is an address");
                let is_awkward = !is_last && (candidate < f.slots.len() as u32 || e.is_protected(&cfg, block));
                if candidate >= first_new || is_awkward {
                    this.candidates[candidate as usize].stays = true;
                } else if is_last {
                    this.candidates[candidate as usize].origin.get_or_insert(f.split_offset(address).0);
                    this.remade.push((block, candidate));
                }
                object_uses.push(Use { candidate, block, escapes: !is_last });
            }
            is_used_elsewhere.resize(this.candidates.len(), false);
            let used = accesses[first_access..].iter().map(|access| access.candidate);
            for candidate in used.chain(spans[first_span..].iter().map(|span| span.0)) {
                is_used_elsewhere[candidate as usize] |= !is_last;
                object_uses.push(Use { candidate, block, escapes: false });
            }
        }
        object_uses.retain(|it| it.candidate >= f.slots.len() as u32 && !this.candidates[it.candidate as usize].stays);
        this.sink_objects(e, object_uses);
        this.remade.sort_unstable();
        this.remade.dedup();
        for &(_, candidate) in &this.remade {
            this.candidates[candidate as usize].is_remade = true;
        }
        let f = &*e.f;
        for (candidate, is_used) in this.candidates.iter_mut().zip(is_used_elsewhere) {
            // A slot that only last blocks touch has nothing to gain, and may have been through this already.
            let is_slot = candidate.origin.is_some_and(|origin| matches!(f[origin].op, Op::SlotAddress(_)));
            candidate.stays |= candidate.is_remade && is_slot && !is_used;
        }
        for (candidate, _, is_copy) in &spans {
            let candidate = &mut this.candidates[*candidate as usize];
            candidate.stays |= candidate.is_remade && *is_copy;
        }

        accesses.retain(|access| !this.candidates[access.candidate as usize].stays);
        for access in &mut accesses {
            access.is_load |= this.candidates[access.candidate as usize].is_remade;
        }
        accesses.sort_unstable_by_key(|access| (access.candidate, access.part.offset, !access.is_load));
        for group in accesses.chunk_by(|a, b| a.candidate == b.candidate) {
            let first = this.parts.len();
            let fits = this.split(group).is_some() && this.parts.len() - first <= MAX_PARTS;
            let candidate = &mut this.candidates[group[0].candidate as usize];
            (candidate.stays, candidate.parts) = (!fits, first..this.parts.len());
        }
        for (candidate, bytes, _) in &spans {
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
        spans: &mut Vec<(u32, Range<u32>, bool)>,
    ) -> usize {
        let inst = &f[value];
        match inst.op {
            Op::New(size) if self.takes_objects => {
                self.places[value.index()] = Some((self.candidates.len() as u32, 0));
                let bounds = FIELDS_OFFSET..size.saturating_sub(HEADER_SIZE as u32);
                self.candidates.push(Candidate {
                    bounds,
                    stays: false,
                    origin: Some(value),
                    home: Function::ENTRY,
                    is_remade: false,
                    parts: 0..0,
                });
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
                    spans.push((candidate, bytes, matches!(op, Op::Copy(..))));
                }
                1
            }
        }
    }

    pub fn place(&self, f: &Function, value: Value) -> Option<Place> {
        match f[value].op {
            Op::SlotAddress(slot) => Some((slot.0, 0)),
            _ => *self.places.get(value.index())?,
        }
    }

    /// Each object that escapes in a block which goes on is made again on the way there, or else it stays.
    fn sink_objects(&mut self, e: &mut Editor, mut uses: Vec<Use>) {
        if !uses.iter().any(|it| it.escapes) {
            return;
        }
        let (cfg, dominators) = (e.cfg(), e.dominators());
        let mut heads_of = FxHashMap::default();
        uses.sort_by_key(|it| it.candidate);
        for uses in uses.chunk_by(|a, b| a.candidate == b.candidate) {
            let escapes = Vec::from_iter(uses.iter().filter(|it| it.escapes).map(|it| it.block));
            let candidate = &mut self.candidates[uses[0].candidate as usize];
            if escapes.is_empty() {
                continue;
            }
            let (home, users) = (candidate.home, uses.iter().map(|it| it.block).collect());
            let object = Object { f: e.f, cfg: &cfg, dominators: &dominators, home, users };
            // Running out of memory must reach the same handler.
            match (!e.is_protected(&cfg, home)).then(|| object.heads(&escapes)).flatten() {
                Some(heads) => _ = heads_of.insert(uses[0].candidate, heads),
                None => candidate.stays = true,
            }
        }
        self.remade.retain(|(block, candidate)| {
            heads_of.get(candidate).is_none_or(|heads| !heads.iter().any(|&head| dominators.dominates(head, *block)))
        });
        for (candidate, heads) in heads_of {
            self.remade.extend(heads.into_iter().map(|head| (head, candidate)));
        }
    }

    /// The promoted memory that a block must make again: its index, its origin and its parts.
    pub fn remade_in(&self, block: Block) -> impl Iterator<Item = (u32, Value, Range<usize>)> {
        let here = self.remade[self.remade.partition_point(|remade| remade.0 < block)..].iter();
        here.take_while(move |remade| remade.0 == block).filter_map(|&(_, index)| {
            let candidate = &self.candidates[index as usize];
            candidate.origin.filter(|_| !candidate.stays).map(|origin| (index, origin, candidate.parts.clone()))
        })
    }

    /// What an instruction accesses through its first operand, if that is all inside one candidate.
    fn bytes(&self, f: &Function, value: Value) -> Option<(u32, Range<u32>)> {
        let (added, size) = match f[value].op {
            Op::Load(mem, offset, _) | Op::Store(mem, offset, ..) => (offset, mem.size()),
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
                let is_lane =
                    |&Access { part, .. }: &Access| (part.offset - first.part.offset).is_multiple_of(part.mem.size());
                let types = || run.iter().map(|access| access.part.mem.ty());
                let mem = match size {
                    // A pointer that is also used as a number must still be followed, and so must stay whole.
                    _ if types().any(Ty::is_tracked) => {
                        let is_whole = is_even && types().all(Ty::is_word);
                        types().reduce(Ty::joined).filter(|_| is_whole)?.mem()
                    }
                    _ if is_even => first.part.mem,
                    16 if run.iter().all(is_lane) => Mem::V128,
                    32 | 64 if run.iter().all(is_lane) => {
                        run.iter().map(|it| it.part.mem).find(|mem| mem.size() == size)?
                    }
                    _ => integer(size)?,
                };
                self.parts.push(Part { mem, ..first.part });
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
