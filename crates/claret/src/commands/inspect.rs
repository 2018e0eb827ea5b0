//! `claret inspect`, and the options of `run` that write profiles and logs.

use std::error::Error;
use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Arg, ArgAction, ArgMatches, Command, value_parser};
use claret_inspect::{Profiler, Script};

use super::run::{self, option};
use super::{Outcome, Subcommand};
use crate::tiers::Tiers;

pub const COMMAND: Subcommand = Subcommand {
    name: "inspect",
    about: "Look inside a running program, or start one and stop at each Debugger.Break()",
    define,
    execute,
};

fn define(command: Command) -> Command {
    let commands = Arg::new("commands").short('c').long("command").value_name("COMMAND").action(ArgAction::Append);
    (run::COMMAND.define)(command)
        .mut_arg("command", |arg| {
            arg.value_names(["PID|PROGRAM", "ARGUMENTS"]).help("A process's id, or a program and its arguments")
        })
        .arg(commands.help("Run this at each stop and go on, with no prompt; `help` lists the commands"))
        .arg(Arg::new("json").long("json").action(ArgAction::SetTrue).help("Print each answer as a line of JSON"))
}

fn script(matches: &ArgMatches) -> Option<Script> {
    Some(Script {
        json: *matches.try_get_one("json").ok()??,
        commands: matches.get_many::<String>("commands").into_iter().flatten().cloned().collect(),
        history: claret_host::data_folder().map(|folder| folder.join("inspector-history")),
    })
}

fn execute(matches: &ArgMatches) -> Outcome {
    let words = Vec::from_iter(
        matches.get_many::<OsString>("command").into_iter().flatten().map(|word| word.to_string_lossy()),
    );
    if !words[0].bytes().all(|byte| byte.is_ascii_digit()) {
        return (run::COMMAND.execute)(matches);
    }
    // A process takes no arguments, so what follows its id is ours.
    let later = define(Command::new("claret inspect")).no_binary_name(true);
    let later = later.get_matches_from(words[1..].iter().chain(&words[..1]).map(|word| &**word));
    if later.get_many::<OsString>("command").is_some_and(|words| words.len() > 1) {
        return Err("a process takes no arguments; give commands with -c".into());
    }
    let [Some(mut script), Some(rest)] = [matches, &later].map(script) else { unreachable!("both have these options") };
    script.commands.extend(rest.commands);
    script.json |= rest.json;
    let process =
        words[0].parse::<i32>().ok().filter(|&id| id > 0).ok_or(format!("There is no process {}.", words[0]))?;
    Ok(if claret_inspect::attach(process as u32, &script)? { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

pub fn tool_arguments() -> [Arg; 3] {
    [
        option("profile", "CLARET_PROFILE", "FILE")
            .value_parser(value_parser!(PathBuf))
            .help("Sample every thread's stack, and write a profile for speedscope at exit"),
        option("gc-log", "CLARET_GC_LOG", "FILE")
            .value_parser(value_parser!(PathBuf))
            .help("Write a line of JSON for each collection"),
        option("perf-map", "CLARET_PERF_MAP", "on|off")
            .value_parser(["on", "off"])
            .hide_possible_values(true)
            .help("Name compiled methods in /tmp/perf-PID.map"),
    ]
}

pub fn wants_perf_map(matches: &ArgMatches) -> bool {
    matches.get_one::<String>("perf-map").is_some_and(|value| value == "on")
}

/// The runtime must have started.
pub fn start_tools(tiers: &'static Tiers, matches: &ArgMatches) -> Result<(), Box<dyn Error>> {
    claret_inspect::listen(tiers);
    script(matches).into_iter().for_each(|script| claret_inspect::stop_at_breaks(tiers, script));
    if let Some(path) = matches.get_one::<PathBuf>("gc-log") {
        claret_inspect::log_collections(path)?;
    }
    if let Some(path) = matches.get_one::<PathBuf>("profile") {
        let profiler = Profiler::start(path)?;
        claret_corelib::at_exit(|| profiler.write());
    }
    Ok(())
}
