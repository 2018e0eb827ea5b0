//! Decodes CIL (Partition III). Short forms and families are folded, and branch targets are absolute offsets that lie
//! within the code.

mod opcodes;

pub use opcodes::op;

use crate::Token;

/// The type in an opcode's name, by its width in bits: `ldind.i1` has `I8` and `ldind.i8` has `I64`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Prim {
    I8,
    U8,
    I16,
    U16,
    I32,
    U32,
    I64,
    U64,
    ISize,
    USize,
    F32,
    F64,
    Ref,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum BinaryOp {
    Add,
    Sub,
    Mul,
    Div,
    DivUn,
    Rem,
    RemUn,
    And,
    Or,
    Xor,
    AddOvf,
    AddOvfUn,
    SubOvf,
    SubOvfUn,
    MulOvf,
    MulOvfUn,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ShiftOp {
    Shl,
    Shr,
    ShrUn,
}

/// `Un` means unsigned for integers, and "or unordered" for floating-point numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Cond {
    Eq,
    NeUn,
    Lt,
    LtUn,
    Le,
    LeUn,
    Gt,
    GtUn,
    Ge,
    GeUn,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Il {
    Nop,
    Break,
    Ldarg(u16),
    Ldarga(u16),
    Starg(u16),
    Ldloc(u16),
    Ldloca(u16),
    Stloc(u16),
    Ldnull,
    LdcI4(i32),
    LdcI8(i64),
    LdcR4(f32),
    LdcR8(f64),
    Ldstr(Token),
    Ldtoken(Token),
    Dup,
    Pop,

    Binary(BinaryOp),
    Shift(ShiftOp),
    Neg,
    Not,
    Compare(Cond),
    /// `conv.r.un` is an unchecked conversion to `F64` from an unsigned source.
    Conv {
        to: Prim,
        checked: bool,
        unsigned_source: bool,
    },
    Ckfinite,

    Branch(u32),
    /// Branches if the value's truth is the one given.
    BranchIf(bool, u32),
    BranchCompare(Cond, u32),
    Switch(Box<[u32]>),
    Ret,
    Leave(u32),
    Throw,
    Rethrow,
    Endfinally,
    Endfilter,

    Call(Token),
    Callvirt(Token),
    Calli(Token),
    Jmp(Token),
    Newobj(Token),
    Ldftn(Token),
    Ldvirtftn(Token),

    Ldind(Prim),
    Stind(Prim),
    Ldobj(Token),
    Stobj(Token),
    Cpobj(Token),
    Initobj(Token),
    Cpblk,
    Initblk,
    Localloc,
    Sizeof(Token),

    Ldfld(Token),
    Ldflda(Token),
    Stfld(Token),
    Ldsfld(Token),
    Ldsflda(Token),
    Stsfld(Token),

    Castclass(Token),
    Isinst(Token),
    Box(Token),
    Unbox(Token),
    UnboxAny(Token),

    Newarr(Token),
    Ldlen,
    Ldelema(Token),
    Ldelem(Prim),
    Stelem(Prim),
    LdelemAny(Token),
    StelemAny(Token),

    Arglist,
    Mkrefany(Token),
    Refanyval(Token),
    Refanytype,

    Constrained(Token),
    No(u8),
    Readonly,
    Tail,
    Unaligned(u8),
    Volatile,
}

impl Il {
    pub fn is_prefix(&self) -> bool {
        matches!(self, Il::Constrained(_) | Il::No(_) | Il::Readonly | Il::Tail | Il::Unaligned(_) | Il::Volatile)
    }

    /// Where the instruction may branch to.
    pub fn targets(&self) -> &[u32] {
        match self {
            Il::Branch(target) | Il::BranchIf(_, target) | Il::BranchCompare(_, target) | Il::Leave(target) => {
                std::slice::from_ref(target)
            }
            Il::Switch(targets) => targets,
            _ => &[],
        }
    }

    /// Whether control may go on to the next instruction.
    pub fn falls_through(&self) -> bool {
        use Il::*;
        !matches!(self, Branch(_) | Leave(_) | Ret | Jmp(_) | Throw | Rethrow | Endfinally | Endfilter)
    }

    /// The type, method or field that the instruction names. `ldstr` and `calli` name none.
    pub fn member(&self) -> Option<Token> {
        use Il::*;
        match *self {
            Ldtoken(token) | Call(token) | Callvirt(token) | Jmp(token) | Newobj(token) | Ldftn(token) => Some(token),
            Ldvirtftn(token) | Ldobj(token) | Stobj(token) | Cpobj(token) | Initobj(token) => Some(token),
            Ldfld(token) | Ldflda(token) | Stfld(token) | Ldsfld(token) | Ldsflda(token) | Stsfld(token) => Some(token),
            Castclass(token) | Isinst(token) | Box(token) | Unbox(token) | UnboxAny(token) => Some(token),
            Newarr(token) | Ldelema(token) | LdelemAny(token) | StelemAny(token) | Sizeof(token) => Some(token),
            Mkrefany(token) | Refanyval(token) | Constrained(token) => Some(token),
            _ => None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum IlError {
    #[error("the instruction at IL_{offset:04x} runs past the end of the method")]
    Truncated { offset: u32 },
    #[error("the opcode {opcode:#04x} at IL_{offset:04x} is not defined")]
    UnknownOpcode { offset: u32, opcode: u16 },
    #[error("the branch at IL_{offset:04x} leaves the method")]
    BadTarget { offset: u32 },
}

struct Operands<'a> {
    code: &'a [u8],
    start: u32,
    next: usize,
}

impl Operands<'_> {
    #[inline]
    fn bytes<const N: usize>(&mut self) -> Result<[u8; N], IlError> {
        let bytes = self.code.get(self.next..).and_then(<[u8]>::first_chunk);
        self.next += N;
        bytes.copied().ok_or(IlError::Truncated { offset: self.start })
    }

    fn u8(&mut self) -> Result<u8, IlError> {
        self.bytes().map(u8::from_le_bytes)
    }

    fn i8(&mut self) -> Result<i8, IlError> {
        self.bytes().map(i8::from_le_bytes)
    }

    fn u16(&mut self) -> Result<u16, IlError> {
        self.bytes().map(u16::from_le_bytes)
    }

    fn token(&mut self) -> Result<Token, IlError> {
        self.bytes().map(u32::from_le_bytes).map(Token)
    }

    fn absolute(&self, base: usize, delta: i32) -> Result<u32, IlError> {
        let target = base.checked_add_signed(delta as isize).filter(|&target| target < self.code.len());
        target.map(|target| target as u32).ok_or(IlError::BadTarget { offset: self.start })
    }

    fn short_target(&mut self) -> Result<u32, IlError> {
        let delta = self.i8()?;
        self.absolute(self.next, delta.into())
    }

    fn target(&mut self) -> Result<u32, IlError> {
        let delta = i32::from_le_bytes(self.bytes()?);
        self.absolute(self.next, delta)
    }

    fn switch_targets(&mut self) -> Result<Box<[u32]>, IlError> {
        let count = u32::from_le_bytes(self.bytes()?) as usize;
        let end = self.next + count * 4;
        let table = self.code.get(self.next..end).ok_or(IlError::Truncated { offset: self.start })?;
        self.next = end;
        table.as_chunks().0.iter().map(|&delta| self.absolute(end, i32::from_le_bytes(delta))).collect()
    }
}

/// Decodes the instruction at `offset`, giving it and the offset of the next.
pub fn decode(code: &[u8], offset: u32) -> Result<(Il, u32), IlError> {
    let mut operands = Operands { code, start: offset, next: offset as usize };
    let opcode = match operands.u8()? {
        0xFE => 0xFE00 | u16::from(operands.u8()?),
        single => single.into(),
    };
    let instruction = opcodes::instruction(opcode, &mut operands)?;
    Ok((instruction, operands.next as u32))
}

/// Each instruction with its offset, ending after the first error.
pub fn instructions(code: &[u8]) -> impl Iterator<Item = Result<(u32, Il), IlError>> {
    let mut position = Some(0);
    std::iter::from_fn(move || {
        let offset = position.take().filter(|&offset| (offset as usize) < code.len())?;
        Some(decode(code, offset).map(|(instruction, next)| {
            position = Some(next);
            (offset, instruction)
        }))
    })
}
