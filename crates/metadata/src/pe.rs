//! The PE container (II.25). Native code in a ReadyToRun image is ignored.

use std::ops::Range;

use crate::{CliFlags, MetadataError, Reader, Result, Token};

const CERTIFICATE_DIRECTORY: usize = 4;
const DEBUG_DIRECTORY: u32 = 6;
const CLI_DIRECTORY: u32 = 14;

#[derive(Clone, Copy, Debug, Default)]
struct Directory {
    rva: u32,
    size: u32,
}

impl Directory {
    fn read(reader: &mut Reader<'_>) -> Result<Directory> {
        Ok(Directory { rva: reader.u32()?, size: reader.u32()? })
    }
}

struct Section {
    rva: u32,
    virtual_size: u32,
    data: &'static [u8],
}

impl Section {
    fn read(file: &'static [u8], headers: &mut Reader<'_>) -> Result<Section> {
        let mut header = Reader::at(headers.bytes(40)?, 8, "a section header")?;
        let (virtual_size, rva, size, offset) = (header.u32()?, header.u32()?, header.u32()?, header.u32()?);
        let data = Reader::at(file, offset as usize, "the file")?.bytes(size as usize)?;
        Ok(Section { rva, virtual_size, data })
    }
}

/// Where an image's portable PDB is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PdbLocation {
    /// The path the compiler wrote it to, and the identifier that the right file has.
    File { path: &'static str, id: [u8; 20] },
    /// In the image, compressed with Deflate.
    Embedded { size: u32, deflated: &'static [u8] },
}

/// The offsets in the file of what a strong name signature covers and leaves out.
pub struct SignedLayout {
    pub checksum: usize,
    /// The entry in the table of directories.
    pub certificates: usize,
    /// The end of the section headers, before their padding.
    pub headers_end: usize,
    pub sections: Vec<Range<usize>>,
    pub cli_flags: usize,
    pub signature: Range<usize>,
}

/// A PE file with a CLI header.
pub struct Image {
    bytes: &'static [u8],
    sections: Vec<Section>,
    /// The offset and size of the optional header.
    optional_header: (usize, usize),
    cli: Directory,
    debug: Directory,
    metadata: Directory,
    resources: Directory,
    ready_to_run: Directory,
    entry_point: Token,
    pub machine: u16,
    pub is_pe32_plus: bool,
    pub flags: CliFlags,
}

impl Image {
    pub(crate) fn parse(bytes: &'static [u8]) -> Result<Image> {
        if !bytes.starts_with(b"MZ") {
            return Err(MetadataError::NotPe);
        }
        let start = Reader::at(bytes, 0x3C, "the file")?.u32()?;
        let mut header = Reader::at(bytes, start as usize, "the file")?;
        if header.array()? != *b"PE\0\0" {
            return Err(MetadataError::NotPe);
        }
        let (machine, section_count) = (header.u16()?, header.u16()?);
        let optional_size = header.after(12)?.u16()?;
        header = header.after(16)?;
        let mut optional = Reader::new(header.bytes(optional_size.into())?, "the PE optional header");
        let is_pe32_plus = match optional.u16()? {
            0x10B => false,
            0x20B => true,
            _ => return Err(optional.malformed()),
        };
        let mut directories = optional.after(if is_pe32_plus { 106 } else { 90 })?;
        if directories.u32()? <= CLI_DIRECTORY {
            return Err(MetadataError::NotManaged);
        }
        let directory = |index: u32| Directory::read(&mut directories.after(index as usize * 8)?);
        let cli = directory(CLI_DIRECTORY)?;
        if cli.rva == 0 {
            return Err(MetadataError::NotManaged);
        }
        let mut image = Image {
            bytes,
            sections: (0..section_count).map(|_| Section::read(bytes, &mut header)).collect::<Result<_>>()?,
            optional_header: (start as usize + 24, optional_size.into()),
            cli,
            debug: directory(DEBUG_DIRECTORY)?,
            metadata: Directory::default(),
            resources: Directory::default(),
            entry_point: Token(0),
            machine,
            is_pe32_plus,
            ready_to_run: Directory::default(),
            flags: CliFlags::empty(),
        };
        let mut cli = Reader::at(image.at(cli.rva)?, 8, "the CLI header")?;
        image.metadata = Directory::read(&mut cli)?;
        image.flags = CliFlags::from_bits_retain(cli.u32()?);
        image.entry_point = Token(cli.u32()?);
        image.resources = Directory::read(&mut cli)?;
        image.ready_to_run = Directory::read(&mut cli.after(32)?)?;
        Ok(image)
    }

    pub fn is_ready_to_run(&self) -> bool {
        self.ready_to_run.rva != 0
    }

    /// Whether its ReadyToRun header says that the compiler validated every type, so that a runtime need not.
    pub fn has_validated_types(&self) -> bool {
        const SKIP_TYPE_VALIDATION: u32 = 2;
        let flags = || Reader::at(self.at(self.ready_to_run.rva)?, 8, "the ReadyToRun header")?.u32();
        self.is_ready_to_run() && flags().is_ok_and(|flags| flags & SKIP_TYPE_VALIDATION != 0)
    }

    /// The whole file.
    pub fn bytes(&self) -> &'static [u8] {
        self.bytes
    }

    fn section(&self, rva: u32) -> Result<(&Section, usize)> {
        let holder = self.sections.iter().find_map(|section| {
            let offset = rva.checked_sub(section.rva)? as usize;
            (offset < section.data.len().max(section.virtual_size as usize)).then_some((section, offset))
        });
        holder.ok_or(MetadataError::BadRva(rva))
    }

    /// The stored bytes of the section that holds `rva`, its size in memory, and the offset of `rva` in it.
    pub fn section_around(&self, rva: u32) -> Result<(&'static [u8], usize, usize)> {
        let (section, offset) = self.section(rva)?;
        Ok((section.data, section.data.len().max(section.virtual_size as usize), offset))
    }

    /// The file's bytes from `rva` to the end of its section.
    pub fn at(&self, rva: u32) -> Result<&'static [u8]> {
        let (section, offset) = self.section(rva)?;
        Ok(section.data.get(offset..).unwrap_or_default())
    }

    /// `size` bytes at `rva`. The tail of a section that the file leaves out reads as zeros.
    pub fn data(&self, rva: u32, size: u32) -> Result<&'static [u8]> {
        let (section, offset) = self.section(rva)?;
        let stored = self.at(rva)?;
        if let Some(data) = stored.get(..size as usize) {
            return Ok(data);
        }
        if offset + size as usize > section.virtual_size as usize {
            return Err(MetadataError::Truncated("a field's initial data"));
        }
        let padded = vec![0; size as usize].leak();
        padded[..stored.len()].copy_from_slice(stored);
        Ok(padded)
    }

    fn directory(&self, directory: Directory, what: &'static str) -> Result<&'static [u8]> {
        Reader::new(self.at(directory.rva)?, what).bytes(directory.size as usize)
    }

    /// The metadata root and its streams.
    pub fn metadata_bytes(&self) -> Result<&'static [u8]> {
        self.directory(self.metadata, "the metadata")
    }

    /// The managed entry point, if there is one.
    pub fn entry_point(&self) -> Option<Token> {
        self.entry_point.present().filter(|_| !self.flags.contains(CliFlags::NATIVE_ENTRY_POINT))
    }

    /// The embedded resource at a `ManifestResource` row's offset.
    pub fn resource(&self, offset: u32) -> Result<&'static [u8]> {
        let what = "a manifest resource";
        let mut reader = Reader::at(self.directory(self.resources, what)?, offset as usize, what)?;
        let length = reader.u32()?;
        reader.bytes(length as usize)
    }

    pub fn signed_layout(&self) -> Result<SignedLayout> {
        let range = |part: &[u8]| self.range_of(part);
        let header = Reader::new(self.at(self.cli.rva)?, "the CLI header").bytes(40)?;
        let signature = match Directory::read(&mut Reader::at(header, 32, "the CLI header")?)? {
            Directory { rva: 0, .. } | Directory { size: 0, .. } => 0..0,
            directory => range(self.directory(directory, "the strong name signature")?),
        };
        let sections = Vec::from_iter(self.sections.iter().map(|section| range(section.data)));
        if sections.iter().map(Range::len).sum::<usize>() > self.bytes.len() {
            return Err(MetadataError::Malformed("the table of sections"));
        }
        let (optional, optional_size) = self.optional_header;
        Ok(SignedLayout {
            checksum: optional + 64,
            certificates: optional + if self.is_pe32_plus { 112 } else { 96 } + 8 * CERTIFICATE_DIRECTORY,
            headers_end: optional + optional_size + 40 * sections.len(),
            sections,
            cli_flags: range(header).start + 16,
            signature,
        })
    }

    /// Where a part of the file is in it.
    pub(crate) fn range_of(&self, part: &[u8]) -> Range<usize> {
        let start = part.as_ptr().addr().saturating_sub(self.bytes.as_ptr().addr());
        start..start + part.len()
    }

    /// The headers and directories that are read here, and by the library for a stack trace.
    pub(crate) fn directories_in_use(&self) -> Result<Vec<Range<usize>>> {
        let mut ranges = Vec::new();
        ranges.push(0..self.optional_header.0 + self.optional_header.1 + 40 * self.sections.len());
        for directory in [self.cli, self.metadata, self.resources, self.ready_to_run, self.debug] {
            if directory.rva != 0 {
                ranges.push(self.range_of(self.directory(directory, "a directory")?));
            }
        }
        if self.debug.rva != 0 {
            for entry in self.directory(self.debug, "the debug directory")?.chunks_exact(28) {
                let mut entry = Reader::at(entry, 16, "the debug directory")?;
                let (size, _rva, offset) = (entry.u32()? as usize, entry.u32()?, entry.u32()? as usize);
                ranges.push(offset..offset + size);
            }
        }
        Ok(ranges)
    }

    /// What the debug directory says about portable PDBs.
    pub fn pdb_locations(&self) -> Result<Vec<PdbLocation>> {
        const CODE_VIEW: u32 = 2;
        const EMBEDDED: u32 = 17;
        const PORTABLE: u16 = 0x504D;
        let what = "the debug directory";
        let mut locations = Vec::new();
        if self.debug.rva == 0 {
            return Ok(locations);
        }
        for entry in self.directory(self.debug, what)?.chunks_exact(28) {
            let mut entry = Reader::at(entry, 4, what)?;
            let (stamp, _major, minor) = (entry.array::<4>()?, entry.u16()?, entry.u16()?);
            let (kind, size, _rva, offset) = (entry.u32()?, entry.u32()?, entry.u32()?, entry.u32()?);
            let mut data = Reader::new(Reader::at(self.bytes, offset as usize, what)?.bytes(size as usize)?, what);
            if kind == CODE_VIEW && minor == PORTABLE && data.array()? == *b"RSDS" {
                let mut id = [0; 20];
                id[..16].copy_from_slice(data.bytes(16)?);
                id[16..].copy_from_slice(&stamp);
                locations.push(PdbLocation::File { path: data.after(4)?.terminated_str()?, id });
            } else if kind == EMBEDDED && data.array()? == *b"MPDB" {
                locations.push(PdbLocation::Embedded { size: data.u32()?, deflated: data.rest() });
            }
        }
        Ok(locations)
    }
}
