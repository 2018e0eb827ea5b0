//! Saved code: the format of images, and the folders that hold them.
//!
//! An image is a table of *entries*, which name assemblies, types, members and symbols without any address, and a set
//! of *records*, each of which says one thing about one method. Entries and records have a uniform outer shape, so
//! images are merged without loading anything that they name. Damage is an error or a missing record, never a panic.
#![forbid(unsafe_code)]

mod assembly;
mod builder;
mod decode;
mod encode;
mod entry;
mod format;
mod machine;
mod read;
mod record;
pub mod store;
#[cfg(test)]
mod tests;
mod wire;

pub use assembly::{AssemblyId, Content, is_nameable};
pub use builder::Builder;
pub use decode::{Decoder, FindAssembly};
pub use encode::{Encoder, Stubs};
pub use entry::{Entry, Kind, Ref, Refs, Table};
pub use format::{Build, Data, PAGE, Word};
pub use machine::{Binding, Linker, PREAMBLE_SIZE, can_relocate};
pub use read::{Image, ImageError, Stored};
pub use record::{Access, Key, Mapped, MethodKey, Record, Use, Variant};
pub use wire::{Reader, Writer};
