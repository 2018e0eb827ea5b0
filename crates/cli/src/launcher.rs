//! Standing in for a launcher: `dotnet`, or a program's own executable.

use std::env;
use std::ffi::{CString, OsString};
use std::fs::{self, File};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::{CommandExt, parent_id};
use std::path::{Path, PathBuf};
use std::process::Command;

use claret_host::{HostOptions, LAUNCHER_VARIABLE, Launcher, Root};

use super::run::Run;
use super::{Outcome, muxer};

/// The launcher that this process was started as, if any. It must have one thread.
pub fn started_as() -> Option<PathBuf> {
    if let Some(path) = env::var_os(LAUNCHER_VARIABLE) {
        // SAFETY: no other thread can be reading the environment.
        unsafe { env::remove_var(LAUNCHER_VARIABLE) };
        return Some(path.into());
    }
    // A root's `dotnet` is still the command under its own name, which is how it starts a saver.
    let name = env::args_os().next()?;
    if Path::new(&name).ends_with("claret") {
        return None;
    }
    env::current_exe().ok().filter(|own| Root::of_command(own).is_some())
}

/// A process of this very build, as the `claret` command.
pub fn own_command() -> Command {
    let mut command = Command::new("/proc/self/exe");
    command.arg0("claret");
    command
}

/// One that stands in for this launcher.
pub fn command(launcher: &Path) -> Command {
    let mut command = own_command();
    command.arg0(launcher).env(LAUNCHER_VARIABLE, launcher);
    command
}

/// Every argument is the launcher's, so only variables can give settings.
pub fn execute(path: &Path) -> Outcome {
    let launcher = Launcher::read(path)?.ok_or_else(|| format!("{}: it is no .NET launcher", path.display()))?;
    let mut options = HostOptions::from_environment()?;
    let own = env::current_exe()?;
    if let Some(root) = Root::of_command(&own) {
        // A parent in the same root has said so already.
        if let Some(complaint) = root.complaint()
            && fs::read_link(format!("/proc/{}/exe", parent_id())).ok() != Some(own)
        {
            eprintln!("claret: {complaint}");
        }
        options.root = Some(root.folder);
    }
    let name = env::args_os().next().map_or(path.to_owned(), PathBuf::from);
    stand_in(&launcher, &name, Run::from_variables()?, options, &Vec::from_iter(env::args_os().skip(1)))
}

/// `name` is that by which it was started, which may be a link's.
pub fn stand_in(launcher: &Launcher, name: &Path, run: Run, options: HostOptions, arguments: &[OsString]) -> Outcome {
    // `Process` reads its name and its main module from `/proc`.
    claret_sys::process::set_name(&CString::new(name.file_name().unwrap_or_default().as_bytes())?);
    // On a file system that lets nothing be executed, the main module is Claret's.
    let _ = File::open(&launcher.path).and_then(|file| claret_sys::files::map_as_module(&file));
    match launcher.app(&options)? {
        Some(app) => run.start(app, arguments),
        None => muxer::execute(launcher, run, options, arguments),
    }
}
