//! What has happened to a method since it was first interpreted, for the inspector to explain.

use std::fmt::{self, Display};

use claret_import::{ExitCause, Imported, NoInline};
use claret_types::Method;
use parking_lot::Mutex;

use crate::refusal::Refusal;

/// Later events are not kept.
const MOST_EVENTS: usize = 64;

#[derive(Clone, PartialEq)]
pub enum Event {
    Compiled {
        loop_offset: Option<u32>,
        heat: u32,
        guards: u32,
        traces: u32,
    },
    /// The compiler was behind with its work.
    CompiledQuickly {
        heat: u32,
    },
    /// Saved code was looked for, and not used.
    NotLinked(Refusal),
    /// With the error, or the compiler's own account.
    NotCompiled(Refusal, String),
    /// It was compiled, but the next run will not have that code.
    NotSaved(Refusal),
    /// The first failure of a guard, which may be in an inlined method.
    GuardFailed(Method, u32, ExitCause),
    Dropped {
        loop_offset: Option<u32>,
        failures: u32,
    },
    /// A loop was recorded, and this is the size of its tree afterwards.
    Recorded {
        header: u32,
        outcome: Result<usize, &'static str>,
    },
}

#[derive(Default)]
pub struct History {
    events: Mutex<Vec<Event>>,
    /// By its latest compilation.
    declined: Mutex<Box<[(Method, NoInline)]>>,
}

impl History {
    pub fn add(&self, event: Event) {
        let mut events = self.events.lock();
        if events.len() < MOST_EVENTS && events.last() != Some(&event) {
            events.push(event);
        }
    }

    pub fn add_compilation(&self, imported: &Imported, loop_offset: Option<u32>, heat: u32) {
        self.add(Event::Compiled { loop_offset, heat, guards: imported.exits.len() as u32, traces: imported.traces });
        *self.declined.lock() = imported.declined[..].into();
    }

    pub fn events(&self) -> Vec<Event> {
        self.events.lock().clone()
    }

    pub fn declined(&self) -> Vec<(Method, NoInline)> {
        self.declined.lock().to_vec()
    }
}

impl Display for Event {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match *self {
            Event::Compiled { loop_offset, heat, guards, traces } => {
                match loop_offset {
                    Some(offset) => write!(f, "compiled from the loop at IL_{offset:04x} after {heat} turns")?,
                    None => write!(f, "compiled at heat {heat}")?,
                }
                write!(f, "; exits: {guards}, trace trees: {traces}")
            }
            Event::CompiledQuickly { heat } => write!(f, "given quick code at heat {heat}"),
            Event::NotLinked(refusal) => write!(f, "no saved code, since {}", refusal.explanation()),
            Event::NotCompiled(refusal, ref detail) => {
                write!(f, "not compiled, since {}: {detail}", refusal.explanation())
            }
            Event::NotSaved(refusal) => write!(f, "not saved, since {}", refusal.explanation()),
            Event::GuardFailed(method, offset, cause) => {
                let (owner, name) = (method.owner(), method.name());
                write!(f, "deoptimized: a guess failed at IL_{offset:04x} of {owner}.{name}; {}", cause.explanation())
            }
            Event::Dropped { loop_offset: None, failures } => {
                write!(f, "back to the interpreter after {failures} failed guesses")
            }
            Event::Dropped { loop_offset: Some(offset), .. } => {
                write!(f, "dropped the code from the loop at IL_{offset:04x}")
            }
            Event::Recorded { header, outcome: Ok(nodes) } => {
                write!(f, "recorded the loop at IL_{header:04x}: a tree of {nodes} blocks")
            }
            Event::Recorded { header, outcome: Err(reason) } => {
                write!(f, "recorded the loop at IL_{header:04x}: no new tree, since {reason}")
            }
        }
    }
}
