//! Code after instruction selection, as the parts that know no processor see it.
//!
//! It is still in SSA form. An instruction here is only its operands and its demands; what it does is in a list of the
//! processor's own, with the same numbering.

use std::ops::{BitAnd, BitOr, BitOrAssign, Range, Sub, SubAssign};

use claret_ir::{Slot, Symbol, Ty};

use crate::slots::Begun;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Register(pub u8);

impl Register {
    pub const COUNT: usize = 64;

    pub const fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Registers(pub u64);

impl Registers {
    pub const NONE: Registers = Registers(0);

    pub const fn of(list: &[Register]) -> Registers {
        let (mut bits, mut index) = (0, 0);
        while index < list.len() {
            bits |= 1 << list[index].0;
            index += 1;
        }
        Registers(bits)
    }

    pub const fn contains(self, register: Register) -> bool {
        self.0 >> register.0 & 1 == 1
    }

    pub const fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub const fn len(self) -> u32 {
        self.0.count_ones()
    }

    pub fn iter(self) -> impl Iterator<Item = Register> {
        let mut rest = self.0;
        std::iter::from_fn(move || {
            let lowest = (rest != 0).then(|| Register(rest.trailing_zeros() as u8))?;
            rest &= rest - 1;
            Some(lowest)
        })
    }
}

impl From<Register> for Registers {
    fn from(register: Register) -> Registers {
        Registers(1 << register.0)
    }
}

impl BitAnd for Registers {
    type Output = Registers;
    fn bitand(self, other: Registers) -> Registers {
        Registers(self.0 & other.0)
    }
}

impl<T: Into<Registers>> BitOr<T> for Registers {
    type Output = Registers;
    fn bitor(self, other: T) -> Registers {
        Registers(self.0 | other.into().0)
    }
}

impl<T: Into<Registers>> Sub<T> for Registers {
    type Output = Registers;
    fn sub(self, other: T) -> Registers {
        Registers(self.0 & !other.into().0)
    }
}

impl<T: Into<Registers>> BitOrAssign<T> for Registers {
    fn bitor_assign(&mut self, other: T) {
        *self = *self | other;
    }
}

impl<T: Into<Registers>> SubAssign<T> for Registers {
    fn sub_assign(&mut self, other: T) {
        *self = *self - other;
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Integer,
    /// Floats too.
    Vector,
}

/// The registers that a processor lets the allocator use.
pub struct RegisterFile {
    /// By class, the cheapest first.
    order: [&'static [Register]; 2],
    classes: [Registers; 2],
    /// A callee saves these, if it uses them.
    pub preserved: Registers,
}

impl RegisterFile {
    pub const fn new(integers: &'static [Register], vectors: &'static [Register], preserved: &[Register]) -> Self {
        let classes = [Registers::of(integers), Registers::of(vectors)];
        RegisterFile { order: [integers, vectors], classes, preserved: Registers::of(preserved) }
    }

    pub fn of_class(&self, class: Class) -> Registers {
        self.classes[class as usize]
    }

    /// Those that a call may change.
    pub const fn volatile(&self) -> Registers {
        Registers((self.classes[0].0 | self.classes[1].0) & !self.preserved.0)
    }

