//! The process that turns journals into images, while their runs go on or after they have ended.
//!
//! It compiles only what no image has, in the order of the run, and writes a piece after each step. So a run that starts
//! meanwhile has the code that it needs first, and a saver that is killed loses one step.
//!
//! Once such a run has started, as in a shell's loop, the rest is compiled as *drafts*. Those take half the time and run a tenth
//! slower. The saver leaves itself a journal for making them again, which waits for all others.

use std::collections::BTreeMap;
use std::error::Error;
use std::fs::{self, File};
use std::io;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use claret_engine::Options;
use claret_image::{Build, Builder, Decoder, Image, Key, Stored, store};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use crate::frameworks::library_folders;
use crate::general::{General, in_parallel};
use crate::journal;
use crate::merging::combine;
use crate::places::{STUBS, limit, this_build};
use crate::replay::Replay;
use crate::shelf::Shelf;
use crate::spool::SaverProgram;
use crate::unattended;
use crate::wish::{self, Wanted, Wish};
use crate::{libraries, report, spool};

/// How many methods a step compiles at least, and how many steps a journal takes at most.
const SMALLEST_STEP: usize = 2000;
const MOST_STEPS: usize = 8;
/// After this many methods, it looks again whether a run is waiting.
const GLANCE: usize = 64;
/// What a method takes in an image, roughly.
const BYTES_PER_METHOD: u64 = 700;
/// Each piece costs a run a mapping, and a lookup for each method.
const MOST_PIECES: usize = 3;
/// While more journals are waiting.
const MOST_PIECES_MEANWHILE: usize = 16;

type Outcome<T> = Result<T, Box<dyn Error>>;

/// Saves the journals of the shelf that has this image, unless another process is doing so.
pub fn save(image: &Path, options: Options, program: &SaverProgram) -> Outcome<()> {
    claret_sys::process::leave_parent();
    if unattended::is_request(image) {
        return unattended::serve(image);
    }
    let shelf = Shelf::holding(image);
    let Some(lock) = store::lock(image)? else { return Ok(()) };
    if let Some(path) = spool::begin(&shelf)? {
        File::options().write(true).open(shelf.log())?.set_len(0)?;
        match save_journal(&shelf, &path, options, program) {
            Ok(()) => eprintln!("{}", report::FINISHED),
            Err(error) => eprintln!("nothing more was saved: {error}\n{}", report::FINISHED),
        }
        fs::remove_file(path)?;
        if spool::journals(&shelf).iter().all(|journal| spool::is_revision(journal)) {
            spool::set_awaited(&shelf, false);
        }
        store::evict(shelf.folder(), limit());
        spool::remove_disused(shelf.folder());
    }
    // A run that adds a journal and then finds the lock taken relies on this order.
    drop(lock);
    if spool::journals(&shelf).is_empty() {
        return Ok(());
    }
    // Each journal has its own assemblies, and a loader frees nothing.
    Err(program.command(&shelf)?.exec().into())
}

fn save_journal(shelf: &Shelf, path: &Path, options: Options, program: &SaverProgram) -> Outcome<()> {
    let file = claret_sys::files::open_own(path)?.ok_or("another user could have written the journal")?;
    let (manifest, wanted, image) = journal::parse(claret_sys::files::map(&file)?).ok_or("the journal is damaged")?;
    eprintln!("{}", manifest.notes);
    if !manifest.processor.choose() {
        return Err("the journal is for another processor".into());
    }
    let build = this_build(manifest.sharing);
    let journal = Image::parse(image, build).map_err(|error| format!("the journal cannot be used: {error}"))?;
    let mut saver = Saver::new(shelf, build, Replay::start(manifest)?, spool::is_revision(path));
    let outcome = saver.take(journal, wanted, options).and_then(|drafts| {
        if !drafts.is_empty() {
            let wishes = wish::write_all(drafts.into_iter());
            spool::add_revision(shelf, &journal::to_bytes(&saver.replay.manifest, &wishes, image))?;
        }
        Ok(())
    });
    saver.compact()?;
    shelf.announce(saver.replay.manifest.program, saver.replay.manifest.sharing);
    if let Err(cause) = unattended::request(&saver.replay.manifest, program) {
        eprintln!("the frameworks get no images: {cause}");
    }
    outcome
}

