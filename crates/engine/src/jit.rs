//! The compiler's pipeline: import, optimize, generate code.

use std::sync::{Arc, OnceLock};
use std::time::Instant;

use claret_codegen::Code;
use claret_import::{FlowCache, Imported, Profile, Resolver, StaticValue, Tactics, Tier};
use claret_ir::{Function, Symbol};
use claret_types::{Body, Field, LoadError, Method, Sharing, Type};
use claret_vm::{CompiledCode, Thread};

use crate::baseline::Baseline;
use crate::link;
use crate::operations::Operations;
use crate::options::{Options, Policy};
use crate::quick::Hurried;
use crate::refusal::{NotCompiled, contained};
use crate::saved::SavedCode;
use crate::stats::{Phase, Stats};

/// What to import of a method.
#[derive(Clone, Copy)]
pub enum Part {
    Whole,
    /// The rest of it from the loop at this IL offset.
    Loop(u32),
    /// The filter of this clause.
    Filter(usize),
}

impl Part {
    pub fn loop_offset(self) -> Option<u32> {
        if let Part::Loop(offset) = self { Some(offset) } else { None }
    }
}

pub struct Jit {
    pub options: Options,
    pub stats: Stats,
    pub(crate) flows: FlowCache,
    pub(crate) operations: Operations,
    /// Set as the runtime starts, unless saved code is off.
    pub saved: OnceLock<&'static dyn SavedCode>,
}

impl Jit {
    pub fn new(options: Options) -> Jit {
        Jit {
            stats: Stats::new(options.times_phases),
            options,
            flows: FlowCache::default(),
            operations: Operations::default(),
            saved: OnceLock::new(),
        }
    }

    /// The images for the kind of code that is compiled now.
    pub fn saved(&self) -> Option<&'static dyn SavedCode> {
        self.saved_for(claret_vm::sharing())
    }

    /// `None` once a first domain has made that kind of code useless.
    pub fn saved_for(&self, sharing: Sharing) -> Option<&'static dyn SavedCode> {
        if sharing == claret_vm::sharing() { Some(self.saved.get()?.for_sharing(sharing)) } else { None }
    }

    fn import(&self, method: Method, part: Part, tier: Tier) -> Result<Imported, LoadError> {
        match part {
            Part::Whole => claret_import::import(self, method, tier),
            Part::Loop(offset) => claret_import::import_loop(self, method, offset, tier),
            Part::Filter(clause) => claret_import::import_filter(self, method, clause, tier),
        }
    }

    pub fn import_to_interpret(&self, method: Method, part: Part) -> Result<Imported, LoadError> {
        self.stats.time(Phase::ImportToInterpret, || self.import(method, part, Tier::Interpreted))
    }

    pub fn import_to_compile(&self, method: Method, part: Part, tier: Tier) -> Result<Imported, NotCompiled> {
        let import = || contained(&self.options, method, || Ok(self.import(method, part, tier)?));
        self.stats.time(Phase::ImportToCompile, import)
    }

    /// The same, for a thread that no call is waiting on. A token that does not resolve now may by the first call, once
    /// the program has added its handlers, so nothing that fails to load is compiled in.
    pub fn import_early(&self, method: Method, tier: Tier) -> Result<Imported, NotCompiled> {
        Jit::loaded(self.import_to_compile(method, Part::Whole, tier)?)
    }

    /// The same for [quick code](crate::quick).
    pub fn import_quickly(&self, method: Method) -> Result<Imported, NotCompiled> {
        let import = || Ok(claret_import::import(&Hurried(self), method, Tier::Speculative)?);
        Jit::loaded(self.stats.time(Phase::ImportToCompile, || contained(&self.options, method, import))?)
    }

    fn loaded(mut imported: Imported) -> Result<Imported, NotCompiled> {
        if let Some(failure) = imported.failures.pop() {
            return Err(failure.into());
        }
        link::load_types(imported.names.iter())?;
        Ok(imported)
    }

    /// Collections do not wait for it.
    pub fn generate(&self, cx: &Thread, imported: &mut Imported) -> Result<Code, NotCompiled> {
        self.generate_with(cx, imported, |function| claret_opt::optimize(function, self.options.optimizer()))
    }

    pub fn generate_with(
        &self,
        cx: &Thread,
        imported: &mut Imported,
        optimize: impl FnOnce(&mut Function),
    ) -> Result<Code, NotCompiled> {
        self.dump("imported", imported);
        let began = Instant::now();
        let code = cx.blocking(|| {
            contained(&self.options, imported.frames[0].method, || {
                self.stats.time(Phase::Optimize, || optimize(&mut imported.function));
                self.dump("optimized", imported);
                Ok(self.stats.time(Phase::GenerateCode, || claret_codegen::compile(&imported.function))?)
            })
        })?;
        self.stats.methods_compiled.increment();
        self.stats.traces_compiled.add(imported.traces.into());
        for &(_, reason) in &imported.declined {
            self.stats.declined(reason);
        }
        claret_corelib::count_compilation(imported.body.as_ref().map_or(0, |body| body.code.len()), began.elapsed());
        Ok(code)
    }

    /// `exits` gives the address that each exit calls.
    pub fn link(
        &self,
        cx: &Thread,
        imported: &Imported,
        code: Code,
        exits: &dyn Fn(usize) -> usize,
    ) -> Result<&'static CompiledCode, NotCompiled> {
        let code = self.stats.time(Phase::Link, || link::install(cx, imported, code, exits));
        let code = code.map_err(NotCompiled::Link)?;
        if self.options.dump.as_deref() == Some("names") {
            let method = code.method;
            eprintln!("{}::{} (installed at {:x} {:x})", method.owner(), method.name(), code.address, code.size);
        }
        Ok(code)
    }

    pub fn dump(&self, stage: &str, imported: &Imported) {
        let Some(wanted) = &self.options.dump else { return };
        let method = imported.frames[0].method;
        let name = format!("{}::{}", method.owner(), method.name());
        if wanted == "names" && stage != "optimized" {
            eprintln!("{name} ({stage}, {} instructions)", imported.function.insts.len());
        } else if name.contains(wanted) {
            let symbol = |symbol: Symbol| imported.names[symbol.index()].to_string();
            eprintln!("; {name}, {stage}\n{}", imported.function.display(&symbol));
        }
    }
}

