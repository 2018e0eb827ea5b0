//! An image as the code of one load context sees it: what its names mean there, and which of its records hold.

use std::path::{Path, PathBuf};

use claret_engine::{Refusal, Tiers};
use claret_host::App;
use claret_image::{AssemblyId, Content, Decoder, Image, Kind, Ref, Stored};
use claret_metadata::{Table, Token};
use claret_types::{
    Assembly, AssemblyName, Context, LoadError, LoadErrorKind, Loader, Method, Sharing, may_bind, without_loading,
};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use crate::contents::Contents;
use crate::places::STUBS;

/// What images are linked into.
#[derive(Clone, Copy)]
pub struct Run {
    pub tiers: &'static Tiers,
    pub loader: &'static Loader,
    pub app: &'static App,
    /// The entry assembly. In a host, that is not the application's own file.
    pub program: &'static Path,
    pub contents: &'static Contents,
    pub sharing: Sharing,
}

impl Run {
    /// The folders of the installed frameworks whose images may serve it, the base one first.
    pub fn frameworks(self) -> Vec<PathBuf> {
        let App { framework_dir, framework_dirs, installation, bundle, .. } = self.app;
        if self.sharing != Sharing::Alone || installation.is_none() || bundle.is_some() {
            return Vec::new();
        }
        [framework_dir]
            .into_iter()
            .chain(framework_dirs.iter().rev().filter(|&other| other != framework_dir))
            .cloned()
            .collect()
    }
    /// A packed program's images were checked when it was packed, and it uses no others.
    fn is_packed(self, path: Option<&std::path::Path>) -> bool {
        self.app.bundle.zip(path).is_some_and(|(bundle, path)| bundle.has(path))
    }

    fn is_meant(self, assembly: Assembly, id: AssemblyId, content: Content) -> bool {
        AssemblyId::of(assembly) == Some(id)
            && (self.is_packed(assembly.path()) || self.contents.matches(assembly, content))
    }

    fn find(self, scope: Context, id: AssemblyId, content: Content) -> Result<Assembly, LoadError> {
        let assembly = if id.is_plain {
            self.loader.default_context().bind(&AssemblyName::simple(id.name))?
        } else {
            let pending = || LoadError::new(LoadErrorKind::NotLoaded, format!("'{}' is not loaded yet.", id.name));
            id.loaded_for(scope).ok_or_else(pending)?
        };
        if !self.is_meant(assembly, id, content) {
            return Err(LoadError::file_load(id.name, "It is not the assembly that saved code was compiled with."));
        }
        Ok(assembly)
    }
}

pub struct View {
    pub run: Run,
    scope: Context,
    pub decoder: Decoder,
    /// Whether each assembly and binding that has been decided is as it was.
    verdicts: Mutex<FxHashMap<Ref, bool>>,
}

impl View {
    pub fn new(run: Run, image: Image, scope: Context) -> View {
        let decoder = Decoder::new(image, STUBS, Box::new(move |id, content| run.find(scope, id, content)));
        View { run, scope, decoder, verdicts: Mutex::default() }
    }

    /// Whether an assembly can be what an entry means. If so, it is from now on.
    fn accept(&self, entry: Ref, assembly: Assembly) -> bool {
        if let Some(known) = self.decoder.known_assembly(entry) {
            return known == assembly;
        }
        let is_meant =
            self.decoder.image.assembly(entry).is_some_and(|(id, content)| self.run.is_meant(assembly, id, content));
        is_meant && self.decoder.identify(entry, assembly)
    }

    fn is_present(&self, entry: Ref) -> Option<bool> {
        if self.decoder.known_assembly(entry).is_some() {
            return Some(true);
        }
        let Some((id, content)) = self.decoder.image.assembly(entry) else { return Some(false) };
        match id.loaded_for(self.scope) {
            Some(loaded) => Some(self.accept(entry, loaded)),
            // The program's own list says which file the name will mean.
            None if id.is_plain => {
                let path = self.run.app.find_assembly(id.name)?;
                Some(self.run.is_packed(Some(path)) || self.run.contents.file_matches(path, content))
            }
            None => None,
        }
    }

    fn is_bound(&self, from: Ref, row: u32, to: Ref) -> Option<bool> {
        if !self.is_present(from)? {
            return Some(false);
        }
        let from = self.decoder.known_assembly(from)?;
        let target = without_loading(|| from.reference(Token::new(Table::AssemblyRef, row))).ok()?;
        Some(self.accept(to, target))
    }

    /// Whether an assembly or a binding is in this run as it was. `None` if only the program knows what it will be.
    fn is_current(&self, entry: Ref) -> Option<bool> {
        if let Some(&known) = self.verdicts.lock().get(&entry) {
            return Some(known);
        }
        let binding = self.decoder.image.entry(entry).filter(|entry| entry.kind == Kind::Binding);
        let verdict = match binding.as_ref().map(|binding| (&binding.children[..], binding.number())) {
            Some((&[from, to], Some(row))) => self.is_bound(from, row, to)?,
            _ => self.is_present(entry)?,
        };
        Some(*self.verdicts.lock().entry(entry).or_insert(verdict))
    }

    /// One binding may show what another starts from, so those that are undecided are tried until none is decided.
    fn are_current(&self, entries: &[Ref]) -> Option<bool> {
        let mut undecided = entries.to_vec();
        while !undecided.is_empty() {
            let (count, mut are_current) = (undecided.len(), true);
            undecided.retain(|&entry| self.is_current(entry).inspect(|verdict| are_current &= verdict).is_none());
            if !are_current {
                return Some(false);
            }
            if undecided.len() == count {
                return None;
            }
        }
        Some(true)
    }

    /// Unless loading is forbidden, it loads the assemblies that the code mentions, as interpreting the method would.
    pub fn check(&self, method: Method, stored: &Stored) -> Result<(), Refusal> {
        let is_met = self.decoder.is_met(stored.needs, |mentioned, all| {
            if !self.are_current(all)? {
                return Some(false);
            }
            let are_loaded = mentioned.iter().all(|&entry| self.decoder.assembly(entry).is_ok());
            (are_loaded || may_bind()).then_some(are_loaded)
        });
        match is_met {
            Some(true) if self.decoder.method(stored.method).is_ok_and(|own| own == method) => Ok(()),
            Some(_) => Err(Refusal::StaleRecord),
            None => Err(Refusal::AssemblyPending),
        }
    }
}
