//! The optimizations that can be switched off, to measure what each is worth or to rule one out as a fault's cause.

use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use clap::{Arg, ArgMatches};

#[derive(Clone, Copy)]
pub enum Switch {
    InlineCaches,
    Speculation,
    EscapeAnalysis,
    Traces,
}

/// Each with its option, its variable and its help.
const SWITCHES: [(Switch, &str, &str, &str); 4] = [
    (Switch::InlineCaches, "inline-caches", "CLARET_INLINE_CACHES", "Cache and inline the receivers that calls see"),
    (Switch::Speculation, "speculation", "CLARET_SPECULATION", "Compile only what has happened so far"),
    (Switch::EscapeAnalysis, "escape-analysis", "CLARET_ESCAPE_ANALYSIS", "Keep local objects off the heap"),
    (Switch::Traces, "traces", "CLARET_TRACES", "Compile the paths that hot loops take"),
];

static OFF: AtomicU8 = AtomicU8::new(0);

impl Switch {
    pub fn is_on(self) -> bool {
        OFF.load(Relaxed) & 1 << self as u8 == 0
    }
}

pub fn are_all_on() -> bool {
    OFF.load(Relaxed) == 0
}

pub fn optimizer() -> claret_opt::Options {
    claret_opt::Options { escape_analysis: Switch::EscapeAnalysis.is_on() }
}

pub fn arguments() -> [Arg; 4] {
    SWITCHES.map(|(_, name, variable, help)| {
        let arg = Arg::new(name).long(name).env(variable).hide_env_values(true).help(help);
        arg.value_name("on|off").value_parser(["on", "off"]).hide_possible_values(true).hide_short_help(true)
    })
}

pub fn set(matches: &ArgMatches) {
    let off = SWITCHES.iter().filter(|each| matches.get_one::<String>(each.1).is_some_and(|value| value == "off"));
    OFF.store(off.map(|each| 1 << each.0 as u8).sum(), Relaxed);
}
