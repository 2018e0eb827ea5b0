//! Register allocation, for any processor.
//!
//! One pass goes through the blocks in their final order and keeps track of what each register holds. When it needs one,
//! it evicts the value that is wanted last. A join starts from what its likeliest predecessor left, a loop from what it
//! uses most, and the other edges get moves that make them agree. Cold blocks come last, so they pay for their own needs
//! and never disturb the hot ones.
//!
//! SSA values never change, so a value that has been stored in its *home* in the frame stays stored, and a store may be
//! made anywhere between the definition and the eviction. Each value is stored at its evictions or else once at its
//! definition, whichever runs less often.
//!
//! The cost is linear in the instructions, but for some binary searches and a word for each 64 values that pass a block.

mod check;
mod edges;
mod entries;
mod homes;
mod lists;
mod liveness;
mod moves;
mod roots;
mod scan;
mod sets;
mod wishes;

use std::ops::Range;

pub use check::check;

use crate::machine::{Class, Function, Register, RegisterFile, Registers, Virtual, indexes};
use liveness::Liveness;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Location {
    Register(Register),
    /// An offset in the spill area. Until the homes have been laid out, it is the number of the value instead.
    Home(u32),
    /// A part of the frame that breaks a cycle of moves when no register is free.
    Scratch,
    /// Only as a move's source.
    Constant(Virtual),
}

#[derive(Clone, Copy, Debug)]
pub struct Move {
    pub from: Location,
    pub to: Location,
    pub class: Class,
    pub size: u8,
}

impl Move {
    fn of(f: &Function, value: Virtual, from: Location, to: Location) -> Move {
        let data = f.data(value);
        Move { from, to, class: data.class, size: data.size }
    }
}

pub struct Allocation {
    /// By operand.
    pub locations: Vec<Location>,
    moves: Vec<Move>,
    /// By instruction, where the moves before it end. They begin where those of the one before end.
    inst_moves: Vec<u32>,
    edge_moves: Vec<Range<u32>>,
    /// For each instruction that saves registers, in order: those whose values outlive it, without its results.
    survivors: Vec<(u32, Registers)>,
    /// Where the references and byrefs are at the instructions that stop.
    pub flips: Vec<roots::Flip>,
    /// The preserved registers that the code changes.
    pub preserved: Registers,
    pub spill_size: u32,
    /// Where [`Location::Scratch`] is in the spill area, if a move has it.
    pub scratch: u32,
}

impl Allocation {
    pub fn before(&self, inst: usize) -> &[Move] {
        let start = if inst == 0 { 0 } else { self.inst_moves[inst - 1] };
        &self.moves[start as usize..self.inst_moves[inst] as usize]
    }

    pub fn along(&self, edge: usize) -> &[Move] {
        &self.moves[indexes(&self.edge_moves[edge])]
    }

    pub fn survivors(&self, inst: usize) -> Registers {
        self.survivors[self.survivors.partition_point(|&(other, _)| (other as usize) < inst)].1
    }
}

pub fn allocate(f: &Function, file: &RegisterFile) -> Allocation {
    let liveness = Liveness::new(f);
    let wishes = wishes::Wishes::new(f, &liveness);
    let mut scanned = scan::scan(f, file, &liveness, &wishes);
    let transfers = edges::transfers(f, &liveness, &mut scanned);
    let homes = homes::Homes::new(f, &liveness, &scanned);

    // A value that is stored at its definition needs none of its other stores.
    let settle = |each: &Move| {
        let is_early_store = matches!(each.to, Location::Home(value) if homes.is_stored_early(Virtual(value)))
            && matches!(each.from, Location::Register(_));
        (!is_early_store).then(|| homes.settle(each))
    };
    let mut moves = Vec::with_capacity(scanned.moves.len() + transfers.moves.len());
    let mut inst_moves = Vec::with_capacity(f.insts.len());
    let (mut early, mut start) = (homes.early_stores().iter().peekable(), 0);
    for (inst, &end) in scanned.inst_moves.iter().enumerate() {
        while let Some((_, store)) = early.next_if(|&&(before, _)| before as usize == inst) {
            moves.push(homes.settle(store));
        }
        moves.extend(scanned.moves[start..end as usize].iter().filter_map(settle));
        inst_moves.push(moves.len() as u32);
        start = end as usize;
    }

    let mut edge_moves = Vec::with_capacity(f.edges.len());
    let mut together = Vec::new();
    for transfer in &transfers.by_edge {
        let start = moves.len() as u32;
        together.extend(transfers.moves[indexes(&transfer.stores)].iter().filter_map(settle));
        together.extend(transfers.moves[indexes(&transfer.others)].iter().map(|each| homes.settle(each)));
        moves::order(&mut together, file, file.volatile() - transfer.busy, &mut moves);
        edge_moves.push(start..moves.len() as u32);
    }

    let flips = roots::flips(f, &scanned, &homes);
    let mut locations = scanned.locations;
    for location in &mut locations {
        *location = homes.locate(*location);
    }
    let scratch_size = moves.iter().filter(|each| each.to == Location::Scratch).map(|each| each.size).max();
    let scratch = homes.size().next_multiple_of(scratch_size.map_or(8, |size| size.min(16).into()));
    Allocation {
        locations,
        moves,
        inst_moves,
        edge_moves,
        survivors: scanned.survivors,
        flips,
        preserved: scanned.used & file.preserved,
        spill_size: scratch + u32::from(scratch_size.unwrap_or(0)),
        scratch,
    }
}
