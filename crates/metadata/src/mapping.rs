//! Maps files into memory for the life of the process.

#![allow(unsafe_code)]

use std::fs::File;
use std::io;
use std::path::Path;

pub(crate) fn map(path: &Path) -> io::Result<&'static [u8]> {
    // Checked before opening, because opening a FIFO would block.
    if !path.metadata()?.is_file() {
        return Err(io::Error::new(io::ErrorKind::InvalidInput, "it is not a regular file"));
    }
    let file = File::open(path)?;
    // SAFETY: the mapping is read-only and never unmapped. As with a shared library, whoever runs a program must not
    // rewrite its files in place meanwhile.
    let mapping = unsafe { memmap2::Mmap::map(&file) }?;
    Ok(Box::leak(Box::new(mapping)))
}
