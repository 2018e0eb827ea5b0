//! The process that turns a run's journal into an image, after the run has ended.

use std::collections::{BTreeMap, HashMap};
use std::error::Error;
use std::fs::File;
use std::io::{self, Read, Seek};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use claret_engine::Options;
use claret_image::{AssemblyFile, Build, Builder, Decoder, Image, Stored, store};
use claret_types::Sharing;
use parking_lot::Mutex;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::general::General;
use crate::places::{SHARINGS, STUBS, cached_path, this_build};
use crate::report;

/// The hidden subcommand that calls [`save`].
pub const COMMAND: &str = "save";
const DEFAULT_LIMIT_IN_MEGABYTES: u64 = 1024;
/// The records that a seed holds. One run adds at most half as many.
const SEED_SIZE: usize = 12_000;

/// The most bytes that the cache may hold.
pub fn limit() -> u64 {
    let given = std::env::var("CLARET_CACHE_LIMIT").ok().and_then(|megabytes| megabytes.trim().parse().ok());
    given.unwrap_or(DEFAULT_LIMIT_IN_MEGABYTES).saturating_mul(1 << 20)
}

/// Starts a saver, or returns false if one is at work on that image. Its input is the journal, its output the lock, and
/// its standard error the log, which begins with `notes`.
pub(crate) fn start(
    image: &Path,
    sharing: Sharing,
    notes: &str,
    journal: impl FnOnce() -> Vec<u8>,
) -> io::Result<bool> {
    // The saver creates no folder, so that one deleted after the run stays deleted.
    store::create_folder(image.parent().unwrap_or(image))?;
    let Some(lock) = store::lock(image)? else { return Ok(false) };
    let log = File::create(report::log_path(image))?;
    store::write_all(&log, notes.as_bytes())?;
    let mut input = claret_sys::files::in_memory(c"claret-journal")?;
    store::write_all(&input, &journal())?;
    input.rewind()?;
    let mut command = Command::new("/proc/self/exe");
    command
        .arg0("claret")
        .args(["cache", COMMAND])
        .arg(image)
        .arg((sharing as u8).to_string())
        .current_dir("/")
        .process_group(0);
    command.stdin(input).stdout(lock).stderr(log).spawn()?;
    Ok(true)
}

/// Whether all the files that each record of an image depends on pass a test.
fn depending_on(image: &Image, test: impl Fn(&AssemblyFile) -> bool) -> impl FnMut(&Stored) -> bool {
    let (mut needs, mut files) = (FxHashMap::default(), FxHashMap::default());
    move |stored| {
        *needs.entry(stored.needs).or_insert_with(|| {
            let passes =
                |file| *files.entry(file).or_insert_with(|| image.assembly(file).is_some_and(|file| test(&file)));
            image.entry(stored.needs).is_some_and(|needs| needs.children.into_iter().all(passes))
        })
    }
}

fn open(path: &Path, build: Build) -> Option<Image> {
    Image::open(path, build).ok().map(|(image, _)| image)
}

/// Takes the arguments that `start` gave.
pub fn save(path: &Path, sharing: usize, options: Options) -> Result<(), Box<dyn Error>> {
    claret_sys::process::leave_parent();
    let sharing = *SHARINGS.get(sharing).ok_or("no such kind of code")?;
    let (build, folder) = this_build(sharing).zip(path.parent()).ok_or("there is nowhere to save")?;
    let mut bytes = Vec::new();
    io::stdin().read_to_end(&mut bytes)?;
    let journal = Image::parse(bytes.leak(), build)?;
    let files: HashMap<_, _> = journal.assemblies().map(|file| (file.name.to_lowercase(), file)).collect();
    let corelib = files.get("system.private.corelib").ok_or("the journal lacks CoreLib")?.path;
    let framework = corelib.parent().ok_or("CoreLib is in no folder")?;
    let is_current =
        |file: &AssemblyFile| file.is_unchanged() && files.get(&file.name.to_lowercase()).is_none_or(|now| now == file);
    let known = files.clone();
    let general = General::start(corelib, sharing, options, move |name| {
        Some(known.get(&name.name.to_lowercase())?.path.to_owned())
    })?;
    let journal = Decoder::new(journal, general.loader, STUBS);

    let seed_path = cached_path(folder, framework, sharing);
    let (old, seed) = (open(path, build), open(&seed_path, build));
    let mut wanted = Vec::from_iter(journal.image.records().filter(|stored| stored.key.is_general()));
    let keys = FxHashSet::from_iter(wanted.iter().map(|stored| stored.key));
    {
        let builder = &mut general.encoder.lock().builder;
        if let Some(old) = &old {
            let mut is_current = depending_on(old, is_current);
            builder.merge(old, |stored| !keys.contains(&stored.key) && is_current(stored));
        }
        if let Some(seed) = &seed {
            let mut is_current = depending_on(seed, is_current);
            builder.merge(seed, |stored| keys.contains(&stored.key) && is_current(stored));
        }
        wanted.retain(|stored| !builder.has(stored.key));
    }
    // In the order of the run, so that assemblies load as they did then.
    let next = AtomicUsize::new(0);
    let unloadable = Mutex::new(BTreeMap::<String, usize>::new());
    General::in_parallel(|| {
        while let Some(stored) = wanted.get(next.fetch_add(1, Relaxed)) {
            let loops_long = stored.body().and_then(|mut body| body.flag()) == Some(true);
            match journal.method(stored.method) {
                Ok(method) => _ = general.add(method, loops_long),
                Err(error) => *unloadable.lock().entry(error.message().to_owned()).or_default() += 1,
            }
        }
    });

    for (reason, count) in unloadable.into_inner() {
        eprintln!("{}", report::heading(count, &reason));
    }
    let mut builder = general.encoder.into_inner().builder;
    builder.merge(&journal.image, |stored| !stored.key.is_general());
    let bytes = builder.to_bytes(build, journal.image.root());
    if bytes.len() as u64 <= limit() {
        store::replace(path, &bytes)?;
        let is_shared = |file: &AssemblyFile| file.path.parent() == Some(framework) && is_current(file);
        if let Some(grown) = grow_seed(seed.as_ref(), &Image::parse(bytes.leak(), build)?, is_shared) {
            store::replace(&seed_path, &grown.to_bytes(build, framework))?;
        }
    } else {
        eprintln!("nothing was saved: the image would be larger than CLARET_CACHE_LIMIT");
    }
    eprintln!("{}", report::FINISHED);
    store::evict(folder, limit());
    Ok(())
}

/// The seed with the library's code from another image added. `None` if that adds too little.
fn grow_seed(seed: Option<&Image>, image: &Image, is_shared: impl Fn(&AssemblyFile) -> bool + Copy) -> Option<Builder> {
    let mut builder = Builder::default();
    let mut add = |image: &Image, room: usize| {
        let (mut is_shared, mut room) = (depending_on(image, is_shared), 0..room);
        builder.merge(image, |stored| stored.code().is_some() && is_shared(stored) && room.next().is_some());
        builder.len()
    };
    let known = seed.map_or(0, |seed| add(seed, SEED_SIZE));
    let grown = add(image, (SEED_SIZE - known).min(SEED_SIZE / 2));
    (grown > known + known / 100).then_some(builder)
}
