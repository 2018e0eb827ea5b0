//! Files that grow as the program runs. A line that cannot be written is lost, and the program goes on.

use std::fs::{File, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::time::Instant;

use claret_gc::{Collection, Extent, Request};
use claret_vm::{CompiledCode, Observer, runtime};

fn named(path: &Path, error: io::Error) -> io::Error {
    io::Error::new(error.kind(), format!("{}: {error}", path.display()))
}

struct PerfMap(File);

/// Lists compiled code where `perf` looks for its names. Call it before the runtime starts.
pub fn write_perf_map() -> io::Result<()> {
    let path = format!("/tmp/perf-{}.map", std::process::id());
    // Anyone can write in that folder, so nothing that is there already is written through.
    let _ = std::fs::remove_file(&path);
    let file = OpenOptions::new().write(true).create_new(true).mode(0o600).open(&path);
    claret_sys::code_memory::use_anonymous_code();
    claret_vm::observe(Box::new(PerfMap(file.map_err(|error| named(Path::new(&path), error))?)));
    Ok(())
}

impl Observer for PerfMap {
    fn installed(&self, code: &CompiledCode) {
        let name = code.method.to_string().replace(char::is_control, " ");
        let _ = (&self.0).write_all(format!("{:x} {:x} {name}\n", code.address, code.size).as_bytes());
    }
}

struct CollectionLog {
    file: File,
    began: Instant,
}

/// Writes a line of JSON for each collection.
pub fn log_collections(path: &Path) -> io::Result<()> {
    let file = File::create(path).map_err(|error| named(path, error))?;
    claret_vm::observe(Box::new(CollectionLog { file, began: Instant::now() }));
    Ok(())
}

impl Observer for CollectionLog {
    fn collected(&self, collection: &Collection, _: Request) {
        let heap = runtime().heap.counters();
        let line = serde_json::json!({
            "index": heap.minor_collections + heap.major_collections,
            "at_ms": self.began.elapsed().as_millis() as u64,
            "kind": if collection.extent == Extent::Minor { "minor" } else { "major" },
        "concurrent": collection.extent == Extent::Background,
        "moved_bytes": heap.last[collection.extent as usize].moved,
            "pause_us": collection.pause.as_micros() as u64,
            "marked_bytes": collection.promoted,
            "heap_bytes": heap.old,
            "committed_bytes": heap.committed,
            "allocated_bytes": heap.total_allocated,
        });
        let _ = (&self.file).write_all(format!("{line}\n").as_bytes());
    }
}
