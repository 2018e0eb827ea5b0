//! The counters that `--stats` writes.

use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

pub struct Counter(AtomicU64);

impl Counter {
    pub fn increment(&self) {
        self.0.fetch_add(1, Relaxed);
    }
}

pub static METHODS_COMPILED: Counter = Counter(AtomicU64::new(0));
pub static METHODS_INTERPRETED: Counter = Counter(AtomicU64::new(0));
pub static METHODS_FROM_IMAGE: Counter = Counter(AtomicU64::new(0));
pub static OPTIMIZED_FROM_IMAGE: Counter = Counter(AtomicU64::new(0));
pub static DEOPTIMIZATIONS: Counter = Counter(AtomicU64::new(0));
pub static COMPILER_FAILURES: Counter = Counter(AtomicU64::new(0));
pub static TRACES_COMPILED: Counter = Counter(AtomicU64::new(0));
pub static OSR_ENTRIES: Counter = Counter(AtomicU64::new(0));

pub fn write(path: &Path) {
    let heap = claret_vm::runtime().heap.counters();
    let counters = serde_json::json!({
        "methods_compiled": METHODS_COMPILED.0.load(Relaxed),
        "methods_interpreted": METHODS_INTERPRETED.0.load(Relaxed),
        "methods_from_image": METHODS_FROM_IMAGE.0.load(Relaxed),
        "optimized_from_image": OPTIMIZED_FROM_IMAGE.0.load(Relaxed),
        "deoptimizations": DEOPTIMIZATIONS.0.load(Relaxed),
        "compiler_failures": COMPILER_FAILURES.0.load(Relaxed),
        "osr_entries": OSR_ENTRIES.0.load(Relaxed),
        "traces_compiled": TRACES_COMPILED.0.load(Relaxed),
        "collections": heap.minor_collections + heap.major_collections,
    });
    if let Err(error) = std::fs::write(path, format!("{counters}\n")) {
        eprintln!("claret: {}: {error}", path.display());
    }
}
