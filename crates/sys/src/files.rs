//! Files: opening them with care, mapping them and locking them.

use std::ffi::CStr;
use std::fs::{File, Metadata, OpenOptions};
use std::io;
use std::ops::Deref;
use std::os::fd::{AsRawFd, FromRawFd};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::Path;

use crate::process;

fn open_regular(options: &mut OpenOptions, path: &Path) -> io::Result<Option<(File, Metadata)>> {
    // Opening a FIFO would otherwise block.
    let file = options.read(true).custom_flags(libc::O_NONBLOCK).open(path)?;
    let facts = file.metadata()?;
    Ok(facts.is_file().then_some((file, facts)))
}

fn is_own(facts: &Metadata) -> bool {
    [process::user(), 0].contains(&facts.uid()) && facts.mode() & 0o022 == 0
}

/// Opens a file for reading. `None` unless it is a regular one that only this user, or root, can have written.
pub fn open_own(path: &Path) -> io::Result<Option<File>> {
    Ok(open_regular(&mut File::options(), path)?.and_then(|(file, facts)| is_own(&facts).then_some(file)))
}

/// The same for writing too. It is created if it is missing.
pub fn edit_own(path: &Path) -> io::Result<Option<File>> {
    let opened = open_regular(File::options().write(true).create(true).mode(0o600), path)?;
    Ok(opened.and_then(|(file, facts)| is_own(&facts).then_some(file)))
}

/// Like [`open_own`], but whoever can write `peer` may have written it too.
pub fn open_as_safe_as(path: &Path, peer: &Path) -> io::Result<Option<File>> {
    let Some((file, facts)) = open_regular(&mut File::options(), path)? else { return Ok(None) };
    let peer = peer.metadata()?;
    let shared_bits = if facts.gid() == peer.gid() { 0o022 } else { 0o002 };
    let is_safe = [process::user(), 0, peer.uid()].contains(&facts.uid())
        && facts.mode() & 0o022 & !(peer.mode() & shared_bits) == 0;
    Ok(is_safe.then_some(file))
}

/// Options that refuse a symbolic link.
pub fn not_following_links() -> OpenOptions {
    let mut options = File::options();
    options.custom_flags(libc::O_NOFOLLOW);
    options
}

/// Maps a file for the life of the process. It must be one that is replaced, and never written in place.
pub fn map(file: &File) -> io::Result<&'static [u8]> {
    // SAFETY: the mapping is read-only and never unmapped, and such a file does not change.
    let mapping = unsafe { memmap2::Mmap::map(file) }?;
    Ok(Box::leak(Box::new(mapping)))
}

/// Maps such a file for a while.
pub fn view(file: &File) -> io::Result<impl Deref<Target = [u8]> + use<>> {
    // SAFETY: the mapping is read-only, and such a file does not change.
    unsafe { memmap2::Mmap::map(file) }
}

/// Makes a file one of the process's modules, as `/proc` lists them.
pub fn map_as_module(file: &File) -> io::Result<()> {
    // SAFETY: nothing reads the mapping.
    unsafe { memmap2::MmapOptions::new().len(1).map_exec(file) }.map(std::mem::forget)
}

/// `length` bytes of a file from `offset` on, which belong at `place`. Both are multiples of the page size.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Extent {
    pub place: usize,
    pub offset: usize,
    pub length: usize,
}

/// `size` bytes, for the life of the process, that are zero outside the extents. The file must not change.
pub fn map_extents(file: &File, size: usize, extents: &[Extent]) -> io::Result<&'static [u8]> {
    let file_size = file.metadata()?.len() as usize;
    let ends_by = |start: usize, length: usize, end: usize| start.checked_add(length).is_some_and(|own| own <= end);
    if !extents.iter().all(|it| ends_by(it.place, it.length, size) && ends_by(it.offset, it.length, file_size)) {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    if size == 0 {
        return Ok(&[]);
    }
    let map = |address: usize, length, flags, descriptor, offset: usize| {
        // SAFETY: it maps anywhere, or within the mapping that was made first.
        match unsafe {
            libc::mmap(address as _, length, libc::PROT_READ, libc::MAP_PRIVATE | flags, descriptor, offset as _)
        } {
            libc::MAP_FAILED => Err(io::Error::last_os_error()),
            start => Ok(start as usize),
        }
    };
    let start = map(0, size, libc::MAP_ANONYMOUS, -1, 0)?;
    for extent in extents {
        map(start + extent.place, extent.length, libc::MAP_FIXED, file.as_raw_fd(), extent.offset)?;
    }
    // SAFETY: all of it is readable, and is never unmapped.
    Ok(unsafe { std::slice::from_raw_parts(start as *const u8, size) })
}

/// A file that is in no folder. The name shows only in `/proc`.
pub fn in_memory(name: &CStr) -> io::Result<File> {
    // SAFETY: the name is a C string.
    let descriptor = unsafe { libc::memfd_create(name.as_ptr(), libc::MFD_CLOEXEC) };
    if descriptor < 0 {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: the descriptor is new and has no other owner.
    Ok(unsafe { File::from_raw_fd(descriptor) })
}

/// These locks belong to the open file, so they pass to a child with it.
fn lock(file: &File, command: i32, kind: i32, start: u64, length: i64) -> io::Result<()> {
    let range =
        libc::flock { l_type: kind as _, l_whence: libc::SEEK_SET as _, l_start: start as _, l_len: length, l_pid: 0 };
    // SAFETY: it only reads `range`.
    if unsafe { libc::fcntl(file.as_raw_fd(), command, &range) } == 0 {
        Ok(())
    } else {
        Err(io::Error::last_os_error())
    }
}

pub fn try_lock_byte(file: &File, byte: u64) -> bool {
    lock(file, libc::F_OFD_SETLK, libc::F_WRLCK, byte, 1).is_ok()
}

pub fn wait_until_unlocked(file: &File) -> io::Result<()> {
    lock(file, libc::F_OFD_SETLKW, libc::F_RDLCK, 0, 0)
}
