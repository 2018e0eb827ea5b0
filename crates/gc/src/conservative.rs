//! Turning words that may be pointers into objects.
//!
//! A word is believed only if it points into an old object or into one allocated since the last collection.
//! Either kind may be unreachable, but everything that it refers to is still intact: the cards of old objects
//! are traced whether or not they are alive. Anything else is reclaimed memory, which is never read.

use std::ops::Range;

use crate::block::Kind;
use crate::object::{Object, WORD};
use crate::space::Space;

#[derive(Default)]
pub struct Candidates {
    /// Each word less one, which credits a pointer just past an object's end to that object.
    addresses: Vec<usize>,
    /// The words that point between the bounds of kept memory.
    pub outside: Vec<usize>,
}

impl Candidates {
    /// # Safety
    /// `range` must be readable.
    pub unsafe fn scan(&mut self, space: &Space, kept: &Range<usize>, range: Range<usize>) {
        for slot in (range.start.next_multiple_of(WORD)..range.end & !(WORD - 1)).step_by(WORD) {
            // SAFETY: the word is in the range. A thread in native code may be changing it, but not to a
            // reference that it does not also hold elsewhere.
            let address = unsafe { (slot as *const usize).read_volatile() }.wrapping_sub(1);
            if space.contains(address) {
                self.addresses.push(address);
            } else if kept.contains(&address.wrapping_add(1)) {
                self.outside.push(address + 1);
            }
        }
    }

    /// Must run before any mark bit changes. Each young run is walked at most once.
    pub fn resolve(&mut self, space: &Space, wants_old: bool) -> Vec<Object> {
        self.addresses.sort_unstable();
        self.addresses.dedup();
        let mut found = Vec::new();
        let head = |address| space.head_index(space.block_index(address));
        for addresses in self.addresses.chunk_by(|&a, &b| head(a) == head(b)) {
            let index = head(addresses[0]);
            if space.blocks()[index].kind() != Kind::Small {
                found.extend(space.large_object(index).filter(|object| addresses[0] < object.end()));
                continue;
            }
            let mut young = space.young_objects(index).peekable();
            for &address in addresses {
                while young.next_if(|object| object.end() <= address).is_some() {}
                match young.peek() {
                    Some(&object) if object.start() <= address => found.push(object),
                    _ if wants_old => found.extend(space.marked_covering(address)),
                    _ => {}
                }
            }
        }
        found.dedup();
        found
    }
}
