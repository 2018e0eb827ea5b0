//! Reading an image in place. Its tables are checked when it is opened, and each record when it is asked for.

use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use claret_sys::files;
use rustc_hash::FxHashMap;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use crate::format::{ASSEMBLY_ROW, Counts, DIRECTORY_ROW, MAGIC, Sections};
use crate::{
    Access, AssemblyId, Build, Content, Data, Entry, Key, Kind, Mapped, PREAMBLE_SIZE, Reader, Record, Ref, Refs, Use,
    Writer,
};

#[derive(Debug, thiserror::Error)]
pub enum ImageError {
    #[error("{0}")]
    Io(#[from] io::Error),
    #[error("another user could have written it")]
    Untrusted,
    #[error("it is damaged")]
    Damaged,
    #[error("it is for another build of Claret")]
    OtherBuild,
    #[error("it is for another processor")]
    OtherProcessor,
}

#[derive(Clone)]
pub struct Image {
    bytes: &'static [u8],
    root: &'static Path,
    counts: Counts,
    sections: Sections,
}

#[inline]
fn u32_at(bytes: &[u8], offset: usize) -> Option<usize> {
    Some(u32::from_le_bytes(*bytes.get(offset..)?.first_chunk()?) as usize)
}

#[inline]
fn u64_at(bytes: &[u8], offset: usize) -> Option<u64> {
    Some(u64::from_le_bytes(*bytes.get(offset..)?.first_chunk()?))
}

/// The root, and where the header starts.
fn prefix(bytes: &[u8]) -> Option<(&Path, usize)> {
    let root = bytes.strip_prefix(MAGIC)?.get(4..4 + u32_at(bytes, MAGIC.len())?)?;
    Some((Path::new(OsStr::from_bytes(root)), MAGIC.len() + 4 + root.len()))
}

impl Image {
    /// The root of an image of any build.
    pub fn root_of(path: &Path) -> Option<PathBuf> {
        Some(prefix(files::map(&files::open_own(path).ok()??).ok()?)?.0.to_owned())
    }

    /// What an image says that it is for.
    pub fn build_of(bytes: &[u8]) -> Option<Build> {
        let (_, header) = prefix(bytes)?;
        Some(Build { identity: u64_at(bytes, header)?, processor: u32_at(bytes, header + 8)? as u32 })
    }

    /// Maps one of the user's own for the life of the process. The file is returned so that its code can be mapped too.
    pub fn open(path: &Path, build: Build) -> Result<(Image, File), ImageError> {
        Image::map(files::open_own(path)?, build)
    }

    /// The same for one that is trusted as far as a program's file is.
    pub fn open_beside(path: &Path, program: &Path, build: Build) -> Result<(Image, File), ImageError> {
        Image::map(files::open_as_safe_as(path, program)?, build)
    }

    fn map(trusted: Option<File>, build: Build) -> Result<(Image, File), ImageError> {
        let file = trusted.ok_or(ImageError::Untrusted)?;
        Ok((Image::parse(files::map(&file)?, build)?, file))
    }

    pub fn parse(bytes: &'static [u8], build: Build) -> Result<Image, ImageError> {
        let ((root, header), own) = prefix(bytes).zip(Image::build_of(bytes)).ok_or(ImageError::Damaged)?;
        if own.identity != build.identity {
            return Err(ImageError::OtherBuild);
        }
        if own.processor != build.processor {
            return Err(ImageError::OtherProcessor);
        }
        let checked = || {
            let tables = header + Build::SIZE + 8;
            let counts = Counts::parse(bytes.get(tables..)?)?;
            let sections = Sections::new(tables + Counts::SIZE, counts);
            let stubs = &bytes.get(sections.code.clone())?[..counts.stub_bytes()];
            let checksum = xxh3_64_with_seed(&bytes[tables..sections.index.end], xxh3_64(stubs));
            (u64_at(bytes, tables - 8)? == checksum).then_some(Image { bytes, root, counts, sections })
        };
        checked().ok_or(ImageError::Damaged)
    }

