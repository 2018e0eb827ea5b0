//! The operations and their effects.

use crate::{Helper, InstructionId, Lanes, Mem, SignatureId, Slot, Symbol, Ty, VectorId, VectorOp};

/// An operation's operands are given in brackets. Its result's type is in the instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    Param,
    /// An integer, sign-extended from its type, or a float's bits. Null is an `I64`.
    Const(i64),
    VectorConst(VectorId),
    /// A reference if it names an object, and otherwise an `I64`.
    Symbol(Symbol),
    /// The address of the running thread's `ThreadContext`.
    Thread,
    SlotAddress(Slot),

    /// [a]
    Unary(Unary),
    /// [a]: the same bits as an `I64`, a reference or a byref. An object may move whenever nothing pins it, so it
    /// matters when the collector starts or stops following a value, and no pass moves or merges these.
    Retype,
    /// [a, b], of one type, except that a shift count is an `I32`, taken modulo the width. The only arithmetic on a
    /// reference or a byref is to add an `I64` to it or take one from it, which gives a byref.
    Binary(Binary),
    /// [a, b]: integer arithmetic that throws `OverflowException`.
    Checked(Checked),
    /// [a, b]: an `I32`, 0 or 1. Addresses of any types may be compared.
    Compare(Cond),
    /// [condition, if not zero, if zero]
    Select,
    /// [a, b, c]: `a * b + c`, rounded once.
    MultiplyAdd,
    Vector(VectorOp, Lanes),
    /// An instruction of the processor, of which passes know only what it does to memory. It never throws.
    Machine(InstructionId, Touch),

    /// [address]. It never faults unless the program is unsafe: a [`Op::NullCheck`] precedes it.
    Load(Mem, i32, Access),
    /// [address, value]
    Store(Mem, i32, Barrier, Access),
    /// [destination, source], which are the same or do not overlap. Where the size is a multiple of 8, aligned
    /// words are never torn. The barrier marks every card of the destination.
    Copy(u32, Barrier),
    /// [destination]
    Zero(u32),
    /// [address, value], or [address, value, expected] to compare and exchange: the old value. A full fence.
    /// For `Mem::Ref` it includes a checked barrier.
    Atomic(Atomic, Mem),
    Fence(Ordering),

    /// [address]: throws `NullReferenceException` if it is below `NULL_GUARD_SIZE`.
    NullCheck,
    /// [index, length], of one type: throws `IndexOutOfRangeException` unless `index < length`, unsigned.
    BoundsCheck,
    /// [condition]: calls the helper, which throws, if it is not zero.
    ThrowIf(Helper),

    /// [method table]: a zeroed object of this size, header included, whose type has no finalizer.
    New(u32),
    /// [method table, `I64` length]: a zeroed `T[]` with elements of this size.
    NewVector(u32),
    /// [method table, `I64` length]: a string of zeros.
    NewString,
    /// Runs the initializer of the type, named by its method table, unless that has been done.
    InitializeType(Symbol),
    /// The address of a type's static fields in the current domain.
    Statics(Symbol),
    /// The address of the running thread's static fields of the type, named by its method table.
    ThreadStatics(Symbol),
    /// The address of the current domain's own statics of the type, after running its initializer there.
    DomainStatics(Symbol),
    /// [method table]: the word at the symbol, read no earlier than the operand was. Loading a class may change that
    /// word, but before the class has objects, so what it said for one method table holds for it always.
    SoleOverride(Symbol),

    /// [arguments], after the address if the callee is indirect. Its value is its first result.
    Call(Callee, SignatureId),
    /// [call]: a later result of a call. It stands directly after the call or another such result.
    Result(u8),
    /// Begins the block that an exception edge leads to. Memory may have changed in any way.
    Landing,
    /// [reference]: the collector must see it up to here.
    KeepAlive,
    /// Lets the runtime stop the thread.
    Poll,
    /// Feeds the interpreter's profile at an IL offset. IR that is to be compiled has none.
    Probe(Probe, u32),
    /// [the address of each variable]: what the interpreter gives to compiled code that takes over at a loop.
    Variables,
    /// [operand, otherwise]: what the interpreter's inline cache at an IL offset answers for the operand, if it has
    /// an answer. The symbol is the method that is called, or the type that is cast to.
    InlineCache(CacheKind, u32, Symbol),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Touch {
    Nothing,
    Reads,
    Writes,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum CacheKind {
    /// From a receiver to the address of its override.
    Call,
    /// Counts the addresses that a delegate calls, which need no answer.
    Delegate,
    /// From an object, which may be null, to what `isinst` gives.
    Cast,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Probe {
    /// Counts a block.
    Block,
    /// Counts a loop's header, where compiled code may take over.
    Loop,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Unary {
    /// Of an integer or a float.
    Neg,
    Not,
    /// `I32` to `I32`, from its low 8 or 16 bits, extended as a load of this kind would.
    Narrow(Mem),
    /// `I32` to `I64`.
    SignExtend,
    ZeroExtend,
    /// `I64` to `I32`.
    Truncate,
    SignedToFloat,
    UnsignedToFloat,
    /// Saturating; NaN gives 0.
    FloatToSigned,
    FloatToUnsigned,
    /// `F32` to `F64` or back.
    FloatToFloat,
    /// Between an integer and a float of one size.
    Bitcast,
    Abs,
    Sqrt,
    Floor,
    Ceiling,
    /// Towards zero.
    RoundToZero,
    /// To the nearest, ties to even.
    RoundToEven,
    /// These three have their operand's type, and are defined for 0.
    LeadingZeros,
    TrailingZeros,
    PopCount,
    SwapBytes,
}

/// The first four apply to floats too.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Binary {
    Add,
    Sub,
    Mul,
    /// For integers, the four divisions trap on what checks before them must have excluded.
    Div,
    Rem,
    DivUnsigned,
    RemUnsigned,
    /// The upper half of the product.
    MulHigh,
    MulHighUnsigned,
    And,
    Or,
    Xor,
    Shl,
    Shr,
    ShrUnsigned,
    RotateLeft,
    RotateRight,
}

impl Binary {
    /// For integers.
    pub const fn is_commutative(self) -> bool {
        use Binary::*;
        matches!(self, Add | Mul | MulHigh | MulHighUnsigned | And | Or | Xor)
    }

    pub const fn is_shift(self) -> bool {
        use Binary::*;
        matches!(self, Shl | Shr | ShrUnsigned | RotateLeft | RotateRight)
    }

    pub const fn is_division(self) -> bool {
        matches!(self, Binary::Div | Binary::Rem | Binary::DivUnsigned | Binary::RemUnsigned)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Checked {
    Add,
    Sub,
    Mul,
    AddUnsigned,
    SubUnsigned,
    MulUnsigned,
}

/// As in IL, `Un` means unsigned for integers and "or unordered" for floats. `Ne` holds for unordered floats.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Cond {
    Eq,
    Ne,
    Lt,
    Le,
    Gt,
    Ge,
    LtUn,
    LeUn,
    GtUn,
    GeUn,
}

impl Cond {
    /// The same relation with its operands exchanged.
    pub const fn swapped(self) -> Cond {
        use Cond::*;
        match self {
            Eq | Ne => self,
            Lt => Gt,
            Le => Ge,
            Gt => Lt,
            Ge => Le,
            LtUn => GtUn,
            LeUn => GeUn,
            GtUn => LtUn,
            GeUn => LeUn,
        }
    }

    /// What holds between operands of this type exactly when `self` does not.
    pub const fn negated(self, operands: Ty) -> Cond {
        use Cond::*;
        let (of_integers, of_floats) = match self {
            Eq => (Ne, Ne),
            Ne => (Eq, Eq),
            Lt => (Ge, GeUn),
            Le => (Gt, GtUn),
            Gt => (Le, LeUn),
            Ge => (Lt, LtUn),
            LtUn => (GeUn, Ge),
            LeUn => (GtUn, Gt),
            GtUn => (LeUn, Le),
            GeUn => (LtUn, Lt),
        };
        if operands.is_integer() { of_integers } else { of_floats }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Access {
    /// Any store through an unknown address may change it: IL puns types, so types prove nothing.
    Plain,
    /// Of an object's field, at a constant offset from the object. It is in no array.
    Field,
    /// Within the elements of an array.
    Element,
    /// It is never removed, moved or widened. A load acquires, and a store releases.
    Volatile,
    /// An array's or a string's length, which never changes and is not negative.
    Length,
    /// An object's method table, which never changes.
    MethodTable,
    /// Anything else that never changes.
    Invariant,
}

impl Access {
    /// Whether stores may change it, and passes may merge and move it.
    pub const fn is_ordinary(self) -> bool {
        matches!(self, Access::Plain | Access::Field | Access::Element)
    }
}

/// What other threads may count on, of the accesses around an operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Ordering {
    Relaxed,
    /// No later access moves above it.
    Acquire,
    /// No earlier access moves below it.
    Release,
    /// It stores references. A thread that loads one finds the object as it was by then, with its method table.
    Publication,
    /// Nothing moves past it either way, not even a load above an earlier store.
    Full,
}

/// What a store of references owes to other threads and to the collector. Any but the first is a publication.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Barrier {
    /// It stores no object, or only this thread sees the destination.
    None,
    /// The destination needs no card: it is a static, or in an object that is still young.
    Shared,
    /// The destination is in the heap.
    Heap,
    /// The destination may be anywhere.
    Checked,
}

impl Barrier {
    pub const fn marks_cards(self) -> bool {
        matches!(self, Barrier::Heap | Barrier::Checked)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Atomic {
    Exchange,
    CompareExchange,
    Add,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Callee {
    Direct(Symbol),
    Helper(Helper),
    Indirect,
    /// Indirect, by the platform's C convention. It neither throws nor collects by itself.
    Native,
}

/// What a pass must respect when it moves, merges or drops an instruction.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Effects {
    /// Its result depends on memory that can change.
    pub reads: bool,
    pub writes: bool,
    pub throws: bool,
    pub collects: bool,
    /// It stays even if its result is unused.
    pub required: bool,
}

impl Op {
    /// It has no operands and costs so little that code generation repeats it at each use.
    #[inline]
    pub const fn is_constant(self) -> bool {
        matches!(
            self,
            Op::Const(_) | Op::VectorConst(_) | Op::Symbol(_) | Op::Thread | Op::SlotAddress(_) | Op::Statics(_)
        )
    }

    /// A call orders whatever its callee does.
    #[inline]
    pub const fn ordering(self) -> Ordering {
        match self {
            Op::Fence(ordering) => ordering,
            Op::Atomic(..) => Ordering::Full,
            Op::Load(_, _, Access::Volatile) | Op::InitializeType(_) | Op::DomainStatics(_) => Ordering::Acquire,
            Op::Store(.., Access::Volatile) => Ordering::Release,
            Op::Store(_, _, barrier, _) | Op::Copy(_, barrier) if !matches!(barrier, Barrier::None) => {
                Ordering::Publication
            }
            _ => Ordering::Relaxed,
        }
    }

    #[inline]
    pub const fn effects(self) -> Effects {
        const NONE: Effects = Effects { reads: false, writes: false, throws: false, collects: false, required: false };
        const WRITES: Effects = Effects { writes: true, required: true, ..NONE };
        const UPDATES: Effects = Effects { reads: true, ..WRITES };
        match self {
            Op::Param
            | Op::Const(_)
            | Op::VectorConst(_)
            | Op::Symbol(_)
            | Op::Thread
            | Op::SlotAddress(_)
            | Op::Unary(_)
            | Op::Retype
            | Op::Binary(_)
            | Op::Compare(_)
            | Op::Select
            | Op::MultiplyAdd
            | Op::Vector(..)
            | Op::Machine(_, Touch::Nothing)
            | Op::Statics(_)
            | Op::SoleOverride(_)
            | Op::Result(_)
            | Op::Load(_, _, Access::Length | Access::MethodTable | Access::Invariant) => NONE,
            Op::Load(_, _, Access::Plain | Access::Field | Access::Element) | Op::Machine(_, Touch::Reads) => {
                Effects { reads: true, ..NONE }
            }
            Op::Machine(_, Touch::Writes) => UPDATES,
            Op::Store(..) | Op::Zero(_) => WRITES,
            Op::Load(_, _, Access::Volatile) | Op::Copy(..) | Op::Atomic(..) | Op::Fence(_) | Op::Landing => UPDATES,
            Op::Checked(_) | Op::NullCheck | Op::BoundsCheck | Op::ThrowIf(_) => {
                Effects { throws: true, required: true, ..NONE }
            }
            Op::New(_) | Op::ThreadStatics(_) => Effects { throws: true, collects: true, ..NONE },
            Op::NewVector(_) | Op::NewString => Effects { throws: true, collects: true, required: true, ..NONE },
            Op::Call(Callee::Helper(Helper::RemF32 | Helper::RemF64 | Helper::DivideWide), _) => NONE,
            Op::Call(Callee::Helper(Helper::MoveBytes | Helper::MoveWithBarrier | Helper::FillBytes), _) => UPDATES,
            Op::Call(
                Callee::Helper(Helper::IsInstance | Helper::Cast | Helper::CheckArrayStore | Helper::CheckUnbox),
                _,
            ) => Effects { throws: true, collects: true, required: true, ..NONE },
            Op::Call(Callee::Native | Callee::Helper(Helper::Poll), _) => Effects { collects: true, ..UPDATES },
            Op::InitializeType(_) | Op::DomainStatics(_) | Op::Call(..) => {
                Effects { throws: true, collects: true, ..UPDATES }
            }
            Op::KeepAlive | Op::Probe(..) | Op::Variables | Op::InlineCache(..) => Effects { required: true, ..NONE },
            Op::Poll => Effects { collects: true, required: true, ..NONE },
        }
    }
}
