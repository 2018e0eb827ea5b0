//! A method in the interpreter: its bytecode, its heat, and its ways into compiled code.

use std::any::Any;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use claret_import::{Imported, Key, Likely, Name, Profile, Tier, TraceTree};
use claret_interp::{AtLoop, Code, Host, InlineCache};
use claret_ir::{CacheKind, Site, Symbol};
use claret_types::{LoadError, Method, MethodKind, Sharing, Type, without_loading};
use claret_vm::{Interpreted, Outcome, Prepared, Registers, Thread, Throws, TypeHandle};
use parking_lot::Mutex;

use crate::failure::NotCompiled;
use crate::history::{Event, History};
use crate::saved::Saved;
use crate::speculation::Speculation;
use crate::switches::Switch;
use crate::tiers::{CALL_HEAT, Policy, Tiers};
use crate::traces::{self, Traces};
use crate::{link, stats};

/// The times that a method's code may be dropped before it is compiled without exits.
const MOST_DROPS: u32 = 2;

/// The calls on a deep stack that make a method hot.
const DEEP_CALLS: u32 = 4;

pub struct Baseline {
    pub tiers: &'static Tiers,
    pub code: Code,
    pub names: Box<[Name]>,
    failures: Box<[LoadError]>,
    /// For a continuation, that of the next frame in.
    inner: Option<usize>,
    pub is_continuation: bool,
    has_closed_loop: bool,
    /// The frame that left general code in a loop, whose profile counts as this one's.
    pub continued: OnceLock<&'static Baseline>,
    /// Set once it has taken over from general code, to that code if it can serve while the method is compiled.
    general: OnceLock<Option<usize>>,
    /// Its saved optimized code has been given up.
    has_discarded: AtomicBool,
    /// The compiler has failed on it, and is not asked again.
    has_failed: AtomicBool,
    sharing: Sharing,
    pub traces: Traces,
    /// Where a recording calls it.
    pub recorded_entry: OnceLock<usize>,
    pub history: History,
    /// The offsets at which guesses have proved wrong.
    exits: Mutex<Vec<u32>>,
    /// How often its code has been dropped.
    drops: AtomicU32,
    heat: AtomicU32,
    is_queued: AtomicBool,
    /// Compiling it may load an assembly or run managed code, which only a thread that calls it may do.
    pub needs_caller: AtomicBool,
    /// Compiled code by the IL offset of the loop that it starts at; `None` where compiling failed.
    loop_entries: Mutex<Vec<(u32, Option<usize>)>>,
}

impl Baseline {
    pub fn new(tiers: &'static Tiers, imported: Imported, inner: Option<usize>) -> Baseline {
        let origin = |site: Site| {
            let site = imported.sites[site.index()];
            (site.frame, site.il_offset, site.clause)
        };
        let code = claret_interp::lower(
            &imported.function,
            imported.names.len(),
            &origin,
            link::outline(&imported),
            imported.home,
        );
        let method = code.map.method();
        let needs_caller =
            method.kind() == MethodKind::Synthetic || method.pinvoke().is_some() || tiers.policy == Policy::Stress;
        Baseline {
            tiers,
            code,
            names: imported.names.into(),
            failures: imported.failures.into(),
            inner,
            is_continuation: false,
            has_closed_loop: imported.has_closed_loop,
            continued: OnceLock::new(),
            general: OnceLock::new(),
            has_discarded: false.into(),
            has_failed: false.into(),
            sharing: claret_vm::sharing(),
            traces: Traces::default(),
            recorded_entry: OnceLock::new(),
            history: History::default(),
            exits: Mutex::default(),
            drops: 0.into(),
            heat: 0.into(),
            is_queued: false.into(),
            needs_caller: needs_caller.into(),
            loop_entries: Mutex::default(),
        }
    }

