//! What ties saved code to the assemblies that it was compiled from: what they hold, and not where they are.

use claret_metadata::Metadata;
use claret_types::{Assembly, AssemblyName, Context};
use xxhash_rust::xxh3::{Xxh3, xxh3_128};

use crate::{Reader, Writer};

/// How an image names an assembly. A rewriting tool may keep all of this, so code also has its [`Content`] checked.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct AssemblyId<'a> {
    /// The simple name.
    pub name: &'a str,
    pub mvid: [u8; 16],
    /// It is what the default context means by that name alone, so the linker may load it. Only the program can load
    /// any other.
    pub is_plain: bool,
}

/// Whether it has bytes that another process could have too.
pub fn is_nameable(assembly: Assembly) -> bool {
    assembly.metadata().image().is_some() && !assembly.is_own() && !assembly.is_editable()
}

impl<'a> AssemblyId<'a> {
    pub fn of(assembly: Assembly) -> Option<AssemblyId<'a>> {
        let (name, context) = (&assembly.name().name, assembly.context());
        let is_plain = context.is_default() && context.bound(&AssemblyName::simple(name)) == Some(assembly);
        is_nameable(assembly).then_some(AssemblyId { name, mvid: assembly.mvid(), is_plain })
    }

    /// What code in a context would mean by it, if that has been loaded. A plain one may turn out to be another build.
    pub fn loaded_for(self, scope: Context) -> Option<Assembly> {
        let name = AssemblyName::simple(self.name);
        if self.is_plain {
            return scope.loader().default_context().bound(&name);
        }
        let is_it = |assembly: &Assembly| assembly.mvid() == self.mvid && AssemblyId::of(*assembly) == Some(self);
        scope.bound(&name).filter(is_it).or_else(|| scope.bindings().into_iter().map(|(.., bound)| bound).find(is_it))
    }

    pub fn write(self, writer: &mut Writer) {
        writer.slice(self.name.as_bytes()).slice(&self.mvid).number(self.is_plain);
    }

    pub fn read(reader: &mut Reader<'a>) -> Option<AssemblyId<'a>> {
        let name = str::from_utf8(reader.slice()?).ok()?;
        Some(AssemblyId { name, mvid: reader.slice()?.try_into().ok()?, is_plain: reader.flag()? })
    }
}

/// Hashes of an assembly's file. The default is that of no file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Content {
    /// Of its size, its module identifier and its headers.
    pub outline: u64,
    /// Of all of it.
    pub digest: u128,
}

impl Content {
    pub const SIZE: usize = 24;

    pub fn of(bytes: &[u8]) -> Content {
        Content {
            outline: Content::outline_of(bytes, Metadata::peek_mvid(bytes).unwrap_or_default()),
            digest: xxh3_128(bytes),
        }
    }

    pub fn outline_of(bytes: &[u8], mvid: [u8; 16]) -> u64 {
        const HEADERS: usize = 1024;
        let mut hasher = Xxh3::with_seed(bytes.len() as u64);
        hasher.update(&mvid);
        hasher.update(&bytes[..bytes.len().min(HEADERS)]);
        hasher.digest()
    }

    pub fn to_bytes(self) -> [u8; Content::SIZE] {
        let mut bytes = [0; Content::SIZE];
        bytes[..8].copy_from_slice(&self.outline.to_le_bytes());
        bytes[8..].copy_from_slice(&self.digest.to_le_bytes());
        bytes
    }

    pub fn parse(bytes: &[u8]) -> Option<Content> {
        let (outline, rest) = bytes.split_first_chunk()?;
        Some(Content { outline: u64::from_le_bytes(*outline), digest: u128::from_le_bytes(*rest.first_chunk()?) })
    }
}
