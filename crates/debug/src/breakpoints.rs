//! Breakpoints: setting them, binding them to the assemblies that are loaded, and deciding whether one stops.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, AtomicU64, Ordering::Relaxed};

use claret_metadata::Statement;
use claret_types::{Assembly, Type};
use claret_vm::{Hold, StackFrame, Thread, runtime};
use emmy_dap_types::events::{BreakpointEventBody, Event};
use emmy_dap_types::types::{self as dap, BreakpointEventReason};
use parking_lot::Mutex;

use crate::options::Options;
use crate::state::{self, Location, STATE};
use crate::{Answer, agent, client, code, locate, time_limit};

pub const ALL_EXCEPTIONS: &str = "all";
pub const USER_UNHANDLED: &str = "user-unhandled";

#[derive(Clone, PartialEq)]
pub enum Target {
    Line(PathBuf, u32, Option<u32>),
    Function(String),
}

#[derive(Clone, PartialEq)]
pub struct Wanted {
    pub target: Target,
    pub condition: Option<String>,
    pub hit_condition: Option<String>,
    /// With this, it prints and does not stop.
    pub message: Option<String>,
}

pub struct Breakpoint {
    pub id: i64,
    pub wanted: Wanted,
    pub locations: Mutex<Vec<Location>>,
    statement: Mutex<Option<Statement>>,
    hits: AtomicU64,
}

/// Replaces those that `is_replaced` picks. One that has not changed keeps its number and its count.
pub fn set(cx: &Thread, all: Vec<Wanted>, is_replaced: impl Fn(&Target) -> bool) -> Vec<dap::Breakpoint> {
    static NEXT_ID: AtomicI64 = AtomicI64::new(1);
    let (set, options) = {
        let mut state = STATE.lock();
        let mut old = Vec::from_iter(state.breakpoints.extract_if(.., |each| is_replaced(&each.wanted.target)));
        let set =
            Vec::from_iter(all.into_iter().map(|wanted| match old.iter().position(|each| each.wanted == wanted) {
                Some(index) => old.swap_remove(index),
                None => {
                    let (id, (locations, statement, hits)) = (NEXT_ID.fetch_add(1, Relaxed), Default::default());
                    Arc::new(Breakpoint { id, wanted, locations, statement, hits })
                }
            }));
        // From here on, they are bound to the assemblies that other threads load.
        state.breakpoints.extend(set.iter().cloned());
        (set, state.options.clone())
    };
    for assembly in runtime().loader.assemblies() {
        set.iter().for_each(|breakpoint| _ = breakpoint.bind(assembly, &options));
    }
    state::update(cx, |_| ());
    set.iter().map(|breakpoint| breakpoint.describe()).collect()
}

/// For each assembly that is loaded when the debugger attaches, or later.
pub fn add_assembly(cx: &Thread, assembly: Assembly) {
    let _hold = Hold::new(assembly.lifetime());
    let (mut changed, options) = {
        let state = STATE.lock();
        (state.breakpoints.clone(), state.options.clone())
    };
    changed.retain(|breakpoint| breakpoint.bind(assembly, &options));
    let is_own = code::is_own_assembly(assembly, &options);
    assembly.lifetime().at_end(move || STATE.lock().forget(assembly));
    if is_own || !changed.is_empty() {
        state::update(cx, |state| state.own_assemblies.extend((is_own && state.is_attached).then_some(assembly)));
    }
    for breakpoint in changed {
        let body = BreakpointEventBody { reason: BreakpointEventReason::Changed, breakpoint: breakpoint.describe() };
        client::tell(cx, Event::Breakpoint(body));
    }
}

impl Breakpoint {
    /// Returns whether it has new locations.
    fn bind(&self, assembly: Assembly, options: &Options) -> bool {
        if assembly.is_dynamic() || self.locations.lock().iter().any(|(source, _)| source.assembly == assembly) {
            return false;
        }
        let found = match &self.wanted.target {
            Target::Function(name) => locate::function(assembly, name),
            Target::Line(file, line, column) => {
                let Some((statement, found)) = locate::line(assembly, options, file, (*line, *column)) else {
                    return false;
                };
                *self.statement.lock() = Some(statement);
                found
            }
        };
        self.locations.lock().extend(&found);
        !found.is_empty()
    }