    pub fn of(method: Method) -> Option<&'static Baseline> {
        (claret_vm::interpreted(method)? as &dyn Any).downcast_ref()
    }

    /// False if it is specialized for the default domain and there are others by now. Only its running frames use it.
    pub fn is_current(&self) -> bool {
        self.sharing == claret_vm::sharing()
    }

    pub fn method(&self) -> Method {
        self.code.map.method()
    }

    /// Threads may lose each other's updates, which only delays promotion.
    fn warm(&self, amount: u32) -> u32 {
        let heat = self.heat.load(Relaxed).saturating_add(amount).min(u32::MAX - 1);
        self.heat.store(heat, Relaxed);
        heat
    }

    fn saved(&self) -> Option<&'static Saved> {
        self.tiers.saved().filter(|_| self.is_current() && !self.has_discarded.load(Relaxed))
    }

    fn install_saved(&self, cx: &Thread) -> Option<usize> {
        let prepared = self.saved()?.optimized(cx, self.method())?;
        prepared.code().inspect(|_| claret_vm::replace(self.method(), prepared, self.sharing))
    }

    /// Ends the method's time in general code.
    pub fn take_over(&'static self, cx: &Thread, general: Option<usize>) {
        if self.general.set(general).is_err() || self.install_saved(cx).is_some() {
            return;
        }
        if !self.has_closed_loop {
            return self.demote();
        }
        if let Some(imported) = self.import(None, Tier::Optimized) {
            self.install(cx, imported, 0);
        }
    }

    /// Code to run for this call, if there is any now.
    #[cold]
    fn promote(&'static self, cx: &Thread) -> Option<usize> {
        if !self.is_queued.load(Relaxed)
            && let Some(code) = self.install_saved(cx)
        {
            return Some(code);
        }
        if !self.needs_caller.load(Relaxed) && !cx.is_deep() {
            if !self.is_queued.load(Relaxed) && !self.is_queued.swap(true, Relaxed) {
                self.tiers.queue.push(self);
            }
            return *self.general.get()?;
        }
        // Compiling may call this very method. If it fails, the method stays interpreted for a while.
        let heat = self.heat.swap(0, Relaxed);
        let imported = self.import(None, self.tier())?;
        self.install(cx, imported, heat)
    }

    /// Takes note of why it was not compiled. Whatever does not load now may later.
    pub fn note(&self, refusal: &NotCompiled) {
        if let NotCompiled::Failed(cause) = refusal {
            stats::COMPILER_FAILURES.increment();
            self.has_failed.store(true, Relaxed);
            self.history.add(Event::Failed(cause.clone()));
        }
    }

    pub fn import(&self, loop_offset: Option<u32>, tier: Tier) -> Option<Imported> {
        if self.has_failed.load(Relaxed) {
            return None;
        }
        self.tiers.jit.import(self.method(), loop_offset, tier).inspect_err(|refusal| self.note(refusal)).ok()
    }

    pub fn install(&'static self, cx: &Thread, imported: Imported, heat: u32) -> Option<usize> {
        let prepared = if imported.exits.is_empty() { Prepared::Code } else { Prepared::Provisional };
        let code = self.compile(cx, imported, None, heat)?;
        claret_vm::replace(self.method(), prepared(code), self.sharing);
        Some(code)
    }

    fn compile(&'static self, cx: &Thread, imported: Imported, loop_offset: Option<u32>, heat: u32) -> Option<usize> {
        self.history.add_compilation(&imported, loop_offset, heat);
        (0..imported.traces).for_each(|_| stats::TRACES_COMPILED.increment());
        let speculation = Speculation::new(self.tiers, self.method(), loop_offset);
        let code = self.tiers.jit.compile(cx, imported, Some(speculation));
        Some(code.inspect_err(|refusal| self.note(refusal)).ok()?.address)
    }

    /// What to compile it as next. Repeated failure ends in general code.
    pub fn tier(&self) -> Tier {
        if self.drops.load(Relaxed) < MOST_DROPS && Switch::Speculation.is_on() {
            Tier::Speculative
        } else {
            Tier::Optimized
        }
    }

    pub fn heat(&self) -> u32 {
        self.heat.load(Relaxed)
    }

    /// Returns whether it is the first there.
    pub fn note_exit(&self, il_offset: u32) -> bool {
        let mut exits = self.exits.lock();
        let is_first = !exits.contains(&il_offset);
        exits.extend(is_first.then_some(il_offset));
        is_first
    }

    /// Gives up the code for the whole method, or that which starts at a loop.
    pub fn drop_code(&self, loop_offset: Option<u32>, failures: u32) {
        self.drops.fetch_add(1, Relaxed);
        self.has_discarded.store(true, Relaxed);
        self.tiers
            .saved()
            .filter(|_| self.is_current())
            .into_iter()
            .for_each(|saved| saved.journal.dropped(self.method(), loop_offset));
        self.history.add(Event::Dropped { loop_offset, failures });
        match loop_offset {
            Some(offset) => self.loop_entries.lock().retain(|entry| entry.0 != offset),
            None => self.demote(),
        }
    }

    /// Gives up all of its code, though that did not guess wrong.
    pub fn discard_code(&self) {
        self.has_discarded.store(true, Relaxed);
        self.loop_entries.lock().clear();
        self.demote();
    }

    fn demote(&self) {
        self.heat.store(0, Relaxed);
        self.is_queued.store(false, Relaxed);
        if self.is_current() {
            claret_vm::demote(self.method());
        }
    }

    pub fn interpret(&'static self, cx: &Thread, registers: &mut Registers) -> Outcome {
        self.code.run(cx, self, registers, false)
    }

    /// Continuations share the traces and the loop entries of the method's own bytecode.
    fn at_shared_loop(&'static self, cx: &Thread, il_offset: u32, turns: u32) -> AtLoop {
        let known = self.loop_entries.lock().iter().find(|entry| entry.0 == il_offset).map(|entry| entry.1);
        let known = known.or_else(|| {
            let entry = self.saved()?.loop_entry(cx, self.method(), il_offset)?;
            self.loop_entries.lock().push((il_offset, Some(entry)));
            Some(Some(entry))
        });
        if self.starts_recording(il_offset, turns) {
            return AtLoop::Record;
        }
        let compile = || {
            let entry = if self.tiers.policy == Policy::Interpret {
                self.tiers.interpret_loop(self.method(), il_offset)
            } else {
                let imported = self.import(Some(il_offset), self.tier());
                imported.and_then(|imported| self.compile(cx, imported, Some(il_offset), turns))
            };
            self.loop_entries.lock().push((il_offset, entry));
            entry
        };
        let entry = known.or_else(|| (turns >= self.tiers.policy.replacement_turns()).then(compile)).flatten();
        entry.inspect(|_| stats::OSR_ENTRIES.increment()).map_or(AtLoop::Stay, AtLoop::Enter)
    }

    /// What a key of the inline cache at this offset stands for.
    pub fn key(&self, il_offset: u32, key: usize) -> Option<Key> {
        if self.code.profile.cache(il_offset)?.kind != CacheKind::Delegate {
            return self.class(key).map(Key::Type);
        }
        let is_plain = |method: &Method| claret_vm::entry(*method) == key && method.kind() == MethodKind::Metadata;
        let lasts = |method: &Method| self.method().lifetime().may_use(method.lifetime());
        claret_vm::method_of_entry(key).filter(lasts).filter(is_plain).map(Key::Target)
    }

    /// Where else the method has been profiled.
    fn other_profiles(&self) -> impl Iterator<Item = &'static dyn Profile> {
        let continued = self.continued.get().map(|&continued| continued as &dyn Profile);
        let saved = self.tiers.saved().filter(|_| !self.is_continuation);
        continued.into_iter().chain(saved.and_then(|saved| saved.profile(self.method())))
    }

    /// In order.
    pub fn profiled_offsets(&self) -> Vec<u32> {
        let mut offsets = Vec::from_iter(self.code.profile.offsets().chain(self.exits.lock().iter().copied()));
        offsets.sort_unstable();
        offsets.dedup();
        offsets
    }

    /// From the first of its profiles that has seen anything there.
    fn likely<T>(
        &self,
        il_offset: u32,
        wanted: impl Fn(Key) -> Option<T>,
        other: fn(&dyn Profile, u32) -> Vec<Likely<T>>,
    ) -> Vec<Likely<T>> {
        let seen = self.code.profile.cache(il_offset).into_iter().flat_map(InlineCache::seen);
        let own =
            seen.filter_map(|seen| Some(Likely { what: wanted(self.key(il_offset, seen.key)?)?, share: seen.share }));
        let mut all = [own.collect()].into_iter().chain(self.other_profiles().map(|profile| other(profile, il_offset)));
        all.find(|seen: &Vec<_>| !seen.is_empty()).unwrap_or_default()
    }

    /// `None` for a type that may be unloaded before this method, and its address used again.
    fn class(&self, key: usize) -> Option<Type> {
        // SAFETY: callers pass the keys of caches at calls and casts, which are method tables.
        unsafe { TypeHandle::remembered(key, self.method().lifetime()) }
    }
}

