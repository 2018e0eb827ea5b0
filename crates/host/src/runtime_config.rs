//! `NAME.runtimeconfig.json` and `NAME.runtimeconfig.dev.json`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::HostError;
use crate::deps::ARCHITECTURE;
use crate::json::{Document, Node};
use crate::version::{SUPPORTED, Version};

#[derive(Default)]
pub struct RuntimeConfig {
    /// The names of the frameworks to find in the installation.
    pub frameworks: Vec<String>,
    /// The frameworks that a self-contained program carries.
    pub included: Vec<(String, Version)>,
    pub properties: BTreeMap<String, String>,
    pub probing_paths: Vec<PathBuf>,
}

fn framework(reference: Node) -> Result<(String, Version), HostError> {
    let (name, version) = (reference.get("name")?, reference.get("version")?);
    let is_plain = |name: &&str| !name.is_empty() && !name.contains(|c: char| c == '/' || c.is_control());
    let name = name.text()?.filter(is_plain).ok_or_else(|| name.must_be("the name of a framework"))?.to_owned();
    let text = version.text()?.unwrap_or_default().trim();
    let parsed = Version::parse(text).ok_or_else(|| version.must_be("a version such as \"10.0.0\""))?;
    if parsed.series() > SUPPORTED {
        let version = text.escape_debug().to_string();
        return Err(HostError::NewerFramework { path: reference.path.to_owned(), name, version });
    }
    Ok((name, parsed))
}

impl RuntimeConfig {
    /// Adds the settings of a file, if there is one. They override those read before.
    pub fn read(&mut self, path: &Path) -> Result<(), HostError> {
        let Some(document) = Document::read(path)? else { return Ok(()) };
        let options = document.root().get("runtimeOptions")?;
        for reference in [options.get("framework")?.items(), options.get("frameworks")?.items()].concat() {
            self.frameworks.push(framework(reference)?.0);
        }
        for reference in options.get("includedFrameworks")?.items() {
            self.included.push(framework(reference)?);
        }
        for property in options.get("configProperties")?.members()? {
            let value = property.value.as_str().map_or_else(|| property.value.to_string(), str::to_owned);
            self.properties.insert(property.name.to_owned(), value);
        }
        let target = options.get("tfm")?.text()?.unwrap_or("net10.0");
        for folder in options.get("additionalProbingPaths")?.items() {
            let folder = folder.text()?.unwrap_or_default().replace("|arch|", ARCHITECTURE).replace("|tfm|", target);
            // As in the stock host, a folder that does not exist is ignored.
            self.probing_paths.extend(Path::new(&folder).canonicalize());
        }
        Ok(())
    }
}
