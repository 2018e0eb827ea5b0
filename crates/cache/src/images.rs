//! The saved code of one run: what it finds, and what it notes for the next.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use claret_codegen::Code;
use claret_engine::{Refusal, SavedCode, Tiers};
use claret_host::App;
use claret_image::{AssemblyId, Build, Key, MethodKey, PREAMBLE_SIZE, Reader, Stored, Variant};
use claret_import::{Imported, Profile, StaticValue};
use claret_types::{Assembly, Context, Field, Lifetime, Loader, Method, MethodKind, Sharing, without_loading};
use claret_vm::{Prepared, Thread, Throws};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use crate::contents::Contents;
use crate::linked::Linked;
use crate::manifest::Manifest;
use crate::mentions::assemblies_of;
use crate::optimized::{self, Assumptions, Optimized};
use crate::outbox::Outbox;
use crate::places::{STUBS, cache_folder, this_build};
use crate::profiles::SavedProfile;
use crate::scope::Scope;
use crate::shared;
use crate::shelf::Shelf;
use crate::sources::Sources;
use crate::spool::SaverProgram;
use crate::view::{Run, View};
use crate::wish::Wish;
use crate::{copied, report, secrets};

/// Compiling a method with its profile costs about as much as interpreting this many.
const WORTH_OF_COMPILING: usize = 10;
/// Starting a saver costs about as much as interpreting this many. A small program bothers for fewer.
const WORTH_OF_SAVING: usize = 30;
/// Only a program that keeps compiling new assemblies gets this far.
const MOST_NOTED: usize = 500_000;

/// Those for code of one kind: that for the default domain alone, or domain-neutral code.
pub struct Images {
    run: Run,
    /// Takes over when the first domain is created.
    neutral: OnceLock<&'static Images>,
    build: Build,
    sources: Sources,
    default_scope: &'static Scope,
    other_scopes: Mutex<FxHashMap<Context, &'static Scope>>,
    /// `None` if there is no cache.
    outbox: Option<Outbox>,
    /// The records that this run has noted or asked for, each with the number of its context. Of many contexts that
    /// hold the same assembly, only the first is heard.
    noted: Mutex<FxHashMap<Key, u32>>,
    /// How many methods no image can name, by cause.
    passed_over: Mutex<BTreeMap<&'static str, usize>>,
    /// What the journals hold, in interpreted methods.
    unsaved: AtomicUsize,
    saver: &'static SaverProgram,
    has_work: &'static (dyn Fn() + Sync),
}

/// A method that images can name.
#[derive(Clone, Copy)]
struct Named {
    method: Method,
    key: MethodKey,
    scope: &'static Scope,
}

