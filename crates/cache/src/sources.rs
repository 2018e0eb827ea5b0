//! The images that a run can take code from, for one kind of code.

use std::fs::File;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::sync::mpsc::Sender;

use claret_engine::Refusal;
use claret_image::{Build, Image, ImageError};
use claret_types::{Assembly, Method, Sharing};
use parking_lot::{Mutex, RwLock};
use rustc_hash::FxHashMap;

use crate::frameworks::library_folders;
use crate::linked::Linked;
use crate::places::{installed_folder, installed_path, shipped_path};
use crate::shelf::Shelf;
use crate::view::Run;
use crate::{ahead, libraries};

pub struct Sources {
    run: Run,
    build: Build,
    /// The program's own, the latest first: those in the cache, and the one that it ships with.
    own: Vec<&'static Linked>,
    /// Those that `ngen` has installed for the assemblies loaded so far.
    installed: RwLock<Vec<&'static Linked>>,
    installed_folder: Option<PathBuf>,
    /// Those that have been looked for.
    libraries: Mutex<FxHashMap<Assembly, &'static [&'static Linked]>>,
    /// The cache's folder, if that is there.
    cache: Option<PathBuf>,
    library_folders: OnceLock<Vec<PathBuf>>,
    /// To the thread that loads types for `own`.
    ahead: Option<Sender<Assembly>>,
    /// A line for each image that exists and is not used.
    notes: Mutex<Vec<String>>,
}

impl Sources {
    pub fn open(run: Run, build: Build, shelf: Option<&Shelf>) -> Sources {
        let has_installed = run.sharing == Sharing::Alone && run.app.bundle.is_none();
        let mut this = Sources {
            run,
            build,
            own: Vec::new(),
            installed: RwLock::default(),
            installed_folder: installed_folder().filter(|folder| has_installed && folder.is_dir()),
            libraries: Mutex::default(),
            library_folders: OnceLock::new(),
            cache: shelf.map(|shelf| shelf.folder().to_owned()).filter(|folder| folder.is_dir()),
            ahead: None,
            notes: Mutex::default(),
        };
        let mut paths = Vec::from_iter(shelf.iter().flat_map(|shelf| shelf.paths()));
        if let Some(shelf) = shelf
            && paths.is_empty()
            && this.cache.is_some()
        {
            paths = shelf.borrow(run.program, run.sharing);
        }
        let mut own = Vec::from_iter(paths.iter().rev().filter_map(|path| this.link(path, Image::open(path, build))));
        own.extend(this.link_shipped());
        if own.is_empty() {
            run.tiers.stats().refused(Refusal::NoImage);
        } else if run.sharing == Sharing::Alone {
            this.ahead = ahead::start(run, own.iter().rev().copied().collect());
        }
        this.own = own;
        this
    }

    fn link_shipped(&self) -> Option<&'static Linked> {
        let program = self.run.program;
        let path = shipped_path(program, self.run.sharing);
        let Some(bundle) = self.run.app.bundle else {
            return self.link(&path, Image::open_beside(&path, program, self.build));
        };
        let (bytes, (file, offset)) = bundle.read(&path).zip(bundle.place_of(&path))?;
        let image = bytes.map_err(ImageError::Io).and_then(|bytes| Image::parse(bytes, self.build));
        self.reported(&path, image.and_then(|image| Ok(Linked::map(self.run, image, file, offset)?)))
    }

    fn link(&self, path: &Path, opened: Result<(Image, File), ImageError>) -> Option<&'static Linked> {
        self.reported(path, opened.and_then(|(image, file)| Ok(Linked::map(self.run, image, &file, 0)?)))
    }

    /// Whatever is wrong with an image, the program runs without it.
    fn reported(&self, path: &Path, linked: Result<&'static Linked, ImageError>) -> Option<&'static Linked> {
        let error = match linked {
            Ok(linked) => return Some(linked),
            Err(ImageError::Io(cause)) if cause.kind() == ErrorKind::NotFound => return None,
            Err(error) => error,
        };
        self.run.tiers.stats().refused(match error {
            ImageError::Io(_) => Refusal::UnreadableImage,
            ImageError::Untrusted => Refusal::UntrustedImage,
            ImageError::Damaged => Refusal::DamagedImage,
            ImageError::OtherBuild => Refusal::ForeignImage,
            ImageError::OtherProcessor => Refusal::ImageForOtherProcessor,
        });
        self.notes.lock().push(format!("{} was not used: {error}", path.display()));
        None
    }

    pub fn notes(&self) -> Vec<String> {
        self.notes.lock().clone()
    }

    /// Takes in an assembly, and the image that `ngen` may have made of it.
    pub fn loaded(&self, assembly: Assembly) {
        if let Some(ahead) = &self.ahead
            && !assembly.lifetime().is_collectible()
        {
            // The thread ends with start-up.
            let _ = ahead.send(assembly);
        }
        if let Some(folder) = &self.installed_folder
            && assembly.context().is_default()
            && assembly.path().is_some()
        {
            let path = installed_path(folder, assembly);
            if let Some(image) = self.link(&path, Image::open(&path, self.build)) {
                self.installed.write().push(image);
            }
        }
    }

    /// Only these can have records other than general code.
    pub fn own(&self) -> &[&'static Linked] {
        &self.own
    }

    /// All but the libraries'. It holds no lock, since checking a record may load an assembly.
    pub fn lasting(&self) -> impl Iterator<Item = &'static Linked> {
        self.own.iter().copied().chain((0..).map_while(|index| self.installed.read().get(index).copied()))
    }

    /// The images of its framework that may have a method of the default context, and the one that other programs' runs may
    /// have left it in.
    pub fn libraries_for(&self, method: Method) -> &'static [&'static Linked] {
        let folders =
            self.library_folders.get_or_init(|| library_folders(&self.run.frameworks(), self.cache.as_deref()));
        if folders.is_empty() {
            return &[];
        }
        let Some(library) = libraries::owner(method, self.run.program) else { return &[] };
        self.libraries.lock().entry(library).or_insert_with(|| {
            let name = libraries::name(library, self.run.sharing);
            let link = |folder: &PathBuf| {
                let (image, file) = Image::open(&libraries::path(folder, &name), self.build).ok()?;
                Linked::map(self.run, image, &file, 0).ok()
            };
            Vec::from_iter(folders.iter().filter_map(link)).leak()
        })
    }
}
