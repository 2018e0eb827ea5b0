//! Steps in, over and out, which follow an async method from thread to thread.
//!
//! A stepping thread's debuggable frames call the runtime at each sequence point if they are at or above its step
//! limit. So the callees of a step over run at full speed.

use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use claret_abi::ThreadContext;
use claret_engine::watch::Source;
use claret_inspect::resumable;
use claret_inspect::tasks::{self, Machine};
use claret_vm::{Obj, Root, StackFrame, Thread};

use crate::code::{Outline, returns_at};
use crate::state::{self, Location, STATE, State};

/// How long other threads' breakpoints wait for a step to end.
const PRIORITY: Duration = Duration::from_secs(1);
/// How far up a stack a step looks for the user's frames.
const MOST_FRAMES: usize = 256;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// To the program's first statement.
    Entry,
    In,
    Over,
    Out,
}

pub struct Step {
    pub kind: Kind,
    began: Instant,
    /// `None` while it only waits for an async method to go on.
    thread: Option<u32>,
    /// The frame that is being stepped, by its home area, until that returns. Without one, any statement ends the step.
    frame: Option<(usize, Source)>,
    /// Whether the user has a frame further up the stack.
    has_caller: bool,
    /// The method itself at an `await`, and the one that awaits it.
    own_wait: Option<Wait>,
    callers_wait: Option<Wait>,
}

/// One call of an async method, which is to go on at one of these offsets.
struct Wait {
    source: Source,
    offsets: Vec<u32>,
    task: Root,
}

impl Wait {
    fn is_over(&self, frame: &StackFrame, source: Source) -> bool {
        self.source == source
            && self.offsets.contains(&frame.frame.il_offset)
            && tasks::call_of(frame) == Some(self.task.get())
    }

    /// That of the user's first method among those that are waiting for this frame's.
    fn for_caller(state: &State, frame: &StackFrame) -> Option<Wait> {
        let mut task = tasks::call_of(frame)?;
        for _ in 0..MOST_FRAMES {
            task = tasks::awaiter(task)?;
            let place = tasks::place_of(task)?;
            let source = Source::of(place.method)?;
            if state.is_own(source) {
                let offsets = match &Outline::of(source).awaits {
                    Some(awaits) => awaits.iter().map(|each| each.resumes).collect(),
                    None => vec![place.il_offset],
                };
                return Some(Wait { source, offsets, task: Root::new(task) });
            }
        }
        None
    }
}

impl Step {
    /// From the user's innermost frame among a thread's. Also gives the thread's step limit.
    pub fn new(state: &State, kind: Kind, thread: u32, frames: &[StackFrame]) -> (Step, usize) {
        let own =
            |frame: &StackFrame| Some((*frame, Source::of(frame.frame.method).filter(|&source| state.is_own(source))?));
        let mut own_frames = frames.iter().filter_map(own);
        let (innermost, has_caller) = (own_frames.next(), own_frames.next().is_some());
        let (began, thread) = (Instant::now(), Some(thread));
        let mut step = Step { kind, began, thread, frame: None, has_caller, own_wait: None, callers_wait: None };
        let Some((frame, source, home)) = innermost.and_then(|(frame, source)| Some((frame, source, frame.home()?)))
        else {
            return (step, 0);
        };
        (step.frame, step.callers_wait) = (Some((home, source)), Wait::for_caller(state, &frame));
        let limit = match kind {
            _ if returns_at(source, frame.frame.il_offset) => step.leave(home),
            Kind::Entry | Kind::In => 0,
            Kind::Over | Kind::Out => home,
        };
        (step, limit)
    }

    /// Its frame is returning. Gives the thread's step limit.
    fn leave(&mut self, home: usize) -> usize {
        self.frame = None;
        if self.callers_wait.is_some() || !self.has_caller {
            self.thread = None;
            return ThreadContext::NOT_STEPPING;
        }
        // A library may call the method again before it returns to the user.
        if self.kind == Kind::Out { home + 1 } else { 0 }
    }

    pub fn awaited(&self) -> impl Iterator<Item = Location> {
        let waits = self.own_wait.iter().chain(&self.callers_wait);
        waits.flat_map(|wait| wait.offsets.iter().map(|&offset| (wait.source, offset)))
    }

