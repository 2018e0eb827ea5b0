//! The bundle that `dotnet publish` appends to a launcher to make a single file.
//!
//! It is unpacked once, so that everything else sees an ordinary program. A self-contained one has the class library's
//! native half linked into its copy of CoreCLR, so the installed one is used.

use std::fs::{self, File, Permissions};
use std::os::unix::fs::{FileExt, MetadataExt, PermissionsExt, symlink};
use std::path::{Component, Path, PathBuf};

use crate::{App, HostError, HostOptions, Installation, Kept};

/// .NET 5 added where the JSON files are, and flags. .NET 6 added compression.
const FIRST_WITH_FLAGS: u32 = 2;
const FIRST_WITH_COMPRESSION: u32 = 6;
/// Everything is unpacked, and the program is told so.
const UNPACKS_ALL: u64 = 1;

pub struct SingleFile {
    identifier: String,
    unpacks_all: bool,
    entries: Vec<Entry>,
}

struct Entry {
    path: PathBuf,
    offset: u64,
    size: u64,
    /// 0 if it is stored as it is.
    compressed_size: u64,
}

struct Cursor<'a>(&'a [u8]);

impl Cursor<'_> {
    fn bytes<const N: usize>(&mut self) -> Option<[u8; N]> {
        self.0.split_off(..N)?.try_into().ok()
    }

    fn word(&mut self) -> Option<u32> {
        self.bytes().map(u32::from_le_bytes)
    }

    fn long(&mut self) -> Option<u64> {
        self.bytes().map(u64::from_le_bytes)
    }

    /// Its length takes one or two bytes, of seven bits each.
    fn text(&mut self) -> Option<String> {
        let [low] = self.bytes()?;
        let [high] = if low < 0x80 { [0] } else { self.bytes()? };
        let length = usize::from(low & 0x7f) | usize::from(high) << 7;
        String::from_utf8(self.0.split_off(..length)?.to_vec()).ok()
    }
}

impl SingleFile {
    /// `None` if it is damaged.
    pub fn read(bytes: &[u8], header: u64) -> Option<SingleFile> {
        let mut cursor = Cursor(bytes.get(header as usize..)?);
        let (version, _minor, count, identifier) = (cursor.word()?, cursor.word()?, cursor.word()?, cursor.text()?);
        let mut unpacks_all = true;
        if version >= FIRST_WITH_FLAGS {
            let _places_of_json: [u8; 32] = cursor.bytes()?;
            unpacks_all = cursor.long()? & UNPACKS_ALL != 0;
        }
        let mut entries = Vec::new();
        for _ in 0..count {
            let (offset, size) = (cursor.long()?, cursor.long()?);
            let compressed_size = if version >= FIRST_WITH_COMPRESSION { cursor.long()? } else { 0 };
            let ([_kind], path) = (cursor.bytes()?, PathBuf::from(cursor.text()?));
            let entry = Entry { path, offset, size, compressed_size };
            let stays_inside = entry.path.components().all(|part| matches!(part, Component::Normal(_)));
            if !stays_inside || offset.checked_add(entry.stored_size())? > header {
                return None;
            }
            entries.push(entry);
        }
        Some(SingleFile { identifier, unpacks_all, entries })
    }

    pub fn has(&self, path: &Path) -> bool {
        self.entries.iter().any(|entry| entry.path == path)
    }

    pub fn app(&self, executable: &Path, program: &Path, options: &HostOptions) -> Result<App, HostError> {
        let unreadable = |cause| HostError::unreadable(executable, cause);
        let file = File::open(executable).map_err(unreadable)?;
        let facts = file.metadata().map_err(unreadable)?;
        let stamp = [facts.len() as i64, facts.mtime(), facts.mtime_nsec()].map(i64::to_le_bytes);
        let (kept, name) = (Kept::of(executable)?, Kept::name_for(&[self.identifier.as_bytes(), stamp.as_flattened()]));
        let folder = kept.version(&name);
        if !folder.is_dir() {
            let draft = kept.draft()?;
            self.unpack(&file, executable, draft.path())?;
            kept.add(&name, draft.path())?;
        }
        let options = HostOptions { second_folder: executable.parent().map(Path::to_owned), ..options.clone() };
        let mut app = App::resolve_with(&folder.join(program), &options)?;
        if app.installation.is_none() {
            app.native_dirs.push(Installation::find()?.base_framework()?);
        }
        app.unpacked = Some(folder);
        if !self.unpacks_all {
            app.put_back_in(executable);
        }
        Ok(app)
    }

    fn unpack(&self, file: &File, executable: &Path, folder: &Path) -> Result<(), HostError> {
        for entry in &self.entries {
            entry.unpack(file, executable, folder)?;
            // Symbols are published beside the executable, and are looked for beside their assembly.
            let symbols = entry.path.with_extension("pdb");
            let published = executable.with_file_name("").join(&symbols);
            if entry.path.extension() == Some("dll".as_ref()) && !self.has(&symbols) && published.is_file() {
                symlink(&published, folder.join(symbols)).map_err(|cause| HostError::unreadable(folder, cause))?;
            }
        }
        Ok(())
    }
}

impl Entry {
    fn stored_size(&self) -> u64 {
        if self.compressed_size == 0 { self.size } else { self.compressed_size }
    }

    fn unpack(&self, file: &File, executable: &Path, folder: &Path) -> Result<(), HostError> {
        let mut bytes = vec![0; self.stored_size() as usize];
        file.read_exact_at(&mut bytes, self.offset).map_err(|cause| HostError::unreadable(executable, cause))?;
        if self.compressed_size != 0 {
            bytes = miniz_oxide::inflate::decompress_to_vec_with_limit(&bytes, self.size as usize).unwrap_or_default();
        }
        if bytes.len() as u64 != self.size {
            return Err(HostError::malformed(executable, format!("{} is damaged in its bundle", self.path.display())));
        }
        let path = folder.join(&self.path);
        let written = fs::create_dir_all(path.with_file_name("")).and_then(|()| fs::write(&path, bytes));
        // The bundle does not say which of its files are programs.
        written
            .and_then(|()| fs::set_permissions(&path, Permissions::from_mode(0o700)))
            .map_err(|cause| HostError::unreadable(&path, cause))
    }
}
