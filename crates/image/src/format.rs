//! The layout of an image's file, and of the data that follows its code in memory.
//!
//! ```text
//! prefix    magic, the length of the root's path, the path: the same in every build of Claret
//! header    the build, the processor, a checksum of the rest of it and the tables, and the counts
//! tables    ends of entries | entries | slots' symbols | assemblies' contents | directory | index
//! records   each with a checksum of itself and its code
//! code      from a page boundary: a stub for each call slot, checksummed with the tables; then the methods
//! ```

use std::ops::Range;

pub(crate) const MAGIC: &[u8; 8] = b"ClaretIm";
pub const PAGE: usize = claret_sys::memory::LARGEST_PAGE_SIZE;
/// A record's key, then where it and its code end.
pub(crate) const DIRECTORY_ROW: usize = 16;

/// An entry, then a [`crate::Content`].
pub(crate) const ASSEMBLY_ROW: usize = 4 + crate::Content::SIZE;

/// Code is good only for these.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Build {
    /// Of the build of Claret, and the kind of code.
    pub identity: u64,
    /// The instruction sets that the code may use, as the code generator numbers them.
    pub processor: u32,
}

impl Build {
    pub(crate) const SIZE: usize = 12;

    pub fn new(build_id: &[u8], kind: u64, processor: u32) -> Build {
        Build { identity: xxhash_rust::xxh3::xxh3_64_with_seed(build_id, kind), processor }
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Counts {
    pub entries: usize,
    pub entry_bytes: usize,
    pub lazy_slots: usize,
    /// These include the lazy ones, and come first.
    pub call_slots: usize,
    pub slots: usize,
    pub records: usize,
    pub record_bytes: usize,
    pub code_bytes: usize,
    pub assemblies: usize,
}

impl Counts {
    pub const SIZE: usize = 36;

    pub fn to_bytes(self) -> [u8; Counts::SIZE] {
        let Counts {
            entries,
            entry_bytes,
            lazy_slots,
            call_slots,
            slots,
            records,
            record_bytes,
            code_bytes,
            assemblies,
        } = self;
        let counts =
            [entries, entry_bytes, lazy_slots, call_slots, slots, records, record_bytes, code_bytes, assemblies];
        counts.map(|count| (count as u32).to_le_bytes()).as_flattened().try_into().expect("nine counts")
    }

    pub fn parse(bytes: &[u8]) -> Option<Counts> {
        let counts: [[u8; 4]; 9] = *bytes.as_chunks().0.first_chunk()?;
        let [entries, entry_bytes, lazy_slots, call_slots, slots, records, record_bytes, code_bytes, assemblies] =
            counts.map(|count| u32::from_le_bytes(count) as usize);
        let counts = Counts {
            entries,
            entry_bytes,
            lazy_slots,
            call_slots,
            slots,
            records,
            record_bytes,
            code_bytes,
            assemblies,
        };
        (lazy_slots <= call_slots && call_slots <= slots && counts.stub_bytes() <= code_bytes).then_some(counts)
    }

    /// At most half of the index is used.
    pub fn index_length(self) -> usize {
        (2 * self.records).next_power_of_two()
    }

    pub fn stub_bytes(self) -> usize {
        crate::machine::stub_offset(self.call_slots).next_multiple_of(16)
    }

    pub fn data(self) -> Data {
        Data { start: self.code_bytes.next_multiple_of(PAGE), counts: self }
    }
}

/// Where each part is in the file.
#[derive(Clone)]
pub(crate) struct Sections {
    pub ends: Range<usize>,
    pub entries: Range<usize>,
    pub symbols: Range<usize>,
    pub assemblies: Range<usize>,
    pub directory: Range<usize>,
    pub index: Range<usize>,
    pub records: Range<usize>,
    pub code: Range<usize>,
}

impl Sections {
    pub fn new(mut end: usize, counts: Counts) -> Sections {
        let mut next = |size: usize| {
            end += size;
            end - size..end
        };
        let (ends, entries, symbols) = (next(4 * counts.entries), next(counts.entry_bytes), next(4 * counts.slots));
        let assemblies = next(ASSEMBLY_ROW * counts.assemblies);
        let (directory, index) = (next(DIRECTORY_ROW * counts.records), next(4 * counts.index_length()));
        let records = next(counts.record_bytes);
        let code = records.end.next_multiple_of(PAGE);
        Sections { ends, entries, symbols, assemblies, directory, index, records, code: code..code + counts.code_bytes }
    }
}

/// The zeroed, private words of eight bytes that follow the code in memory.
#[derive(Clone, Copy, Debug)]
pub struct Data {
    /// From the start of the code.
    pub start: usize,
    counts: Counts,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Word {
    /// The address to which code goes, with that of a word in hand, to have a call bound or when a count runs out.
    Runtime,
    /// The value of a symbol. A lazy one is first a copy of [`Word::Runtime`].
    Slot(u32),
    /// The calls left to a record's code before it goes to the runtime.
    Calls(u32),
    /// The turns left to its loops.
    Turns(u32),
}

impl Data {
    pub fn words(self) -> usize {
        1 + self.counts.slots + 2 * self.counts.records
    }

    /// They are the first slots.
    pub fn lazy_slots(self) -> u32 {
        self.counts.lazy_slots as u32
    }

    #[inline]
    pub fn index(self, word: Word) -> usize {
        match word {
            Word::Runtime => 0,
            Word::Slot(slot) => 1 + slot as usize,
            Word::Calls(record) => 1 + self.counts.slots + record as usize,
            Word::Turns(record) => 1 + self.counts.slots + self.counts.records + record as usize,
        }
    }

    pub fn word(self, index: usize) -> Word {
        let Counts { slots, records, .. } = self.counts;
        match index.checked_sub(1) {
            None => Word::Runtime,
            Some(index) if index < slots => Word::Slot(index as u32),
            Some(index) if index < slots + records => Word::Calls((index - slots) as u32),
            Some(index) => Word::Turns((index - slots - records) as u32),
        }
    }

    /// From the start of the code.
    pub(crate) fn offset(self, word: Word) -> usize {
        self.start + 8 * self.index(word)
    }
}
