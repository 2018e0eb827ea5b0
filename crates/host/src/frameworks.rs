//! Choosing the version of each framework that a program runs on.
//!
//! The rules are the stock host's, among the versions of the series that Claret can load. A reference to an older
//! series may roll forward to those, whatever its policy says.

use std::path::{Path, PathBuf};

use crate::installation::{BASE_FRAMEWORK, framework_versions};
use crate::runtime_config::RuntimeConfig;
use crate::version::{OLDEST, SUPPORTED, Version};
use crate::{HostError, HostOptions};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RollForward {
    Disable,
    LatestPatch,
    Minor,
    LatestMinor,
    Major,
    LatestMajor,
}

impl RollForward {
    pub const NAMES: &str = "Disable, LatestPatch, Minor, LatestMinor, Major or LatestMajor";

    pub fn parse(text: &str) -> Option<RollForward> {
        use RollForward::*;
        let all = [Disable, LatestPatch, Minor, LatestMinor, Major, LatestMajor];
        all.into_iter().find(|policy| format!("{policy:?}").eq_ignore_ascii_case(text))
    }
}

/// What a program or a framework asks of another framework.
#[derive(Clone, PartialEq)]
pub struct Reference {
    pub name: String,
    least: Version,
    is_pinned: bool,
    may_change_major: bool,
    takes_highest: bool,
    applies_patches: bool,
    prefers_release: bool,
}

impl Reference {
    pub fn any(name: &str) -> Reference {
        Reference {
            name: name.to_owned(),
            least: Version::default(),
            is_pinned: false,
            may_change_major: true,
            takes_highest: false,
            applies_patches: true,
            prefers_release: true,
        }
    }

    pub fn new(name: &str, least: Version, policy: RollForward, applies_patches: bool, options: &HostOptions) -> Self {
        let prefers_release = least.is_release() && !options.rolls_to_previews;
        if least.series() < OLDEST {
            return Reference {
                prefers_release,
                takes_highest: policy == RollForward::LatestMajor,
                ..Reference::any(name)
            };
        }
        let has_nowhere_to_roll = policy == RollForward::LatestPatch && !applies_patches && least.is_release();
        Reference {
            name: name.to_owned(),
            least,
            is_pinned: policy == RollForward::Disable || has_nowhere_to_roll,
            may_change_major: matches!(policy, RollForward::Major | RollForward::LatestMajor),
            takes_highest: matches!(policy, RollForward::LatestMinor | RollForward::LatestMajor),
            applies_patches,
            prefers_release,
        }
    }

    fn allows(&self, version: &Version) -> bool {
        SUPPORTED.contains(&version.series()) && self.reaches(version)
    }

    fn reaches(&self, version: &Version) -> bool {
        let is_near = self.may_change_major || version.series() == self.least.series();
        if self.is_pinned { *version == self.least } else { *version >= self.least && is_near }
    }

    fn describe(&self) -> String {
        let [major, minor] = self.least.series();
        match &self.least {
            least if least.series() < OLDEST => "10.0 or 11.0".to_owned(),
            least if self.is_pinned => least.to_string(),
            least if self.may_change_major => format!("{least} or later"),
            least => format!("{least} or a later {major}.{minor}"),
        }
    }

    /// One that asks for what both do.
    fn and(&self, other: &Reference) -> Result<Reference, HostError> {
        let (lower, higher) = if self.least <= other.least { (self, other) } else { (other, self) };
        if !lower.reaches(&higher.least) {
            return Err(HostError::Conflict { name: self.name.clone(), wanted: [lower.describe(), higher.describe()] });
        }
        Ok(Reference {
            name: self.name.clone(),
            least: higher.least.clone(),
            is_pinned: self.is_pinned || other.is_pinned,
            may_change_major: self.may_change_major && other.may_change_major,
            takes_highest: self.takes_highest || other.takes_highest,
            applies_patches: self.applies_patches && other.applies_patches,
            prefers_release: self.prefers_release || other.prefers_release,
        })
    }

    pub fn find(&self, root: &Path) -> Result<Framework, HostError> {
        let installed = framework_versions(root, &self.name);
        let mut allowed = Vec::from_iter(installed.iter().filter(|(version, _)| self.allows(version)));
        if self.prefers_release && allowed.iter().any(|(version, _)| version.is_release()) {
            allowed.retain(|(version, _)| version.is_release());
        }
        if let Some(nearest) = allowed.first().map(|(version, _)| version.series()).filter(|_| !self.takes_highest) {
            allowed.retain(|(version, _)| version.series() == nearest);
        }
        // Patches are applied to a release. A preview is taken as near to what was asked for as can be.
        let is_patched = self.applies_patches && allowed.first().is_some_and(|(version, _)| version.is_release());
        match if self.takes_highest || is_patched { allowed.last() } else { allowed.first() } {
            Some((version, folder)) => {
                Ok(Framework { name: self.name.clone(), version: version.clone(), folder: folder.clone() })
            }
            None => Err(HostError::MissingFramework {
                root: root.to_owned(),
                name: self.name.clone(),
                wanted: self.describe(),
                found: installed.iter().map(|(version, _)| version.to_string()).collect(),
            }),
        }
    }
}

pub struct Framework {
    pub name: String,
    pub version: Version,
    pub folder: PathBuf,
}

impl Framework {
    pub fn deps_file(&self) -> PathBuf {
        self.folder.join(format!("{}.deps.json", self.name))
    }
}

/// Returns the position of the reference that this one has made stricter, if there is one.
fn add(references: &mut Vec<Reference>, new: &Reference) -> Result<Option<usize>, HostError> {
    let Some(position) = references.iter().position(|known| known.name == new.name) else {
        references.push(new.clone());
        return Ok(None);
    };
    let both = references[position].and(new)?;
    if both == references[position] {
        return Ok(None);
    }
    references[position] = both;
    Ok(Some(position))
}

/// Finds the frameworks that `config` names and those that they name, the base framework last.
/// Their properties are added to the program's, which take precedence.
pub fn resolve(config: &mut RuntimeConfig, root: &Path, options: &HostOptions) -> Result<Vec<Framework>, HostError> {
    let mut references = Vec::new();
    // A self-contained program falls back on its own copy of any other framework than the base one.
    let mut included = Vec::from_iter(config.included.iter().map(|(name, _)| Reference::any(name)));
    included.retain(|reference| reference.find(root).is_ok());
    for reference in config.frameworks.iter().chain(&included) {
        add(&mut references, reference)?;
    }
    if references.iter().all(|known| known.name != BASE_FRAMEWORK) {
        let prefers_release = references.iter().all(|known| known.prefers_release) && !options.rolls_to_previews;
        references.push(Reference { prefers_release, ..Reference::any(BASE_FRAMEWORK) });
    }
    let mut found: Vec<(Framework, RuntimeConfig)> = Vec::new();
    // A reference only ever gets stricter, so this ends.
    while let Some(reference) = references.get(found.len()) {
        let (framework, mut own) = (reference.find(root)?, RuntimeConfig::default());
        own.read(&framework.folder.join(format!("{}.runtimeconfig.json", framework.name)), options)?;
        let needed = own.frameworks.clone();
        found.push((framework, own));
        for reference in &needed {
            if let Some(position) = add(&mut references, reference)? {
                found.truncate(position);
            }
        }
    }
    found.sort_by_key(|(framework, _)| framework.name == BASE_FRAMEWORK);
    let mut frameworks = Vec::new();
    for (framework, own) in found {
        for (name, value) in own.properties {
            config.properties.entry(name).or_insert(value);
        }
        frameworks.push(framework);
    }
    Ok(frameworks)
}
