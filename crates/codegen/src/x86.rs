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

use crate::allocate::{allocate, check};
use crate::frame::Frame;
use crate::layout::Layout;
use crate::{Code, Error, Processor};

pub fn compile(f: &Function, processor: Processor) -> Result<Code, Error> {
    let cfg = Cfg::new(f);
    let selected = select::select(f, &cfg, Layout::new(f, &cfg), processor);
    let allocation = allocate(&selected.function, &registers::FILE);
    if cfg!(debug_assertions) {
        check(&selected.function, &registers::FILE, &allocation).map_err(Error::Allocation)?;
    }
    // The stack check of a prologue keeps only the lower halves of wide vectors.
    let may_put_off = selected.widest <= encode::Size::Xmm;
    let frame = Frame::new(&selected.function, &allocation, &f.slots, &selected.slot_uses, may_put_off);
    Ok(emit::emit(&selected, &allocation, frame, processor))
}
