//! Compiling a C# file so that it can be run. The result is kept in the cache, under a hash of the file.

mod project;

use std::env;
use std::error::Error;
use std::fs::{self, DirBuilder};
use std::io::{self, Read};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use claret_host::{Sdk, cache_folder};
use sha2::{Digest, Sha256};

use project::Project;

/// The oldest compiled programs beyond this number are deleted.
const KEPT: usize = 256;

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

/// A folder that only this user can write to: in the cache, or failing that among temporary files.
fn store() -> Result<PathBuf, String> {
    let user = claret_sys::process::user();
    let prepare = |folder: PathBuf| {
        if !folder.exists() {
            DirBuilder::new().recursive(true).mode(0o700).create(&folder).map_err(about(&folder))?;
        }
        let found = folder.symlink_metadata().map_err(about(&folder))?;
        let is_own = found.is_dir() && found.uid() == user && found.mode() & 0o222 == 0o200;
        if is_own { Ok(folder) } else { Err(format!("{}: it is not writable by you alone", folder.display())) }
    };
    let cached = cache_folder().and_then(|cache| prepare(cache.join("programs")).ok());
    cached.map_or_else(|| prepare(env::temp_dir().join(format!("claret-programs-{user}"))), Ok)
}

/// The assembly for a source file, which is compiled unless an earlier run did that.
pub fn assembly_for(given: &Path) -> Result<PathBuf, Box<dyn Error>> {
    // The path is part of the result: stack traces and `CallerFilePath` show it.
    let source = given.canonicalize().map_err(about(given))?;
    if !source.is_file() {
        return Err(format!("{}: it is not a regular file", given.display()).into());
    }
    let text = fs::read(&source).map_err(about(given))?;
    let parts = [
        env!("CARGO_PKG_VERSION").as_bytes(),
        project::OPTIONS.as_bytes(),
        source.as_os_str().as_encoded_bytes(),
        &text,
    ];
    let key = parts.iter().fold(Sha256::new(), |hash, part| hash.chain_update(part).chain_update([0])).finalize();
    let store = store()?;
    let folder = store.join(format!("{key:.32x}"));
    let assembly = folder.join(format!("{}.dll", source.file_stem().unwrap_or_default().display()));
    // Each file arrives whole, by a rename. Runs that compile at the same time write the same bytes.
    let results = [assembly.with_extension("runtimeconfig.json"), assembly.clone()];
    if !results.iter().all(|file| file.is_file()) {
        let scratch = tempfile::tempdir_in(&store).map_err(about(&store))?;
        let draft = |file: &Path| scratch.path().join(file.file_name().expect("it was given one"));
        compile(&Project::read(&source, &text)?, &draft(&assembly))?;
        if fs::read(&source).map_err(about(given))? != text {
            return Err(format!("{}: it changed while it was being compiled", given.display()).into());
        }
        fs::create_dir_all(&folder).map_err(about(&folder))?;
        for file in &results {
            let flushed = fs::File::open(draft(file)).and_then(|draft| draft.sync_all());
            flushed.and_then(|()| fs::rename(draft(file), file)).map_err(about(file))?;
        }
        evict(&store);
    }
    Ok(assembly)
}

/// The compiler runs on Claret, in a process of its own so that it leaves nothing in the program's.
fn compile(project: &Project, output: &Path) -> Result<(), Box<dyn Error>> {
    let sdk = Sdk::find()?;
    let (usings, configuration) =
        (output.with_file_name("GlobalUsings.g.cs"), output.with_extension("runtimeconfig.json"));
    fs::write(&usings, project.usings()).map_err(about(&usings))?;
    fs::write(&configuration, project.runtime_config()).map_err(about(&configuration))?;
    let mut command = Command::new(env::current_exe()?);
    command.arg(&sdk.compiler).args(project.arguments(&sdk, &usings, output)?);
    // These are meant for the program.
    for variable in [
        "CLARET_STATS",
        "CLARET_GC_STRESS",
        "CLARET_PREJIT",
        "CLARET_DUMP",
        "CLARET_TIER",
        "DOTNET_STARTUP_HOOKS",
        "DOTNET_GCHeapHardLimit",
    ] {
        command.env_remove(variable);
    }
    if !command.stdin(Stdio::null()).stdout(io::stderr()).status().map_err(about(&sdk.compiler))?.success() {
        return Err(format!("{}: it does not compile", project.source.display()).into());
    }
    Ok(())
}

fn evict(store: &Path) {
    let entries = fs::read_dir(store).into_iter().flatten().flatten();
    let mut entries =
        Vec::from_iter(entries.filter_map(|entry| Some((entry.metadata().ok()?.modified().ok()?, entry.path()))));
    entries.sort();
    entries.iter().rev().skip(KEPT).for_each(|(_, folder)| _ = fs::remove_dir_all(folder));
}