    pub fn cheapest(&self, class: Class, among: Registers) -> Option<Register> {
        if among.is_empty() {
            return None;
        }
        self.order[class as usize].iter().copied().find(|&register| among.contains(register))
    }
}

/// A value that has yet to be given a place.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Virtual(pub u32);

impl Virtual {
    pub const fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone, Copy, Debug)]
pub struct VirtualData {
    pub class: Class,
    /// The bytes that it takes in the frame.
    pub size: u8,
    /// A constant has no definition. It is made again wherever it is wanted, and is never stored or kept past its block.
    pub constant: Option<Constant>,
    /// Its type, if it is a reference or a byref and no constant.
    pub tracked: Option<Ty>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Constant {
    Integer(i64),
    Symbol(Symbol),
    SlotAddress(Slot),
    Thread,
    /// Of the vector class: no bit set, all of them, or an entry of the function's pool.
    Zeros,
    Ones,
    Pooled(u32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// It is read before anything is written, so a result may take its register.
    Use,
    /// It is read after a result has been written.
    LateUse,
    Result,
    /// It is written before everything has been read. A temporary is one that nothing uses.
    EarlyResult,
}

impl Role {
    pub const fn is_use(self) -> bool {
        matches!(self, Role::Use | Role::LateUse)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Demand {
    /// Any but those that the instruction fixes or clobbers.
    Register,
    /// The same, or else a place in the frame. Only for a use.
    Anywhere,
    Fixed(Register),
}

#[derive(Clone, Copy, Debug)]
pub struct Operand {
    pub value: Virtual,
    pub role: Role,
    pub demand: Demand,
}

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Traits: u8 {
        /// It clobbers every volatile register.
        const CALLS = 1;
        /// It has a slow path, which saves the live registers itself.
        const SAVES = 1 << 1;
        /// Some operand is [`Demand::Fixed`].
        const FIXES = 1 << 2;
        /// It is cheaper if its first result has the register of its first use.
        const TIED = 1 << 3;
        /// The moves before it must leave the condition codes alone.
        const READS_FLAGS = 1 << 4;
        /// The stack may be walked from it, so the frame pointer must have been set.
        const NEEDS_LINK = 1 << 5;
        /// The whole prologue must have run.
        const NEEDS_FRAME = 1 << 6;
        /// The collector may run while the frame waits here, and the frame may go on afterwards.
        const STOPS = 1 << 7;
    }
}

#[derive(Clone, Debug)]
pub struct Inst {
    pub operands: Range<u32>,
    pub traits: Traits,
}

#[derive(Clone, Debug)]
pub struct Edge {
    pub target: u32,
    /// In [`Function::lists`].
    pub args: Range<u32>,
    pub weight: f32,
}

#[derive(Clone, Debug, Default)]
pub struct Block {
    /// The last one leaves the block, and has no result.
    pub insts: Range<u32>,
    /// In [`Function::lists`].
    pub params: Range<u32>,
    pub edges: Range<u32>,
    /// Where its exceptions land. That block has no other predecessor, and starts with no value in a register.
    pub pad: Option<u32>,
    /// How often it is expected to run, for each call.
    pub weight: f32,
    pub cold: bool,
    /// The innermost loop that it is in.
    pub in_loop: Option<u32>,
}

/// Blocks that lie together, of which the first is the header. The loop's cold blocks lie elsewhere.
#[derive(Clone, Debug)]
pub struct Loop {
    pub blocks: Range<u32>,
    pub parent: Option<u32>,
}

/// Blocks and instructions are in the order of the final code, in which each block but the first follows one of its
/// predecessors.
#[derive(Default)]
pub struct Function {
    pub virtuals: Vec<VirtualData>,
    pub operands: Vec<Operand>,
    pub insts: Vec<Inst>,
    pub lists: Vec<Virtual>,
    pub edges: Vec<Edge>,
    pub blocks: Vec<Block>,
    pub loops: Vec<Loop>,
    /// The bytes of its own stack arguments, and the references and byrefs among those, from the frame pointer.
    pub stack_size: u32,
    pub tracked_arguments: Vec<(i32, Ty)>,
    /// For each instruction that stops, in order: the slots that count there.
    pub begun: Vec<(u32, Begun)>,
}

pub fn indexes(range: &Range<u32>) -> Range<usize> {
    range.start as usize..range.end as usize
}

impl Function {
    pub fn data(&self, value: Virtual) -> &VirtualData {
        &self.virtuals[value.index()]
    }

    pub fn is_constant(&self, value: Virtual) -> bool {
        self.data(value).constant.is_some()
    }

    pub fn operands(&self, inst: usize) -> &[Operand] {
        &self.operands[indexes(&self.insts[inst].operands)]
    }

    pub fn params(&self, block: usize) -> &[Virtual] {
        &self.lists[indexes(&self.blocks[block].params)]
    }

    pub fn edges(&self, block: usize) -> &[Edge] {
        &self.edges[indexes(&self.blocks[block].edges)]
    }

    pub fn args(&self, edge: &Edge) -> &[Virtual] {
        &self.lists[indexes(&edge.args)]
    }

    /// The targets of its edges, and its pad.
    pub fn successors(&self, block: usize) -> impl Iterator<Item = usize> {
        self.edges(block).iter().map(|edge| edge.target).chain(self.blocks[block].pad).map(|target| target as usize)
    }

    /// The loop whose header it is.
    pub fn loop_at(&self, block: usize) -> Option<&Loop> {
        let innermost = &self.loops[self.blocks[block].in_loop? as usize];
        (innermost.blocks.start as usize == block).then_some(innermost)
    }

    pub fn insts_of(&self, blocks: &Range<u32>) -> Range<u32> {
        self.blocks[blocks.start as usize].insts.start..self.blocks[blocks.end as usize - 1].insts.end
    }
}
