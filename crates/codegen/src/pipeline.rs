//! The steps of the back end, in order.

use claret_ir::{Cfg, Function};
use claret_isa::Processor;

use crate::allocate::{allocate, check};
use crate::frame::Frame;
use crate::layout::Layout;
use crate::references::Mapper;
use crate::slots::Slots;
use crate::target::registers;
use crate::{Code, Error, emit, select};

pub fn compile(f: &Function, processor: Processor) -> Result<Code, Error> {
    let cfg = Cfg::new(f);
    let slots = Slots::new(f, &cfg);
    let selected = select::select(f, &cfg, Layout::new(f, &cfg), &slots, processor);
    let allocation = allocate(&selected.function, &registers::FILE);
    if cfg!(debug_assertions) {
        check(&selected.function, &registers::FILE, &allocation).map_err(Error::Allocation)?;
    }
    // The stack check of a prologue keeps only the lower halves of wide vectors.
    let may_put_off = selected.widest <= claret_isa::Size::V128;
    let frame = Frame::new(&selected.function, &allocation, &f.slots, &selected.slot_uses, may_put_off);
    let (function, file, allocation, slots) = (&selected.function, &registers::FILE, &allocation, &slots);
    let mapper = Mapper { f: function, file, allocation, frame: &frame, slots, slot_data: &f.slots };
    Ok(emit::emit(&selected, &mapper, processor))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::allocate::Location;

    fn checked(text: &str) -> crate::machine::Function {
        let (f, _) = claret_ir::parse(text).unwrap();
        let cfg = Cfg::new(&f);
        let (layout, slots) = (Layout::new(&f, &cfg), Slots::new(&f, &cfg));
        let function = select::select(&f, &cfg, layout, &slots, Processor::current()).function;
        assert_eq!(check(&function, &registers::FILE, &allocate(&function, &registers::FILE)), Ok(()));
        function
    }

    #[test]
    fn the_checker_refuses_a_map_that_lacks_a_live_reference_or_has_a_number() {
        let function = checked("b0(a: ref, b: i64):\ncall @f()\ncall @g(a, b)\nreturn");
        let mut allocation = allocate(&function, &registers::FILE);
        let mut flips = std::mem::take(&mut allocation.flips);
        assert!(check(&function, &registers::FILE, &allocation).unwrap_err().contains("is not in"));
        for flip in &mut flips {
            flip.location = Location::Register(registers::FILE.preserved.iter().nth(2).unwrap());
        }
        allocation.flips = flips;
        assert!(check(&function, &registers::FILE, &allocation).unwrap_err().contains("is reported"));
    }

    #[test]
    fn the_checker_refuses_each_use_that_is_moved_to_a_register_without_its_value() {
        let text = "function -> i64\nb0(a: i64, b: i64):\nx: i64 = mul a, b\ncall @f(x)\ny: i64 = sub a, x\nreturn y";
        let function = checked(text);
        for (index, _) in function.operands.iter().enumerate().filter(|(_, operand)| operand.role.is_use()) {
            let mut allocation = allocate(&function, &registers::FILE);
            allocation.locations[index] = Location::Register(crate::machine::Register(10));
            assert!(check(&function, &registers::FILE, &allocation).is_err(), "operand {index}");
        }
    }
}
