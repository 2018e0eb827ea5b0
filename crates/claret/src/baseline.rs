//! A method in the interpreter: its bytecode, its heat, and its ways into compiled code.

use std::any::Any;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};

use claret_import::{Imported, Likely, Name, Profile, Tier};
use claret_interp::{Code, Host, Seen};
use claret_ir::{Site, Symbol};
use claret_types::{LoadError, Method, MethodKind, Type};
use claret_vm::{Interpreted, Outcome, Registers, Thread, Throws, TypeHandle};
use parking_lot::Mutex;

use crate::speculation::Speculation;
use crate::tiers::{CALL_HEAT, Policy, Tiers};
use crate::{link, stats};

/// The times that a method's code may be dropped before it is compiled without exits.
const MOST_DROPS: u32 = 2;

pub struct Baseline {
    pub tiers: &'static Tiers,
    code: Code,
    names: Box<[Name]>,
    failures: Box<[LoadError]>,
    /// For a continuation, that of the next frame in.
    inner: Option<usize>,
    /// The offsets at which guesses have proved wrong.
    exits: Mutex<Vec<u32>>,
    /// How often its code has been dropped.
    drops: AtomicU32,
    heat: AtomicU32,
    is_queued: AtomicBool,
    /// Compiling it may load an assembly or run managed code, which only a thread that calls it may do.
    pub needs_caller: AtomicBool,
    /// Compiled code by the IL offset of the loop that it starts at; `None` where compiling failed.
    loop_entries: Mutex<Vec<(u32, Option<usize>)>>,
}

impl Baseline {
    pub fn new(tiers: &'static Tiers, imported: Imported, inner: Option<usize>) -> Baseline {
        let origin = |site: Site| {
            let site = imported.sites[site.index()];
            (site.frame, site.il_offset, site.clause)
        };
        let code = claret_interp::lower(
            &imported.function,
            imported.names.len(),
            &origin,
            link::outline(&imported),
            imported.home,
        );
        let method = code.map.method();
        let needs_caller =
            method.kind() == MethodKind::Synthetic || method.pinvoke().is_some() || tiers.policy == Policy::Stress;
        Baseline {
            tiers,
            code,
            names: imported.names.into(),
            failures: imported.failures.into(),
            inner,
            exits: Mutex::default(),
            drops: 0.into(),
            heat: 0.into(),
            is_queued: false.into(),
            needs_caller: needs_caller.into(),
            loop_entries: Mutex::default(),
        }
    }

