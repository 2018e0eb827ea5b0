//! The images of one run.

use std::path::PathBuf;
use std::sync::OnceLock;

use claret_codegen::Code;
use claret_engine::{Refusal, SavedCode, Tiers};
use claret_host::App;
use claret_image::{Build, Key, Reader, Stored, Variant, store};
use claret_import::{Imported, Profile, StaticValue};
use claret_types::{Assembly, Field, Loader, Method, Sharing, without_loading};
use claret_vm::{Prepared, Thread, Throws};
use parking_lot::{Mutex, RwLock};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::journal::Journal;
use crate::linked::{Linked, Run};
use crate::optimized::{self, Assumptions, Optimized};
use crate::places::{STUBS, cache_folder, cached_path, installed_folder, this_build};
use crate::profiles::SavedProfile;
use crate::{saver, secrets};

/// Those for code of one kind: that for the default domain alone, or domain-neutral code.
pub struct Images {
    run: Run,
    /// Takes over when the first domain is created.
    neutral: OnceLock<Option<&'static Images>>,
    build: Build,
    /// Where this program's earlier runs left their code.
    path: Option<PathBuf>,
    /// That image first; then those that `ngen` made for the loaded assemblies.
    images: RwLock<Vec<&'static Linked>>,
    /// The library's code from other programs' runs, for a program that has no image yet.
    seed: OnceLock<&'static Linked>,
    installed: Option<PathBuf>,
    journal: Journal,
    has_work: &'static (dyn Fn() + Sync),
    /// Those that have been asked for.
    profiles: Mutex<FxHashMap<Method, Option<&'static SavedProfile>>>,
    /// The fields whose values have differed from those of an earlier run.
    varying: Mutex<FxHashSet<Field>>,
}

impl Images {
    /// `None` if this build of Claret has no identity. `has_work` is called whenever there is more for [`Images::finish`].
    pub fn open(
        tiers: &'static Tiers,
        loader: &'static Loader,
        app: &'static App,
        has_work: &'static (dyn Fn() + Sync),
    ) -> Option<&'static Images> {
        Images::open_for(Run { tiers, loader, app, sharing: claret_vm::sharing() }, has_work)
    }

    fn open_for(run: Run, has_work: &'static (dyn Fn() + Sync)) -> Option<&'static Images> {
        let folder = cache_folder();
        let cached = |root| folder.as_ref().map(|folder| cached_path(folder, root, run.sharing));
        let this = &*Box::leak(Box::new(Images {
            run,
            neutral: OnceLock::new(),
            build: this_build(run.sharing)?,
            path: cached(&run.app.program),
            images: RwLock::default(),
            seed: OnceLock::new(),
            installed: installed_folder().filter(|folder| run.sharing == Sharing::Alone && folder.is_dir()),
            journal: Journal::new(),
            has_work,
            profiles: Mutex::default(),
            varying: Mutex::default(),
        }));
        if let Some(own) = this.link(this.path.clone()) {
            this.images.write().push(own);
        } else if let Some(seed) = this.link(cached(&run.app.framework_dir)) {
            this.seed.get_or_init(|| seed);
        }
        for assembly in run.loader.assemblies() {
            this.loaded(assembly);
        }
        Some(this)
    }

    /// Whatever is wrong with an image, the program runs without it.
    fn link(&self, path: Option<PathBuf>) -> Option<&'static Linked> {
        let linked = path.ok_or(Refusal::NoImage).and_then(|path| Linked::open(self.run, &path, self.build));
        linked.inspect_err(|&refusal| self.run.tiers.stats().refused(refusal)).ok()
    }

    /// Looks for the image that `ngen` made of an assembly.
    pub fn loaded(&self, assembly: Assembly) {
        if let (Some(folder), Some(path)) = (&self.installed, assembly.path())
            && assembly.context().is_default()
            && let Ok(path) = path.canonicalize()
            && let Some(image) = self.link(Some(store::image_path(folder, &path)))
        {
            self.images.write().push(image);
        }
    }

    fn is_seed(&self, image: &Linked) -> bool {
        self.seed.get().is_some_and(|&seed| std::ptr::eq(seed, image))
    }

    fn find(&self, method: Method, key: Key) -> Result<(&'static Linked, Stored), Refusal> {
        // No lock is held, since checking a record may load an assembly.
        let images = (0..).map_while(|index| self.images.read().get(index).copied());
        let mut refusal = Refusal::NoRecord;
        for image in images.chain(self.seed.get().copied()) {
            let Some(stored) = image.decoder.image.find(key) else { continue };
            match image.check(method, &stored) {
                Ok(()) => return Ok((image, stored)),
                // The method is not to be saved again while any record of it may yet be good.
                Err(_) if refusal == Refusal::AssemblyPending => {}
                Err(why) => refusal = why,
            }
        }
        Err(refusal)
    }

    /// Only runs make records other than general code, and those load nothing.
    fn record(&self, method: Method, variant: Variant) -> Result<(&'static Linked, Reader<'static>), Refusal> {
        let image = self.images.read().first().copied().ok_or(Refusal::NoRecord)?;
        let key = STUBS.key(method, variant).ok_or(Refusal::Unnameable)?;
        let stored = image.decoder.image.find(key).ok_or(Refusal::NoRecord)?;
        without_loading(|| image.check(method, &stored))?;
        Ok((image, stored.body().ok_or(Refusal::DamagedImage)?))
    }

    fn has_varied(&self, field: Field) -> bool {
        let variant = Variant::Varies(field.token().row());
        self.varying.lock().contains(&field)
            || matches!(field.owner().initializer(), Ok(Some(initializer)) if self.record(initializer, variant).is_ok())
    }

    /// Hands what this run has learnt to another process.
    pub fn finish(&self) {
        if let Err(refusal) = self.save() {
            self.run.tiers.stats().refused(refusal);
        }
        if let Some(Some(neutral)) = self.neutral.get() {
            neutral.finish();
        }
    }

    fn save(&self) -> Result<(), Refusal> {
        let known = self.images.read().first().map_or(0, |image| image.decoder.image.record_count());
        if !self.journal.is_worth_saving(known) {
            return Err(Refusal::TooLittleToSave);
        }
        let path = self.path.as_ref().ok_or(Refusal::SaverNotStarted)?;
        let journal = || self.journal.to_bytes(self.build, self.run.loader, &self.run.app.program);
        match saver::start(path, self.run.sharing, &self.journal.passed_over(), journal) {
            Ok(true) => Ok(()),
            Ok(false) => Err(Refusal::SaverBusy),
            Err(_) => Err(Refusal::SaverNotStarted),
        }
    }
}

