//! `claret setup`.

use std::path::PathBuf;

use clap::{Arg, ArgMatches, Command, value_parser};
use claret_host::Root;

use super::{Outcome, Subcommand, print};

pub const COMMAND: Subcommand = Subcommand {
    name: "setup",
    about: "Make a .NET root in which dotnet, its tools and programs' executables run on Claret",
    define,
    execute,
};

const HOSTFXR: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/libhostfxr.so"));

fn define(command: Command) -> Command {
    let folder = Arg::new("DIR").required(true).value_parser(value_parser!(PathBuf));
    command.arg(folder.help("A new or empty folder, or a root to bring up to date"))
}

/// It prints only what a shell is to evaluate.
fn execute(matches: &ArgMatches) -> Outcome {
    let folder = matches.get_one::<PathBuf>("DIR").expect("it is required");
    let root = Root::make(folder, &std::env::current_exe()?, HOSTFXR)?;
    let folder = root.folder.to_string_lossy();
    let folder = shlex::try_quote(&folder)?;
    if std::env::var_os("DOTNET_ROOT_X64").is_some_and(|other| other != root.folder) {
        eprintln!("claret: unset DOTNET_ROOT_X64, which executables prefer to DOTNET_ROOT");
    }
    print([format!("export DOTNET_ROOT={folder}"), format!("export PATH={folder}:$PATH")])
}
