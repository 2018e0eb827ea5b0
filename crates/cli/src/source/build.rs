//! Building a C# file with the SDK, which restores packages and builds other projects. It runs on Claret.

use std::error::Error;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use claret_host::{Kept, Sdk};

use super::inputs::Inputs;
use super::{about, run_tool};
use crate::launcher;

const TARGETS: &str = include_str!("inputs.targets");
/// In a kept version, beside the program.
const RECORD: &str = "claret-inputs.json";

/// `name` stands for the file's contents.
pub fn assembly_for(source: &Path, kept: &Kept, name: &str) -> Result<PathBuf, Box<dyn Error>> {
    for version in kept.versions() {
        if version.file_name().is_some_and(|own| own.as_encoded_bytes().starts_with(name.as_bytes()))
            && let Ok(record) = fs::read(version.join(RECORD))
            && let Some(assembly) = Inputs::assembly_if_unchanged(&record)
        {
            return Ok(version.join(assembly));
        }
    }
    let (draft, began) = (kept.draft()?, SystemTime::now());
    let (output, targets) = (draft.path().join("output"), draft.path().join("inputs.targets"));
    fs::write(&targets, TARGETS).map_err(about(&targets))?;
    let mut command = launcher::command(&Sdk::find()?.root.join("dotnet"));
    command.arg("build").arg(source).arg("--output").arg(&output).current_dir(source.with_file_name(""));
    command.args(["--disable-build-servers", "--verbosity:quiet", "--tl:off", "-clp:NoSummary"]);
    // The default would download a compiler that is not needed, and turn reflection off.
    command.arg("-p:PublishAot=false").arg(format!("-p:CustomAfterMicrosoftCommonTargets={}", escaped(&targets)));
    command.env("DOTNET_NOLOGO", "1");
    run_tool(command, source)?;

    let inputs = Inputs::read(source, &draft.path().join("lists")).map_err(about(source))?;
    fs::write(output.join(RECORD), inputs.record(began)).map_err(about(&output))?;
    let unique = began.duration_since(SystemTime::UNIX_EPOCH)?.as_nanos();
    Ok(kept.add(&format!("{name}-{unique:x}"), &output)?.join(inputs.assembly))
}

/// As the value of a property on MSBuild's command line.
fn escaped(path: &Path) -> String {
    path.to_string_lossy().replace('%', "%25").replace(',', "%2C").replace(';', "%3B")
}
