//! The images of an installed framework, which are made once and serve every program's first run.
//!
//! A framework has a folder with an image for each [library](crate::libraries::owner). It holds the templates of generic
//! code, and the instantiations over value types that the framework itself uses.

use std::error::Error;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use claret_engine::Options;
use claret_image::{Build, Image, Variant, store};
use claret_import::Name;
use claret_metadata::Table;
use claret_types::{Assembly, AssemblyName, Context, GenericParamFlags, LoadError, Method, Sharing, Type};
use parking_lot::Mutex;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::contents::Contents;
use crate::general::{Files, General, new_loader};
use crate::libraries;
use crate::ngen::{Progress, Worklist, compile_all};
use crate::places::{STUBS, cached_name, this_build};
use crate::reach::has_code;

/// It is written last, and holds the build of Claret and the framework's own folder.
const MARKER: &str = "complete";
/// Generic code can expand for ever.
const MOST_NESTING: u32 = 3;

/// An installed framework, and those that it runs on.
#[derive(Clone, Copy)]
pub struct Framework<'a> {
    /// The base framework's folder is first, and its own last.
    pub folders: &'a [PathBuf],
}

pub fn images_folder() -> Option<PathBuf> {
    Some(claret_host::data_folder()?.join("frameworks"))
}

/// The folders that exist of those that may have libraries' images: the frameworks', and then the cache.
pub fn library_folders(frameworks: &[PathBuf], cache: Option<&Path>) -> Vec<PathBuf> {
    let all = images_folder().filter(|all| !frameworks.is_empty() && all.is_dir());
    let places = all.iter().flat_map(|all| Framework::each(frameworks).map(|framework| framework.place(all)));
    places.chain(cache.map(Path::to_owned)).filter(|folder| folder.is_dir()).collect()
}

impl<'a> Framework<'a> {
    /// Each of a program's frameworks, given their folders with the base one first.
    pub fn each(folders: &'a [PathBuf]) -> impl Iterator<Item = Framework<'a>> {
        (1..=folders.len()).map(|count| Framework { folders: &folders[..count] })
    }

    fn own_folder(self) -> &'a Path {
        self.folders.last().expect("a framework has a folder")
    }

    /// Its name and version.
    pub fn label(self) -> String {
        let mut names = self.own_folder().iter().rev().map(|name| name.to_string_lossy());
        let version = names.next().unwrap_or_default();
        format!("{} {version}", names.next().unwrap_or_default())
    }

    /// Where its images are, in the folder of [`images_folder`]. A root's link to a framework leads to the same.
    pub fn place(self, all: &Path) -> PathBuf {
        let labels = Vec::from_iter(Framework::each(self.folders).map(Framework::label)).join(" ");
        let label = self.label().replace(' ', "-");
        all.join(cached_name(&label, labels.as_bytes(), Sharing::Alone, claret_isa::Processor::current()))
    }

    pub fn is_complete(self, all: &Path) -> bool {
        fs::read(self.place(all).join(MARKER)).is_ok_and(|marker| marker.starts_with(&build_bytes()))
    }

