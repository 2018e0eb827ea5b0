//! Which tier a method starts in, and carrying out each step that [`crate::state`] decides on.
//!
//! Code that is made for a method is installed only if no first domain has been created since it was begun, which
//! [`claret_vm::replace`] checks against the sharing that it is given.

use std::sync::atomic::Ordering::Relaxed;

use claret_import::{Exit, ExitCause, Imported, Profile, SavedFrame, Tier};
use claret_interp::AtLoop;
use claret_types::{Lifetime, LoadError, Method, NoLoading, Sharing};
use claret_vm::{Engine, Prepared, Thread, Throws};

use crate::background::{Compiler, Queue};
use crate::baseline::{Baseline, Driver};
use crate::bytecode::Bytecode;
use crate::first_tier::FirstTier;
use crate::general::GeneralCode;
use crate::history::Event;
use crate::jit::{Jit, Part};
use crate::operations::Operations;
use crate::options::{Options, Policy};
use crate::quick;
use crate::refusal::{NotCompiled, Refusal};
use crate::saved::SavedCode;
use crate::speculation::{self, Recovery, Speculation};
use crate::state::{Action, GeneralStage, Trigger};
use crate::stats::{Phase, Stats};
use crate::tree_plan::Limits;
use crate::{debuggable, link, recording, watch};

/// The engine of one runtime.
pub struct Tiers {
    jit: &'static Jit,
    first: FirstTier,
    queue: Queue,
}

impl Tiers {
    pub fn start(options: Options) -> &'static Tiers {
        let jit = &*Box::leak(Box::new(Jit::new(options)));
        Box::leak(Box::new(Tiers { jit, first: FirstTier::new(jit), queue: Queue::new(&jit.options) }))
    }

    pub fn options(&self) -> &Options {
        &self.jit.options
    }

    pub fn stats(&self) -> &Stats {
        &self.jit.stats
    }

    /// Must precede any managed code.
    pub fn use_saved_code(&self, saved: &'static dyn SavedCode) {
        self.jit.saved.get_or_init(|| saved);
    }

    /// The IR that the method would be compiled from now.
    pub fn optimized_ir(&self, method: Method) -> Result<Imported, LoadError> {
        let tier = Baseline::of(method).map_or(Tier::Optimized, Baseline::tier);
        let mut imported = claret_import::import(self.jit, method, tier)?;
        claret_opt::optimize(&mut imported.function, self.options().optimizer());
        Ok(imported)
    }
}

/// A method's first code.
impl Tiers {
    fn new_baseline(&'static self, method: Method, bytecode: Bytecode) -> Box<Baseline> {
        self.stats().methods_interpreted.increment();
        Box::new(Baseline::new(self, method, bytecode))
    }

    /// With bytecode that is the method's own.
    fn interpret_part(&'static self, method: Method, part: Part) -> Result<Box<Baseline>, LoadError> {
        Ok(self.new_baseline(method, self.first.lower(self.jit.import_to_interpret(method, part)?)))
    }

    /// Code without a profile or guesses, which is never replaced.
    fn final_code(&self, cx: &Thread, mut imported: Imported) -> Result<Prepared, NotCompiled> {
        let code = self.jit.generate(cx, &mut imported)?;
        let code = self.jit.link(cx, &imported, code, &|_| unreachable!("only speculative code has exits"))?;
        Ok(Prepared::Code(code.address))
    }

    fn compile_at_once(&'static self, cx: &Thread, method: Method, part: Part) -> Throws<Prepared> {
        let imported = self.jit.import_to_compile(method, part, Tier::Optimized);
        self.or_interpreted(method, part, imported.and_then(|imported| self.final_code(cx, imported)))
    }

    /// If the compiler has failed, the method is interpreted after all.
    fn or_interpreted(
        &'static self,
        method: Method,
        part: Part,
        compiled: Result<Prepared, NotCompiled>,
    ) -> Throws<Prepared> {
        match compiled {
            Ok(prepared) => Ok(prepared),
            Err(NotCompiled::Load(error)) => Err(error.into()),
            Err(NotCompiled::Link(thrown)) => Err(thrown),
            Err(failure @ NotCompiled::Failed(_)) => {
                let baseline = self.interpret_part(method, part)?;
                self.not_compiled(&baseline, &failure);
                Ok(Prepared::Interpreted(baseline))
            }
        }
    }

