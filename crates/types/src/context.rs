//! Load contexts: each owns assemblies and gives every assembly name one meaning.

use std::cell::Cell;
use std::fmt;
use std::io::{self, ErrorKind};
use std::marker::PhantomData;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering::Release};

use claret_metadata::{AssemblyName, Metadata, OpenError, Version};

use crate::cache::Interner;
use crate::recursion::upcall;
use crate::{Assembly, Lifetime, LoadError, LoadErrorKind, Loader, Method, Result, Type};

/// Finds assemblies. It may run managed code and call back into the loader.
pub trait Binder: Send + Sync {
    /// Called when `context` has not yet bound `name`, or has bound it to too low a version.
    fn bind(&self, context: Context, name: &AssemblyName, requester: Option<Assembly>) -> Result<Assembly>;

    /// Whether a strong name means that one version from that one publisher, so that others can be loaded beside it.
    fn binds_exactly(&self, _name: &AssemblyName) -> bool {
        false
    }

    /// The bytes of a file that is inside the program's executable, and not in the file system.
    fn bundled(&self, _path: &Path) -> Option<io::Result<&'static [u8]>> {
        None
    }

    /// Called once for each assembly but CoreLib, after its context has it.
    fn loaded(&self, _assembly: Assembly) {}

    /// The type that a name in an attribute of a method means. `!0` and `!!0` are the method's parameters.
    fn type_named(&self, name: &str, method: Method) -> Result<Type> {
        Err(LoadError::type_not_found(name, method.assembly()))
    }

    /// Called when a type of a dynamic assembly is needed before it has been created.
    fn type_needed(&self, _assembly: Assembly, _full_name: &str) -> Result<()> {
        Ok(())
    }
}

thread_local! {
    static MAY_BIND: Cell<bool> = const { Cell::new(true) };
}

/// Whether this thread is outside every [`NoLoading::scope`].
pub fn may_bind() -> bool {
    MAY_BIND.get()
}

/// Proof that this thread cannot reach the binder: a reference to an assembly that is not yet bound fails with
/// `NotLoaded`. Work that must never load an assembly or run managed code, such as inlining and compiling in the
/// background, takes one as a parameter. It cannot leave its scope or its thread.
pub struct NoLoading {
    could_bind: bool,
    on_this_thread: PhantomData<*const ()>,
}

impl NoLoading {
    pub fn scope<T>(work: impl FnOnce(&NoLoading) -> T) -> T {
        work(&NoLoading { could_bind: MAY_BIND.replace(false), on_this_thread: PhantomData })
    }
}

impl Drop for NoLoading {
    fn drop(&mut self) {
        MAY_BIND.set(self.could_bind);
    }
}

/// Asks a question of the assemblies that are bound already.
pub fn without_loading<T>(work: impl FnOnce() -> T) -> T {
    NoLoading::scope(|_| work())
}

/// The simple name and the culture, which match without regard to case; then the rest of a name that binds exactly.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Key(String, String, Option<(Version, [u8; 8])>);

impl Key {
    fn new(name: &str, culture: &str) -> Key {
        Key(name.to_lowercase(), culture.to_lowercase(), None)
    }

    fn of(name: &AssemblyName, loader: &Loader) -> Key {
        let mut key = Key::new(&name.name, name.culture());
        if loader.binder.binds_exactly(name) {
            key.2 = name.version.zip(name.public_key_token());
        }
        key
    }
}

pub struct ContextData {
    runtime: AtomicUsize,
    loader: &'static Loader,
    lifetime: Lifetime,
    id: u32,
    owned: Interner<Key, Assembly>,
    files: Interner<PathBuf, Assembly>,
    /// The binder's answers, which may belong to other contexts.
    bound: Interner<Key, Assembly>,
}

handle! {
    /// A load context.
    Context, ContextData
}

