//! `claret info`.

use std::path::PathBuf;

use clap::ArgMatches;
use claret_binding::Gac;
use claret_host::{Installation, Root, Sdk, cache_folder, data_folder};

use super::{Outcome, Subcommand, print};

pub const COMMAND: Subcommand = Subcommand {
    name: "info",
    about: "Show the framework, the cache and the GAC in use",
    define: |command| command,
    execute,
};

/// Fails, after the rest is shown, if no program could run.
fn execute(_: &ArgMatches) -> Outcome {
    let show = |path: Option<PathBuf>| path.map_or("none".into(), |path| path.display().to_string());
    let installation = Installation::find();
    if let Some(complaint) = installation.as_ref().ok().and_then(|found| Root::at(&found.root)?.complaint()) {
        eprintln!("claret: {complaint}");
    }
    let framework = installation.and_then(|found| found.base_framework());
    let gac = data_folder().map(|folder| Gac::within(&folder));
    let installed = gac.as_ref().map(|gac| gac.list(None)).transpose()?.unwrap_or_default().len();
    let lines = [
        ("Version", env!("CARGO_PKG_VERSION").to_owned()),
        ("Framework", show(framework.as_ref().ok().cloned())),
        ("C# compiler", show(Sdk::find().ok().map(|sdk| sdk.compiler))),
        ("Cache", show(cache_folder())),
        ("GAC", format!("{} ({installed} installed)", show(gac.map(|gac| gac.root().to_owned())))),
    ];
    let status = print(lines.map(|(label, value)| format!("{label:<13}{value}")));
    framework?;
    status
}
