//! The library's methods that must run in a certain domain. Those that a process with one domain calls are untouched.

use claret_types::{LoadError, Redirection, Sharing};
use claret_vm::{Interpreted, Outcome, Place, Registers, Stage, Word, entry, sharing};

use crate::framework::is_framework_program;
use crate::prelude::*;
use crate::{overlay, threading};

struct Redirector {
    redirection: Redirection,
    /// It runs an item of the thread pool's work. An abort ends that, and not the pool's thread.
    contains_aborts: bool,
    /// The method's own body.
    original: usize,
}

/// `None` if the method can run as it is.
pub fn redirector(method: Method) -> Result<Option<Box<dyn Interpreted>>, LoadError> {
    let Some(redirection) = method.redirection() else { return Ok(None) };
    if sharing() == Sharing::Alone && redirection != Redirection::Abortable {
        return Ok(None);
    }
    let contains_aborts = method.name() == "DispatchWorkItem" && is_framework_program();
    Ok(Some(Box::new(Redirector { redirection, contains_aborts, original: entry(overlay::original(method)?) })))
}

impl Interpreted for Redirector {
    /// Each of these methods takes at most two words, and returns at most one.
    fn run(&'static self, cx: &Thread, registers: &mut Registers) -> Outcome {
        if self.redirection == Redirection::Abortable {
            cx.begin_sharing(super::planned_sharing());
            return Outcome::Jump(self.original);
        }
        // SAFETY: they are saved registers.
        let arguments =
            [0, 1].map(|index| Word::from(unsafe { registers.incoming(Place::Integer(index)).cast::<usize>().read() }));
        let subject = (self.redirection == Redirection::ToOwner).then(|| arguments[0].object()).flatten();
        if subject.map_or(0, Obj::owner) == cx.domain().owner && !self.contains_aborts {
            return Outcome::Jump(self.original);
        }
        let result = match subject {
            // Work for a domain that is closing is dropped.
            Some(subject) => {
                let run = || cx.call_root_address(self.original, &arguments);
                runtime().domains.of(subject).map(|domain| cx.visit(&domain, |stage| stage == Stage::Open, run));
                if self.contains_aborts {
                    threading::end_abort(cx);
                }
                return Outcome::Return;
            }
            None => cx.in_default_domain(|| cx.call_address(self.original, &arguments)),
        };
        result.map_or_else(Outcome::Throw, |result| {
            let place = claret_vm::Places::default().managed_result(claret_abi::Ty::I64);
            // SAFETY: it is a saved register.
            unsafe { registers.incoming(place).cast::<usize>().write(result.usize()) };
            Outcome::Return
        })
    }
}
