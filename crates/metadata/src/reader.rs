//! A checked cursor over little-endian bytes.

use std::ffi::CStr;

use crate::{MetadataError, Result};

#[derive(Clone, Copy, Debug)]
pub struct Reader<'a> {
    rest: &'a [u8],
    what: &'static str,
}

impl<'a> Reader<'a> {
    /// `what` names the structure in errors, as in "a method body".
    #[inline]
    pub fn new(bytes: &'a [u8], what: &'static str) -> Reader<'a> {
        Reader { rest: bytes, what }
    }

    #[inline]
    pub fn at(bytes: &'a [u8], offset: usize, what: &'static str) -> Result<Reader<'a>> {
        Reader::new(bytes, what).after(offset)
    }

    /// At the first argument in a custom attribute's value, which follows a prolog (II.23.3).
    pub fn attribute(value: &'a [u8]) -> Result<Reader<'a>> {
        Reader::at(value, 2, "an attribute")
    }

    /// A cursor `count` bytes further on.
    #[inline]
    pub fn after(mut self, count: usize) -> Result<Reader<'a>> {
        self.bytes(count)?;
        Ok(self)
    }

    #[inline]
    pub fn rest(&self) -> &'a [u8] {
        self.rest
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.rest.is_empty()
    }

    pub fn malformed(&self) -> MetadataError {
        MetadataError::Malformed(self.what)
    }

    #[inline]
    pub fn bytes(&mut self, count: usize) -> Result<&'a [u8]> {
        self.rest.split_off(..count).ok_or(MetadataError::Truncated(self.what))
    }

    #[inline]
    pub fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        let (head, rest) = self.rest.split_first_chunk().ok_or(MetadataError::Truncated(self.what))?;
        self.rest = rest;
        Ok(*head)
    }

    #[inline]
    pub fn u8(&mut self) -> Result<u8> {
        self.array().map(u8::from_le_bytes)
    }

    #[inline]
    pub fn u16(&mut self) -> Result<u16> {
        self.array().map(u16::from_le_bytes)
    }

    #[inline]
    pub fn u32(&mut self) -> Result<u32> {
        self.array().map(u32::from_le_bytes)
    }

    #[inline]
    pub fn u64(&mut self) -> Result<u64> {
        self.array().map(u64::from_le_bytes)
    }

    /// A compressed unsigned integer (II.23.2).
    #[inline]
    pub fn compressed(&mut self) -> Result<u32> {
        match self.u8()? {
            first @ 0..=0x7F => Ok(first.into()),
            first @ 0x80..=0xBF => Ok(u32::from(first & 0x3F) << 8 | u32::from(self.u8()?)),
            first @ 0xC0..=0xDF => {
                let [a, b, c] = self.array()?;
                Ok(u32::from_be_bytes([first & 0x1F, a, b, c]))
            }
            _ => Err(self.malformed()),
        }
    }

    /// A compressed signed integer, whose sign is rotated into the lowest bit.
    pub fn compressed_signed(&mut self) -> Result<i32> {
        let before = self.rest.len();
        let rotated = self.compressed()? as i32;
        let magnitude_bits = match before - self.rest.len() {
            1 => 6,
            2 => 13,
            _ => 28,
        };
        Ok((rotated >> 1) - ((rotated & 1) << magnitude_bits))
    }

    /// Bytes preceded by their compressed length.
    #[inline]
    pub fn blob(&mut self) -> Result<&'a [u8]> {
        let length = self.compressed()?;
        self.bytes(length as usize)
    }

    /// UTF-8 ended by a zero byte.
    #[inline]
    pub fn terminated_str(&mut self) -> Result<&'a str> {
        let length =
            CStr::from_bytes_until_nul(self.rest).map_err(|_| MetadataError::Truncated(self.what))?.count_bytes();
        let bytes = self.bytes(length + 1)?;
        str::from_utf8(&bytes[..length]).map_err(|_| self.malformed())
    }

    /// The bytes of a custom attribute's string (II.23.3), which may be null.
    pub fn serialized_bytes(&mut self) -> Result<Option<&'a [u8]>> {
        if self.rest.first() == Some(&0xFF) {
            self.u8()?;
            return Ok(None);
        }
        self.blob().map(Some)
    }

    /// The same, where it is a name and so must be well-formed.
    pub fn serialized_str(&mut self) -> Result<Option<&'a str>> {
        self.serialized_bytes()?.map(str::from_utf8).transpose().map_err(|_| self.malformed())
    }
}