    /// Makes its images, by default on every core. Those of the frameworks below it must be there. Returns the number of
    /// methods, or `None` if it has them already or another process is making them.
    pub fn make(self, all: &Path, threads: Option<usize>, progress: Progress) -> Result<Option<usize>, Box<dyn Error>> {
        let place = self.place(all);
        let about = |cause| format!("{}: {cause}", place.display());
        store::create_folder(&place).map_err(about)?;
        let Some(_lock) = store::lock(&place.join(MARKER)).map_err(about)?.filter(|_| !self.is_complete(all)) else {
            return Ok(None);
        };
        let corelib = self.folders[0].join("System.Private.CoreLib.dll");
        let context = new_loader(&corelib, FrameworkFiles(self.folders.to_vec()))?.default_context();
        let below = Vec::from_iter(Framework::each(self.folders).map(|it| it.place(all)).filter(|it| *it != place));
        let compiler = Compiler { context, below, libraries: Mutex::default() };
        let mut closure = Closure::default();
        for assembly in self.assemblies(context).map_err(about)? {
            closure.add_all_of(assembly);
        }
        compile_all(closure, threads.unwrap_or_else(claret_sys::limits::processors), progress, |method| {
            compiler.add(method)
        });

        let (contents, mut methods) = (Contents::new(Vec::new()), 0);
        for (library, Library { general, .. }) in compiler.libraries.into_inner() {
            let mut builder = general.take();
            if !builder.is_empty() {
                builder.describe_assemblies(|id| contents.of(id.loaded_for(context)?));
                methods += builder.methods_with_code();
                let path = libraries::path(&place, &libraries::name(library, Sharing::Alone));
                store::replace(&path, &builder.to_bytes(build(), Path::new(""))).map_err(about)?;
            }
        }
        let marker = [&build_bytes(), self.own_folder().canonicalize()?.as_os_str().as_bytes()].concat();
        store::replace(&place.join(MARKER), &marker).map_err(about)?;
        remove_orphans(all);
        Ok(Some(methods))
    }

    /// In order of name.
    fn assemblies(self, context: Context) -> std::io::Result<Vec<Assembly>> {
        let mut paths = Vec::from_iter(fs::read_dir(self.own_folder())?.flatten().map(|entry| entry.path()));
        paths.retain(|path| path.extension() == Some("dll".as_ref()));
        paths.sort();
        let load = |path: &PathBuf| context.bind(&AssemblyName::simple(path.file_stem()?.to_str()?)).ok();
        Ok(paths.iter().filter_map(load).collect())
    }
}

fn build() -> Build {
    this_build(Sharing::Alone)
}

fn build_bytes() -> [u8; 8] {
    build().identity.to_le_bytes()
}

/// The folder of the framework that the images in a place were made from, and whether they are this build's.
fn origin(place: &Path) -> Option<(PathBuf, bool)> {
    let marker = fs::read(place.join(MARKER)).ok()?;
    let (identity, folder) = marker.split_first_chunk::<8>()?;
    Some((std::ffi::OsStr::from_bytes(folder).into(), *identity == build_bytes()))
}

fn places(all: &Path) -> Vec<PathBuf> {
    let mut places = Vec::from_iter(fs::read_dir(all).into_iter().flatten().flatten().map(|entry| entry.path()));
    places.sort();
    places
}

/// Deletes the images of frameworks that have been uninstalled.
fn remove_orphans(all: &Path) {
    for place in places(all) {
        if origin(&place).is_some_and(|(framework, _)| !framework.exists()) {
            // If it fails, they only take room.
            let _ = fs::remove_dir_all(place);
        }
    }
}

/// A line for each framework that has images.
pub fn describe(all: &Path) -> Vec<String> {
    let mut lines = Vec::new();
    for place in places(all).into_iter().filter(|place| place.is_dir()) {
        let megabytes = store::files(&place).iter().map(|(_, facts)| facts.len()).sum::<u64>().div_ceil(1 << 20);
        let state = match origin(&place) {
            Some((framework, true)) => format!("the images of {}", framework.display()),
            Some((_, false)) => "images for another build of Claret".into(),
            None => "images that are not finished".into(),
        };
        lines.push(format!("{}: {megabytes} MB, {state}", place.display()));
    }
    lines
}

struct FrameworkFiles(Vec<PathBuf>);

impl Files for FrameworkFiles {
    fn load(&self, context: Context, name: &AssemblyName) -> Result<Assembly, LoadError> {
        let mut paths = self.0.iter().rev().map(|folder| folder.join(format!("{}.dll", name.name)));
        context.load_file(&paths.find(|path| path.is_file()).ok_or_else(|| LoadError::file_not_found(name))?)
    }
}

#[derive(Clone, Copy)]
struct Library {
    general: &'static General,
    /// Its images for the frameworks below.
    below: &'static [Image],
}

struct Compiler {
    context: Context,
    below: Vec<PathBuf>,
    libraries: Mutex<FxHashMap<Assembly, Library>>,
}

