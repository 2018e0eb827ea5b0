//! The counters that `--stats` writes.

use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

pub static METHODS_COMPILED: AtomicU64 = AtomicU64::new(0);

pub fn write(path: &Path) {
    let heap = claret_vm::runtime().heap.counters();
    let counters = serde_json::json!({
        "methods_compiled": METHODS_COMPILED.load(Relaxed),
        "collections": heap.minor_collections + heap.major_collections,
    });
    if let Err(error) = std::fs::write(path, format!("{counters}\n")) {
        eprintln!("claret: {}: {error}", path.display());
    }
}