    /// `None` if saved code is off.
    fn first_saved_code(
        &self,
        cx: &Thread,
        method: Method,
        is_imported: bool,
    ) -> Throws<Option<Result<Prepared, Refusal>>> {
        let Some(saved) = self.jit.saved() else { return Ok(None) };
        let mut outcome = match watch::is_spoiled(method) {
            true => Err(Refusal::Watched),
            false => self.stats().time(Phase::LinkSavedCode, || saved.prepare(cx, method, is_imported))?,
        };
        if outcome.as_ref().is_ok_and(|prepared| !debuggable::suits(prepared)) {
            watch::spoil(method);
            outcome = Err(Refusal::Watched);
        }
        match outcome {
            Ok(_) => self.stats().methods_from_image.increment(),
            Err(Refusal::AssemblyPending) if !is_imported => {}
            Err(Refusal::Emitted) => self.stats().refused(Refusal::Emitted),
            Err(refusal) => {
                self.stats().methods_not_from_image.increment();
                self.stats().refused(refusal);
            }
        }
        Ok(Some(outcome))
    }

    /// Gives a method code before its first call. Whatever goes wrong is left for that call to meet.
    pub(crate) fn prepare_early(&self, cx: &Thread, method: Method) {
        if self.options().policy == Policy::Interpret || !cx.runs_il(method) || claret_vm::is_prepared(method) {
            return;
        }
        let sharing = claret_vm::sharing();
        let prepared = match self.first_saved_code(cx, method, false) {
            Ok(Some(Ok(saved))) => Ok(saved),
            _ => self.jit.import_early(method, Tier::Optimized).and_then(|imported| self.final_code(cx, imported)),
        };
        match prepared {
            Ok(_) if claret_vm::is_prepared(method) => {}
            Ok(prepared) => claret_vm::replace(method, prepared, sharing),
            Err(failure) => self.stats().refused(failure.refusal()),
        }
    }

    /// A method that started in saved code has none until it needs one.
    fn baseline(&'static self, method: Method) -> Option<&'static Baseline> {
        if let Some(known) = Baseline::of(method).filter(|baseline| baseline.is_current()) {
            return Some(known);
        }
        let sharing = claret_vm::sharing();
        match self.first.bytecode(method) {
            Ok(bytecode) => {
                claret_vm::replace(method, Prepared::Interpreted(self.new_baseline(method, bytecode)), sharing);
                Baseline::of(method)
            }
            Err(error) => {
                self.stats().refused(NotCompiled::Load(error).refusal());
                None
            }
        }
    }
}

impl Engine for &'static Tiers {
    /// An interpreted frame may take thirty times the stack of CoreCLR's smallest. Other policies compile a recursion
    /// once it is deep.
    fn stack_factor(&self) -> usize {
        if self.options().policy == Policy::Interpret { 48 } else { 8 }
    }

    fn unloading(&self, has_ended: &dyn Fn(Lifetime) -> bool) {
        self.queue.forget(has_ended);
        if let Some(saved) = self.jit.saved.get() {
            saved.unloading(has_ended);
        }
    }

    fn edited(&self, cx: &Thread, assembly: claret_types::Assembly, methods: &[claret_metadata::Token]) {
        debuggable::discard_edited(cx, &methods.iter().map(|&token| watch::Source { assembly, token }).collect());
    }

    fn accepts(&self, prepared: &Prepared) -> bool {
        debuggable::suits(prepared)
    }

