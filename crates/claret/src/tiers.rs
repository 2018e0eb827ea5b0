//! Which tier a method starts in, and when it moves up.

use claret_import::{Imported, Tier};
use claret_types::{Lifetime, LoadError, Method};
use claret_vm::{Engine, Prepared, Thread, Throws};

use crate::background::Queue;
use crate::baseline::Baseline;
use crate::failure::{NotCompiled, contained};
use crate::jit::Jit;
use crate::saved::Saved;
use crate::{link, stats};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Policy {
    Adaptive,
    Jit,
    Interpret,
    /// Every hand-over happens as early as it can, on whatever little has been profiled.
    Stress,
}

impl Policy {
    /// The default is first.
    pub const ALL: [(&str, Policy); 4] = [
        ("adaptive", Policy::Adaptive),
        ("jit", Policy::Jit),
        ("interpret", Policy::Interpret),
        ("stress", Policy::Stress),
    ];

    /// The heat at which a method is compiled. A turn of a loop adds 1, and a call [`CALL_HEAT`].
    pub fn promotion_heat(self) -> u32 {
        match self {
            Policy::Interpret => u32::MAX,
            Policy::Stress => CALL_HEAT + 1,
            Policy::Adaptive | Policy::Jit => 400 * CALL_HEAT,
        }
    }

    /// The calls after which a block that has not run is taken to be rare.
    pub fn enough_calls(self) -> u32 {
        if self == Policy::Stress { 1 } else { 100 }
    }

    /// The failed guards that code survives. A few cost less than compiling it again.
    pub fn tolerated_failures(self) -> u32 {
        if self == Policy::Stress { 3 } else { 100 }
    }

    /// The turns of its loops after which a running frame moves to code that starts at the loop.
    pub fn replacement_turns(self) -> u32 {
        if self == Policy::Stress { 2 } else { 8192 }
    }
}

pub const CALL_HEAT: u32 = 8;

pub struct Tiers {
    pub policy: Policy,
    pub jit: Jit,
    pub queue: Queue,
}

impl Tiers {
    pub fn start(policy: Policy, jit: Jit) -> &'static Tiers {
        Box::leak(Box::new(Tiers { policy, jit, queue: Queue::default() }))
    }

    /// Compiles what `import` gives for a tier, or interprets it if the compiler fails.
    fn compile(
        &'static self,
        cx: &Thread,
        method: Method,
        import: impl Fn(Tier) -> Result<Imported, LoadError>,
    ) -> Throws<Prepared> {
        let imported = contained(method, || Ok(import(Tier::Optimized)?));
        match imported.and_then(|imported| self.jit.compile(cx, imported, None)) {
            Ok(code) => Ok(Prepared::Code(code.address)),
            Err(NotCompiled::Load(error)) => Err(error.into()),
            Err(NotCompiled::Link(thrown)) => Err(thrown),
            Err(failure @ NotCompiled::Failed(_)) => {
                let baseline = self.new_baseline(import(Tier::Interpreted)?);
                baseline.note(&failure);
                Ok(Prepared::Interpreted(baseline))
            }
        }
    }

    fn new_baseline(&'static self, imported: Imported) -> Box<Baseline> {
        self.jit.dump("interpreted", &imported);
        stats::METHODS_INTERPRETED.increment();
        Box::new(Baseline::new(self, imported, None))
    }

    fn interpret(&'static self, imported: Imported) -> Prepared {
        Prepared::Interpreted(self.new_baseline(imported))
    }

    /// Bytecode in place of compiled code from a loop on. Moving there, a frame lets its dead variables go.
    pub fn interpret_loop(&'static self, method: Method, il_offset: u32) -> Option<usize> {
        let imported = claret_import::import_loop(&self.jit, method, il_offset, Tier::Interpreted).ok()?;
        Some(claret_vm::anonymous_entry(method.lifetime(), self.interpret(imported)))
    }

    pub fn saved(&self) -> Option<&'static Saved> {
        self.jit.saved()
    }

    /// A method that started in saved code has none until it needs one.
    pub fn baseline(&'static self, method: Method) -> Option<&'static Baseline> {
        Baseline::of(method).filter(|baseline| baseline.is_current()).or_else(|| {
            let sharing = claret_vm::sharing();
            let imported = claret_import::import(&self.jit, method, Tier::Interpreted).ok()?;
            claret_vm::replace(method, self.interpret(imported), sharing);
            Baseline::of(method)
        })
    }

    /// Moves a hot method from its general code to the interpreter. It can go back while it is being compiled.
    pub fn profile(&'static self, cx: &Thread, method: Method, general: Option<usize>) {
        self.baseline(method).into_iter().for_each(|baseline| baseline.take_over(cx, general));
    }

    /// A token that does not resolve now may by the first call, once the program has added its handlers.
    pub fn prepare_early(&self, cx: &Thread, method: Method) {
        let sharing = claret_vm::sharing();
        let prepare = || {
            if let Some(saved) = self.saved().and_then(|saved| saved.prepare(cx, method).ok()?) {
                return Some(saved);
            }
            let imported = self.jit.import(method, None, Tier::Optimized).ok()?;
            (imported.failures.is_empty() && link::load_types(imported.names.iter()).is_ok()).then_some(())?;
            Some(Prepared::Code(self.jit.compile(cx, imported, None).ok()?.address))
        };
        if self.policy != Policy::Interpret
            && cx.runs_il(method)
            && !claret_vm::is_prepared(method)
            && let Some(prepared) = prepare().filter(|_| !claret_vm::is_prepared(method))
        {
            claret_vm::replace(method, prepared, sharing);
        }
    }
}

impl Engine for &'static Tiers {
    /// An interpreted frame may take thirty times the stack of CoreCLR's smallest. Other policies compile a recursion
    /// once it is deep.
    fn stack_factor(&self) -> usize {
        if self.policy == Policy::Interpret { 48 } else { 8 }
    }

    fn unloading(&self, has_ended: &dyn Fn(Lifetime) -> bool) {
        self.queue.forget(has_ended);
    }

    fn prepare(&self, cx: &Thread, method: Method, ahead: bool) -> Throws<Prepared> {
        let saved = self.saved().filter(|_| !Baseline::of(method).is_some_and(Baseline::is_current));
        if let Some(prepared) = saved.map(|saved| saved.prepare(cx, method)).transpose()?.flatten() {
            return Ok(prepared);
        }
        let must_interpret = self.policy == Policy::Interpret;
        if must_interpret || self.policy != Policy::Jit && !ahead {
            let imported = claret_import::import(&self.jit, method, Tier::Interpreted)?;
            if must_interpret || !imported.has_closed_loop {
                return Ok(self.interpret(imported));
            }
        }
        self.compile(cx, method, |tier| claret_import::import(&self.jit, method, tier))
    }

    fn filter(&self, cx: &Thread, method: Method, clause: usize) -> Throws<usize> {
        let import = |tier| claret_import::import_filter(&self.jit, method, clause, tier);
        let prepared = match self.policy {
            Policy::Interpret => self.interpret(import(Tier::Interpreted)?),
            _ => self.compile(cx, method, import)?,
        };
        Ok(prepared.code().unwrap_or_else(|| claret_vm::anonymous_entry(method.lifetime(), prepared)))
    }
}
