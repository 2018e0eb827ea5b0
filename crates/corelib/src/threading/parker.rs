//! The one way in which a managed thread sleeps.

use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};

use super::pumping::Pump;
use crate::prelude::*;

/// How long a wait may last.
#[derive(Clone, Copy)]
pub struct Patience {
    deadline: Option<Instant>,
    is_interruptible: bool,
}

impl Patience {
    pub const ENDLESS: Patience = Patience { deadline: None, is_interruptible: false };

    /// An interruptible wait; a negative time has no end.
    pub fn milliseconds(timeout: i32) -> Patience {
        let deadline = u64::try_from(timeout).ok().map(|timeout| Instant::now() + Duration::from_millis(timeout));
        Patience { deadline, is_interruptible: true }
    }

    pub fn uninterruptible(self) -> Patience {
        Patience { is_interruptible: false, ..self }
    }

    pub fn at_most(self, time: Duration) -> Patience {
        let limit = Instant::now() + time;
        Patience { deadline: Some(self.deadline.map_or(limit, |deadline| deadline.min(limit))), ..self }
    }

    /// -1 if there is no end.
    pub fn milliseconds_left(self) -> i32 {
        let left = |deadline: Instant| deadline.saturating_duration_since(Instant::now()).as_micros().div_ceil(1000);
        self.deadline.map_or(-1, |deadline| left(deadline) as i32)
    }

    pub fn is_exhausted(self) -> bool {
        self.deadline.is_some_and(|deadline| deadline <= Instant::now())
    }
}

pub enum Interrupted {
    ByProgram,
    ByAbort,
    /// A synchronization context was making the wait.
    ContextThrew(Thrown),
}

impl From<Interrupted> for Thrown {
    fn from(cause: Interrupted) -> Thrown {
        match cause {
            Interrupted::ByProgram => {
                exception(&known::ThreadInterruptedException, "Thread was interrupted from a waiting state.")
            }
            Interrupted::ByAbort => Fault::Abort.into(),
            Interrupted::ContextThrew(thrown) => thrown,
        }
    }
}

#[derive(Default)]
struct State {
    is_woken: bool,
    is_interrupted: bool,
    is_asleep: bool,
    is_nudged: bool,
}

#[derive(Default)]
pub struct Parker {
    state: Mutex<State>,
    changed: Condvar,
    /// Whether the thread's latest `Monitor.Wait` has been pulsed. It changes under that monitor's queue lock.
    pub is_pulsed: AtomicBool,
    pump: Option<Pump>,
}

impl Parker {
    pub fn pumping(pump: Pump) -> Parker {
        Parker { pump: Some(pump), ..Parker::default() }
    }

    /// Whether its thread may be busy with other work for long after it has been woken.
    pub fn is_pumping(&self) -> bool {
        self.pump.is_some()
    }

    /// Makes the thread test its condition again. Waking one that is not waiting does no harm.
    pub fn wake(&self) {
        self.state.lock().is_woken = true;
        self.changed.notify_one();
        if let Some(pump) = &self.pump {
            pump.wake();
        }
    }

    /// Ends the thread's present or next interruptible wait.
    pub fn interrupt(&self) {
        self.state.lock().is_interrupted = true;
        self.changed.notify_one();
    }

    /// Makes the thread's present or next interruptible wait ask whether the thread is to be aborted.
    pub fn nudge(&self) {
        self.state.lock().is_nudged = true;
        self.changed.notify_one();
    }

    pub fn is_asleep(&self) -> bool {
        self.state.lock().is_asleep
    }

    /// Takes a pending interruption, as every interruptible wait must before it looks at anything else.
    pub fn check(&self, patience: Patience) -> Result<(), Interrupted> {
        let is_interrupted = patience.is_interruptible && std::mem::take(&mut self.state.lock().is_interrupted);
        if is_interrupted { Err(Interrupted::ByProgram) } else { Ok(()) }
    }

    /// Sleeps until `is_done`, which must not touch the heap. Returns false if time ran out.
    pub fn wait(
        &self,
        cx: &Thread,
        patience: Patience,
        mut is_done: impl FnMut() -> bool,
    ) -> Result<bool, Interrupted> {
        if patience.is_interruptible && cx.is_aborting() && cx.must_abort(true) {
            return Err(Interrupted::ByAbort);
        }
        if let Some(pump) = &self.pump {
            while !is_done() {
                match pump.wait(cx, patience) {
                    Ok(true) => {}
                    Ok(false) if patience.deadline.is_some() => return Ok(false),
                    Err(thrown) if patience.is_interruptible => return Err(Interrupted::ContextThrew(thrown)),
                    // This wait cannot fail, so it goes on without the context.
                    _ => break,
                }
            }
        }
        loop {
            match self.wait_once(cx, patience, &mut is_done) {
                Err(Interrupted::ByAbort) if !cx.must_abort(true) => {}
                outcome => return outcome,
            }
        }
    }

    fn wait_once(
        &self,
        cx: &Thread,
        patience: Patience,
        mut is_done: impl FnMut() -> bool,
    ) -> Result<bool, Interrupted> {
        cx.parked(|| {
            while !is_done() {
                let mut state = self.state.lock();
                while !std::mem::take(&mut state.is_woken) {
                    if patience.is_interruptible && std::mem::take(&mut state.is_interrupted) {
                        return Err(Interrupted::ByProgram);
                    }
                    if patience.is_interruptible && std::mem::take(&mut state.is_nudged) {
                        return Err(Interrupted::ByAbort);
                    }
                    if patience.is_exhausted() {
                        return Ok(false);
                    }
                    state.is_asleep = true;
                    match patience.deadline {
                        Some(deadline) => _ = self.changed.wait_until(&mut state, deadline),
                        None => self.changed.wait(&mut state),
                    }
                    state.is_asleep = false;
                }
            }
            Ok(true)
        })
    }

    pub fn sleep(&self, cx: &Thread, patience: Patience) -> Result<(), Interrupted> {
        self.check(patience)?;
        self.wait(cx, patience, || false).map(drop)
    }
}