    /// The assembly that it was made for.
    pub fn root(&self) -> &'static Path {
        self.root
    }

    pub(crate) fn counts(&self) -> Counts {
        self.counts
    }

    pub fn record_count(&self) -> usize {
        self.counts.records
    }

    pub fn size(&self) -> usize {
        self.bytes.len()
    }

    /// Where the code is in the file.
    pub fn code(&self) -> Range<usize> {
        self.sections.code.clone()
    }

    #[inline]
    pub fn data(&self) -> Data {
        self.counts.data()
    }

    #[inline]
    fn section(&self, range: &Range<usize>) -> &'static [u8] {
        &self.bytes[range.clone()]
    }

    #[inline]
    pub fn entry(&self, entry: Ref) -> Option<Entry<'static>> {
        let (ends, index) = (self.section(&self.sections.ends), entry.0 as usize);
        let start = if index == 0 { 0 } else { u32_at(ends, 4 * index - 4)? };
        Entry::parse(self.section(&self.sections.entries).get(start..u32_at(ends, 4 * index)?)?, entry)
    }

    fn assembly_rows(&self) -> &'static [[u8; ASSEMBLY_ROW]] {
        self.section(&self.sections.assemblies).as_chunks().0
    }

    pub fn assembly(&self, entry: Ref) -> Option<(AssemblyId<'static>, Content)> {
        let rows = self.assembly_rows();
        let row = &rows[rows.binary_search_by_key(&Some(entry.0 as usize), |row| u32_at(row, 0)).ok()?];
        let entry = self.entry(entry).filter(|entry| entry.kind == Kind::Assembly)?;
        AssemblyId::read(&mut entry.reader()).zip(Content::parse(&row[4..]))
    }

    pub(crate) fn contents(&self) -> impl DoubleEndedIterator<Item = (Ref, Content)> {
        self.assembly_rows().iter().filter_map(|row| Some((Ref(u32_at(row, 0)? as u32), Content::parse(&row[4..])?)))
    }

    /// In the order in which records came to need them.
    pub fn assemblies(&self) -> impl DoubleEndedIterator<Item = (AssemblyId<'static>, Content)> {
        self.contents().filter_map(|(entry, _)| self.assembly(entry))
    }

    /// Tells whether all the assemblies that a record depends on pass a test.
    pub fn depending_on(&self, test: impl Fn(AssemblyId, Content) -> bool) -> impl FnMut(&Stored) -> bool {
        let mut verdicts = FxHashMap::default();
        move |stored| {
            if let Some(&known) = verdicts.get(&stored.needs) {
                return known;
            }
            let mut passes = |entry| {
                *verdicts.entry(entry).or_insert_with(|| match self.assembly(entry) {
                    Some((id, content)) => test(id, content),
                    None => self.entry(entry).is_some_and(|entry| entry.kind == Kind::Binding),
                })
            };
            let verdict = self.entry(stored.needs).is_some_and(|needs| needs.children.into_iter().all(&mut passes));
            *verdicts.entry(stored.needs).or_insert(verdict)
        }
    }

    #[inline]
    pub fn symbol(&self, slot: u32) -> Option<Entry<'static>> {
        self.entry(Ref(u32_at(self.section(&self.sections.symbols), 4 * slot as usize)? as u32))
    }

    /// A record's key, and where it and its code end.
    #[inline]
    fn row(&self, number: usize) -> Option<(Key, usize, usize)> {
        let row = self.section(&self.sections.directory).get(DIRECTORY_ROW * number..)?;
        Some((Key(u64_at(row, 0)?), u32_at(row, 8)?, u32_at(row, 12)?))
    }

    pub fn has(&self, key: Key) -> bool {
        self.number_of(key).is_some()
    }

    pub fn find(&self, key: Key) -> Option<Stored> {
        self.record(self.number_of(key)?)
    }

    fn number_of(&self, key: Key) -> Option<u32> {
        let index = self.section(&self.sections.index);
        let mut numbers = key.buckets(index.len() / 4).map_while(|bucket| u32_at(index, 4 * bucket)?.checked_sub(1));
        Some(numbers.find(|&number| self.row(number).is_some_and(|row| row.0 == key))? as u32)
    }

    /// The number of the record whose code has this offset.
    pub fn record_at(&self, offset: usize) -> Option<u32> {
        let rows = self.section(&self.sections.directory).as_chunks::<DIRECTORY_ROW>().0;
        let number = rows.partition_point(|row| u32_at(row, 12).is_some_and(|end| end <= offset));
        (offset >= self.counts.stub_bytes() && number < rows.len()).then_some(number as u32)
    }

    /// `None` if it is damaged.
    pub fn record(&self, number: u32) -> Option<Stored> {
        let (key, end, code_end) = self.row(number as usize)?;
        let first = Some((key, 0, self.counts.stub_bytes()));
        let (_, start, code_start) = number.checked_sub(1).map_or(first, |previous| self.row(previous as usize))?;
        let (checksum, bytes) = self.section(&self.sections.records).get(start..end)?.split_first_chunk()?;
        let code = self.section(&self.sections.code).get(code_start..code_end)?;
        if xxh3_64_with_seed(bytes, xxh3_64(code)) as u32 != u32::from_le_bytes(*checksum) {
            return None;
        }
        let mut rest = Reader::new(bytes);
        let (method, needs, is_uncommon) = (Ref(rest.number()?), Ref(rest.number()?), rest.flag()?);
        Some(Stored {
            number,
            key,
            method,
            needs,
            is_uncommon,
            is_shared: rest.flag()?,
            code_start,
            code,
            rest: rest.rest(),
        })
    }

    pub fn records(&self) -> impl Iterator<Item = Stored> {
        (0..self.counts.records as u32).filter_map(|number| self.record(number))
    }
}

