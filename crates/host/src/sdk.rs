//! The parts of an SDK that compile C#.

use std::path::{Path, PathBuf};

use crate::HostError;
use crate::files::assemblies_in;
use crate::installation::{Search, versions_in};
use crate::version::OLDEST;

const COMPILER: &str = "Roslyn/bincore/csc.dll";

pub struct Sdk {
    pub root: PathBuf,
    /// `csc.dll`.
    pub compiler: PathBuf,
}

/// What a program is compiled against, for one framework.
pub struct Pack {
    pub references: Vec<PathBuf>,
    /// The folder of its source generators.
    pub analyzers: PathBuf,
}

impl Sdk {
    pub fn find() -> Result<Sdk, HostError> {
        let root = Search::from_environment().find_root()?;
        let compiler = Sdk::part(&root, "sdk", COMPILER)?.join(COMPILER);
        Ok(Sdk { root, compiler })
    }

    fn part(root: &Path, folder: &str, essential: &str) -> Result<PathBuf, HostError> {
        let folder = root.join(folder);
        let newest = versions_in(&folder, essential).into_iter().rfind(|(version, _)| version.series() == OLDEST);
        newest.map(|(_, path)| path).ok_or(HostError::NoSdk { folder })
    }

    pub fn pack(&self, framework: &str) -> Result<Pack, HostError> {
        const REFERENCES: &str = "ref/net10.0";
        let pack = Sdk::part(&self.root, &format!("packs/{framework}.Ref"), REFERENCES)?;
        let mut references = assemblies_in(&pack.join(REFERENCES))?;
        references.sort();
        Ok(Pack { references, analyzers: pack.join("analyzers/dotnet/cs") })
    }
}
