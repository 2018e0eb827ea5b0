//! The versions of the class library. Each has a module that says how it differs from the common table.

use super::{CoreMethod, CoreType, net10, net11};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Version {
    Net10 = 10,
    Net11 = 11,
}

pub struct Library {
    pub version: Version,
    /// What only this version has, by namespace.
    pub own: &'static [&'static [&'static CoreType]],
    /// Members of the common table, with the names that they have here.
    pub renamed: &'static [(&'static CoreType, &'static str, &'static str)],
    /// More of [`super::REPLACED`].
    pub replaced: &'static [(&'static CoreType, &'static [&'static str])],
    /// More of [`super::REPLACED_OVERLOADS`].
    pub replaced_overloads: &'static [&'static CoreMethod],
}

pub static LIBRARIES: [&Library; 2] = [&net10::LIBRARY, &net11::LIBRARY];

impl Library {
    pub(super) fn name_of(&self, class: &CoreType, member: &'static str) -> &'static str {
        let renamed = self.renamed.iter().find(|entry| std::ptr::eq(entry.0, class) && entry.1 == member);
        renamed.map_or(member, |entry| entry.2)
    }
}