/// A record in an image.
#[derive(Clone, Copy)]
pub struct Stored {
    pub number: u32,
    pub key: Key,
    pub method: Ref,
    pub needs: Ref,
    pub is_uncommon: bool,
    is_shared: bool,
    code_start: usize,
    code: &'static [u8],
    rest: &'static [u8],
}

impl Stored {
    /// Where its code is, preamble included, from the start of the image's.
    pub fn code(&self) -> Option<Range<usize>> {
        (!self.code.is_empty()).then_some(self.code_start..self.code_start + self.code.len())
    }

    /// The slots to fill before its code runs.
    pub fn slots(&self) -> impl Iterator<Item = u32> {
        let mut reader = Reader::new(self.rest);
        (0..reader.number().unwrap_or(0u32)).map_while(move |_| reader.number())
    }

    /// The body's entries and bytes, and the rest.
    fn parts(&self) -> Option<(Refs, &'static [u8], Reader<'static>)> {
        let mut reader = Reader::new(self.rest);
        reader.list::<(), ()>(|reader| reader.number::<u32>().map(drop))?;
        Some((reader.list(|reader| reader.number().map(Ref))?, reader.slice()?, reader))
    }

    pub fn body(&self) -> Option<Reader<'static>> {
        self.parts().map(|(references, bytes, _)| Reader::with_references(bytes, references))
    }

    pub fn to_record(self) -> Option<Record> {
        let (references, bytes, mut rest) = self.parts()?;
        let code = self.code.get(PREAMBLE_SIZE..);
        let uses = rest.list(|reader| {
            let (place, symbol) = (reader.number::<u32>()?, Ref(reader.number()?));
            let (offset, access) = (place >> 2, Access::ALL[place as usize & 3]);
            crate::can_relocate(code?, offset as usize, access).then_some(Use { offset, symbol, access })
        })?;
        let (body, code) = (
            Writer { bytes: bytes.to_vec(), references },
            code.map(|code| Mapped { bytes: code.to_vec(), uses, is_shared: self.is_shared }),
        );
        Some(Record {
            key: self.key,
            method: self.method,
            needs: self.needs,
            body,
            code,
            is_uncommon: self.is_uncommon,
        })
    }
}
