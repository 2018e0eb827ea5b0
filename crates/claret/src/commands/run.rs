//! `claret run`. Everything after the program's name belongs to the program.

use std::error::Error;
use std::ffi::OsString;
use std::path::PathBuf;

use clap::{Arg, ArgMatches, Command, value_parser};
use claret_corelib::CoreLibrary;
use claret_host::App;
use claret_types::Loader;
use claret_vm::Runtime;

use super::{Outcome, Subcommand, inspect, source, warm};
use crate::jit::Jit;
use crate::tiers::{Policy, Tiers};
use crate::{stats, switches};

pub const COMMAND: Subcommand = Subcommand { name: "run", about: "Run a program (the default)", define, execute };

/// An option that a variable can also set.
pub fn option(name: &'static str, variable: &'static str, value: &'static str) -> Arg {
    Arg::new(name).long(name).env(variable).value_name(value).hide_env_values(true)
}

fn define(command: Command) -> Command {
    command.args(switches::arguments()).args(warm::arguments()).args(inspect::tool_arguments()).args([
        option("tier", "CLARET_TIER", "TIER")
            .value_parser(Policy::ALL.map(|(name, _)| name))
            .default_value(Policy::ALL[0].0)
            .help("When methods are compiled: once hot, at their first call, never, or as early as possible"),
        option("gc-stress", "CLARET_GC_STRESS", "N")
            .value_parser(value_parser!(u32).range(1..))
            .help("Collect and verify the heap every N allocations"),
        option("stats", "CLARET_STATS", "FILE")
            .value_parser(value_parser!(PathBuf))
            .help("Write counters as one JSON object at exit"),
        option("dump", "CLARET_DUMP", "TEXT").hide(true),
        Arg::new("command")
            .value_names(["PROGRAM", "ARGUMENTS"])
            .num_args(1..)
            .required(true)
            .trailing_var_arg(true)
            .value_parser(value_parser!(OsString))
            .help("A .NET or .NET Framework assembly or a C# file, and its arguments"),
    ])
}

/// Returns only if the program cannot be started.
fn execute(matches: &ArgMatches) -> Outcome {
    let mut words = matches.get_many::<OsString>("command").into_iter().flatten();
    let path = PathBuf::from(words.next().expect("it is required"));
    let path = if source::is_source(&path) { source::assembly_for(&path)? } else { path };
    let arguments = Vec::from_iter(words.map(|word| word.to_string_lossy().into_owned()));
    let runtime = crate::Runtime::with_options(App::resolve(&path)?, matches)?;
    // `perf` takes no names for code that is mapped from a file.
    if !inspect::wants_perf_map(matches) {
        warm::open_images(runtime.tiers, matches);
    }
    match runtime.run(&arguments, |cx, tiers| warm::start_prejit(cx, tiers, matches))? {}
}

/// For a host, which has no command line of ours.
pub fn options_from_variables() -> Result<ArgMatches, clap::Error> {
    define(Command::new("claret")).try_get_matches_from(["claret", "host"])
}

pub fn start(loader: &'static Loader, matches: &ArgMatches) -> Result<&'static Tiers, Box<dyn Error>> {
    let tier = matches.get_one::<String>("tier").expect("it has a default");
    let (_, policy) = Policy::ALL.into_iter().find(|(name, _)| name == tier).expect("only these are accepted");
    switches::set(matches);
    let stats_file = matches.get_one::<PathBuf>("stats").cloned();

    let limit = claret_corelib::app().heap_limit(claret_gc::physical_memory)?;
    let heap = claret_gc::Config { stress: matches.get_one("gc-stress").copied(), limit };
    let jit = Jit::new(policy, matches.get_one("dump").cloned());
    let tiers = Tiers::start(policy, jit);
    if inspect::wants_perf_map(matches) {
        claret_inspect::write_perf_map()?;
    }
    Runtime::start(loader, heap, Box::new(tiers), Box::new(CoreLibrary))?;
    inspect::start_tools(tiers, matches)?;
    claret_corelib::at_exit(move || {
        stats_file.iter().for_each(|path| stats::write(path));
        tiers.jit.saved.get().into_iter().for_each(|saved| saved.finish());
    });
    Ok(tiers)
}
