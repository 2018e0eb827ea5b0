//! `claret inspect`.

use std::ffi::OsString;
use std::process::ExitCode;

use clap::{Arg, ArgAction, ArgMatches, Command};
use claret_inspect::Script;

use super::{Outcome, Subcommand, run};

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

fn script(matches: &ArgMatches) -> Script {
    Script {
        json: matches.get_flag("json"),
        commands: matches.get_many::<String>("commands").into_iter().flatten().cloned().collect(),
        history: claret_host::data_folder().map(|folder| folder.join("inspector-history")),
    }
}

fn execute(matches: &ArgMatches) -> Outcome {
    let words = Vec::from_iter(
        matches.get_many::<OsString>("command").into_iter().flatten().map(|word| word.to_string_lossy()),
    );
    if !words[0].bytes().all(|byte| byte.is_ascii_digit()) {
        return run::run(matches, Some(script(matches)));
    }
    // A process takes no arguments, so what follows its id is ours.
    let later = define(Command::new("claret inspect")).no_binary_name(true);
    let later = later.get_matches_from(words[1..].iter().chain(&words[..1]).map(|word| &**word));
    if later.get_many::<OsString>("command").is_some_and(|words| words.len() > 1) {
        return Err("a process takes no arguments; give commands with -c".into());
    }
    let [mut script, rest] = [matches, &later].map(script);
    script.commands.extend(rest.commands);
    script.json |= rest.json;
    let process =
        words[0].parse::<i32>().ok().filter(|&id| id > 0).ok_or(format!("There is no process {}.", words[0]))?;
    Ok(if claret_inspect::attach(process as u32, &script)? { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
