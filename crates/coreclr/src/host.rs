//! What the C functions do, in safe terms.

use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, OnceLock, PoisonError};
use std::thread::ThreadId;

use claret_corelib::{Program, hosted};
use claret_host::App;
use claret_launch::{Launch, SaverProgram, Saving, Settings};
use claret_types::Loader;
use claret_vm::{Thread, Throws};

#[derive(Clone)]
pub struct Failure {
    /// An HRESULT.
    pub code: u32,
    pub message: String,
}

impl Failure {
    pub const INVALID_ARGUMENT: u32 = 0x8007_0057;
    const INVALID_OPERATION: u32 = 0x8013_1022;

    fn general(error: impl ToString) -> Failure {
        Failure { code: 0x8000_4005, message: error.to_string() }
    }
}

/// Runs managed code on the calling thread.
fn enter<T>(work: impl FnOnce(&Thread) -> Throws<T>) -> Result<T, Failure> {
    let outcome = Thread::enter(None, |cx| work(cx).map_err(|thrown| hosted::explain(cx, thrown)));
    outcome.map_err(Failure::general)?.map_err(|(code, message)| Failure { code, message })
}

/// A runtime that starts at the first call that names an assembly, since saved code is named after that.
pub struct Host {
    loader: &'static Loader,
    launch: Mutex<Option<Launch>>,
    saver: Option<SaverProgram>,
    started: OnceLock<Result<(), Failure>>,
    /// A start-up hook may call back into the host, and that into us.
    starter: OnceLock<ThreadId>,
}

impl Host {
    /// The options of `claret run` are read from their variables.
    pub fn new(executable: &Path, properties: Vec<(String, String)>) -> Result<Host, Failure> {
        static STARTED: AtomicBool = AtomicBool::new(false);
        if STARTED.swap(true, Relaxed) {
            let message = "a process can start the runtime only once".to_owned();
            return Err(Failure { code: Failure::INVALID_OPERATION, message });
        }
        let app = App::from_properties(executable, properties).map_err(Failure::general)?;
        let settings = Settings::from_variables().map_err(Failure::general)?;
        let launch = Launch::new(app, settings).map_err(Failure::general)?;
        let (loader, launch) = (launch.loader, Mutex::new(Some(launch)));
        Ok(Host { loader, launch, saver: crate::saver::program(), started: OnceLock::new(), starter: OnceLock::new() })
    }

    fn start(&self, entry: Option<&Path>) -> Result<(), Failure> {
        let this_thread = std::thread::current().id();
        if self.started.get().is_none() && self.starter.get() == Some(&this_thread) {
            return Ok(());
        }
        let start = || {
            self.starter.get_or_init(|| this_thread);
            let launch = self.launch.lock().unwrap_or_else(PoisonError::into_inner).take().expect("this runs once");
            let program = entry.and_then(|path| path.canonicalize().ok());
            let saving = program.zip(self.saver.clone()).map(|(program, saver)| Saving { program, saver });
            launch.start_for_host(saving).map_err(Failure::general)?;
            enter(hosted::start)
        };
        self.started.get_or_init(start).clone()
    }

    /// Runs `Main` and waits for the foreground threads.
    pub fn execute(&self, assembly: &Path, arguments: &[String]) -> Result<i32, Failure> {
        self.start(Some(assembly))?;
        enter(|cx| Ok(Program::open(self.loader, assembly)?.execute(cx, arguments)))
    }

    /// The address of a C function that calls a static method.
    pub fn function(&self, assembly: &str, class: &str, method: &str) -> Result<usize, Failure> {
        let (app, simple_name) = (claret_corelib::app(), assembly.split(',').next().unwrap_or_default().trim());
        // The stock host loads components through CoreLib, which is nobody's entry assembly.
        self.start(app.find_assembly(simple_name).filter(|&path| path != app.corelib).or(Some(&app.program)))?;
        enter(|cx| claret_interop::callback_by_name(cx, assembly, class, method))
    }

    /// Raises `ProcessExit` and gives the exit code.
    pub fn shut_down(&self) -> Result<i32, Failure> {
        self.start(None)?;
        enter(|cx| Ok(claret_corelib::shut_down(cx)))
    }
}
