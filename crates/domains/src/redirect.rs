//! The library's methods that must run in a certain domain. Those that a process with one domain calls are untouched.

use claret_abi::Place;
use claret_corelib::framework::is_framework_program;
use claret_corelib::prelude::*;
use claret_corelib::threading;
use claret_types::{LoadError, Redirection, Sharing};
use claret_vm::{Caller, Entry, Interpreted, Outcome, Registers, Stage, Word, entry, sharing};

struct Redirector {
    redirection: Redirection,
    /// It runs an item of the thread pool's work. An abort ends that, and not the pool's thread.
    contains_aborts: bool,
    /// The method's own body.
    original: Method,
    entry: Entry,
}

/// `None` if the method can run as it is.
pub fn redirector(method: Method) -> Result<Option<Box<dyn Interpreted>>, LoadError> {
    let Some(redirection) = method.redirection() else { return Ok(None) };
    if sharing() == Sharing::Alone && redirection != Redirection::Abortable {
        return Ok(None);
    }
    let contains_aborts = method.name() == "DispatchWorkItem" && is_framework_program();
    let original = claret_stubs::original(method)?;
    Ok(Some(Box::new(Redirector { redirection, contains_aborts, original, entry: entry(original) })))
}

impl Redirector {
    /// # Safety
    /// The registers must be those of a call of its method.
    unsafe fn call(&self, cx: &Thread, registers: &mut Registers, caller: Caller) -> Throws<()> {
        let signature = self.original.signature()?;
        // SAFETY: the caller's promise. Both have one signature.
        unsafe {
            cx.receive(signature, registers, |call| {
                cx.invoke(self.entry, signature, call.this.map(Word::from), call.arguments, call.result, caller)
            })
        }
    }
}

impl Interpreted for Redirector {
    fn run(&'static self, cx: &Thread, registers: &mut Registers) -> Outcome {
        let mut subject = None;
        match self.redirection {
            Redirection::Abortable => {
                cx.begin_sharing(super::planned_sharing());
                return Outcome::Jump(self.entry.address());
            }
            Redirection::ToOwner => {
                // SAFETY: such a method's first argument is a reference.
                subject = unsafe { registers.incoming(Place::Integer(0)).cast::<Option<Obj>>().read() }
            }
            Redirection::ToDefault => {}
        }
        if subject.map_or(0, Obj::owner) == cx.domain().owner && !self.contains_aborts {
            return Outcome::Jump(self.entry.address());
        }
        // SAFETY: its method was called.
        let mut call = |caller| unsafe { self.call(cx, registers, caller) };
        let Some(subject) = subject else {
            return cx.in_default_domain(|| call(Caller::Runtime)).map_or_else(Outcome::Throw, |()| Outcome::Return);
        };
        // Work for a domain that is closing is dropped.
        if let Some(domain) = runtime().domains.of(subject) {
            _ = cx.visit(&domain, |stage| stage == Stage::Open, || cx.at_root(call(Caller::Root)));
        }
        if self.contains_aborts {
            threading::end_abort(cx);
        }
        Outcome::Return
    }
}
