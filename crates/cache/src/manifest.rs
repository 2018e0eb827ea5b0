//! What a journal says about its run: which assemblies it had, and what each name meant in each of its load contexts.
//! The saver binds names by this alone.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use claret_image::{AssemblyId, Reader, Writer};
use claret_isa::Processor;
use claret_metadata::{Stamp, Version};
use claret_types::{Context, Sharing};
use rustc_hash::FxHashMap;

use crate::places::SHARINGS;
use crate::view::Run;

/// An assembly that has no file goes into the journal whole, unless it is larger than this.
const MOST_BYTES: usize = 64 << 20;

#[derive(Clone, Copy)]
pub enum Origin<'a> {
    File(&'a Path, Stamp),
    Bytes(&'a [u8]),
}

pub struct Loaded<'a> {
    pub id: AssemblyId<'a>,
    pub context: usize,
    pub origin: Origin<'a>,
}

pub struct Binding {
    pub context: usize,
    /// In lower case.
    pub name: String,
    /// If the name binds exactly.
    pub version: Option<Version>,
    pub assembly: usize,
}

pub struct Manifest<'a> {
    pub processor: Processor,
    pub sharing: Sharing,
    pub program: &'a Path,
    /// As [`crate::view::Run::frameworks`].
    pub frameworks: Vec<PathBuf>,
    /// Lines for the log.
    pub notes: &'a str,
    /// How many contexts there are. The first is the default one.
    pub contexts: usize,
    /// That of the journal's methods.
    pub scope: usize,
    pub assemblies: Vec<Loaded<'a>>,
    pub bindings: Vec<Binding>,
}

fn read_path<'a>(reader: &mut Reader<'a>) -> Option<&'a Path> {
    Some(Path::new(OsStr::from_bytes(reader.slice()?)))
}

pub fn write_paths(writer: &mut Writer, paths: &[PathBuf]) {
    writer.count(paths.len());
    for path in paths {
        writer.slice(path.as_os_str().as_bytes());
    }
}

pub fn read_paths(reader: &mut Reader) -> Option<Vec<PathBuf>> {
    reader.list(|reader| read_path(reader).map(Path::to_owned))
}

impl<'a> Manifest<'a> {
    /// Of the default context, `scope`, and those to which their names lead.
    pub fn of_run(run: Run, scope: Context, notes: &'a str) -> Manifest<'a> {
        let mut contexts = vec![scope.loader().default_context(), scope];
        contexts.dedup();
        let scope = contexts.len() - 1;
        let (mut assemblies, mut bindings, mut places) = (Vec::new(), Vec::new(), FxHashMap::default());
        let mut next = 0;
        while let Some(&context) = contexts.get(next) {
            for (name, version, assembly) in context.bindings() {
                let (Some(id), Some(image)) = (AssemblyId::of(assembly), assembly.metadata().image()) else { continue };
                let origin = match assembly.path().zip(assembly.metadata().stamp()) {
                    Some((path, stamp)) => Origin::File(path, stamp),
                    None if image.bytes().len() <= MOST_BYTES => Origin::Bytes(image.bytes()),
                    None => continue,
                };
                let place = *places.entry(assembly).or_insert_with(|| {
                    let home = contexts.iter().position(|&known| known == assembly.context()).unwrap_or(contexts.len());
                    if home == contexts.len() {
                        contexts.push(assembly.context());
                    }
                    assemblies.push(Loaded { id, context: home, origin });
                    assemblies.len() - 1
                });
                bindings.push(Binding { context: next, name, version, assembly: place });
            }
            next += 1;
        }
        let (processor, frameworks, Run { sharing, program, .. }) = (Processor::current(), run.frameworks(), run);
        Manifest {
            processor,
            sharing,
            program,
            frameworks,
            notes,
            contexts: contexts.len(),
            scope,
            assemblies,
            bindings,
        }
    }

    pub fn write(&self, writer: &mut Writer) {
        writer.number(self.processor.bits()).number(self.sharing as u8);
        writer.slice(self.program.as_os_str().as_bytes()).slice(self.notes.as_bytes());
        write_paths(writer, &self.frameworks);
        writer.count(self.contexts).count(self.scope).count(self.assemblies.len());
        for Loaded { id, context, origin } in &self.assemblies {
            id.write(writer);
            writer.count(*context);
            match origin {
                Origin::File(path, stamp) => {
                    writer.number(true).slice(path.as_os_str().as_bytes());
                    for word in stamp.0 {
                        writer.signed(word);
                    }
                }
                Origin::Bytes(bytes) => _ = writer.number(false).slice(bytes),
            }
        }
        writer.count(self.bindings.len());
        for Binding { context, name, version, assembly } in &self.bindings {
            writer.count(*context).slice(name.as_bytes()).count(*assembly).number(version.is_some());
            for &part in version.iter().flat_map(|version| &version.0) {
                writer.number(part);
            }
        }
    }

    pub fn read(reader: &mut Reader<'a>) -> Option<Manifest<'a>> {
        let (processor, sharing) = (Processor::from_bits(reader.number()?)?, *SHARINGS.get(reader.number::<usize>()?)?);
        let (program, notes) = (read_path(reader)?, str::from_utf8(reader.slice()?).ok()?);
        let (frameworks, contexts) = (read_paths(reader)?, reader.number()?);
        let below = |reader: &mut Reader, end: usize| reader.number().filter(|&index: &usize| index < end);
        let scope = below(reader, contexts)?;
        let assemblies: Vec<_> = reader.list(|reader| {
            let (id, context) = (AssemblyId::read(reader)?, below(reader, contexts)?);
            let origin = if reader.flag()? {
                let path = read_path(reader)?;
                Origin::File(path, Stamp([reader.signed()?, reader.signed()?, reader.signed()?, reader.signed()?]))
            } else {
                Origin::Bytes(reader.slice()?)
            };
            Some(Loaded { id, context, origin })
        })?;
        let bindings = reader.list(|reader| {
            let (context, name) = (below(reader, contexts)?, str::from_utf8(reader.slice()?).ok()?.to_owned());
            let assembly = below(reader, assemblies.len())?;
            let mut version = None;
            if reader.flag()? {
                version = Some(Version([reader.number()?, reader.number()?, reader.number()?, reader.number()?]));
            }
            Some(Binding { context, name, version, assembly })
        })?;
        Some(Manifest { processor, sharing, program, frameworks, notes, contexts, scope, assemblies, bindings })
    }
}
