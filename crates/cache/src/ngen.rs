//! Images made ahead of any run.

use std::error::Error;
use std::fs;
use std::path::{Path, PathBuf};

use claret_engine::Options;
use claret_engine::prejit::{closed_methods, is_shared, with_references};
use claret_host::App;
use claret_image::{Image, ImageError, store};
use claret_types::{Assembly, Sharing};
use parking_lot::{Condvar, Mutex, MutexGuard};

use crate::general::General;
use crate::places::{installed_folder, this_build};
use crate::reach::Reach;

/// How many more methods than its own a program may reach. The nearest are taken.
const MOST_REACHED: usize = 30_000;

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

pub fn installed() -> Result<Vec<Installed>, Box<dyn Error>> {
    let build = this_build(Sharing::Alone).ok_or("this build of Claret has no build identifier")?;
    let describe = |file: PathBuf| {
        let (root, state) = match Image::open(&file, build) {
            Ok((image, _)) => {
                let changed = image.assemblies().find(|file| !file.is_unchanged());
                let (whole, methods) =
                    image.records().fold((0, 0), |(all, some), it| (all + 1, some + it.code().iter().len()));
                let state = match changed {
                    Some(file) => Err(format!("{} has changed", file.path.display())),
                    None if whole < image.record_count() => Err(ImageError::Damaged.to_string()),
                    None => Ok(methods),
                };
                (Some(image.root().to_owned()), state)
            }
            Err(error) => (Image::root_of(&file), Err(error.to_string())),
        };
        Installed { file, root, state }
    };
    let files = store::files(&folder()?).into_iter().map(|(file, _)| file);
    let mut all =
        Vec::from_iter(files.filter(|file| file.extension().is_some_and(|it| it == store::EXTENSION)).map(describe));
    all.sort_by(|a, b| a.root.cmp(&b.root));
    Ok(all)
}

/// Compiles an assembly and those that it refers to. Of the framework, it takes what they reach.
/// Returns the number of methods. A process can do this once.
pub fn install(path: &Path, progress: Progress) -> Result<usize, Box<dyn Error>> {
    let (build, folder) =
        (this_build(Sharing::Alone).ok_or("this build of Claret has no build identifier")?, folder()?);
    let app = &*Box::leak(Box::new(App::resolve(path)?));
    let general = General::start(&app.corelib, Sharing::Alone, Options::default(), |name| {
        let beside = || Some(app.program.with_file_name(format!("{}.dll", name.name))).filter(|path| path.is_file());
        app.find_assembly(&name.name).map(Path::to_owned).or_else(beside)
    })?;
    let root = general.loader.default_context().load_file(&app.program)?;
    let about = |cause| format!("{}: {cause}", folder.display());
    store::create_folder(&folder).map_err(about)?;

    let mut reach = Reach::default();
    let is_own = |assembly: Assembly| assembly == root || !is_shared(assembly);
    for method in root.entry_point()?.into_iter().chain(claret_corelib::start_up_methods(general.loader)) {
        reach.add(method);
    }
    reach.create(general.loader.core().string);
    reach.create(general.loader.core().runtime_type);
    for method in with_references(root, is_own).into_iter().flat_map(closed_methods) {
        reach.add(method);
    }
    let compiled = compile_all(&general, reach, progress);
    let bytes = general.encoder.into_inner().builder.to_bytes(build, &app.program);
    store::replace(&store::image_path(&folder, &app.program), &bytes).map_err(about)?;
    Ok(compiled)
}

/// Returns the number of methods that have code.
fn compile_all(general: &General, reach: Reach, progress: Progress) -> usize {
    struct Work {
        reach: Reach,
        /// How many more may be started.
        room: usize,
        running: usize,
        compiled: usize,
    }
    let most = 2 * reach.methods.len() + MOST_REACHED;
    let (work, changed) = (Mutex::new(Work { reach, room: most, running: 0, compiled: 0 }), Condvar::new());
    General::in_parallel(|| {
        let mut work = work.lock();
        while work.room > 0 && (!work.reach.pending.is_empty() || work.running > 0) {
            let Some(method) = work.reach.pending.pop_front() else {
                changed.wait(&mut work);
                continue;
            };
            work.room -= 1;
            work.running += 1;
            if let Some((names, seen)) = MutexGuard::unlocked(&mut work, || general.add(method, false)) {
                work.reach.extend(&names, &seen.methods);
                work.compiled += 1;
            }
            work.running -= 1;
            progress(work.reach.methods.len().min(most));
            changed.notify_all();
        }
    });
    work.into_inner().compiled
}

pub fn uninstall(image: &Installed) -> Result<(), String> {
    fs::remove_file(&image.file).map_err(|cause| format!("{}: {cause}", image.file.display()))
}
