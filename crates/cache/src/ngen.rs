//! Images made ahead of any run.

use std::error::Error;
use std::fs;
use std::path::{Path, PathBuf};

use claret_engine::Options;
use claret_engine::prejit::{closed_methods, is_shared, with_references};
use claret_host::App;
use claret_image::{AssemblyId, Builder, Decoder, Image, ImageError, store};
use claret_import::Name;
use claret_types::{Assembly, AssemblyName, Context, LoadError, Method, Sharing, known};
use parking_lot::{Condvar, Mutex, MutexGuard};

use crate::contents::Contents;
use crate::general::{Files, General, Reached, in_parallel, new_loader};
use crate::places::{STUBS, installed_folder, installed_path, this_build};
use crate::reach::Reach;

/// How many more methods than its own a program may reach. The nearest are taken.
const MOST_REACHED: usize = 150_000;

/// Is told of each method that is done, with how many are known to be wanted by then.
pub type Progress<'a> = &'a (dyn Fn(usize) + Sync);

fn folder() -> Result<PathBuf, &'static str> {
    installed_folder().ok_or("there is no home folder for images; set CLARET_HOME")
}

pub struct Installed {
    pub file: PathBuf,
    /// The assembly that it was made for, unless it is too damaged to say.
    pub root: Option<PathBuf>,
    /// The number of methods, or why it is not used.
    pub state: Result<usize, String>,
}

/// The file that a program means by a name, as far as can be told without running it.
pub(crate) fn file_for(app: &App, name: &str) -> Option<PathBuf> {
    let beside = || Some(app.program.with_file_name(format!("{name}.dll"))).filter(|path| path.is_file());
    app.find_assembly(name).map(Path::to_owned).or_else(beside)
}

/// How many methods an image has for a program, or why some of it is not used.
pub(crate) fn state(image: &Image, program: &Path) -> Result<usize, String> {
    let (app, contents) = (App::resolve(program).map_err(|error| error.to_string())?, Contents::new(Vec::new()));
    for (id, content) in image.assemblies().filter(|(id, _)| id.is_plain) {
        if let Some(path) = file_for(&app, id.name).filter(|path| !contents.file_matches(path, content)) {
            return Err(format!("{} has changed", path.display()));
        }
    }
    if image.records().count() < image.record_count() {
        return Err(ImageError::Damaged.to_string());
    }
    Ok(image.records().filter(|stored| stored.code().is_some()).count())
}

fn installed_files() -> Result<Vec<PathBuf>, &'static str> {
    let files = store::files(&folder()?).into_iter().map(|(file, _)| file);
    Ok(files.filter(|file| file.extension().is_some_and(|it| it == store::EXTENSION)).collect())
}

/// Whether `install` has made an image for the program.
pub(crate) fn is_installed(program: &Path) -> bool {
    installed_files().unwrap_or_default().iter().any(|file| Image::root_of(file).as_deref() == Some(program))
}

pub fn installed() -> Result<Vec<Installed>, Box<dyn Error>> {
    let build = this_build(Sharing::Alone);
    let describe = |file: PathBuf| {
        let opened = Image::open(&file, build).map_err(|error| error.to_string());
        let state = opened.and_then(|(image, _)| state(&image, image.root()));
        Installed { root: Image::root_of(&file), file, state }
    };
    let mut all = Vec::from_iter(installed_files()?.into_iter().map(describe));
    all.sort_by(|a, b| a.root.cmp(&b.root));
    Ok(all)
}

struct ProgramFiles(App);

impl Files for ProgramFiles {
    fn load(&self, context: Context, name: &AssemblyName) -> Result<Assembly, LoadError> {
        context.load_file(&file_for(&self.0, &name.name).ok_or_else(|| LoadError::file_not_found(name))?)
    }
}

/// Compiles an assembly and those that it refers to. Of the framework, it takes what they reach.
/// Returns the assembly, and the records.
pub(crate) fn compile(app: &App, progress: Progress) -> Result<(Assembly, Builder), LoadError> {
    let loader = new_loader(&app.corelib, ProgramFiles(app.clone()))?;
    let root = loader.default_context().load_file(&app.program)?;
    let mut reach = Reach::default();
    let is_own = |assembly: Assembly| assembly == root || !is_shared(assembly);
    let called_by_runtime = known::ALL.iter().copied().flatten().flat_map(|class| class.methods);
    for method in root.entry_point()?.into_iter().chain(called_by_runtime.map(|method| method.get_in(loader))) {
        reach.add(method);
    }
    reach.create(loader.core().string);
    reach.create(loader.core().runtime_type);
    for method in with_references(root, is_own).into_iter().flat_map(closed_methods) {
        // Frameworks create a program's classes by reflection.
        if method.is_constructor() && method.assembly() == root {
            reach.reflect(method.owner());
        }
        reach.add(method);
    }
    let general = General::new(loader.default_context(), Sharing::Alone, Options::default());
    compile_all(reach, general.threads(), progress, |method| general.add_reached(method));
    let (mut builder, contents) = (general.take(), Contents::new(Vec::new()));
    builder.describe_assemblies(|id| contents.of(id.loaded_for(loader.default_context())?));
    Ok((root, builder))
}

