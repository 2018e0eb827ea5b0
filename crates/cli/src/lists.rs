//! `claret --list-runtimes` and `--list-sdks`, in `dotnet`'s form, which tools read.

use claret_host::Installation;

use super::{Subcommand, print};

pub const RUNTIMES: Subcommand = Subcommand {
    name: "list-runtimes",
    about: "List the installed frameworks",
    define: |command| command,
    execute: |_| print(Installation::find()?.runtimes()),
};

pub const SDKS: Subcommand = Subcommand {
    name: "list-sdks",
    about: "List the installed SDKs",
    define: |command| command,
    execute: |_| print(Installation::find()?.sdks()),
};
