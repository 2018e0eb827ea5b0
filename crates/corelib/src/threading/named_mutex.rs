//! The file through which processes share a named mutex.
//!
//! It is used through locks on three of its bytes, which the kernel drops when a process dies. Its length is 1
//! while the mutex is owned, so an owner that finds it so knows that the last one abandoned it.

use std::fs::{self, DirBuilder, File, OpenOptions, Permissions};
use std::io::{self, ErrorKind};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

const MAX_NAME_LENGTH: usize = 255;

#[derive(Clone, Copy)]
enum Byte {
    /// Held while the file is being opened or closed.
    Gate,
    /// Shared by every process that has the mutex open.
    Presence,
    Ownership,
}

pub struct SharedFile {
    pub path: PathBuf,
    file: File,
    is_locked: AtomicBool,
}

/// The file for a name, which is global to the machine or local to the session.
pub fn path(name: &str, is_for_one_user: bool) -> io::Result<PathBuf> {
    // SAFETY: neither has preconditions.
    let (user, session) = unsafe { (libc::geteuid(), libc::getsid(0)) };
    let (scope, name) = match name.strip_prefix("Global\\") {
        Some(name) => ("global".to_owned(), name),
        None => (format!("session{session}"), name.strip_prefix("Local\\").unwrap_or(name)),
    };
    if name.len() > MAX_NAME_LENGTH {
        return Err(ErrorKind::InvalidFilename.into());
    }
    if ["", ".", ".."].contains(&name) || name.contains(['/', '\\']) {
        return Err(ErrorKind::InvalidInput.into());
    }
    // Not `TMPDIR`, on which processes may disagree.
    let owner = if is_for_one_user { format!("-user{user}") } else { String::new() };
    Ok(format!("/tmp/.claret-mutexes-{scope}{owner}/{name}").into())
}

fn make_folder(folder: &Path, is_for_one_user: bool) -> io::Result<()> {
    let mode = if is_for_one_user { 0o700 } else { 0o1777 };
    match DirBuilder::new().mode(mode).create(folder) {
        Ok(()) => fs::set_permissions(folder, Permissions::from_mode(mode))?,
        Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
        Err(error) => return Err(error),
    }
    // SAFETY: it has no preconditions.
    let (found, user) = (fs::symlink_metadata(folder)?, unsafe { libc::geteuid() });
    if !found.is_dir() || is_for_one_user && (found.uid() != user || found.mode() & 0o077 != 0) {
        return Err(ErrorKind::PermissionDenied.into());
    }
    Ok(())
}

fn set_lock(file: &File, byte: Byte, kind: i32, command: i32) -> io::Result<()> {
    let lock = libc::flock { l_type: kind as i16, l_whence: 0, l_start: byte as i64, l_len: 1, l_pid: 0 };
    // SAFETY: these commands only read `lock`.
    while unsafe { libc::fcntl(file.as_raw_fd(), command, &lock) } != 0 {
        let error = io::Error::last_os_error();
        if error.kind() != ErrorKind::Interrupted {
            return Err(error);
        }
    }
    Ok(())
}

fn try_exclusive(file: &File, byte: Byte) -> bool {
    set_lock(file, byte, libc::F_WRLCK, libc::F_OFD_SETLK).is_ok()
}

/// Opens the file with its gate held. `NotFound` means that its last user has just removed it or its folder.
fn try_open(path: &Path, is_for_one_user: bool) -> io::Result<File> {
    make_folder(path.parent().expect("it is in a folder"), is_for_one_user)?;
    let mut options = OpenOptions::new();
    options.read(true).write(true).custom_flags(libc::O_NOFOLLOW);
    // In a sticky folder, Linux refuses a plain `O_CREAT` on another user's file.
    let file = match options.clone().create_new(true).open(path) {
        Ok(file) => file.set_permissions(Permissions::from_mode(0o666)).map(|()| file)?,
        Err(error) if error.kind() == ErrorKind::AlreadyExists => options.open(path)?,
        Err(error) => return Err(error),
    };
    set_lock(&file, Byte::Gate, libc::F_WRLCK, libc::F_OFD_SETLKW)?;
    match file.metadata()?.nlink() {
        0 => Err(ErrorKind::NotFound.into()),
        1 => Ok(file),
        // It is some other file too, which must not be truncated.
        _ => Err(ErrorKind::PermissionDenied.into()),
    }
}

impl SharedFile {
    /// Also says whether no process had it open. In that case, `take_if_new` locks it before any other can.
    pub fn open(path: PathBuf, is_for_one_user: bool, take_if_new: bool) -> io::Result<(SharedFile, bool)> {
        let is_final =
            |outcome: &io::Result<File>| !matches!(outcome, Err(error) if error.kind() == ErrorKind::NotFound);
        let file = (0..1000).map(|_| try_open(&path, is_for_one_user)).find(is_final);
        let file = file.unwrap_or_else(|| Err(io::Error::other("the file cannot be created")))?;
        let shared = SharedFile { file, path, is_locked: AtomicBool::new(false) };
        let is_new = try_exclusive(&shared.file, Byte::Presence);
        if is_new {
            shared.file.set_len(0)?;
            if take_if_new {
                shared.try_lock()?;
            }
        }
        set_lock(&shared.file, Byte::Presence, libc::F_RDLCK, libc::F_OFD_SETLK)?;
        set_lock(&shared.file, Byte::Gate, libc::F_UNLCK, libc::F_OFD_SETLK)?;
        Ok((shared, is_new))
    }

    /// For the thread that owns the mutex in this process. If it gets the lock, says whether it was abandoned.
    pub fn try_lock(&self) -> io::Result<Option<bool>> {
        if self.is_locked.load(Relaxed) {
            return Ok(Some(false));
        }
        if !try_exclusive(&self.file, Byte::Ownership) {
            return Ok(None);
        }
        self.is_locked.store(true, Relaxed);
        let was_abandoned = self.file.metadata()?.len() != 0;
        self.file.set_len(1)?;
        Ok(Some(was_abandoned))
    }

    pub fn unlock(&self, is_abandoned: bool) {
        if self.is_locked.swap(false, Relaxed) {
            // Neither can fail on a file that is open for writing and locked.
            let _ = self.file.set_len(is_abandoned.into());
            let _ = set_lock(&self.file, Byte::Ownership, libc::F_UNLCK, libc::F_OFD_SETLK);
        }
    }
}

impl Drop for SharedFile {
    fn drop(&mut self) {
        let is_gated = set_lock(&self.file, Byte::Gate, libc::F_WRLCK, libc::F_OFD_SETLKW).is_ok();
        if is_gated && try_exclusive(&self.file, Byte::Presence) {
            // A file that stays is as good as none: whoever opens it next finds it unused.
            let _ = fs::remove_file(&self.path);
            let _ = self.path.parent().map(fs::remove_dir);
        }
    }
}
