//! The global assembly cache: `gac/v1/NAME/VERSION_CULTURE_TOKEN/NAME.dll`, all in lower case.
//!
//! An assembly is installed exactly when that file exists, so one rename installs it and one unlink removes it.

use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use claret_metadata::{AssemblyName, Version};

use crate::{Error, Problem, SignedFile, answers, identity};

/// Leaves room for the rest within the 255 bytes of a file's name.
const MAX_PART: usize = 200;

/// Whether a name or a culture, which anyone may have written, stays one entry of the folder that it is joined to.
pub(crate) fn is_plain(part: &str) -> bool {
    part.len() <= MAX_PART
        && !part.starts_with('.')
        && !part.contains(|c: char| c == '/' || c == '\\' || c.is_control())
}

fn plain(part: &str) -> Result<String, Problem> {
    Some(part.to_lowercase()).filter(|part| is_plain(part)).ok_or_else(|| Problem::UnsafeName(part.to_owned()))
}

/// A folder that does not exist is empty.
fn entries(folder: &Path) -> Result<Vec<PathBuf>, Error> {
    Error::about(folder, || match fs::read_dir(folder) {
        Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => Ok(Vec::new()),
        entries => entries?.map(|entry| Ok(entry?.path())).collect(),
    })
}

/// An installed assembly and its file, unless that is damaged.
type Entry = Result<(AssemblyName, PathBuf), Error>;

pub struct Gac {
    root: PathBuf,
}

impl Gac {
    pub fn within(data_folder: &Path) -> Gac {
        Gac { root: data_folder.join("gac/v1") }
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    fn folder_of(&self, simple_name: &str) -> Result<PathBuf, Problem> {
        let name = Some(plain(simple_name)?).filter(|name| !name.is_empty());
        Ok(self.root.join(name.ok_or(Problem::UnsafeName(String::new()))?))
    }

    /// Where the assembly with a full strong name is, or would be.
    pub fn path_of(&self, name: &AssemblyName) -> Result<PathBuf, Problem> {
        let (Version([major, minor, build, revision]), token) =
            name.version.zip(name.public_key_token()).ok_or(Problem::NoStrongName)?;
        let (culture, token) = (plain(name.culture())?, u64::from_be_bytes(token));
        let variant = format!("{major}.{minor}.{build}.{revision}_{culture}_{token:016x}");
        Ok(self.folder_of(&name.name)?.join(variant).join(plain(&name.name)? + ".dll"))
    }

    /// The installed files of one simple name.
    fn files_in(folder: &Path) -> Result<impl Iterator<Item = PathBuf> + use<>, Error> {
        let mut file = folder.file_name().unwrap_or_default().to_owned();
        file.push(".dll");
        Ok(entries(folder)?.into_iter().map(move |variant| variant.join(&file)).filter(|path| path.is_file()))
    }

    /// The lowest version that can stand in for a reference, from the same publisher.
    pub fn lowest_satisfying(&self, name: &AssemblyName) -> Option<PathBuf> {
        let version = |path: PathBuf| {
            let text = path.parent()?.file_name()?.to_str()?.split('_').next()?;
            let version = Version::parse(text).filter(|own| name.version.is_none_or(|wanted| own.satisfies(wanted)))?;
            let expected = self.path_of(&AssemblyName { version: Some(version), ..name.clone() }).ok()?;
            (expected == path).then_some((version, path))
        };
        Some(Gac::files_in(&self.folder_of(&name.name).ok()?).ok()?.filter_map(version).min()?.1)
    }

    /// Copies a file in, if its signature verifies. It replaces an assembly of the same identity.
    pub fn install(&self, source: &Path) -> Result<AssemblyName, Error> {
        let file = SignedFile::read(source)?;
        let target = Error::about(source, || file.verify().and_then(|()| self.path_of(file.name())))?;
        Error::about(&target, || {
            let folder = target.parent().expect("it is inside the cache");
            fs::create_dir_all(folder)?;
            let mut copy =
                tempfile::Builder::new().permissions(fs::Permissions::from_mode(0o644)).tempfile_in(folder)?;
            copy.write_all(file.bytes())?;
            copy.as_file().sync_all()?;
            copy.persist(&target).map_err(io::Error::from)?;
            Ok(fs::File::open(folder)?.sync_all()?)
        })?;
        Ok(file.name().clone())
    }

    /// What is installed under a name, whose parts may be left open.
    pub fn list(&self, pattern: Option<&AssemblyName>) -> Result<Vec<Entry>, Error> {
        let folders = match pattern {
            Some(name) => Vec::from_iter(self.folder_of(&name.name)),
            None => entries(&self.root)?,
        };
        let mut found = Vec::new();
        for folder in folders {
            found.extend(Gac::files_in(&folder)?.map(|path| Ok((identity(&path)?, path))));
        }
        let is_wanted = |name: &AssemblyName| pattern.is_none_or(|pattern| answers(name, pattern));
        found.retain(|entry| entry.as_ref().ok().is_none_or(|(name, _)| is_wanted(name)));
        found.sort_by_cached_key(|entry| {
            entry.as_ref().ok().map(|(name, path)| (name.name.to_lowercase(), name.version, path.clone()))
        });
        Ok(found)
    }

    /// Takes a path from [`Gac::list`]. Programs that have the file open keep running.
    pub fn remove(&self, path: &Path) -> Result<(), Error> {
        Error::about(path, || Ok(fs::remove_file(path)?))?;
        // These stay if they hold anything else.
        path.ancestors().skip(1).take(2).for_each(|folder| _ = fs::remove_dir(folder));
        Ok(())
    }
}