    fn prepare(&self, cx: &Thread, method: Method, ahead: bool) -> Throws<Prepared> {
        if watch::is_watched(method) {
            return self.or_interpreted(method, Part::Whole, debuggable::compile(self.jit, cx, method));
        }
        let mut not_linked = None;
        if !Baseline::of(method).is_some_and(Baseline::is_current) {
            match self.first_saved_code(cx, method, false)? {
                Some(Ok(prepared)) => return Ok(prepared),
                Some(Err(refusal)) => not_linked = Some(refusal),
                None => {}
            }
        }
        let must_interpret = self.options().policy == Policy::Interpret;
        if must_interpret || self.options().policy != Policy::Jit && !ahead {
            let bytecode = self.first.bytecode(method)?;
            if not_linked == Some(Refusal::AssemblyPending)
                && bytecode.failures.is_empty()
                && let Some(Ok(prepared)) = self.first_saved_code(cx, method, true)?
            {
                return Ok(prepared);
            }
            if must_interpret || !bytecode.has_closed_loop {
                let mut baseline = self.new_baseline(method, bytecode);
                baseline.not_linked = not_linked;
                if let Some(saved) = self.jit.saved().filter(|_| !baseline.is_shared()) {
                    saved.want_unshared(method);
                }
                return Ok(Prepared::Interpreted(baseline));
            }
        }
        self.compile_at_once(cx, method, Part::Whole)
    }

    fn filter(&self, cx: &Thread, method: Method, clause: usize) -> Throws<usize> {
        if let Some(saved) = self.jit.saved() {
            match self.stats().time(Phase::LinkSavedCode, || saved.filter(cx, method, clause))? {
                Ok(code) => return Ok(code),
                Err(refusal) => self.stats().refused(refusal),
            }
        }
        let prepared = if self.options().policy == Policy::Interpret {
            Prepared::Interpreted(self.interpret_part(method, Part::Filter(clause))?)
        } else {
            self.compile_at_once(cx, method, Part::Filter(clause))?
        };
        Ok(prepared.code().unwrap_or_else(|| claret_vm::anonymous_entry(method.lifetime(), prepared).address()))
    }
}

/// Compiling a method that has a profile.
impl Tiers {
    fn not_compiled(&self, baseline: &Baseline, failure: &NotCompiled) {
        let refusal = failure.refusal();
        self.stats().refused(refusal);
        baseline.career().history.add(Event::NotCompiled(refusal, failure.detail()));
        // Whatever does not load now may later.
        if refusal == Refusal::CompilerFailed {
            baseline.apply(Trigger::CompilerFailed);
        }
    }

    /// `heat` is for the method's history. Code for the whole method goes into its cell.
    fn compile(
        &'static self,
        cx: &Thread,
        baseline: &Baseline,
        part: Part,
        heat: u32,
        import: impl FnOnce() -> Result<Imported, NotCompiled>,
    ) -> Option<usize> {
        if !baseline.state().may_be_compiled() {
            return None;
        }
        let outcome = import().and_then(|imported| self.compile_imported(cx, baseline, part, heat, imported));
        match outcome {
            Ok(prepared) if matches!(part, Part::Whole) => Self::install(baseline, prepared),
            Ok(prepared) => prepared.code(),
            Err(failure) => {
                self.not_compiled(baseline, &failure);
                None
            }
        }
    }

    fn compile_imported(
        &'static self,
        cx: &Thread,
        baseline: &Baseline,
        part: Part,
        heat: u32,
        mut imported: Imported,
    ) -> Result<Prepared, NotCompiled> {
        baseline.career().history.add_compilation(&imported, part.loop_offset(), heat);
        let speculation = Speculation::new(baseline.method(), part.loop_offset());
        let code = self.jit.generate(cx, &mut imported)?;
        if let Some(saved) = self.jit.saved_for(imported.sharing)
            && let Err(refusal) = saved.compiled(part.loop_offset(), &imported, &code)
        {
            self.stats().refused(refusal);
            baseline.career().history.add(Event::NotSaved(refusal));
        }
        let code = self.jit.link(cx, &imported, code, &|index| speculation.entry(self, &imported.exits[index]))?;
        Ok(if imported.exits.is_empty() { Prepared::Code(code.address) } else { Prepared::Provisional(code.address) })
    }

    fn compile_here(
        &'static self,
        cx: &Thread,
        baseline: &Baseline,
        part: Part,
        tier: Tier,
        heat: u32,
    ) -> Option<usize> {
        self.compile(cx, baseline, part, heat, || self.jit.import_to_compile(baseline.method(), part, tier))
    }

    /// The state changes first, so that a guard which fails at once in another thread finds a method to demote.
    fn install(baseline: &Baseline, prepared: Prepared) -> Option<usize> {
        let code = prepared.code();
        baseline.apply(Trigger::Installed);
        claret_vm::replace(baseline.method(), prepared, baseline.sharing());
        code
    }
}

