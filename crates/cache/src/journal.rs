//! What a run has learnt that its image lacks. It reaches the saver as an image without general code.

use std::collections::BTreeMap;
use std::path::Path;

use claret_codegen::Code;
use claret_engine::{Baseline, Refusal};
use claret_image::{Build, Encoder, Record, Variant, Writer};
use claret_import::Imported;
use claret_types::{Assembly, Field, Loader, Method};
use parking_lot::Mutex;
use rustc_hash::FxHashSet;

use crate::mentions::assemblies_of;
use crate::places::STUBS;
use crate::{optimized, profiles, report};

/// Compiling a method with its profile costs about as much as interpreting this many.
const WORTH_OF_COMPILING: usize = 10;

pub struct Journal {
    /// Those that need general code, in the order of their first calls.
    wanted: Mutex<Vec<Method>>,
    /// How many methods no image can name, by cause.
    passed_over: Mutex<BTreeMap<String, usize>>,
    written: Mutex<Written>,
}

struct Written {
    encoder: Encoder,
    /// Those whose profiles have shaped compiled code.
    profiled: FxHashSet<Method>,
    /// Those whose loops have been compiled while they ran.
    looping: FxHashSet<Method>,
}

fn add(encoder: &mut Encoder, method: Method, variant: Variant, mentioned: &[Assembly], body: Writer) -> Option<()> {
    let (key, needs) = (STUBS.key(method, variant)?, encoder.needs(mentioned)?);
    let record = Record { key, method: encoder.method(method)?, needs, body, code: None };
    encoder.builder.add(record);
    Some(())
}

impl Journal {
    pub fn new() -> Journal {
        Journal {
            wanted: Mutex::default(),
            passed_over: Mutex::default(),
            written: Mutex::new(Written {
                encoder: Encoder::new(STUBS),
                profiled: FxHashSet::default(),
                looping: FxHashSet::default(),
            }),
        }
    }

    pub fn want(&self, method: Method) {
        self.wanted.lock().push(method);
    }

    pub fn pass_over(&self, method: Method) {
        let is_saveable =
            |assembly: &Assembly| assembly.context().is_default() && assembly.metadata().stamp().is_some();
        let cause = match assemblies_of(method).into_iter().find(|assembly| !is_saveable(assembly)) {
            Some(assembly) if !assembly.is_dynamic() => {
                format!("{} is in a load context of its own, or was loaded from bytes", assembly.name().name)
            }
            _ => "they were emitted, or made by the runtime".into(),
        };
        *self.passed_over.lock().entry(cause).or_default() += 1;
    }

    /// A line for each cause.
    pub fn passed_over(&self) -> String {
        self.passed_over.lock().iter().map(|(cause, count)| report::heading(*count, cause) + "\n").collect()
    }

    pub fn compiled(&self, loop_offset: Option<u32>, imported: &Imported, code: &Code) -> Result<(), Refusal> {
        let method = imported.frames[0].method;
        let variant = Variant::starting_at(loop_offset);
        if STUBS.key(method, variant).is_none() || imported.body.as_ref().is_some_and(|body| !body.scope.is_portable())
        {
            return Err(Refusal::Unnameable);
        }
        let written = &mut *self.written.lock();
        if loop_offset.is_some() {
            written.looping.insert(method);
        }
        let mut mentioned = Vec::new();
        let body =
            optimized::write(&mut written.encoder, imported, code, &mut mentioned).ok_or(Refusal::NotPortable)?;
        written.profiled.extend(imported.frames.iter().map(|frame| frame.method));
        add(&mut written.encoder, method, variant, &mentioned, body).ok_or(Refusal::NotPortable)
    }

    /// A record with nothing in it replaces the saved code.
    pub fn dropped(&self, method: Method, loop_offset: Option<u32>) {
        let variant = Variant::starting_at(loop_offset);
        if STUBS.key(method, variant).is_some() {
            let written = &mut *self.written.lock();
            written.profiled.insert(method);
            add(&mut written.encoder, method, variant, &assemblies_of(method), Writer::default());
        }
    }

    /// The record belongs to the initializer that sets the field.
    pub fn varies(&self, field: Field) {
        let Ok(Some(initializer)) = field.owner().initializer() else { return };
        let variant = Variant::Varies(field.token().row());
        add(&mut self.written.lock().encoder, initializer, variant, &assemblies_of(initializer), Writer::default());
    }

    /// Saving rewrites the image, so a large one waits for more than a little.
    pub fn is_worth_saving(&self, records: usize) -> bool {
        let compiled = self.written.lock().encoder.builder.len();
        self.wanted.lock().len() + WORTH_OF_COMPILING * compiled > records / 200
    }

    pub fn to_bytes(&self, build: Build, loader: &'static Loader, program: &Path) -> Vec<u8> {
        let Written { encoder, profiled, looping } = &mut *self.written.lock();
        // The saver binds names to these files alone.
        for assembly in loader.assemblies() {
            encoder.assembly(assembly);
        }
        for (method, baseline) in profiled.drain().filter_map(|method| Some((method, Baseline::of(method)?))) {
            let mut mentioned = assemblies_of(method);
            let body = profiles::write(encoder, baseline, &baseline.profiled_offsets(), &mut mentioned);
            add(encoder, method, Variant::Profile, &mentioned, body);
        }
        for method in std::mem::take(&mut *self.wanted.lock()) {
            let mut body = Writer::default();
            body.number(looping.contains(&method));
            add(encoder, method, Variant::General, &assemblies_of(method), body);
        }
        encoder.builder.to_bytes(build, program)
    }
}
