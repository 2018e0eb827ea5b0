//! Numbers of variable length, seven bits to a byte.

use claret_abi::varint;

use crate::{Ref, Refs};

/// Bytes being written, and the entries that they mention.
///
/// Entries are kept apart, in order, so moving the bytes to another table changes only the list.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Writer {
    pub bytes: Vec<u8>,
    pub references: Refs,
}

impl Writer {
    pub fn number(&mut self, number: impl Into<u64>) -> &mut Writer {
        varint::write(&mut self.bytes, number.into());
        self
    }

    pub fn signed(&mut self, number: impl Into<i64>) -> &mut Writer {
        self.number(varint::from_signed(number.into()))
    }

    pub fn count(&mut self, count: usize) -> &mut Writer {
        self.number(count as u64)
    }

    pub fn optional(&mut self, number: Option<impl Into<u64>>) -> &mut Writer {
        self.number(number.map_or(0, |number| number.into() + 1))
    }

    pub fn slice(&mut self, bytes: &[u8]) -> &mut Writer {
        self.count(bytes.len()).bytes.extend_from_slice(bytes);
        self
    }

    pub fn reference(&mut self, entry: Ref) -> &mut Writer {
        self.references.push(entry);
        self
    }

    pub fn reader(&self) -> Reader<'_> {
        Reader { bytes: &self.bytes, references: self.references.clone().into_iter() }
    }
}

/// Every method gives `None` if the bytes do not hold what it asks for.
#[derive(Clone)]
pub struct Reader<'a> {
    bytes: &'a [u8],
    references: smallvec::IntoIter<[Ref; 4]>,
}

impl<'a> Reader<'a> {
    #[inline]
    pub fn new(bytes: &'a [u8]) -> Reader<'a> {
        Reader { bytes, references: Refs::new().into_iter() }
    }

    pub(crate) fn with_references(bytes: &'a [u8], references: Refs) -> Reader<'a> {
        Reader { bytes, references: references.into_iter() }
    }

    #[inline]
    pub fn number<T: TryFrom<u64>>(&mut self) -> Option<T> {
        varint::read(&mut self.bytes)?.try_into().ok()
    }

    pub fn signed<T: TryFrom<i64>>(&mut self) -> Option<T> {
        varint::to_signed(self.number()?).try_into().ok()
    }

    pub fn flag(&mut self) -> Option<bool> {
        self.number::<u8>().map(|flag| flag != 0)
    }

    pub fn optional<T: TryFrom<u64>>(&mut self) -> Option<Option<T>> {
        self.number::<u64>()?.checked_sub(1).map(T::try_from).transpose().ok()
    }

    #[inline]
    pub fn slice(&mut self) -> Option<&'a [u8]> {
        let length = self.number()?;
        self.bytes.split_off(..length)
    }

    /// A count, then that many items.
    #[inline]
    pub fn list<T, C: FromIterator<T>>(&mut self, mut item: impl FnMut(&mut Self) -> Option<T>) -> Option<C> {
        // Checked, so that no count costs more than the input's size.
        let count = self.number().filter(|&count: &usize| count <= self.bytes.len() + self.references.len())?;
        (0..count).map(|_| item(self)).collect()
    }

    pub fn reference(&mut self) -> Option<Ref> {
        self.references.next()
    }

    #[inline]
    pub fn rest(&self) -> &'a [u8] {
        self.bytes
    }
}
