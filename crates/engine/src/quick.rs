//! Quick code: what a hot method gets while the compiler is behind with its work.
//!
//! It is general code, as images have, made for this process: it guesses nothing and inlines little, and so takes a
//! quarter of the time to make. It counts its calls and turns, and the method is optimized from the interpreter's
//! profile once those have shown that to be worthwhile.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

use claret_import::{FlowCache, Profile, Resolver, StaticValue, Tactics};
use claret_interp::CALL_HEAT;
use claret_types::{Body, Field, LoadError, Method, Sharing, Signature, Type};
use claret_vm::{CopiedCode, Thread, Throws};

use crate::baseline::Baseline;
use crate::general::GeneralCode;

/// Hides the profiles from the importer, and has it inline only what is trivial.
pub struct Hurried<'a>(pub &'a dyn Resolver);

impl Resolver for Hurried<'_> {
    fn body(&self, method: Method) -> Result<Option<Arc<Body>>, LoadError> {
        self.0.body(method)
    }

    fn calli_stub(&self, caller: Method, signature: &Signature) -> Result<Option<Method>, LoadError> {
        self.0.calli_stub(caller, signature)
    }

    fn sharing(&self) -> Sharing {
        self.0.sharing()
    }

    fn is_initialized(&self, ty: Type) -> bool {
        self.0.is_initialized(ty)
    }

    fn static_value(&self, field: Field) -> Option<StaticValue> {
        self.0.static_value(field)
    }

    fn profile(&self, _: Method) -> Option<&dyn Profile> {
        None
    }

    fn enough_calls(&self) -> u32 {
        u32::MAX
    }

    fn tactics(&self) -> Tactics {
        Tactics { counts_turns: true, is_hurried: true, ..self.0.tactics() }
    }

    fn is_watched(&self, method: Method) -> bool {
        self.0.is_watched(method)
    }

    fn flows(&self) -> &FlowCache {
        self.0.flows()
    }
}

/// The words in which a method's quick code is to count its calls and its turns.
pub fn new_counts(baseline: &'static Baseline) -> Throws<&'static [AtomicUsize; 2]> {
    let lifetime = baseline.method().lifetime();
    Ok(claret_vm::words_for_copy(lifetime, lifetime.keep(Counted(baseline)), 0)?.0)
}

struct Counted(&'static Baseline);

impl CopiedCode for Counted {
    fn reached(&self, cx: &Thread, _: &'static [AtomicUsize; 2]) -> Throws<usize> {
        self.0.ran_general_code(cx, GeneralCode::CALLS * CALL_HEAT);
        Ok(claret_vm::entry(self.0.method()).address())
    }
}
