//! Starting the process's one runtime.

use std::path::Path;
use std::sync::OnceLock;

use claret_corelib::hosted;
use claret_host::App;
use claret_launch::Settings;
use parking_lot::Mutex;

use super::compiler::Compiler;
use super::domain::attached;
use super::{Domain, DomainOptions, Error, Result};

/// The process's one runtime. Any thread may use it, and becomes a managed thread when it first does.
pub struct Runtime {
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
            claret_launch::start(app, &Settings::from_variables().map_err(Error::host)?).map_err(Error::host)?;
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
