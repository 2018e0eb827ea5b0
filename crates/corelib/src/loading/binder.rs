//! What an assembly name means in a load context. The steps are those of `AssemblyLoadContext`'s documentation.

use std::io::Write;
use std::path::{Path, PathBuf};

use claret_metadata::AssemblyName;
use claret_types::{Binder, Context, LoadError, LoadErrorKind};
use claret_vm::Word;
use parking_lot::Mutex;

use super::domains;
use super::failures::failed_by;
use super::names::name_object;
use super::strong;
use crate::exceptions::through_loader;
use crate::prelude::*;
use crate::program::{app, try_app};
use crate::reflection::{assembly_object, assembly_of, type_by_name};

const SATELLITE_SUFFIX: &str = ".resources";

pub const MISMATCH: &str =
    "The located assembly's manifest definition does not match the assembly reference. (0x80131040)";

pub type Found = Result<Option<Assembly>, LoadError>;

type LoadHook = &'static (dyn Fn(Assembly) + Sync);

static LOAD_HOOKS: Mutex<Vec<LoadHook>> = Mutex::new(Vec::new());

/// Adds to what the runtime does with each assembly that is loaded from now on, before the program hears of it.
pub fn on_assembly_load(hook: impl Fn(Assembly) + Sync + 'static) {
    LOAD_HOOKS.lock().push(Box::leak(Box::new(hook)));
}

pub struct AppBinder;

impl Binder for AppBinder {
    fn bind(&self, context: Context, name: &AssemblyName, requester: Option<Assembly>) -> Result<Assembly, LoadError> {
        // Its events are those of its own domain, whichever the thread is in.
        let domain = domains::domain_of(context);
        let elsewhere = Thread::try_with_current(|cx| {
            (cx.domain().id != domain.id).then(|| cx.visit(&domain, |_| true, || self.bind(context, name, requester)))
        });
        if let Some(outcome) = elsewhere.flatten() {
            return outcome.unwrap_or_else(|_| Err(LoadError::file_load(name, "Its domain has been unloaded.")));
        }
        let (main, mut tried) = (domains::main_context(&domain), Vec::new());
        let found = match in_context(context, name, &mut tried) {
            Err(error) if may_be_resolved(name, &error) => {
                or_else(raise_assembly_resolve(name, requester), || Err(error))
            }
            found => or_else(found, || raise_assembly_resolve(name, requester)),
        };
        let found = or_else(found, || strong::in_gac(main, name, &mut tried));
        let outcome = found.and_then(|found| found.ok_or_else(|| LoadError::file_not_found(name)));
        log(name, requester, &tried, &outcome);
        let assembly = outcome?;
        if assembly.lifetime().is_collectible() && !context.is_collectible() {
            let cause = "A non-collectible assembly may not reference a collectible assembly.";
            return Err(failed_by(name, through_loader(exception(&known::NotSupportedException, cause))));
        }
        Ok(assembly)
    }

    fn binds_exactly(&self, name: &AssemblyName) -> bool {
        strong::binds_exactly(name)
    }

    fn bundled(&self, path: &Path) -> Option<std::io::Result<&'static [u8]>> {
        try_app()?.bundle?.read(path)
    }

    fn loaded(&self, assembly: Assembly) {
        let size = assembly.metadata().image().map_or(0, |image| image.bytes().len());
        claret_vm::add_pressure(assembly.lifetime(), size);
        let hooks = LOAD_HOOKS.lock().clone();
        hooks.into_iter().for_each(|hook| hook(assembly));
        // As on .NET, an exception from a handler does not fail the load.
        let _ = ask(|cx| {
            if known::AssemblyLoadContext::AssemblyLoad.get_static()?.is_some() {
                cx.call(known::AssemblyLoadContext::OnAssemblyLoad.get(), &[assembly_object(cx, assembly)?.into()])?;
            }
            Ok(None)
        });
    }

    fn type_named(&self, name: &str, method: Method) -> Result<Type, LoadError> {
        let find = |cx: &Thread| type_by_name(cx, name, method.assembly(), Some(method)).map_err(through_loader);
        let unbound = || LoadError::new(LoadErrorKind::NotLoaded, format!("Only a running program can find '{name}'."));
        Thread::try_with_current(find).unwrap_or_else(|| Err(unbound()))
    }

    fn type_needed(&self, assembly: Assembly, full_name: &str) -> Result<(), LoadError> {
        ask(|cx| {
            let arguments = [assembly_object(cx, assembly)?.into(), cx.new_string(full_name)?.into()];
            cx.call(known::AssemblyLoadContext::OnTypeResolve.get(), &arguments).map(Word::object)
        })
        .map(drop)
    }
}

/// Whether `AssemblyResolve` is raised after this failure. On .NET Framework, a handler may put a wrong version right.
fn may_be_resolved(name: &AssemblyName, error: &LoadError) -> bool {
    matches!(error.kind(), LoadErrorKind::FileNotFound { .. })
        || strong::binds_exactly(name) && error.message().ends_with(MISMATCH)
}