    fn describe(&self) -> dap::Breakpoint {
        let hit_condition = self.wanted.hit_condition.as_ref().map(|text| is_due(text, 1));
        let complaint = match (&self.wanted.target, hit_condition) {
            (_, Some(Err(complaint))) => Some(complaint),
            _ if !self.locations.lock().is_empty() => None,
            (Target::Line(..), _) => Some("No assembly that is loaded has symbols for this line.".into()),
            (Target::Function(_), _) => Some("No assembly that is loaded has such a method.".into()),
        };
        let mut described = dap::Breakpoint {
            id: Some(self.id),
            verified: complaint.is_none(),
            message: complaint,
            ..Default::default()
        };
        if let Target::Line(file, line, _) = &self.wanted.target {
            described.source = Some(crate::frames::source(file));
            described.line = Some((*line).into());
        }
        if let Some(Statement { start, end, .. }) = *self.statement.lock() {
            (described.line, described.column) = (Some(start.0.into()), Some(start.1.into()));
            (described.end_line, described.end_column) = (Some(end.0.into()), Some(end.1.into()));
        }
        described
    }

    /// The frame has reached it. A condition that cannot be evaluated stops, so that the user finds out.
    pub fn stops(&self, cx: &Thread, frame: &StackFrame) -> bool {
        if let Some(condition) = &self.wanted.condition {
            match time_limit::run(cx, || agent::test(cx, agent::live_frame(cx, frame)?, condition)) {
                Ok(true) => {}
                Ok(false) => return false,
                Err(complaint) => {
                    client::print(cx, format!("The condition '{condition}' could not be evaluated: {complaint}\n"));
                    return true;
                }
            }
        }
        let hits = self.hits.fetch_add(1, Relaxed) + 1;
        if self.wanted.hit_condition.as_ref().is_some_and(|text| is_due(text, hits) != Ok(true)) {
            return false;
        }
        let Some(message) = &self.wanted.message else { return true };
        let text = time_limit::run(cx, || agent::interpolate(cx, agent::live_frame(cx, frame)?, message));
        client::print(cx, text.unwrap_or_else(|complaint| format!("{message}: {complaint}")) + "\n");
        false
    }
}

/// A hit condition is a number, after one of `==`, `>`, `>=`, `<`, `<=` and `%` or alone.
fn is_due(text: &str, hits: u64) -> Answer<bool> {
    let (symbol, number) = text.split_at(text.find(|each: char| each.is_ascii_digit()).unwrap_or(0));
    Ok(match (symbol.trim(), number.trim().parse::<u64>()) {
        ("" | "=" | "==", Ok(number)) => hits == number,
        (">", Ok(number)) => hits > number,
        (">=", Ok(number)) => hits >= number,
        ("<", Ok(number)) => hits < number,
        ("<=", Ok(number)) => hits <= number,
        ("%", Ok(number)) => hits.is_multiple_of(number),
        _ => return Err(format!("'{text}' is not a count, such as 5, >= 5 or % 5.")),
    })
}

pub struct ExceptionFilter {
    pub name: String,
    /// Full names of classes, separated by commas. After a `!`, all but those.
    pub condition: String,
}

impl ExceptionFilter {
    pub fn takes(&self, name: &str, class: Type) -> bool {
        let condition = self.condition.trim();
        let (is_negated, names) = condition.strip_prefix('!').map_or((false, condition), |rest| (true, rest));
        let is_named = |class: &Type| names.split([',', ' ']).any(|name| class.to_string() == name);
        self.name == name
            && (condition.is_empty() || class.ancestors().unwrap_or_default().iter().any(is_named) != is_negated)
    }
}