impl SavedCode for Images {
    fn for_sharing(&'static self, sharing: Sharing) -> Option<&'static dyn SavedCode> {
        if sharing == self.run.sharing {
            return Some(self);
        }
        Some((*self.neutral.get_or_init(|| Images::open_for(Run { sharing, ..self.run }, self.has_work)))?)
    }

    fn prepare(&'static self, cx: &Thread, method: Method) -> Throws<Result<Prepared, Refusal>> {
        let Some(key) = STUBS.key(method, Variant::General) else {
            self.journal.pass_over(method);
            return Ok(Err(Refusal::Unnameable));
        };
        let general = self.find(method, key);
        match general {
            Ok((image, _)) if !self.is_seed(image) => {}
            Err(Refusal::AssemblyPending) => {}
            _ => {
                self.journal.want(method);
                (self.has_work)();
            }
        }
        match self.optimized(cx, method, None) {
            Ok(prepared) => return Ok(Ok(prepared)),
            // Most methods never get hot.
            Err(Refusal::NoOptimizedCode) => {}
            Err(refusal) => self.run.tiers.stats().refused(refusal),
        }
        match general {
            Ok((image, stored)) => Ok(image.link(cx, &stored)?.map(Prepared::Provisional)),
            Err(refusal) => Ok(Err(refusal)),
        }
    }

    fn optimized(&'static self, cx: &Thread, method: Method, loop_offset: Option<u32>) -> Result<Prepared, Refusal> {
        let (image, mut body) = match self.record(method, Variant::starting_at(loop_offset)) {
            Err(Refusal::NoRecord) => return Err(Refusal::NoOptimizedCode),
            found => found?,
        };
        // An earlier run dropped it.
        if body.rest().is_empty() {
            return Err(Refusal::NoOptimizedCode);
        }
        match optimized::check(&image.decoder, &mut body) {
            Assumptions::Hold => {}
            Assumptions::NotYet => return Err(Refusal::AssumptionPending),
            Assumptions::Differs(field) => {
                if self.varying.lock().insert(field) {
                    self.journal.varies(field);
                }
                return Err(Refusal::ValueDiffers);
            }
        }
        let code = Optimized::read(&image.decoder, &mut body).ok_or(Refusal::AssumptionPending)?;
        let prepared = if code.has_exits() { Prepared::Provisional } else { Prepared::Code };
        let (tiers, traces) = (self.run.tiers, code.traces);
        let address = code.install(cx, tiers.guard_exits(method, loop_offset)).map_err(|_| Refusal::LinkThrew)?;
        tiers.stats().optimized_from_image.increment();
        tiers.stats().traces_compiled.add(traces.into());
        Ok(prepared(address))
    }

    fn profile(&self, method: Method) -> Option<&'static dyn Profile> {
        let (image, mut body) = self.record(method, Variant::Profile).ok()?;
        let read = || Some(&*Box::leak(Box::new(SavedProfile::read(&image.decoder, &mut body)?)));
        let known = self.profiles.lock().get(&method).copied();
        let profile = known.unwrap_or_else(read);
        Some((*self.profiles.lock().entry(method).or_insert(profile))?)
    }

    /// It must be no secret, and likely to be the same in the next run.
    fn may_fold(&self, field: Field, value: StaticValue) -> bool {
        secrets::is_public(field, value) && !self.has_varied(field)
    }

    fn compiled(&self, loop_offset: Option<u32>, imported: &Imported, code: &Code) -> Result<(), Refusal> {
        (self.has_work)();
        self.journal.compiled(loop_offset, imported, code)
    }

    fn dropped(&self, method: Method, loop_offset: Option<u32>) {
        self.journal.dropped(method, loop_offset);
    }
}
