//! A program that cannot be started gets one line that names the file and the cause, and status 1.

use libtest_mimic::{Failed, Trial};

use crate::sandbox::Sandbox;

const PROGRAM: &str = "echo 'System.Console.WriteLine(1);' > p.cs; cs p.dll p.cs";

/// The name, the steps after `PROGRAM`, and what the line must hold.
const CASES: &[(&str, &str, &[&str])] = &[
    ("missing_file", "$RUN absent.dll", &["absent.dll", "No such file"]),
    ("folder", "mkdir d.dll; $RUN d.dll", &["d.dll"]),
    ("empty_file", ": > e.dll; $RUN e.dll", &["e.dll"]),
    ("text_file", "yes | head -n 500 > t.dll; $RUN t.dll", &["t.dll", "PE"]),
    ("native_program", "cp /bin/sh n.dll; $RUN n.dll", &["n.dll", "PE"]),
    ("truncated_headers", "head -c 200 p.dll > t.dll; $RUN t.dll", &["t.dll"]),
    ("truncated_metadata", "head -c 900 p.dll > t.dll; $RUN t.dll", &["t.dll"]),
    ("library", "echo 'class L {}' > l.cs; cs l.dll -t:library l.cs; $RUN l.dll", &["l.dll", "no entry point"]),
    ("no_dotnet", "mkdir none; DOTNET_ROOT=$PWD/none $RUN p.dll", &["none", "install .NET 10"]),
    (
        "old_dotnet",
        "mkdir -p old/shared/Microsoft.NETCore.App/8.0.1; DOTNET_ROOT=$PWD/old $RUN p.dll",
        &["old", "install .NET 10"],
    ),
    ("newer_program", "sed -i s/10.0.0/12.0.0/ p.runtimeconfig.json; $RUN p.dll", &["p.runtimeconfig.json", "12.0.0"]),
    ("broken_configuration", "echo '{' > p.runtimeconfig.json; $RUN p.dll", &["p.runtimeconfig.json"]),
];

pub fn trials() -> Vec<Trial> {
    CASES
        .iter()
        .map(|&(name, steps, words)| Trial::test(format!("bad_input/{name}"), move || check(steps, words)))
        .collect()
}

fn check(steps: &str, words: &[&str]) -> Result<(), Failed> {
    let outcome = Sandbox::new()?.run(&format!("{PROGRAM}; {steps}"), &[])?;
    let is_clear = outcome.stderr.lines().count() == 1 && words.iter().all(|word| outcome.stderr.contains(word));
    if outcome.result() != "exit 1\n" || !is_clear {
        return Err(format!("expected one line with {words:?}, got:\n{}{}", outcome.stderr, outcome.result()).into());
    }
    Ok(())
}
