//! Programs that Claret has made runnable, by compiling or unpacking them, and keeps for their next runs.

use std::fs::{self, DirBuilder};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::{env, io};

use tempfile::TempDir;
use walkdir::{DirEntry, WalkDir};
use xxhash_rust::xxh3::Xxh3;

use crate::{HostError, cache_folder};

/// The oldest programs beyond this number, or these bytes, are deleted.
const MOST_PROGRAMS: usize = 256;
const MOST_BYTES: u64 = 2 << 30;
/// The version before the latest may still be running.
const MOST_VERSIONS: usize = 2;

/// The folder for one program. Each of its versions is a folder in that, which arrives whole and never changes.
pub struct Kept {
    folder: PathBuf,
}

fn about(path: &Path) -> impl Fn(io::Error) -> HostError {
    move |cause| HostError::unreadable(path, cause)
}

/// A folder that only this user can write to: in the cache, or failing that among temporary files.
fn store() -> Result<PathBuf, HostError> {
    let user = claret_sys::process::user();
    let prepare = |folder: PathBuf| {
        if !folder.exists() {
            DirBuilder::new().recursive(true).mode(0o700).create(&folder).map_err(about(&folder))?;
        }
        let found = folder.symlink_metadata().map_err(about(&folder))?;
        let is_own = found.is_dir() && found.uid() == user && found.mode() & 0o222 == 0o200;
        if is_own { Ok(folder) } else { Err(HostError::malformed(&folder, "it is not writable by you alone")) }
    };
    let cached = cache_folder().and_then(|cache| prepare(cache.join("programs")).ok());
    cached.map_or_else(|| prepare(env::temp_dir().join(format!("claret-programs-{user}"))), Ok)
}

fn newest_first(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut entries = Vec::from_iter(entries.filter_map(|it| Some((it.metadata().ok()?.modified().ok()?, it.path()))));
    entries.sort();
    entries.into_iter().rev().map(|(_, path)| path).collect()
}

impl Kept {
    /// A file's name that stands for all of these.
    pub fn name_for(parts: &[&[u8]]) -> String {
        let mut hash = Xxh3::new();
        for part in parts {
            hash.update(&part.len().to_le_bytes());
            hash.update(part);
        }
        format!("{:032x}", hash.digest128())
    }

    /// For the program that comes from this file.
    pub fn of(origin: &Path) -> Result<Kept, HostError> {
        Ok(Kept { folder: store()?.join(Kept::name_for(&[origin.as_os_str().as_encoded_bytes()])) })
    }

    /// It may not exist.
    pub fn version(&self, name: &str) -> PathBuf {
        self.folder.join(name)
    }

    pub fn versions(&self) -> Vec<PathBuf> {
        newest_first(&self.folder)
    }

    /// An empty folder in which to make a version.
    pub fn draft(&self) -> Result<TempDir, HostError> {
        let store = self.folder.with_file_name("");
        tempfile::tempdir_in(&store).map_err(about(&store))
    }

    /// Makes a folder of the draft a version, and deletes old ones. If another run was first, its version stays.
    pub fn add(&self, name: &str, finished: &Path) -> Result<PathBuf, HostError> {
        let version = self.version(name);
        // A power cut must leave no version with empty files.
        for file in files_in(finished) {
            fs::File::open(file.path()).and_then(|file| file.sync_all()).map_err(about(file.path()))?;
        }
        fs::create_dir_all(&self.folder).map_err(about(&self.folder))?;
        if let Err(cause) = fs::rename(finished, &version)
            && !version.is_dir()
        {
            return Err(HostError::unreadable(&version, cause));
        }
        self.evict(&version);
        Ok(version)
    }

    fn evict(&self, new: &Path) {
        let mut old = Vec::from_iter(self.versions().into_iter().skip(MOST_VERSIONS));
        let mut bytes = 0;
        for (rank, program) in newest_first(&self.folder.with_file_name("")).into_iter().enumerate() {
            bytes += files_in(&program).flat_map(|file| file.metadata()).map(|facts| facts.len()).sum::<u64>();
            if rank >= MOST_PROGRAMS || bytes > MOST_BYTES {
                old.push(program);
            }
        }
        for folder in old.iter().filter(|folder| !new.starts_with(folder)) {
            // Another run may be deleting it too.
            let _ = fs::remove_dir_all(folder);
        }
    }
}

fn files_in(folder: &Path) -> impl Iterator<Item = DirEntry> {
    WalkDir::new(folder).into_iter().flatten().filter(|entry| entry.file_type().is_file())
}
