//! The bytecode. A register is a byte offset into the frame, which also holds the constants and the slots.
//!
//! A register of type `I32` may have anything in its upper half. An instruction that seldom calls does not name its site,
//! which is found by its place in the code.

use std::ops::Range;
use std::sync::atomic::AtomicUsize;

use claret_abi::Place;
use claret_ir::{Atomic, Binary, Callee, Checked, Cond, Helper, Lanes, Mem, Operation, Ty, Unary, VectorOp};
use claret_vm::CodeMap;

use crate::cache::CacheSite;

pub type Reg = u32;

/// Holds the frame's own address, so that slots are reached like any other memory.
pub const FRAME: Reg = 0;
pub const THREAD: Reg = 8;
pub const CONSTANTS: Reg = 16;

/// An index into the code map's sites.
pub type SiteIndex = u32;

/// A comparison of integers that needs no dispatch on its kind: a bit for each of less, equal and greater, and two more.
#[derive(Clone, Copy)]
pub struct Test(u8);

impl Test {
    const UNSIGNED: u8 = 8;
    /// The shift that moves an `I32` to the top of the word.
    const NARROW: u8 = 32;

    pub fn new(cond: Cond, ty: Ty) -> Test {
        let outcomes = match cond {
            Cond::Lt | Cond::LtUn => 0b001,
            Cond::Eq => 0b010,
            Cond::Le | Cond::LeUn => 0b011,
            Cond::Gt | Cond::GtUn => 0b100,
            Cond::Ne => 0b101,
            Cond::Ge | Cond::GeUn => 0b110,
        };
        let is_unsigned = matches!(cond, Cond::LtUn | Cond::LeUn | Cond::GtUn | Cond::GeUn);
        Test(outcomes | if is_unsigned { Test::UNSIGNED } else { 0 } | if ty == Ty::I32 { Test::NARROW } else { 0 })
    }

    pub fn negated(self) -> Test {
        Test(self.0 ^ 0b111)
    }

    #[inline(always)]
    pub fn holds(self, a: u64, b: u64) -> bool {
        let sign = u64::from(self.0 & Test::UNSIGNED) << 60;
        let ordered = |value: u64| ((value << (self.0 & Test::NARROW)) ^ sign) as i64;
        self.0 >> (ordered(a).cmp(&ordered(b)) as i8 + 1) & 1 != 0
    }
}

/// The destination comes first.
#[derive(Clone, Copy)]
pub enum Instr {
    Move(Reg, Reg),
    /// With its size, as the other instructions on vectors have.
    MoveVector(u8, Reg, Reg),
    FrameAddress(Reg, u32),
    /// A symbol's index. It is resolved when first needed.
    Symbol(Reg, u32),

    Add(Reg, Reg, Reg),
    Sub(Reg, Reg, Reg),
    Mul(Reg, Reg, Reg),
    And(Reg, Reg, Reg),
    Or(Reg, Reg, Reg),
    Xor(Reg, Reg, Reg),
    SignExtend(Reg, Reg),
    ZeroExtend(Reg, Reg),
    Compare(Test, Reg, Reg, Reg),
    /// The rarer arithmetic, with its operands' type.
    Unary(Unary, Ty, Ty, Reg, Reg),
    Binary(Binary, Ty, Reg, Reg, Reg),
    CompareFloats(Cond, Ty, Reg, Reg, Reg),

    /// Each load and store is also the null check of its address.
    LoadI8(Reg, Reg, i32),
    LoadU8(Reg, Reg, i32),
    LoadI16(Reg, Reg, i32),
    LoadU16(Reg, Reg, i32),
    Load32(Reg, Reg, i32),
    Load64(Reg, Reg, i32),
    LoadVector(u8, Reg, Reg, i32),
    /// The address, the offset, the value.
    Store8(Reg, i32, Reg),
    Store16(Reg, i32, Reg),
    Store32(Reg, i32, Reg),
    Store64(Reg, i32, Reg),
    StoreVector(u8, Reg, i32, Reg),
    StoreWithBarrier(Reg, i32, Reg),
    Copy(Reg, Reg, u32),
    CopyWithBarrier(Reg, Reg, u32),
    Zero(Reg, u32),

    NullCheck(Reg),
    /// Calls the helper if the test holds.
    ThrowIf(Test, Helper, Reg, Reg),
    /// An index into [`Code::calls`].
    Call(u32),
    TailCall(u32),
    /// With the method table, and the size.
    New(Reg, Reg, u32),
    /// The index of the symbol for its method table.
    InitializeType(u32),
    /// An index into [`Code::rare`].
    Rare(u32),

    Jump(u32),
    JumpIf(Test, Reg, Reg, u32),
    /// The index, and the number of `Jump`s that follow. The last is for every index out of range.
    Switch(Reg, u32),
    Return(Span),
    Unreachable,
    /// With its IL offset.
    Poll(u32),

