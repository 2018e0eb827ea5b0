//! The program's event sources, and telling them what the sessions want.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use claret_corelib::prelude::*;
use claret_vm::{Domain, Stage};
use parking_lot::RwLock;

use crate::clr::VERBOSE;
use crate::event::Kind;
use crate::session::{self, Session};

/// The handle of the runtime's own provider.
pub const RUNTIME: usize = 1;

struct Provider {
    name: String,
    /// Its `EventPipeEventProvider`, and the domain of that.
    object: Root,
    domain: Arc<Domain>,
}

/// By their handles.
static PROVIDERS: RwLock<BTreeMap<usize, Arc<Provider>>> = RwLock::new(BTreeMap::new());
/// With the handle of each one's provider.
static KINDS: RwLock<BTreeMap<usize, (usize, Arc<Kind>)>> = RwLock::new(BTreeMap::new());

fn new_handle() -> usize {
    static NEXT: AtomicUsize = AtomicUsize::new(RUNTIME + 1);
    NEXT.fetch_add(1, Relaxed)
}

pub fn create(cx: &Thread, name: String, object: Obj) -> usize {
    let (handle, provider) = (new_handle(), Provider { name, object: Root::new(object), domain: cx.domain().clone() });
    let provider = Arc::new(provider);
    PROVIDERS.write().insert(handle, provider.clone());
    for session in session::all() {
        provider.tell(cx, &session, true);
    }
    handle
}

pub fn delete(handle: usize) {
    PROVIDERS.write().remove(&handle);
    KINDS.write().retain(|_, (provider, _)| *provider != handle);
}

/// `describe` is given the provider's name. Returns 0 if that has been deleted.
pub fn define(provider: usize, describe: impl FnOnce(String) -> Kind) -> usize {
    let Some(name) = PROVIDERS.read().get(&provider).map(|provider| provider.name.clone()) else { return 0 };
    let handle = new_handle();
    KINDS.write().insert(handle, (provider, Arc::new(describe(name))));
    handle
}

pub fn kind(handle: usize) -> Option<Arc<Kind>> {
    KINDS.read().get(&handle).map(|(_, kind)| kind.clone())
}

/// A session has started or stopped.
pub fn tell_all(cx: &Thread, session: &Session, has_started: bool) {
    let all = Vec::from_iter(PROVIDERS.read().values().cloned());
    for provider in all {
        provider.tell(cx, session, has_started);
    }
}

/// CoreLib's `EVENT_FILTER_DESCRIPTOR`.
#[repr(C)]
struct Arguments {
    address: usize,
    size: u32,
    command: u32,
}

impl Provider {
    fn tell(&self, cx: &Thread, session: &Session, has_started: bool) {
        let Some(filter) = session.config.filter_for(&self.name) else { return };
        // It is told what all of the sessions want together.
        let (mut is_enabled, mut level, mut keywords) = (false, 0, 0);
        for other in session::all() {
            if let Some(filter) = other.config.filter_for(&self.name) {
                is_enabled = true;
                level = level.max(if filter.level == 0 { VERBOSE } else { filter.level.min(VERBOSE) });
                keywords |= filter.keywords;
            }
        }
        let (source, packed) = ([if has_started { session.id } else { 0 }, 0], filter.packed_arguments());
        let arguments = Arguments { address: packed.as_ptr() as usize, size: packed.len() as u32, command: 0 };
        let arguments = if has_started && !filter.arguments.is_empty() { &raw const arguments as usize } else { 0 };
        // This stands for the source's own handle, which it frees whenever it is disposed.
        let handle = self.object.get();
        let words = [
            (source.as_ptr() as usize).into(),
            u32::from(is_enabled).into(),
            level.into(),
            keywords.into(),
            0u64.into(),
            arguments.into(),
            (&raw const handle as usize).into(),
        ];
        // It catches the program's exceptions itself.
        let call = || cx.call(known::EventPipeEventProvider::Callback.get(), &words).map(drop);
        _ = cx.visit(&self.domain, |stage| stage == Stage::Open, call);
        std::hint::black_box(&handle);
    }
}
