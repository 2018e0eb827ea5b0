//! A method in the interpreter: its bytecode, its profile and its state.

use std::any::Any;
use std::borrow::Cow;
use std::sync::{Arc, OnceLock};

use claret_import::{Key, Likely, Name, Profile, Tier, TraceTree};
use claret_interp::{AtLoop, Routine};
use claret_ir::{CacheKind, Symbol};
use claret_types::{LoadError, Method, MethodKind, Sharing, Type};
use claret_vm::{Thread, TypeHandle};
use parking_lot::Mutex;

use crate::bytecode::Bytecode;
use crate::general::GeneralCode;
use crate::history::History;
use crate::operations::Operations;
use crate::options::{Options, Policy};

use crate::refusal::Refusal;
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

    fn options(&self) -> &Options;
}

/// A process has tens of thousands, so all that only a hot or an unusual method needs is in its [`Career`].
#[repr(C)]
pub struct Baseline {
    pub routine: Routine,
    pub(crate) driver: &'static dyn Driver,
    /// A template's have placeholders: see [`Baseline::name`].
    names: Arc<[Name]>,
    pub(crate) has_closed_loop: bool,
    sharing: Sharing,
    state: SharedState,
    /// Why it did not start in saved code, if that is on.
    pub not_linked: Option<Refusal>,
    career: OnceLock<Box<Career>>,
}

#[derive(Default)]
pub struct Career {
    pub(crate) failures: Vec<LoadError>,
    /// Set if this is the rest of a frame that left compiled code, and not the method's own bytecode.
    pub(crate) continuation: OnceLock<Continues>,
    /// General code that can serve its calls while it waits to be compiled.
    pub(crate) general_code: OnceLock<GeneralCode>,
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
    pub(crate) fn new(driver: &'static dyn Driver, method: Method, bytecode: Bytecode) -> Baseline {
        let Bytecode { code, names, failures, has_closed_loop, sharing } = bytecode;
        let state = SharedState::default();
        let is_stub = method.kind() == MethodKind::Synthetic || method.pinvoke().is_some();
        // Their IL comes from managed code or from stubs that may need it.
        if is_stub || driver.options().policy == Policy::Stress {
            state.apply(Trigger::NeedsCaller);
        }
        let career = OnceLock::new();
        if !failures.is_empty() {
            career.get_or_init(|| Box::new(Career { failures, ..Career::default() }));
        }
        let routine = Routine::new(code, method);
        Baseline { routine, driver, names, has_closed_loop, sharing, state, not_linked: None, career }
    }

    pub fn career(&self) -> &Career {
        self.career.get_or_init(Box::default)
    }

    /// The same, unless it has had none so far.
    pub(crate) fn past(&self) -> Option<&Career> {
        self.career.get().map(|career| &**career)
    }

    pub(crate) fn general_code(&self) -> Option<GeneralCode> {
        self.past()?.general_code.get().copied()
    }

    /// Its general code has run out of calls or turns, which are worth this heat.
    pub fn ran_general_code(&'static self, cx: &Thread, heat: u32) {
        if let Some(code) = self.general_code() {
            code.renew();
            self.routine.warm(heat);
            self.driver.promote(cx, self);
        }
    }

    pub(crate) fn continuation(&self) -> Option<&Continues> {
        self.past()?.continuation.get()
    }

    fn continued(&self) -> Option<&'static Baseline> {
        self.past()?.continued.get().copied()
    }

    /// Whether its bytecode is its template's.
    pub fn is_shared(&self) -> bool {
        self.routine.code.map.method() != self.method()
    }

    /// What a symbol stands for in this method.
    pub fn name(&self, symbol: Symbol) -> Result<Cow<'_, Name>, LoadError> {
        let name = &self.names[symbol.index()];
        Ok(if name.has_placeholders() {
            Cow::Owned(crate::bytecode::bind(name, self.method())?)
        } else {
            Cow::Borrowed(name)
        })
    }

    pub fn of(method: Method) -> Option<&'static Baseline> {
        (claret_vm::interpreted(method)? as &dyn Any).downcast_ref()
    }

    /// False if it is specialized for the default domain and there are others by now. Only its running frames use it.
    pub fn is_current(&self) -> bool {
        self.sharing == claret_vm::sharing()
    }

    pub fn method(&self) -> Method {
        self.routine.method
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
            self.routine.cool();
            if self.is_current() {
                claret_vm::demote(self.method());
            }
        }
        action
    }

    /// Gives up all of its code, though that did not guess wrong.
    pub(crate) fn tree_changed(&self) {
        self.career().loop_entries.lock().clear();
        self.apply(Trigger::TreeChanged);
    }

    pub fn heat(&self) -> u32 {
        self.routine.heat()
    }

    /// What to compile it as next.
    pub fn tier(&self) -> Tier {
        if self.driver.options().speculation && self.state().may_speculate() {
            Tier::Speculative
        } else {
            Tier::Optimized
        }
    }

    /// Returns whether it is the first there.
    pub(crate) fn note_exit(&self, il_offset: u32) -> bool {
        let mut exits = self.career().exits.lock();
        let is_first = !exits.contains(&il_offset);
        if is_first {
            exits.push(il_offset);
        }
        is_first
    }

    /// What a key of the inline cache at this offset stands for.
    pub fn key(&self, il_offset: u32, key: usize) -> Option<Key> {
        if self.routine.cache(il_offset)?.0.kind != CacheKind::Delegate {
            return self.class(key).map(Key::Type);
        }
        let is_plain =
            |method: &Method| claret_vm::entry(*method).address() == key && method.kind() == MethodKind::Metadata;
        let lasts = |method: &Method| self.method().lifetime().may_use(method.lifetime());
        claret_vm::method_of_entry(key).filter(lasts).filter(is_plain).map(Key::Target)
    }

    /// Where else the method has been profiled.
    fn other_profiles(&self) -> impl Iterator<Item = &'static dyn Profile> {
        let continued = self.continued().map(|continued| continued as &dyn Profile);
        let saved = if self.continuation().is_none() { self.driver.saved_profile(self.method()) } else { None };
        continued.into_iter().chain(saved)
    }

    /// In order.
    pub fn profiled_offsets(&self) -> Vec<u32> {
        let mut offsets = self.past().map_or(Vec::new(), |career| career.exits.lock().clone());
        offsets.extend(self.routine.offsets());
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
        let seen = self.routine.cache(il_offset).into_iter().flat_map(|(_, cache)| cache.seen());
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
        let calls = u32::from(offset == 0 && self.continued().is_some());
        let others = self.other_profiles().filter_map(|profile| profile.count(offset));
        Some(others.chain([calls]).fold(self.routine.count(offset)?, u32::saturating_add))
    }

    fn has_exited_at(&self, offset: u32) -> bool {
        self.past().is_some_and(|career| career.exits.lock().contains(&offset))
            || self.other_profiles().any(|profile| profile.has_exited_at(offset))
    }

    fn types(&self, offset: u32) -> Vec<Likely<Type>> {
        self.likely(offset, Key::ty, |other, offset| other.types(offset))
    }

    fn targets(&self, offset: u32) -> Vec<Likely<Method>> {
        self.likely(offset, Key::target, |other, offset| other.targets(offset))
    }

    fn traces(&self) -> Vec<Arc<TraceTree>> {
        self.past().into_iter().flat_map(|career| career.trees.all()).map(|(tree, _)| tree).collect()
    }
}