    /// An index into the profile's counters.
    Count(u32),
    /// An index into its caches, the destination, the operand, and the result if the cache has none.
    Cache(u16, Reg, Reg, Reg),
    /// The same as `Count`, at a loop where compiled code may take over.
    Loop(u32),
}

const _: () = assert!(size_of::<Instr>() == 16);

/// Instructions with too many operands for [`Instr`]. The destination comes first.
pub enum Rare {
    Checked(Checked, Ty, [Reg; 3]),
    Select(Ty, Ty, [Reg; 4]),
    Atomic(Atomic, Mem, [Reg; 4]),
    Vector(VectorOp, Lanes, [Reg; 4]),
    MultiplyAdd(Ty, [Reg; 4]),
    /// With the address of its code, or 0 until that is first needed.
    Compiled(Box<Operation>, AtomicUsize, [Reg; 1 + Operation::MOST_OPERANDS]),
    StackAllocate(Reg, Reg),
    Fence(claret_ir::Ordering),
}

/// A value that goes between a register of the frame and one of the machine.
#[derive(Clone, Copy)]
pub struct Transfer {
    pub reg: Reg,
    /// The number of its [`Place`], two bits for the kind of that, and a bit for a whole vector.
    place: u32,
}

impl Transfer {
    pub fn new(reg: Reg, place: Place, is_vector: bool) -> Transfer {
        let (kind, number) = match place {
            Place::Integer(number) => (0, number),
            Place::Vector(number) => (1, number),
            Place::Stack(offset) => (2, offset),
        };
        Transfer { reg, place: (number as u32) << 3 | kind << 1 | u32::from(is_vector) }
    }

    #[inline(always)]
    pub fn place(self) -> Place {
        let number = self.place as usize >> 3;
        match self.place >> 1 & 3 {
            0 => Place::Integer(number),
            1 => Place::Vector(number),
            _ => Place::Stack(number),
        }
    }

    #[inline(always)]
    pub fn is_vector(self) -> bool {
        self.place & 1 != 0
    }
}

/// A part of [`Code::transfers`].
#[derive(Clone, Copy, Default)]
pub struct Span {
    pub start: u32,
    pub end: u32,
}

/// Its transfers lie together: the arguments, the registers to clear once those have been read, and the results.
pub struct Call {
    pub callee: Callee,
    /// For a callee that is not known.
    pub address: Reg,
    pub bounds: [u32; 4],
    pub stack_size: u32,
    pub site: SiteIndex,
}

impl Call {
    #[inline(always)]
    pub fn arguments(&self) -> Span {
        Span { start: self.bounds[0], end: self.bounds[1] }
    }

    #[inline(always)]
    pub fn stale(&self) -> Span {
        Span { start: self.bounds[1], end: self.bounds[2] }
    }

    #[inline(always)]
    pub fn results(&self) -> Span {
        Span { start: self.bounds[2], end: self.bounds[3] }
    }
}

/// What it takes to hand a frame over at a loop.
pub struct Loops {
    /// The address of each variable, as a register and an offset.
    pub variables: Box<[(Reg, i32)]>,
    /// The parts of the frame that are of no use once compiled code has taken over.
    pub scratch: Box<[Range<Reg>]>,
    pub result_types: Box<[Ty]>,
}

/// It holds nothing that changes as it runs, so the instantiations of a generic method can share it.
#[repr(C)]
pub struct Code {
    // What every call reads comes first.
    pub(crate) instrs: Box<[Instr]>,
    pub(crate) transfers: Box<[Transfer]>,
    /// What the frame holds from [`CONSTANTS`] on, in pairs of words.
    pub(crate) constants: Box<[[u64; 2]]>,
    pub(crate) parameters: Span,
    /// A multiple of 16.
    pub(crate) frame_size: u32,
    /// A tail call needs the machine's frame of its caller.
    pub(crate) has_tail_call: bool,
    pub(crate) calls: Box<[Call]>,
    pub(crate) rare: Box<[Rare]>,
    pub(crate) loops: Option<Box<Loops>>,
    /// The IL offsets of the blocks that are counted, in order.
    pub(crate) counted: Box<[u32]>,
    /// In order of IL offset.
    pub(crate) caches: Box<[CacheSite]>,
    pub(crate) symbols: u32,
    /// The bytes of arguments on the stack.
    pub(crate) stack_size: u32,
    /// A landing's offset is an index into `instrs`, and `home` is from the frame's start.
    pub map: CodeMap,
}

impl Code {
    /// Whether it has neither loops nor handlers.
    pub fn is_straight(&self) -> bool {
        self.map.clauses.is_empty() && !self.instrs.iter().any(|instr| matches!(instr, Instr::Poll(_)))
    }

    /// # Safety
    /// The span must be one of this code's.
    #[inline(always)]
    pub(crate) unsafe fn transfers(&self, span: Span) -> &[Transfer] {
        // SAFETY: the caller's promise.
        unsafe { self.transfers.get_unchecked(span.start as usize..span.end as usize) }
    }
}
