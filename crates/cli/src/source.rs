//! Compiling a C# file so that it can be run. The result is kept in the cache.

mod build;
mod inputs;
mod project;

use std::error::Error;
use std::fs;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use claret_host::{Kept, Sdk};

use crate::launcher;
use project::Project;

fn about(path: &Path) -> impl Fn(io::Error) -> String {
    move |cause| format!("{}: {cause}", path.display())
}

/// Whether it ends in `.cs`, or is not named as an assembly and starts with `#!`.
pub fn is_source(path: &Path) -> bool {
    match path.extension().and_then(|extension| extension.to_str()) {
        Some("cs") => true,
        Some("dll" | "exe") => false,
        _ => {
            let mut start = [0; 2];
            path.is_file()
                && fs::File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok()
                && start == *b"#!"
        }
    }
}

/// The assembly for a source file, which is compiled unless an earlier run did that.
pub fn assembly_for(given: &Path) -> Result<PathBuf, Box<dyn Error>> {
    // The path is part of the result: stack traces and `CallerFilePath` show it.
    let source = given.canonicalize().map_err(about(given))?;
    if !source.is_file() {
        return Err(format!("{}: it is not a regular file", given.display()).into());
    }
    let text = fs::read(&source).map_err(about(given))?;
    let name = Kept::name_for(&[env!("CARGO_PKG_VERSION").as_bytes(), project::OPTIONS.as_bytes(), &text]);
    let kept = Kept::of(&source)?;
    let Some(project) = Project::read(&source, &text) else { return build::assembly_for(&source, &kept, &name) };
    let file = format!("{}.dll", source.file_stem().unwrap_or_default().display());
    if !kept.version(&name).is_dir() {
        let draft = kept.draft()?;
        compile(&project, &draft.path().join(&file))?;
        if fs::read(&source).map_err(about(given))? != text {
            return Err(format!("{}: it changed while it was being compiled", given.display()).into());
        }
        kept.add(&name, draft.path())?;
    }
    Ok(kept.version(&name).join(file))
}

fn compile(project: &Project, output: &Path) -> Result<(), Box<dyn Error>> {
    let sdk = Sdk::find()?;
    let (usings, configuration) =
        (output.with_file_name("GlobalUsings.g.cs"), output.with_extension("runtimeconfig.json"));
    fs::write(&usings, project.usings()).map_err(about(&usings))?;
    fs::write(&configuration, project.runtime_config()).map_err(about(&configuration))?;
    let mut command = launcher::own_command();
    command.arg(&sdk.compiler).args(project.arguments(&sdk, &usings, output)?);
    run_tool(command, project.source)?;
    Ok(fs::remove_file(&usings).map_err(about(&usings))?)
}

/// The compiler runs on Claret, in a process of its own so that it leaves nothing in the program's.
fn run_tool(mut command: Command, source: &Path) -> Result<(), String> {
    // These are meant for the program.
    for variable in [
        "CLARET_STATS",
        "CLARET_GC_STRESS",
        "CLARET_PREJIT",
        "CLARET_DUMP",
        "CLARET_TIER",
        "CLARET_WAIT_FOR_DEBUGGER",
        "DOTNET_STARTUP_HOOKS",
        "DOTNET_GCHeapHardLimit",
    ] {
        command.env_remove(variable);
    }
    let status = command.stdin(Stdio::null()).stdout(io::stderr()).status().map_err(about(source))?;
    if status.success() { Ok(()) } else { Err(format!("{}: it does not compile", source.display())) }
}
