//! `NAME.deps.json`: the files that a program or a framework brings.

use std::path::{Path, PathBuf};

use crate::HostError;
use crate::json::{Document, Node};
use crate::version::Version;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum AssetKind {
    Assembly,
    Native,
    /// A satellite assembly, in a folder named for its culture.
    Resources,
}

const SECTIONS: [(&str, AssetKind); 3] =
    [("runtime", AssetKind::Assembly), ("native", AssetKind::Native), ("resources", AssetKind::Resources)];

pub struct Asset {
    pub kind: AssetKind,
    /// Where it is, relative to the program's folder.
    pub local: PathBuf,
    /// Where it is, relative to a folder of packages.
    pub packaged: PathBuf,
    /// Of the assembly, then of the file.
    pub versions: [Version; 2],
}

fn version(entry: Node, name: &str) -> Result<Version, HostError> {
    Ok(entry.get(name)?.text()?.and_then(Version::parse).unwrap_or_default())
}

/// The entries of `runtimeTargets` in one section for the best identifier that has any.
fn specific_entries<'a>(library: Node<'a>, section: &str, identifiers: &[String]) -> Result<Vec<Node<'a>>, HostError> {
    let mut ranked = Vec::new();
    for entry in library.get("runtimeTargets")?.members()? {
        let identifier = entry.get("rid")?.text()?;
        if entry.get("assetType")?.text()?.is_some_and(|kind| kind.eq_ignore_ascii_case(section))
            && let Some(rank) = identifiers.iter().position(|known| Some(known.as_str()) == identifier)
        {
            ranked.push((rank, entry));
        }
    }
    let best = ranked.iter().map(|&(rank, _)| rank).min();
    Ok(ranked.into_iter().filter(|&(rank, _)| Some(rank) == best).map(|(_, entry)| entry).collect())
}

/// `None` if there is no such file.
pub fn read(path: &Path, identifiers: &[String]) -> Result<Option<Vec<Asset>>, HostError> {
    let Some(document) = Document::read(path)? else { return Ok(None) };
    let root = document.root();
    let target = root.get("runtimeTarget")?;
    let name = if target.value.is_string() { target } else { target.get("name")? }.text()?;
    let targets = root.get("targets")?.members()?;
    let Some(target) = targets.iter().find(|target| name.is_none_or(|name| name == target.name)) else {
        return Err(HostError::malformed(path, "\"targets\" lacks the target that \"runtimeTarget\" names"));
    };

    let mut assets = Vec::new();
    for library in target.members()? {
        let package = Path::new(root.get("libraries")?.get(library.name)?.get("path")?.text()?.unwrap_or(library.name));
        for (section, kind) in SECTIONS {
            let specific = specific_entries(library, section, identifiers)?;
            // Publishing keeps the folders of platform-specific files and of cultures, and flattens the rest.
            let (entries, kept) = match kind {
                _ if !specific.is_empty() => (specific, usize::MAX),
                AssetKind::Resources => (library.get(section)?.members()?, 2),
                AssetKind::Assembly | AssetKind::Native => (library.get(section)?.members()?, 1),
            };
            // `_._` stands for no file.
            for entry in entries.into_iter().filter(|entry| !entry.name.ends_with("_._")) {
                let parts: Vec<&str> = entry.name.split(['/', '\\']).collect();
                let local = match entry.get("localPath")?.text()? {
                    Some(local) => local.split(['/', '\\']).collect(),
                    None => parts[parts.len().saturating_sub(kept)..].iter().collect(),
                };
                let versions = [version(entry, "assemblyVersion")?, version(entry, "fileVersion")?];
                assets.push(Asset { kind, local, packaged: package.join(parts.join("/")), versions });
            }
        }
    }
    Ok(Some(assets))
}
