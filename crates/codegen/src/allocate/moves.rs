//! Ordering moves that are meant to happen at once.

use smallvec::{SmallVec, smallvec};

use super::{Location, Move};
use crate::machine::{RegisterFile, Registers};

/// Moves all of `together` to `ordered`. No two have one destination. `free` holds nothing that is needed afterwards.
pub fn order(together: &mut Vec<Move>, file: &RegisterFile, mut free: Registers, ordered: &mut Vec<Move>) {
    for each in together.iter() {
        for location in [each.from, each.to] {
            if let Location::Register(register) = location {
                free -= register;
            }
        }
    }
    together.retain(|each| each.from != each.to);
    if together.len() <= 1 {
        return ordered.append(together);
    }

    together.sort_unstable_by_key(|each| each.to);
    // For each move, the one that overwrites its source, and how many have yet to read its destination.
    let overwriter = |each: &Move| together.binary_search_by_key(&each.from, |other| other.to).ok();
    let overwriters: SmallVec<[Option<usize>; 16]> = together.iter().map(overwriter).collect();
    let mut readers: SmallVec<[u32; 16]> = smallvec![0; together.len()];
    for &index in overwriters.iter().flatten() {
        readers[index] += 1;
    }
    const DONE: u32 = u32::MAX;
    for first in 0..together.len() {
        let mut next = Some(first);
        while let Some(index) = next.filter(|&index| readers[index] == 0) {
            ordered.push(together[index]);
            readers[index] = DONE;
            next = overwriters[index];
            if let Some(waiting) = next {
                readers[waiting] -= 1;
            }
        }
    }

    // Only cycles are left.
    for first in 0..together.len() {
        if readers[first] == DONE {
            continue;
        }
        let last = together[first];
        let aside = file.cheapest(last.class, free).map_or(Location::Scratch, Location::Register);
        ordered.push(Move { to: aside, ..last });
        let mut next = overwriters[first];
        while let Some(index) = next.filter(|&index| index != first) {
            ordered.push(together[index]);
            readers[index] = DONE;
            next = overwriters[index];
        }
        ordered.push(Move { from: aside, ..last });
    }
    together.clear();
}
