//! What selection passes on for the reference map.

use claret_ir::{Ty, Value};
use claret_isa::Size;

use super::Selector;
use crate::frame::SlotUse;
use crate::inst::Inst;
use crate::machine::{Traits, Virtual};

impl Selector<'_> {
    /// It is a value of its own, so that the collector can follow one of the two and not the other.
    pub fn copy_of(&mut self, word: Value) -> Virtual {
        let (word, copy) = (self.value(word), self.new_integer());
        let (from, result) = (self.read_anywhere(word), self.write(copy));
        self.push(Inst::Copy { size: Size::Quad, result, from }, Traits::TIED);
        copy
    }

    /// Of an instruction that throws, and does not return. Without a handler here, nothing of the frame matters any more.
    pub fn throwing(&self) -> Traits {
        if self.protecting_block().is_some() { Traits::NEEDS_LINK | Traits::STOPS } else { Traits::NEEDS_LINK }
    }

    /// Once the instructions are in their order.
    pub fn note_references(&mut self) {
        let function = &mut self.out.function;
        // What has a value's bits is followed as that value is.
        for (value, inst) in self.virtuals.iter().zip(&self.f.insts) {
            let (&Some(mut value), Some(ty @ (Ty::Ref | Ty::Byref))) = (value, inst.ty) else { continue };
            while self.aliases[value.index()] != value {
                value = self.aliases[value.index()];
            }
            let data = &mut function.virtuals[value.index()];
            if data.constant.is_none() {
                data.tracked = Some(data.tracked.map_or(ty, |other| other.joined(ty)));
            }
        }
        let stops = (0..).zip(&function.insts).filter(|(_, inst)| inst.traits.contains(Traits::STOPS));
        function.begun = stops.map(|(index, _)| index).zip(self.begun_at_stops.iter().copied().rev()).collect();
        // What counts throughout can share its place with nothing.
        for slot in &self.slots.cleared {
            if let SlotUse::Final(_) = self.out.slot_uses[slot.index()] {
                self.out.slot_uses[slot.index()] = SlotUse::Used;
            }
        }
    }
}
