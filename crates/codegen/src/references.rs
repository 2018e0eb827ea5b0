//! Writes a function's [reference map](claret_abi::reference_map), for any processor.

use claret_abi::reference_map::{Extent, Holder, Pointer, Root, Writer};
use claret_ir::{Slot, SlotData, Ty};

use crate::allocate::{Allocation, Location};
use crate::frame::Frame;
use crate::machine::{Function, Register, RegisterFile, Registers};
use crate::slots::{Begun, Slots};

/// A place in the code where the collector may find the frame.
#[derive(Clone, Copy)]
pub struct Stop {
    /// `None` for the stack check of a prologue.
    pub inst: Option<u32>,
    pub offset: u32,
    pub spilled: Spilled,
}

/// What a slow path has added to the frame.
#[derive(Clone, Copy, Default)]
pub struct Spilled {
    /// They come first, from the top down.
    pub integers: Registers,
    pub size: u32,
    /// The other registers stay as they are, and the helper saves them where the collector finds them.
    pub leaves_scratch: bool,
}

pub struct Mapper<'a> {
    pub f: &'a Function,
    pub file: &'a RegisterFile,
    pub allocation: &'a Allocation,
    pub frame: &'a Frame,
    pub slots: &'a Slots,
    pub slot_data: &'a [SlotData],
}

fn root(holder: Holder, ty: Ty) -> Root {
    Root { holder, pointer: if ty == Ty::Ref { Pointer::Reference } else { Pointer::Byref } }
}

impl Mapper<'_> {
    pub fn map(&self, mut stops: Vec<Stop>) -> Box<[u8]> {
        if stops.is_empty() {
            return [].into();
        }
        stops.sort_by_key(|stop| stop.inst);
        let mut writer = Writer::new(self.frame.saved.0 as u32, self.f.stack_size);
        let (mut flips, mut states) = (self.allocation.flips.iter().peekable(), self.f.begun.iter().peekable());
        let (mut block, mut begun, mut was_complete) = (0, Begun::default(), false);
        // By register, the bits of which tell whether it has a reference or a byref.
        let mut volatile = [[false; 2]; Register::COUNT];
        for stop in stops {
            let mut is_complete = true;
            if let Some(inst) = stop.inst {
                while let Some(flip) = flips.next_if(|flip| flip.inst <= inst) {
                    match flip.location {
                        Location::Register(register) if !self.file.preserved.contains(register) => {
                            volatile[register.index()][usize::from(flip.ty == Ty::Byref)] ^= true;
                        }
                        location => writer.flip(root(self.holder(location), flip.ty)),
                    }
                }
                while let Some(&(_, now)) = states.next_if(|state| state.0 <= inst) {
                    self.slots.between(begun, now, |slot| self.flip_slot(slot, &mut writer));
                    begun = now;
                }
                while self.f.blocks[block].insts.end <= inst {
                    block += 1;
                }
                is_complete = self.frame.is_complete[block];
            }
            if std::mem::replace(&mut was_complete, is_complete) != is_complete {
                for &slot in &self.slots.cleared {
                    self.flip_slot(slot, &mut writer);
                }
            }

            let size = if is_complete { self.frame.size } else { 0 };
            let mut passing = Vec::new();
            let mut add_held = |register: Register, holder: Holder| {
                let held = [Ty::Ref, Ty::Byref].into_iter().zip(volatile[register.index()]);
                passing.extend(held.filter(|held| held.1).map(|(ty, _)| root(holder, ty)));
            };
            for (position, register) in (1..).zip(stop.spilled.integers.iter()) {
                add_held(register, Holder::Frame(-((size + 8 * position) as i32)));
            }
            let names_scratch = stop.spilled.leaves_scratch;
            if names_scratch {
                for register in self.file.volatile().iter() {
                    add_held(register, Holder::Register(register.0));
                }
            }
            // They are loaded at the entry, so only a prologue that is there comes first.
            if stop.inst.is_none() && self.frame.is_complete[0] {
                passing.extend(self.f.tracked_arguments.iter().map(|&(offset, ty)| root(Holder::Frame(offset), ty)));
            }
            passing.iter().for_each(|&root| writer.flip(root));
            writer.stop(stop.offset, Extent { depth: size + stop.spilled.size, has_saved: is_complete, names_scratch });
            passing.iter().for_each(|&root| writer.flip(root));
        }
        writer.finish()
    }

    fn holder(&self, location: Location) -> Holder {
        match location {
            Location::Register(register) => Holder::Register(register.0),
            _ => Holder::Frame(self.frame.offset(location).expect("no constant is reported")),
        }
    }

    fn flip_slot(&self, slot: Slot, writer: &mut Writer) {
        let (Some(start), data) = (self.frame.slots[slot.index()], &self.slot_data[slot.index()]) else { return };
        for &(offset, ty) in &data.tracked {
            let holder = Holder::Frame(start + offset as i32);
            writer.flip(if data.pins { Root { holder, pointer: Pointer::Pinned } } else { root(holder, ty) });
        }
    }
}
