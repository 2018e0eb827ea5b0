//! The options of `dotnet exec`, by the same names.

use std::env;
use std::path::PathBuf;

use clap::{Arg, ArgAction, ArgMatches, value_parser};
use claret_host::{HostOptions, RollForward};

pub fn arguments() -> [Arg; 6] {
    let option = |name: &'static str, value: &'static str, help: &'static str| {
        Arg::new(name).long(name).value_name(value).help(help).hide_short_help(true).help_heading("As on dotnet")
    };
    let policy = |text: &str| RollForward::parse(text).ok_or_else(|| format!("it must be {}", RollForward::NAMES));
    [
        option("runtimeconfig", "FILE", "Use this runtimeconfig.json").value_parser(value_parser!(PathBuf)),
        option("depsfile", "FILE", "Use this deps.json").value_parser(value_parser!(PathBuf)),
        option("roll-forward", "POLICY", "Which later versions of a framework will do").value_parser(policy),
        option("fx-version", "VERSION", "Use this version of the program's first framework"),
        option("additionalprobingpath", "FOLDER", "Look for packages here too").action(ArgAction::Append),
        option("additional-deps", "PATHS", "Add what these deps.json files list"),
    ]
}

/// An option wins over its variable.
pub fn apply(matches: &ArgMatches, options: &mut HostOptions) {
    options.runtime_config = matches.get_one("runtimeconfig").cloned();
    options.deps_file = matches.get_one("depsfile").cloned();
    options.framework_version = matches.get_one("fx-version").cloned();
    options.probing_paths = matches.get_many("additionalprobingpath").into_iter().flatten().cloned().collect();
    if let Some(&policy) = matches.get_one("roll-forward") {
        options.roll_forward = Some(policy);
    }
    if let Some(list) = matches.get_one::<String>("additional-deps") {
        options.additional_deps = env::split_paths(list).collect();
    }
}
