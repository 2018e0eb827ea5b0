//! Loading assemblies in the saver as a run did, each only when a name leads to it.

use std::sync::OnceLock;

use claret_image::{AssemblyId, Content};
use claret_types::{Assembly, AssemblyName, Context, Lifetime, LoadError};

use crate::contents::Contents;
use crate::general::{Files, new_loader};
use crate::manifest::{Binding, Loaded, Manifest, Origin};

pub struct Replay {
    pub manifest: Manifest<'static>,
    contents: Contents,
    /// Those of the manifest, in its order.
    contexts: OnceLock<Vec<Context>>,
    assemblies: Vec<OnceLock<Assembly>>,
}

impl Replay {
    pub fn start(manifest: Manifest<'static>) -> Result<&'static Replay, LoadError> {
        let corelib = manifest.assemblies.iter().find(|loaded| loaded.id.name == "System.Private.CoreLib");
        let Some(&Loaded { origin: Origin::File(path, stamp), .. }) = corelib else {
            return Err(LoadError::file_not_found("CoreLib"));
        };
        let assemblies = manifest.assemblies.iter().map(|_| OnceLock::new()).collect();
        let this = &*Box::leak(Box::new(Replay {
            manifest,
            contents: Contents::new(Vec::new()),
            contexts: OnceLock::new(),
            assemblies,
        }));
        let loader = new_loader(path, this)?;
        if loader.corelib().metadata().stamp() != Some(stamp) {
            return Err(LoadError::file_load(path.display(), "It has changed since the run."));
        }
        let others = (1..this.manifest.contexts).map(|_| loader.new_context(Lifetime::PERMANENT));
        this.contexts.get_or_init(|| [loader.default_context()].into_iter().chain(others).collect());
        Ok(this)
    }

    fn context(&self, index: usize) -> Context {
        self.contexts.get().expect("`start` has made them")[index]
    }

    /// That of the journal's methods.
    pub fn scope(&self) -> Context {
        self.context(self.manifest.scope)
    }

    fn assembly(&self, index: usize) -> Result<Assembly, LoadError> {
        if let Some(&known) = self.assemblies[index].get() {
            return Ok(known);
        }
        let Loaded { context, origin, .. } = self.manifest.assemblies[index];
        let assembly = match origin {
            Origin::Bytes(bytes) => self.context(context).load_bytes(bytes.to_vec())?,
            Origin::File(path, stamp) => {
                let assembly = self.context(context).load_file(path)?;
                if assembly.metadata().stamp() != Some(stamp) {
                    return Err(LoadError::file_load(path.display(), "It has changed since the run."));
                }
                assembly
            }
        };
        Ok(*self.assemblies[index].get_or_init(|| assembly))
    }

    /// The assembly that the journal means.
    pub fn find(&self, id: AssemblyId) -> Result<Assembly, LoadError> {
        let (scope, name) = (self.scope(), AssemblyName::simple(id.name));
        if id.is_plain {
            return scope.loader().default_context().bind(&name);
        }
        let is_it = |binding: &&Binding| {
            binding.context == self.manifest.scope && self.manifest.assemblies[binding.assembly].id == id
        };
        match self.manifest.bindings.iter().find(is_it) {
            // It is bound as well as loaded, since it may be another context's.
            Some(Binding { name, version: None, .. }) => scope.bind(&AssemblyName::simple(name)),
            Some(binding) => self.assembly(binding.assembly),
            None => Err(LoadError::file_not_found(name)),
        }
    }

    fn content(&self, loaded: &Loaded) -> Option<Content> {
        match loaded.origin {
            Origin::Bytes(bytes) => Some(Content::of(bytes)),
            Origin::File(path, stamp) => {
                self.contents.of_file(path).filter(|found| found.0 == stamp).map(|found| found.1)
            }
        }
    }

    /// `None` unless the run had exactly one such assembly, and that has not changed since.
    pub fn content_of(&self, id: AssemblyId) -> Option<Content> {
        let mut all =
            self.manifest.assemblies.iter().filter(|loaded| loaded.id == id).map(|loaded| self.content(loaded));
        let first = all.next()??;
        all.all(|other| other == Some(first)).then_some(first)
    }

    /// Whether code that needs an assembly may have served the run, for all that is known.
    pub fn agrees(&self, id: AssemblyId, content: Content) -> bool {
        let is_rival =
            |loaded: &Loaded| loaded.id == id || id.is_plain && loaded.id.is_plain && loaded.id.name == id.name;
        !self.manifest.assemblies.iter().any(is_rival) || self.content_of(id) == Some(content)
    }
}

impl Files for &'static Replay {
    fn load(&self, context: Context, name: &AssemblyName) -> Result<Assembly, LoadError> {
        let (simple, version) = (name.name.to_lowercase(), name.version.filter(|_| self.binds_exactly(name)));
        let is_it = |it: &&Binding| it.context == context.id() as usize && it.name == simple && it.version == version;
        self.assembly(
            self.manifest.bindings.iter().find(is_it).ok_or_else(|| LoadError::file_not_found(name))?.assembly,
        )
    }

    fn binds_exactly(&self, name: &AssemblyName) -> bool {
        let is_exact = |it: &Binding| it.version.is_some() && it.name.eq_ignore_ascii_case(&name.name);
        name.public_key_token().is_some() && self.manifest.bindings.iter().any(is_exact)
    }
}