impl Images {
    /// They are named after `program`, the entry assembly. `has_work` is called whenever there is more to hand over.
    pub fn open(
        tiers: &'static Tiers,
        loader: &'static Loader,
        app: &'static App,
        program: &'static Path,
        saver: &'static SaverProgram,
        has_work: &'static (dyn Fn() + Sync),
    ) -> &'static Images {
        let contents = Box::leak(Box::new(Contents::new(app.framework_dirs.clone())));
        Images::open_for(Run { tiers, loader, app, program, contents, sharing: claret_vm::sharing() }, saver, has_work)
    }

    fn open_for(run: Run, saver: &'static SaverProgram, has_work: &'static (dyn Fn() + Sync)) -> &'static Images {
        let build = this_build(run.sharing);
        let folder = cache_folder().filter(|_| run.app.bundle.is_none());
        let shelf = folder.map(|folder| Shelf::of(&folder, run.program, run.sharing));
        let sources = Sources::open(run, build, shelf.as_ref());
        for assembly in run.loader.assemblies() {
            sources.loaded(assembly);
        }
        let outbox = shelf.map(|shelf| Outbox::new(shelf, saver));
        if outbox.as_ref().is_some_and(Outbox::is_busy) {
            has_work();
        }
        Box::leak(Box::new(Images {
            run,
            neutral: OnceLock::new(),
            build,
            sources,
            default_scope: Scope::new(run.loader.default_context()),
            other_scopes: Mutex::default(),
            outbox,
            noted: Mutex::default(),
            passed_over: Mutex::default(),
            unsaved: AtomicUsize::new(0),
            saver,
            has_work,
        }))
    }

    pub fn loaded(&self, assembly: Assembly) {
        self.sources.loaded(assembly);
    }

    fn name(&self, method: Method) -> Option<Named> {
        let key = STUBS.key(method)?;
        if key.scope.is_default() {
            return Some(Named { method, key, scope: self.default_scope });
        }
        // What is noted about it is forgotten with its scope.
        if method.lifetime() != key.scope.lifetime() {
            return None;
        }
        let scope = *self.other_scopes.lock().entry(key.scope).or_insert_with(|| Scope::new(key.scope));
        Some(Named { method, key, scope })
    }

    /// The template whose general code would serve the method. Such code is only mapped, and never freed or discarded.
    fn template_of(&self, method: Method) -> Option<Named> {
        if self.run.sharing != Sharing::Alone || method.lifetime().is_collectible() {
            return None;
        }
        self.name(method.template()?).filter(|template| template.scope.context.is_default())
    }

    /// General code of a method's own, though it has a template.
    fn unshared(&self, named: Named) -> Option<(&'static Linked, Stored)> {
        self.find(named, named.key.key(Variant::General), self.sources.lasting()).ok()
    }

    fn find(
        &self,
        named: Named,
        key: Key,
        images: impl Iterator<Item = &'static Linked>,
    ) -> Result<(&'static Linked, Stored), Refusal> {
        let mut refusal = Refusal::NoRecord;
        for image in images {
            let Some(stored) = image.image().find(key) else { continue };
            match named.scope.view(image).check(named.method, &stored) {
                Ok(()) => return Ok((image, stored)),
                // The method is not to be saved again while any record of it may yet be good.
                Err(_) if refusal == Refusal::AssemblyPending => {}
                Err(why) => refusal = why,
            }
        }
        Err(refusal)
    }

    /// Finds general code, and asks for it if the program's own images have none.
    fn general(&self, named: Named, wish: Wish, is_last_try: bool) -> Result<(&'static Linked, Stored), Refusal> {
        let key = named.key.key(wish.variant());
        let refusal = match self.find(named, key, self.sources.lasting()) {
            Err(Refusal::AssemblyPending) if !is_last_try => return Err(Refusal::AssemblyPending),
            Err(refusal) => refusal,
            found => return found,
        };
        let libraries = if named.scope.context.is_default() { self.sources.libraries_for(named.method) } else { &[] };
        let borrowed = self.find(named, key, libraries.iter().copied());
        let is_new = refusal == Refusal::NoRecord && matches!(borrowed, Ok(_) | Err(Refusal::NoRecord));
        self.want(named, Wish { replaces: !is_new, ..wish });
        borrowed.map_err(|_| refusal)
    }

    fn link(
        &self,
        cx: &Thread,
        named: Named,
        (image, stored): (&'static Linked, Stored),
    ) -> Throws<Result<usize, Refusal>> {
        if named.scope.context.is_default() {
            image.link(cx, &stored)
        } else {
            copied::link(named.scope.view(image), cx, named.method, &stored)
        }
    }

    /// Only runs make records other than general code, and those load nothing. Only the latest of a kind counts.
    fn record(&self, named: Named, variant: Variant) -> Result<(&'static View, Reader<'static>), Refusal> {
        let key = named.key.key(variant);
        let latest = self.sources.own().iter().find_map(|&image| Some((image, image.image().find(key)?)));
        let (image, stored) = latest.ok_or(Refusal::NoRecord)?;
        let view = named.scope.view(image);
        without_loading(|| view.check(named.method, &stored))?;
        Ok((view, stored.body().ok_or(Refusal::DamagedImage)?))
    }

    fn initializer_of(&self, field: Field) -> Option<Named> {
        self.name(field.owner().initializer().ok()??)
    }

    fn link_optimized(&self, cx: &Thread, named: Named, loop_offset: Option<u32>) -> Result<Prepared, Refusal> {
        let (view, mut body) = match self.record(named, Variant::starting_at(loop_offset)) {
            Err(Refusal::NoRecord) => return Err(Refusal::NoOptimizedCode),
            found => found?,
        };
        // An earlier run dropped it.
        if body.rest().is_empty() {
            return Err(Refusal::NoOptimizedCode);
        }
        match optimized::check(&view.decoder, &mut body) {
            Assumptions::Hold => {}
            Assumptions::NotYet => return Err(Refusal::AssumptionPending),
            Assumptions::Differs(field) => {
                if let Some(initializer) = self.initializer_of(field)
                    && initializer.scope.varying.lock().insert(field)
                {
                    initializer.scope.journal.varies(initializer.method, field);
                }
                return Err(Refusal::ValueDiffers);
            }
        }
        let code = Optimized::read(&view.decoder, body).ok_or(Refusal::AssumptionPending)?;
        let prepared = if code.has_exits() { Prepared::Provisional } else { Prepared::Code };
        let (tiers, traces) = (self.run.tiers, code.traces);
        let address = code
            .install(cx, named.method, loop_offset.is_none(), tiers.guard_exits(named.method, loop_offset))
            .map_err(|_| Refusal::LinkThrew)?;
        tiers.stats().optimized_from_image.increment();
        tiers.stats().traces_compiled.add(traces.into());
        Ok(prepared(address))
    }
}