    pub fn of(method: Method) -> Option<&'static Baseline> {
        (claret_vm::interpreted(method)? as &dyn Any).downcast_ref()
    }

    pub fn method(&self) -> Method {
        self.code.map.method()
    }

    /// Threads may lose each other's updates, which only delays promotion.
    fn warm(&self, amount: u32) -> u32 {
        let heat = self.heat.load(Relaxed).saturating_add(amount).min(u32::MAX - 1);
        self.heat.store(heat, Relaxed);
        heat
    }

    /// The method's code, if this thread has compiled it now.
    #[cold]
    fn promote(&'static self, cx: &Thread) -> Option<usize> {
        if !self.needs_caller.load(Relaxed) && !cx.is_deep() {
            if !self.is_queued.load(Relaxed) && !self.is_queued.swap(true, Relaxed) {
                self.tiers.queue.push(self.tiers, self);
            }
            return None;
        }
        // Compiling may call this very method. If it fails, the method stays interpreted for a while.
        self.heat.store(0, Relaxed);
        let imported = claret_import::import(&self.tiers.jit, self.method(), self.tier()).ok()?;
        self.install(cx, imported)
    }

    pub fn install(&'static self, cx: &Thread, imported: Imported) -> Option<usize> {
        let is_final = imported.exits.is_empty();
        let code = self.tiers.jit.compile(cx, imported, Some(Speculation::new(self, None))).ok()?.address;
        claret_vm::promote(self.method(), code, is_final);
        Some(code)
    }

    /// What to compile it as next. Repeated failure ends in general code.
    pub fn tier(&self) -> Tier {
        if self.drops.load(Relaxed) < MOST_DROPS { Tier::Speculative } else { Tier::Optimized }
    }

    pub fn heat(&self) -> u32 {
        self.heat.load(Relaxed)
    }

    pub fn note_exit(&self, il_offset: u32) {
        let mut exits = self.exits.lock();
        if !exits.contains(&il_offset) {
            exits.push(il_offset);
        }
    }

    /// Gives up the code for the whole method, or that which starts at a loop.
    pub fn drop_code(&self, il_offset: Option<u32>) {
        self.drops.fetch_add(1, Relaxed);
        match il_offset {
            Some(offset) => self.loop_entries.lock().retain(|entry| entry.0 != offset),
            None => {
                self.heat.store(0, Relaxed);
                self.is_queued.store(false, Relaxed);
                claret_vm::demote(self.method());
            }
        }
    }

    pub fn interpret(&'static self, cx: &Thread, registers: &mut Registers) -> Outcome {
        self.code.run(cx, self, registers)
    }

    /// Continuations share the loop entries of the method's own bytecode.
    fn shared_loop_entry(&'static self, cx: &Thread, il_offset: u32, turns: u32) -> Option<usize> {
        let known = self.loop_entries.lock().iter().find(|entry| entry.0 == il_offset).map(|entry| entry.1);
        if known.is_some() || turns < self.tiers.policy.replacement_turns() {
            return known?;
        }
        let compile = || {
            let imported = claret_import::import_loop(&self.tiers.jit, self.method(), il_offset, self.tier()).ok()?;
            Some(self.tiers.jit.compile(cx, imported, Some(Speculation::new(self, Some(il_offset)))).ok()?.address)
        };
        let entry = compile();
        self.loop_entries.lock().push((il_offset, entry));
        entry
    }
}

impl Interpreted for Baseline {
    fn run(&'static self, cx: &Thread, registers: &mut Registers) -> Outcome {
        if self.warm(CALL_HEAT) >= self.tiers.policy.promotion_heat()
            && let Some(code) = claret_vm::keeping_errno(|| self.promote(cx))
        {
            return Outcome::Jump(code);
        }
        self.interpret(cx, registers)
    }
}

impl Host for Baseline {
    fn resolve(&self, cx: &Thread, symbol: Symbol) -> Throws<usize> {
        link::resolve(cx, &self.names[symbol.index()], &self.failures, &|_| self.inner.expect("a callee was saved"))
    }

    fn loop_entry(&self, cx: &Thread, il_offset: u32, turns: u32) -> Option<usize> {
        Baseline::of(self.method())?.shared_loop_entry(cx, il_offset, turns).inspect(|_| stats::OSR_ENTRIES.increment())
    }

    fn loop_period(&self) -> u32 {
        self.tiers.policy.replacement_turns().min(256)
    }

    fn looped(&self, turns: u32) {
        self.warm(turns);
    }
}

impl Profile for Baseline {
    fn count(&self, offset: u32) -> Option<u32> {
        self.code.profile.count(offset)
    }

    fn has_exited_at(&self, offset: u32) -> bool {
        self.exits.lock().contains(&offset)
    }

    fn types(&self, offset: u32) -> Vec<Likely<Type>> {
        // SAFETY: a probe of types records method tables, and the importer asks at the same instruction.
        let likely = |Seen { value, share }| Likely { what: unsafe { TypeHandle::from_address(value) }.ty(), share };
        self.code.profile.types(offset).into_iter().map(likely).collect()
    }

    fn targets(&self, offset: u32) -> Vec<Likely<Method>> {
        let likely = |Seen { value, share }| {
            let is_plain =
                |method: &Method| claret_vm::entry(*method) == value && method.kind() == MethodKind::Metadata;
            Some(Likely { what: claret_vm::method_of_entry(value).filter(is_plain)?, share })
        };
        self.code.profile.values(offset).into_iter().filter_map(likely).collect()
    }
}