impl Interpreted for Baseline {
    fn run(&'static self, cx: &Thread, registers: &mut Registers) -> Outcome {
        let hot = self.tiers.policy.promotion_heat();
        let is_urgent = self.tiers.policy == Policy::Adaptive && cx.is_deep();
        if self.warm(if is_urgent { hot / DEEP_CALLS } else { CALL_HEAT }) >= hot
            && let Some(code) = claret_vm::keeping_errno(|| self.promote(cx))
        {
            return Outcome::Jump(code);
        }
        self.interpret(cx, registers)
    }
}

impl Host for Baseline {
    fn resolve(&self, cx: &Thread, symbol: Symbol) -> Throws<usize> {
        link::resolve(cx, self.method().lifetime(), &self.names[symbol.index()], &self.failures, &|_| {
            self.inner.expect("a callee was saved")
        })
    }

    fn answer(&self, cache: &InlineCache, table: usize) -> Option<usize> {
        without_loading(|| match (cache.kind, &self.names[cache.symbol.index()]) {
            (CacheKind::Call, &Name::MethodHandle(method)) => {
                self.class(table)?.resolve_virtual(method).ok().map(claret_vm::virtual_entry)
            }
            (CacheKind::Cast, &Name::TypeHandle(target)) => {
                self.class(table)?.decides_cast_to(target).ok()?.map(|passes| if passes { usize::MAX } else { 0 })
            }
            _ => None,
        })
    }