/// Noting what the next run should have.
impl Images {
    fn add_work(&self, worth: usize) {
        self.unsaved.fetch_add(worth, Relaxed);
        (self.has_work)();
    }

    fn is_noted(&self, named: Named, variant: Variant) -> bool {
        self.noted.lock().contains_key(&named.key.key(variant))
    }

    fn may_note(&self, named: Named, variant: Variant) -> bool {
        let (mut noted, context) = (self.noted.lock(), named.scope.context.id());
        self.outbox.is_some()
            && noted.len() < MOST_NOTED
            && *noted.entry(named.key.key(variant)).or_insert(context) == context
    }

    fn want(&self, named: Named, wish: Wish) {
        let context = named.scope.context;
        let is_known =
            |&assembly: &Assembly| AssemblyId::of(assembly).and_then(|id| id.loaded_for(context)) == Some(assembly);
        if !context.is_default() && !assemblies_of(named.method).iter().all(is_known) {
            self.pass_over(Refusal::Unnameable);
        } else if !self.is_noted(named, wish.variant()) && self.may_note(named, wish.variant()) {
            named.scope.journal.want(named.method, wish);
            self.add_work(1);
        }
    }

    fn pass_over(&self, refusal: Refusal) {
        *self.passed_over.lock().entry(refusal.explanation()).or_default() += 1;
    }

    fn why_unnameable(&self, method: Method) -> Refusal {
        let is_emitted = method.kind() == MethodKind::Synthetic
            && !claret_stubs::is_hidden(method)
            && claret_stubs::stub_number(method).is_none()
            || assemblies_of(method).iter().any(|assembly| assembly.is_dynamic());
        let refusal = if is_emitted { Refusal::Emitted } else { Refusal::Unnameable };
        self.pass_over(refusal);
        refusal
    }

    fn post(&self, scope: &Scope) {
        let Some(outbox) = &self.outbox else { return };
        if scope.journal.is_empty() {
            return;
        }
        let mut notes = self.sources.notes();
        notes.extend(self.passed_over.lock().iter().map(|(cause, count)| report::heading(*count, cause)));
        let notes = notes.join("\n");
        let manifest = Manifest::of_run(self.run, scope.context, &notes);
        outbox.add(|| scope.journal.take(self.build, &manifest));
    }

