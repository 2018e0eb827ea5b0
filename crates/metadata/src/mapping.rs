//! Brings files into memory.

#![allow(unsafe_code)]

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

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

pub(crate) fn map_briefly(path: &Path) -> io::Result<memmap2::Mmap> {
    // SAFETY: the mapping is read-only. As with a shared library, whoever runs a program must not rewrite its files in
    // place meanwhile.
    unsafe { memmap2::Mmap::map(&open(path)?) }
}

pub(crate) fn map(path: &Path) -> io::Result<&'static [u8]> {
    Ok(Box::leak(Box::new(map_briefly(path)?)))
}