    fn at_loop(&self, cx: &Thread, il_offset: u32, turns: u32) -> AtLoop {
        Baseline::of(self.method()).map_or(AtLoop::Stay, |shared| shared.at_shared_loop(cx, il_offset, turns))
    }

    fn loop_period(&self) -> u32 {
        self.tiers.policy.replacement_turns().min(if self.is_continuation { 16 } else { 256 })
    }

    fn record(&self, event: claret_interp::Event) -> bool {
        traces::record(self, event)
    }

    fn recorded_callee(&self, il_offset: u32, address: usize) -> usize {
        traces::recorded_callee(il_offset, address)
    }

    fn looped(&self, turns: u32) {
        self.warm(turns);
    }
}

impl Profile for Baseline {
    fn count(&self, offset: u32) -> Option<u32> {
        // A continuation never runs the first block.
        let calls = u32::from(offset == 0 && self.continued.get().is_some());
        let others = self.other_profiles().filter_map(|profile| profile.count(offset));
        Some(others.chain([calls]).fold(self.code.profile.count(offset)?, u32::saturating_add))
    }

    fn has_exited_at(&self, offset: u32) -> bool {
        self.exits.lock().contains(&offset) || self.other_profiles().any(|profile| profile.has_exited_at(offset))
    }

    fn types(&self, offset: u32) -> Vec<Likely<Type>> {
        self.likely(offset, Key::ty, |other, offset| other.types(offset))
    }

    fn targets(&self, offset: u32) -> Vec<Likely<Method>> {
        self.likely(offset, Key::target, |other, offset| other.targets(offset))
    }

    fn traces(&self) -> Vec<Arc<TraceTree>> {
        self.traces.trees().into_iter().map(|(tree, _)| tree).collect()
    }
}