/// What a field holds, once its type is initialized.
pub fn static_value(field: Field) -> Option<StaticValue> {
    // Without an initializer, the runtime itself may be what sets it.
    if !matches!(field.owner().initializer(), Ok(Some(_))) || !claret_vm::is_initialized(field.owner()) {
        return None;
    }
    let bits = claret_vm::static_bits(field)?;
    let object = field.ty().ok()?.is_reference().then(|| bits.object()).flatten();
    Some(object.map_or(StaticValue::Bits(bits.usize() as i64), |object| StaticValue::Object(object.ty())))
}

impl Resolver for Jit {
    fn body(&self, method: Method) -> Result<Option<Arc<Body>>, LoadError> {
        crate::background::poll();
        claret_stubs::body(method)
    }

    fn calli_stub(&self, caller: Method, signature: &claret_types::Signature) -> Result<Option<Method>, LoadError> {
        claret_stubs::marshalling::calli_stub(caller.assembly(), signature)
    }

    fn sharing(&self) -> Sharing {
        claret_vm::sharing()
    }

    fn is_initialized(&self, ty: Type) -> bool {
        claret_vm::is_initialized(ty)
    }

    fn static_value(&self, field: Field) -> Option<StaticValue> {
        let value = static_value(field)?;
        Some(if self.saved().is_none_or(|saved| saved.may_fold(field, value)) { value } else { StaticValue::Withheld })
    }

    fn profile(&self, method: Method) -> Option<&dyn Profile> {
        Baseline::of(method).map(|baseline| baseline as &dyn Profile).or_else(|| self.saved()?.profile(method))
    }

    fn enough_calls(&self) -> u32 {
        self.options.policy.enough_calls()
    }

    fn tactics(&self) -> Tactics {
        Tactics {
            inline_caches: self.options.inline_caches,
            fails_at_random: self.options.policy == Policy::Stress,
            ..Tactics::default()
        }
    }

    fn sole_override(&self, method: Method) -> Option<Method> {
        claret_vm::Overrides::of(method).sole()
    }

    fn is_watched(&self, method: Method) -> bool {
        crate::watch::is_watched(method)
    }

    fn flows(&self) -> &FlowCache {
        &self.flows
    }
}
