//! The methods that a debugger must see each call of, and those that may be edited.
//!
//! Such a method is *watched*: it runs debuggable code, and no other code that is installed from then on has it
//! inlined.

use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::atomic::{AtomicBool, AtomicU8};

use claret_metadata::{MethodImplFlags, Token};
use claret_stubs::awaits;
use claret_types::{Assembly, Interner, Method, MethodKind};
use claret_vm::CodeMap;
use parking_lot::RwLock;
use rustc_hash::FxHashSet;

/// A `MethodDef` row. It stands for all of its instantiations, and naming it loads no type.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Source {
    pub assembly: Assembly,
    pub token: Token,
}

#[derive(Clone, Default, PartialEq, Eq)]
pub struct Watched {
    pub methods: FxHashSet<Source>,
    /// All of their methods.
    pub assemblies: FxHashSet<Assembly>,
}

/// `None` until there has been a debugger.
static WATCHED: RwLock<Option<Watched>> = RwLock::new(None);
static HAS_DEBUGGER: AtomicBool = AtomicBool::new(false);
/// Those whose code has been discarded, or refused. They take no saved code again.
static SPOILED: Interner<Method, ()> = Interner::new();

/// Whether anything can be watched.
#[inline]
pub fn is_active() -> bool {
    HAS_DEBUGGER.load(Acquire) || claret_types::allows_edits()
}

impl Source {
    /// That whose IL the method runs, unless the runtime has made that.
    pub fn of(method: Method) -> Option<Source> {
        match awaits::whole_of(method) {
            Some((whole, role)) => Source::behind(whole).filter(|_| role == awaits::Role::Resumable),
            None => Source::behind(method).filter(|_| !awaits::is_async(method)),
        }
    }

    /// The same, or the async method that it is the entry of. An edit gives that entry another body to call.
    pub(crate) fn behind(method: Method) -> Option<Source> {
        let is_own =
            method.kind() == MethodKind::Metadata && !method.impl_flags().contains(MethodImplFlags::SYNCHRONIZED);
        let own = if is_own { method } else { claret_stubs::wrapped_by(method)? };
        Some(Source { assembly: own.assembly(), token: own.token() })
    }

    pub fn il(self) -> Option<&'static [u8]> {
        Some(self.assembly.metadata().method_body(self.token).ok()??.code)
    }

    /// A byte for each offset of its IL, when that has this size. Debuggable code stops where one is not zero.
    pub fn breakpoints(self, size: usize) -> &'static [AtomicU8] {
        static ALL: Interner<(Source, usize), &[AtomicU8]> = Interner::new();
        ALL.get(&(self, size)).unwrap_or_else(|| {
            let bytes = self.assembly.lifetime().keep(Vec::from_iter((0..size).map(|_| AtomicU8::new(0))));
            ALL.publish_for(self.assembly.lifetime(), (self, size), bytes)
        })
    }
}

pub fn is_watched(method: Method) -> bool {
    let Some(source) = is_active().then(|| Source::behind(method).or_else(|| Source::of(method))).flatten() else {
        return false;
    };
    let has = |it: &Watched| it.methods.contains(&source) || it.assemblies.contains(&source.assembly);
    (source.assembly.is_editable() || WATCHED.read().as_ref().is_some_and(has)) && source.il().is_some()
}

/// Whether code that is not debuggable runs a watched method.
pub fn is_in(map: &CodeMap) -> bool {
    is_active() && map.frames.iter().skip(map.debuggable.is_some().into()).any(|frame| is_watched(frame.method))
}

/// Returns whether that is a change. [`crate::discard_unsuitable`] must then be called.
pub fn set(watched: Watched) -> bool {
    HAS_DEBUGGER.store(true, Release);
    WATCHED.write().replace(watched.clone()).unwrap_or_default() != watched
}

pub(crate) fn spoil(method: Method) {
    if !is_spoiled(method) {
        SPOILED.publish_for(method.lifetime(), method, ());
    }
}

pub(crate) fn is_spoiled(method: Method) -> bool {
    is_active() && SPOILED.get(&method).is_some()
}