impl Tiers {
    fn compile_quickly(&'static self, cx: &Thread, baseline: &'static Baseline) -> Result<(), Refusal> {
        let mut imported = self.jit.import_quickly(baseline.method()).map_err(|_| Refusal::NoQuickCode)?;
        if imported.has_closed_loop || !imported.is_whole || link::check_imports(imported.names.iter()).is_err() {
            return Err(Refusal::NoQuickCode);
        }
        let code = self
            .jit
            .generate_with(cx, &mut imported, claret_opt::optimize_quickly)
            .map_err(|_| Refusal::NoQuickCode)?;
        let counts = quick::new_counts(baseline).map_err(|_| Refusal::LinkThrew)?;
        let exits = |index: usize| self.loop_exit(&imported.exits[index]);
        let install = || link::install_counting(cx, &imported, code, &exits, counts);
        let code = self.stats().time(Phase::Link, install).map_err(|_| Refusal::LinkThrew)?;
        let career = baseline.career();
        let general = GeneralCode { address: code.address, calls: &counts[0], turns: &counts[1] };
        career.general_code.get_or_init(|| general);
        career.history.add(Event::CompiledQuickly { heat: baseline.heat() });
        self.stats().methods_compiled_quickly.increment();
        if baseline.apply(Trigger::HasQuickCode) == Action::InstallQuickCode {
            Self::use_general_code(baseline);
        }
        Ok(())
    }

    fn use_general_code(baseline: &Baseline) {
        if let Some(code) = baseline.general_code() {
            code.renew();
            claret_vm::replace(baseline.method(), Prepared::Provisional(code.address), baseline.sharing());
        }
    }
}

impl Compiler for Tiers {
    fn forget_caches(&self) {
        self.jit.flows.clear();
    }
    /// It loads no assembly and runs no managed code: a method that needs either is left to its next caller.
    fn compile_in_background(&'static self, cx: &Thread, _: &NoLoading, baseline: &'static Baseline, is_quick: bool) {
        if is_quick {
            match self.compile_quickly(cx, baseline) {
                Ok(()) => return,
                Err(refusal) => self.stats().refused(refusal),
            }
        }
        let import = || {
            let imported = self.jit.import_early(baseline.method(), baseline.tier())?;
            link::check_imports(imported.names.iter())?;
            Ok(imported)
        };
        if self.compile(cx, baseline, Part::Whole, baseline.heat(), import).is_none() {
            baseline.apply(Trigger::NeedsCaller);
        }
    }
}

/// Saved code, after a method's first call.
impl Tiers {
    /// Gives the addresses that the exits of one piece of saved optimized code call.
    pub fn guard_exits(&'static self, method: Method, loop_offset: Option<u32>) -> impl Fn(&Exit) -> usize {
        let speculation = Speculation::new(method, loop_offset);
        move |exit| speculation.entry(self, exit)
    }

    /// The address that general code calls when one of its loops has run long.
    pub fn loop_exit(&'static self, exit: &Exit) -> usize {
        speculation::loop_exit(self, exit)
    }

    fn saved_optimized(&self, cx: &Thread, method: Method, part: Part, sharing: Sharing) -> Option<Prepared> {
        let saved = self.jit.saved_for(sharing)?;
        let linked = self.stats().time(Phase::LinkSavedCode, || saved.optimized(cx, method, part.loop_offset()));
        match linked.and_then(|code| if debuggable::suits(&code) { Ok(code) } else { Err(Refusal::Watched) }) {
            Ok(prepared) => Some(prepared),
            Err(refusal) => {
                self.stats().refused(refusal);
                if let Some(baseline) = Baseline::of(method) {
                    baseline.career().history.add(Event::NotLinked(refusal));
                }
                None
            }
        }
    }

    fn saved_for_baseline(&self, cx: &Thread, baseline: &Baseline, part: Part) -> Option<Prepared> {
        if !baseline.state().may_use_saved_code() {
            return None;
        }
        self.saved_optimized(cx, baseline.method(), part, baseline.sharing())
    }

