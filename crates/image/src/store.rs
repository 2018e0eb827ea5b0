//! The folders of images: naming, writing and evicting their files.

use std::fs::{self, DirBuilder, File, Permissions};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use claret_sys::limits;
use xxhash_rust::xxh3::xxh3_64;

pub const EXTENSION: &str = "image";
/// How many processes may be saving into one folder at once.
const MOST_SAVERS: u64 = 16;
const LOCK: &str = "lock";

fn hash(path: &Path) -> u64 {
    xxh3_64(path.as_os_str().as_bytes())
}

/// A name without an extension that starts with `label`, and is the same only for the same `identity`.
pub fn file_name(label: &str, identity: &[u8]) -> String {
    let label = label[..label.floor_char_boundary(64)].replace(['/', '\0'], "_");
    format!("{label}-{:016x}", xxh3_64(identity))
}

pub fn create_folder(folder: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder)
}

/// The right to save an image, until the file is closed. `None` if another process has it, or too many
/// are at work. It is a byte of the lock file for the image, and one of the first few.
pub fn lock(image: &Path) -> io::Result<Option<File>> {
    let file = File::options().write(true).create(true).truncate(false).mode(0o600).open(image.with_file_name(LOCK))?;
    let take = |byte| claret_sys::files::try_lock_byte(&file, byte);
    Ok((take(MOST_SAVERS + (hash(image) >> 2)) && (0..MOST_SAVERS).any(take)).then_some(file))
}

/// Returns once those who were saving have finished.
pub fn wait_for_locks(folder: &Path) -> io::Result<()> {
    match File::open(folder.join(LOCK)) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        file => claret_sys::files::wait_until_unlocked(&file?),
    }
}

pub fn write_all(mut file: &File, bytes: &[u8]) -> io::Result<()> {
    /// The kernel caches a file in pieces as large as it was written in, and a run that touches one maps all of it.
    const PIECE: usize = 64 << 10;
    if bytes.len() > limits::file_size() {
        return Err(io::ErrorKind::FileTooLarge.into());
    }
    bytes.chunks(PIECE).try_for_each(|piece| file.write_all(piece))
}

/// Readers see the old file or the new one. It is not synchronized to disk: after a crash, checksums reject it.
pub fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    replace_with_mode(path, bytes, 0o600)
}

pub fn replace_with_mode(path: &Path, bytes: &[u8], mode: u32) -> io::Result<()> {
    let file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path))?;
    file.as_file().set_permissions(Permissions::from_mode(mode))?;
    write_all(file.as_file(), bytes)?;
    file.persist(path)?;
    Ok(())
}

/// The regular files in a folder and those below it. Links are not followed.
pub fn files(folder: &Path) -> Vec<(PathBuf, fs::Metadata)> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let each = |entry: fs::DirEntry| match entry.metadata() {
        Ok(facts) if facts.is_dir() => files(&entry.path()),
        Ok(facts) if facts.is_file() => vec![(entry.path(), facts)],
        _ => Vec::new(),
    };
    entries.flat_map(each).collect()
}

/// Removes the files that were used longest ago, until the rest take at most `limit` bytes.
pub fn evict(folder: &Path, limit: u64) {
    let mut files = files(folder);
    files.sort_by_key(|(_, facts)| (facts.atime(), facts.atime_nsec()).max((facts.mtime(), facts.mtime_nsec())));
    let mut kept = 0;
    for (path, facts) in files.iter().rev() {
        if kept + facts.len() <= limit {
            kept += facts.len();
        } else {
            // Another process may be evicting too.
            let _ = fs::remove_file(path);
        }
    }
}
