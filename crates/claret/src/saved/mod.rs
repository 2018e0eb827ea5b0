//! Saved code: finding it for a run, and leaving more for the next. See docs/images.md.

mod general;
mod hot;
mod journal;
mod linked;
mod maps;
pub mod ngen;
mod optimized;
mod profiles;
mod reach;
pub mod report;
pub mod saver;
mod secrets;
mod symbols;

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use claret_image::{Build, Key, Reader, Stored, Stubs, Variant, store};
use claret_import::{Profile, StaticValue};
use claret_types::{Assembly, Field, Member, Method, Sharing, Type, TypeKind, without_loading};
use claret_vm::{Prepared, Thread, Throws};
use parking_lot::{Mutex, RwLock};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::speculation::Speculation;
use crate::stats;
use crate::tiers::Tiers;
use journal::Journal;
use linked::{Linked, Verdict};
use optimized::{Assumptions, Optimized};
use profiles::SavedProfile;

const STUBS: Stubs = Stubs { number: claret_corelib::stub_number, make: claret_corelib::numbered_stub };

/// Each has images of its own.
const SHARINGS: [Sharing; 3] = [Sharing::Alone, Sharing::Framework, Sharing::All];

/// `None` if the linker gave this program no identity.
fn this_build(sharing: Sharing) -> Option<Build> {
    Some(Build::new(buildid::build_id()?, claret_codegen::fingerprint() << 2 | sharing as u64))
}

/// Domain-neutral code has images of its own.
fn cached_path(folder: &Path, root: &Path, sharing: Sharing) -> PathBuf {
    match sharing {
        Sharing::Alone => store::image_path(folder, root),
        _ => store::image_path(folder, &root.with_added_extension(format!("{sharing:?}"))),
    }
}

/// Where runs leave their code.
pub fn cache_folder() -> Option<PathBuf> {
    Some(claret_host::cache_folder()?.join("images"))
}

/// Where `ngen` installs images.
fn installed_folder() -> Option<PathBuf> {
    Some(claret_host::data_folder()?.join("ngen"))
}

/// Adds the assemblies that a type's name mentions.
fn add_assemblies(ty: Type, found: &mut Vec<Assembly>) {
    match (ty.kind(), ty.element()) {
        (_, Some(element)) => add_assemblies(element, found),
        (TypeKind::Instance, _) => {
            [ty.definition()].iter().chain(ty.arguments()).for_each(|&ty| add_assemblies(ty, found))
        }
        _ if found.contains(&ty.assembly()) => {}
        _ => found.push(ty.assembly()),
    }
}

fn add_member(member: Member, found: &mut Vec<Assembly>) {
    let (owner, arguments) = match member {
        Member::Type(ty) => (ty, &[][..]),
        Member::Method(method) => (method.owner(), method.arguments()),
        Member::Field(field) => (field.owner(), &[][..]),
    };
    [owner].iter().chain(arguments).for_each(|&ty| add_assemblies(ty, found));
}

fn assemblies_of(method: Method) -> Vec<Assembly> {
    let mut found = Vec::new();
    add_member(Member::Method(method), &mut found);
    found
}

