//! An assembly's strong name signature (II.6.2.1.3).

use std::fs;
use std::path::Path;

use claret_metadata::{AssemblyName, CliFlags, Metadata, SignedLayout};

use crate::{Error, KeyPair, Problem, PublicKey};

/// An assembly that has a public key. It is a copy in memory, so what was verified is what gets stored.
pub struct SignedFile {
    name: AssemblyName,
    bytes: &'static [u8],
    layout: SignedLayout,
}

impl SignedFile {
    pub fn read(path: &Path) -> Result<SignedFile, Error> {
        Error::about(path, || {
            // Opening it first refuses devices and pipes, which may never end.
            open(path)?;
            SignedFile::parse(fs::read(path)?.leak())
        })
    }

    pub fn parse(bytes: &'static [u8]) -> Result<SignedFile, Problem> {
        let metadata = Metadata::from_image(bytes)?;
        let name = metadata.assembly_name()?.ok_or(Problem::NoManifest)?;
        name.public_key_token().ok_or(Problem::NoStrongName)?;
        let layout = metadata.image().expect("it was read from one").signed_layout()?;
        Ok(SignedFile { name, bytes, layout })
    }

    pub fn name(&self) -> &AssemblyName {
        &self.name
    }

    pub fn bytes(&self) -> &[u8] {
        self.bytes
    }

    fn key(&self) -> Result<PublicKey, Problem> {
        PublicKey::parse(self.name.public_key_or_token.as_deref().unwrap_or_default())
    }

    /// What the signature covers: the headers and sections, apart from what is written after signing.
    fn covered<'a>(&self, file: &'a [u8]) -> Vec<&'a [u8]> {
        let SignedLayout { checksum, certificates, headers_end, signature, .. } = &self.layout;
        let mut parts = vec![&file[..*checksum], &[0; 4], &file[checksum + 4..*certificates], &[0; 8]];
        parts.push(&file[certificates + 8..*headers_end]);
        for section in &self.layout.sections {
            let inside = |offset: usize| offset.clamp(section.start, section.end);
            parts.extend([&file[section.start..inside(signature.start)], &file[inside(signature.end)..section.end]]);
        }
        parts
    }

    pub fn verify(&self) -> Result<(), Problem> {
        let (key, signature) = (self.key()?, &self.bytes[self.layout.signature.clone()]);
        if signature.iter().all(|&byte| byte == 0) {
            return Err(Problem::DelaySigned);
        }
        key.verify(&self.covered(self.bytes), signature)
    }

    /// The file with a new signature.
    pub fn signed(&self, pair: &KeyPair) -> Result<Vec<u8>, Problem> {
        let mut file = self.bytes.to_vec();
        file[self.layout.cli_flags] |= CliFlags::STRONG_NAME_SIGNED.bits() as u8;
        let signature = pair.sign(&self.key()?, &self.covered(&file))?;
        let room = &mut file[self.layout.signature.clone()];
        if room.len() != signature.len() {
            return Err(Problem::WrongKey);
        }
        room.copy_from_slice(&signature);
        let field = self.layout.checksum..self.layout.checksum + 4;
        file[field.clone()].fill(0);
        let checksum = pe_checksum(&file);
        file[field].copy_from_slice(&checksum.to_le_bytes());
        Ok(file)
    }
}

/// The sum of the 16-bit words with their carries folded in, plus the length.
fn pe_checksum(file: &[u8]) -> u32 {
    let words = file.chunks(2).map(|pair| u32::from(pair[0]) | u32::from(*pair.get(1).unwrap_or(&0)) << 8);
    words.fold(0, |sum, word| ((sum + word) & 0xFFFF) + ((sum + word) >> 16)).wrapping_add(file.len() as u32)
}

fn open(path: &Path) -> Result<Metadata, Problem> {
    Metadata::open(path).map_err(|error| match error {
        claret_metadata::OpenError::Io(cause) => cause.into(),
        claret_metadata::OpenError::Format(cause) => cause.into(),
    })
}

/// The name in a file's manifest.
pub fn identity(path: &Path) -> Result<AssemblyName, Error> {
    Error::about(path, || open(path)?.assembly_name()?.ok_or(Problem::NoManifest))
}
