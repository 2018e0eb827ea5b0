//! What an assembly name means in a child domain, and whether the domain shares that assembly or has its own copy.

use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock, OnceLock};

use claret_binding::{Policy, answers};
use claret_metadata::{AssemblyName, Metadata, Table};
use claret_types::{Context, LoadError, Sharing, is_framework_name};
use claret_vm::Domain;
use parking_lot::Mutex;

use super::{Found, MISMATCH, gac, load_candidate};
use crate::framework::is_framework_program;
use crate::prelude::*;
use crate::{app, program};

/// `System.LoaderOptimization`, by how much it shares.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Optimization {
    SingleDomain,
    MultiDomainHost,
    MultiDomain,
}

impl Optimization {
    pub fn from_number(number: u8) -> Option<Optimization> {
        use Optimization::*;
        [None, Some(SingleDomain), Some(MultiDomain), Some(MultiDomainHost)][usize::from(number & 3)]
    }

    /// That of `Main`, which the entry point only calls if it is asynchronous.
    pub fn of_program() -> Optimization {
        static KNOWN: OnceLock<Option<Optimization>> = OnceLock::new();
        let find = || {
            let entry = program::entry_assembly()?.entry_point().ok()??;
            let mut mains = [entry].into_iter().chain(entry.owner().methods_named("Main").ok()?);
            let blob = mains.find_map(|main| main.attribute("System.LoaderOptimizationAttribute"))?;
            Optimization::from_number(*blob.get(2)?)
        };
        KNOWN.get_or_init(find).unwrap_or(Optimization::SingleDomain)
    }
}

/// How a domain differs from the program in where it looks for assemblies.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Setup {
    pub base: Option<PathBuf>,
    pub private_paths: String,
    pub config: Option<PathBuf>,
    /// It can only share less than the program does.
    pub optimization: Option<Optimization>,
}

#[derive(Default)]
struct Rules {
    setup: Setup,
    policy: OnceLock<Policy>,
}

/// How a child domain loads.
#[derive(Default)]
struct Loading {
    /// Its default load context, which may be freed once the domain has been unloaded.
    context: OnceLock<Context>,
    rules: Mutex<Arc<Rules>>,
}

fn loading(domain: &Domain) -> &Loading {
    domain.local()
}

/// What the process's code must be able to share once it has domains.
pub fn planned_sharing() -> Sharing {
    if Optimization::of_program() == Optimization::SingleDomain { Sharing::Framework } else { Sharing::All }
}

static PROGRAM: LazyLock<Rules> = LazyLock::new(Rules::default);
/// The domain of each context that is in a child.
static DOMAINS: Interner<Context, Arc<Domain>> = Interner::new();
/// The contexts that hold what domains with one setup share with each other, but not with the default domain.
static NEUTRAL: Interner<Setup, Context> = Interner::new();
static NEUTRAL_RULES: Interner<Context, Arc<Rules>> = Interner::new();

pub fn setup(domain: &Domain) -> Setup {
    loading(domain).rules.lock().setup.clone()
}

/// Names that have been bound keep their meaning.
pub fn change(domain: &Domain, change: impl FnOnce(&mut Setup)) {
    let mut rules = loading(domain).rules.lock();
    let mut setup = rules.setup.clone();
    change(&mut setup);
    *rules = Arc::new(Rules { setup, policy: OnceLock::new() });
}

/// Gives the thread's new domain its default context.
pub fn create_main_context(cx: &Thread, lifetime: Lifetime) {
    adopt(cx, *loading(cx.domain()).context.get_or_init(|| runtime().loader.new_context(lifetime)));
}

/// The lifetime of a domain that the thread is inside.
pub fn lifetime(domain: &Domain) -> Lifetime {
    main_context(domain).lifetime()
}

/// Puts a new context in the thread's domain.
pub fn adopt(cx: &Thread, context: Context) {
    if !cx.domain().is_default() {
        context.lifetime().need(lifetime(cx.domain()));
        DOMAINS.publish_for(context.lifetime(), context, cx.domain().clone());
    }
}

pub fn domain_of(context: Context) -> Arc<Domain> {
    DOMAINS.get(&context).unwrap_or_else(|| runtime().domains.default.clone())
}

/// The domain's default context. The thread must be inside the domain, or hold one of its contexts.
pub fn main_context(domain: &Domain) -> Context {
    loading(domain).context.get().copied().unwrap_or_else(|| runtime().loader.default_context())
}

/// Whether it is the default context of some domain, or one that domains share.
pub fn is_main(context: Context) -> bool {
    context == main_context(&domain_of(context)) || NEUTRAL_RULES.get(&context).is_some()
}

/// Whether a domain that the thread is inside counts the assembly among its own.
pub fn is_visible(assembly: Assembly, domain: &Domain) -> bool {
    let context = assembly.context();
    domain_of(context).id == domain.id && NEUTRAL_RULES.get(&context).is_none()
        || context.is_default() && assembly.is_framework()
        || main_context(domain).bound(assembly.name()) == Some(assembly)
}

fn is_framework(name: &AssemblyName) -> bool {
    static KNOWN: Interner<&Path, bool> = Interner::new();
    app().find_assembly(&name.name).filter(|_| name.culture().is_empty()).is_some_and(|path| {
        let has_key = || Metadata::peek_file_name(path).is_some_and(|found| is_framework_name(&found));
        path.parent() == Some(&app().framework_dir) || KNOWN.get(path).unwrap_or_else(|| KNOWN.publish(path, has_key()))
    })
}

