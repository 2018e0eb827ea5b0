//! All that the debugger's threads share.
//!
//! A running thread may lock it without letting collections go ahead. So whoever holds the lock must not stop the
//! world, be stopped, or run managed code.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, LazyLock};

use claret_engine::watch::{self, Source, Watched};
use claret_types::Assembly;
use claret_vm::Thread;
use parking_lot::{Condvar, Mutex};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::breakpoints::{Breakpoint, ExceptionFilter};
use crate::options::Options;
use crate::stepping::Step;
use crate::stops::Stop;

pub static STATE: LazyLock<Mutex<State>> = LazyLock::new(Mutex::default);
pub static CHANGED: Condvar = Condvar::new();

/// A method and an IL offset.
pub type Location = (Source, u32);

#[derive(Default)]
pub struct State {
    pub is_attached: bool,
    /// The editor has set its first breakpoints.
    pub is_configured: bool,
    pub options: Arc<Options>,
    pub breakpoints: Vec<Arc<Breakpoint>>,
    pub exception_filters: Vec<ExceptionFilter>,
    /// The loaded assemblies that are the user's.
    pub own_assemblies: FxHashSet<Assembly>,
    pub step: Option<Step>,
    /// From a step until the user lets the program run, a step may enter any of the user's methods.
    pub is_stepping: bool,
    /// One thread at a time stops the program.
    pub is_stopping: bool,
    pub stop: Option<Arc<Stop>>,
    /// Where debuggable code calls the runtime, with the breakpoints that are there.
    pub armed: FxHashMap<Location, Vec<Arc<Breakpoint>>>,
}

pub fn options() -> Arc<Options> {
    STATE.lock().options.clone()
}

fn set_armed((source, offset): Location, is_armed: bool) {
    let bytes = source.breakpoints(source.il().map_or(0, <[u8]>::len));
    if let Some(byte) = bytes.get(offset as usize) {
        byte.store(is_armed.into(), Relaxed);
    }
}

impl State {
    /// Makes the program stop where the breakpoints and the step ask. Returns whether other methods are now watched.
    #[must_use]
    fn arm(&mut self) -> bool {
        let mut armed = FxHashMap::<Location, Vec<_>>::default();
        for breakpoint in &self.breakpoints {
            for &location in breakpoint.locations.lock().iter() {
                armed.entry(location).or_default().push(breakpoint.clone());
            }
        }
        let methods = armed.keys().map(|(source, _)| *source).collect();
        for location in self.step.iter().flat_map(Step::awaited) {
            armed.entry(location).or_default();
        }
        self.armed.keys().filter(|old| !armed.contains_key(old)).for_each(|&old| set_armed(old, false));
        armed.keys().for_each(|&location| set_armed(location, true));
        self.armed = armed;

        let is_watched = |assembly: &Assembly| self.is_stepping || assembly.metadata().disables_optimization();
        watch::set(Watched { methods, assemblies: self.own_assemblies.iter().copied().filter(is_watched).collect() })
    }

    /// An assembly is being unloaded, and every thread is stopped.
    pub fn forget(&mut self, assembly: Assembly) {
        self.own_assemblies.remove(&assembly);
        self.armed.retain(|(source, _), _| source.assembly != assembly);
        for breakpoint in &self.breakpoints {
            breakpoint.locations.lock().retain(|(source, _)| source.assembly != assembly);
        }
        // None of its code is left to discard.
        _ = self.arm();
    }
}

/// Changes the state, and brings the program's code into line with it.
pub fn update<R>(cx: &Thread, change: impl FnOnce(&mut State) -> R) -> R {
    let mut state = STATE.lock();
    let (result, has_changed) = (change(&mut state), state.arm());
    drop(state);
    CHANGED.notify_all();
    if has_changed {
        claret_engine::discard_unsuitable(cx);
    }
    result
}
