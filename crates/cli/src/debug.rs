//! `claret debug`.

use std::process::ExitCode;

use clap::ArgMatches;

use super::{Outcome, Subcommand, launcher};

pub const COMMAND: Subcommand = Subcommand {
    name: "debug",
    about: "Serve an editor's debugger, by the Debug Adapter Protocol on standard input and output",
    define: |command| command,
    execute,
};

fn execute(_: &ArgMatches) -> Outcome {
    claret_debug::adapt(launcher::own_command)?;
    Ok(ExitCode::SUCCESS)
}
