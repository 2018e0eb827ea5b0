//! Where a tail call leaves the arguments that are too large for registers.
//!
//! Such an argument is passed by its address, and must outlast the frame that the call replaces. All the methods in a
//! chain of tail calls return to one frame, so they share one room, which is filed under that frame's address. No code
//! runs when the chain ends: a room is known to be free once its frame is deeper than one that asks for a room.

use std::ops::Range;

use crate::Thread;
use crate::arch::{self, EntryFrame};
use crate::stack::link_at;

struct Room {
    /// The frame that the chain returns to.
    caller: usize,
    memory: Vec<u128>,
}

/// The outermost is first.
#[derive(Default)]
pub(crate) struct TailRooms(Vec<Room>);

impl TailRooms {
    /// Those that may be in use by a thread whose stack pointer is `sp`.
    pub(crate) fn in_use(&self, sp: usize) -> Vec<Range<usize>> {
        let range = |room: &Room| room.memory.as_ptr() as usize..room.memory.as_ptr_range().end as usize;
        self.0.iter().take_while(|room| room.caller >= sp).map(range).collect()
    }
}

impl Thread {
    /// The frame pointer of whatever called the managed frame that is calling the runtime.
    fn callers_frame(&self) -> Option<usize> {
        let link = link_at(self.context.exit_frame.get())?;
        let is_interpreted = link.pc == arch::entry_return_address();
        // SAFETY: that return address belongs to `call_managed`.
        let own = if is_interpreted { unsafe { EntryFrame::of(link.fp) }.previous_exit } else { link.fp };
        Some(link_at(own)?.fp)
    }

    /// Memory for the next callee of the calling frame's chain. What the frame itself was given there is gone.
    pub(crate) fn tail_room(&self, size: usize) -> usize {
        let caller = self.callers_frame().expect("managed code is always entered from Rust");
        let rooms = &mut self.tail_rooms.borrow_mut().0;
        let mut memory = Vec::new();
        while let Some(free) = rooms.pop_if(|room| room.caller <= caller) {
            memory = free.memory;
        }
        memory.clear();
        memory.resize(size.div_ceil(size_of::<u128>()), 0);
        let address = memory.as_mut_ptr() as usize;
        rooms.push(Room { caller, memory });
        address
    }
}
