//! `claret run`. Everything after the program's name belongs to the program.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::{Arg, ArgMatches, Command, value_parser};
use claret_host::{App, HostOptions, Launcher};
use claret_inspect::Script;
use claret_launch::{SETTINGS, Setting, Settings, Syntax};

use super::{Outcome, Subcommand, TRIM_ALLOCATOR, host_options, launcher, source};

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

pub fn program() -> Arg {
    Arg::new("command")
        .value_names(["PROGRAM", "ARGUMENTS"])
        .num_args(1..)
        .required(true)
        .trailing_var_arg(true)
        .value_parser(value_parser!(OsString))
        .help("A .NET or .NET Framework assembly, a published executable or a C# file, and its arguments")
}

/// The program, and its arguments.
pub fn words(matches: &ArgMatches) -> (PathBuf, Vec<OsString>) {
    let mut words = matches.get_many::<OsString>("command").into_iter().flatten().cloned();
    (words.next().expect("it is required").into(), words.collect())
}

fn define(command: Command) -> Command {
    command.args(SETTINGS.iter().map(option)).args(host_options::arguments()).arg(program())
}

/// How a program is to be run, whichever that turns out to be.
pub struct Run {
    settings: Settings,
    script: Option<Script>,
}

impl Run {
    pub fn from_variables() -> Result<Run, String> {
        Ok(Run { settings: Settings::from_variables()?, script: None })
    }

    /// Returns only if the program cannot be started.
    pub fn start(mut self, app: App, arguments: &[OsString]) -> Outcome {
        self.settings.engine.trim_allocator = TRIM_ALLOCATOR.get().copied();
        let arguments = Vec::from_iter(arguments.iter().map(|word| word.to_string_lossy().into_owned()));
        match claret_launch::run(app, self.settings, self.script, &arguments)? {}
    }
}

fn settings(matches: &ArgMatches) -> Result<Settings, String> {
    let mut settings = Settings::default();
    for setting in SETTINGS {
        for value in matches.get_raw(setting.option).into_iter().flatten() {
            setting.apply(&mut settings, value).map_err(|wanted| format!("--{} must be {wanted}", setting.option))?;
        }
    }
    Ok(settings)
}

pub fn run(matches: &ArgMatches, script: Option<Script>) -> Outcome {
    let run = Run { settings: settings(matches)?, script };
    let (mut path, arguments) = words(matches);
    let mut options = HostOptions::from_environment()?;
    host_options::apply(matches, &mut options);
    if source::is_source(&path) {
        path = source::assembly_for(&path)?;
    } else if path.extension() != Some("dll".as_ref())
        && let Some(launcher) = Launcher::read(&path)?
    {
        return launcher::stand_in(&launcher, &path, run, options, &arguments);
    }
    run.start(App::resolve_with(&path, &options)?, &arguments)
}
