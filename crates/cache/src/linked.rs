//! An image in this process: checking its records against the run, and giving its symbols their values.

use std::io::ErrorKind;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering::*};

use claret_engine::{GeneralStage, Refusal, Tiers};
use claret_host::App;
use claret_image::{AssemblyFile, Build, Decoder, Image, ImageError, PREAMBLE_SIZE, Ref, Stored, Word};
use claret_import::Name;
use claret_types::{AssemblyName, Loader, Method, Sharing, may_bind};
use claret_vm::{self as vm, CompiledCode, MappedCode, Region, Thread, Throws};
use parking_lot::{Mutex, RwLock};
use rustc_hash::FxHashMap;

use crate::hot::Counters;
use crate::maps;
use crate::places::STUBS;
use crate::symbols::Symbol;

/// What images are linked into.
#[derive(Clone, Copy)]
pub struct Run {
    pub tiers: &'static Tiers,
    pub loader: &'static Loader,
    pub app: &'static App,
    pub sharing: Sharing,
}

pub struct Linked {
    run: Run,
    pub decoder: Decoder,
    region: Region,
    /// Whether each file that has been looked at is unchanged.
    files: Mutex<FxHashMap<Ref, bool>>,
    /// By record, for those that a stack walk has met.
    maps: RwLock<FxHashMap<u32, &'static CompiledCode>>,
}

