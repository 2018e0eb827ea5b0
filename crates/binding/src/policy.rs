//! Where .NET Framework looks for an assembly.

use std::path::{Component, Path, PathBuf};
use std::{fs, io};

use claret_metadata::AssemblyName;

use crate::config::{Config, Dependent};
use crate::gac::is_plain;
use crate::{Error, Gac};

/// Whether an assembly has every part that `pattern` does not leave open.
pub fn answers(found: &AssemblyName, pattern: &AssemblyName) -> bool {
    let same = |left: &str, right: &str| left.to_lowercase() == right.to_lowercase();
    same(&found.name, &pattern.name)
        && pattern.version.is_none_or(|wanted| found.version.is_some_and(|own| own.matches(wanted)))
        && pattern.culture.as_ref().is_none_or(|culture| same(culture, found.culture()))
        && (pattern.public_key_or_token.is_none() || pattern.public_key_token() == found.public_key_token())
}

/// Follows a path that was written for a file system that ignores case.
fn existing(base: &Path, relative: &Path) -> Option<PathBuf> {
    relative.iter().try_fold(base.to_owned(), |folder, part| {
        Some(folder.join(part)).filter(|exact| exact.exists()).or_else(|| {
            let entries = fs::read_dir(&folder).ok()?.flatten();
            entries.filter(|entry| entry.file_name().eq_ignore_ascii_case(part)).map(|entry| entry.path()).min()
        })
    })
}

/// An application's base folder and its configuration.
#[derive(Debug)]
pub struct Policy {
    base: PathBuf,
    config: Config,
}

impl Policy {
    /// The file need not exist.
    pub fn read(base: &Path, config_file: &Path) -> Result<Policy, Error> {
        Error::about(config_file, || match fs::read(config_file) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Policy::parse(base, &[]),
            bytes => Policy::parse(base, &bytes?),
        })
    }

    pub fn parse(base: &Path, config: &[u8]) -> Result<Policy, crate::Problem> {
        Ok(Policy { base: base.to_owned(), config: Config::parse(config)? })
    }

    /// Adds folders to probe, separated by semicolons, as `AppDomainSetup.PrivateBinPath` does.
    pub fn add_private_path(&mut self, folders: &str) {
        self.config.private_paths.insert(0, folders.to_owned());
    }

    fn dependents(&self, name: &AssemblyName) -> impl Iterator<Item = &Dependent> {
        self.config.dependents.iter().filter(move |dependent| answers(name, &dependent.identity))
    }

    /// What a reference asks for under this policy. Without a strong name, that is any version.
    pub fn apply(&self, name: &AssemblyName) -> AssemblyName {
        if name.public_key_token().is_none() {
            return AssemblyName { version: None, public_key_or_token: None, ..name.clone() };
        }
        let mut redirects = self.dependents(name).flat_map(|dependent| &dependent.redirects);
        let version = name.version.map(|old| redirects.find(|(range, _)| range.contains(&old)).map_or(old, |to| to.1));
        AssemblyName { version, ..name.clone() }
    }

    /// The base, then the private folders. As on .NET Framework, those outside the base are ignored.
    fn folders(&self) -> impl Iterator<Item = PathBuf> {
        let listed = self.config.private_paths.iter().flat_map(|list| list.split(';')).map(str::trim);
        let inside = listed.filter(|text| !text.is_empty()).filter_map(|text| {
            let path = self.base.join(text.replace('\\', "/"));
            let relative = path.strip_prefix(&self.base).ok()?;
            relative.components().all(|part| part != Component::ParentDir).then(|| relative.to_owned())
        });
        [PathBuf::new()].into_iter().chain(inside)
    }

    /// The first file that should hold `name`, to which the policy has been applied. Each path tried is added to `tried`.
    pub fn locate(&self, name: &AssemblyName, gac: Option<&Gac>, tried: &mut Vec<PathBuf>) -> Option<PathBuf> {
        let mut attempt = |base: &Path, relative: &Path| {
            tried.push(base.join(relative));
            existing(base, relative).filter(|path| path.is_file())
        };
        let installed = gac.and_then(|gac| gac.path_of(name).ok());
        if let Some(found) = installed.and_then(|path| attempt(path.parent()?, path.file_name()?.as_ref())) {
            return Some(found);
        }
        let mut code_bases = self.dependents(name).flat_map(|dependent| &dependent.code_bases);
        if let Some((_, href)) = code_bases.find(|(version, _)| name.version.is_none() || *version == name.version) {
            return attempt(&self.base, href.strip_prefix("file://").unwrap_or(href).replace('\\', "/").as_ref());
        }
        let simple = Some(&name.name).filter(|simple| is_plain(simple) && is_plain(name.culture()))?;
        ["dll", "exe"].into_iter().find_map(|extension| {
            let folders = self.folders().map(|folder| folder.join(name.culture()));
            let mut folders = folders.flat_map(|folder| [folder.clone(), folder.join(simple)]);
            folders.find_map(|folder| attempt(&self.base, &folder.join(format!("{simple}.{extension}"))))
        })
    }
}
