//! Gathering the files of a program and of its frameworks.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::fs;
use std::path::{Path, PathBuf};

use crate::HostError;
use crate::deps::{self, Asset, AssetKind};
use crate::frameworks::Framework;
use crate::installation::versions_in;
use crate::version::Version;

pub fn key(simple_name: &str) -> String {
    simple_name.to_lowercase()
}

pub fn key_of(file: &Path) -> String {
    key(&file.file_stem().unwrap_or_default().to_string_lossy())
}

pub fn push_new(list: &mut Vec<PathBuf>, folder: &Path) {
    if !list.iter().any(|known| known == folder) {
        list.push(folder.to_owned());
    }
}

/// The `.dll` files of a folder, then its `.exe` files.
pub fn assemblies_in(folder: &Path) -> Result<Vec<PathBuf>, HostError> {
    let (mut libraries, mut executables) = (Vec::new(), Vec::new());
    for entry in fs::read_dir(folder).map_err(|error| HostError::unreadable(folder, error))?.flatten() {
        let path = entry.path();
        match path.extension() {
            _ if entry.file_type().is_ok_and(|kind| kind.is_dir()) => {}
            Some(extension) if extension.eq_ignore_ascii_case("dll") => libraries.push(path),
            Some(extension) if extension.eq_ignore_ascii_case("exe") => executables.push(path),
            _ => {}
        }
    }
    libraries.append(&mut executables);
    Ok(libraries)
}

/// The files gathered so far.
#[derive(Default)]
pub struct Files {
    pub assemblies: BTreeMap<String, (PathBuf, [Version; 2])>,
    pub native_dirs: Vec<PathBuf>,
    pub resource_dirs: Vec<PathBuf>,
}

/// Where the files that a `deps.json` lists are looked for.
pub struct Probe<'a> {
    pub folder: &'a Path,
    pub second_folder: Option<&'a Path>,
    pub packages: &'a [PathBuf],
    pub identifiers: &'a [String],
}

impl Probe<'_> {
    fn locate(&self, asset: &Asset) -> Option<PathBuf> {
        let local = [self.folder].into_iter().chain(self.second_folder).map(|folder| folder.join(&asset.local));
        local.chain(self.packages.iter().map(|packages| packages.join(&asset.packaged))).find(|path| path.is_file())
    }
}

impl Files {
    pub fn of_program(deps_file: &Path, probe: &Probe) -> Result<Files, HostError> {
        let mut files = Files::default();
        if !files.add_listed(deps_file, probe)? {
            files.add_unlisted(assemblies_in(probe.folder)?);
            files.native_dirs.push(probe.folder.to_owned());
            files.resource_dirs.push(probe.folder.to_owned());
        }
        Ok(files)
    }

    /// Those whose names are taken are left out.
    pub fn add_unlisted(&mut self, assemblies: impl IntoIterator<Item = PathBuf>) {
        for path in assemblies {
            self.assemblies.entry(key_of(&path)).or_insert((path, Default::default()));
        }
    }

    /// Adds the folders that the property `APP_PATHS` lists, which are searched last.
    pub fn add_app_paths(&mut self, list: &str) {
        for folder in list.split(':').filter(|folder| !folder.is_empty()).map(Path::new) {
            // One that does not exist is passed over.
            self.add_unlisted(assemblies_in(folder).unwrap_or_default());
            push_new(&mut self.resource_dirs, folder);
        }
    }

    /// Returns whether there is such a file.
    pub fn add_listed(&mut self, deps_file: &Path, probe: &Probe) -> Result<bool, HostError> {
        let Some(assets) = deps::read(deps_file, probe.identifiers)? else { return Ok(false) };
        for asset in assets {
            // A file that is listed but absent matters only if the program asks for it.
            let Some(path) = probe.locate(&asset) else { continue };
            let ancestor = |levels| path.ancestors().nth(levels).unwrap_or(probe.folder);
            match asset.kind {
                AssetKind::Native => push_new(&mut self.native_dirs, ancestor(1)),
                AssetKind::Resources => push_new(&mut self.resource_dirs, ancestor(2)),
                AssetKind::Assembly => {
                    let name = key_of(&path);
                    if self.assemblies.get(&name).is_none_or(|(_, known)| *known < asset.versions) {
                        self.assemblies.insert(name, (path, asset.versions));
                    }
                }
            }
        }
        Ok(true)
    }

    /// Adds a framework's assemblies, except those of which a higher version is already known.
    pub fn add_framework(&mut self, framework: &Framework) -> Result<(), HostError> {
        let mut contested = Vec::new();
        for path in assemblies_in(&framework.folder)? {
            match self.assemblies.entry(key_of(&path)) {
                Entry::Occupied(known) if known.get().1 != <[Version; 2]>::default() => contested.push(path),
                entry => _ = entry.insert_entry((path, Default::default())),
            }
        }
        // The framework's list of versions is long, so it is read only to settle a contest.
        if !contested.is_empty() {
            let assets = deps::read(&framework.deps_file(), &crate::rid::portable(None))?.unwrap_or_default();
            let assets = assets.into_iter().filter(|asset| asset.kind == AssetKind::Assembly);
            let mut listed: BTreeMap<_, _> = assets.map(|asset| (key_of(&asset.local), asset.versions)).collect();
            for path in contested {
                let name = key_of(&path);
                if let Some(versions) = listed.remove(&name).filter(|versions| *versions >= self.assemblies[&name].1) {
                    self.assemblies.insert(name, (path, versions));
                }
            }
        }
        push_new(&mut self.native_dirs, &framework.folder);
        Ok(())
    }
}

/// The `deps.json` files that a list of additional ones stands for. A folder has them in `shared/NAME/VERSION`, and for
/// each framework the latest version counts that is not later than the one in use.
pub fn additional_deps(list: &[PathBuf], frameworks: &[Framework]) -> Vec<PathBuf> {
    let is_deps = |path: &PathBuf| path.to_string_lossy().ends_with(".deps.json");
    let mut found = Vec::new();
    for given in list {
        if is_deps(given) {
            found.extend(given.is_file().then(|| given.clone()));
            continue;
        }
        for Framework { name, version, .. } in frameworks {
            let versions = versions_in(&given.join("shared").join(name), ".");
            let fits = |other: &Version| other.series() == version.series() && other <= version;
            if let Some((_, folder)) = versions.iter().rfind(|(other, _)| fits(other)) {
                found.extend(fs::read_dir(folder).into_iter().flatten().flatten().map(|it| it.path()).filter(is_deps));
            }
        }
    }
    found
}
