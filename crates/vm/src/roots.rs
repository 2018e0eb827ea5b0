//! Finding the references on a stopped thread's stack.
//!
//! A compiled frame is read only through its reference map. Whatever lies between such frames belongs to Rust, to C or
//! to a hand-written routine, and is scanned conservatively, with the arguments that were passed to it on the stack.
//!
//! Rust's frames have gaps, which keep whatever earlier calls left there. So the natives in which threads are commonly
//! found, those that allocate, collect or wait, say that they are *bare*: they hold no object, and are not scanned.

use std::collections::hash_map::Entry;
use std::sync::atomic::Ordering::Relaxed;

use claret_abi::PRESERVED_REGISTERS;
use claret_abi::reference_map::{self, Holder, LINK_SIZE, Pointer, Stop};
use claret_gc::StackRoot;
use rustc_hash::FxHashMap;

use crate::arch::{self, EntryFrame, Link};
use crate::stack::link_at;
use crate::{Caller, Thread, code};

/// What has been read from the maps, by return address. Recursions and idle threads stop at the same few places.
pub(crate) type Stops = FxHashMap<usize, Option<Stop>>;

struct Scan<'a> {
    visit: &'a mut dyn FnMut(StackRoot),
    /// Everything below this has been dealt with.
    done: usize,
    /// Where the next frame's preserved registers were saved. Any other is somewhere that is scanned conservatively.
    registers: [Option<usize>; PRESERVED_REGISTERS.len()],
    /// The frame of the poll that the next frame has called, which has its other registers too.
    poll: Option<usize>,
}

impl Thread {
    /// Runs `work` without the frames of the native that managed code has called being scanned.
    ///
    /// # Safety
    /// No Rust code of that call may use afterwards an object that it had before, or hold one in `work` while it is
    /// stopped.
    pub unsafe fn bare<R>(&self, work: impl FnOnce() -> R) -> R {
        self.is_bare.set(true);
        let result = work();
        self.is_bare.set(false);
        result
    }

    /// Runs a native that is bare whenever it is [parked](Thread::parked).
    ///
    /// # Safety
    /// `native` must be the whole of it, and hold no object then.
    pub unsafe fn bare_while_parked<R>(&self, native: impl FnOnce() -> R) -> R {
        let outer = self.bare_native.replace(self.context.exit_frame.get());
        let result = native();
        self.bare_native.set(outer);
        result
    }

    /// [`Thread::blocking`], for a wait that may be long.
    pub fn parked<R>(&self, wait: impl FnOnce() -> R) -> R {
        let is_bare = self.bare_native.get() != 0 && self.bare_native.get() == self.context.exit_frame.get();
        // SAFETY: promised to `bare_while_parked`.
        if is_bare { unsafe { self.bare(|| self.blocking(wait)) } } else { self.blocking(wait) }
    }

    /// The thread must be stopped.
    pub(crate) fn stack_roots(&self, stops: &mut Stops, visit: &mut dyn FnMut(StackRoot)) {
        let sp = self.context.stopped_sp.load(Relaxed);
        visit(StackRoot::Conservative(self.side_stack.borrow().range().start..self.context.side_stack_top.get()));
        self.tail_rooms.borrow().in_use(sp).into_iter().map(StackRoot::Conservative).for_each(&mut *visit);

        let mut scan = Scan { visit, done: sp, registers: Default::default(), poll: None };
        let mut address = self.lasting_exit_frame();
        if self.is_bare.get() {
            scan.native(sp, address);
        } else if self.is_at_poll.get() {
            scan.skip(sp, address);
            scan.registers = PRESERVED_REGISTERS.map(|number| Some(arch::saved_at_poll(address, number)));
            scan.poll = Some(address);
        }
        while let Some(link) = link_at(address) {
            if link.pc == arch::entry_return_address() {
                address = scan.entry(link.fp);
                continue;
            }
            let stop = match stops.entry(link.pc) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(unknown) => {
                    let Some((map, start)) = code::reference_map(link.pc - 1) else { break };
                    unknown.insert(reference_map::find(map, (link.pc - start) as u32))
                }
            };
            scan.compiled(address, link, stop.as_ref());
            address = link.fp;
        }
        scan.skip(self.roots_end.get(), self.stack.end);
    }
}

impl Scan<'_> {
    /// Scans up to `start` conservatively, and leaves out what lies from there to `end`.
    fn skip(&mut self, start: usize, end: usize) {
        if self.done < start {
            (self.visit)(StackRoot::Conservative(self.done..start));
        }
        self.done = end;
    }

    /// Passes a call from Rust. Returns the exit frame that came before it.
    fn entry(&mut self, fp: usize) -> usize {
        // SAFETY: the return address that came with it belongs to `call_managed`.
        let record = unsafe { EntryFrame::of(fp) };
        self.registers = Default::default();
        // An interpreted method's values are on the side stack, so all that its Rust frames have is stale.
        if matches!(record.caller, Caller::Interpreted { .. } | Caller::Replaced) {
            self.native(fp - EntryFrame::OFFSET, record.previous_exit);
        }
        record.previous_exit
    }

    /// Leaves out Rust's frames from `start` up to the routine by which managed code entered them.
    fn native(&mut self, start: usize, entry: usize) {
        self.skip(start, entry - arch::KEPT_AT_ENTRY);
        self.skip(entry - 8 * PRESERVED_REGISTERS.len(), entry);
        self.registers = std::array::from_fn(|index| Some(entry - 8 * (index + 1)));
    }

    /// The frame that the link at an address leads to.
    fn compiled(&mut self, address: usize, link: Link, stop: Option<&Stop>) {
        let (fp, link_size) = (link.fp, LINK_SIZE as usize);
        // Its return address keeps collectible code alive.
        (self.visit)(StackRoot::Exact(address + 8, Pointer::Byref));
        let poll = self.poll.take();
        if let Some(frame) = poll.filter(|_| !stop.is_some_and(|stop| stop.names_scratch)) {
            // A prologue's arguments are in no map.
            for number in (0..arch::SAVED_AT_POLL).filter(|number| !PRESERVED_REGISTERS.contains(number)) {
                (self.visit)(StackRoot::Exact(arch::saved_at_poll(frame, number), Pointer::Byref));
            }
        }
        let Some(stop) = stop else {
            // It is throwing. The frame that catches has saved every register that anything further up still needs.
            self.skip(address, fp + link_size);
            self.registers = Default::default();
            return;
        };
        let bottom = fp - stop.depth as usize;
        // Only a call of C leaves its link within the frame: in a transition record, before the preserved registers.
        if address >= bottom {
            self.registers = std::array::from_fn(|index| Some(address + link_size + 8 * index));
        }
        self.skip(bottom, fp + link_size + stop.arguments as usize);

        for root in &stop.roots {
            let place = match root.holder {
                Holder::Frame(offset) => Some(fp.wrapping_add_signed(offset as isize)),
                Holder::Register(number) => match PRESERVED_REGISTERS.iter().position(|&other| other == number) {
                    Some(index) => self.registers[index],
                    None => poll.map(|frame| arch::saved_at_poll(frame, number)),
                },
            };
            if let Some(place) = place {
                (self.visit)(StackRoot::Exact(place, root.pointer));
            }
        }
        let mut place = fp;
        for (saved_at, number) in self.registers.iter_mut().zip(PRESERVED_REGISTERS) {
            if stop.saved & 1 << number != 0 {
                place -= 8;
                *saved_at = Some(place);
            }
        }
    }
}
