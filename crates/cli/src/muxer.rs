//! The command line of `dotnet`: it runs a program, answers for itself, or leaves the command to the SDK.

mod sdk;

use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;

use clap::Command;
use claret_host::{App, HostOptions, Installation, Launcher};

use super::run::{self, Run};
use super::{Outcome, host_options, launcher, print};

/// The low bytes of the stock host's statuses.
const BAD_ARGUMENTS: u8 = 0x81;
const NO_SDK: u8 = 0x9b;

const USAGE: &str = "\
Usage: dotnet [exec] [OPTIONS] PROGRAM [ARGUMENTS]
       dotnet COMMAND [ARGUMENTS]
       dotnet --info | --list-runtimes | --list-sdks

This dotnet runs on Claret. With an SDK, `dotnet --help` lists the commands.";

fn is_host_option(word: &str) -> bool {
    host_options::arguments().iter().any(|option| option.get_long() == word.strip_prefix("--"))
}

fn is_program(word: &Path) -> bool {
    let is_named_so = |extension| word.extension().is_some_and(|own| own.eq_ignore_ascii_case(extension));
    (is_named_so("dll") || is_named_so("exe")) && word.is_file()
}

pub fn execute(muxer: &Launcher, run: Run, mut options: HostOptions, words: &[OsString]) -> Outcome {
    let installation = muxer.installation().expect("it starts no program of its own");
    options.root = Some(installation.root.clone());
    let Some(first) = words.first() else {
        print([USAGE])?;
        return Ok(BAD_ARGUMENTS.into());
    };
    let is_for_another_processor =
        matches!(words, [_, option, name] if option == "--arch" && name != claret_host::rid::ARCHITECTURE);
    match &*first.to_string_lossy().to_lowercase() {
        "--list-runtimes" | "--list-sdks" if is_for_another_processor => Ok(ExitCode::SUCCESS),
        "--list-runtimes" => print(installation.runtimes()),
        "--list-sdks" => print(installation.sdks()),
        "--info" => info(muxer, &installation, words),
        "exec" => run_program(muxer, run, options, &words[1..]),
        word if is_host_option(word) || is_program(first.as_ref()) => run_program(muxer, run, options, words),
        _ => {
            let Some(folder) = sdk::resolve(&installation, true)? else { return Ok(NO_SDK.into()) };
            // A `global.json` may name an SDK in another installation.
            if !installation.root.join("sdk").canonicalize().is_ok_and(|own| folder.starts_with(own)) {
                options.root = folder.ancestors().nth(2).map(Path::to_owned);
            }
            let mut app = App::resolve_with(&folder.join(sdk::PROGRAM), &options)?;
            app.properties
                .extend(installation.hostfxr().map(|path| ("HOSTFXR_PATH".into(), path.display().to_string())));
            app.launcher = Some(muxer.path.clone());
            run.start(app, words)
        }
    }
}

fn run_program(muxer: &Launcher, run: Run, mut options: HostOptions, words: &[OsString]) -> Outcome {
    let command = Command::new("dotnet").no_binary_name(true).args(host_options::arguments()).arg(run::program());
    let matches = command.get_matches_from(words);
    host_options::apply(&matches, &mut options);
    let (program, arguments) = run::words(&matches);
    let mut app = App::resolve_with(&program, &options)?;
    app.launcher = Some(muxer.path.clone());
    run.start(app, &arguments)
}

/// The SDK's part comes first, if there is one.
fn info(muxer: &Launcher, installation: &Installation, words: &[OsString]) -> Outcome {
    if let Some(folder) = sdk::resolve(installation, false)? {
        launcher::command(&muxer.path).arg("exec").arg(folder.join(sdk::PROGRAM)).args(words).status()?;
    }
    let framework = installation.base_framework()?;
    let host = vec![
        format!("Version:      {}", framework.file_name().unwrap_or_default().display()),
        format!("Architecture: {}", claret_host::rid::ARCHITECTURE),
        format!("Runtime:      Claret {}", env!("CARGO_PKG_VERSION")),
    ];
    let mut lines = Vec::new();
    for (heading, entries) in [
        ("Host", host),
        (".NET SDKs installed", installation.sdks()),
        (".NET runtimes installed", installation.runtimes()),
    ] {
        lines.push(format!("\n{heading}:"));
        lines.extend(entries.iter().map(|entry| format!("  {entry}")));
    }
    print(lines)
}
