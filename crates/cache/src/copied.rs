//! General code for a method of a load context other than the default one.
//!
//! A mapping of an image has one value for each symbol, and lasts for good. Many contexts may hold the same assembly, and
//! come and go. So each gets a copy of the methods that it runs, which belongs to its lifetime as compiled code does.

use std::sync::OnceLock;
use std::sync::atomic::AtomicUsize;

use claret_engine::Refusal;
use claret_image::{Access, Binding, Linker, PREAMBLE_SIZE, Stored};
use claret_types::Method;
use claret_vm::{self as vm, CopiedCode, Thread, Throws};

use crate::hot::Counters;
use crate::maps;
use crate::symbols::Symbol;
use crate::view::{Run, View};

struct Copied {
    run: Run,
    method: Method,
    /// The address after the part that counts calls.
    body: OnceLock<usize>,
}

impl CopiedCode for Copied {
    fn reached(&self, cx: &Thread, words: &'static [AtomicUsize; 2]) -> Throws<usize> {
        let body = *self.body.get().expect("it is set before the first call");
        let stays = Counters::of(words).end_stage(self.run, cx, self.method, body);
        Ok(if stays { body } else { vm::entry(self.method).address() })
    }
}

/// The address of a copy of a record's code, which has been checked.
pub fn link(view: &'static View, cx: &Thread, method: Method, stored: &Stored) -> Throws<Result<usize, Refusal>> {
    let Some(code) = stored.to_record().and_then(|record| record.code) else {
        return Ok(Err(Refusal::SavedWithoutCode));
    };
    let Some(body) = stored.body() else { return Ok(Err(Refusal::DamagedImage)) };
    let map = maps::read_later(&view.decoder, body, PREAMBLE_SIZE as u32);
    let (run, lifetime) = (view.run, method.lifetime());
    let owner = lifetime.keep(Copied { run, method, body: OnceLock::new() });
    let counters = Counters::of(vm::words_for_copy(lifetime, owner, 0)?.0);
    counters.start();

    let mut values = rustc_hash::FxHashMap::default();
    let mut bindings = Vec::with_capacity(code.uses.len());
    for each in code.uses {
        let value = if each.access == Access::Counter {
            counters.turns.as_ptr() as usize
        } else if let Some(&known) = values.get(&each.symbol) {
            known
        } else {
            let symbol = view.decoder.image.entry(each.symbol).and_then(|entry| Symbol::read(&view.decoder, entry));
            let Some(Ok(symbol)) = symbol else { return Ok(Err(Refusal::UnresolvedSymbol)) };
            match symbol.value(cx, lifetime, &|exit| run.tiers.loop_exit(exit)) {
                Ok(value) => *values.entry(each.symbol).or_insert(value),
                Err(thrown) => return symbol.refuse(thrown).map(Err),
            }
        };
        bindings.push(Binding {
            offset: each.offset,
            is_call: matches!(each.access, Access::LazyCall | Access::Call),
            value,
        });
    }
    let linker =
        Linker { bindings, counter: Some((counters.calls.as_ptr() as usize, vm::mapped_entry())), itself: None };
    let installed = claret_engine::link::install_with(&linker, code.bytes, method, map)?;
    owner.body.get_or_init(|| installed.address + PREAMBLE_SIZE);
    Ok(Ok(installed.address))
}
