//! Starts the process's one runtime from typed settings. The command, the Rust API and the C entry points all do so here.

mod ending;
mod settings;
mod steps;

use std::convert::Infallible;
use std::error::Error;

use claret_cache::Images;
use claret_corelib::{CoreLibrary, Program};
use claret_domains::DomainCrossings;
// Nothing names its natives, which are linked into one table with those of the other crates.
use claret_emit as _;
use claret_engine::Tiers;
use claret_engine::prejit::Prejit;
use claret_host::App;
use claret_inspect::{Profiler, Script};
use claret_types::Loader;
use claret_vm::{Runtime, Thread};

use ending::Ending;
pub use settings::{SETTINGS, Setting, Settings, Syntax};
use steps::Steps;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

struct Started {
    loader: &'static Loader,
    tiers: &'static Tiers,
    ending: &'static Ending,
}

/// For a host, which runs without saved code. No managed code has run when this returns.
pub fn start(app: App, settings: &Settings) -> Result<&'static Loader> {
    choose_processor(settings)?;
    Ok(start_engine(app, settings)?.loader)
}

/// Runs the program and ends the process. With a script, the inspector stops at each `Debugger.Break()`.
pub fn run(app: App, settings: &Settings, script: Option<Script>, arguments: &[String]) -> Result<Infallible> {
    choose_processor(settings)?;
    if settings.uses_saved_code() {
        claret_cache::shipping::adopt_processor(&app);
    }
    let Started { loader, tiers, ending } = start_engine(app, settings)?;
    claret_sys::termination::intercept();
    if settings.stats.is_some() {
        ending.watch_signals();
    }
    let steps = &*Box::leak(Box::new(Steps::default()));
    let has_work = Box::leak(Box::new(move || {
        ending.watch_signals();
        steps.wake();
    }));
    if settings.uses_saved_code()
        && let Some(images) = Images::open(tiers, loader, claret_corelib::app(), has_work)
    {
        tiers.use_saved_code(images);
        claret_corelib::on_assembly_load(|assembly| images.loaded(assembly));
        claret_corelib::at_crash(|| images.finish());
        ending.images.get_or_init(|| images);
        steps.images.get_or_init(|| images);
    }
    if let Some(script) = script {
        claret_inspect::stop_at_breaks(tiers, script);
    }
    let program = Program::open(loader, &claret_corelib::app().program)?;
    Ok(Thread::enter(None, |cx| program.run(cx, arguments, || start_prejit(cx, loader, tiers, settings)))?)
}

/// It must precede anything that asks which one is current.
pub fn choose_processor(settings: &Settings) -> Result<()> {
    match settings.processor {
        Some(level) if !level.choose() => Err(format!("this processor is not of the level {}", level.level().0).into()),
        _ => Ok(()),
    }
}

fn start_engine(app: App, settings: &Settings) -> Result<Started> {
    app.default_stack_size()?;
    let loader = claret_corelib::open_library(app)?;
    let app = claret_corelib::app();
    let heap =
        claret_gc::Config { stress: settings.gc_stress, limit: app.heap_limit(claret_sys::limits::physical_memory)? };
    let tiers = Tiers::start(settings.engine.clone());
    if settings.perf_map {
        claret_inspect::write_perf_map()?;
    }
    Runtime::start(loader, heap, Box::new(tiers), Box::new(CoreLibrary), Box::new(DomainCrossings))?;

    claret_inspect::listen(tiers);
    if let Some(path) = &settings.gc_log {
        claret_inspect::log_collections(path)?;
    }
    if let Some(path) = &settings.profile {
        let profiler = Profiler::start(path)?;
        claret_corelib::at_exit(|| profiler.write());
    }
    let ending = Ending::new(tiers, settings.stats.clone());
    claret_corelib::at_exit(|| ending.finish());
    Ok(Started { loader, tiers, ending })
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
