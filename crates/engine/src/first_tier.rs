//! Getting a method its bytecode: from its template, from the thread that looks ahead, or by importing it.

use claret_import::Imported;
use claret_types::{LoadError, Method, MethodKind, NoLoading};

use crate::bytecode::{Bytecode, Found, Store, Stored};
use crate::foresight::{Foresight, Preparer};
use crate::jit::{Jit, Part};
use crate::options::Policy;
use crate::refusal::Refusal;
use crate::stats::Phase;

/// In bytes of IL. The program would catch up with a larger method, and each thread would then take megabytes for it.
const LARGEST_FORESEEN: u32 = 8192;

pub struct FirstTier {
    jit: &'static Jit,
    store: Store,
    foresight: Foresight,
}

impl FirstTier {
    pub fn new(jit: &'static Jit) -> FirstTier {
        FirstTier { jit, store: Store::default(), foresight: Foresight::default() }
    }

    pub fn lower(&self, imported: Imported) -> Bytecode {
        self.jit.dump("interpreted", &imported);
        self.jit.stats.time(Phase::MakeBytecode, || Bytecode::new(imported))
    }

    /// For the whole of a method, which is about to run.
    pub fn bytecode(&'static self, method: Method) -> Result<Bytecode, LoadError> {
        if let Some(template) = method.template() {
            if let Some(bytecode) = self.of_template(template) {
                return Ok(bytecode);
            }
            self.jit.stats.refused(Refusal::NoTemplate);
        } else if let Found::Foreseen(bytecode) = self.store.take(method) {
            return Ok(self.foreseen(bytecode));
        }
        self.import(method)
    }

    fn of_template(&'static self, template: Method) -> Option<Bytecode> {
        match self.store.take(template) {
            Found::Refused => None,
            Found::Foreseen(bytecode) => Some(self.foreseen(bytecode)),
            Found::Shared(bytecode) => {
                self.jit.stats.methods_shared.increment();
                Some(bytecode)
            }
            Found::Nothing => {
                let bytecode = self.import(template).ok();
                self.store.put(template, bytecode.clone().map_or(Stored::Refused, Stored::Shared));
                bytecode
            }
        }
    }

    fn foreseen(&self, bytecode: Bytecode) -> Bytecode {
        self.jit.stats.methods_foreseen.increment();
        bytecode
    }

    fn import(&'static self, method: Method) -> Result<Bytecode, LoadError> {
        let imported = self.jit.import_to_interpret(method, Part::Whole)?;
        if self.jit.options.policy != Policy::Jit && self.jit.options.dump.is_none() {
            self.foresight.expect(self, &imported.likely_callees);
        }
        Ok(self.lower(imported))
    }
}

impl Preparer for FirstTier {
    fn foresee(&'static self, _: &NoLoading, callee: Method) -> Vec<(Method, f32)> {
        let method = callee.template().unwrap_or(callee);
        // Making a stub's IL may need the program's help.
        let is_plain = method.kind() == MethodKind::Metadata && !method.assembly().is_dynamic();
        if !is_plain
            || claret_vm::is_prepared(callee)
            || self.store.has(method)
            || method.il_size().is_none_or(|size| size > LARGEST_FORESEEN)
        {
            return Vec::new();
        }
        if self.jit.saved().is_some_and(|saved| saved.may_have(method)) {
            return Vec::new();
        }
        // What does not load here may at the first call.
        let imported = self.jit.import_to_interpret(method, Part::Whole);
        let Some(mut imported) = imported.ok().filter(|imported| imported.failures.is_empty()) else {
            return Vec::new();
        };

        let callees = std::mem::take(&mut imported.likely_callees);
        self.store.put(method, Stored::Foreseen(self.lower(imported)));
        callees
    }

    fn drop_foreseen(&self) {
        self.store.drop_foreseen();
        if let Some(trim) = self.jit.options.trim_allocator {
            trim();
        }
    }
}
