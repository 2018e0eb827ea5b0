//! Which registers and homes have references and byrefs at each stop.
//!
//! A value that is in a register and in its home is reported in both, so that a collector which moves its object can
//! change both. Only the changes are listed, and their cost is that of the homes' spans and of the registers at the stops.

use claret_ir::Ty;

use super::Location;
use super::homes::Homes;
use super::scan::Scanned;
use crate::machine::{Function, Virtual};

/// From the stop at an instruction on, the location has such a value if it had none, and has none if it had.
#[derive(Clone, Copy)]
pub struct Flip {
    pub inst: u32,
    pub location: Location,
    pub ty: Ty,
}

/// In the order of their instructions.
pub fn flips(f: &Function, scanned: &Scanned, homes: &Homes) -> Vec<Flip> {
    let mut flips = Vec::new();
    let mut add = |value: Virtual, location: Location, first: u32, end: u32| {
        if let Some(ty) = f.data(value).tracked {
            flips.extend([first, end].map(|inst| Flip { inst, location: homes.locate(location), ty }));
        }
    };
    // A home counts at an instruction that its value is live both before and after.
    for &(value, start, end) in homes.tracked_spans() {
        let (first, end) = (start.div_ceil(2), end / 2);
        if first < end {
            add(value, Location::Home(value.0), first, end);
        }
    }
    for &(inst, held) in &scanned.held_at_stops {
        add(held.value, Location::Register(held.register), inst, inst + 1);
        if scanned.spills[held.value.index()].has_home && !held.is_stored && !homes.is_stored_early(held.value) {
            add(held.value, Location::Home(held.value.0), inst, inst + 1);
        }
    }
    flips.sort_by_key(|flip| flip.inst);
    flips
}
