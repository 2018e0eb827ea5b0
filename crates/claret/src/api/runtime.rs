//! Starting the process's one runtime.

use std::path::Path;
use std::sync::OnceLock;

use clap::ArgMatches;
use claret_corelib::{Program, hosted};
use claret_host::App;
use claret_vm::Thread;
use parking_lot::Mutex;

use super::compiler::Compiler;
use super::domain::attached;
use super::{Domain, DomainOptions, Error, Result};
use crate::commands;
use crate::tiers::Tiers;

/// The process's one runtime. Any thread may use it, and becomes a managed thread when it first does.
pub struct Runtime {
    pub(crate) tiers: &'static Tiers,
    compiler: Mutex<Option<Compiler>>,
}

impl Runtime {
    /// Starts the runtime on the installed .NET 10 class library, unless that has been done.
    ///
    /// Assemblies beside the executable can be referred to by name, and its `runtimeconfig.json` is read if it has
    /// one. The variables of the `claret` command apply.
    pub fn start() -> Result<&'static Runtime> {
        // Only one attempt can be made, since it sets the process up.
        static STARTED: OnceLock<std::result::Result<Runtime, String>> = OnceLock::new();
        let start = || {
            let app = App::for_host(&std::env::current_exe().map_err(Error::host)?).map_err(Error::host)?;
            let runtime = Runtime::with_options(app, &commands::options_from_variables().map_err(Error::host)?)?;
            attached(hosted::start).map(|()| runtime)
        };
        STARTED.get_or_init(|| start().map_err(|error: Error| error.to_string())).as_ref().map_err(Error::host)
    }

    /// No managed code has run when this returns.
    pub(crate) fn with_options(app: App, options: &ArgMatches) -> Result<Runtime> {
        let loader = claret_corelib::open_library(app).map_err(Error::host)?;
        Ok(Runtime { tiers: commands::start(loader, options).map_err(Error::host)?, compiler: Mutex::default() })
    }

    /// Runs the program that it was started for, and ends the process. `prepare` is called before `Main`.
    pub(crate) fn run(
        &self,
        arguments: &[String],
        prepare: impl FnOnce(&Thread, &'static Tiers),
    ) -> Result<std::convert::Infallible> {
        let program =
            Program::open(claret_vm::runtime().loader, &claret_corelib::app().program).map_err(Error::host)?;
        Thread::enter(None, |cx| program.run(cx, arguments, || prepare(cx, self.tiers))).map_err(Error::host)
    }

    /// The domain that lasts as long as the process. It cannot be limited, aborted or unloaded.
    pub fn default_domain(&self) -> Domain {
        Domain(claret_vm::runtime().domains.default.clone())
    }

    /// A domain with its own assemblies, statics and heap. It stays until [`Domain::unload`] is called.
    pub fn create_domain(&self, name: &str, options: &DomainOptions) -> Result<Domain> {
        Domain::create(name, options)
    }

    /// Compiles C# files into a library, for [`Domain::load_bytes`]. It needs the .NET SDK, whose compiler runs in a
    /// domain of its own; the first compilation takes seconds, and later ones much less.
    pub fn compile(&self, sources: &[impl AsRef<Path>]) -> Result<Vec<u8>> {
        let mut compiler = self.compiler.lock();
        let started = compiler.take().map_or_else(Compiler::start, Ok)?;
        compiler.insert(started).compile(&Vec::from_iter(sources.iter().map(AsRef::as_ref)))
    }
}
