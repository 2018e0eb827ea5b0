//! An image in this process: checking its records against the run, and giving its symbols their values.

use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering::*};

use claret_image::{AssemblyFile, Decoder, Image, PREAMBLE_SIZE, Ref, Stored, Word};
use claret_import::Name;
use claret_types::{AssemblyName, Method, may_bind};
use claret_vm::{self as vm, CompiledCode, MappedCode, Region, Thread, Throws};
use parking_lot::{Mutex, RwLock};
use rustc_hash::FxHashMap;

use super::symbols::Symbol;
use super::{STUBS, Saved, hot, maps};
use crate::speculation;

pub enum Verdict {
    Good,
    Pending,
    Stale,
}

pub struct Linked {
    pub saved: &'static Saved,
    pub decoder: Decoder,
    region: Region,
    /// Whether each file that has been looked at is unchanged.
    files: Mutex<FxHashMap<Ref, bool>>,
    /// By record, for those that a stack walk has met.
    maps: RwLock<FxHashMap<u32, &'static CompiledCode>>,
}

impl Linked {
    /// Whatever is wrong with an image, the program runs without it.
    pub fn open(saved: &'static Saved, path: &Path) -> Option<&'static Linked> {
        let (image, file) = Image::open(path, saved.build).ok()?;
        let data = image.data();
        let region = Region::map(&file, image.code(), data.start, data.words()).ok()?;
        let runtime = vm::mapped_entry();
        let words = data.index(Word::Runtime)..data.index(Word::Slot(data.lazy_slots()));
        region.words[words].iter().for_each(|word| word.store(runtime, Relaxed));
        let decoder = Decoder::new(image, vm::runtime().loader, STUBS);
        let linked =
            &*Box::leak(Box::new(Linked { saved, decoder, region, files: Mutex::default(), maps: RwLock::default() }));
        region.publish(linked);
        Some(linked)
    }

    pub fn word(&self, word: Word) -> &'static AtomicUsize {
        &self.region.words[self.decoder.image.data().index(word)]
    }

    /// Whether the assembly's name means that file in this run. `None` if only the program knows what it will mean.
    fn is_current(&self, entry: Ref) -> Option<bool> {
        if let Some(&known) = self.files.lock().get(&entry) {
            return Some(known);
        }
        let Some(file) = self.decoder.image.assembly(entry) else { return Some(false) };
        let is_current = match vm::runtime().loader.default_context().bound(&AssemblyName::simple(file.name)) {
            Some(loaded) => AssemblyFile::of(loaded) == Some(file) && loaded.context().is_default(),
            None if !file.is_unchanged() => false,
            None => claret_corelib::app().find_assembly(file.name)? == file.path,
        };
        Some(*self.files.lock().entry(entry).or_insert(is_current))
    }

    /// Unless loading is forbidden, it loads the assemblies that the code mentions, as interpreting the method would.
    pub fn judge(&self, method: Method, stored: &Stored) -> Verdict {
        let is_met = self.decoder.is_met(stored.needs, |mentioned, all| {
            let mut answers = all.iter().map(|&entry| self.is_current(entry));
            if !answers.try_fold(true, |all, each| Some(all & each?))? {
                return Some(false);
            }
            let are_loaded = mentioned.iter().all(|&entry| self.decoder.assembly(entry).is_ok());
            (are_loaded || may_bind()).then_some(are_loaded)
        });
        match is_met {
            Some(true) if self.decoder.method(stored.method).is_ok_and(|own| own == method) => Verdict::Good,
            Some(_) => Verdict::Stale,
            None => Verdict::Pending,
        }
    }

    fn symbol(&self, slot: u32) -> Throws<Symbol> {
        let symbol = self.decoder.image.symbol(slot).and_then(|entry| Symbol::read(&self.decoder, entry));
        Ok(symbol.unwrap_or_else(|| Err(self.decoder.damaged()))?)
    }

    /// The address of a record's code, once the symbols that it uses have their values.
    /// `None` if it has no code, or a type does not load: the interpreter then throws in the right place.
    pub fn link(&self, cx: &Thread, stored: &Stored) -> Throws<Option<usize>> {
        let Some(code) = stored.code() else { return Ok(None) };
        for slot in stored.slots().filter(|&slot| self.word(Word::Slot(slot)).load(Acquire) == 0) {
            let Ok(symbol) = self.symbol(slot) else { return Ok(None) };
            match self.value(cx, &symbol) {
                Ok(value) => self.word(Word::Slot(slot)).store(value, Release),
                // Looking for a library may have run the program's handlers, which must not run twice.
                Err(thrown) if matches!(symbol, Symbol::Name(Name::Import(_))) => return Err(thrown),
                Err(_) => return Ok(None),
            }
        }
        hot::start_counting(self, stored.number);
        Ok(Some(self.region.address + code.start))
    }

    fn value(&self, cx: &Thread, symbol: &Symbol) -> Throws<usize> {
        symbol.value(cx, &|frames| speculation::loop_exit(self.saved.tiers, frames))
    }

    /// The first call through a slot.
    fn bind(&'static self, cx: &Thread, slot: u32) -> Throws<usize> {
        let target = match self.symbol(slot)? {
            Symbol::Name(Name::Code(method)) => {
                cx.prepare_to_call(method)?;
                let own = vm::current_code(method)
                    .filter(|_| method.redirection().is_none())
                    .and_then(|code| Some((code, self.record_at(code)?)));
                own.map_or_else(|| vm::callable(method), |(code, record)| hot::call_directly(self, record, slot, code))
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
    pub fn method_and_body(&self, record: u32) -> Throws<(Method, usize)> {
        let stored = self.decoder.image.record(record).ok_or_else(|| self.decoder.damaged())?;
        let body = self.region.address + stored.code().ok_or_else(|| self.decoder.damaged())?.start + PREAMBLE_SIZE;
        Ok((self.decoder.method(stored.method)?, body))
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
            Word::Calls(record) => hot::count_ran_out(self, cx, record),
            Word::Runtime | Word::Turns(_) => unreachable!("no code goes to the runtime with these"),
        }
    }
}
