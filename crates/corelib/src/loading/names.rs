//! Assembly names as CoreLib passes them.

use claret_metadata::{AssemblyFlags, AssemblyName, Version};
use claret_vm::Storable;

use crate::prelude::*;

/// A `NativeAssemblyNameParts`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct NameParts {
    name: Terminated<u16>,
    version: [u16; 4],
    culture: Terminated<u16>,
    key: Ptr<u8>,
    key_length: u32,
    flags: u32,
}

// SAFETY: it is integers and pointers, laid out as CoreLib's struct is.
unsafe impl Storable for NameParts {}

impl NameParts {
    /// As on .NET, a request that names no culture or key is one for none.
    pub fn to_name(self) -> AssemblyName {
        AssemblyName {
            name: self.name.text().unwrap_or_default(),
            version: (self.version[0] != Version::UNSPECIFIED).then_some(Version(self.version)),
            culture: Some(self.culture.text().unwrap_or_default()),
            // SAFETY: CoreLib gives the key with its length.
            public_key_or_token: Some(unsafe { self.key.buffer(self.key_length as usize) }.to_vec()),
            flags: AssemblyFlags::from_bits_retain(self.flags),
        }
    }
}

/// A new `System.Reflection.AssemblyName`.
pub fn name_object(cx: &Thread, name: &AssemblyName) -> Throws<Obj> {
    cx.construct(known::AssemblyName::new_String.get(), &[cx.new_string(&name.to_string())?.into()])
}
