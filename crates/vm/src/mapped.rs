//! Position-independent code that runs from a mapped file.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::sync::atomic::AtomicUsize;

use parking_lot::RwLock;

use crate::code::Part;
use crate::stack::Activation;
use crate::{CompiledCode, Thread, Throws, runtime};

const PAGE: usize = 4096;

/// Knows what is in a [`Region`].
pub trait MappedCode: Sync {
    fn code_at(&self, address: usize) -> Option<&'static CompiledCode>;

    /// A call has gone to [`crate::mapped_entry`] with the address of this word. Returns where it is to go on.
    fn reached(&'static self, cx: &Thread, word: usize) -> Throws<usize>;
}

/// Code, and the private words after it. It lies among the compiled code, so that each can reach the other.
#[derive(Clone, Copy)]
pub struct Region {
    pub address: usize,
    pub words: &'static [AtomicUsize],
}

static REGIONS: RwLock<Vec<(Region, &'static dyn MappedCode)>> = RwLock::new(Vec::new());

impl Region {
    /// Maps a part of a file that starts at a page, and zeroed words at `data`, which is in whole pages from there.
    pub fn map(file: &File, code: Range<usize>, data: usize, words: usize) -> io::Result<Region> {
        assert!(code.len() <= data && data.is_multiple_of(PAGE));
        let (space, size) = (&runtime().code, (data + 8 * words).next_multiple_of(PAGE));
        let address = space.take_for_good(Part::Code, size + PAGE)?.next_multiple_of(PAGE);
        // SAFETY: the pages have just been taken, and are never given back. The words are zeroed.
        unsafe {
            claret_sys::code_memory::map_code(file, code, address, address + data..address + size)?;
            Ok(Region { address, words: std::slice::from_raw_parts((address + data) as *const AtomicUsize, words) })
        }
    }

    /// Must precede any call of its code.
    pub fn publish(self, owner: &'static dyn MappedCode) {
        REGIONS.write().push((self, owner));
    }
}

fn region_at(address: usize) -> Option<(Region, &'static dyn MappedCode)> {
    let holds = |region: &Region| (region.address..region.words.as_ptr_range().end as usize).contains(&address);
    REGIONS.read().iter().find(|(region, _)| holds(region)).copied()
}

pub fn is_mapped(address: usize) -> bool {
    region_at(address).is_some()
}

pub(crate) fn code_at(address: usize) -> Option<&'static CompiledCode> {
    region_at(address)?.1.code_at(address)
}

pub(crate) fn reached(cx: &Thread, word: usize) -> Throws<usize> {
    let (region, owner) = region_at(word).expect("only mapped code comes here");
    owner.reached(cx, (word - region.words.as_ptr() as usize) / 8)
}

impl Thread {
    /// Whether the call that has entered the runtime came from an interpreted frame.
    pub fn is_called_by_interpreter(&self) -> bool {
        let link = crate::stack::link_at(self.context.exit_frame.get());
        link.is_some_and(|link| link.pc == crate::arch::entry_return_address())
            && matches!(self.walk().next(), Some(Activation::Managed { .. }))
    }
}