    fn other_scopes(&self) -> Vec<&'static Scope> {
        self.other_scopes.lock().values().copied().collect()
    }

    fn kinds(&self) -> impl Iterator<Item = &Images> {
        [self].into_iter().chain(self.neutral.get().copied())
    }

    fn is_worth_saving(&self) -> bool {
        let records: usize = self.sources.own().iter().map(|image| image.image().record_count()).sum();
        self.outbox.is_some() && self.unsaved.load(Relaxed) > (records / 200).min(WORTH_OF_SAVING)
    }

    /// A number that grows with what [`Images::close_journals`] would hand over, and is 0 if that is too little.
    pub fn unsaved(&self) -> usize {
        self.kinds().filter(|kind| kind.is_worth_saving()).map(|kind| kind.unsaved.load(Relaxed)).sum()
    }

    /// Makes what the run has learnt so far ready for [`Images::send`]. The thread must be in the runtime, so that
    /// nothing is unloaded meanwhile.
    pub fn close_journals(&self) {
        for kind in self.kinds() {
            if !kind.is_worth_saving() {
                let refusal = if kind.outbox.is_some() { Refusal::TooLittleToSave } else { Refusal::NowhereToSave };
                self.run.tiers.stats().refused(refusal);
                continue;
            }
            kind.unsaved.store(0, Relaxed);
            kind.post(kind.default_scope);
            for scope in kind.other_scopes() {
                kind.post(scope);
            }
        }
    }

    /// Hands the closed journals to another process. Returns whether to call it again later, while that is at work.
    pub fn send(&self) -> bool {
        let mut is_busy = false;
        for outbox in self.kinds().filter_map(|kind| kind.outbox.as_ref()) {
            if let Err(refusal) = outbox.send() {
                self.run.tiers.stats().refused(refusal);
            }
            is_busy |= outbox.is_busy();
        }
        is_busy
    }

    /// Does both, as the run ends.
    pub fn finish(&self) {
        self.close_journals();
        self.send();
        for outbox in self.kinds().filter_map(|kind| kind.outbox.as_ref()) {
            outbox.wait_if_first_process();
        }
    }
}

