//! `NAME.runtimeconfig.json` and `NAME.runtimeconfig.dev.json`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::frameworks::{Reference, RollForward};
use crate::json::{Document, Node};
use crate::rid::ARCHITECTURE;
use crate::version::{SUPPORTED, Version};
use crate::{HostError, HostOptions};

#[derive(Default)]
pub struct RuntimeConfig {
    /// The frameworks to find in the installation.
    pub frameworks: Vec<Reference>,
    /// The frameworks that a self-contained program carries.
    pub included: Vec<(String, Version)>,
    pub properties: BTreeMap<String, String>,
    probing_paths: Vec<String>,
    target: Option<String>,
}

fn framework(reference: Node) -> Result<(String, Version), HostError> {
    let (name, version) = (reference.get("name")?, reference.get("version")?);
    let is_plain = |name: &&str| !name.is_empty() && !name.contains(|c: char| c == '/' || c.is_control());
    let name = name.text()?.filter(is_plain).ok_or_else(|| name.must_be("the name of a framework"))?.to_owned();
    let text = version.text()?.unwrap_or_default().trim();
    let parsed = Version::parse(text).ok_or_else(|| version.must_be("a version such as \"10.0.0\""))?;
    if parsed.series() > *SUPPORTED.end() {
        let version = text.escape_debug().to_string();
        return Err(HostError::NewerFramework { path: reference.path.to_owned(), name, version });
    }
    Ok((name, parsed))
}

/// What a reference says, or else the options around it.
fn rolling(reference: Node, options: Node) -> Result<(RollForward, bool), HostError> {
    let member = |name| {
        let own = reference.get(name)?;
        if own.value.is_null() { options.get(name) } else { Ok(own) }
    };
    let (policy, older, patches) =
        (member("rollForward")?, member("rollForwardOnNoCandidateFx")?, member("applyPatches")?);
    let policy = match policy.text()? {
        Some(text) => RollForward::parse(text).ok_or_else(|| policy.must_be(RollForward::NAMES))?,
        None if older.value == 0 => RollForward::LatestPatch,
        None => RollForward::Minor,
    };
    Ok((policy, patches.value != false))
}

impl RuntimeConfig {
    pub fn of_program(path: &Path, host: &HostOptions) -> Result<RuntimeConfig, HostError> {
        let mut config = RuntimeConfig::default();
        config.read(&path.with_extension("dev.json"), host)?;
        config.read(path, host)?;
        if let Some(text) = &host.framework_version
            && let Some(first) = config.frameworks.first_mut()
        {
            let version = Version::parse(text).ok_or_else(|| HostError::NotAVersion(text.clone()))?;
            *first =
                Reference::new(&first.name, version, host.roll_forward.unwrap_or(RollForward::Disable), true, host);
        }
        Ok(config)
    }

    /// Where packages are looked for, in order. As in the stock host, a folder that does not exist is ignored.
    pub fn package_folders(&self, root: Option<&Path>, host: &HostOptions) -> Vec<PathBuf> {
        let target = self.target.as_deref().unwrap_or("net10.0");
        let stores = host.stores.iter().cloned().chain(root.map(|root| root.join("store")));
        let mut folders = Vec::from_iter(stores.map(|store| store.join(ARCHITECTURE).join(target)));
        for folder in host.probing_paths.iter().chain(&self.probing_paths) {
            folders.push(folder.replace("|arch|", ARCHITECTURE).replace("|tfm|", target).into());
        }
        folders.iter().flat_map(|folder| folder.canonicalize()).collect()
    }

    /// Adds the settings of a file, if there is one. They override those read before.
    pub fn read(&mut self, path: &Path, host: &HostOptions) -> Result<(), HostError> {
        let Some(document) = Document::read(path)? else { return Ok(()) };
        let options = document.root().get("runtimeOptions")?;
        for reference in [options.get("framework")?.items(), options.get("frameworks")?.items()].concat() {
            let ((name, version), (policy, applies_patches)) = (framework(reference)?, rolling(reference, options)?);
            let policy = host.roll_forward.unwrap_or(policy);
            self.frameworks.push(Reference::new(&name, version, policy, applies_patches, host));
        }
        for reference in options.get("includedFrameworks")?.items() {
            self.included.push(framework(reference)?);
        }
        for property in options.get("configProperties")?.members()? {
            let value = property.value.as_str().map_or_else(|| property.value.to_string(), str::to_owned);
            self.properties.insert(property.name.to_owned(), value);
        }
        if let Some(target) = options.get("tfm")?.text()? {
            self.target = Some(target.to_owned());
        }
        let mut folders = Vec::new();
        for folder in options.get("additionalProbingPaths")?.items() {
            folders.extend(folder.text()?.map(str::to_owned));
        }
        self.probing_paths.splice(..0, folders);
        Ok(())
    }
}
