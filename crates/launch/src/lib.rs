//! Starts the process's one runtime from typed settings. The command, the Rust API and the C entry points all do so
//! here.

mod ending;
mod settings;
mod steps;

use std::convert::Infallible;
use std::error::Error;
use std::path::{Path, PathBuf};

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

pub use claret_cache::spool::SaverProgram;
use ending::Ending;
pub use settings::{SETTINGS, Setting, Settings, Syntax};
use steps::Steps;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// The entry assembly, after which images are named, and what writes them.
pub struct Saving {
    pub program: PathBuf,
    pub saver: SaverProgram,
}

/// A runtime whose class library has been opened.
pub struct Launch {
    pub loader: &'static Loader,
    settings: Settings,
    heap: claret_gc::Config,
}

impl Launch {
    /// Finds all that can be wrong with the settings and the library.
    pub fn new(app: App, settings: Settings) -> Result<Launch> {
        choose_processor(&settings)?;
        app.default_stack_size()?;
        let limit = app.heap_limit(claret_sys::limits::physical_memory)?;
        let latency = if app.is_gc_concurrent() { claret_gc::Latency::Interactive } else { claret_gc::Latency::Batch };
        let heap =
            claret_gc::Config { stress: settings.gc_stress, limit, latency, conservation: app.memory_conservation()? };
        Ok(Launch { loader: claret_corelib::open_library(app)?, settings, heap })
    }

    /// No managed code has run when this returns. The host keeps its signals.
    pub fn start_for_host(self, saving: Option<Saving>) -> Result<()> {
        let (_, ending) = self.start(saving, false)?;
        if ending.images.get().is_some() {
            ending.watch_exit();
        }
        Ok(())
    }

    fn start(&self, saving: Option<Saving>, owns_signals: bool) -> Result<(&'static Tiers, &'static Ending)> {
        let (app, settings) = (claret_corelib::app(), &self.settings);
        let saving = saving.filter(|_| settings.uses_saved_code()).map(|saving| &*Box::leak(Box::new(saving)));
        if let Some(saving) = saving {
            claret_cache::shipping::adopt_processor(app, &saving.program);
        }
        let (tiers, ending) = self.start_engine()?;
        if owns_signals {
            claret_sys::termination::intercept();
            if settings.stats.is_some() {
                ending.watch_signals();
            }
        }
        if let Some(Saving { program, saver }) = saving {
            let steps = &*Box::leak(Box::new(Steps::default()));
            let has_work = Box::leak(Box::new(move || {
                if owns_signals {
                    ending.watch_signals();
                }
                steps.wake();
            }));
            let images = Images::open(tiers, self.loader, app, program, saver, has_work);
            tiers.use_saved_code(images);
            claret_corelib::on_assembly_load(|assembly| images.loaded(assembly));
            claret_corelib::at_crash(|| images.finish());
            ending.images.get_or_init(|| images);
            steps.images.get_or_init(|| images);
        }
        Ok((tiers, ending))
    }

    fn start_engine(&self) -> Result<(&'static Tiers, &'static Ending)> {
        let settings = &self.settings;
        let tiers = Tiers::start(settings.engine.clone());
        if settings.perf_map {
            claret_inspect::write_perf_map()?;
        }
        Runtime::start(self.loader, self.heap, Box::new(tiers), Box::new(CoreLibrary), Box::new(DomainCrossings))?;

        if claret_corelib::environment::allows_diagnostics("Debugger") {
            claret_inspect::listen(tiers, claret_debug::serve);
        } else if settings.waits_for_debugger {
            return Err(
                "no debugger can attach, since DOTNET_EnableDiagnostics or DOTNET_EnableDiagnostics_Debugger is 0"
                    .into(),
            );
        }
        if settings.waits_for_debugger {
            claret_inspect::listen_now()?;
        }
        claret_corelib::at_start(claret_events::start);
        if let Some(path) = &settings.gc_log {
            claret_inspect::log_collections(path)?;
        }
        if let Some(path) = &settings.profile {
            let profiler = Profiler::start(path)?;
            claret_corelib::at_exit(|| profiler.write());
        }
        let ending = Ending::new(tiers, settings.stats.clone());
        claret_corelib::at_exit(|| ending.finish());
        Ok((tiers, ending))
    }
}

/// For the command: runs the program and ends the process. With a script, the inspector stops at each
/// `Debugger.Break()`.
pub fn run(app: App, settings: Settings, script: Option<Script>, arguments: &[String]) -> Result<Infallible> {
    // A packed program's executable runs nothing else.
    if app.bundle.is_none() {
        claret_interop::keep_children();
    }
    let saving = Saving { program: app.program.clone(), saver: SaverProgram::Own };
    let launch = Launch::new(app, settings)?;
    let (tiers, _) = launch.start(Some(saving), true)?;
    if let Some(script) = script {
        claret_inspect::stop_at_breaks(tiers, script);
    }
    let program = Program::open(launch.loader, &claret_corelib::app().program)?;
    Ok(Thread::enter(None, |cx| {
        program.run(cx, arguments, || {
            if launch.settings.waits_for_debugger {
                claret_debug::wait_until_configured(cx);
            }
            start_prejit(cx, launch.loader, tiers, &launch.settings);
        })
    })?)
}

/// Does the work of a process that was started as a saver.
pub fn save(image: &Path, saver: &SaverProgram) -> Result<()> {
    // The run took its options from these, unless it was given others.
    let settings = Settings::from_variables().unwrap_or_default();
    claret_cache::saver::save(image, settings.engine, saver)
}

/// It must precede anything that asks which one is current.
pub fn choose_processor(settings: &Settings) -> Result<()> {
    match settings.processor {
        Some(level) if !level.choose() => Err(format!("this processor is not of the level {}", level.level().0).into()),
        _ => Ok(()),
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