impl Context {
    pub(crate) fn new(loader: &'static Loader, lifetime: Lifetime, id: u32) -> Context {
        Context(lifetime.keep(ContextData {
            runtime: AtomicUsize::new(0),
            loader,
            lifetime,
            id,
            owned: Interner::default(),
            files: Interner::default(),
            bound: Interner::default(),
        }))
    }

    #[inline]
    pub fn loader(self) -> &'static Loader {
        self.0.loader
    }

    /// Contexts are numbered in order of creation, from 0 for the default one.
    pub fn id(self) -> u32 {
        self.0.id
    }

    pub fn is_default(self) -> bool {
        self.0.id == 0
    }

    #[inline]
    pub fn lifetime(self) -> Lifetime {
        self.0.lifetime
    }

    pub fn is_collectible(self) -> bool {
        self.lifetime().is_collectible()
    }

    pub fn assemblies(self) -> Vec<Assembly> {
        self.loader().assemblies.read().iter().copied().filter(|assembly| assembly.context() == self).collect()
    }

    /// The culture-neutral assembly of this name that was loaded into this context.
    pub fn find(self, simple_name: &str) -> Option<Assembly> {
        self.0.owned.get(&Key::new(simple_name, ""))
    }

    /// Loads a file, or gives the assembly that this context already has from the same build of it.
    pub fn load_file(self, path: &Path) -> Result<Assembly> {
        if let Some(assembly) = self.0.files.get(path) {
            return Ok(assembly);
        }
        self.adopt_file(path, self.open(path)?)
    }

    /// The same, unless `is_wanted` refuses its name. Then the context is left as it was.
    pub fn load_file_if(self, path: &Path, is_wanted: impl Fn(&AssemblyName) -> bool) -> Result<Option<Assembly>> {
        if let Some(assembly) = self.0.files.get(path) {
            return Ok(is_wanted(assembly.name()).then_some(assembly));
        }
        let metadata = self.open(path)?;
        match metadata.assembly_name() {
            Ok(Some(name)) if !is_wanted(&name) => Ok(None),
            _ => self.adopt_file(path, metadata).map(Some),
        }
    }

    fn adopt_file(self, path: &Path, metadata: Metadata) -> Result<Assembly> {
        let assembly = self.adopt(Assembly::new(self, metadata, Some(path), false)?)?;
        Ok(self.0.files.publish(path.to_owned(), assembly))
    }

    pub fn load_bytes(self, bytes: Vec<u8>) -> Result<Assembly> {
        let bytes = self.lifetime().arena().keep_all(bytes);
        let metadata = Metadata::from_image(bytes).map_err(|cause| LoadError::bad_image(Assembly::IN_MEMORY, cause))?;
        self.adopt(Assembly::new(self, metadata, None, false)?)
    }

    /// Adds an assembly whose metadata is growable. No name binds to it, and several may share one.
    pub fn define_dynamic(self, lifetime: Lifetime, metadata: Metadata) -> Result<Assembly> {
        let assembly = Assembly::with_lifetime(self, lifetime, metadata, None, false)?;
        list(&mut self.loader().assemblies.write(), assembly);
        upcall(|| self.loader().binder.loaded(assembly));
        Ok(assembly)
    }

    pub(crate) fn load_corelib(self, path: &Path) -> Result<Assembly> {
        let corelib = Assembly::new(self, self.open(path)?, Some(path), true)?;
        self.loader().assemblies.write().push(corelib);
        Ok(self.0.owned.publish(Key::of(corelib.name(), self.loader()), corelib))
    }

    fn adopt(self, assembly: Assembly) -> Result<Assembly> {
        let standing = {
            // Held so that no thread can find the assembly by name and then miss it in the list.
            let mut assemblies = self.loader().assemblies.write();
            let standing = self.0.owned.publish(Key::of(assembly.name(), self.loader()), assembly);
            if standing == assembly {
                list(&mut assemblies, assembly);
            }
            standing
        };
        if standing == assembly {
            self.loader().bindings.fetch_add(1, Release);
            upcall(|| self.loader().binder.loaded(assembly));
        } else if standing.mvid() != assembly.mvid() {
            return Err(LoadError::file_load(assembly, "Assembly with same name is already loaded"));
        }
        Ok(standing)
    }

    pub fn bind(self, name: &AssemblyName) -> Result<Assembly> {
        self.bind_for(name, None)
    }

    /// What `name` already means in this context, without asking the binder.
    pub fn bound(self, name: &AssemblyName) -> Option<Assembly> {
        let corelib = self.loader().corelib();
        if name.name.eq_ignore_ascii_case(&corelib.name().name) {
            return Some(corelib);
        }
        let key = Key::of(name, self.loader());
        let assembly = self.0.bound.get(&key).or_else(|| self.0.owned.get(&key))?;
        name.version
            .filter(|_| key.2.is_none())
            .is_none_or(|wanted| assembly.name().version.unwrap_or_default().satisfies(wanted))
            .then_some(assembly)
    }

    /// What each culture-neutral name means so far. It is in lower case, and has a version if it binds exactly.
    pub fn bindings(self) -> Vec<(String, Option<Version>, Assembly)> {
        let mut all = Vec::new();
        for (Key(name, culture, exact), assembly) in [self.0.bound.entries(), self.0.owned.entries()].concat() {
            if culture.is_empty() {
                all.push((name, exact.map(|(version, _)| version), assembly));
            }
        }
        all
    }

    pub fn bind_for(self, name: &AssemblyName, requester: Option<Assembly>) -> Result<Assembly> {
        if let Some(assembly) = self.bound(name) {
            return Ok(assembly);
        }
        if !may_bind() {
            return Err(LoadError::new(LoadErrorKind::NotLoaded, format!("'{}' is not loaded yet.", name.name)));
        }
        let assembly = upcall(|| self.loader().binder.bind(self, name, requester))?;
        self.lifetime().need(assembly.lifetime());
        self.0.bound.publish(Key::of(name, self.loader()), assembly);
        self.loader().bindings.fetch_add(1, Release);
        Ok(self.bound(name).unwrap_or(assembly))
    }

    /// A collectible context reads its files whole, so that they can be rebuilt in place while it lasts.
    fn open(self, path: &Path) -> Result<Metadata> {
        if let Some(bytes) = self.loader().binder.bundled(path) {
            let opened = bytes.map_err(OpenError::Io).and_then(|bytes| Ok(Metadata::from_image(bytes)?));
            return opened.map_err(|error| unopened(path, error));
        }
        let opened = match self.is_collectible() {
            true => Metadata::read(path, self.lifetime().arena()),
            false => Metadata::open(path),
        };
        opened.map_err(|error| unopened(path, error))
    }
}

impl Method {
    /// See [`Binder::type_named`].
    pub fn type_named(self, name: &str) -> Result<Type> {
        if !may_bind() {
            return Err(LoadError::new(LoadErrorKind::NotLoaded, format!("Finding '{name}' may load an assembly.")));
        }
        upcall(|| self.loader().binder.type_named(name, self))
    }
}

fn list(assemblies: &mut Vec<Assembly>, assembly: Assembly) {
    assemblies.push(assembly);
    assembly.lifetime().at_end(move || assembly.loader().assemblies.write().retain(|&other| other != assembly));
}

fn unopened(path: &Path, error: OpenError) -> LoadError {
    match error {
        OpenError::Io(cause) if matches!(cause.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            LoadError::file_not_found(path.display())
        }
        OpenError::Io(cause) => LoadError::file_load(path.display(), format_args!("It cannot be read: {cause}.")),
        OpenError::Format(cause) => LoadError::bad_image(path.display(), cause),
    }
}

impl fmt::Display for Context {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_default() { f.write_str("Default") } else { write!(f, "Context #{}", self.0.id) }
    }
}
