//! Compiling debuggable code, and discarding the code that is at odds with what is [watched](crate::watch).

use claret_import::Tier;
use claret_types::Method;
use claret_vm::{ClauseKind, CompiledCode, Hold, Prepared, Progress, Thread};
use rustc_hash::FxHashSet;

use crate::baseline::Baseline;
use crate::jit::{Jit, Part};
use crate::refusal::NotCompiled;
use crate::watch::{self, Source};

/// It is never the method's last, since the debugger may go.
pub fn compile(jit: &Jit, cx: &Thread, method: Method) -> Result<Prepared, NotCompiled> {
    let compile = |part| -> Result<&'static CompiledCode, NotCompiled> {
        let mut imported = jit.import_to_compile(method, part, Tier::Debuggable)?;
        if matches!(part, Part::Whole) && imported.body.is_none() {
            // It is an intrinsic, and has nowhere to stop.
            imported.body = claret_stubs::body(method)?;
        }
        let code = jit.generate_with(cx, &mut imported, claret_opt::optimize_quickly)?;
        jit.link(cx, &imported, code, &|_| unreachable!("only speculative code has exits"))
    };
    let version = || Source::behind(method).and_then(Source::il).map(<[u8]>::as_ptr);
    loop {
        let il = version();
        let code = compile(Part::Whole)?;
        // They must have the same home area, and come from the same version of the method.
        for (index, clause) in code.map.clauses.iter().enumerate() {
            if let ClauseKind::Filter(filter) = &clause.kind
                && version() == il
            {
                let address = compile(Part::Filter(index))?.address;
                filter.get_or_init(|| address);
            }
        }
        if version() == il {
            return Ok(Prepared::Provisional(code.address));
        }
    }
}

/// Whether the code has no watched method but its own, and that only if it is debuggable.
pub fn suits(prepared: &Prepared) -> bool {
    match *prepared {
        _ if !watch::is_active() => true,
        Prepared::Code(code) | Prepared::Provisional(code) | Prepared::Shared { code, .. } => {
            claret_vm::compiled_code(code).is_none_or(|code| !watch::is_in(&code.map))
        }
        Prepared::Interpreted(ref routine) => {
            let baseline = (&**routine as &dyn std::any::Any).downcast_ref::<Baseline>();
            baseline.is_none_or(|it| !it.state().may_be_compiled() || !watch::is_in(&it.routine.code.map))
        }
    }
}

/// Discards the code that runs a watched method unseen, and the debuggable code of methods that are no longer watched.
pub fn discard_unsuitable(cx: &Thread) {
    discard(cx, |method| {
        let is_in_bytecode = Baseline::of(method).is_some_and(|baseline| {
            let loops = baseline.past().map_or(Vec::new(), |career| career.loop_entries.lock().clone());
            watch::is_in(&baseline.routine.code.map)
                || loops.into_iter().filter_map(|(_, code)| code).any(|code| !suits(&Prepared::Code(code)))
        });
        let code = match claret_vm::progress(method) {
            Progress::Compiled(address) => claret_vm::compiled_code(address),
            _ => None,
        };
        let is_wrong = |code: &CompiledCode| {
            watch::is_in(&code.map) || code.map.debuggable.is_some() && !watch::is_watched(method)
        };
        is_in_bytecode || code.is_some_and(is_wrong)
    });
}

/// They are watched, so no other code has them inlined.
pub fn discard_edited(cx: &Thread, edited: &FxHashSet<Source>) {
    discard(cx, |method| Source::behind(method).is_some_and(|source| edited.contains(&source)));
}

fn discard(cx: &Thread, is_doomed: impl Fn(Method) -> bool) {
    // After this, no such code is on its way to being installed.
    cx.synchronize_threads();
    let doomed = claret_types::without_loading(|| {
        let all = claret_vm::entered_methods().into_iter().filter(|&method| is_doomed(method));
        Vec::from_iter(all.map(|method| (method, Hold::new(method.lifetime()))))
    });
    cx.observe_world(|world| {
        for &(method, _) in &doomed {
            watch::spoil(method);
            world.discard_code(method);
        }
    });
}
