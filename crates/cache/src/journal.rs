//! What a run has learnt in one load context that its images lack. It reaches the saver as a [`Manifest`], its wishes
//! for general code, and an image of the optimized code and the profiles.

use claret_codegen::Code;
use claret_engine::{Baseline, Refusal};
use claret_image::{Build, Encoder, Reader, Record, Variant, Writer};
use claret_import::Imported;
use claret_types::{Assembly, Context, Field, Method};
use parking_lot::Mutex;
use rustc_hash::{FxHashMap, FxHashSet};
use xxhash_rust::xxh3::xxh3_64;

use crate::general::is_uncommon;
use crate::manifest::Manifest;
use crate::mentions::assemblies_of;
use crate::places::STUBS;
use crate::wish::{self, Wanted, Wish};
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
        let wanted = std::mem::take(&mut *self.wanted.lock());
        let owner = |method| libraries::owner(method, manifest.program).filter(|_| self.scope.is_default());
        let owners = Vec::from_iter(wanted.iter().map(|&(method, _)| owner(method)));
        let mut names = FxHashMap::default();
        for &owner in owners.iter().flatten() {
            names.entry(owner).or_insert_with(|| libraries::name(owner, manifest.sharing));
        }
        let wishes = wish::write_all(wanted.into_iter().zip(owners).filter_map(|((method, wish), owner)| {
            let library = owner.map_or("", |owner| &names[&owner]);
            Some(Wanted { key: STUBS.key(method)?.key(wish.variant()), method: encoder.method(method)?, wish, library })
        }));
        let image = encoder.builder.to_bytes(build, manifest.program);
        drop(encoder);
        to_bytes(manifest, &wishes, &image)
    }
}

pub fn to_bytes(manifest: &Manifest, wishes: &Writer, image: &[u8]) -> Vec<u8> {
    let mut head = Writer::default();
    manifest.write(&mut head);
    head.slice(&wishes.bytes);
    // The image has checksums of its own.
    let mut file = Writer::default();
    file.number(xxh3_64(&head.bytes)).slice(&head.bytes);
    [&file.bytes, image].concat()
}

/// A journal's manifest, its wishes and its image. `None` if it is damaged.
pub fn parse(bytes: &'static [u8]) -> Option<(Manifest<'static>, Vec<Wanted<'static>>, &'static [u8])> {
    let mut file = Reader::new(bytes);
    let checksum: u64 = file.number()?;
    let mut head = Reader::new(file.slice().filter(|head| xxh3_64(head) == checksum)?);
    Some((Manifest::read(&mut head)?, wish::read_all(head.slice()?)?, file.rest()))
}
