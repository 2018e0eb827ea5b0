//! `claret --list-runtimes` and `--list-sdks`, in `dotnet`'s form, which tools read.

use std::path::PathBuf;

use claret_host::{installed_runtimes, installed_sdks};

use super::{Outcome, Subcommand, print};

pub const RUNTIMES: Subcommand = Subcommand {
    name: "list-runtimes",
    about: "List the installed frameworks",
    define: |command| command,
    execute: |_| list(installed_runtimes()?),
};

pub const SDKS: Subcommand = Subcommand {
    name: "list-sdks",
    about: "List the installed SDKs",
    define: |command| command,
    execute: |_| list(installed_sdks()?),
};

fn list(entries: Vec<(String, PathBuf)>) -> Outcome {
    print(entries.iter().map(|(label, folder)| format!("{label} [{}]", folder.display())))
}