    /// Whether an interpreted method is on its way to being compiled, and will want the profiles of those that it
    /// calls. One that runs once, as most do at start-up, has no use for them.
    pub fn wants_profiles(&self, method: Method) -> bool {
        let warm = self.options().policy.promotion_heat() / 16;
        Baseline::of(method).is_some_and(|baseline| baseline.heat() >= warm || baseline.state().has_left_general_code())
    }

    /// One of a method's stages in general code has ended. Returns whether it has moved to saved optimized code.
    pub fn leave_for_saved_code(&self, cx: &Thread, method: Method, sharing: Sharing) -> bool {
        let Some(prepared) = self.saved_optimized(cx, method, Part::Whole, sharing) else { return false };
        claret_vm::replace(method, prepared, sharing);
        true
    }

    /// The calls have run out of general code that a method has gone back to, after it was profiled.
    pub fn ran_general_code(&self, cx: &Thread, method: Method) {
        if let Some(baseline) = Baseline::of(method) {
            baseline.ran_general_code(cx, GeneralCode::CALLS * claret_interp::CALL_HEAT);
        }
    }

    /// Moves a hot method from its general code to the interpreter. It can go back there while it is being compiled.
    pub fn leave_to_be_profiled(&'static self, cx: &Thread, method: Method, general_code: GeneralCode) {
        if let Some(baseline) = self.baseline(method) {
            self.take_over(cx, baseline, Some(general_code));
        }
    }

    fn take_over(&'static self, cx: &Thread, baseline: &Baseline, general_code: Option<GeneralCode>) {
        if baseline.apply(Trigger::LeftGeneralCode) != Action::TakeOver {
            return;
        }
        if let Some(code) = general_code {
            baseline.career().general_code.get_or_init(|| code);
        }
        if let Some(prepared) = self.saved_for_baseline(cx, baseline, Part::Whole) {
            Self::install(baseline, prepared);
        } else if baseline.has_closed_loop {
            self.compile_here(cx, baseline, Part::Whole, Tier::Optimized, 0);
        } else {
            baseline.apply(Trigger::NeedsProfile);
        }
    }
}

impl Driver for Tiers {
    fn options(&self) -> &Options {
        &self.jit.options
    }

    fn operations(&self) -> &Operations {
        &self.jit.operations
    }

    #[cold]
    fn promote(&'static self, cx: &Thread, baseline: &'static Baseline) -> Option<usize> {
        if baseline.state().is_profiling()
            && let Some(prepared) = self.saved_for_baseline(cx, baseline, Part::Whole)
        {
            return Self::install(baseline, prepared);
        }
        match baseline.apply(Trigger::Hot { is_deep: cx.is_deep() }) {
            Action::CompileHere => {
                // Compiling may call this very method. If it fails, the method stays interpreted for a while.
                let heat = baseline.routine.cool();
                return self.compile_here(cx, baseline, Part::Whole, baseline.tier(), heat);
            }
            Action::Enqueue => {
                Self::use_general_code(baseline);
                self.queue.push(baseline, self);
            }
            Action::None | Action::TakeOver | Action::InstallQuickCode | Action::Demote => {}
        }
        None
    }

    fn at_loop(&'static self, cx: &Thread, baseline: &'static Baseline, il_offset: u32, turns: u32) -> AtLoop {
        let part = Part::Loop(il_offset);
        let remember = |entry: Option<usize>| {
            baseline.career().loop_entries.lock().push((il_offset, entry));
            Some(entry)
        };
        let mut known =
            baseline.career().loop_entries.lock().iter().find(|entry| entry.0 == il_offset).map(|entry| entry.1);
        if known.is_none()
            && let Some(saved) = self.saved_for_baseline(cx, baseline, part)
        {
            known = remember(saved.code());
        }
        if recording::start_if_due(baseline, il_offset, turns) {
            return AtLoop::Record;
        }
        if known.is_none() && turns >= self.options().policy.replacement_turns() {
            known = remember(match self.options().policy {
                Policy::Interpret => self.interpret_loop(baseline, part),
                _ => self.compile_here(cx, baseline, part, baseline.tier(), turns),
            });
        }
        let Some(Some(entry)) = known else { return AtLoop::Stay };
        self.stats().osr_entries.increment();
        AtLoop::Enter(entry)
    }

