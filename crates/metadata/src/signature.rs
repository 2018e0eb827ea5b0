//! Signatures (II.23.2), read as a stream so that walking one allocates nothing.
//!
//! A type is written in prefix order: [`SigReader::element`] gives its head, and what follows depends on the head.

use crate::{Reader, Result, Table, Token};

macro_rules! element_types {
    ($($name:ident = $code:literal),*) => {
        /// The codes of II.23.1.16, which the class library calls `CorElementType`.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[repr(u8)]
        pub enum ElementType {
            $($name = $code),*
        }

        impl ElementType {
            #[inline]
            pub fn from_code(code: u8) -> Option<ElementType> {
                match code {
                    $($code => Some(ElementType::$name),)*
                    _ => None,
                }
            }
        }
    };
}

element_types! {
    Void = 0x01, Boolean = 0x02, Char = 0x03, I1 = 0x04, U1 = 0x05, I2 = 0x06, U2 = 0x07, I4 = 0x08, U4 = 0x09,
    I8 = 0x0A, U8 = 0x0B, R4 = 0x0C, R8 = 0x0D, String = 0x0E, Ptr = 0x0F, ByRef = 0x10, ValueType = 0x11,
    Class = 0x12, Var = 0x13, Array = 0x14, GenericInst = 0x15, TypedByRef = 0x16, I = 0x18, U = 0x19, FnPtr = 0x1B,
    Object = 0x1C, SzArray = 0x1D, MVar = 0x1E, CModReqd = 0x1F, CModOpt = 0x20, Internal = 0x21,
    CModInternal = 0x22, Sentinel = 0x41, Pinned = 0x45
}

/// The head of a type in a signature.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Element {
    /// A primitive, `void`, `string`, `object` or `typedref`.
    Simple(ElementType),
    Named {
        token: Token,
        is_value_type: bool,
    },
    /// Followed by `count` types.
    Instance {
        definition: Token,
        is_value_type: bool,
        count: u32,
    },
    /// Followed by a type.
    Vector,
    /// Followed by a type and then by [`SigReader::array_shape`].
    Array,
    /// Followed by a type.
    ByRef,
    /// Followed by a type.
    Pointer,
    /// Followed by a method signature.
    FnPointer,
    TypeParameter(u32),
    MethodParameter(u32),
    /// Followed by the type that it modifies.
    Modifier {
        required: bool,
        token: Token,
    },
    /// Followed by the type of a pinned local.
    Pinned,
    /// Followed by the first variable argument.
    Sentinel,
    /// A run-time type handle, which only a dynamic method's signatures may hold.
    Handle(u64),
    /// Like `Handle`, followed by `count` type arguments.
    HandleInstance {
        definition: u64,
        count: u32,
    },
    /// Like `Modifier`, by run-time type handle.
    HandleModifier {
        required: bool,
        handle: u64,
    },
}

/// The low bits of a method signature's first byte.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(u8)]
pub enum CallKind {
    Default = 0,
    Cdecl = 1,
    Stdcall = 2,
    Thiscall = 3,
    Fastcall = 4,
    VarArg = 5,
    Property = 8,
    /// Modifiers on the return type say which unmanaged convention.
    Unmanaged = 9,
}

/// The start of a method or property signature. The return type and `param_count` types follow.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MethodHeader {
    pub has_this: bool,
    pub explicit_this: bool,
    pub kind: CallKind,
    pub generic_count: u32,
    pub param_count: u32,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ArrayShape {
    pub rank: u32,
    pub sizes: Vec<u32>,
    pub lower_bounds: Vec<i32>,
}

#[derive(Clone, Copy, Debug)]
pub struct SigReader<'a>(Reader<'a>);

impl<'a> SigReader<'a> {
    /// How deeply types may nest in one signature.
    pub const MAX_DEPTH: u32 = 256;
    const FIELD: u8 = 0x06;
    const LOCALS: u8 = 0x07;
    const INSTANTIATION: u8 = 0x0A;

    #[inline]
    pub fn new(blob: &'a [u8]) -> SigReader<'a> {
        SigReader(Reader::new(blob, "a signature"))
    }

    pub fn rest(&self) -> &'a [u8] {
        self.0.rest()
    }

    /// Whether a `MemberRef`'s signature is a field's.
    pub fn is_field(&self) -> bool {
        self.rest().first().is_some_and(|first| first & 0xF == Self::FIELD)
    }

    fn expect(&mut self, kind: u8) -> Result<()> {
        if self.0.u8()? & 0xF == kind { Ok(()) } else { Err(self.0.malformed()) }
    }

    /// A count of things still to come, which therefore cannot exceed the bytes left.
    #[inline]
    fn count(&mut self) -> Result<u32> {
        let count = self.0.compressed()?;
        if count as usize <= self.rest().len() { Ok(count) } else { Err(self.0.malformed()) }
    }

    /// Starts a field's signature. One type follows.
    pub fn field_header(&mut self) -> Result<()> {
        self.expect(Self::FIELD)
    }

