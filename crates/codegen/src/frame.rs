//! The layout of a frame, and the paths that need one.
//!
//! From the frame pointer down, a frame has its caller's registers, the allocator's homes, and the slots of the IR.
//!
//! A prologue has two parts. The *link* saves and sets the frame pointer. The rest saves registers, makes room and checks
//! the stack; where that spares a hot path, it is put off to the edges that lead to the blocks that need it.

use claret_ir::SlotData;

use crate::allocate::{Allocation, Location, Move};
use crate::machine::{Constant, Function, Registers, Traits, indexes};

/// A frame this large touches each of its pages as it is made, so that it cannot step over the stack's guard.
pub const PAGE_SIZE: u32 = 4096;
/// The most copies of a prologue that is put off.
const MOST_PROLOGUES: usize = 48;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SlotUse {
    Unused,
    /// Only in this block, which leaves the function. It may overlap the slots of other such blocks.
    Final(u32),
    Used,
}

pub struct Frame {
    pub saved: Registers,
    /// From the frame pointer, as the other offsets are.
    homes: i32,
    scratch: i32,
    /// `None` for one that is neither used nor observed.
    pub slots: Vec<Option<i32>>,
    /// From the frame pointer down to the stack pointer.
    pub size: u32,
    /// By block: the whole prologue has run by its start.
    pub is_complete: Vec<bool>,
    /// The link is made at the entry, even if the rest is not.
    pub links_at_entry: bool,
}

impl Frame {
    /// `may_put_off` is false if a prologue could not keep the values that are live.
    pub fn new(
        f: &Function,
        allocation: &Allocation,
        slots: &[SlotData],
        uses: &[SlotUse],
        may_put_off: bool,
    ) -> Frame {
        let saved = allocation.preserved;
        let mut depth = 8 * saved.len();
        if allocation.spill_size > 0 {
            depth = (depth + allocation.spill_size).next_multiple_of(16);
        }
        let homes = -(depth as i32);
        let offsets = place_slots(slots, uses, &mut depth);
        let size = depth.next_multiple_of(16);

        let mut is_complete = needs_prologue(f, allocation);
        if is_complete.contains(&true) && !(may_put_off && size < PAGE_SIZE && pays_to_put_off(f, &is_complete)) {
            is_complete.fill(true);
        }
        let needs_link = |block: usize| {
            indexes(&f.blocks[block].insts).any(|inst| f.insts[inst].traits.contains(Traits::NEEDS_LINK))
        };
        let links_at_entry =
            is_complete[0] || (0..f.blocks.len()).any(|block| !is_complete[block] && needs_link(block));
        let scratch = homes + allocation.scratch as i32;
        Frame { saved, homes, scratch, slots: offsets, size, is_complete, links_at_entry }
    }

    /// From the frame pointer.
    pub fn offset(&self, location: Location) -> Option<i32> {
        match location {
            Location::Home(offset) => Some(self.homes + offset as i32),
            Location::Scratch => Some(self.scratch),
            Location::Register(_) | Location::Constant(_) => None,
        }
    }
}

/// The small ones come first, so that more of them are within a short displacement.
fn place_slots(slots: &[SlotData], uses: &[SlotUse], depth: &mut u32) -> Vec<Option<i32>> {
    let mut order = Vec::new();
    for (index, (slot, &used)) in slots.iter().zip(uses).enumerate() {
        match used {
            SlotUse::Final(block) if !slot.observed => order.push((Some(block), slot.size, index)),
            SlotUse::Unused if !slot.observed => {}
            _ => order.push((None, slot.size, index)),
        }
    }
    order.sort_unstable();
    let mut offsets = vec![None; slots.len()];
    let mut shared_from = *depth;
    for group in order.chunk_by(|a, b| a.0 == b.0) {
        let mut end = shared_from;
        for &(_, size, index) in group {
            end = (end + size.max(1)).next_multiple_of(slots[index].align.clamp(8, 16));
            offsets[index] = Some(-(end as i32));
        }
        *depth = end.max(*depth);
        if group[0].0.is_none() {
            shared_from = end;
        }
    }
    offsets
}

/// By block: it needs the whole prologue, or follows one that does.
fn needs_prologue(f: &Function, allocation: &Allocation) -> Vec<bool> {
    let is_in_frame = |location: Location| match location {
        Location::Register(register) => allocation.preserved.contains(register),
        Location::Home(_) | Location::Scratch => true,
        Location::Constant(value) => matches!(f.data(value).constant, Some(Constant::SlotAddress(_))),
    };
    let touch_frame = |moves: &[Move]| moves.iter().any(|each| is_in_frame(each.from) || is_in_frame(each.to));
    let inst_needs = |inst: usize| {
        f.insts[inst].traits.intersects(Traits::NEEDS_FRAME | Traits::CALLS)
            || touch_frame(allocation.before(inst))
            || allocation.locations[indexes(&f.insts[inst].operands)].iter().any(|&location| is_in_frame(location))
    };
    let (mut needs, mut pending) = (vec![false; f.blocks.len()], Vec::new());
    for (block, data) in f.blocks.iter().enumerate() {
        if !needs[block] && (data.pad.is_some() || indexes(&data.insts).any(inst_needs)) {
            pending.push(block);
        }
        // A prologue on an edge comes before the edge's moves.
        let moving = indexes(&data.edges).filter(|&edge| touch_frame(allocation.along(edge)));
        pending.extend(moving.map(|edge| f.edges[edge].target as usize));
        while let Some(next) = pending.pop() {
            if !std::mem::replace(&mut needs[next], true) {
                pending.extend(f.successors(next));
            }
        }
    }
    needs
}

fn pays_to_put_off(f: &Function, needs: &[bool]) -> bool {
    let spared = || (0..f.blocks.len()).filter(|&block| !needs[block]);
    let prologues = spared().flat_map(|block| f.successors(block)).filter(|&target| needs[target]).count();
    prologues <= MOST_PROLOGUES && spared().any(|block| f.blocks[block].edges.is_empty() && !f.blocks[block].cold)
}
