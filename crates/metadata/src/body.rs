//! Method headers and exception clauses (II.25.4).

use std::ops::Range;

use crate::{MetadataError, Reader, Result, Token};

const WHAT: &str = "a method body";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ClauseKind {
    Catch(Token),
    /// The offset of the filter's code, which runs up to the handler.
    Filter(u32),
    Finally,
    Fault,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Clause {
    pub kind: ClauseKind,
    pub try_range: Range<u32>,
    pub handler: Range<u32>,
}

impl Clause {
    /// Builds a clause from its stored fields, checking that it lies within `code_size` bytes of IL.
    pub fn new(flags: u32, protected: (u32, u32), handler: (u32, u32), extra: u32, code_size: u32) -> Result<Clause> {
        let malformed = MetadataError::Malformed("an exception clause");
        let range = |(start, length): (u32, u32)| {
            start.checked_add(length).filter(|&end| end <= code_size).map(|end| start..end).ok_or(malformed)
        };
        let kind = match flags & 7 {
            0 => ClauseKind::Catch(Token(extra)),
            1 if extra < code_size => ClauseKind::Filter(extra),
            2 => ClauseKind::Finally,
            4 => ClauseKind::Fault,
            _ => return Err(malformed),
        };
        Ok(Clause { kind, try_range: range(protected)?, handler: range(handler)? })
    }

    /// Reads the data sections that follow a method's code.
    pub fn parse_sections(sections: &[u8], code_size: u32) -> Result<Vec<Clause>> {
        const EXCEPTIONS: u8 = 0x1;
        const FAT: u8 = 0x40;
        const MORE: u8 = 0x80;
        let mut clauses = Vec::new();
        let mut reader = Reader::new(sections, WHAT);
        loop {
            let [kind, a, b, c] = reader.array()?;
            let fat = kind & FAT != 0;
            let size = if fat { u32::from_le_bytes([a, b, c, 0]) as usize } else { a.into() };
            if kind & EXCEPTIONS != 0 {
                // Some compilers leave the header out of the size; dividing gives the right count either way.
                let mut rows = reader;
                for _ in 0..size / if fat { 24 } else { 12 } {
                    let (flags, protected, handler) = if fat {
                        (rows.u32()?, (rows.u32()?, rows.u32()?), (rows.u32()?, rows.u32()?))
                    } else {
                        let flags = rows.u16()?.into();
                        (flags, (rows.u16()?.into(), rows.u8()?.into()), (rows.u16()?.into(), rows.u8()?.into()))
                    };
                    clauses.push(Clause::new(flags, protected, handler, rows.u32()?, code_size)?);
                }
                return Ok(clauses);
            }
            if kind & MORE == 0 {
                return Ok(clauses);
            }
            reader.bytes(size.next_multiple_of(4).saturating_sub(4))?;
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct MethodBody<'a> {
    pub code: &'a [u8],
    pub max_stack: u16,
    pub init_locals: bool,
    /// The `StandAloneSig` of the locals, or nil.
    pub locals: Token,
    sections: Option<&'a [u8]>,
}

impl<'a> MethodBody<'a> {
    /// Reads the body that starts `bytes` and lies at `rva`, which decides the padding before its sections.
    pub fn parse(bytes: &'a [u8], rva: u32) -> Result<MethodBody<'a>> {
        const MORE_SECTIONS: u16 = 0x8;
        const INIT_LOCALS: u16 = 0x10;
        let mut reader = Reader::new(bytes, WHAT);
        let first = reader.u8()?;
        if first & 3 == 2 {
            let code = reader.bytes((first >> 2).into())?;
            return Ok(MethodBody { code, max_stack: 8, init_locals: false, locals: Token(0), sections: None });
        }
        let flags = u16::from_le_bytes([first, reader.u8()?]);
        let header_size = usize::from(flags >> 12) * 4;
        if first & 3 != 3 || header_size < 12 {
            return Err(reader.malformed());
        }
        let (max_stack, code_size, locals) = (reader.u16()?, reader.u32()? as usize, Token(reader.u32()?));
        reader = reader.after(header_size - 12)?;
        let code = reader.bytes(code_size)?;
        let padding = (rva as usize + code_size).wrapping_neg() % 4;
        let sections = if flags & MORE_SECTIONS != 0 { Some(reader.after(padding)?.rest()) } else { None };
        Ok(MethodBody { code, max_stack, init_locals: flags & INIT_LOCALS != 0, locals, sections })
    }

    pub fn has_clauses(&self) -> bool {
        self.sections.is_some()
    }

    /// The exception clauses, innermost first.
    pub fn clauses(&self) -> Result<Vec<Clause>> {
        self.sections.map_or(Ok(Vec::new()), |sections| Clause::parse_sections(sections, self.code.len() as u32))
    }
}
