//! Domains, and the assemblies in them.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use claret_corelib::hosted;
use claret_domains as domains;
use claret_types::known;
use claret_types::{AssemblyName, Context, LoadError, Type};
use claret_vm::{Thread, Throws, TypeHandle};

use super::{Error, Function, Output, Parameters, Result};

/// Runs `work` as a managed thread, in whichever domain that is.
pub(super) fn attached<R>(work: impl FnOnce(&Thread) -> Throws<R>) -> Result<R> {
    Thread::enter(None, |cx| work(cx).map_err(|thrown| Error::thrown(cx, thrown.0))).map_err(Error::host)?
}

/// How a new domain differs from the usual one.
#[derive(Clone, Debug, Default)]
pub struct DomainOptions {
    max_heap_bytes: Option<usize>,
    base_directory: Option<PathBuf>,
}

impl DomainOptions {
    /// No limits.
    pub fn new() -> DomainOptions {
        DomainOptions::default()
    }

    /// An allocation that would take the domain's live objects past this throws `OutOfMemoryException`.
    pub fn max_heap_bytes(self, bytes: usize) -> DomainOptions {
        DomainOptions { max_heap_bytes: Some(bytes), ..self }
    }

    /// Where the assemblies that the domain's code refers to are looked for first.
    pub fn base_directory(self, folder: impl Into<PathBuf>) -> DomainOptions {
        DomainOptions { base_directory: Some(folder.into()), ..self }
    }
}

/// An application domain. Dropping the handle does not unload it.
#[derive(Clone)]
pub struct Domain(pub(super) Arc<claret_vm::Domain>);

impl Domain {
    pub(super) fn create(name: &str, options: &DomainOptions) -> Result<Domain> {
        let domain = Domain(attached(|cx| domains::create(cx, name.to_owned()))?);
        let configured = domain.enter(|cx| {
            let folder =
                options.base_directory.as_ref().map(|folder| ("APPBASE", folder.to_string_lossy().into_owned()));
            let cap =
                options.max_heap_bytes.map(|bytes| ("Claret.MaxHeapBytes", bytes.min(i64::MAX as usize).to_string()));
            folder
                .into_iter()
                .chain(cap)
                .try_for_each(|(key, value)| domains::set_data(cx, key, Some(cx.new_string(&value)?)))
        });
        configured.inspect_err(|_| _ = domain.unload()).map(|()| domain)
    }

    /// While `work` runs, the domain's types and code stay loaded.
    #[inline]
    pub(super) fn enter<R>(&self, work: impl FnOnce(&Thread) -> Throws<R>) -> Result<R> {
        // Returning the large `Result` through each layer would cost as much as the rest of a call.
        let (mut result, mut error) = (None, None);
        let visit = |cx: &Thread| {
            let work = || work(cx).map(|value| result = Some(value));
            domains::enter(cx, &self.0, work, |exception| Box::new(Error::thrown(cx, exception)))
                .unwrap_or_else(|failure| error = Some(Error::of(failure)));
        };
        Thread::enter(None, visit).map_err(Error::host)?;
        match error {
            None => Ok(result.expect("the work has returned")),
            Some(error) => Err(error),
        }
    }

    /// Its `FriendlyName`.
    pub fn name(&self) -> String {
        domains::name(&self.0)
    }

    fn load_with(
        &self,
        load: impl FnOnce(Context) -> std::result::Result<claret_types::Assembly, LoadError>,
    ) -> Result<Assembly> {
        self.enter(|_| {
            let assembly = load(domains::main_context(&self.0))?;
            domains::lifetime(&self.0).need(assembly.lifetime());
            Ok(Assembly { domain: self.clone(), assembly })
        })
    }

    /// Loads a file. Any domain but the default one reads it whole, so it may then be rewritten.
    pub fn load(&self, path: impl AsRef<Path>) -> Result<Assembly> {
        self.load_with(|context| context.load_file(path.as_ref()))
    }

    /// Loads an assembly from the bytes of its file.
    pub fn load_bytes(&self, bytes: impl Into<Vec<u8>>) -> Result<Assembly> {
        self.load_with(|context| context.load_bytes(bytes.into()))
    }

    /// Loads an assembly of the class library or of the base directory, by a name such as `System.Runtime`.
    pub fn load_by_name(&self, name: &str) -> Result<Assembly> {
        self.load_with(|context| {
            context.bind(&name.parse::<AssemblyName>().map_err(|cause| LoadError::file_load(name, cause))?)
        })
    }

    /// Aborts every thread that is in the domain, as unloading would, and leaves the domain loaded. Their `finally`
    /// blocks run, but what they were updating may be left half done. Calls in progress give [`Error::Aborted`].
    pub fn abort(&self) -> Result<()> {
        attached(|cx| domains::abort(cx, &self.0))
    }

    /// Aborts the domain's threads, finalizes its objects and frees it. Its functions and objects then give
    /// [`Error::Unloaded`]. It fails with `CannotUnloadAppDomainException` if a thread is stuck in native code or in
    /// a [`crate::Closure`], and may then be tried again.
    pub fn unload(&self) -> Result<()> {
        if self.0.stage() == claret_vm::Stage::Unloaded {
            return Err(Error::Unloaded);
        }
        attached(|cx| domains::unload(cx, &self.0))
    }
}

/// An assembly in one domain.
#[derive(Clone)]
pub struct Assembly {
    domain: Domain,
    /// It may be used only inside the domain.
    assembly: claret_types::Assembly,
}

impl Assembly {
    fn class(&self, name: &str) -> Throws<Type> {
        let class = self.assembly.type_named(name)?.ok_or_else(|| LoadError::type_not_found(name, self.assembly))?;
        if class.is_open() {
            return Err(hosted::exception(&known::ArgumentException, &format!("'{class}' is generic.")));
        }
        Ok(TypeHandle::of(class)?.ty())
    }

    /// Finds the method of a class, named as in `Namespace.Outer+Inner`, that takes `P` and returns `R`.
    ///
    /// An instance method takes its object first, and is called virtually. A constructor is named `.ctor`, and returns
    /// the new object.
    pub fn function<P: Parameters, R: Output>(&self, class: &str, method: &str) -> Result<Function<P, R>> {
        self.domain.enter(|_| Function::find(&self.domain, self.class(class)?, method))
    }

    /// The class and the name of each method that has an attribute, whose class is named with its namespace.
    pub fn methods_with_attribute(&self, attribute: &str) -> Result<Vec<(String, String)>> {
        self.domain.enter(|_| {
            let rows = self.assembly.metadata().rows(claret_metadata::Table::MethodDef);
            let marked = rows.filter(|&row| self.assembly.has_attribute(row, attribute));
            let named = |row| {
                self.assembly.method_def(row).map(|method| (method.owner().to_string(), method.name().to_owned()))
            };
            Ok(marked.map(named).collect::<std::result::Result<_, _>>()?)
        })
    }
}
