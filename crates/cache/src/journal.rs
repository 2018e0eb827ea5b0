//! What a run has learnt in one load context that its images lack. It reaches the saver as a [`Manifest`], followed by an
//! image whose general records only ask for code.

use claret_codegen::Code;
use claret_engine::{Baseline, Refusal};
use claret_image::{Build, Encoder, Reader, Record, Variant, Writer};
use claret_import::Imported;
use claret_types::{Assembly, Context, Field, Method};
use parking_lot::Mutex;
use rustc_hash::FxHashSet;
use xxhash_rust::xxh3::xxh3_64;

use crate::general::is_uncommon;
use crate::manifest::Manifest;
use crate::mentions::assemblies_of;
use crate::places::STUBS;
use crate::wish::Wish;
use crate::{libraries, optimized, profiles};

pub struct Journal {
    scope: Context,
    /// In the order of their first calls.
    wanted: Mutex<Vec<(Method, Wish)>>,
    written: Mutex<Written>,
}

struct Written {
    encoder: Encoder,
    /// Those whose profiles have shaped compiled code.
    profiled: FxHashSet<Method>,
}

fn record(
    encoder: &mut Encoder,
    method: Method,
    variant: Variant,
    mentioned: &[Assembly],
    body: Writer,
) -> Option<Record> {
    let (key, needs) = (STUBS.key(method)?.key(variant), encoder.needs(mentioned)?);
    Some(Record { key, method: encoder.method(method)?, needs, body, code: None, is_uncommon: false })
}

fn add(encoder: &mut Encoder, method: Method, variant: Variant, mentioned: &[Assembly], body: Writer) -> Option<()> {
    let record = record(encoder, method, variant, mentioned, body)?;
    encoder.builder.add(record);
    Some(())
}

impl Written {
    fn new(scope: Context) -> Written {
        Written { encoder: Encoder::new(STUBS, scope), profiled: FxHashSet::default() }
    }
}

impl Journal {
    pub fn new(scope: Context) -> Journal {
        Journal { scope, wanted: Mutex::default(), written: Mutex::new(Written::new(scope)) }
    }

    pub fn want(&self, method: Method, wish: Wish) {
        self.wanted.lock().push((method, wish));
    }

    pub fn compiled(&self, loop_offset: Option<u32>, imported: &Imported, code: &Code) -> Result<(), Refusal> {
        let (encoder, mut mentioned) = (&mut self.written.lock().encoder, Vec::new());
        let body = optimized::write(encoder, imported, code, &mut mentioned).ok_or(Refusal::NotPortable)?;
        let (method, variant) = (imported.frames[0].method, Variant::starting_at(loop_offset));
        let record = record(encoder, method, variant, &mentioned, body).ok_or(Refusal::NotPortable)?;
        encoder.builder.add(Record { is_uncommon: is_uncommon(imported, code), ..record });
        Ok(())
    }

    /// Its profile is to be saved, as it is when the journal is taken.
    pub fn profiled(&self, method: Method) {
        self.written.lock().profiled.insert(method);
    }

    /// A record with nothing in it replaces the saved code.
    pub fn dropped(&self, method: Method, loop_offset: Option<u32>) {
        let (encoder, variant) = (&mut self.written.lock().encoder, Variant::starting_at(loop_offset));
        add(encoder, method, variant, &assemblies_of(method), Writer::default());
    }

    /// The record belongs to the initializer that sets the field.
    pub fn varies(&self, initializer: Method, field: Field) {
        let variant = Variant::Varies(field.token().row());
        add(&mut self.written.lock().encoder, initializer, variant, &assemblies_of(initializer), Writer::default());
    }

    pub fn is_empty(&self) -> bool {
        let written = self.written.lock();
        written.encoder.builder.is_empty() && written.profiled.is_empty() && self.wanted.lock().is_empty()
    }

    /// Empties it into the bytes of a file. It loads nothing, and never waits for a collection.
    pub fn take(&self, build: Build, manifest: &Manifest) -> Vec<u8> {
        let Written { mut encoder, profiled } = std::mem::replace(&mut *self.written.lock(), Written::new(self.scope));
        for (method, baseline) in profiled.into_iter().filter_map(|method| Some((method, Baseline::of(method)?))) {
            let mut mentioned = assemblies_of(method);
            let body = profiles::write(&mut encoder, baseline, &baseline.profiled_offsets(), &mut mentioned);
            add(&mut encoder, method, Variant::Profile, &mentioned, body);
        }
        let mut names = rustc_hash::FxHashMap::default();
        for (method, wish) in std::mem::take(&mut *self.wanted.lock()) {
            let (Some(key), Some(entry)) = (STUBS.key(method), encoder.method(method)) else { continue };
            let mut library = "";
            if self.scope.is_default()
                && let Some(owner) = libraries::owner(method, manifest.program)
            {
                library = names.entry(owner).or_insert_with(|| libraries::name(owner, manifest.sharing));
            }
            // What the code needs is for the saver to find out.
            let (key, body) = (key.key(wish.variant()), wish.write(library));
            encoder.builder.add(Record { key, method: entry, needs: entry, body, code: None, is_uncommon: false });
        }
        let mut file = Writer::default();
        manifest.write(&mut file);
        file.bytes.extend(encoder.builder.to_bytes(build, manifest.program));
        let checksum = xxh3_64(&file.bytes);
        file.bytes.extend(checksum.to_le_bytes());
        file.bytes
    }
}

/// A journal's manifest, and its image. `None` if it is damaged.
pub fn parse(bytes: &'static [u8]) -> Option<(Manifest<'static>, &'static [u8])> {
    let (bytes, checksum) = bytes.split_last_chunk()?;
    if xxh3_64(bytes) != u64::from_le_bytes(*checksum) {
        return None;
    }
    let mut reader = Reader::new(bytes);
    Some((Manifest::read(&mut reader)?, reader.rest()))
}
