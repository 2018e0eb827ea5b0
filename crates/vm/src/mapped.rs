//! Position-independent code that runs from a mapped file, and copies of it.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::sync::atomic::AtomicUsize;

use claret_sys::memory::LARGEST_PAGE_SIZE as PAGE;
use claret_types::{Lifetime, Method};
use parking_lot::RwLock;

use crate::Caller;
use crate::code::Part;
use crate::{CompiledCode, Fault, Thread, Throws, lifetimes, runtime};

/// Knows what is in a [`Region`].
pub trait MappedCode: Sync {
    fn code_at(&'static self, address: usize) -> Option<&'static CompiledCode>;

    /// The reference map of that code, and the address that its offsets count from.
    fn reference_map(&'static self, address: usize) -> Option<(&'static [u8], usize)>;

    /// A call has gone to [`crate::mapped_entry`] with the address of this word. Returns where it is to go on.
    fn reached(&'static self, cx: &Thread, word: usize) -> Throws<usize>;
    /// Sends the calls that have been bound to the code at an address to its method's entry.
    fn unbind(&'static self, address: usize, entry: usize);
}

/// Code, and the private words after it. It lies among the compiled code, so that each can reach the other.
#[derive(Clone, Copy)]
pub struct Region {
    pub address: usize,
    pub words: &'static [AtomicUsize],
}

/// In order of address.
static REGIONS: RwLock<Vec<(Region, &'static dyn MappedCode)>> = RwLock::new(Vec::new());

impl Region {
    /// Maps a part of a file that starts at a page, and zeroed words at `data`, which is in whole pages from there.
    pub fn map(file: &File, code: Range<usize>, data: usize, words: usize) -> io::Result<Region> {
        assert!(code.len() <= data && data.is_multiple_of(PAGE));
        let (space, size) = (&runtime().code, (data + 8 * words).next_multiple_of(PAGE));
        let address = space.take_for_good(Part::Code, size + PAGE)?.next_multiple_of(PAGE);
        // SAFETY: the pages have just been taken, and are never given back. The words are zeroed.
        unsafe {
            claret_sys::code_memory::map_code(file, code, address..address + size)?;
            Ok(Region { address, words: std::slice::from_raw_parts((address + data) as *const AtomicUsize, words) })
        }
    }

    /// Must precede any call of its code.
    pub fn publish(self, owner: &'static dyn MappedCode) {
        let mut regions = REGIONS.write();
        let index = regions.partition_point(|(other, _)| other.address < self.address);
        regions.insert(index, (self, owner));
    }
}

fn region_at(address: usize) -> Option<(Region, &'static dyn MappedCode)> {
    let regions = REGIONS.read();
    let (region, owner) = regions[regions.partition_point(|(region, _)| region.address <= address).checked_sub(1)?];
    (address < region.words.as_ptr_range().end as usize).then_some((region, owner))
}

pub fn is_mapped(address: usize) -> bool {
    region_at(address).is_some()
}

pub(crate) fn code_at(address: usize) -> Option<&'static CompiledCode> {
    region_at(address)?.1.code_at(address)
}

pub(crate) fn unbind(address: usize, entry: usize) {
    if let Some((_, owner)) = region_at(address) {
        owner.unbind(address, entry);
    }
}

pub(crate) fn reference_map(address: usize) -> Option<(&'static [u8], usize)> {
    region_at(address)?.1.reference_map(address)
}

/// Knows a copy of such code, which belongs to one lifetime, or one instantiation of such code that is shared.
pub trait CopiedCode: Send + Sync {
    /// A call has gone to [`crate::mapped_entry`] with the address of the first word. Returns where it is to go on.
    fn reached(&self, cx: &Thread, words: &'static [AtomicUsize; 2]) -> Throws<usize>;
}

#[repr(C)]
struct CopiedWords {
    words: [AtomicUsize; 2],
    owner: &'static dyn CopiedCode,
}

const _: () = assert!(size_of::<CopiedWords>() == claret_abi::dictionary::ENTRIES_OFFSET as usize);

/// Two zeroed words within the reach of all code, and the `entries` that follow them if they begin a dictionary. They
/// last as long as the lifetime.
pub fn words_for_copy(
    lifetime: Lifetime,
    owner: &'static dyn CopiedCode,
    entries: usize,
) -> Throws<(&'static [AtomicUsize; 2], &'static [AtomicUsize])> {
    let size = size_of::<CopiedWords>() + 8 * entries;
    let room = lifetimes::allocate(lifetime, Part::Data, size).map_err(|_| Fault::OutOfMemory)? as *mut CopiedWords;
    // SAFETY: the memory is unused, zeroed and aligned.
    unsafe {
        room.write(CopiedWords { words: Default::default(), owner });
        Ok((&(*room).words, std::slice::from_raw_parts(room.add(1).cast(), entries)))
    }
}

pub(crate) fn reached(cx: &Thread, word: usize) -> Throws<usize> {
    if runtime().code.memory.data.contains(&word) {
        // SAFETY: a region's words are not in that part, so `words_for_copy` gave these.
        let CopiedWords { words, owner } = unsafe { &*(word as *const CopiedWords) };
        return owner.reached(cx, words);
    }
    let (region, owner) = region_at(word).expect("only mapped code comes here");
    owner.reached(cx, (word - region.words.as_ptr() as usize) / 8)
}

impl Thread {
    /// The interpreted method, if any, that made the call which has entered the runtime.
    pub fn interpreted_caller(&self) -> Option<Method> {
        let link = crate::stack::link_at(self.context.exit_frame.get())?;
        if link.pc != crate::arch::entry_return_address() {
            return None;
        }
        // SAFETY: that return address belongs to `call_managed`.
        match unsafe { crate::arch::EntryFrame::of(link.fp) }.caller {
            Caller::Interpreted { method, .. } => Some(method),
            _ => None,
        }
    }
}
