//! An image whose code is mapped into this process for the default context, and giving its symbols their values.

use std::fs::File;
use std::io;
use std::sync::atomic::{AtomicUsize, Ordering::*};

use claret_engine::Refusal;
use claret_image::{Image, PREAMBLE_SIZE, Stored, Word};
use claret_import::Name;
use claret_types::{Lifetime, Method};
use claret_vm::{self as vm, CompiledCode, MappedCode, Region, Thread, Throws};
use parking_lot::RwLock;
use rustc_hash::FxHashMap;

use crate::hot::Counters;
use crate::maps;
use crate::symbols::Symbol;
use crate::view::{Run, View};

pub struct Linked {
    pub view: View,
    region: Region,
    /// By record, for those that a stack walk has met.
    maps: RwLock<FxHashMap<u32, &'static CompiledCode>>,
}

impl Linked {
    /// The image is in the file from `offset` on.
    pub fn map(run: Run, image: Image, file: &File, offset: usize) -> io::Result<&'static Linked> {
        let (data, code) = (image.data(), image.code());
        let region = Region::map(file, offset + code.start..offset + code.end, data.start, data.words())?;
        let runtime = vm::mapped_entry();
        for word in &region.words[data.index(Word::Runtime)..data.index(Word::Slot(data.lazy_slots()))] {
            word.store(runtime, Relaxed);
        }
        let view = View::new(run, image, run.loader.default_context());
        let linked = &*Box::leak(Box::new(Linked { view, region, maps: RwLock::default() }));
        region.publish(linked);
        Ok(linked)
    }

    pub fn image(&self) -> &Image {
        &self.view.decoder.image
    }

    fn word(&self, word: Word) -> &'static AtomicUsize {
        &self.region.words[self.image().data().index(word)]
    }

    fn counters(&self, record: u32) -> Counters {
        Counters { calls: self.word(Word::Calls(record)), turns: self.word(Word::Turns(record)) }
    }

    fn symbol(&self, slot: u32) -> Throws<Symbol> {
        let symbol = self.image().symbol(slot).and_then(|entry| Symbol::read(&self.view.decoder, entry));
        Ok(symbol.unwrap_or_else(|| Err(self.view.decoder.damaged()))?)
    }

    /// The address of a record's code, once the symbols that it uses have their values.
    /// If a type does not load it is refused, and the interpreter then throws in the right place.
    pub fn link(&self, cx: &Thread, stored: &Stored) -> Throws<Result<usize, Refusal>> {
        let Some(code) = stored.code() else { return Ok(Err(Refusal::SavedWithoutCode)) };
        for slot in stored.slots().filter(|&slot| self.word(Word::Slot(slot)).load(Acquire) == 0) {
            let Ok(symbol) = self.symbol(slot) else { return Ok(Err(Refusal::UnresolvedSymbol)) };
            match self.value(cx, &symbol) {
                Ok(value) => self.word(Word::Slot(slot)).store(value, Release),
                Err(thrown) => return symbol.refuse(thrown).map(Err),
            }
        }
        self.counters(stored.number).start();
        claret_sys::fences::before_publishing_code();
        Ok(Ok(self.region.address + code.start))
    }

    pub fn value(&self, cx: &Thread, symbol: &Symbol) -> Throws<usize> {
        symbol.value(cx, Lifetime::PERMANENT, &|exit| self.view.run.tiers.loop_exit(exit))
    }

    /// The first call through a slot.
    fn bind(&'static self, cx: &Thread, slot: u32) -> Throws<usize> {
        let target = match self.symbol(slot)? {
            Symbol::Name(Name::Code(method)) => {
                cx.prepare_to_call(method)?;
                if !method.changes_with_domains()
                    && let Some(code) = vm::direct_code(method)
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
        self.image().record_at(address.checked_sub(self.region.address)?)
    }

    /// A linked record's method, and its code after the part that counts calls.
    fn method_and_body(&self, record: u32) -> Throws<(Method, usize)> {
        let stored = self.image().record(record).ok_or_else(|| self.view.decoder.damaged())?;
        let body =
            self.region.address + stored.code().ok_or_else(|| self.view.decoder.damaged())?.start + PREAMBLE_SIZE;
        Ok((self.view.decoder.method(stored.method)?, body))
    }

    /// A method's calls have run out. Returns the address at which this one goes on.
    fn end_stage(&self, cx: &Thread, record: u32) -> Throws<usize> {
        let (method, body) = self.method_and_body(record)?;
        let counters = self.counters(record);
        if counters.end_stage(self.view.run, cx, method, body) {
            return Ok(body);
        }
        if let Some(slot) = counters.slot() {
            self.word(Word::Slot(slot)).store(vm::entry(method).address(), Release);
        }
        Ok(vm::entry(method).address())
    }
}

impl MappedCode for Linked {
    fn code_at(&'static self, address: usize) -> Option<&'static CompiledCode> {
        let record = self.record_at(address)?;
        if let Some(&known) = self.maps.read().get(&record) {
            return Some(known);
        }
        let stored = self.image().record(record)?;
        let (code, mut body) = (stored.code()?, stored.body()?);
        let (references, map) = (maps::references(&mut body)?, maps::read(&self.view.decoder, &mut body)?);
        let (address, size) = (self.region.address + code.start + PREAMBLE_SIZE, code.len() - PREAMBLE_SIZE);
        let compiled =
            CompiledCode { address, size, method: map.method(), map: map.with_references(references.into()) };
        Some(self.maps.write().entry(record).or_insert_with(|| Box::leak(Box::new(compiled))))
    }

    fn reference_map(&'static self, address: usize) -> Option<(&'static [u8], usize)> {
        let stored = self.image().record(self.record_at(address)?)?;
        Some((maps::references(&mut stored.body()?)?, self.region.address + stored.code()?.start + PREAMBLE_SIZE))
    }

    fn unbind(&'static self, address: usize, entry: usize) {
        if let Some(slot) = self.record_at(address).and_then(|record| self.counters(record).slot()) {
            self.word(Word::Slot(slot)).store(entry, Release);
        }
    }

    fn reached(&'static self, cx: &Thread, word: usize) -> Throws<usize> {
        match self.image().data().word(word) {
            Word::Slot(slot) => self.bind(cx, slot),
            Word::Calls(record) => self.end_stage(cx, record),
            Word::Runtime | Word::Turns(_) => unreachable!("no code goes to the runtime with these"),
        }
    }
}