impl Linked {
    pub fn open(run: Run, path: &Path, build: Build) -> Result<&'static Linked, Refusal> {
        let (image, file) = Image::open(path, build).map_err(|error| match error {
            ImageError::Io(cause) if cause.kind() == ErrorKind::NotFound => Refusal::NoImage,
            ImageError::Io(_) => Refusal::UnreadableImage,
            ImageError::Untrusted => Refusal::UntrustedImage,
            ImageError::Damaged => Refusal::DamagedImage,
            ImageError::OtherBuild => Refusal::ForeignImage,
        })?;
        let data = image.data();
        let region =
            Region::map(&file, image.code(), data.start, data.words()).map_err(|_| Refusal::UnreadableImage)?;
        let runtime = vm::mapped_entry();
        for word in &region.words[data.index(Word::Runtime)..data.index(Word::Slot(data.lazy_slots()))] {
            word.store(runtime, Relaxed);
        }
        let decoder = Decoder::new(image, run.loader, STUBS);
        let linked =
            &*Box::leak(Box::new(Linked { run, decoder, region, files: Mutex::default(), maps: RwLock::default() }));
        region.publish(linked);
        Ok(linked)
    }

    fn word(&self, word: Word) -> &'static AtomicUsize {
        &self.region.words[self.decoder.image.data().index(word)]
    }

    fn counters(&self, record: u32) -> Counters {
        Counters { calls: self.word(Word::Calls(record)), turns: self.word(Word::Turns(record)) }
    }

    /// Whether the assembly's name means that file in this run. `None` if only the program knows what it will mean.
    fn is_current(&self, entry: Ref) -> Option<bool> {
        if let Some(&known) = self.files.lock().get(&entry) {
            return Some(known);
        }
        let Some(file) = self.decoder.image.assembly(entry) else { return Some(false) };
        let is_current = match self.run.loader.default_context().bound(&AssemblyName::simple(file.name)) {
            Some(loaded) => AssemblyFile::of(loaded) == Some(file) && loaded.context().is_default(),
            None if !file.is_unchanged() => false,
            None => self.run.app.find_assembly(file.name)? == file.path,
        };
        Some(*self.files.lock().entry(entry).or_insert(is_current))
    }

    /// Unless loading is forbidden, it loads the assemblies that the code mentions, as interpreting the method would.
    pub fn check(&self, method: Method, stored: &Stored) -> Result<(), Refusal> {
        let is_met = self.decoder.is_met(stored.needs, |mentioned, all| {
            let mut are_current = true;
            for &entry in all {
                are_current &= self.is_current(entry)?;
            }
            if !are_current {
                return Some(false);
            }
            let are_loaded = mentioned.iter().all(|&entry| self.decoder.assembly(entry).is_ok());
            (are_loaded || may_bind()).then_some(are_loaded)
        });
        match is_met {
            Some(true) if self.decoder.method(stored.method).is_ok_and(|own| own == method) => Ok(()),
            Some(_) => Err(Refusal::StaleRecord),
            None => Err(Refusal::AssemblyPending),
        }
    }

    fn symbol(&self, slot: u32) -> Throws<Symbol> {
        let symbol = self.decoder.image.symbol(slot).and_then(|entry| Symbol::read(&self.decoder, entry));
        Ok(symbol.unwrap_or_else(|| Err(self.decoder.damaged()))?)
    }

    /// The address of a record's code, once the symbols that it uses have their values.
    /// If a type does not load it is refused, and the interpreter then throws in the right place.
    pub fn link(&self, cx: &Thread, stored: &Stored) -> Throws<Result<usize, Refusal>> {
        let Some(code) = stored.code() else { return Ok(Err(Refusal::SavedWithoutCode)) };
        for slot in stored.slots().filter(|&slot| self.word(Word::Slot(slot)).load(Acquire) == 0) {
            let Ok(symbol) = self.symbol(slot) else { return Ok(Err(Refusal::UnresolvedSymbol)) };
            match self.value(cx, &symbol) {
                Ok(value) => self.word(Word::Slot(slot)).store(value, Release),
                // Looking for a library may have run the program's handlers, which must not run twice.
                Err(thrown) if matches!(symbol, Symbol::Name(Name::Import(_))) => return Err(thrown),
                Err(_) => return Ok(Err(Refusal::UnresolvedSymbol)),
            }
        }
        self.counters(stored.number).start();
        Ok(Ok(self.region.address + code.start))
    }

    fn value(&self, cx: &Thread, symbol: &Symbol) -> Throws<usize> {
        symbol.value(cx, &|exit| self.run.tiers.loop_exit(exit))
    }

    /// The first call through a slot.
    fn bind(&'static self, cx: &Thread, slot: u32) -> Throws<usize> {
        let target = match self.symbol(slot)? {
            Symbol::Name(Name::Code(method)) => {
                cx.prepare_to_call(method)?;
                if !method.changes_with_domains()
                    && let Some(code) = vm::current_code(method)
                    && let Some(record) = self.record_at(code)
                {
                    self.counters(record).set_slot(slot);
                    code
                } else {
                    vm::callable(method)
                }
            }
            symbol => self.value(cx, &symbol)?,
        };
        self.word(Word::Slot(slot)).store(target, Release);
        Ok(target)
    }

    fn record_at(&self, address: usize) -> Option<u32> {
        self.decoder.image.record_at(address.checked_sub(self.region.address)?)
    }

    /// A linked record's method, and its code after the part that counts calls.
    fn method_and_body(&self, record: u32) -> Throws<(Method, usize)> {
        let stored = self.decoder.image.record(record).ok_or_else(|| self.decoder.damaged())?;
        let body = self.region.address + stored.code().ok_or_else(|| self.decoder.damaged())?.start + PREAMBLE_SIZE;
        Ok((self.decoder.method(stored.method)?, body))
    }

    /// A method's calls have run out. Returns the address at which this one goes on.
    fn end_stage(&self, cx: &Thread, record: u32) -> Throws<usize> {
        let (method, body) = self.method_and_body(record)?;
        let counters = self.counters(record);
        let is_general = || vm::current_code(method) == Some(body - PREAMBLE_SIZE);
        if is_general() {
            let next = counters.stage().next(cx.is_called_by_interpreter());
            // What follows may call this very method. If it fails, the method stays as it is.
            counters.begin(next, next.calls().unwrap_or(i32::MAX as u32));
            let has_moved = self.run.tiers.leave_for_saved_code(cx, method, self.run.sharing);
            if !has_moved && next == GeneralStage::OVER {
                counters.renew_turns();
                self.run.tiers.leave_to_be_profiled(cx, method, body);
            }
            if is_general() {
                return Ok(body);
            }
        }
        // Whoever still has this address comes here again.
        counters.begin(GeneralStage::OVER, 0);
        if let Some(slot) = counters.slot() {
            self.word(Word::Slot(slot)).store(vm::entry(method).address(), Release);
        }
        Ok(vm::entry(method).address())
    }
}

impl MappedCode for Linked {
    fn code_at(&self, address: usize) -> Option<&'static CompiledCode> {
        let record = self.record_at(address)?;
        if let Some(&known) = self.maps.read().get(&record) {
            return Some(known);
        }
        let stored = self.decoder.image.record(record)?;
        let (code, map) = (stored.code()?, maps::read(&self.decoder, &mut stored.body()?)?);
        let (address, size) = (self.region.address + code.start + PREAMBLE_SIZE, code.len() - PREAMBLE_SIZE);
        Some(
            self.maps.write().entry(record).or_insert_with(|| Box::leak(Box::new(CompiledCode { address, size, map }))),
        )
    }

    fn reached(&'static self, cx: &Thread, word: usize) -> Throws<usize> {
        match self.decoder.image.data().word(word) {
            Word::Slot(slot) => self.bind(cx, slot),
            Word::Calls(record) => self.end_stage(cx, record),
            Word::Runtime | Word::Turns(_) => unreachable!("no code goes to the runtime with these"),
        }
    }
}
