//! Writes the blobs that a growable module needs: signatures taken from other modules, and method bodies.

use crate::{Element, MetadataError, SigReader, Table, Token};

/// Appends a compressed unsigned integer (II.23.2). Bits above the 29 that it can hold are lost.
pub fn write_compressed(bytes: &mut Vec<u8>, value: u32) {
    match value {
        0..0x80 => bytes.push(value as u8),
        0x80..0x4000 => bytes.extend((value as u16 | 0x8000).to_be_bytes()),
        _ => bytes.extend((value & 0x1FFF_FFFF | 0xC000_0000).to_be_bytes()),
    }
}

/// Copies signatures, replacing each type's token with what a function makes of it.
pub struct SigCopier<'a, E> {
    reader: SigReader<'a>,
    copy: Vec<u8>,
    replace: &'a mut dyn FnMut(Token) -> Result<Token, E>,
    malformed: &'a dyn Fn(MetadataError) -> E,
}

impl<'a, E> SigCopier<'a, E> {
    pub fn new(
        blob: &'a [u8],
        replace: &'a mut dyn FnMut(Token) -> Result<Token, E>,
        malformed: &'a dyn Fn(MetadataError) -> E,
    ) -> Self {
        SigCopier { reader: SigReader::new(blob), copy: Vec::with_capacity(blob.len()), replace, malformed }
    }

    /// The signature of a field or method.
    pub fn member(mut self) -> Result<Vec<u8>, E> {
        let count = match self.reader.is_field() {
            true => self.verbatim(SigReader::field_header).map(|()| 1)?,
            false => self.verbatim(SigReader::method_header)?.param_count + 1,
        };
        self.types(count, 0).map(|()| self.copy)
    }

    /// The signature of a `TypeSpec`.
    pub fn ty(mut self) -> Result<Vec<u8>, E> {
        self.types(1, 0).map(|()| self.copy)
    }

    fn verbatim<T>(&mut self, read: impl FnOnce(&mut SigReader<'a>) -> crate::Result<T>) -> Result<T, E> {
        let before = self.reader.rest();
        let value = read(&mut self.reader).map_err(self.malformed)?;
        self.copy.extend(&before[..before.len() - self.reader.rest().len()]);
        Ok(value)
    }

    /// Rewrites what has been copied from `position` on as a token.
    fn token(&mut self, position: usize, token: Token) -> Result<(), E> {
        let token = (self.replace)(token)?;
        let tag = [Table::TypeDef, Table::TypeRef, Table::TypeSpec].iter().position(|&table| token.is(table));
        let tag = tag.ok_or_else(|| (self.malformed)(MetadataError::BadToken(token)))?;
        self.copy.truncate(position);
        write_compressed(&mut self.copy, token.row() << 2 | tag as u32);
        Ok(())
    }

    fn types(&mut self, count: u32, depth: u32) -> Result<(), E> {
        if depth > SigReader::MAX_DEPTH {
            return Err((self.malformed)(MetadataError::Malformed("a signature")));
        }
        for _ in 0..count {
            let start = self.copy.len();
            let head = self.verbatim(SigReader::element)?;
            let following = match head {
                Element::Simple(_) | Element::TypeParameter(_) | Element::MethodParameter(_) | Element::Handle(_) => 0,
                Element::Named { token, .. } => self.token(start + 1, token).map(|()| 0)?,
                Element::Modifier { token, .. } => self.token(start + 1, token).map(|()| 1)?,
                Element::Instance { definition, count, .. } => {
                    self.token(start + 2, definition)?;
                    write_compressed(&mut self.copy, count);
                    count
                }
                Element::HandleInstance { count, .. } => count,
                Element::FnPointer => self.verbatim(SigReader::method_header)?.param_count + 1,
                Element::Vector | Element::Array | Element::ByRef | Element::Pointer => 1,
                Element::Pinned | Element::Sentinel | Element::HandleModifier { .. } => 1,
            };
            self.types(following, depth + 1)?;
            if head == Element::Array {
                self.verbatim(SigReader::array_shape)?;
            }
        }
        Ok(())
    }
}

/// An exception clause as a fat section stores it: flags, the offset and length of the protected block and of the
/// handler, and a class token or a filter's offset.
pub type StoredClause = [u32; 6];

/// A method body with a fat header (II.25.4.3), to be kept at an aligned address.
pub fn encode_body(code: &[u8], max_stack: u16, init_locals: bool, locals: Token, clauses: &[StoredClause]) -> Vec<u8> {
    const FAT_HEADER: u16 = 0x3003;
    const FAT_EXCEPTIONS: u32 = 0x41;
    let flags = FAT_HEADER | u16::from(!clauses.is_empty()) << 3 | u16::from(init_locals) << 4;
    let header = [u32::from(flags) | u32::from(max_stack) << 16, code.len() as u32, locals.0];
    let mut body = Vec::from_iter(header.into_iter().flat_map(u32::to_le_bytes));
    body.extend(code);
    if !clauses.is_empty() {
        body.resize(body.len().next_multiple_of(4), 0);
        let section = FAT_EXCEPTIONS | (4 + size_of_val(clauses) as u32) << 8;
        body.extend([section].iter().chain(clauses.as_flattened()).flat_map(|word| word.to_le_bytes()));
    }
    body
}
