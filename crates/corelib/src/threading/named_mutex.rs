//! The file through which processes share a named mutex. Its place, contents and locks are those of CoreCLR, so that
//! the two runtimes exclude each other.
//!
//! The file is mapped, and holds a robust POSIX mutex. Each process that has it open holds a shared lock on it, and it
//! is opened, created and removed only under an exclusive lock on the folder `shm`.

use std::fs::{self, DirBuilder, File, Permissions, TryLockError};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use claret_sys::shared_mutex::SharedMutex;

const MAX_NAME_LENGTH: usize = 255;

/// Where a name leads, and who may use it.
#[derive(Clone, PartialEq, Eq)]
pub struct Name {
    /// `RUNTIME/shm/SCOPE/NAME`.
    path: PathBuf,
    /// The only user who may, if not all.
    user: Option<u32>,
}

impl Name {
    /// It is global to the machine or local to the session. .NET 11 keeps one user's names in a folder of that user's.
    pub fn parse(name: &str, is_for_one_user: bool, users_folder: Option<&str>) -> io::Result<Name> {
        let user = claret_sys::process::user();
        let session = claret_sys::process::session();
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
        let runtime = match (is_for_one_user, users_folder) {
            (true, Some(folder)) => format!("{folder}/.dotnet"),
            (true, None) => format!("/tmp/.dotnet-uid{user}"),
            (false, _) => "/tmp/.dotnet".to_owned(),
        };
        Ok(Name { path: format!("{runtime}/shm/{scope}/{name}").into(), user: is_for_one_user.then_some(user) })
    }

    /// 1 is the folder that holds the file.
    fn folder(&self, level: usize) -> &Path {
        self.path.ancestors().nth(level).expect("it is three folders deep")
    }

    fn mode(&self, for_all: u32) -> u32 {
        if self.user.is_some() { for_all & 0o700 } else { for_all }
    }

    fn check_owner(&self, found: &fs::Metadata) -> io::Result<()> {
        match self.user {
            Some(user) if found.uid() != user || found.mode() & 0o077 != 0 => Err(ErrorKind::PermissionDenied.into()),
            _ => Ok(()),
        }
    }

    fn make_folder(&self, level: usize) -> io::Result<()> {
        let (folder, mode) = (self.folder(level), self.mode(0o777));
        match DirBuilder::new().mode(mode).create(folder) {
            Ok(()) => fs::set_permissions(folder, Permissions::from_mode(mode))?,
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
            Err(error) => return Err(error),
        }
        let found = fs::symlink_metadata(folder)?;
        if found.is_dir() { self.check_owner(&found) } else { Err(ErrorKind::PermissionDenied.into()) }
    }

    /// Keeps other processes from opening and removing files, until the result is dropped.
    fn close_gate(&self) -> io::Result<Gate> {
        self.make_folder(3)?;
        self.make_folder(2)?;
        let folder = File::open(self.folder(2))?;
        while let Err(error) = folder.lock() {
            if error.kind() != ErrorKind::Interrupted {
                return Err(error);
            }
        }
        Ok(Gate(folder))
    }

    fn open_file(&self) -> io::Result<File> {
        self.make_folder(1)?;
        let mut options = claret_sys::files::not_following_links();
        options.read(true).write(true).mode(self.mode(0o666));
        let file = match options.clone().create_new(true).open(&self.path) {
            Ok(file) => file.set_permissions(Permissions::from_mode(self.mode(0o666))).map(|()| file)?,
            Err(error) if error.kind() == ErrorKind::AlreadyExists => options.open(&self.path)?,
            Err(error) => return Err(error),
        };
        let found = file.metadata()?;
        self.check_owner(&found)?;
        // A file that has another name too must not be overwritten.
        if found.nlink() == 1 { Ok(file) } else { Err(ErrorKind::PermissionDenied.into()) }
    }
}

struct Gate(File);

impl Drop for Gate {
    /// Closing would not do, since a child process that is being started may share the descriptor.
    fn drop(&mut self) {
        _ = self.0.unlock();
    }
}

pub struct SharedFile {
    pub name: Name,
    file: File,
    mutex: SharedMutex,
}

/// Whether no other process has the file open. The gate must be closed.
fn is_unused(file: &File) -> io::Result<bool> {
    match file.try_lock() {
        Ok(()) => Ok(true),
        Err(TryLockError::WouldBlock) => Ok(false),
        Err(TryLockError::Error(error)) => Err(error),
    }
}

impl SharedFile {
    /// Also says whether no process had it open. In that case, `take_if_new` locks it before any other can.
    pub fn open(name: Name, take_if_new: bool) -> io::Result<(SharedFile, bool)> {
        let _gate = name.close_gate()?;
        let file = name.open_file()?;
        let is_new = is_unused(&file)?;
        let mutex = if is_new { SharedMutex::create(&file)? } else { SharedMutex::open(&file)? };
        file.lock_shared()?;
        if is_new && take_if_new {
            mutex.lock(Duration::ZERO)?;
        }
        Ok((SharedFile { name, file, mutex }, is_new))
    }

    pub fn mutex(&self) -> &SharedMutex {
        &self.mutex
    }
}

impl Drop for SharedFile {
    fn drop(&mut self) {
        let gate = self.name.close_gate();
        if gate.is_ok() && is_unused(&self.file).is_ok_and(|is_unused| is_unused) {
            // A file that stays is as good as none: whoever opens it next finds it unused.
            _ = fs::remove_file(&self.name.path);
            _ = fs::remove_dir(self.name.folder(1));
        }
        _ = self.file.unlock();
    }
}
