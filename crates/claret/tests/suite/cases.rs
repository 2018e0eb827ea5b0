//! The C# programs in tests/cases, compared with their recorded results.
//!
//! A case is `NAME.cs` with its result in `NAME.out`, or a folder with `case.sh` and `case.out`. The script
//! runs in a copy of its folder. A program that starts with `// target: net48` is built for .NET Framework.

use std::path::{Path, PathBuf};
use std::{fs, io};

use libtest_mimic::{Failed, Trial};

use crate::sandbox::{Outcome, Sandbox, checkout};

type Variables = &'static [(&'static str, &'static str)];

/// Each way of running the cases: its name, its variables, and the folders that it applies to.
const MODES: &[(&str, Variables, &[&str])] = &[
    ("cases", &[], &[""]),
    ("jit", &[("CLARET_TIER", "jit")], &["core", "domains", "loader", "adaptive", "library"]),
    ("interpret", &[("CLARET_TIER", "interpret")], &["core", "domains", "loader", "library"]),
    ("stress", &[("CLARET_TIER", "stress")], &["core", "domains", "loader", "adaptive", "threads"]),
    ("warm", &[("CLARET_CACHE", "on")], &["core", "domains", "loader", "adaptive", "library", "threads"]),
    ("gc_stress", &[("CLARET_GC_STRESS", "1000")], &["core", "domains", "loader", "threads"]),
];

/// Whether `prefix` is the name of the case or of a folder that holds it.
fn covers(prefix: &str, name: &str) -> bool {
    Path::new(name).starts_with(prefix)
}

pub fn trials() -> Vec<Trial> {
    let root = checkout("tests/cases");
    let list = fs::read_to_string(root.join("unsupported.txt")).expect("unsupported.txt is readable");
    let lines = list.lines().filter(|line| !line.starts_with('#'));
    let unsupported: Vec<&str> = lines.filter_map(|line| line.split_whitespace().next()).collect();

    let mut cases = Vec::new();
    find(&root, &mut cases).expect("tests/cases is readable");
    cases.sort();
    let mut trials = Vec::new();
    for case in cases {
        let name = case.strip_prefix(&root).expect("cases are under the root").with_extension("").display().to_string();
        let ignored = unsupported.iter().any(|prefix| covers(prefix, &name));
        for &(mode, variables, _) in MODES.iter().filter(|mode| mode.2.iter().any(|folder| covers(folder, &name))) {
            let case = case.clone();
            trials.push(
                Trial::test(format!("{mode}/{name}"), move || check(&case, variables)).with_ignored_flag(ignored),
            );
        }
    }
    for prefix in unsupported {
        let is_used = trials.iter().any(|trial| covers(&format!("cases/{prefix}"), trial.name()));
        assert!(is_used, "unsupported.txt lists {prefix}, which is not a case");
    }
    trials
}

fn find(folder: &Path, cases: &mut Vec<PathBuf>) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        if path.join("case.sh").exists() || path.extension().is_some_and(|extension| extension == "cs") {
            cases.push(path);
        } else if path.is_dir() {
            find(&path, cases)?;
        }
    }
    Ok(())
}

fn check(case: &Path, variables: &[(&str, &str)]) -> Result<(), Failed> {
    let (outcome, recorded) = if case.is_dir() {
        (run_script(case, variables)?, case.join("case.out"))
    } else {
        (run_program(case, variables)?, case.with_extension("out"))
    };
    let expected = fs::read_to_string(&recorded).map_err(|error| format!("{}: {error}", recorded.display()))?;
    let actual = outcome.result();
    if actual == expected {
        return Ok(());
    }
    let same = expected.split('\n').zip(actual.split('\n')).take_while(|(left, right)| left == right).count();
    let excerpt =
        |text: &str, skip, count| text.lines().skip(skip).take(count).flat_map(|line| ["    ", line, "\n"]).collect();
    let [expected, actual, stderr]: [String; 3] =
        [excerpt(&expected, same, 5), excerpt(&actual, same, 5), excerpt(&outcome.stderr, 0, 25)];
    let place = format!("{}:{}", recorded.display(), same + 1);
    Err(format!("{place}\nexpected:\n{expected}actual:\n{actual}standard error:\n{stderr}").into())
}

fn run_script(folder: &Path, variables: &[(&str, &str)]) -> io::Result<Outcome> {
    let script = format!("cp -R \"$CASE_FOLDER/.\" .; chmod -R u+w .\n{}", fs::read_to_string(folder.join("case.sh"))?);
    Sandbox::new()?.run(&script, &[variables, &[("CASE_FOLDER", &folder.to_string_lossy())]].concat())
}

fn run_program(source: &Path, variables: &[(&str, &str)]) -> io::Result<Outcome> {
    let for_framework = fs::read(source)?.starts_with(b"// target: net48");
    let (compile, extension) = if for_framework { ("cs48", "exe") } else { ("cs", "dll") };
    // The program starts in an empty folder, which is not its own.
    let output = Sandbox::new()?;
    let program = output.path().join(source.file_name().unwrap_or_default()).with_extension(extension);
    let paths = [("CASE_SOURCE", &*source.to_string_lossy()), ("CASE_PROGRAM", &*program.to_string_lossy())];
    let warm_up = r#"(cd "$(mktemp -dp "$CLARET_HOME")"; $RUN "$CASE_PROGRAM" &>/dev/null || :; $RUN cache wait)"#;
    let warm_up = if variables.contains(&("CLARET_CACHE", "on")) { warm_up } else { ":" };
    let script = format!(r#"{compile} "$CASE_PROGRAM" "$CASE_SOURCE"; {warm_up}; exec $RUN "$CASE_PROGRAM""#);
    Sandbox::new()?.run(&script, &[variables, &paths].concat())
}
