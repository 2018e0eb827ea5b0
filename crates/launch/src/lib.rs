//! Starts the process's one runtime from typed settings. The command, the Rust API and the C entry points all do so here.

mod settings;

use std::convert::Infallible;
use std::error::Error;
use std::path::Path;

use claret_cache::Images;
use claret_corelib::{CoreLibrary, Program};
use claret_engine::Tiers;
use claret_engine::prejit::Prejit;
use claret_host::App;
use claret_inspect::{Profiler, Script};
use claret_types::Loader;
use claret_vm::{Runtime, Thread};

pub use settings::{SETTINGS, Setting, Settings, Syntax};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// For a host, which runs without saved code. No managed code has run when this returns.
pub fn start(app: App, settings: &Settings) -> Result<&'static Loader> {
    start_engine(app, settings, false).map(|(loader, _)| loader)
}

/// Runs the program and ends the process. With a script, the inspector stops at each `Debugger.Break()`.
pub fn run(app: App, settings: &Settings, script: Option<Script>, arguments: &[String]) -> Result<Infallible> {
    let (loader, tiers) = start_engine(app, settings, settings.uses_saved_code())?;
    if let Some(script) = script {
        claret_inspect::stop_at_breaks(tiers, script);
    }
    let program = Program::open(loader, &claret_corelib::app().program)?;
    Ok(Thread::enter(None, |cx| program.run(cx, arguments, || start_prejit(cx, loader, tiers, settings)))?)
}

fn start_engine(app: App, settings: &Settings, uses_saved_code: bool) -> Result<(&'static Loader, &'static Tiers)> {
    let loader = claret_corelib::open_library(app)?;
    let app = claret_corelib::app();
    let heap =
        claret_gc::Config { stress: settings.gc_stress, limit: app.heap_limit(claret_sys::limits::physical_memory)? };
    let tiers = Tiers::start(settings.engine.clone());
    if settings.perf_map {
        claret_inspect::write_perf_map()?;
    }
    Runtime::start(loader, heap, Box::new(tiers), Box::new(CoreLibrary))?;

    claret_inspect::listen(tiers);
    if let Some(path) = &settings.gc_log {
        claret_inspect::log_collections(path)?;
    }
    if let Some(path) = &settings.profile {
        let profiler = Profiler::start(path)?;
        claret_corelib::at_exit(|| profiler.write());
    }
    if uses_saved_code && let Some(images) = Images::open(tiers, loader, app) {
        tiers.use_saved_code(images);
        claret_corelib::on_assembly_load(|assembly| images.loaded(assembly));
        claret_corelib::at_exit(|| images.finish());
    }
    // Last, so that it counts a refusal to save.
    if let Some(path) = settings.stats.clone() {
        claret_corelib::at_exit(move || write_stats(tiers, &path));
    }
    Ok((loader, tiers))
}

fn write_stats(tiers: &Tiers, path: &Path) {
    let heap = claret_vm::runtime().heap.counters();
    let mut counters = tiers.stats().to_json();
    counters["collections"] = (heap.minor_collections + heap.major_collections).into();
    if let Err(error) = std::fs::write(path, format!("{counters}\n")) {
        eprintln!("claret: {}: {error}", path.display());
    }
}

/// The class library must have started.
fn start_prejit(cx: &Thread, loader: &'static Loader, tiers: &'static Tiers, settings: &Settings) {
    let Some(when) = settings.prejit else { return };
    let prejit = Prejit::start(tiers, when, settings.prejit_framework);
    claret_corelib::on_assembly_load(|assembly| _ = Thread::try_with_current(|cx| prejit.loaded(cx, assembly)));
    for assembly in loader.assemblies() {
        prejit.loaded(cx, assembly);
    }
}
