//! Stopping the program, working on it while it is stopped, and letting it go on.

use std::sync::{Arc, mpsc};
use std::time::Duration;

use claret_abi::ThreadContext;
use claret_vm::{Root, Thread, Throws};
use emmy_dap_types::events::{Event, StoppedEventBody};
use emmy_dap_types::types::{ExceptionBreakMode, StoppedEventReason};
use parking_lot::Mutex;

use crate::frames::Stacks;
use crate::state::{self, CHANGED, STATE, State};
use crate::{Answer, agent, client, time_limit};

/// How much longer than the time limit an evaluation has to notice that it has been aborted.
const GRACE: Duration = Duration::from_secs(2);
const STACK_SIZE: usize = 8 << 20;

type Job = Box<dyn FnOnce(&Thread) + Send>;

pub struct Reason {
    pub kind: StoppedEventReason,
    /// The thread to show, if it is one of the program's.
    pub thread: u32,
    pub breakpoints: Vec<i64>,
    pub exception: Option<(Root, ExceptionBreakMode)>,
}

pub struct Stop {
    pub reason: Reason,
    pub stacks: Stacks,
    /// It leads to the thread that has stopped, since expressions may use that one's locks and thread statics.
    /// Dropping it lets the thread go.
    worker: Mutex<Option<mpsc::Sender<Job>>>,
}

impl Reason {
    pub fn new(cx: &Thread, kind: StoppedEventReason) -> Reason {
        Reason { kind, thread: cx.managed_id(), breakpoints: Vec::new(), exception: None }
    }
}

/// Returns once the user has let the program go on, or at once if the reason no longer `applies` when it is this one's
/// turn.
pub fn stop(cx: &Thread, mut reason: Reason, applies: impl Fn(&State) -> bool) {
    let is_breakpoint = !reason.breakpoints.is_empty();
    if !cx.blocking(|| take_turn(reason.thread, is_breakpoint, applies)) {
        return;
    }
    cx.suspend_others(true);
    let stacks = cx.observe_world(|world| {
        world.threads().for_each(|thread| thread.set_step_limit(ThreadContext::NOT_STEPPING));
        claret_types::without_loading(|| Stacks::new(world))
    });
    if stacks.of(reason.thread).is_none() {
        reason.thread = stacks.threads.first().map_or(1, |thread| thread.id);
    }
    let event = StoppedEventBody {
        reason: reason.kind.clone(),
        description: None,
        thread_id: Some(reason.thread.into()),
        preserve_focus_hint: None,
        text: reason.exception.as_ref().map(|(exception, _)| exception.get().ty().to_string()),
        all_threads_stopped: Some(true),
        hit_breakpoint_ids: is_breakpoint.then(|| reason.breakpoints.clone()),
    };
    let (worker, jobs) = mpsc::channel();
    let stop = Arc::new(Stop { reason, stacks, worker: Mutex::new(Some(worker)) });
    let is_attached = state::update(cx, |state| {
        (state.step, state.stop) = (None, Some(stop));
        state.is_attached
    });
    if is_attached {
        client::tell(cx, Event::Stopped(event));
    } else {
        resume(cx);
    }
    work(cx, &jobs);
}

/// A busy program has other threads at the same breakpoint. They wait a while for a step, which they would otherwise
/// end.
fn take_turn(thread: u32, is_breakpoint: bool, applies: impl Fn(&State) -> bool) -> bool {
    let mut state = STATE.lock();
    while state.is_attached && applies(&state) {
        let gives_way = is_breakpoint && state.step.as_ref().is_some_and(|step| step.comes_before(thread));
        if !state.is_stopping && !gives_way {
            state.is_stopping = true;
            return true;
        }
        CHANGED.wait_for(&mut state, Duration::from_millis(100));
    }
    false
}

fn work(cx: &Thread, jobs: &mpsc::Receiver<Job>) {
    while let Ok(job) = cx.blocking(|| jobs.recv()) {
        job(cx);
    }
}

/// Runs `work` on a new thread that is no part of the program.
pub fn spawn(work: impl FnOnce(&Thread) + Send + 'static) -> Answer<()> {
    let builder = std::thread::Builder::new().name("Claret debugger".into()).stack_size(STACK_SIZE);
    builder
        .spawn(|| Thread::enter_hidden(work))
        .map(drop)
        .map_err(|error| format!("A thread cannot be started: {error}."))
}

pub fn current() -> Answer<Arc<Stop>> {
    STATE.lock().stop.clone().ok_or("The program is running.".into())
}

/// It does nothing if the program is running.
pub fn resume(cx: &Thread) {
    let Some(stop) = STATE.lock().stop.take() else { return };
    if agent::is_loaded() {
        // At worst, some objects live until the next stop.
        let _ = time_limit::run(cx, || agent::reset(cx));
    }
    cx.suspend_others(false);
    stop.worker.lock().take();
    STATE.lock().is_stopping = false;
    CHANGED.notify_all();
}

impl Stop {
    /// Has the stopped thread call the agent.
    pub fn evaluate<T: Send + 'static>(
        self: &Arc<Self>,
        cx: &Thread,
        evaluate: impl FnOnce(&Thread, &Stop) -> Throws<T> + Send + 'static,
    ) -> Answer<T> {
        let ((sender, answer), this) = (mpsc::channel(), self.clone());
        let job = move |cx: &Thread| _ = sender.send(time_limit::run(cx, || evaluate(cx, &this)));
        let _ = self.worker.lock().as_ref().map(|worker| worker.send(Box::new(job)));
        let patience = state::options().time_limit() + GRACE;
        if let Ok(answer) = cx.blocking(|| answer.recv_timeout(patience)) {
            return answer;
        }
        // It is in native code, or is waiting for the runtime's work on a suspended thread. Another takes its place.
        let (worker, jobs) = mpsc::channel();
        spawn(move |cx| work(cx, &jobs))?;
        *self.worker.lock() = Some(worker);
        Err("The evaluation took too long, and could not be aborted.".into())
    }
}
