//! A method in the interpreter: its bytecode, its profile and its state.

use std::any::Any;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use claret_import::{Imported, Key, Likely, Name, Profile, Tier, TraceTree};
use claret_interp::{AtLoop, Code, InlineCache};
use claret_ir::{CacheKind, Site};
use claret_types::{LoadError, Method, MethodKind, Sharing, Type};
use claret_vm::{Thread, TypeHandle};
use parking_lot::Mutex;

use crate::history::History;
use crate::maps;
use crate::operations::Operations;
use crate::options::{Options, Policy};
use crate::state::{Action, SharedState, State, Trigger};
use crate::trees::Trees;

/// What an interpreted method asks of whoever moves methods between the tiers.
pub(crate) trait Driver: Sync {
    /// The method was called while hot. Returns code to run for this call, if there is any now.
    fn promote(&'static self, cx: &Thread, baseline: &'static Baseline) -> Option<usize>;

    /// A frame of the method, or of one of its continuations, has turned this often.
    fn at_loop(&'static self, cx: &Thread, baseline: &'static Baseline, il_offset: u32, turns: u32) -> AtLoop;

    fn saved_profile(&self, method: Method) -> Option<&'static dyn Profile>;

    fn operations(&self) -> &Operations;
}

pub struct Baseline {
    pub(crate) driver: &'static dyn Driver,
    pub(crate) options: &'static Options,
    pub code: Code,
    pub names: Box<[Name]>,
    pub(crate) failures: Box<[LoadError]>,
    /// Set if this is the rest of a frame that left compiled code, and not the method's own bytecode.
    pub(crate) continuation: Option<Continues>,
    pub(crate) has_closed_loop: bool,
    sharing: Sharing,

    state: SharedState,
    heat: AtomicU32,
    /// General code that can serve its calls while it waits to be compiled.
    pub(crate) general_code: OnceLock<usize>,
    /// Code by the IL offset of the loop that it starts at; `None` where compiling failed.
    pub(crate) loop_entries: Mutex<Vec<(u32, Option<usize>)>>,

    /// The frame that left general code in a loop, whose profile counts as this one's.
    pub(crate) continued: OnceLock<&'static Baseline>,
    /// The offsets at which guesses have proved wrong.
    exits: Mutex<Vec<u32>>,
    pub trees: Trees,
    /// Where a recording calls it.
    pub(crate) recorded_entry: OnceLock<usize>,
    pub history: History,
}

pub(crate) struct Continues {
    /// The entry of the continuation of the next frame in.
    pub inner: Option<usize>,
}

impl Baseline {
    pub(crate) fn new(driver: &'static dyn Driver, options: &'static Options, imported: Imported) -> Baseline {
        let origin = |site: Site| {
            let site = imported.sites[site.index()];
            (site.frame, site.il_offset, site.clause)
        };
        let map = maps::outline(&imported);
        let code = claret_interp::lower(&imported.function, imported.names.len(), &origin, map, imported.home);
        let method = code.map.method();
        let state = SharedState::default();
        // Their IL comes from managed code or from stubs that may need it.
        if method.kind() == MethodKind::Synthetic || method.pinvoke().is_some() || options.policy == Policy::Stress {
            state.apply(Trigger::NeedsCaller);
        }
        Baseline {
            driver,
            options,
            code,
            names: imported.names.into(),
            failures: imported.failures.into(),
            continuation: None,
            has_closed_loop: imported.has_closed_loop,
            sharing: claret_vm::sharing(),
            state,
            heat: 0.into(),
            general_code: OnceLock::new(),
            loop_entries: Mutex::default(),
            continued: OnceLock::new(),
            exits: Mutex::default(),
            trees: Trees::default(),
            recorded_entry: OnceLock::new(),
            history: History::default(),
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

    pub(crate) fn sharing(&self) -> Sharing {
        self.sharing
    }

    pub fn state(&self) -> State {
        self.state.get()
    }

    /// Moves to the next state. A demotion is done here, and any other action is the caller's to take.
    pub(crate) fn apply(&self, trigger: Trigger) -> Action {
        let action = self.state.apply(trigger);
        if action == Action::Demote {
            self.cool();
            if self.is_current() {
                claret_vm::demote(self.method());
            }
        }
        action
    }

    /// Gives up all of its code, though that did not guess wrong.
    pub(crate) fn tree_changed(&self) {
        self.loop_entries.lock().clear();
        self.apply(Trigger::TreeChanged);
    }

    pub fn heat(&self) -> u32 {
        self.heat.load(Relaxed)
    }

    /// Threads may lose each other's updates, which only delays promotion.
    pub(crate) fn warm(&self, amount: u32) -> u32 {
        let heat = self.heat.load(Relaxed).saturating_add(amount).min(u32::MAX - 1);
        self.heat.store(heat, Relaxed);
        heat
    }

    /// Returns the heat that it had.
    pub(crate) fn cool(&self) -> u32 {
        self.heat.swap(0, Relaxed)
    }

    /// What to compile it as next.
    pub fn tier(&self) -> Tier {
        if self.options.speculation && self.state().may_speculate() { Tier::Speculative } else { Tier::Optimized }
    }

    /// Returns whether it is the first there.
    pub(crate) fn note_exit(&self, il_offset: u32) -> bool {
        let mut exits = self.exits.lock();
        let is_first = !exits.contains(&il_offset);
        if is_first {
            exits.push(il_offset);
        }
        is_first
    }

    /// What a key of the inline cache at this offset stands for.
    pub fn key(&self, il_offset: u32, key: usize) -> Option<Key> {
        if self.code.profile.cache(il_offset)?.kind != CacheKind::Delegate {
            return self.class(key).map(Key::Type);
        }
        let is_plain =
            |method: &Method| claret_vm::entry(*method).address() == key && method.kind() == MethodKind::Metadata;
        let lasts = |method: &Method| self.method().lifetime().may_use(method.lifetime());
        claret_vm::method_of_entry(key).filter(lasts).filter(is_plain).map(Key::Target)
    }

    /// Where else the method has been profiled.
    fn other_profiles(&self) -> impl Iterator<Item = &'static dyn Profile> {
        let continued = self.continued.get().map(|&continued| continued as &dyn Profile);
        let saved = if self.continuation.is_none() { self.driver.saved_profile(self.method()) } else { None };
        continued.into_iter().chain(saved)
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
    pub(crate) fn class(&self, key: usize) -> Option<Type> {
        // SAFETY: callers pass the keys of caches at calls and casts, which are method tables.
        unsafe { TypeHandle::remembered(key, self.method().lifetime()) }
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
        self.trees.all().into_iter().map(|(tree, _)| tree).collect()
    }
}