impl Compiler {
    /// Returns the names in the method's code.
    fn add(&self, method: Method) -> Option<Vec<Name>> {
        let owner = libraries::owner(method, Path::new(""))?;
        let library = *self.libraries.lock().entry(owner).or_insert_with(|| {
            let name = libraries::name(owner, Sharing::Alone);
            let below = self
                .below
                .iter()
                .filter_map(|place| Some(Image::open(&libraries::path(place, &name), build()).ok()?.0));
            let general = Box::leak(Box::new(General::new(self.context, Sharing::Alone, Options::default())));
            Library { general, below: Vec::from_iter(below).leak() }
        });
        let key = STUBS.key(method)?.key(Variant::General);
        if library.below.iter().any(|image| image.has(key)) {
            return None;
        }
        Some(library.general.add(method, Default::default())?.0)
    }
}

/// The methods that a framework has or needs, each generic one as its template.
#[derive(Default)]
struct Closure {
    pending: Vec<Method>,
    methods: FxHashSet<Method>,
    classes: FxHashSet<Type>,
}

/// Whether programs leave it to the importer, which expands nearly all of its methods.
fn is_intrinsic(ty: Type) -> bool {
    let outermost = std::iter::successors(Some(ty), |ty| ty.enclosing()).last().unwrap_or(ty);
    outermost.namespace().starts_with("System.Runtime.Intrinsics")
        || outermost.name() == "Vector"
        || ty.name() == "Vector`1"
}

/// The method over placeholders, unless one of its type parameters takes only value types.
fn over_placeholders(method: Method) -> Option<Method> {
    let parameters = method.owner().arguments().iter().chain(method.arguments());
    let mut placeholders = Vec::new();
    for (number, parameter) in (0..).zip(parameters) {
        if parameter.parameter_flags().contains(GenericParamFlags::VALUE_TYPE) {
            return None;
        }
        placeholders.push(method.loader().placeholder(number)?);
    }
    let (of_owner, own) = placeholders.split_at(method.owner().arguments().len());
    method.with_arguments(of_owner, own).ok()
}

impl Closure {
    fn add_all_of(&mut self, assembly: Assembly) {
        let rows = Vec::from_iter(assembly.metadata().rows(Table::MethodDef));
        // The last is taken first.
        for method in rows.into_iter().rev().filter_map(|token| assembly.method_def(token).ok()) {
            if !is_intrinsic(method.owner())
                && let Some(closed) = over_placeholders(method)
            {
                self.add(closed);
            }
        }
    }

    fn add(&mut self, method: Method) {
        let method = match method.template() {
            Some(template) => template,
            None if method.has_placeholders() => return,
            None => method,
        };
        let is_shallow = || [method.owner()].iter().chain(method.arguments()).all(|ty| ty.nesting() <= MOST_NESTING);
        if !self.methods.contains(&method) && has_code(method) && is_shallow() {
            self.methods.insert(method);
            self.pending.push(method);
        }
    }

    /// What an instantiation that has objects or statics needs, besides the methods that are called by name.
    fn add_class(&mut self, ty: Type) {
        if ty.arguments().is_empty() || ty.is_open() || ty.is_interface() || !self.classes.insert(ty) {
            return;
        }
        if let Ok(Some(initializer)) = ty.initializer() {
            self.add(initializer);
        }
        if ty.is_reference() && !ty.is_abstract() && !ty.is_delegate() {
            for slot in 0..ty.slot_count().unwrap_or(0) {
                if let Ok(method) = ty.slot_method(slot) {
                    self.add(method);
                }
            }
        }
    }
}

impl Worklist for Closure {
    type Found = Vec<Name>;

    fn take(&mut self) -> Option<Method> {
        self.pending.pop()
    }

    fn extend(&mut self, names: Vec<Name>) {
        for name in names {
            match name {
                Name::Code(method) | Name::Entry(method) | Name::NativeEntry(method) => self.add(method),
                Name::TypeHandle(ty) => self.add_class(ty),
                _ => {}
            }
        }
    }

    fn known(&self) -> usize {
        self.methods.len()
    }
}
