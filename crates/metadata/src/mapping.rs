//! Brings files into memory.

#![allow(unsafe_code)]

use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

/// It differs for any other file, and after any write: no program can set the time of a file's last change.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stamp(pub [i64; 4]);

impl Stamp {
    fn new(file: &std::fs::Metadata) -> Stamp {
        let time = |seconds: i64, nanoseconds| seconds.wrapping_mul(1_000_000_000).wrapping_add(nanoseconds);
        let (modified, changed) = (time(file.mtime(), file.mtime_nsec()), time(file.ctime(), file.ctime_nsec()));
        Stamp([file.ino() as i64, file.size() as i64, modified, changed])
    }

    pub fn of(path: &Path) -> Option<Stamp> {
        path.metadata().ok().as_ref().map(Stamp::new)
    }
}

fn open(path: &Path) -> io::Result<File> {
    // Checked before opening, because opening a FIFO would block.
    if !path.metadata()?.is_file() {
        return Err(io::Error::new(io::ErrorKind::InvalidInput, "it is not a regular file"));
    }
    File::open(path)
}

pub(crate) fn read(path: &Path) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    open(path)?.read_to_end(&mut bytes).map(|_| bytes)
}

pub(crate) fn map_briefly(path: &Path) -> io::Result<(memmap2::Mmap, Stamp)> {
    let file = open(path)?;
    let facts = file.metadata()?;
    // SAFETY: the mapping is read-only. As with a shared library, whoever runs a program must not rewrite its files in
    // place meanwhile.
    Ok((unsafe { memmap2::MmapOptions::new().len(facts.len() as usize).map(&file) }?, Stamp::new(&facts)))
}

pub(crate) fn map(path: &Path) -> io::Result<(&'static [u8], Stamp)> {
    let (mapping, stamp) = map_briefly(path)?;
    Ok((Box::leak(Box::new(mapping)), stamp))
}