    /// Starts a signature of locals, giving how many types follow.
    pub fn locals_header(&mut self) -> Result<u32> {
        self.expect(Self::LOCALS)?;
        self.count()
    }

    /// Starts a `MethodSpec`'s signature, giving how many types follow.
    pub fn instantiation_header(&mut self) -> Result<u32> {
        self.expect(Self::INSTANTIATION)?;
        self.count()
    }

    #[inline]
    pub fn method_header(&mut self) -> Result<MethodHeader> {
        let first = self.0.u8()?;
        let kind = match first & 0xF {
            0 => CallKind::Default,
            1 => CallKind::Cdecl,
            2 => CallKind::Stdcall,
            3 => CallKind::Thiscall,
            4 => CallKind::Fastcall,
            5 => CallKind::VarArg,
            8 => CallKind::Property,
            9 => CallKind::Unmanaged,
            _ => return Err(self.0.malformed()),
        };
        let generic_count = if first & 0x10 != 0 { self.0.compressed()? } else { 0 };
        let param_count = self.count()?;
        Ok(MethodHeader {
            has_this: first & 0x20 != 0,
            explicit_this: first & 0x40 != 0,
            kind,
            generic_count,
            param_count,
        })
    }

    #[inline]
    fn type_token(&mut self) -> Result<Token> {
        let coded = self.0.compressed()?;
        match [Table::TypeDef, Table::TypeRef, Table::TypeSpec].get(coded as usize & 3) {
            Some(&table) if coded >> 2 <= Token::MAX_ROW => Ok(Token::new(table, coded >> 2)),
            _ => Err(self.0.malformed()),
        }
    }

    #[inline]
    fn element_type(&mut self) -> Result<ElementType> {
        ElementType::from_code(self.0.u8()?).ok_or(self.0.malformed())
    }

    pub fn element(&mut self) -> Result<Element> {
        use ElementType as E;
        Ok(match self.element_type()? {
            E::Ptr => Element::Pointer,
            E::ByRef => Element::ByRef,
            E::ValueType => Element::Named { token: self.type_token()?, is_value_type: true },
            E::Class => Element::Named { token: self.type_token()?, is_value_type: false },
            E::Var => Element::TypeParameter(self.0.compressed()?),
            E::MVar => Element::MethodParameter(self.0.compressed()?),
            E::Array => Element::Array,
            E::SzArray => Element::Vector,
            E::FnPtr => Element::FnPointer,
            E::GenericInst => match self.element_type()? {
                kind @ (E::Class | E::ValueType) => Element::Instance {
                    definition: self.type_token()?,
                    is_value_type: kind == E::ValueType,
                    count: self.count()?,
                },
                E::Internal => Element::HandleInstance { definition: self.0.u64()?, count: self.count()? },
                _ => return Err(self.0.malformed()),
            },
            E::CModReqd => Element::Modifier { required: true, token: self.type_token()? },
            E::CModOpt => Element::Modifier { required: false, token: self.type_token()? },
            E::Internal => Element::Handle(self.0.u64()?),
            E::CModInternal => Element::HandleModifier { required: self.0.u8()? != 0, handle: self.0.u64()? },
            E::Sentinel => Element::Sentinel,
            E::Pinned => Element::Pinned,
            simple => Element::Simple(simple),
        })
    }

    /// The next element that is not a custom modifier.
    pub fn unmodified_element(&mut self) -> Result<Element> {
        loop {
            match self.element()? {
                Element::Modifier { .. } | Element::HandleModifier { .. } => {}
                element => return Ok(element),
            }
        }
    }

    /// Consumes the sentinel that precedes a call's variable arguments, if it is next.
    #[inline]
    pub fn take_sentinel(&mut self) -> bool {
        self.rest().first() == Some(&(ElementType::Sentinel as u8)) && self.0.u8().is_ok()
    }

    pub fn array_shape(&mut self) -> Result<ArrayShape> {
        let rank = self.0.compressed()?;
        let sizes = (0..self.count()?).map(|_| self.0.compressed()).collect::<Result<_>>()?;
        let lower_bounds = (0..self.count()?).map(|_| self.0.compressed_signed()).collect::<Result<_>>()?;
        Ok(ArrayShape { rank, sizes, lower_bounds })
    }

    /// Passes over one whole type.
    pub fn skip_type(&mut self) -> Result<()> {
        self.skip_types(1, 0)
    }

    fn skip_types(&mut self, mut pending: u64, depth: u32) -> Result<()> {
        if depth > Self::MAX_DEPTH {
            return Err(self.0.malformed());
        }
        while pending > 0 {
            pending -= 1;
            pending += match self.unmodified_element()? {
                Element::Instance { count, .. } | Element::HandleInstance { count, .. } => count.into(),
                Element::Vector | Element::ByRef | Element::Pointer | Element::Pinned | Element::Sentinel => 1,
                Element::FnPointer => u64::from(self.method_header()?.param_count) + 1,
                Element::Array => {
                    self.skip_types(1, depth + 1)?;
                    self.array_shape()?;
                    0
                }
                _ => 0,
            };
        }
        Ok(())
    }
}