/// What the images have for a method.
enum Found {
    Record(&'static Linked, Stored),
    /// It depends on an assembly that is not loaded, and that only the program can find.
    Pending,
    Nothing,
}

/// The images of one run, for code of one kind: that for the default domain alone, or domain-neutral code.
pub struct Saved {
    pub sharing: Sharing,
    /// Takes over when the first domain is created.
    neutral: OnceLock<Option<&'static Saved>>,
    tiers: &'static Tiers,
    build: Build,
    /// Where this program's earlier runs left their code.
    path: Option<PathBuf>,
    /// That image first; then those that `ngen` made for the loaded assemblies.
    images: RwLock<Vec<&'static Linked>>,
    /// The library's code from other programs' runs, for a program that has no image yet.
    seed: OnceLock<&'static Linked>,
    installed: Option<PathBuf>,
    pub journal: Journal,
    /// Those that have been asked for.
    profiles: Mutex<FxHashMap<Method, Option<&'static SavedProfile>>>,
    /// The fields whose values have differed from those of an earlier run.
    varying: Mutex<FxHashSet<Field>>,
}

impl Saved {
    pub fn open(tiers: &'static Tiers, sharing: Sharing) -> Option<&'static Saved> {
        let (app, build, folder) = (claret_corelib::app(), this_build(sharing)?, cache_folder());
        let saved = &*Box::leak(Box::new(Saved {
            sharing,
            neutral: OnceLock::new(),
            tiers,
            build,
            path: folder.as_ref().map(|folder| cached_path(folder, &app.program, sharing)),
            images: RwLock::default(),
            seed: OnceLock::new(),
            installed: installed_folder().filter(|folder| sharing == Sharing::Alone && folder.is_dir()),
            journal: Journal::new(),
            profiles: Mutex::default(),
            varying: Mutex::default(),
        }));
        match saved.path.as_ref().and_then(|path| Linked::open(saved, path)) {
            Some(own) => saved.images.write().push(own),
            None => {
                let seed =
                    folder.and_then(|folder| Linked::open(saved, &cached_path(&folder, &app.framework_dir, sharing)));
                seed.into_iter().for_each(|seed| _ = saved.seed.set(seed));
            }
        }
        claret_vm::runtime().loader.assemblies().into_iter().for_each(|assembly| saved.loaded(assembly));
        Some(saved)
    }

    /// Those for the code that is compiled now.
    pub fn current(&'static self) -> Option<&'static Saved> {
        match claret_vm::sharing() {
            sharing if sharing == self.sharing => Some(self),
            sharing => *self.neutral.get_or_init(|| Saved::open(self.tiers, sharing)),
        }
    }

    /// Looks for the image that `ngen` made of an assembly.
    pub fn loaded(&'static self, assembly: Assembly) {
        let open = |(folder, path): (&PathBuf, &Path)| {
            Linked::open(self, &store::image_path(folder, &path.canonicalize().ok()?))
        };
        let path = assembly.path().filter(|_| assembly.context().is_default());
        let image = self.installed.as_ref().zip(path).and_then(open);
        self.images.write().extend(image);
    }

    fn find(&self, method: Method, key: Key) -> Found {
        // No lock is held, since checking a record may load an assembly.
        let images = (0..).map_while(|index| self.images.read().get(index).copied());
        let mut found = Found::Nothing;
        for image in images.chain(self.seed.get().copied()) {
            let Some(stored) = image.decoder.image.find(key) else { continue };
            match image.judge(method, &stored) {
                Verdict::Good => return Found::Record(image, stored),
                Verdict::Pending => found = Found::Pending,
                Verdict::Stale => {}
            }
        }
        found
    }

    /// Links the method's saved code. If it has none, the next run will.
    pub fn prepare(&'static self, cx: &Thread, method: Method) -> Throws<Option<Prepared>> {
        let Some(key) = STUBS.key(method, Variant::General) else {
            self.journal.pass_over(method);
            return Ok(None);
        };
        let general = self.find(method, key);
        match general {
            Found::Record(image, _) if self.seed.get().is_none_or(|&seed| !std::ptr::eq(seed, image)) => {}
            Found::Pending => {}
            Found::Record(..) | Found::Nothing => self.journal.want(method),
        }
        let prepared = match (self.optimized(cx, method), general) {
            (None, Found::Record(image, stored)) => image.link(cx, &stored)?.map(Prepared::Provisional),
            (optimized, _) => optimized,
        };
        Ok(prepared.inspect(|_| stats::METHODS_FROM_IMAGE.increment()))
    }

    /// Only runs make records other than general code, and those load nothing.
    fn record(&self, method: Method, variant: Variant) -> Option<(&'static Linked, Reader<'static>)> {
        let image = self.images.read().first().copied()?;
        let stored = image.decoder.image.find(STUBS.key(method, variant)?)?;
        matches!(without_loading(|| image.judge(method, &stored)), Verdict::Good).then_some((image, stored.body()?))
    }

    /// Installs saved optimized code if all that it assumes holds.
    fn install(&'static self, cx: &Thread, method: Method, loop_offset: Option<u32>) -> Option<Prepared> {
        let (image, mut body) = self.record(method, Variant::starting_at(loop_offset))?;
        match optimized::check(&image.decoder, &mut body) {
            Assumptions::Hold => {}
            Assumptions::NotYet => return None,
            Assumptions::Differs(field) => {
                if self.varying.lock().insert(field) {
                    self.journal.varies(field.owner().initializer().ok()??, field);
                }
                return None;
            }
        }
        let code = Optimized::read(&image.decoder, &mut body)?;
        let (prepared, traces) = (if code.has_exits() { Prepared::Provisional } else { Prepared::Code }, code.traces);
        let speculation = Speculation::new(self.tiers, method, loop_offset);
        let address = code.install(cx, |frames| speculation.exit(frames)).ok()?;
        stats::OPTIMIZED_FROM_IMAGE.increment();
        (0..traces).for_each(|_| stats::TRACES_COMPILED.increment());
        Some(prepared(address))
    }

    pub fn optimized(&'static self, cx: &Thread, method: Method) -> Option<Prepared> {
        self.install(cx, method, None)
    }

    pub fn loop_entry(&'static self, cx: &Thread, method: Method, il_offset: u32) -> Option<usize> {
        self.install(cx, method, Some(il_offset))?.code()
    }

    pub fn profile(&self, method: Method) -> Option<&'static dyn Profile> {
        let (image, mut body) = self.record(method, Variant::Profile)?;
        let read = || Some(&*Box::leak(Box::new(SavedProfile::read(&image.decoder, &mut body)?)));
        let known = self.profiles.lock().get(&method).copied();
        let profile = known.unwrap_or_else(read);
        Some((*self.profiles.lock().entry(method).or_insert(profile))?)
    }

    /// Whether code may hold the field's value. It must be no secret, and likely to be the same in the next run.
    pub fn may_fold(&self, field: Field, value: StaticValue) -> bool {
        let variant = Variant::Varies(field.token().row());
        let has_varied = || self.record(field.owner().initializer().ok()??, variant);
        secrets::is_public(field, value) && !self.varying.lock().contains(&field) && has_varied().is_none()
    }

    /// Hands what this run has learnt to another process. A failure only means that nothing is saved.
    pub fn finish(&self) {
        let known = self.images.read().first().map_or(0, |image| image.decoder.image.record_count());
        if let Some(path) = self.path.as_ref().filter(|_| self.journal.is_worth_saving(known)) {
            let _ = saver::start(path, self.sharing, self.build, &self.journal);
        }
        self.neutral.get().into_iter().flatten().for_each(|neutral| neutral.finish());
    }
}
