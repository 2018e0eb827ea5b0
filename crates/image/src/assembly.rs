//! What ties saved code to the assemblies that it was compiled from.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use claret_metadata::Stamp;
use claret_types::Assembly;

use crate::{Reader, Writer};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AssemblyFile<'a> {
    /// The simple name.
    pub name: &'a str,
    pub path: &'a Path,
    pub stamp: Stamp,
    pub mvid: [u8; 16],
}

impl<'a> AssemblyFile<'a> {
    /// `None` unless it came from a file.
    pub fn of(assembly: Assembly) -> Option<AssemblyFile<'a>> {
        let (path, stamp) = assembly.path().zip(assembly.metadata().stamp())?;
        Some(AssemblyFile { name: &assembly.name().name, path, stamp, mvid: assembly.mvid() })
    }

    pub fn is_unchanged(&self) -> bool {
        Stamp::of(self.path) == Some(self.stamp)
    }

    pub(crate) fn to_bytes(self) -> Vec<u8> {
        let mut writer = Writer::default();
        writer.slice(self.name.as_bytes()).slice(self.path.as_os_str().as_bytes());
        self.stamp.0.into_iter().fold(&mut writer, Writer::signed).slice(&self.mvid);
        writer.bytes
    }

    pub(crate) fn parse(bytes: &'a [u8]) -> Option<AssemblyFile<'a>> {
        let mut reader = Reader::new(bytes);
        Some(AssemblyFile {
            name: str::from_utf8(reader.slice()?).ok()?,
            path: Path::new(OsStr::from_bytes(reader.slice()?)),
            stamp: Stamp([reader.signed()?, reader.signed()?, reader.signed()?, reader.signed()?]),
            mvid: reader.slice()?.try_into().ok()?,
        })
    }
}
