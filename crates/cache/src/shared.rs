//! One instantiation's use of the general code of its template.
//!
//! The code runs where it is mapped. The instantiation has a dictionary: its own counts of calls and turns, so that it is
//! optimized for its own types when it gets hot, and its own values for the symbols that have placeholders.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use claret_engine::Refusal;
use claret_image::{PREAMBLE_SIZE, Stored};
use claret_import::Name;
use claret_types::{Lifetime, LoadError, Method};
use claret_vm::{self as vm, CopiedCode, Prepared, Thread, Throws};

use crate::hot::Counters;
use crate::linked::Linked;
use crate::maps;
use crate::symbols::Symbol;

struct Instance {
    image: &'static Linked,
    method: Method,
    /// The address after the part that counts calls.
    body: usize,
}

impl CopiedCode for Instance {
    fn reached(&self, cx: &Thread, words: &'static [AtomicUsize; 2]) -> Throws<usize> {
        Counters::of(words).end_stage(self.image.view.run, cx, self.method, self.body);
        // Also if it stays, since only its entry tells the code its cell.
        Ok(vm::entry(self.method).address())
    }
}

fn bound(symbol: Symbol, method: Method) -> Result<Symbol, LoadError> {
    Ok(match symbol {
        Symbol::Name(name) => Symbol::Name(claret_engine::bind(&name, method)?),
        // General code leaves only its own loops, with nothing on the stack.
        Symbol::Exit(mut exit) => {
            exit.frames[0].method = method;
            Symbol::Exit(exit)
        }
        helper => helper,
    })
}

/// `stored` is the checked record of the template of the method, which is never unloaded.
pub fn link(image: &'static Linked, cx: &Thread, method: Method, stored: &Stored) -> Throws<Result<Prepared, Refusal>> {
    let code = match image.link(cx, stored)? {
        Ok(code) => code,
        Err(refusal) => return Ok(Err(refusal)),
    };
    let Some(symbols) = stored.body().and_then(|mut body| maps::dictionary(&mut body)) else {
        return Ok(Err(Refusal::DamagedImage));
    };
    let instance = Lifetime::PERMANENT.keep(Instance { image, method, body: code + PREAMBLE_SIZE });
    let (words, entries) = vm::words_for_copy(Lifetime::PERMANENT, instance, symbols.len())?;
    let counters = Counters::of(words);
    for (&entry, value) in symbols.iter().zip(entries) {
        let symbol = image.image().entry(entry).and_then(|entry| Symbol::read(&image.view.decoder, entry));
        let Some(Ok(symbol)) = symbol.map(|symbol| bound(symbol?, method)) else {
            return Ok(Err(Refusal::UnresolvedSymbol));
        };
        let address = match symbol {
            Symbol::Name(Name::Turns) => Ok(counters.turns.as_ptr() as usize),
            _ => image.value(cx, &symbol),
        };
        match address {
            Ok(address) => value.store(address, Relaxed),
            Err(thrown) => return symbol.refuse(thrown).map(Err),
        }
    }
    counters.start();
    Ok(Ok(Prepared::Shared { code, dictionary: words.as_ptr() as usize }))
}
