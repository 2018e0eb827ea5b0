//! The versions of frameworks, assemblies and files.

use std::fmt;

/// The major and minor versions of the class libraries that Claret can load.
pub const SUPPORTED: std::ops::RangeInclusive<[u32; 2]> = OLDEST..=[11, 0];
pub const OLDEST: [u32; 2] = [10, 0];

/// Up to four numbers, and perhaps a pre-release label. A release sorts after its pre-releases.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version {
    numbers: [u32; 4],
    is_release: bool,
    label: Vec<Identifier>,
}

/// A part of a label. They sort as in semantic versioning, so that `preview.10` follows `preview.9`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Identifier {
    Number(u64),
    Text(String),
}

impl Version {
    pub fn parse(text: &str) -> Option<Version> {
        let text = text.trim().split('+').next()?;
        let (digits, label) = text.split_once('-').unwrap_or((text, ""));
        let mut numbers = [0; 4];
        for (index, part) in digits.split('.').enumerate() {
            *numbers.get_mut(index)? = part.parse().ok()?;
        }
        let identifier =
            |part: &str| part.parse().map_or_else(|_| Identifier::Text(part.to_owned()), Identifier::Number);
        Some(Version {
            numbers,
            is_release: label.is_empty(),
            label: label.split_terminator('.').map(identifier).collect(),
        })
    }

    pub fn is_release(&self) -> bool {
        self.is_release
    }

    /// The major and minor numbers.
    pub fn series(&self) -> [u32; 2] {
        [self.numbers[0], self.numbers[1]]
    }
}

/// As a framework's is written, with three numbers.
impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [major, minor, patch, _] = self.numbers;
        write!(f, "{major}.{minor}.{patch}")?;
        for (index, identifier) in self.label.iter().enumerate() {
            let separator = if index == 0 { '-' } else { '.' };
            match identifier {
                Identifier::Number(number) => write!(f, "{separator}{number}")?,
                Identifier::Text(text) => write!(f, "{separator}{text}")?,
            }
        }
        Ok(())
    }
}