    /// Whether a thread at a breakpoint should wait for it.
    pub fn comes_before(&self, thread: u32) -> bool {
        self.thread != Some(thread)
            && (self.thread.is_some() || self.awaited().next().is_some())
            && self.began.elapsed() < PRIORITY
    }

    pub fn is_on(&self, thread: u32) -> bool {
        self.thread == Some(thread)
    }
}

/// What a sequence point means for the step.
enum Progress {
    None,
    Done,
    /// An async method that it was waiting for has gone on here.
    Resumed(Kind),
    /// Its method is leaving for an `await`, and will come back at this offset.
    Yields(u32),
}

fn progress(cx: &Thread, state: &mut State, frame: &StackFrame, source: Source) -> Progress {
    let (is_own, offset, limit) = (state.is_own(source), frame.frame.il_offset, &cx.context.step_limit);
    let (Some(step), Some(home)) = (&mut state.step, frame.home()) else { return Progress::None };
    if step.own_wait.as_ref().is_some_and(|wait| wait.is_over(frame, source)) {
        return Progress::Resumed(step.kind);
    }
    if step.callers_wait.as_ref().is_some_and(|wait| wait.is_over(frame, source)) {
        return Progress::Resumed(Kind::Over);
    }
    if !step.is_on(cx.managed_id()) {
        limit.store(ThreadContext::NOT_STEPPING, Relaxed);
        return Progress::None;
    }
    if home < limit.load(Relaxed) {
        return Progress::None;
    }
    let outline = Outline::of(source);
    if step.frame != Some((home, source)) {
        // In a caller, that is in the middle of a statement.
        return if is_own && outline.statement_start(offset).is_some() { Progress::Done } else { Progress::None };
    }
    if let Some(each) = outline.awaits.iter().flatten().find(|each| each.yields == offset) {
        return Progress::Yields(each.resumes);
    }
    if resumable::is_leaving(frame) {
        return Progress::Yields(offset);
    }
    if step.kind != Kind::Out && outline.statement_start(offset) == Some(offset) {
        return Progress::Done;
    }
    if returns_at(source, offset) {
        limit.store(step.leave(home), Relaxed);
    }
    Progress::None
}

/// The frame, which is the thread's innermost, is at a sequence point. Returns the kind of the step if that ends here.
pub fn reached(cx: &Thread, frame: &StackFrame, source: Source) -> Option<Kind> {
    let mut state = STATE.lock();
    let (progress, kind) = (progress(cx, &mut state, frame, source), state.step.as_ref()?.kind);
    drop(state);
    match progress {
        Progress::None => {}
        Progress::Done => return Some(kind),
        Progress::Resumed(kind) => state::update(cx, |state| {
            let (step, limit) = Step::new(
                state,
                kind,
                cx.managed_id(),
                &Vec::from_iter(cx.stack_frames(MOST_FRAMES).into_iter().map(resumable::as_written)),
            );
            state.step = Some(step);
            cx.context.step_limit.store(limit, Relaxed);
        }),
        Progress::Yields(resumes) => {
            let wait = task_of(cx, frame).map(|task| Wait { source, offsets: vec![resumes], task: Root::new(task) });
            state::update(cx, |state| {
                if let Some(step) = state.step.as_mut().filter(|step| step.is_on(cx.managed_id()) && wait.is_some()) {
                    (step.thread, step.frame, step.own_wait) = (None, None, wait);
                    cx.context.step_limit.store(ThreadContext::NOT_STEPPING, Relaxed);
                }
            });
        }
    }
    None
}

/// Builders have a property that makes the task early, so that a debugger can know the call again.
fn task_of(cx: &Thread, frame: &StackFrame) -> Option<Obj> {
    let Some(machine) = Machine::of_frame(frame) else { return resumable::frame_of(frame) };
    let builder = machine.builder()?;
    let getter = builder
        .ty()
        .find_method("get_ObjectIdForDebugger", 0)
        .ok()
        .flatten()
        .filter(|_| builder.ty().is_value_type())?;
    cx.call(getter, &[builder.address().into()]).ok()?;
    machine.task()
}
