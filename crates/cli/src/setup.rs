//! `claret setup`.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::{Arg, ArgAction, ArgMatches, Command, value_parser};
use claret_cache::frameworks::{Framework, images_folder};
use claret_host::{Installation, Root};
use claret_launch::Settings;

use super::{Outcome, Subcommand, print, shipping};

pub const COMMAND: Subcommand = Subcommand {
    name: "setup",
    about: "Compile the class library, and make a .NET root in which dotnet and programs' executables run on Claret",
    define,
    execute,
};

const HOSTFXR: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/libhostfxr.so"));

fn define(command: Command) -> Command {
    let folder = Arg::new("DIR").value_parser(value_parser!(PathBuf));
    let no_images = Arg::new("no-images").long("no-images").action(ArgAction::SetTrue).requires("DIR");
    command
        .arg(folder.help("A new or empty folder, or a root to bring up to date. Without it, no root is made"))
        .arg(no_images.help("Only make the root"))
}

/// It prints only what a shell is to evaluate.
fn execute(matches: &ArgMatches) -> Outcome {
    let Some(folder) = matches.get_one::<PathBuf>("DIR") else { return make_images().map(|()| ExitCode::SUCCESS) };
    let exports = make_root(folder)?;
    if !matches.get_flag("no-images")
        && let Err(error) = make_images()
    {
        eprintln!("claret: the root is made, but the class library has no images: {error}");
    }
    print(exports)
}

fn make_root(folder: &Path) -> Result<[String; 2], Box<dyn Error>> {
    let root = Root::make(folder, &std::env::current_exe()?, HOSTFXR)?;
    let folder = root.folder.to_string_lossy();
    let folder = shlex::try_quote(&folder)?;
    if std::env::var_os(claret_host::rid::ROOT_VARIABLE).is_some_and(|other| other != root.folder) {
        eprintln!("claret: unset {}, which executables prefer to DOTNET_ROOT", claret_host::rid::ROOT_VARIABLE);
    }
    Ok([format!("export DOTNET_ROOT={folder}"), format!("export PATH={folder}:$PATH")])
}

fn make_images() -> Result<(), Box<dyn Error>> {
    let settings = Settings::from_variables()?;
    if !settings.uses_saved_code() {
        return Ok(());
    }
    claret_launch::choose_processor(&settings)?;
    let all = images_folder().ok_or("there is no home folder for images; set CLARET_HOME")?;
    for framework in Framework::each(&Installation::find()?.frameworks()?) {
        if !framework.is_complete(&all) {
            let made = shipping::with_progress(|progress| framework.make(&all, None, progress))?;
            match made {
                Some(methods) => eprintln!("Compiled {}: {methods} methods", framework.label()),
                None => eprintln!("Another process is compiling {}", framework.label()),
            }
        }
    }
    Ok(())
}
