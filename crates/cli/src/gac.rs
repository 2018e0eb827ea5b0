//! `claret gac`.

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Arg, ArgMatches, Command, value_parser};
use claret_binding::Gac;
use claret_metadata::AssemblyName;

use super::{Outcome, Subcommand, print};

pub const COMMAND: Subcommand = Subcommand { name: "gac", about: "Manage the global assembly cache", define, execute };

fn define(command: Command) -> Command {
    let files = Arg::new("ASSEMBLY").required(true).num_args(1..).value_parser(value_parser!(PathBuf));
    let name = Arg::new("NAME")
        .value_parser(|text: &str| text.parse::<AssemblyName>())
        .help("Such as Lib, or \"Lib, Version=1.0.0.0, PublicKeyToken=0123456789abcdef\"");
    command.subcommand_required(true).arg_required_else_help(true).subcommands([
        Command::new("install").about("Copy assemblies in, if their signatures verify").arg(files),
        Command::new("list").about("Show the installed assemblies").arg(name.clone()),
        Command::new("uninstall").about("Remove every assembly that a name matches").arg(name.required(true)),
    ])
}

fn execute(matches: &ArgMatches) -> Outcome {
    let gac = Gac::within(&claret_host::data_folder().ok_or("there is no home folder for the GAC; set CLARET_HOME")?);
    let (action, matches) = matches.subcommand().expect("it is required");
    if action == "install" {
        for file in matches.get_many::<PathBuf>("ASSEMBLY").into_iter().flatten() {
            print([format!("Installed {}", gac.install(file)?)])?;
        }
        return Ok(ExitCode::SUCCESS);
    }
    let pattern = matches.get_one::<AssemblyName>("NAME");
    let entries = gac.list(pattern)?;
    if action == "uninstall" && entries.is_empty() {
        return Err(format!("{} is not in the GAC", pattern.expect("it is required")).into());
    }
    let mut damage = None;
    for entry in entries {
        match entry {
            Ok((name, path)) if action == "uninstall" => {
                gac.remove(&path)?;
                print([format!("Uninstalled {name}")])?
            }
            Ok((name, _)) => print([name])?,
            Err(error) => {
                damage = Some(format!("{error}; install the assembly again, or delete that file"));
                continue;
            }
        };
    }
    damage.map_or(Ok(ExitCode::SUCCESS), |message| Err(message.into()))
}