impl Rules {
    fn policy(&self) -> Result<&Policy, LoadError> {
        if let Some(policy) = self.policy.get() {
            return Ok(policy);
        }
        let base = self.setup.base.clone().unwrap_or_else(|| app().program.with_file_name(""));
        let policy = match self.setup.config.as_ref().or(app().framework_config.as_ref()).map(|file| base.join(file)) {
            Some(file) => Policy::read(&base, &file).map_err(|error| LoadError::file_load(file.display(), error))?,
            None => Policy::parse(&base, &[]).expect("there is nothing to parse"),
        };
        Ok(self.policy.get_or_init(|| {
            let mut policy = policy;
            policy.add_private_path(&self.setup.private_paths);
            policy
        }))
    }

    /// The file for a name: by the domain's own folders, and then as the program would find it. On .NET Framework, a
    /// domain with a base of its own finds none of the program's files.
    fn locate(&self, name: &AssemblyName, tried: &mut Vec<PathBuf>) -> Result<Option<PathBuf>, LoadError> {
        let is_old = is_framework_program();
        let is_usual = Setup { optimization: None, ..self.setup.clone() } == PROGRAM.setup;
        let listed = || app().find_assembly(&name.name).filter(|_| name.culture().is_empty()).map(Path::to_owned);
        if let Some(path) = listed().filter(|_| is_usual) {
            return Ok(Some(path));
        }
        let (policy, is_isolated) = (self.policy()?, is_old && self.setup.base.is_some());
        match policy.locate(&policy.apply(name), gac().filter(|_| is_old), tried) {
            None if !is_usual && !is_isolated => PROGRAM.locate(name, tried),
            found => Ok(found),
        }
    }

    /// Whether an assembly and all that it refers to may be shared and, if so, whether the program finds the same files.
    fn judge(&self, name: &AssemblyName, optimization: Optimization) -> Option<bool> {
        static REFERENCES: Interner<PathBuf, Arc<[AssemblyName]>> = Interner::new();
        let (mut pending, mut seen, mut is_alike) = (vec![name.clone()], Vec::new(), true);
        while let Some(name) = pending.pop() {
            if is_framework(&name) {
                continue;
            }
            let path = self.locate(&name, &mut Vec::new()).ok()??;
            let is_installed = gac().is_some_and(|gac| path.starts_with(gac.root()));
            (is_installed || optimization == Optimization::MultiDomain).then_some(())?;
            is_alike &= PROGRAM.locate(&name, &mut Vec::new()).ok()?.as_ref() == Some(&path);
            if !seen.contains(&path) {
                let read = || {
                    let metadata = Metadata::open(&path).ok()?;
                    let names = metadata.rows(Table::AssemblyRef).map(|row| metadata.assembly_ref_name(row).ok());
                    Some(REFERENCES.publish(path.clone(), names.collect::<Option<_>>()?))
                };
                pending.extend(REFERENCES.get(&path).or_else(read)?.iter().cloned());
                seen.push(path);
            }
        }
        Some(is_alike)
    }

    /// The context that is to hold the assembly for `own`.
    fn holder(self: &Arc<Self>, own: Context, name: &AssemblyName) -> Context {
        let allowed = Optimization::of_program();
        let optimization = self.setup.optimization.map_or(allowed, |wanted| wanted.min(allowed));
        let neutral = || {
            let context = runtime().loader.new_context(Lifetime::PERMANENT);
            NEUTRAL_RULES.publish(context, self.clone());
            NEUTRAL.publish(self.setup.clone(), context)
        };
        match (optimization != Optimization::SingleDomain).then(|| self.judge(name, optimization)).flatten() {
            Some(true) => runtime().loader.default_context(),
            Some(false) => NEUTRAL.get(&self.setup).unwrap_or_else(neutral),
            None => own,
        }
    }
}

fn rules_of(context: Context) -> Arc<Rules> {
    NEUTRAL_RULES.get(&context).unwrap_or_else(|| loading(&domain_of(context)).rules.lock().clone())
}

/// What `LoadFrom` gives a .NET Framework program in place of a file, if its name is redirected to one that is found.
pub fn follow_redirect(context: Context, name: &AssemblyName) -> Option<Assembly> {
    if !is_framework_program() || !is_main(context) {
        return None;
    }
    let wanted = rules_of(context).policy().ok()?.apply(name);
    if wanted.version == name.version { None } else { context.bind(name).ok() }
}

/// For a context that [`is_main`]. The default one has only the folders that the program has added.
pub fn bind_by_setup(context: Context, name: &AssemblyName, tried: &mut Vec<PathBuf>) -> Found {
    let rules = rules_of(context);
    if context.is_default() && rules.setup == PROGRAM.setup {
        return Ok(None);
    }
    if !context.is_default()
        && is_framework(name)
        && let Ok(shared) = runtime().loader.default_context().bind(name)
    {
        return Ok(Some(shared));
    }
    let Some(path) = rules.locate(name, tried)? else { return Ok(None) };
    let holder = if context.is_default() { context } else { rules.holder(context, name) };
    if !is_framework_program() {
        return load_candidate(holder, Some(&path), name);
    }
    let (assembly, wanted) = (holder.load_file(&path)?, rules.policy()?.apply(name));
    if answers(assembly.name(), &wanted) { Ok(Some(assembly)) } else { Err(LoadError::file_load(wanted, MISMATCH)) }
}