/// Compiles the methods that have uncommon code in an image. They may now take other paths, so it also compiles what they
/// call with vectors.
pub(crate) fn compile_uncommon(
    app: &App,
    image: Image,
    sharing: Sharing,
    progress: Progress,
) -> Result<Builder, LoadError> {
    let context = new_loader(&app.corelib, ProgramFiles(app.clone()))?.default_context();
    let find = move |id: AssemblyId, _| {
        let name = AssemblyName::simple(id.name);
        let found = if id.is_plain { Some(context.bind(&name)?) } else { None };
        found.filter(|assembly| assembly.mvid() == id.mvid).ok_or_else(|| LoadError::file_not_found(&name))
    };
    let (decoder, general) =
        (Decoder::new(image, STUBS, Box::new(find)), General::new(context, sharing, Options::default()));
    let mut reach = Reach::default();
    for stored in decoder.image.records().filter(|stored| stored.is_uncommon) {
        // What another load context had starts cold.
        if let Ok(method) = decoder.method(stored.method) {
            reach.add(method);
        }
    }
    while let Some(method) = reach.pending.pop_front() {
        for name in general.add_reached(method).map_or(Vec::new(), |reached| reached.names) {
            if let Name::Code(callee) = name
                && mentions_vectors(callee)
            {
                reach.add(callee);
            }
        }
        progress(reach.methods.len());
    }
    let (mut builder, contents) = (general.take(), Contents::new(Vec::new()));
    builder.describe_assemblies(|id| contents.of(id.loaded_for(context)?));
    Ok(builder)
}

fn mentions_vectors(method: Method) -> bool {
    let params = method.signature().map_or(&[][..], |signature| &signature.params);
    params.iter().chain(method.arguments()).chain(method.owner().arguments()).any(|ty| ty.as_simd_vector().is_some())
}

/// Makes the image that is used wherever an assembly is loaded. Returns the number of methods.
pub fn install(path: &Path, progress: Progress) -> Result<usize, Box<dyn Error>> {
    let (build, folder, app) = (this_build(Sharing::Alone), folder()?, App::resolve(path)?);
    let about = |cause| format!("{}: {cause}", folder.display());
    store::create_folder(&folder).map_err(about)?;
    let (root, builder) = compile(&app, progress)?;
    let file = installed_path(&folder, root);
    store::replace(&file, &builder.to_bytes(build, &app.program)).map_err(about)?;
    // Those of the assembly's earlier builds.
    for old in installed_files()? {
        if old != file && Image::root_of(&old).as_ref() == Some(&app.program) {
            fs::remove_file(old).map_err(about)?;
        }
    }
    Ok(builder.methods_with_code())
}

/// The methods that are to be compiled, which grow as their code names others.
pub(crate) trait Worklist: Send {
    /// What compiling a method tells.
    type Found;

    fn take(&mut self) -> Option<Method>;

    fn extend(&mut self, found: Self::Found);

    /// How many it has had so far.
    fn known(&self) -> usize;
}

impl Worklist for Reach {
    type Found = Reached;

    fn take(&mut self) -> Option<Method> {
        self.pending.pop_front()
    }

    fn extend(&mut self, Reached { names, methods }: Reached) {
        Reach::extend(self, &names, &methods);
    }

    fn known(&self) -> usize {
        self.methods.len()
    }
}

pub(crate) fn compile_all<L: Worklist>(
    list: L,
    threads: usize,
    progress: Progress,
    compile: impl Fn(Method) -> Option<L::Found> + Sync,
) {
    struct Work<L> {
        list: L,
        /// How many more may be started.
        room: usize,
        running: usize,
    }
    let most = 2 * list.known() + MOST_REACHED;
    let (work, changed) = (Mutex::new(Work { list, room: most, running: 0 }), Condvar::new());
    in_parallel(threads, || {
        let mut work = work.lock();
        while work.room > 0 {
            let Some(method) = work.list.take() else {
                if work.running == 0 {
                    break;
                }
                changed.wait(&mut work);
                continue;
            };
            work.room -= 1;
            work.running += 1;
            if let Some(found) = MutexGuard::unlocked(&mut work, || compile(method)) {
                work.list.extend(found);
            }
            work.running -= 1;
            progress(work.list.known().min(most));
            changed.notify_all();
        }
    });
}

pub fn uninstall(image: &Installed) -> Result<(), String> {
    fs::remove_file(&image.file).map_err(|cause| format!("{}: {cause}", image.file.display()))
}
