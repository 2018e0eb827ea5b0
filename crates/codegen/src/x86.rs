//! The back end for x86-64.
#![expect(
    clippy::unusual_byte_groupings,
    clippy::mistyped_literal_suffixes,
    reason = "an opcode is grouped as its prefix, its escape and its byte"
)]

mod assembler;
mod emit;
mod encode;
mod inst;
mod opcodes;
mod registers;
mod select;

use claret_ir::{Cfg, Function};
use claret_isa::Processor;

use crate::allocate::{allocate, check};
use crate::frame::Frame;
use crate::layout::Layout;
use crate::{Code, Error};

pub fn compile(f: &Function, processor: Processor) -> Result<Code, Error> {
    let cfg = Cfg::new(f);
    let selected = select::select(f, &cfg, Layout::new(f, &cfg), processor);
    let allocation = allocate(&selected.function, &registers::FILE);
    if cfg!(debug_assertions) {
        check(&selected.function, &registers::FILE, &allocation).map_err(Error::Allocation)?;
    }
    // The stack check of a prologue keeps only the lower halves of wide vectors.
    let may_put_off = selected.widest <= claret_isa::Size::Xmm;
    let frame = Frame::new(&selected.function, &allocation, &f.slots, &selected.slot_uses, may_put_off);
    Ok(emit::emit(&selected, &allocation, frame, processor))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::allocate::Location;

    #[test]
    fn the_checker_refuses_each_use_that_is_moved_to_a_register_without_its_value() {
        let text = "function -> i64\nb0(a: i64, b: i64):\nx: i64 = mul a, b\ncall @f(x)\ny: i64 = sub a, x\nreturn y";
        let (f, _) = claret_ir::parse(text).unwrap();
        let cfg = Cfg::new(&f);
        let function = select::select(&f, &cfg, Layout::new(&f, &cfg), Processor::current()).function;
        assert_eq!(check(&function, &registers::FILE, &allocate(&function, &registers::FILE)), Ok(()));
        for (index, _) in function.operands.iter().enumerate().filter(|(_, operand)| operand.role.is_use()) {
            let mut allocation = allocate(&function, &registers::FILE);
            allocation.locations[index] = Location::Register(registers::R10);
            assert!(check(&function, &registers::FILE, &allocation).is_err(), "operand {index}");
        }
    }
}