/// `CLARET_BIND_LOG` is `failures` or `all`.
fn log(name: &AssemblyName, requester: Option<Assembly>, tried: &[PathBuf], outcome: &Result<Assembly, LoadError>) {
    let wanted = std::env::var_os("CLARET_BIND_LOG").unwrap_or_default();
    if wanted == "all" || wanted == "failures" && outcome.is_err() {
        let mut lines = vec![format!("claret: binding {name}")];
        lines.extend(requester.map(|requester| format!("  for {requester}")));
        lines.extend(tried.iter().map(|path| format!("  tried {}", path.display())));
        lines.push(match outcome {
            Ok(found) => format!("  found {found} in {}", found.path().unwrap_or(Path::new("memory")).display()),
            Err(error) => format!("  failed: {error}"),
        });
        _ = writeln!(std::io::stderr(), "{}", lines.join("\n"));
    }
}

fn or_else(found: Found, next: impl FnOnce() -> Found) -> Found {
    found?.map_or_else(next, |assembly| Ok(Some(assembly)))
}

/// Runs managed code that answers with an assembly. Before the runtime starts, there is none to ask.
fn ask(question: impl FnOnce(&Thread) -> Throws<Option<Obj>>) -> Found {
    let answer = Thread::try_with_current(question).unwrap_or(Ok(None));
    Ok(answer.map_err(through_loader)?.map(assembly_of))
}

fn in_context(context: Context, name: &AssemblyName, tried: &mut Vec<PathBuf>) -> Found {
    let call = |method: &CoreMethod| {
        let question = |cx: &Thread| match super::context_object(cx, context) {
            Some(object) => cx.call(method.get(), &[object.into(), name_object(cx, name)?.into()]).map(Word::object),
            None => Ok(None),
        };
        ask(question).map_err(|error| failed_by(name, error))
    };
    let found = match context.is_default() {
        true => {
            let found = or_else(strong::by_policy(context, name, tried), || in_app(context, name, tried));
            or_else(found, || domains::bind_by_setup(context, name, tried))
        }
        false if domains::is_main(context) => domains::bind_by_setup(context, name, tried),
        false => call(&known::AssemblyLoadContext::ResolveUsingLoad),
    };
    let found = or_else(found, || {
        let default = domains::main_context(&domains::domain_of(context));
        if !name.culture().is_empty() {
            beside_parent(context, name)
        } else if domains::is_main(context) {
            Ok(None)
        } else {
            or_else(Ok(default.bound(name)), || in_context(default, name, tried))
        }
    });
    or_else(found, || {
        if is_corelib_satellite(name) { Ok(None) } else { call(&known::AssemblyLoadContext::ResolveUsingEvent) }
    })
}

/// A handler that failed while CoreLib was looking a message up would have it look for another.
fn is_corelib_satellite(name: &AssemblyName) -> bool {
    name.name.strip_suffix(SATELLITE_SUFFIX) == Some("System.Private.CoreLib")
}

/// A file answers for a name only if its version is high enough.
pub fn load_candidate(context: Context, path: Option<&Path>, name: &AssemblyName) -> Found {
    let Some(path) = path else { return Ok(None) };
    context.load_file_if(path, |found| {
        found.name.to_lowercase() == name.name.to_lowercase()
            && name.version.is_none_or(|wanted| found.version.unwrap_or_default().satisfies(wanted))
    })
}

fn satellite_file(folder: &Path, name: &AssemblyName) -> Option<PathBuf> {
    let file = |culture: String| folder.join(culture).join(format!("{}.dll", name.name));
    [name.culture().to_owned(), name.culture().to_lowercase()].map(file).into_iter().find(|path| app().has_file(path))
}

fn in_app(context: Context, name: &AssemblyName, tried: &mut Vec<PathBuf>) -> Found {
    if name.culture().is_empty() {
        let listed = app().find_assembly(&name.name);
        match listed {
            Some(path) => tried.push(path.to_owned()),
            None if app().framework_config.is_some() => {}
            None => tried.extend([app().program.with_file_name(""), app().framework_dir.clone()]),
        }
        return load_candidate(context, listed, name);
    }
    let path = app().resource_dirs.iter().find_map(|folder| satellite_file(folder, name));
    load_candidate(context, path.as_deref(), name)
}

/// A satellite may be in a folder beside the assembly that it serves, and then joins that one's context.
fn beside_parent(context: Context, name: &AssemblyName) -> Found {
    let Some(simple) = name.name.strip_suffix(SATELLITE_SUFFIX) else { return Ok(None) };
    let full = AssemblyName { name: simple.to_owned(), culture: None, ..name.clone() };
    let any = AssemblyName {
        culture: Some(String::new()),
        public_key_or_token: Some(Vec::new()),
        ..AssemblyName::simple(simple)
    };
    let parent = match context.bound(&full) {
        Some(parent) => parent,
        None => context.bind(&any).map_err(|error| failed_by(name, error))?,
    };
    let path = parent.path().and_then(Path::parent).and_then(|folder| satellite_file(folder, name));
    path.map(|path| parent.context().load_file(&path)).transpose()
}

fn raise_assembly_resolve(name: &AssemblyName, requester: Option<Assembly>) -> Found {
    ask(|cx| {
        if is_corelib_satellite(name) || known::AssemblyLoadContext::AssemblyResolve.get_static()?.is_none() {
            return Ok(None);
        }
        let requester = requester.map(|requester| assembly_object(cx, requester)).transpose()?;
        cx.call(
            known::AssemblyLoadContext::OnAssemblyResolve.get(),
            &[requester.into(), cx.new_string(&name.to_string())?.into()],
        )
        .map(Word::object)
    })
    // As an exception, it is not ignored by a caller that would accept finding nothing.
    .map_err(|error| through_loader(failed_by(name, error).into()))
}
