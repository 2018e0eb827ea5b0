//! `claret run`. Everything after the program's name belongs to the program.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::{Arg, ArgMatches, Command, value_parser};
use claret_host::App;
use claret_inspect::Script;
use claret_launch::{SETTINGS, Setting, Settings, Syntax};

use super::{Outcome, Subcommand, TRIM_ALLOCATOR, host_options, source};

pub const COMMAND: Subcommand =
    Subcommand { name: "run", about: "Run a program (the default)", define, execute: |matches| run(matches, None) };

/// Test runners and build tools start their workers with it, through the host that runs them.
pub const EXEC: Subcommand =
    Subcommand { name: "exec", about: "The same, by the name that `dotnet` has for it", ..COMMAND };

fn option(setting: &Setting) -> Arg {
    let arg = Arg::new(setting.option).long(setting.option).env(setting.variable).hide_env_values(true);
    let arg = arg.help(setting.help).hide_short_help(setting.is_rare);
    match setting.syntax {
        Syntax::Switch(_) => arg.value_name("on|off").value_parser(["on", "off"]).hide_possible_values(true),
        Syntax::Choice(name, words, _) => arg.value_name(name).value_parser(words.to_vec()),
        Syntax::Count(_) => arg.value_name("N").value_parser(value_parser!(u32).range(1..)),
        Syntax::File(_) => arg.value_name("FILE").value_parser(value_parser!(PathBuf)),
        Syntax::Text(_) => arg.value_name("TEXT").hide(true),
    }
}

fn define(command: Command) -> Command {
    command.args(SETTINGS.iter().map(option)).args(host_options::arguments()).arg(
        Arg::new("command")
            .value_names(["PROGRAM", "ARGUMENTS"])
            .num_args(1..)
            .required(true)
            .trailing_var_arg(true)
            .value_parser(value_parser!(OsString))
            .help("A .NET or .NET Framework assembly or a C# file, and its arguments"),
    )
}

fn settings(matches: &ArgMatches) -> Result<Settings, String> {
    let mut settings = Settings::default();
    settings.engine.trim_allocator = TRIM_ALLOCATOR.get().copied();
    for setting in SETTINGS {
        for value in matches.get_raw(setting.option).into_iter().flatten() {
            setting.apply(&mut settings, value).map_err(|wanted| format!("--{} must be {wanted}", setting.option))?;
        }
    }
    Ok(settings)
}

/// Returns only if the program cannot be started.
pub fn run(matches: &ArgMatches, script: Option<Script>) -> Outcome {
    let mut words = matches.get_many::<OsString>("command").into_iter().flatten();
    let path = PathBuf::from(words.next().expect("it is required"));
    let path = if source::is_source(&path) { source::assembly_for(&path)? } else { path };
    let arguments = Vec::from_iter(words.map(|word| word.to_string_lossy().into_owned()));
    let app = App::resolve_with(&path, &host_options::read(matches)?)?;
    match claret_launch::run(app, &settings(matches)?, script, &arguments)? {}
}
