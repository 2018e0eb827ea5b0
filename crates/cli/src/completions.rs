//! `claret completions`.

use clap::{Arg, ArgMatches, Command, value_parser};
use clap_complete::Shell;

use super::{Outcome, Subcommand, print};

pub const COMMAND: Subcommand =
    Subcommand { name: "completions", about: "Print a shell's completion script", define, execute };

fn define(command: Command) -> Command {
    command.arg(Arg::new("SHELL").required(true).value_parser(value_parser!(Shell)))
}

fn execute(matches: &ArgMatches) -> Outcome {
    let shell = *matches.get_one::<Shell>("SHELL").expect("it is required");
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut super::command(), "claret", &mut script);
    print([String::from_utf8_lossy(&script)])
}
