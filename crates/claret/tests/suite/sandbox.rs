//! Running shell steps in a scratch folder, with the C# compiler and the runtime at hand.

use std::fs::File;
use std::io::{Read, Seek};
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::LazyLock;
use std::time::{Duration, Instant};
use std::{env, io};

use tempfile::TempDir;

const TIMEOUT: Duration = Duration::from_secs(120);

/// A path in the repository.
pub fn checkout(relative: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).expect("the crate is in crates/").join(relative)
}

/// The root of the .NET SDK. It is found once, since finding it may install it.
pub fn dotnet_root() -> &'static str {
    static ROOT: LazyLock<String> = LazyLock::new(|| {
        let output = Command::new(checkout("scripts/dotnet-root")).stderr(Stdio::inherit()).output();
        let output = output.expect("scripts/dotnet-root did not start");
        assert!(output.status.success(), "the tests need a .NET 10 SDK");
        String::from_utf8_lossy(&output.stdout).trim_end().to_owned()
    });
    &ROOT
}

/// Whether there is an emulator with .NET for arm64, and a build of Claret to run on it.
pub fn has_arm64() -> bool {
    ["ARM64_ROOT", "ARM64_CLARET"].iter().all(|name| env::var_os(name).is_some())
}

/// The variables that make a script use those, and build its native libraries for them.
pub fn on_arm64() -> Vec<(&'static str, String)> {
    let (tools, get) =
        (checkout("tests/runners/arm64").display().to_string(), |name| env::var(name).unwrap_or_default());
    vec![
        ("RUN", format!("{tools}/claret")),
        ("CLARET", format!("{tools}/claret")),
        ("ORACLE", format!("{}/dotnet", get("ARM64_ROOT"))),
        ("PATH", format!("{tools}:{}", get("PATH"))),
    ]
}

/// What a script did.
pub struct Outcome {
    pub stdout: String,
    pub stderr: String,
    /// As a shell reports it: 128 plus the number of a fatal signal. `None` if time ran out.
    pub status: Option<i32>,
}

impl Outcome {
    /// The form in which results are recorded: the output, then `exit N` unless N is 0.
    pub fn result(&self) -> String {
        match self.status {
            Some(0) => self.stdout.clone(),
            Some(status) => format!("{}exit {status}\n", self.stdout),
            None => format!("{}no end in {} s\n", self.stdout, TIMEOUT.as_secs()),
        }
    }
}

fn contents(mut file: File) -> io::Result<String> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

/// An empty folder, removed when this is dropped.
pub struct Sandbox {
    folder: TempDir,
    home: TempDir,
}

impl Sandbox {
    pub fn new() -> io::Result<Sandbox> {
        Ok(Sandbox { folder: TempDir::new()?, home: TempDir::new()? })
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    /// Runs `script` there under `bash -e`, with `cs` and `cs48` from scripts/dotnet.sh. `$CLARET` is Claret,
    /// and so is `$RUN` unless `variables` has another. `$LIBCORECLR` is the hosting library.
    /// Claret has a home of its own, and saved code is off.
    pub fn run(&self, script: &str, variables: &[(&str, &str)]) -> io::Result<Outcome> {
        // Files, not pipes: the compiler's server outlives the script, and would hold a pipe open.
        let (stdout, stderr) = (tempfile::tempfile()?, tempfile::tempfile()?);
        let mut command = Command::new("timeout");
        command
            .args(["--signal=KILL", &TIMEOUT.as_secs().to_string(), "bash", "-ec"])
            .arg(format!("ulimit -c 0; source \"$0\"; {script}"))
            .arg(checkout("scripts/dotnet.sh"))
            .current_dir(self.path())
            .envs(["RUN", "CLARET"].map(|name| (name, env!("CARGO_BIN_EXE_claret"))))
            .env("LIBCORECLR", env::current_exe()?.with_file_name("libcoreclr.so"))
            .env("CARGO_TARGET_DIR", Path::new(env!("CARGO_TARGET_TMPDIR")).with_file_name(""))
            .envs(["CLARET_HOME", "CASE_HOME"].map(|name| (name, self.home.path())))
            .env("CLARET_CACHE", "off")
            .envs([("DOTNET_ROOT", dotnet_root()), ("TZ", "UTC"), ("LC_ALL", "C.UTF-8")])
            .envs(variables.iter().copied())
            .stdin(Stdio::null())
            .stdout(stdout.try_clone()?)
            .stderr(stderr.try_clone()?);
        let began = Instant::now();
        let status = command.status()?;
        let status = status.code().or(status.signal().map(|signal| 128 + signal)).filter(|_| began.elapsed() < TIMEOUT);
        Ok(Outcome { stdout: contents(stdout)?, stderr: contents(stderr)?, status })
    }
}
