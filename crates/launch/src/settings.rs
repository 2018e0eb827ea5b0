//! What users can set, each under the name of an option of `claret run` and that of a variable.

use std::ffi::OsStr;
use std::num::NonZeroU32;
use std::path::PathBuf;

use claret_cache::Processor;
use claret_engine::prejit::When;
use claret_engine::{Options, Policy};

#[derive(Clone, Default)]
pub struct Settings {
    pub engine: Options,
    /// `None` leaves it to [`Settings::uses_saved_code`].
    pub cache: Option<bool>,
    pub processor: Option<Processor>,
    pub prejit: Option<When>,
    pub prejit_framework: bool,
    pub gc_stress: Option<u32>,
    pub gc_log: Option<PathBuf>,
    pub profile: Option<PathBuf>,
    pub perf_map: bool,
    pub waits_for_debugger: bool,
    pub stats: Option<PathBuf>,
}

/// What a setting's value looks like, and where it goes.
#[derive(Clone, Copy)]
pub enum Syntax {
    /// `on` or `off`.
    Switch(fn(&mut Settings, bool)),
    /// What to call it, and the words. The function is given the index of one.
    Choice(&'static str, &'static [&'static str], fn(&mut Settings, usize)),
    Count(fn(&mut Settings, u32)),
    File(fn(&mut Settings, PathBuf)),
    /// For those who work on Claret.
    Text(fn(&mut Settings, String)),
}

pub struct Setting {
    pub option: &'static str,
    pub variable: &'static str,
    pub help: &'static str,
    /// Only the long help lists it.
    pub is_rare: bool,
    pub syntax: Syntax,
}

const fn setting(option: &'static str, variable: &'static str, help: &'static str, syntax: Syntax) -> Setting {
    Setting { option, variable, help, is_rare: false, syntax }
}

const fn tactic(
    option: &'static str,
    variable: &'static str,
    help: &'static str,
    set: fn(&mut Settings, bool),
) -> Setting {
    Setting { is_rare: true, ..setting(option, variable, help, Syntax::Switch(set)) }
}

pub const SETTINGS: &[Setting] = &[
    tactic("inline-caches", "CLARET_INLINE_CACHES", "Cache and inline the receivers that calls see", |it, on| {
        it.engine.inline_caches = on
    }),
    tactic("speculation", "CLARET_SPECULATION", "Compile only what has happened so far", |it, on| {
        it.engine.speculation = on
    }),
    tactic("escape-analysis", "CLARET_ESCAPE_ANALYSIS", "Keep local objects off the heap", |it, on| {
        it.engine.escape_analysis = on
    }),
    tactic("traces", "CLARET_TRACES", "Compile the paths that hot loops take", |it, on| it.engine.traces = on),
    setting(
        "cache",
        "CLARET_CACHE",
        "Whether to use saved code, and to save this run's [default: on]",
        Syntax::Switch(|it, on| it.cache = Some(on)),
    ),
    setting(
        "processor",
        "CLARET_PROCESSOR",
        "Compile for this level [default: that of the program's shipped image, or all that this processor has]",
        Syntax::Choice("LEVEL", &Processor::LEVEL_NAMES, |it, index| it.processor = Some(Processor::LEVELS[index].1)),
    ),
    setting(
        "prejit",
        "CLARET_PREJIT",
        "Prepare the methods of the program and its references before their first calls",
        Syntax::Choice("WHEN", &["startup", "background", "off"], |it, index| {
            it.prejit = [Some(When::Startup), Some(When::Background), None][index]
        }),
    ),
    setting(
        "prejit-framework",
        "CLARET_PREJIT_FRAMEWORK",
        "Include the framework and the GAC in that [default: off]",
        Syntax::Switch(|it, on| it.prejit_framework = on),
    ),
    setting(
        "profile",
        "CLARET_PROFILE",
        "Sample every thread's stack, and write a profile for speedscope at exit",
        Syntax::File(|it, path| it.profile = Some(path)),
    ),
    setting(
        "wait-for-debugger",
        "CLARET_WAIT_FOR_DEBUGGER",
        "Start the program only once a debugger has attached",
        Syntax::Switch(|it, on| it.waits_for_debugger = on),
    ),
    setting(
        "gc-log",
        "CLARET_GC_LOG",
        "Write a line of JSON for each collection",
        Syntax::File(|it, path| it.gc_log = Some(path)),
    ),
    setting(
        "perf-map",
        "CLARET_PERF_MAP",
        "Name compiled methods in /tmp/perf-PID.map",
        Syntax::Switch(|it, on| it.perf_map = on),
    ),
    setting(
        "tier",
        "CLARET_TIER",
        "When methods are compiled: once hot (the default), at their first call, never, or as early as possible",
        Syntax::Choice("TIER", &["adaptive", "jit", "interpret", "stress"], |it, index| {
            it.engine.policy = [Policy::Adaptive, Policy::Jit, Policy::Interpret, Policy::Stress][index]
        }),
    ),
    setting(
        "gc-stress",
        "CLARET_GC_STRESS",
        "Collect and verify the heap every N allocations",
        Syntax::Count(|it, count| it.gc_stress = Some(count)),
    ),
    setting(
        "stats",
        "CLARET_STATS",
        "Write counters as one JSON object at exit",
        Syntax::File(|it, path| {
            it.stats = Some(path);
            it.engine.times_phases = true;
        }),
    ),
    setting(
        "dump",
        "CLARET_DUMP",
        "Print the IR of the methods whose names contain this",
        Syntax::Text(|it, text| it.engine.dump = Some(text)),
    ),
    setting(
        "break-compiler",
        "CLARET_BREAK_COMPILER",
        "Panic while compiling the methods whose names contain this",
        Syntax::Text(|it, text| it.engine.break_compiler = Some(text)),
    ),
];

impl Setting {
    /// The error says what the value should have been.
    pub fn apply(&self, settings: &mut Settings, value: &OsStr) -> Result<(), String> {
        let text = value.to_string_lossy();
        let choose = |words: &[&str]| {
            words.iter().position(|word| *word == text).ok_or_else(|| format!("one of {}", words.join(", ")))
        };
        match self.syntax {
            Syntax::Switch(set) => set(settings, choose(&["on", "off"])? == 0),
            Syntax::Choice(_, words, set) => set(settings, choose(words)?),
            Syntax::Count(set) => set(settings, text.parse::<NonZeroU32>().map_err(|_| "a number from 1")?.get()),
            Syntax::File(_) if value.is_empty() => return Err("a file's name".into()),
            Syntax::File(set) => set(settings, value.into()),
            Syntax::Text(set) => set(settings, text.into_owned()),
        }
        Ok(())
    }
}

impl Settings {
    /// For a host, which has no command line of ours.
    pub fn from_variables() -> Result<Settings, String> {
        let mut settings = Settings::default();
        for setting in SETTINGS {
            if let Some(value) = std::env::var_os(setting.variable) {
                let refusal = |wanted| format!("{} is '{}', but must be {wanted}", setting.variable, value.display());
                setting.apply(&mut settings, &value).map_err(refusal)?;
            }
        }
        Ok(settings)
    }

    /// Other ways of running are for testing the compilers, and would not if code were saved. `perf` takes no names for
    /// code that is mapped from a file.
    pub fn uses_saved_code(&self) -> bool {
        self.engine.compiles_as_usual() && !self.perf_map && self.cache.unwrap_or(self.engine.dump.is_none())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with(option: &str, value: &str) -> Result<Settings, String> {
        let mut settings = Settings::default();
        let setting = SETTINGS.iter().find(|setting| setting.option == option).expect("there is such an option");
        setting.apply(&mut settings, value.as_ref()).map(|()| settings)
    }

    #[test]
    fn only_the_usual_way_of_compiling_uses_saved_code() {
        let uses = |option, value| with(option, value).expect("it is valid").uses_saved_code();
        assert!(uses("tier", "adaptive") && uses("gc-stress", "5"));
        assert!(!uses("tier", "jit") && !uses("traces", "off") && !uses("cache", "off") && !uses("dump", "names"));
    }

    #[test]
    fn a_wrong_value_says_what_is_wanted() {
        assert_eq!(with("cache", "no").err().as_deref(), Some("one of on, off"));
        assert_eq!(with("gc-stress", "0").err().as_deref(), Some("a number from 1"));
    }
}
