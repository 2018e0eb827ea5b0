//! The compiler's pipeline: import, optimize, generate code, install.

use std::sync::{Arc, OnceLock};

use claret_import::{FlowCache, Imported, Profile, Resolver, StaticValue, Tactics, Tier};
use claret_ir::Symbol;
use claret_types::{Body, Field, LoadError, Method, Type};
use claret_vm::{CompiledCode, Thread};

use crate::baseline::Baseline;
use crate::failure::{NotCompiled, contained};
use crate::saved::Saved;
use crate::speculation::Speculation;
use crate::switches::{self, Switch};
use crate::tiers::Policy;
use crate::{link, stats};

pub struct Jit {
    flows: FlowCache,
    policy: Policy,
    /// Set as the runtime starts, unless saved code is off.
    pub saved: OnceLock<&'static Saved>,
    /// Print the IR of the methods whose names contain this; for `names`, list every method.
    dump: Option<String>,
}

impl Jit {
    pub fn new(policy: Policy, dump: Option<String>) -> Jit {
        Jit { flows: FlowCache::default(), policy, saved: OnceLock::new(), dump }
    }

    pub fn saved(&self) -> Option<&'static Saved> {
        self.saved.get()?.current()
    }

    /// The whole method, or its rest from the loop at an IL offset, for a tier that compiles.
    pub fn import(&self, method: Method, loop_offset: Option<u32>, tier: Tier) -> Result<Imported, NotCompiled> {
        contained(method, || match loop_offset {
            Some(offset) => Ok(claret_import::import_loop(self, method, offset, tier)?),
            None => Ok(claret_import::import(self, method, tier)?),
        })
    }

    pub fn compile(
        &self,
        cx: &Thread,
        mut imported: Imported,
        speculation: Option<Arc<Speculation>>,
    ) -> Result<&'static CompiledCode, NotCompiled> {
        let method = imported.frames[0].method;
        self.dump("imported", &imported);
        let began = std::time::Instant::now();
        let code = cx.blocking(|| {
            contained(method, || {
                claret_opt::optimize(&mut imported.function, switches::optimizer());
                self.dump("optimized", &imported);
                Ok(claret_codegen::compile(&imported.function)?)
            })
        })?;
        stats::METHODS_COMPILED.increment();
        claret_corelib::count_compilation(imported.body.as_ref().map_or(0, |body| body.code.len()), began.elapsed());
        if let Some((saved, speculation)) =
            self.saved().filter(|saved| saved.sharing == imported.sharing).zip(speculation.as_ref())
        {
            saved.journal.compiled(speculation.loop_offset, &imported, &code);
        }
        let code = link::install(cx, &imported, code, &|index| {
            speculation.as_ref().expect("only speculative code has exits").exit(&imported.exits[index])
        })
        .map_err(NotCompiled::Link)?;
        if self.dump.as_deref() == Some("names") {
            eprintln!("{}::{} (installed at {:x} {:x})", method.owner(), method.name(), code.address, code.size);
        }
        Ok(code)
    }

    pub fn dump(&self, stage: &str, imported: &Imported) {
        let Some(wanted) = &self.dump else { return };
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
    field.owner().initializer().ok()?.filter(|_| claret_vm::is_initialized(field.owner()))?;
    let bits = claret_vm::static_bits(field)?;
    let object = field.ty().ok()?.is_reference().then(|| bits.object()).flatten();
    Some(object.map_or(StaticValue::Bits(bits.usize() as i64), |object| StaticValue::Object(object.ty())))
}

impl Resolver for Jit {
    fn body(&self, method: Method) -> Result<Option<Arc<Body>>, LoadError> {
        claret_corelib::body(method)
    }

    fn calli_stub(&self, caller: Method, signature: &claret_types::Signature) -> Result<Option<Method>, LoadError> {
        claret_corelib::calli_stub(caller.assembly(), signature)
    }

    fn sharing(&self) -> claret_types::Sharing {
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
        self.policy.enough_calls()
    }

    fn tactics(&self) -> Tactics {
        Tactics {
            inline_caches: Switch::InlineCaches.is_on(),
            fails_at_random: self.policy == Policy::Stress,
            counts_turns: false,
            fuses: claret_codegen::features().fma,
        }
    }

    fn sole_override(&self, method: Method) -> Option<Method> {
        claret_vm::Overrides::of(method).sole()
    }

    fn flows(&self) -> &FlowCache {
        &self.flows
    }
}
