//! What images need from Linux.
#![allow(unsafe_code)]

use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, FromRawFd};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::Path;

use crate::ImageError;

/// Opens a regular file that only this user, or root, can have written.
pub(crate) fn open_own(path: &Path) -> Result<File, ImageError> {
    // Opening a FIFO would otherwise block.
    let file = File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path)?;
    let facts = file.metadata()?;
    // SAFETY: it takes nothing and cannot fail.
    let user = unsafe { libc::geteuid() };
    let is_own = facts.is_file() && [user, 0].contains(&facts.uid()) && facts.mode() & 0o022 == 0;
    if is_own { Ok(file) } else { Err(ImageError::Untrusted) }
}

pub(crate) fn map(file: &File) -> io::Result<&'static [u8]> {
    // SAFETY: the mapping is read-only and never unmapped. Claret replaces images, and never writes to one.
    let mapping = unsafe { memmap2::Mmap::map(file) }?;
    Ok(Box::leak(Box::new(mapping)))
}

/// A file in memory.
pub fn anonymous_file() -> io::Result<File> {
    // SAFETY: the name is a C string.
    let descriptor = unsafe { libc::memfd_create(c"claret-journal".as_ptr(), libc::MFD_CLOEXEC) };
    // SAFETY: a valid descriptor is new, and has no other owner.
    (descriptor >= 0).then(|| unsafe { File::from_raw_fd(descriptor) }).ok_or_else(io::Error::last_os_error)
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

pub(crate) fn try_lock_byte(file: &File, byte: u64) -> bool {
    lock(file, libc::F_OFD_SETLK, libc::F_WRLCK, byte, 1).is_ok()
}

pub(crate) fn wait_until_unlocked(file: &File) -> io::Result<()> {
    lock(file, libc::F_OFD_SETLKW, libc::F_RDLCK, 0, 0)
}

/// Whether a write of this size would end the process, by `RLIMIT_FSIZE`.
pub(crate) fn exceeds_file_limit(size: usize) -> bool {
    let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: 0 };
    // SAFETY: it writes only to `limit`.
    unsafe { libc::getrlimit(libc::RLIMIT_FSIZE, &mut limit) };
    size as u64 > limit.rlim_cur
}

/// Makes a new process a background one: it keeps none of its parent's pipes open, and yields the processors.
/// It must have opened nothing itself.
pub fn leave_parent() {
    // SAFETY: nothing in this process owns the descriptors that it inherited. The rest take only numbers.
    unsafe {
        if libc::syscall(libc::SYS_close_range, 3, u32::MAX, 0) != 0 {
            (3..libc::sysconf(libc::_SC_OPEN_MAX).min(1 << 16) as i32)
                .for_each(|descriptor| _ = libc::close(descriptor));
        }
        libc::setpriority(libc::PRIO_PROCESS, 0, 19);
        libc::setrlimit(libc::RLIMIT_CORE, &libc::rlimit { rlim_cur: 0, rlim_max: 0 });
    }
}
