//! Recording the blocks that a frame runs, and what its calls do.
//!
//! While a thread records, the callees that could be inlined are interpreted even if they have code.

use std::cell::RefCell;

use claret_import::{Activity, Key, TraceTree};
use claret_interp::Event;
use claret_types::{Method, MethodImplFlags};
use claret_vm::{Interpreted, Outcome, Prepared, Registers, Thread};

use crate::baseline::Baseline;
use crate::history;
use crate::tree_plan::{self, Limits, Step};

const MOST_STEPS: usize = 4096;
const MOST_EVENTS: u32 = 24_000;
const MOST_DEPTH: usize = 8;

struct Recording {
    baseline: &'static Baseline,
    header: u32,
    limits: &'static Limits,
    steps: Vec<Step>,
    /// The calls in progress, by the offset of each in its caller.
    calls: Vec<(u32, Method, Activity)>,
    turns: u32,
    events: u32,
}

thread_local! {
    static RECORDING: RefCell<Option<Box<Recording>>> = const { RefCell::new(None) };
}

/// Starts to record the frame that has reached this header, if it is time to. A thread records one frame at once.
pub fn start_if_due(baseline: &'static Baseline, header: u32, turns: u32) -> bool {
    let Some(limits) = Limits::of(baseline.driver.options()) else { return false };
    // A thread that is ending has dropped the variable, and must start no recording.
    let is_busy = RECORDING.try_with(|recording| recording.borrow().is_some()).unwrap_or(true);
    if is_busy || !baseline.career().trees.starts_recording(header, turns, limits) {
        return false;
    }
    let recording = Recording { baseline, header, limits, steps: Vec::new(), calls: Vec::new(), turns: 0, events: 0 };
    RECORDING.set(Some(Box::new(recording)));
    true
}

fn commonest_share(method: Method, il_offset: u32) -> Option<f32> {
    Some(Baseline::of(method)?.routine.cache(il_offset)?.1.seen().first()?.share)
}

/// Takes a step of a frame of `from`, and returns whether the recording goes on.
pub fn record(from: &Baseline, event: Event) -> bool {
    let Some(mut recording) = RECORDING.take() else { return false };
    let Recording { baseline, header, limits, .. } = *recording;
    let outcome = match recording.add(from, event) {
        Ok(true) => {
            RECORDING.set(Some(recording));
            return true;
        }
        Ok(false) => baseline.career().trees.grow(baseline.method(), header, recording.steps, limits, commonest_share),
        Err(reason) => Err(reason),
    };
    baseline.career().history.add(history::Event::Recorded { header, outcome });
    if outcome.is_ok() {
        baseline.tree_changed();
    }
    false
}

impl Recording {
    fn activity(&mut self) -> &mut Activity {
        let step = self.steps.last_mut().expect("a recording begins with a block");
        self.calls.last_mut().map_or(&mut step.activity, |call| &mut call.2)
    }

    fn add(&mut self, from: &Baseline, event: Event) -> Result<bool, &'static str> {
        self.events += 1;
        match event {
            Event::Block(offset) if self.calls.is_empty() => {
                self.steps.push(Step { offset, activity: Activity::once() });
                self.turns += u32::from(offset == self.header);
                let is_enough = offset == self.header
                    && self.turns == self.limits.turns_recorded
                    && (self.limits.is_eager || tree_plan::switches([&self.steps]).is_empty());
                return Ok(!is_enough && self.steps.len() < MOST_STEPS && self.events < MOST_EVENTS);
            }
            Event::Block(offset) => self.activity().note_block(offset),
            Event::Key(offset, key) => self.activity().note_key(offset, from.key(offset, key).unwrap_or(Key::Other)),
            Event::Exception => return Err("an exception was thrown"),
            Event::End => {
                let Some((offset, method, callee)) = self.calls.pop() else { return Ok(false) };
                self.activity().note_call(offset, method, &callee);
            }
        }
        Ok(true)
    }
}

/// The address to call in place of this one, which is another if the recording is to follow the call.
pub fn recorded_callee(il_offset: u32, address: usize) -> usize {
    let compiled = claret_vm::compiled_code(address).filter(|code| code.address == address);
    let method = compiled.map(|code| code.map.method());
    let method = method.or_else(|| {
        claret_vm::method_of_entry(address).filter(|&method| claret_vm::entry(method).address() == address)
    });
    let could_be_inlined = |method: &Method| {
        method.il_size().is_some_and(|size| size <= TraceTree::LARGEST_CALLEE)
            && !method.impl_flags().intersects(MethodImplFlags::NO_INLINING | MethodImplFlags::SYNCHRONIZED)
    };
    let callee = method
        .filter(could_be_inlined)
        .and_then(Baseline::of)
        .filter(|callee| callee.routine.code.is_straight() && callee.is_current());
    RECORDING
        .with_borrow_mut(|recording| {
            let (callee, recording) =
                callee.zip(recording.as_mut().filter(|recording| recording.calls.len() < MOST_DEPTH))?;
            let lifetime = callee.method().lifetime();
            recording.baseline.method().lifetime().may_use(lifetime).then_some(())?;
            recording.calls.push((il_offset, callee.method(), Activity::once()));
            let create =
                || claret_vm::anonymous_entry(lifetime, Prepared::Interpreted(Box::new(Recorded(callee)))).address();
            Some(*callee.career().recorded_entry.get_or_init(create))
        })
        .unwrap_or(address)
}

/// A way into a method's bytecode that reports each step.
struct Recorded(&'static Baseline);

impl Interpreted for Recorded {
    fn run(&'static self, cx: &Thread, registers: &mut Registers) -> Outcome {
        self.0.routine.run(cx, self.0, registers, true)
    }
}
