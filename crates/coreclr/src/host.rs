//! What the C functions do, in safe terms.

use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use claret_corelib::{Program, hosted};
use claret_host::App;
use claret_launch::Settings;
use claret_types::Loader;
use claret_vm::{Thread, Throws};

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

/// A runtime that has started.
pub struct Host {
    loader: &'static Loader,
}

impl Host {
    /// The options of `claret run` are read from their variables.
    pub fn start(executable: &Path, properties: Vec<(String, String)>) -> Result<Host, Failure> {
        static STARTED: AtomicBool = AtomicBool::new(false);
        if STARTED.swap(true, Relaxed) {
            let message = "a process can start the runtime only once".to_owned();
            return Err(Failure { code: Failure::INVALID_OPERATION, message });
        }
        let app = App::from_properties(executable, properties).map_err(Failure::general)?;
        let settings = Settings::from_variables().map_err(Failure::general)?;
        let loader = claret_launch::start(app, &settings).map_err(Failure::general)?;
        enter(hosted::start).map(|()| Host { loader })
    }

    /// Runs `Main` and waits for the foreground threads.
    pub fn execute(&self, assembly: &Path, arguments: &[String]) -> Result<i32, Failure> {
        enter(|cx| Ok(Program::open(self.loader, assembly)?.execute(cx, arguments)))
    }

    /// The address of a C function that calls a static method.
    pub fn function(&self, assembly: &str, class: &str, method: &str) -> Result<usize, Failure> {
        enter(|cx| claret_interop::callback_by_name(cx, assembly, class, method))
    }

    /// Raises `ProcessExit` and gives the exit code.
    pub fn shut_down(&self) -> Result<i32, Failure> {
        enter(|cx| Ok(claret_corelib::shut_down(cx)))
    }
}
