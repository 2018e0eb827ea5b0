//! A packed program's files, which follow Claret's own executable in one file.
//!
//! ```text
//! the executable | the pages of the files | a table, in JSON | the table's offset | "ClaretPk"
//! ```
//!
//! Each file has a path below the executable's own, as if that were a folder, so none hides a real file. Pages that
//! nothing reads may be left out, and are then zero. Files are mapped where they lie, and never unpacked.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Seek, Write};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use claret_sys::files::{Extent, map_extents};

use crate::HostError;

const MAGIC: &[u8; 8] = b"ClaretPk";
const PAGE: usize = claret_sys::memory::LARGEST_PAGE_SIZE;
/// Leaving out fewer pages than this would not be worth another mapping.
const LEAST_GAP: usize = 4;

/// The folders of a bundle.
pub const PROGRAM_FOLDER: &str = "program";
pub const FRAMEWORK_FOLDER: &str = "framework";
pub const NATIVE_FOLDER: &str = "native";

/// The program's file, its properties, and each file's name, size and extents.
type Table = (String, Vec<(String, String)>, Vec<(String, usize, Vec<[usize; 3]>)>);

#[derive(Debug)]
struct Entry {
    size: usize,
    extents: Vec<Extent>,
    bytes: OnceLock<&'static [u8]>,
}

#[derive(Debug)]
pub struct Bundle {
    file: File,
    pub(crate) executable: PathBuf,
    pub(crate) program: String,
    pub(crate) properties: Vec<(String, String)>,
    entries: HashMap<String, Entry>,
}

impl Bundle {
    /// That of this process's executable, if it has one.
    pub fn own() -> Result<Option<Bundle>, HostError> {
        let path = Path::new("/proc/self/exe");
        let Ok(file) = File::open(path) else { return Ok(None) };
        let Some(table) = Bundle::table_of(&file).transpose() else { return Ok(None) };
        let executable = std::env::current_exe().map_err(|cause| HostError::unreadable(path, cause))?;
        let damaged =
            |cause: &dyn std::fmt::Display| HostError::malformed(&executable, format!("it is damaged: {cause}"));
        let table = table.map_err(|cause| damaged(&cause))?;
        let (program, properties, files): Table = serde_json::from_slice(&table).map_err(|cause| damaged(&cause))?;
        let entry = |(name, size, extents): (String, usize, Vec<[usize; 3]>)| {
            let extents = extents.into_iter().map(|[place, offset, length]| Extent { place, offset, length }).collect();
            (name, Entry { size, extents, bytes: OnceLock::new() })
        };
        Ok(Some(Bundle { file, executable, program, properties, entries: files.into_iter().map(entry).collect() }))
    }

    fn table_of(file: &File) -> io::Result<Option<Vec<u8>>> {
        let (end, mut trailer) = (file.metadata()?.len().saturating_sub(16), [[0; 8]; 2]);
        file.read_exact_at(trailer.as_flattened_mut(), end)?;
        if trailer[1] != *MAGIC {
            return Ok(None);
        }
        let start = u64::from_le_bytes(trailer[0]);
        let mut table = vec![0; end.checked_sub(start).ok_or(io::ErrorKind::UnexpectedEof)? as usize];
        file.read_exact_at(&mut table, start)?;
        Ok(Some(table))
    }

    pub(crate) fn names(&self) -> impl Iterator<Item = &str> {
        self.entries.keys().map(String::as_str)
    }

    fn entry(&self, path: &Path) -> Option<&Entry> {
        self.entries.get(path.strip_prefix(&self.executable).ok()?.to_str()?)
    }

    pub fn has(&self, path: &Path) -> bool {
        self.entry(path).is_some()
    }

    /// `None` if it has no such file.
    pub fn read(&self, path: &Path) -> Option<io::Result<&'static [u8]>> {
        let entry = self.entry(path)?;
        Some(match entry.bytes.get() {
            Some(&known) => Ok(known),
            None => map_extents(&self.file, entry.size, &entry.extents).map(|bytes| *entry.bytes.get_or_init(|| bytes)),
        })
    }

    /// Where a file that is whole lies, for mapping it in another way.
    pub fn place_of(&self, path: &Path) -> Option<(&File, usize)> {
        let entry = self.entry(path)?;
        let [Extent { place: 0, offset, length }] = entry.extents[..] else { return None };
        (length == entry.size).then_some((&self.file, offset))
    }
}

/// Adds a bundle to a file that holds the executable.
pub struct BundleWriter<'a> {
    file: &'a File,
    table: Table,
}

impl BundleWriter<'_> {
    /// `program` is the name of the main assembly's file in [`PROGRAM_FOLDER`].
    pub fn new(file: &File, program: String, properties: Vec<(String, String)>) -> BundleWriter<'_> {
        BundleWriter { file, table: (program, properties, Vec::new()) }
    }

    pub fn has(&self, name: &str) -> bool {
        self.table.2.iter().any(|(known, ..)| known == name)
    }

    pub fn add(&mut self, name: String, bytes: &[u8]) -> io::Result<()> {
        self.add_parts(name, bytes, Vec::from_iter(Some(0..bytes.len())))
    }

    /// Keeps only the pages that have some of these ranges.
    pub fn add_parts(&mut self, name: String, bytes: &[u8], mut ranges: Vec<Range<usize>>) -> io::Result<()> {
        ranges.retain(|range| !range.is_empty() && range.end <= bytes.len());
        ranges.sort_by_key(|range| range.start);
        let mut runs = Vec::<Range<usize>>::new();
        for range in ranges {
            let pages = range.start / PAGE * PAGE..range.end.next_multiple_of(PAGE).min(bytes.len());
            match runs.last_mut() {
                Some(last) if pages.start < last.end + LEAST_GAP * PAGE => last.end = last.end.max(pages.end),
                _ => runs.push(pages),
            }
        }
        let mut extents = Vec::new();
        for run in runs {
            let offset = (self.file.metadata()?.len() as usize).next_multiple_of(PAGE);
            self.file.write_all_at(&bytes[run.clone()], offset as u64)?;
            extents.push([run.start, offset, run.len()]);
        }
        self.table.2.push((name, bytes.len(), extents));
        Ok(())
    }

    pub fn finish(mut self) -> io::Result<()> {
        let start = self.file.seek(io::SeekFrom::End(0))?;
        self.file.write_all(&[&serde_json::to_vec(&self.table)?[..], &start.to_le_bytes(), MAGIC].concat())
    }
}
