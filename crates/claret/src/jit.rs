//! The compiler's pipeline: import, optimize, generate code, install.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use claret_import::{FlowCache, Imported, Resolver};
use claret_ir::Symbol;
use claret_types::{Body, LoadError, Method, Type};
use claret_vm::{CompiledCode, Engine, Thread, Throws};

use crate::{link, stats};

pub struct Jit {
    flows: FlowCache,
    /// Print the IR of the methods whose names contain this; for `names`, list every method.
    dump: Option<String>,
}

impl Jit {
    pub fn new(dump: Option<String>) -> Jit {
        Jit { flows: FlowCache::default(), dump }
    }

    fn finish(&self, cx: &Thread, mut imported: Imported) -> Throws<&'static CompiledCode> {
        let method = imported.frames[0].method;
        self.dump("imported", &imported);
        let code = cx.blocking(|| {
            claret_opt::optimize(&mut imported.function);
            self.dump("optimized", &imported);
            claret_codegen::compile(&imported.function)
        });
        let code =
            code.map_err(|error| LoadError::invalid_program(format!("{method} cannot be compiled: {error}.")))?;
        stats::METHODS_COMPILED.fetch_add(1, Relaxed);
        link::install(cx, &imported, code)
    }

    fn dump(&self, stage: &str, imported: &Imported) {
        let Some(wanted) = &self.dump else { return };
        let method = imported.frames[0].method;
        let name = format!("{}::{}", method.owner(), method.name());
        if wanted == "names" && stage == "imported" {
            eprintln!("{name} ({} instructions)", imported.function.insts.len());
        } else if name.contains(wanted) {
            let symbol = |symbol: Symbol| imported.names[symbol.index()].to_string();
            eprintln!("; {name}, {stage}\n{}", imported.function.display(&symbol));
        }
    }
}

impl Engine for Jit {
    fn compile(&self, cx: &Thread, method: Method) -> Throws<&'static CompiledCode> {
        self.finish(cx, claret_import::import(self, method)?)
    }

    fn compile_filter(&self, cx: &Thread, method: Method, clause: usize) -> Throws<&'static CompiledCode> {
        self.finish(cx, claret_import::import_filter(self, method, clause)?)
    }
}

impl Resolver for Jit {
    fn body(&self, method: Method) -> Result<Option<Arc<Body>>, LoadError> {
        claret_corelib::body(method)
    }

    fn calli_stub(&self, caller: Method, signature: &claret_types::Signature) -> Result<Option<Method>, LoadError> {
        claret_corelib::calli_stub(caller.assembly(), signature)
    }

    fn is_initialized(&self, ty: Type) -> bool {
        claret_vm::is_initialized(ty)
    }

    fn flows(&self) -> &FlowCache {
        &self.flows
    }
}
