//! Bytecode as one method runs it: the values of its symbols, its heat and its profile.
//!
//! Threads update the heat and the profile without synchronizing, since neither need be exact.

use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use claret_types::Method;

use crate::{CacheSite, Code, Host, InlineCache};

/// What a call adds to its method's heat. A turn of a loop adds 1.
pub const CALL_HEAT: u32 = 8;

#[derive(Default)]
pub(crate) struct Counter(AtomicU32);

impl Counter {
    #[inline(always)]
    pub fn increment(&self) {
        self.0.store(self.get().saturating_add(1), Relaxed);
    }

    #[inline(always)]
    pub fn get(&self) -> u32 {
        self.0.load(Relaxed)
    }
}

#[repr(C)]
pub struct Routine {
    // What every call reads comes first.
    pub code: Arc<Code>,
    heat: AtomicU32,
    /// Below this heat, interpreted callers run it without asking its host.
    review: AtomicU32,
    /// 0 until resolved.
    pub(crate) symbols: Box<[AtomicUsize]>,
    /// For each of [`Code::counted`].
    pub(crate) counters: Box<[Counter]>,
    pub method: Method,
    /// For each of [`Code::caches`].
    pub(crate) caches: Box<[InlineCache]>,
    /// Set by its first run.
    pub(crate) host: OnceLock<&'static dyn Host>,
}

impl Routine {
    pub fn new(code: Arc<Code>, method: Method) -> Routine {
        Routine {
            heat: 0.into(),
            review: 0.into(),
            symbols: (0..code.symbols).map(|_| 0.into()).collect(),
            counters: code.counted.iter().map(|_| Counter::default()).collect(),
            caches: code.caches.iter().map(|_| InlineCache::default()).collect(),
            host: OnceLock::new(),
            method,
            code,
        }
    }

    /// What [`claret_vm::Interpreted::routine`] is to give for it.
    pub fn address(&'static self) -> usize {
        if self.code.has_tail_call { 0 } else { std::ptr::from_ref(self) as usize }
    }

    #[inline]
    pub fn heat(&self) -> u32 {
        self.heat.load(Relaxed)
    }

    #[inline]
    pub fn warm(&self, amount: u32) -> u32 {
        let heat = self.heat().saturating_add(amount).min(u32::MAX - 1);
        self.heat.store(heat, Relaxed);
        heat
    }

    /// Returns the heat that it had. Its next call goes through its host.
    pub fn cool(&self) -> u32 {
        self.review.store(0, Relaxed);
        self.heat.swap(0, Relaxed)
    }

    /// Lets interpreted callers run it directly until it has this heat.
    pub fn review_at(&'static self, host: &'static dyn Host, heat: u32) {
        self.host.get_or_init(|| host);
        self.review.store(heat, Relaxed);
    }

    #[inline(always)]
    pub(crate) fn needs_review(&self) -> bool {
        self.heat().saturating_add(CALL_HEAT) >= self.review.load(Relaxed)
    }

    /// How often the block at this IL offset has run.
    pub fn count(&self, offset: u32) -> Option<u32> {
        self.code.counted.binary_search(&offset).ok().map(|index| self.counters[index].get())
    }

    /// The IL offsets of its blocks and its caches.
    pub fn offsets(&self) -> impl Iterator<Item = u32> {
        self.code.counted.iter().copied().chain(self.code.caches.iter().map(|site| site.il_offset))
    }

    pub fn caches(&self) -> impl Iterator<Item = (CacheSite, &InlineCache)> {
        self.code.caches.iter().copied().zip(&self.caches)
    }

    pub fn cache(&self, offset: u32) -> Option<(CacheSite, &InlineCache)> {
        let index = self.code.caches.binary_search_by_key(&offset, |site| site.il_offset).ok()?;
        Some((self.code.caches[index], &self.caches[index]))
    }
}
