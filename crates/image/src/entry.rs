//! Entries: the nodes of the graph by which an image names things.

use std::hash::BuildHasher;
use std::ops::Range;

use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;

use crate::{Image, Reader, Writer};

/// The index of an entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Ref(pub u32);

pub type Refs = SmallVec<[Ref; 4]>;

macro_rules! kinds {
    ($($(#[$doc:meta])* $name:ident,)*) => {
        /// Each is described as its children, then its operand.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Kind {
            $($(#[$doc])* $name,)*
        }

        const KINDS: &[Kind] = &[$(Kind::$name),*];
    };
}

kinds! {
    /// None; an [`crate::AssemblyId`].
    Assembly,
    /// The assemblies that code mentions, then all that those refer to and their bindings; the length of the first part.
    Needs,
    /// An assembly, and the one that its `AssemblyRef` row means; the row. Between plain ones it goes without saying.
    Binding,
    /// The assembly; a `TypeDef` row.
    Definition,
    /// The definition and its arguments.
    Instance,
    /// The element; the rank, or 0 for `T[]`.
    Array,
    ByRef,
    Pointer,
    /// The owner and any type arguments; a `MethodDef` row.
    Method,
    /// The array type; a place among its methods.
    ArrayMethod,
    /// The owner; a number that [`crate::Stubs`] understands.
    Stub,
    /// The owner; a `Field` row.
    Field,
    /// CoreLib; its number.
 Placeholder,
 /// Whatever the linker likes.
    Symbol,
}

pub struct Entry<'a> {
    pub kind: Kind,
    /// They come before it in the table.
    pub children: Refs,
    pub operand: &'a [u8],
}

impl<'a> Entry<'a> {
    #[inline]
    pub(crate) fn parse(bytes: &'a [u8], own: Ref) -> Option<Entry<'a>> {
        let mut reader = Reader::new(bytes);
        let kind = *KINDS.get(reader.number::<usize>()?)?;
        let children = reader.list(|reader| reader.number().map(Ref).filter(|&child| child < own))?;
        Some(Entry { kind, children, operand: reader.rest() })
    }

    /// For an entry that [`Table::add_symbol`] made.
    #[inline]
    pub fn reader(self) -> Reader<'a> {
        Reader::with_references(self.operand, self.children)
    }

    #[inline]
    pub fn number(&self) -> Option<u32> {
        Reader::new(self.operand).number()
    }
}

/// Entries being gathered, each only once.
#[derive(Default)]
pub struct Table {
    pub(crate) contents: Writer,
    pub(crate) ends: Vec<u32>,
    /// By the hash of their bytes or, if that is taken, the next free number.
    known: FxHashMap<u64, Ref>,
}

/// How deep entries may nest. The loader's own limit on generic nesting is lower.
pub(crate) const MOST_DEPTH: u32 = 600;

impl Table {
    pub(crate) fn operand(&self, entry: Ref) -> &[u8] {
        Entry::parse(&self.contents.bytes[self.range(entry)], entry).expect("`add` wrote it").operand
    }

    fn range(&self, entry: Ref) -> Range<usize> {
        let index = entry.0 as usize;
        index.checked_sub(1).map_or(0, |previous| self.ends[previous]) as usize..self.ends[index] as usize
    }

    pub fn add(&mut self, kind: Kind, children: &[Ref], operand: &[u8]) -> Ref {
        let start = self.contents.bytes.len();
        self.contents.number(kind as u8).count(children.len());
        children.iter().for_each(|child| _ = self.contents.number(child.0));
        self.contents.bytes.extend_from_slice(operand);
        let bytes = &self.contents.bytes;
        let mut hash = FxBuildHasher.hash_one(&bytes[start..]);
        while let Some(&other) = self.known.get(&hash) {
            if bytes[self.range(other)] == bytes[start..] {
                self.contents.bytes.truncate(start);
                return other;
            }
            hash = hash.wrapping_add(1);
        }
        let entry = Ref(self.ends.len() as u32);
        self.ends.push(bytes.len() as u32);
        self.known.insert(hash, entry);
        entry
    }

    pub fn add_numbered(&mut self, kind: Kind, children: &[Ref], number: u32) -> Ref {
        self.add(kind, children, &Writer::default().number(number).bytes)
    }

    pub fn add_symbol(&mut self, symbol: &Writer) -> Ref {
        self.add(Kind::Symbol, &symbol.references, &symbol.bytes)
    }

    /// Copies an image's entry here. `copies` remembers those of that image that have been.
    pub(crate) fn import(&mut self, from: &Image, entry: Ref, copies: &mut [Option<Ref>], depth: u32) -> Option<Ref> {
        if let Some(copy) = copies.get(entry.0 as usize)? {
            return Some(*copy);
        }
        let Entry { kind, mut children, operand } = from.entry(entry).filter(|_| depth < MOST_DEPTH)?;
        for child in &mut children {
            *child = self.import(from, *child, copies, depth + 1)?;
        }
        Some(*copies[entry.0 as usize].insert(self.add(kind, &children, operand)))
    }
}
