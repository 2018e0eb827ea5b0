//! The threads' stacks as the user sees them, with the async methods that are waiting for their results.

use std::ops::Range;
use std::path::Path;

use claret_engine::watch::Source;
use claret_inspect::{resumable, symbols, tasks};
use claret_types::{Method, MethodKind};
use claret_vm::{Frame, FrameKind, Root, StackFrame, Stopped};
use emmy_dap_types::types::{self as dap, StackFramePresentationhint};

use crate::state::STATE;

/// A deeper stack is shown without its outer frames.
const MOST_FRAMES: usize = 2000;

pub enum Shown {
    Live(StackFrame),
    /// Between those and the others.
    Label,
    /// With its task.
    Awaiting(Frame, Root),
}

pub struct ThreadStack {
    pub id: u32,
    pub name: String,
    pub frames: Range<usize>,
}

/// It is true for as long as the program is suspended. A frame's number is its place here.
#[derive(Default)]
pub struct Stacks {
    pub threads: Vec<ThreadStack>,
    pub frames: Vec<Shown>,
}

impl Stacks {
    pub fn new(world: &Stopped) -> Stacks {
        let mut this = Stacks::default();
        for thread in world.threads() {
            let (first, mut live) =
                (this.frames.len(), Vec::from_iter(thread.frames(MOST_FRAMES).into_iter().map(resumable::as_written)));
            live.retain(|each| Source::of(each.frame.method).is_some() || !is_stub(each.frame.method));
            // Those further in have been called from the first that has a waiter, and have not yet returned a task.
            let mut task = live.iter().find_map(|frame| tasks::awaiter(tasks::call_of(frame)?));
            this.frames.extend(live.into_iter().map(Shown::Live));
            this.frames.extend(task.map(|_| Shown::Label));
            while let Some(waiting) = task.filter(|_| this.frames.len() - first < MOST_FRAMES) {
                let frame = tasks::place_of(waiting);
                this.frames.extend(frame.map(|frame| Shown::Awaiting(frame, Root::new(waiting))));
                task = tasks::awaiter(waiting);
            }
            let (id, name) = (thread.managed_id(), claret_inspect::thread_name(&thread));
            this.threads.push(ThreadStack { id, name, frames: first..this.frames.len() });
        }
        this
    }

    pub fn of(&self, thread: u32) -> Option<&ThreadStack> {
        self.threads.iter().find(|each| each.id == thread)
    }

    pub fn live(&self, thread: u32) -> Vec<StackFrame> {
        let frames = self.of(thread).map_or(&[][..], |thread| &self.frames[thread.frames.clone()]);
        frames.iter().filter_map(|shown| if let Shown::Live(frame) = shown { Some(*frame) } else { None }).collect()
    }
}

/// A synchronized method is the stub around its own body.
fn is_stub(method: Method) -> bool {
    claret_stubs::is_hidden(method) || method.kind() == MethodKind::Metadata
}

pub fn source(path: &Path) -> dap::Source {
    let name = path.file_name().map(|name| name.display().to_string());
    dap::Source { name, path: Some(path.display().to_string()), ..Default::default() }
}

impl Shown {
    pub fn describe(&self, id: i64) -> dap::StackFrame {
        let (frame, is_optimized) = match self {
            Shown::Live(live) => (live.frame, live.kind != FrameKind::Interpreted && live.home().is_none()),
            Shown::Awaiting(frame, _) => (*frame, false),
            Shown::Label => {
                let presentation_hint = Some(StackFramePresentationhint::Label);
                return dap::StackFrame { id, name: "[Awaited by]".into(), presentation_hint, ..Default::default() };
            }
        };
        let method = frame.method;
        let name = tasks::name_of(method).replace('+', ".");
        let mut described = dap::StackFrame { id, name, ..Default::default() };

        let state = STATE.lock();
        if !Source::of(method).is_some_and(|source| state.is_own(source)) {
            described.presentation_hint = Some(StackFramePresentationhint::Subtle);
        } else if is_optimized {
            described.name += " [optimized]";
        }
        if let Some((document, statement)) = symbols::statement_at(frame) {
            described.source = Some(source(&state.options.local_path(&document)));
            (described.line, described.column) = (statement.start.0.into(), statement.start.1.into());
            (described.end_line, described.end_column) = (Some(statement.end.0.into()), Some(statement.end.1.into()));
        }
        described
    }
}
