//! Running the agent on a thread, with no breakpoints and for no longer than the user allows.

use std::cell::Cell;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Once};
use std::time::Instant;

use claret_corelib::threading;
use claret_vm::{Thread, Throws};
use parking_lot::{Condvar, Mutex};

use crate::{Answer, agent, state};

pub const TOO_LONG: &str = "The evaluation took too long, and was aborted.";

thread_local!(pub static IS_EVALUATING: Cell<bool> = const { Cell::new(false) });

struct Evaluation {
    thread: u32,
    deadline: Instant,
    /// It is held while the thread is asked to abort, so that the request cannot come too late.
    is_running: Mutex<bool>,
}

static EVALUATIONS: Mutex<Vec<Arc<Evaluation>>> = Mutex::new(Vec::new());
static ADDED: Condvar = Condvar::new();

pub fn run<T>(cx: &Thread, work: impl FnOnce() -> Throws<T>) -> Answer<T> {
    static WATCHDOG: Once = Once::new();
    // Without it, nothing is aborted.
    WATCHDOG.call_once(|| {
        _ = std::thread::Builder::new().name("Claret watchdog".into()).spawn(|| Thread::enter_hidden(watch))
    });
    let deadline = Instant::now() + state::options().time_limit();
    let evaluation = Arc::new(Evaluation { thread: cx.managed_id(), deadline, is_running: Mutex::new(true) });
    EVALUATIONS.lock().push(evaluation.clone());
    ADDED.notify_one();

    IS_EVALUATING.set(true);
    let (step_limit, was_aborting) = (cx.context.step_limit.load(Relaxed), cx.is_aborting());
    let outcome = work().map_err(|thrown| agent::complaint(cx, thrown));
    cx.blocking(|| *evaluation.is_running.lock() = false);
    EVALUATIONS.lock().retain(|other| !Arc::ptr_eq(other, &evaluation));
    IS_EVALUATING.set(false);
    if cx.is_aborting() && !was_aborting {
        threading::end_abort(cx);
        cx.context.step_limit.store(step_limit, Relaxed);
        return Err(TOO_LONG.into());
    }
    outcome
}

fn watch(cx: &Thread) {
    loop {
        cx.blocking(|| {
            let mut all = EVALUATIONS.lock();
            while all.first().is_none_or(|first| first.deadline > Instant::now()) {
                match all.first().map(|first| first.deadline) {
                    Some(deadline) => _ = ADDED.wait_until(&mut all, deadline),
                    None => ADDED.wait(&mut all),
                }
            }
        });
        let late = Vec::from_iter(EVALUATIONS.lock().extract_if(.., |each| each.deadline <= Instant::now()));
        for evaluation in late {
            let is_running = cx.blocking(|| evaluation.is_running.lock());
            if *is_running {
                cx.abort_thread(evaluation.thread, |thread| {
                    // Debuggable code then looks for the request at every statement.
                    thread.context.step_limit.store(0, Relaxed);
                    threading::nudge(thread);
                });
            }
        }
    }
}
