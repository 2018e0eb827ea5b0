//! The parts of an SDK that compile C#.

use std::path::{Path, PathBuf};

use crate::HostError;
use crate::app::assemblies_in;
use crate::installation::{Search, newest};

const COMPILER: &str = "Roslyn/bincore/csc.dll";

pub struct Sdk {
    root: PathBuf,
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
        newest(&root.join(folder), essential).map_err(|_| HostError::NoSdk { folder: root.join(folder) })
    }

    pub fn pack(&self, framework: &str) -> Result<Pack, HostError> {
        const REFERENCES: &str = "ref/net10.0";
        let pack = Sdk::part(&self.root, &format!("packs/{framework}.Ref"), REFERENCES)?;
        let mut references = assemblies_in(&pack.join(REFERENCES))?;
        references.sort();
        Ok(Pack { references, analyzers: pack.join("analyzers/dotnet/cs") })
    }
}
