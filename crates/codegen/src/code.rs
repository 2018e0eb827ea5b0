//! Machine code, and what the runtime needs to link it and to walk its frames.

use claret_ir::{Helper, Site, Symbol};

#[derive(Clone, Debug)]
pub struct Code {
    /// Position-independent apart from the relocations. Must be placed at a multiple of 16, and runs best at one of 64.
    pub bytes: Vec<u8>,
    pub relocations: Vec<Relocation>,
    /// By ascending offset.
    pub sites: Vec<CodeSite>,
    /// By slot, from the frame pointer. `None` for a slot that is neither used nor observed.
    pub slot_offsets: Vec<Option<i32>>,
    /// Its [reference map](claret_abi::reference_map).
    pub references: Box<[u8]>,
    /// It has an instruction that [`claret_isa::Processor::COMMON`] lacks.
    pub uses_uncommon_sets: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Relocation {
    /// Of the operand on x86-64, and of the first instruction on arm64.
    pub offset: u32,
    pub kind: RelocationKind,
    pub target: Target,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RelocationKind {
    /// What puts the target's address in a register.
    Address,
    /// A call or a jump.
    Call,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Target {
    Symbol(Symbol),
    Helper(Helper),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CodeSite {
    /// A call's return address, or one more than the first byte of an instruction that may fault on null.
    pub offset: u32,
    pub site: Site,
    pub landing: Option<Landing>,
}

/// Where an exception continues. Only the frame, stack and thread registers need to be set.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Landing {
    pub offset: u32,
    /// The stack pointer there is the frame pointer less this.
    pub frame_size: u32,
}
