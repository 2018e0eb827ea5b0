//! Brings files into memory.

#![allow(unsafe_code)]

use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::Duration;

/// It differs for any other file, and after any write: no program can set the time of a file's last change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Stamp(pub [i64; 4]);

impl Stamp {
    fn new(file: &std::fs::Metadata) -> Stamp {
        let time = |seconds: i64, nanoseconds| seconds.wrapping_mul(1_000_000_000).wrapping_add(nanoseconds);
        let (modified, changed) = (time(file.mtime(), file.mtime_nsec()), time(file.ctime(), file.ctime_nsec()));
        Stamp([file.ino() as i64, file.size() as i64, modified, changed])
    }

    /// The time of the last change, since 1970.
    pub fn changed(self) -> Duration {
        Duration::from_nanos(self.0[3].max(0) as u64)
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

/// There is no stamp if the file changed meanwhile.
pub(crate) fn read(path: &Path) -> io::Result<(Vec<u8>, Option<Stamp>)> {
    let (mut file, mut bytes) = (open(path)?, Vec::new());
    let before = Stamp::new(&file.metadata()?);
    file.read_to_end(&mut bytes)?;
    Ok((bytes, (Stamp::new(&file.metadata()?) == before).then_some(before)))
}

/// Shows a file's bytes to `look`, and keeps nothing.
pub fn peek_file<T>(path: &Path, look: impl FnOnce(&[u8], Stamp) -> T) -> io::Result<T> {
    map_briefly(path).map(|(bytes, stamp)| look(&bytes, stamp))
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
