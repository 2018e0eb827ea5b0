//! The journals that wait for a saver, in a folder on their program's shelf, and starting that process.
//!
//! A run only adds a file here. So its work is kept if a saver is busy with another run's, or is killed, and any later
//! saver takes it up. A journal goes only when it has been saved.

use std::fs::{self, File};
use std::io;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, SystemTime};

use claret_image::store;

use crate::shelf::Shelf;

/// The hidden subcommand that calls [`crate::saver::save`].
pub const COMMAND: &str = "save";
const EXTENSION: &str = "spool";
/// A journal's extension counts the savers that have begun it. One that keeps killing them is given up.
const ATTEMPTS: [&str; 4] = ["new", "begun", "again", "last"];
/// Begins the name of a journal that only asks for drafts to be made again. It sorts after the others, which begin with digits.
const REVISION: &str = "revision-";
/// A file which says that the program has been run again before its code was saved.
const AWAITED: &str = "awaited";
const MOST_JOURNALS: usize = 256;
/// A saver changes nothing until its journal is this old. The command that follows a program often walks, archives or
/// deletes its folders, and fails if files come and go meanwhile.
const QUIET: Duration = Duration::from_millis(80);
const DISUSED_AFTER: Duration = Duration::from_hours(24);

/// Those that are waiting, oldest first.
pub(crate) fn journals(shelf: &Shelf) -> Vec<PathBuf> {
    let mut paths =
        Vec::from_iter(fs::read_dir(shelf.file(EXTENSION)).into_iter().flatten().flatten().map(|it| it.path()));
    paths.retain(|path| ATTEMPTS.iter().any(|attempt| path.extension() == Some(attempt.as_ref())));
    paths.sort();
    paths
}

pub(crate) fn is_revision(journal: &Path) -> bool {
    journal.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(REVISION.as_bytes()))
}

pub(crate) fn is_awaited(shelf: &Shelf) -> bool {
    shelf.file(EXTENSION).join(AWAITED).exists()
}

/// If it fails, saving only takes another time.
pub(crate) fn set_awaited(shelf: &Shelf, is_awaited: bool) {
    let path = shelf.file(EXTENSION).join(AWAITED);
    let _ = if is_awaited { File::create(path).map(drop) } else { fs::remove_file(path) };
}

pub(crate) fn add(shelf: &Shelf, journal: &[u8]) -> io::Result<()> {
    add_as(shelf, "", journal)
}

pub(crate) fn add_revision(shelf: &Shelf, journal: &[u8]) -> io::Result<()> {
    add_as(shelf, REVISION, journal)
}

fn add_as(shelf: &Shelf, prefix: &str, journal: &[u8]) -> io::Result<()> {
    if journals(shelf).len() >= MOST_JOURNALS {
        return Err(io::ErrorKind::QuotaExceeded.into());
    }
    let (folder, time) = (shelf.file(EXTENSION), SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default());
    let path = folder.join(format!("{prefix}{:020}-{}.{}", time.as_nanos(), std::process::id(), ATTEMPTS[0]));
    let write = || store::create_folder(&folder).and_then(|()| store::replace(&path, journal));
    // A saver may remove a disused folder between the two steps.
    write().or_else(|_| write())
}

/// The oldest journal, under its new name. The caller must have the shelf's lock, and removes it when it is done.
pub(crate) fn begin(shelf: &Shelf) -> io::Result<Option<PathBuf>> {
    for path in journals(shelf) {
        let age = fs::metadata(&path)?.modified()?.elapsed().unwrap_or(QUIET);
        std::thread::sleep(QUIET.saturating_sub(age));
        let attempt = ATTEMPTS.iter().position(|attempt| path.extension() == Some(attempt.as_ref()));
        match attempt.and_then(|attempt| ATTEMPTS.get(attempt + 1)) {
            Some(next) => {
                return fs::rename(&path, path.with_extension(next)).map(|()| Some(path.with_extension(next)));
            }
            None => fs::remove_file(&path)?,
        }
    }
    Ok(None)
}

fn spools(folder: &Path) -> impl Iterator<Item = PathBuf> {
    let paths = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    paths.filter(|path| path.extension() == Some(EXTENSION.as_ref()))
}

/// Removes the spools that have long been empty. One in use stays, so that it does not vanish under a tool that is
/// walking the cache.
pub(crate) fn remove_disused(folder: &Path) {
    for spool in spools(folder) {
        let changed = fs::metadata(&spool).and_then(|facts| facts.modified());
        if changed.is_ok_and(|time| time.elapsed().unwrap_or_default() > DISUSED_AFTER) {
            // It fails if there is a journal in it.
            let _ = fs::remove_dir(spool);
        }
    }
}

/// What is started as a saver. It is given `cache save` and the shelf's first image.
#[derive(Clone, Debug)]
pub enum SaverProgram {
    /// This process's executable, which must be the command.
    Own,
    Command(PathBuf),
    /// The hosting library, which the dynamic loader runs.
    Library(PathBuf),
}

impl SaverProgram {
    /// A process that saves the shelf's journals. Its standard error is the shelf's log.
    pub(crate) fn command(&self, shelf: &Shelf) -> io::Result<Command> {
        let log = File::options().append(true).create(true).open(shelf.log())?;
        let mut command = self.command_for(&shelf.piece(0))?;
        command.stderr(log);
        Ok(command)
    }

    /// A process that is given the path, and has no terminal.
    pub(crate) fn command_for(&self, path: &Path) -> io::Result<Command> {
        // The file may have been replaced by another build since this process started.
        let own = Path::new("/proc/self/exe");
        let mut command = Command::new(match self {
            SaverProgram::Own if own.exists() => own.to_owned(),
            SaverProgram::Own => std::env::current_exe()?,
            SaverProgram::Command(path) => path.clone(),
            SaverProgram::Library(_) => claret_sys::c_library::dynamic_loader().ok_or(io::ErrorKind::NotFound)?,
        });
        if let SaverProgram::Library(library) = self {
            command.arg(library);
        }
        command.arg0("claret").args(["cache", COMMAND]).arg(path).current_dir("/").process_group(0);
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        Ok(command)
    }

    /// `None` if a saver is at work on the shelf, and so will find what has been added, or if too many are at work on
    /// others.
    pub(crate) fn start(&self, shelf: &Shelf) -> io::Result<Option<Child>> {
        if store::lock(&shelf.piece(0))?.is_none() {
            return Ok(None);
        }
        self.command(shelf)?.spawn().map(Some)
    }
}

/// Returns once every journal in the cache has been saved, starting savers for those that have none.
pub fn drain(folder: &Path) -> io::Result<()> {
    loop {
        store::wait_for_locks(folder)?;
        let mut shelves = spools(folder).map(|path| Shelf::holding(&path));
        let Some(shelf) = shelves.find(|shelf| !journals(shelf).is_empty()) else {
            // A saver is still at work for a moment after it has removed its journal.
            return store::wait_for_locks(folder);
        };
        let before = journals(&shelf);
        if let Some(mut saver) = SaverProgram::Own.start(&shelf)?
            && !saver.wait()?.success()
            && journals(&shelf) == before
        {
            return Err(io::Error::other(format!("saving fails; see {}", shelf.log().display())));
        }
    }
}