    fn saved_profile(&self, method: Method) -> Option<&'static dyn Profile> {
        self.jit.saved()?.profile(method)
    }
}

impl Tiers {
    /// Bytecode in place of compiled code from a loop on. Moving there, a frame lets its dead variables go.
    fn interpret_loop(&'static self, baseline: &Baseline, part: Part) -> Option<usize> {
        let method = baseline.method();
        match self.interpret_part(method, part) {
            Ok(rest) => Some(claret_vm::anonymous_entry(method.lifetime(), Prepared::Interpreted(rest)).address()),
            Err(error) => {
                self.not_compiled(baseline, &error.into());
                None
            }
        }
    }

    /// Gives up the code for the whole method, or that which starts at a loop.
    fn drop_code(&self, baseline: &Baseline, loop_offset: Option<u32>, failures: u32) {
        if let Some(saved) = self.jit.saved_for(baseline.sharing()) {
            saved.dropped(baseline.method(), loop_offset);
        }
        baseline.career().history.add(Event::Dropped { loop_offset, failures });
        baseline.apply(Trigger::GuessesFailed { is_whole: loop_offset.is_none() });
        baseline.career().loop_entries.lock().retain(|entry| Some(entry.0) != loop_offset);
    }
}

impl Recovery for Tiers {
    fn import_continuation(&'static self, frames: &[SavedFrame]) -> Result<Box<Baseline>, LoadError> {
        let import = || claret_import::import_continuation(self.jit, frames);
        let bytecode = self.first.lower(self.stats().time(Phase::ImportToInterpret, import)?);
        Ok(Box::new(Baseline::new(self, frames[0].method, bytecode)))
    }

    /// Code whose guards keep failing is dropped: its method is profiled again, and compiled without those guesses.
    fn guard_failed(&'static self, speculation: &Speculation, Exit { cause, frames }: &Exit) {
        self.stats().exited(*cause);
        let innermost = frames.last().expect("an exit saves a frame");
        if frames.len() == 1
            && let Some(baseline) = Baseline::of(speculation.method).filter(|baseline| baseline.is_current())
            && let Some(limits) = Limits::of(self.options())
            && baseline.career().trees.has_lost_patience(innermost.il_offset, limits)
        {
            if speculation.trees_version != baseline.career().trees.version() {
                baseline.tree_changed();
            }
            return;
        }
        self.stats().deoptimizations.increment();
        let failures = speculation.failures.fetch_add(1, Relaxed);
        // Each exit from a loop nests a frame, so that code is dropped at once.
        let tolerated = if speculation.loop_offset.is_some() { 0 } else { self.options().policy.tolerated_failures() };
        if failures > tolerated {
            return;
        }
        let guard = (innermost.method, innermost.il_offset, *cause);
        let mut unnoted = speculation.unnoted.lock();
        if !unnoted.contains(&guard) {
            unnoted.push(guard);
        }
        if failures < tolerated && [speculation.method, innermost.method].iter().any(|&it| Baseline::of(it).is_none()) {
            return;
        }
        // Importing may run managed code.
        let guards = std::mem::take(&mut *unnoted);
        drop(unnoted);
        let Some(baseline) = self.baseline(speculation.method) else { return };
        for (method, il_offset, cause) in guards {
            if self.baseline(method).is_some_and(|guessed| guessed.note_exit(il_offset)) {
                baseline.career().history.add(Event::GuardFailed(method, il_offset, cause));
            }
        }
        if failures == tolerated {
            self.drop_code(baseline, speculation.loop_offset, failures + 1);
        }
    }

    /// This frame gathers the profile for compiling its loop, and later calls start in better code or the interpreter.
    fn loop_ran_long(&'static self, cx: &Thread, rest: &'static Baseline, is_first: bool) {
        self.stats().exited(ExitCause::LongLoop);
        if let Some(baseline) = Baseline::of(rest.method()).filter(|baseline| baseline.general_code().is_some()) {
            baseline.ran_general_code(cx, GeneralStage::TURNS as u32);
        } else if is_first && let Some(baseline) = self.baseline(rest.method()) {
            baseline.career().continued.get_or_init(|| rest);
            self.take_over(cx, baseline, None);
        }
    }
}
