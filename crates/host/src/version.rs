//! The versions of frameworks, assemblies and files.

/// The major and minor version of the only class library that Claret can load.
pub const SUPPORTED: [u32; 2] = [10, 0];

/// Up to four numbers, and perhaps a pre-release label. A release sorts after its pre-releases.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version {
    numbers: [u32; 4],
    is_release: bool,
    label: String,
}

impl Version {
    pub fn parse(text: &str) -> Option<Version> {
        let text = text.trim().split('+').next()?;
        let (digits, label) = text.split_once('-').unwrap_or((text, ""));
        let mut numbers = [0; 4];
        for (index, part) in digits.split('.').enumerate() {
            *numbers.get_mut(index)? = part.parse().ok()?;
        }
        Some(Version { numbers, is_release: label.is_empty(), label: label.to_owned() })
    }

    /// The major and minor numbers.
    pub fn series(&self) -> [u32; 2] {
        [self.numbers[0], self.numbers[1]]
    }
}
