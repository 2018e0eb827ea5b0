//! Binding by strong name: the rules of .NET Framework programs, and the GAC.

use std::path::PathBuf;
use std::sync::{LazyLock, OnceLock};

use claret_binding::{Gac, Policy, answers, identity};
use claret_metadata::{AssemblyName, Version};
use claret_types::{Context, LoadError};

use super::binder::{Found, MISMATCH};
use crate::app;
use crate::prelude::*;
use crate::reflection::assembly_of;

static GAC: LazyLock<Option<Gac>> = LazyLock::new(|| claret_host::data_folder().map(|folder| Gac::within(&folder)));
static POLICY: OnceLock<Policy> = OnceLock::new();

pub fn gac() -> Option<&'static Gac> {
    GAC.as_ref()
}

/// Reads a .NET Framework program's `.config` file, and binds by it from now on.
pub fn read_policy() -> Result<(), LoadError> {
    if let Some(file) = &app().framework_config {
        let policy = Policy::read(&file.with_file_name(""), file);
        _ = POLICY.set(policy.map_err(|error| LoadError::file_load(app().program.display(), error))?);
    }
    Ok(())
}

/// `None` for a .NET program, and for the class library's assemblies, of which there is one version.
fn policy_for(name: &AssemblyName) -> Option<&'static Policy> {
    POLICY.get().filter(|_| app().find_assembly(&name.name).is_none())
}

/// Whether other versions and publishers of this name may be loaded beside it.
pub fn binds_exactly(name: &AssemblyName) -> bool {
    policy_for(name).is_some() && name.version.is_some_and(|version| !version.0.contains(&Version::UNSPECIFIED))
}

/// As on .NET Framework, the search ends at the first file, even if that holds another assembly.
pub fn by_policy(context: Context, name: &AssemblyName, tried: &mut Vec<PathBuf>) -> Found {
    let Some(policy) = policy_for(name) else { return Ok(None) };
    let wanted = policy.apply(name);
    if let Some(loaded) = context.bound(&wanted).filter(|loaded| answers(loaded.name(), &wanted)) {
        return Ok(Some(loaded));
    }
    let Some(path) = policy.locate(&wanted, GAC.as_ref(), tried) else { return Ok(None) };
    if identity(&path).is_ok_and(|found| !answers(&found, &wanted)) {
        return Err(LoadError::file_load(wanted, MISMATCH));
    }
    context.load_file(&path).map(Some)
}

/// The last resort of a .NET program.
pub fn in_gac(context: Context, name: &AssemblyName, tried: &mut Vec<PathBuf>) -> Found {
    let is_allowed = POLICY.get().is_none() && name.public_key_token().is_some();
    let Some(gac) = GAC.as_ref().filter(|_| is_allowed) else { return Ok(None) };
    tried.push(gac.root().to_owned());
    gac.lowest_satisfying(name).map(|path| context.load_file(&path)).transpose()
}

#[fcall("RuntimeAssembly::get_GlobalAssemblyCache")]
fn is_from_gac(_: &Thread, assembly: Obj) -> bool {
    is_in_gac(assembly_of(assembly))
}

pub fn is_in_gac(assembly: Assembly) -> bool {
    assembly.path().zip(GAC.as_ref()).is_some_and(|(path, gac)| path.starts_with(gac.root()))
}
