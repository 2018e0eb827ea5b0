//! The library's methods that must run in a certain domain. Those that a process with one domain calls are untouched.

use claret_types::{LoadError, Redirection};
use claret_vm::{Interpreted, Outcome, Place, Registers, Stage, Word, entry};

use crate::overlay;
use crate::prelude::*;

struct Redirector {
    redirection: Redirection,
    /// The method's own body.
    original: usize,
}

pub fn redirector(method: Method, redirection: Redirection) -> Result<Box<dyn Interpreted>, LoadError> {
    Ok(Box::new(Redirector { redirection, original: entry(overlay::original(method)?) }))
}

impl Interpreted for Redirector {
    /// Each of these methods takes at most two words, and returns at most one.
    fn run(&'static self, cx: &Thread, registers: &mut Registers) -> Outcome {
        // SAFETY: they are saved registers.
        let arguments =
            [0, 1].map(|index| Word::from(unsafe { registers.incoming(Place::Integer(index)).cast::<usize>().read() }));
        let subject = (self.redirection == Redirection::ToOwner).then(|| arguments[0].object()).flatten();
        if subject.map_or(0, Obj::owner) == cx.domain().owner {
            return Outcome::Jump(self.original);
        }
        let result = match subject {
            // Work for a domain that is closing is dropped.
            Some(subject) => {
                let run = || cx.call_root_address(self.original, &arguments);
                runtime().domains.of(subject).map(|domain| cx.visit(&domain, |stage| stage == Stage::Open, run));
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
