//! Files: opening them with care, mapping them and locking them.

use std::ffi::CStr;
use std::fs::{File, OpenOptions};
use std::io;
use std::os::fd::{AsRawFd, FromRawFd};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::Path;

use crate::process;

/// Opens a file for reading. `None` unless it is a regular one that only this user, or root, can have written.
pub fn open_own(path: &Path) -> io::Result<Option<File>> {
    // Opening a FIFO would otherwise block.
    let file = File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path)?;
    let facts = file.metadata()?;
    let is_own = facts.is_file() && [process::user(), 0].contains(&facts.uid()) && facts.mode() & 0o022 == 0;
    Ok(is_own.then_some(file))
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
