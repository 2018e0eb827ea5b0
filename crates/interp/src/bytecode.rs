//! The bytecode. A register is a byte offset into the frame, which also holds the constants and the slots.
//!
//! A register of type `I32` may have anything in its upper half.

use std::ops::Range;
use std::sync::atomic::AtomicUsize;

use claret_abi::Place;
use claret_ir::{Atomic, Binary, Callee, Checked, Cond, Helper, Lanes, Mem, Operation, Ty, Unary, VectorOp};
use claret_vm::CodeMap;

use crate::Profile;

pub type Reg = u32;

/// Holds the frame's own address, so that slots are reached like any other memory.
pub const FRAME: Reg = 0;
pub const THREAD: Reg = 8;
pub const CONSTANTS: Reg = 16;

/// An index into the code map's sites.
pub type SiteIndex = u32;

/// A comparison of integers that needs no dispatch on its kind.
#[derive(Clone, Copy)]
pub struct Test {
    /// Moves an `I32` to the top of the word.
    shift: u8,
    unsigned: bool,
    /// A bit for each of less, equal and greater.
    outcomes: u8,
}

impl Test {
    pub fn new(cond: Cond, ty: Ty) -> Test {
        let outcomes = match cond {
            Cond::Lt | Cond::LtUn => 0b001,
            Cond::Eq => 0b010,
            Cond::Le | Cond::LeUn => 0b011,
            Cond::Gt | Cond::GtUn => 0b100,
            Cond::Ne => 0b101,
            Cond::Ge | Cond::GeUn => 0b110,
        };
        let unsigned = matches!(cond, Cond::LtUn | Cond::LeUn | Cond::GtUn | Cond::GeUn);
        Test { shift: if ty == Ty::I32 { 32 } else { 0 }, unsigned, outcomes }
    }

    pub fn negated(self) -> Test {
        Test { outcomes: self.outcomes ^ 0b111, ..self }
    }

    #[inline(always)]
    pub fn holds(self, a: u64, b: u64) -> bool {
        let ordered = |value: u64| ((value << self.shift) ^ (u64::from(self.unsigned) << 63)) as i64;
        self.outcomes >> (ordered(a).cmp(&ordered(b)) as i8 + 1) & 1 != 0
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

    NullCheck(Reg, SiteIndex),
    /// Calls the helper if the test holds.
    ThrowIf(Test, Reg, Reg, u32),
    /// An index into [`Code::calls`].
    Call(u32),
    TailCall(u32),
    /// Allocates inline if it can, and otherwise makes the call, whose argument is the method table.
    New(u32, u32),
    /// Makes the call unless the type whose method table is in the register is initialized.
    InitializeType(Reg, u32),
    /// An index into [`Code::rare`].
    Rare(u32),

    Jump(u32),
    JumpIf(Test, Reg, Reg, u32),
    /// The index, and the number of `Jump`s that follow. The last is for every index out of range.
    Switch(Reg, u32),
    /// An index into [`Code::returns`].
    Return(u32),
    Unreachable,
    /// With its IL offset.
    Poll(u32),

    /// An index into the profile's counters.
    Count(u32),
    /// An index into its caches, the destination, the operand, and the result if the cache has none.
    Cache(u16, Reg, Reg, Reg),
    /// An index into [`Code::loops`].
    Loop(u32),
}

const _: () = assert!(size_of::<Instr>() == 16);

/// Instructions with too many operands for [`Instr`]. The destination comes first.
pub enum Rare {
    Checked(Checked, Ty, [Reg; 3], u32),
    Select(Ty, Ty, [Reg; 4]),
    Atomic(Atomic, Mem, [Reg; 4]),
    Vector(VectorOp, Lanes, [Reg; 4]),
    MultiplyAdd(Ty, [Reg; 4]),
    /// With the address of its code, or 0 until that is first needed.
    Compiled(Box<Operation>, AtomicUsize, [Reg; 1 + Operation::MOST_OPERANDS]),
    StackAllocate(Reg, Reg),
    Fence,
}

/// A value that goes between a register of the frame and one of the machine.
#[derive(Clone, Copy)]
pub struct Transfer {
    pub reg: Reg,
    pub place: Place,
    pub is_vector: bool,
}

pub struct Call {
    pub callee: Callee,
    /// For a callee that is not known.
    pub address: Reg,
    pub arguments: Box<[Transfer]>,
    pub results: Box<[Transfer]>,
    /// Cleared once the arguments have been read.
    pub stale: Box<[Reg]>,
    pub stack_size: u32,
    pub site: SiteIndex,
}

impl Call {
    pub fn thrower(helper: Helper, site: SiteIndex) -> Call {
        Call {
            callee: Callee::Helper(helper),
            address: 0,
            arguments: [].into(),
            results: [].into(),
            stale: [].into(),
            stack_size: 0,
            site,
        }
    }
}

/// Where compiled code may take over.
pub struct LoopHeader {
    pub il_offset: u32,
    pub counter: u32,
}

pub struct Code {
    pub(crate) instrs: Box<[Instr]>,
    pub(crate) calls: Box<[Call]>,
    pub(crate) rare: Box<[Rare]>,
    pub(crate) loops: Box<[LoopHeader]>,
    /// If there are loops: the address of each variable, as a register and an offset.
    pub(crate) variables: Box<[(Reg, i32)]>,
    /// If there are loops: the parts of the frame that are of no use once compiled code has taken over.
    pub(crate) scratch: Box<[Range<Reg>]>,
    pub(crate) returns: Box<[Box<[Transfer]>]>,
    pub(crate) parameters: Box<[Transfer]>,
    pub(crate) result_types: Box<[Ty]>,
    /// The bytes of arguments on the stack.
    pub(crate) stack_size: u32,
    /// What the frame holds from [`CONSTANTS`] on.
    pub(crate) constants: Box<[u64]>,
    pub(crate) frame_size: u32,
    /// 0 until resolved.
    pub(crate) symbols: Box<[AtomicUsize]>,
    /// A landing's offset is an index into `instrs`, and `home` is from the frame's start.
    pub map: CodeMap,
    pub profile: Profile,
}

impl Code {
    /// Whether it has neither loops nor handlers.
    pub fn is_straight(&self) -> bool {
        self.map.clauses.is_empty() && !self.instrs.iter().any(|instr| matches!(instr, Instr::Poll(_)))
    }
}
