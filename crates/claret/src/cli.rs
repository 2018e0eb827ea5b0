//! The command line. Everything after the program's name belongs to the program.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::{Arg, ArgMatches, Command, value_parser};

use crate::tiers::Policy;

pub struct Run {
    pub program: PathBuf,
    pub arguments: Vec<String>,
    pub tier: Policy,
    pub gc_stress: Option<u32>,
    pub stats: Option<PathBuf>,
    pub dump: Option<String>,
}

fn run_arguments() -> [Arg; 5] {
    let option =
        |name, variable, value| Arg::new(name).long(name).env(variable).value_name(value).hide_env_values(true);
    [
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
            .help("A .NET or .NET Framework assembly, and its arguments"),
    ]
}

fn command() -> Command {
    Command::new("claret")
        .version(env!("CARGO_PKG_VERSION"))
        .about("Runs .NET programs on the .NET 10 class library")
        .args(run_arguments())
        .subcommand(Command::new("run").about("Run a program (the default)").args(run_arguments()))
        .args_conflicts_with_subcommands(true)
        .disable_help_subcommand(true)
        .arg_required_else_help(true)
}

pub fn parse() -> Run {
    let matches = command().get_matches();
    let matches: &ArgMatches = matches.subcommand_matches("run").unwrap_or(&matches);
    let mut words = matches.get_many::<OsString>("command").into_iter().flatten();
    Run {
        program: words.next().expect("it is required").into(),
        arguments: words.map(|word| word.to_string_lossy().into_owned()).collect(),
        tier: Policy::ALL
            .into_iter()
            .find(|(name, _)| matches.get_one::<String>("tier").is_some_and(|tier| tier == name))
            .expect("it has a default")
            .1,
        gc_stress: matches.get_one("gc-stress").copied(),
        stats: matches.get_one("stats").cloned(),
        dump: matches.get_one("dump").cloned(),
    }
}