struct Saver<'a> {
    shelf: &'a Shelf,
    build: Build,
    replay: &'static Replay,
    /// Those on the shelf, by number.
    images: Vec<Image>,
    is_revising: bool,
}

impl Saver<'_> {
    fn new<'a>(shelf: &'a Shelf, build: Build, replay: &'static Replay, is_revising: bool) -> Saver<'a> {
        let images = Vec::from_iter(shelf.paths().map_while(|path| Some(Image::open(&path, build).ok()?.0)));
        // What is damaged, or another build's, makes room.
        shelf.truncate(images.len());
        Saver { shelf, build, replay, images, is_revising }
    }

    fn size(&self) -> u64 {
        self.images.iter().map(|image| image.size() as u64).sum()
    }

    /// Makes it the image with this number, and the last one.
    fn write(&mut self, number: usize, mut builder: Builder) -> Outcome<()> {
        builder.describe_assemblies(|id| self.replay.content_of(id));
        let path = self.shelf.piece(number);
        store::replace(&path, &builder.to_bytes(self.build, self.replay.manifest.program))?;
        self.shelf.truncate(number + 1);
        self.images.truncate(number);
        self.images.push(Image::open(&path, self.build)?.0);
        Ok(())
    }

    fn add_piece(&mut self, builder: Builder) -> Outcome<()> {
        if builder.is_empty() { Ok(()) } else { self.write(self.images.len(), builder) }
    }

    /// Returns what has only got drafts.
    fn take<'w>(&mut self, journal: Image, mut wanted: Vec<Wanted<'w>>, options: Options) -> Outcome<Vec<Wanted<'w>>> {
        let replay = self.replay;
        self.drop_needless(&mut wanted);
        let size = self.size() + journal.size() as u64;
        let room = (limit().saturating_sub(size) / BYTES_PER_METHOD) as usize;
        if size > limit() {
            return Err("the program's images would be larger than CLARET_CACHE_LIMIT".into());
        }
        if wanted.len() > room {
            eprintln!("{}", report::heading(wanted.len() - room, "there is no room under CLARET_CACHE_LIMIT"));
            wanted.truncate(room);
        }

        let mut ready = self.borrow(&wanted);
        wanted.retain(|it| !ready.has(it.key));
        if !self.is_revising {
            ready.merge(&journal, journal.records());
        }
        self.add_piece(ready)?;

        let first = self.images.len();
        let journal = Decoder::new(journal, STUBS, Box::new(move |id, _| replay.find(id)));
        let drafts = wanted.split_off(self.compile(&journal, &wanted, options)?);
        if 2 * self.size() <= limit() {
            self.share(&self.images[first..], &wanted)?;
        }
        Ok(drafts)
    }

    /// Another run's journal may have asked for the same, or have found that a method must have no code.
    fn drop_needless(&self, wanted: &mut Vec<Wanted>) {
        if self.is_revising {
            let latest = |key| self.images.iter().rev().find_map(|image| image.find(key));
            return wanted.retain(|it| latest(it.key).is_some_and(|found| found.code().is_some()));
        }
        for image in &self.images {
            let mut is_current = image.depending_on(|id, content| self.replay.agrees(id, content));
            wanted.retain(|it| it.wish.replaces || !image.find(it.key).is_some_and(|found| is_current(&found)));
        }
    }

    /// Copies what the libraries' images have.
    fn borrow(&self, wanted: &[Wanted]) -> Builder {
        let mut by_library = BTreeMap::<&str, Vec<Key>>::new();
        for it in wanted.iter().filter(|it| !it.library.is_empty() && !it.wish.replaces) {
            by_library.entry(it.library).or_default().push(it.key);
        }
        let folders = library_folders(&self.replay.manifest.frameworks, Some(self.shelf.folder()));
        let mut builder = Builder::default();
        for (name, keys) in by_library {
            for folder in &folders {
                let Ok((image, _)) = Image::open(&libraries::path(folder, name), self.build) else { continue };
                let mut is_current = image.depending_on(|id, content| self.replay.agrees(id, content));
                builder.merge(&image, keys.iter().filter_map(|&key| image.find(key)).filter(|found| is_current(found)));
            }
        }
        builder
    }

    /// Returns how many of the first are not drafts.
    fn compile(&mut self, journal: &Decoder, wanted: &[Wanted], options: Options) -> Outcome<usize> {
        let general = General::new(self.replay.scope(), self.replay.manifest.sharing, options);
        let unloadable = Mutex::new(BTreeMap::<String, usize>::new());
        let (shelf, may_draft) = (self.shelf, !self.is_revising && wanted.len() >= SMALLEST_STEP);
        let first_draft = AtomicUsize::new(wanted.len());
        let size = SMALLEST_STEP.max(wanted.len().div_ceil(MOST_STEPS));
        for start in (0..wanted.len()).step_by(size) {
            let (next, end) = (AtomicUsize::new(start), wanted.len().min(start + size));
            in_parallel(general.threads(), || {
                while let index = next.fetch_add(1, Relaxed)
                    && index < end
                {
                    if may_draft && index.is_multiple_of(GLANCE) && spool::is_awaited(shelf) {
                        first_draft.fetch_min(index, Relaxed);
                    }
                    let wish = Wish { is_draft: index >= first_draft.load(Relaxed), ..wanted[index].wish };
                    match journal.method(wanted[index].method) {
                        Ok(method) => _ = general.add(method, wish),
                        Err(error) => *unloadable.lock().entry(error.message().trim_end().to_owned()).or_default() += 1,
                    }
                }
            });
            self.add_piece(general.take())?;
        }
        for (reason, count) in unloadable.into_inner() {
            eprintln!("{}", report::heading(count, &reason));
        }
        Ok(first_draft.into_inner())
    }

    /// Gives the libraries' images what has just been compiled of them.
    fn share(&self, pieces: &[Image], wanted: &[Wanted]) -> io::Result<()> {
        let owners = FxHashMap::from_iter(wanted.iter().map(|it| (it.key, it.library)));
        let mut by_library = BTreeMap::<&str, Vec<(&Image, Vec<Stored>)>>::new();
        for piece in pieces {
            let mut records = BTreeMap::<&str, Vec<Stored>>::new();
            for stored in piece.records().filter(|stored| stored.code().is_some()) {
                records.entry(owners.get(&stored.key).copied().unwrap_or_default()).or_default().push(stored);
            }
            records.remove("");
            for (library, records) in records {
                by_library.entry(library).or_default().push((piece, records));
            }
        }
        for (name, new) in by_library {
            libraries::extend(&libraries::path(self.shelf.folder(), name), self.build, &new)?;
        }
        Ok(())
    }

    /// Joins the pieces to the first image once they are a fair part of it, and else to each other once they are many.
    /// So the cost of writing stays in proportion to the new work.
    fn compact(&mut self) -> Outcome<()> {
        let Some((first, pieces)) = self.images.split_first() else { return Ok(()) };
        let is_last = spool::journals(self.shelf).len() <= 1;
        if pieces.is_empty() || !is_last && pieces.len() <= MOST_PIECES_MEANWHILE {
            return Ok(());
        }
        if 8 * pieces.iter().map(Image::record_count).sum::<usize>() >= first.record_count() {
            self.write(0, combine(&self.images, |_, _| true))
        } else if pieces.len() > MOST_PIECES {
            self.write(1, combine(pieces, |_, _| true))
        } else {
            Ok(())
        }
    }
}
