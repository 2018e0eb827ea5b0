//! The command line, with a module for each subcommand.

mod cache;
mod completions;
mod debug;
mod gac;
mod host_options;
mod info;
mod inspect;
mod launcher;
mod lists;
mod muxer;
mod ngen;
mod pack;
mod run;
mod setup;
mod shipping;
mod sn;
mod source;

use std::error::Error;
use std::fmt::Display;
use std::io::{self, Write};
use std::process::ExitCode;
use std::sync::OnceLock;

use clap::{ArgMatches, Command};
use claret_host::bundle::Bundle;

/// There is one global allocator, and the executable chooses it.
static TRIM_ALLOCATOR: OnceLock<fn()> = OnceLock::new();

/// An error is printed as one line.
type Outcome = Result<ExitCode, Box<dyn Error>>;

struct Subcommand {
    name: &'static str,
    about: &'static str,
    /// Adds the arguments. It is called only if the subcommand is used, which keeps start-up short.
    define: fn(Command) -> Command,
    execute: fn(&ArgMatches) -> Outcome,
}

const SUBCOMMANDS: &[Subcommand] = &[
    run::COMMAND,
    run::EXEC,
    setup::COMMAND,
    debug::COMMAND,
    inspect::COMMAND,
    ngen::COMMAND,
    pack::COMMAND,
    cache::COMMAND,
    gac::COMMAND,
    sn::COMMAND,
    info::COMMAND,
    lists::RUNTIMES,
    lists::SDKS,
    completions::COMMAND,
];

/// A reader that has stopped reading, as `head` does, is not an error.
fn print(lines: impl IntoIterator<Item = impl Display>) -> Outcome {
    match lines.into_iter().try_for_each(|line| writeln!(io::stdout(), "{line}")) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(ExitCode::SUCCESS),
    }
}

fn command() -> Command {
    let subcommand = |each: &Subcommand| {
        let command = Command::new(each.name).about(each.about).defer(each.define);
        // `dotnet` has these as flags.
        if each.name.starts_with("list-") { command.long_flag(each.name) } else { command }
    };
    (run::COMMAND.define)(Command::new("claret"))
        .version(env!("CARGO_PKG_VERSION"))
        .about("Runs .NET programs on the class library of .NET 10 or 11")
        .subcommands(SUBCOMMANDS.iter().map(subcommand))
        .args_conflicts_with_subcommands(true)
        .disable_help_subcommand(true)
        .arg_required_else_help(true)
}

fn execute() -> Outcome {
    if let Some(bundle) = Bundle::own()? {
        return pack::run(bundle);
    }
    if let Some(path) = launcher::started_as() {
        return launcher::execute(&path);
    }
    let matches = command().get_matches();
    let (name, matches) = matches.subcommand().unwrap_or((run::COMMAND.name, &matches));
    let subcommand = SUBCOMMANDS.iter().find(|each| each.name == name).expect("only these are defined");
    (subcommand.execute)(matches)
}

/// `trim_allocator` makes the global allocator return its free memory to the system.
pub fn main(trim_allocator: fn()) -> ExitCode {
    TRIM_ALLOCATOR.get_or_init(|| trim_allocator);
    execute().unwrap_or_else(|error| {
        eprintln!("claret: {}", error.to_string().trim_end());
        ExitCode::FAILURE
    })
}
