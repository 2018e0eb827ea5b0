//! The command line, with a module for each subcommand.

mod run;

use std::error::Error;
use std::process::ExitCode;

use clap::{ArgMatches, Command};

/// An error is printed as one line.
type Outcome = Result<ExitCode, Box<dyn Error>>;

struct Subcommand {
    name: &'static str,
    about: &'static str,
    /// Adds the arguments. It is called only if the subcommand is used, which keeps start-up short.
    define: fn(Command) -> Command,
    execute: fn(&ArgMatches) -> Outcome,
}

const SUBCOMMANDS: &[Subcommand] = &[run::COMMAND];

fn command() -> Command {
    let subcommand = |each: &Subcommand| Command::new(each.name).about(each.about).defer(each.define);
    (run::COMMAND.define)(Command::new("claret"))
        .version(env!("CARGO_PKG_VERSION"))
        .about("Runs .NET programs on the .NET 10 class library")
        .subcommands(SUBCOMMANDS.iter().map(subcommand))
        .args_conflicts_with_subcommands(true)
        .disable_help_subcommand(true)
        .arg_required_else_help(true)
}

pub fn command_line() -> ExitCode {
    let matches = command().get_matches();
    let (name, matches) = matches.subcommand().unwrap_or((run::COMMAND.name, &matches));
    let subcommand = SUBCOMMANDS.iter().find(|each| each.name == name).expect("only these are defined");
    (subcommand.execute)(matches).unwrap_or_else(|error| {
        eprintln!("claret: {}", error.to_string().trim_end());
        ExitCode::FAILURE
    })
}
