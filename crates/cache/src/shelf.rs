//! The files that the cache has for one program and one kind of code.
//!
//! Its code is in a first image and in later *pieces*, which are numbered from 1 and override what is before them. Each
//! record is checked by itself, so any mixture of old and new files is harmless.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use claret_image::{Build, Image, store};
use claret_isa::Processor;
use claret_metadata::{Metadata, peek_file};
use claret_types::Sharing;

use crate::places::cached_name;

#[derive(Clone)]
pub struct Shelf {
    /// The path of each of its files, less the extension.
    stem: PathBuf,
}

fn label(program: &Path) -> String {
    program.file_stem().unwrap_or_default().to_string_lossy().into_owned()
}

/// A small file that is named after what a program is, and holds the name of the shelf where it was last saved.
fn alias_path(folder: &Path, program: &Path, sharing: Sharing) -> Option<PathBuf> {
    let mvid = peek_file(program, |bytes, _| Metadata::peek_mvid(bytes)).ok()??;
    Some(folder.join(cached_name(&label(program), &mvid, sharing, Processor::current())).with_added_extension("alias"))
}

impl Shelf {
    /// It is named after the program's path, so that it is still the same after a rebuild.
    pub fn of(folder: &Path, program: &Path, sharing: Sharing) -> Shelf {
        Shelf::for_processor(folder, program, sharing, Processor::current())
    }

    pub fn for_processor(folder: &Path, program: &Path, sharing: Sharing, processor: Processor) -> Shelf {
        Shelf { stem: folder.join(cached_name(&label(program), program.as_os_str().as_bytes(), sharing, processor)) }
    }

    /// That to which a file belongs, unless it is a piece.
    pub fn holding(file: &Path) -> Shelf {
        Shelf { stem: file.with_extension("") }
    }

    pub fn folder(&self) -> &Path {
        self.stem.parent().expect("it is in a folder")
    }

    pub fn file(&self, extension: &str) -> PathBuf {
        self.stem.with_added_extension(extension)
    }

    pub fn log(&self) -> PathBuf {
        self.file("log")
    }

    pub fn piece(&self, number: usize) -> PathBuf {
        if number == 0 { self.file(store::EXTENSION) } else { self.file(&format!("{number}.{}", store::EXTENSION)) }
    }

    /// The images that exist, oldest first.
    pub fn paths(&self) -> impl Iterator<Item = PathBuf> {
        (0..).map(|number| self.piece(number)).take_while(|path| path.exists())
    }

    /// Those of them that are sound.
    pub fn images(&self, build: Build) -> Vec<Image> {
        self.paths().filter_map(|path| Some(Image::open(&path, build).ok()?.0)).collect()
    }

    /// Deletes the images from this number on.
    pub fn truncate(&self, count: usize) {
        for path in Vec::from_iter(self.paths().skip(count)).iter().rev() {
            // It may have been evicted meanwhile.
            let _ = fs::remove_file(path);
        }
    }

    /// Lets a copy of the program at another path find this shelf.
    pub fn announce(&self, program: &Path, sharing: Sharing) {
        if let Some((alias, name)) = alias_path(self.folder(), program, sharing).zip(self.stem.file_name()) {
            // Without it, such a copy only starts as a new program does.
            let _ = store::replace(&alias, name.as_bytes());
        }
    }

    /// For a program that has no images at its own path: those that it had at another. They become this shelf's too, if
    /// the cache can be written.
    pub fn borrow(&self, program: &Path, sharing: Sharing) -> Vec<PathBuf> {
        let name = alias_path(self.folder(), program, sharing).and_then(|alias| fs::read_to_string(alias).ok());
        let Some(name) = name.filter(|name| !name.contains('/')) else { return Vec::new() };
        let paths = Vec::from_iter(Shelf { stem: self.folder().join(name) }.paths());
        for (number, path) in paths.iter().enumerate() {
            if fs::hard_link(path, self.piece(number)).is_err() {
                break;
            }
        }
        paths
    }
}