impl SavedCode for Images {
    fn for_sharing(&'static self, sharing: Sharing) -> &'static dyn SavedCode {
        if sharing == self.run.sharing {
            return self;
        }
        *self.neutral.get_or_init(|| Images::open_for(Run { sharing, ..self.run }, self.saver, self.has_work))
    }

    fn prepare(&'static self, cx: &Thread, method: Method, is_imported: bool) -> Throws<Result<Prepared, Refusal>> {
        let named = self.name(method);
        let shared = self.template_of(method).map(|template| self.general(template, Wish::default(), is_imported));
        let (general, is_shared) = match (shared, named) {
            // Without code, the record says that each instantiation needs its own.
            (Some(Ok(found)), _) if found.1.code().is_some() => (Ok(found), true),
            (Some(Err(refusal)), _) => (named.and_then(|named| self.unshared(named)).ok_or(refusal), false),
            (_, Some(named)) => (self.general(named, Wish::default(), is_imported), false),
            (_, None) => return Ok(Err(self.why_unnameable(method))),
        };
        match named.map_or(Err(Refusal::NoOptimizedCode), |named| self.link_optimized(cx, named, None)) {
            Ok(prepared) => return Ok(Ok(prepared)),
            // Most methods never get hot.
            Err(Refusal::NoOptimizedCode) => {}
            Err(refusal) => self.run.tiers.stats().refused(refusal),
        }
        match (general, named) {
            (Ok((image, stored)), _) if is_shared => shared::link(image, cx, method, &stored),
            (Ok(found), Some(named)) => Ok(self.link(cx, named, found)?.map(Prepared::Provisional)),
            (general, _) => Ok(Err(general.err().unwrap_or(Refusal::Unnameable))),
        }
    }

    fn may_have(&'static self, method: Method) -> bool {
        let Some(key) = STUBS.key(method).filter(|key| key.scope.is_default()) else { return false };
        let mut images = self.sources.lasting().chain(self.sources.libraries_for(method).iter().copied());
        images.any(|image| image.image().has(key.key(Variant::General)))
    }

    fn want_unshared(&'static self, method: Method) {
        if self.template_of(method).is_some()
            && let Some(named) = self.name(method)
        {
            self.want(named, Wish::default());
        }
    }

    fn filter(&'static self, cx: &Thread, method: Method, clause: usize) -> Throws<Result<usize, Refusal>> {
        let Some(named) = self.name(method) else { return Ok(Err(self.why_unnameable(method))) };
        match self.general(named, Wish { filter: Some(clause as u32), ..Wish::default() }, true) {
            // A filter is never promoted, so its calls are not counted.
            Ok(found) => Ok(self.link(cx, named, found)?.map(|start| start + PREAMBLE_SIZE)),
            Err(refusal) => Ok(Err(refusal)),
        }
    }

    fn optimized(&'static self, cx: &Thread, method: Method, loop_offset: Option<u32>) -> Result<Prepared, Refusal> {
        self.link_optimized(cx, self.name(method).ok_or(Refusal::NoOptimizedCode)?, loop_offset)
    }

    fn profile(&'static self, method: Method) -> Option<&'static dyn Profile> {
        let named = self.name(method)?;
        let (view, mut body) = self.record(named, Variant::Profile).ok()?;
        let read = || Some(method.lifetime().keep(SavedProfile::read(&view.decoder, &mut body)?));
        let known = named.scope.profiles.lock().get(&method).copied();
        let profile = known.unwrap_or_else(read);
        Some((*named.scope.profiles.lock().entry(method).or_insert(profile))?)
    }

    /// It must be no secret, and likely to be the same in the next run.
    fn may_fold(&'static self, field: Field, value: StaticValue) -> bool {
        let has_varied = |initializer: Named| {
            initializer.scope.varying.lock().contains(&field)
                || self.record(initializer, Variant::Varies(field.token().row())).is_ok()
        };
        secrets::is_public(field, value) && !self.initializer_of(field).is_some_and(has_varied)
    }

    fn compiled(&'static self, loop_offset: Option<u32>, imported: &Imported, code: &Code) -> Result<(), Refusal> {
        if self.outbox.is_none() {
            return Err(Refusal::NowhereToSave);
        }
        let is_portable = imported.body.as_ref().is_none_or(|body| body.scope.is_portable());
        let named = self.name(imported.frames[0].method).filter(|_| is_portable).ok_or(Refusal::Unnameable)?;
        if !self.may_note(named, Variant::starting_at(loop_offset)) {
            return Ok(());
        }
        // General code that could not leave such a loop must not be saved, even if it has been asked for already.
        for general in [Some(named), self.template_of(named.method)].into_iter().flatten() {
            if loop_offset.is_some() && self.is_noted(general, Variant::General) {
                general
                    .scope
                    .journal
                    .want(general.method, Wish { loops_long: true, replaces: true, ..Wish::default() });
            }
        }
        named.scope.journal.compiled(loop_offset, imported, code)?;
        for inlined in imported.frames.iter().filter_map(|frame| self.name(frame.method)) {
            inlined.scope.journal.profiled(inlined.method);
        }
        self.add_work(WORTH_OF_COMPILING);
        Ok(())
    }

    fn dropped(&'static self, method: Method, loop_offset: Option<u32>) {
        if let Some(named) = self.name(method)
            && self.may_note(named, Variant::starting_at(loop_offset))
        {
            named.scope.journal.dropped(method, loop_offset);
            named.scope.journal.profiled(method);
            self.add_work(WORTH_OF_COMPILING);
        }
    }

    fn unloading(&self, has_ended: &dyn Fn(Lifetime) -> bool) {
        for kind in self.kinds() {
            for scope in kind.other_scopes() {
                if has_ended(scope.context.lifetime()) {
                    kind.post(scope);
                }
            }
        }
        // Only now: writing a profile looks up the saved one, and would bring its scope back.
        for kind in self.kinds() {
            kind.other_scopes.lock().retain(|context, _| !has_ended(context.lifetime()));
        }
    }
}
