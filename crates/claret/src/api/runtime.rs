//! Starting the process's one runtime.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use claret_corelib::hosted;
use claret_host::App;
use claret_launch::{Launch, SaverProgram, Saving, Settings};
use parking_lot::Mutex;

use super::compiler::Compiler;
use super::domain::attached;
use super::{Domain, DomainOptions, Error, Result};

/// How the runtime differs from the usual one.
#[derive(Clone, Debug, Default)]
pub struct RuntimeOptions {
    entry_assembly: Option<PathBuf>,
    saver: Option<PathBuf>,
}

impl RuntimeOptions {
    /// No saved code.
    pub fn new() -> RuntimeOptions {
        RuntimeOptions::default()
    }

    /// Starts in the code that earlier runs have saved, and saves this one's. The images are named after this assembly,
    /// and shared with the `claret` command and other hosts that run it.
    pub fn saved_code(self, entry_assembly: impl Into<PathBuf>) -> RuntimeOptions {
        RuntimeOptions { entry_assembly: Some(entry_assembly.into()), ..self }
    }

    /// The `claret` command that writes the images, if not the one on `PATH`. It must be built from the same sources,
    /// with the same compiler and profile.
    pub fn saver(self, command: impl Into<PathBuf>) -> RuntimeOptions {
        RuntimeOptions { saver: Some(command.into()), ..self }
    }

    fn saving(&self) -> Result<Option<Saving>> {
        let Some(entry_assembly) = &self.entry_assembly else { return Ok(None) };
        let existing =
            |path: &Path| path.canonicalize().map_err(|cause| Error::host(format!("{}: {cause}", path.display())));
        let saver = self.saver.as_deref().map_or(Ok("claret".into()), existing)?;
        Ok(Some(Saving { program: existing(entry_assembly)?, saver: SaverProgram::Command(saver) }))
    }
}

/// The process's one runtime. Any thread may use it, and becomes a managed thread when it first does.
pub struct Runtime {
    compiler: Mutex<Option<Compiler>>,
}

impl Runtime {
    /// Starts the runtime on the installed class library of .NET 10, or else 11, unless that has been done.
    ///
    /// Assemblies beside the executable can be referred to by name, and its `runtimeconfig.json` is read if it has
    /// one. The variables of the `claret` command apply.
    pub fn start() -> Result<&'static Runtime> {
        Runtime::start_with(&RuntimeOptions::new())
    }

    /// The same. The options count only if this is the call that starts it.
    pub fn start_with(options: &RuntimeOptions) -> Result<&'static Runtime> {
        // Only one attempt can be made, since it sets the process up.
        static STARTED: OnceLock<std::result::Result<Runtime, String>> = OnceLock::new();
        let start = || {
            let app = App::for_host(&std::env::current_exe().map_err(Error::host)?).map_err(Error::host)?;
            let launch = Launch::new(app, Settings::from_variables().map_err(Error::host)?).map_err(Error::host)?;
            launch.start_for_host(options.saving()?).map_err(Error::host)?;
            attached(hosted::start).map(|()| Runtime { compiler: Mutex::default() })
        };
        STARTED.get_or_init(|| start().map_err(|error: Error| error.to_string())).as_ref().map_err(Error::host)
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
