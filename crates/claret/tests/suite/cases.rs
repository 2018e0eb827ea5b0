//! The C# programs in tests/cases, compared with their recorded results.
//!
//! A case is `NAME.cs` with its result in `NAME.out`, or a folder with `case.sh` and `case.out`. The script
//! runs in a copy of its folder. A program that starts with `// target: net48` is built for .NET Framework. Where
//! .NET 11 gives another result, that is in `NAME.net11.out`.

use std::path::{Path, PathBuf};
use std::{fs, io};

use libtest_mimic::{Failed, Trial};

use crate::sandbox::{Outcome, Sandbox, checkout};

/// A way of running the cases.
#[derive(Clone, Copy)]
struct Mode {
    name: &'static str,
    variables: &'static [(&'static str, &'static str)],
    /// A script to use as `$RUN`.
    runner: Option<&'static str>,
    /// Those that it applies to, apart from [`IN_EVERY_TIER`].
    folders: &'static [&'static str],
    /// A case that has this in a comment is left out.
    exemption: Option<&'static str>,
    /// Whether single programs are built for .NET 11, with runtime-async methods, and run there.
    is_net11: bool,
}

const FOR_FRAMEWORK: &str = "// target: net48";

const USUAL: Mode =
    Mode { name: "cases", variables: &[], runner: None, folders: &[""], exemption: None, is_net11: false };
const GC_STRESS: Mode = Mode {
    name: "gc_stress",
    variables: &[("CLARET_GC_STRESS", "1000")],
    folders: &["generics", "library", "memory", "threads"],
    exemption: Some("Too slow under GC stress:"),
    ..USUAL
};
const IN_EVERY_TIER: &[&str] = &["async", "core", "domains", "execution", "framework", "interop", "loader", "types"];

const MODES: &[Mode] = &[
    USUAL,
    Mode { name: "jit", variables: &[("CLARET_TIER", "jit")], folders: &["adaptive", "library"], ..USUAL },
    Mode { name: "interpret", variables: &[("CLARET_TIER", "interpret")], folders: &["library"], ..USUAL },
    Mode { name: "stress", variables: &[("CLARET_TIER", "stress")], folders: &["adaptive", "threads"], ..USUAL },
    Mode {
        name: "warm",
        variables: &[("CLARET_CACHE", "on")],
        runner: Some("tests/runners/warm/claret"),
        folders: &["adaptive", "generics", "library", "memory", "threads"],
        ..USUAL
    },
    GC_STRESS,
    Mode {
        name: "gc_jit",
        variables: &[("CLARET_GC_STRESS", "300"), ("CLARET_TIER", "jit")],
        folders: &["threads"],
        ..GC_STRESS
    },
    Mode {
        name: "gc_exits",
        variables: &[("CLARET_GC_STRESS", "300"), ("CLARET_TIER", "stress")],
        folders: &["adaptive"],
        ..GC_STRESS
    },
    Mode { name: "oracle", runner: Some("tests/runners/oracle"), exemption: Some("Claret's own:"), ..USUAL },
];

/// These modes also run on .NET 11, in these folders.
const ON_NET11: &[(&str, &[&str])] = &[
    ("cases", &[""]),
    ("oracle", &[""]),
    ("jit", &["async", "core", "threads"]),
    ("interpret", &["async"]),
    ("stress", &["async", "adaptive"]),
    ("warm", &["async", "core"]),
    ("gc_stress", &["async"]),
    ("gc_jit", &["async"]),
    ("gc_exits", &["async"]),
];

impl Mode {
    fn applies_to(&self, name: &str, source: &str) -> bool {
        self.folders.iter().chain(IN_EVERY_TIER).any(|folder| covers(folder, name))
            && !self.exemption.is_some_and(|mark| source.contains(mark))
    }
}

/// Whether `prefix` is the name of the case or of a folder that holds it.
fn covers(prefix: &str, name: &str) -> bool {
    Path::new(name).starts_with(prefix)
}

pub fn trials() -> Vec<Trial> {
    let root = checkout("tests/cases");
    let list = fs::read_to_string(root.join("unsupported.txt")).expect("unsupported.txt is readable");
    let lines = list.lines().filter(|line| !line.starts_with('#'));
    let unsupported: Vec<&str> = lines.filter_map(|line| line.split_whitespace().next()).collect();

    let has_net11 = std::env::var_os("NET11_ROOT").is_some();
    if !has_net11 {
        eprintln!("NET11_ROOT is not set, so the tests on .NET 11 are ignored.");
    }
    let mut cases = Vec::new();
    find(&root, &mut cases).expect("tests/cases is readable");
    cases.sort();
    let mut trials = Vec::new();
    for case in cases {
        let name = case.strip_prefix(&root).expect("cases are under the root").with_extension("").display().to_string();
        let ignored = unsupported.iter().any(|prefix| covers(prefix, &name));
        let source = fs::read_to_string(if case.is_dir() { case.join("case.sh") } else { case.clone() });
        let source = source.expect("a case is text");
        let trial = |prefix: &str, mode: Mode| {
            let case = case.clone();
            Trial::test(format!("{prefix}{}/{name}", mode.name), move || check(&case, &mode))
        };
        for &mode in MODES.iter().filter(|mode| mode.applies_to(&name, &source)) {
            let needs_net11 = source.contains("Needs .NET 11");
            trials.push(trial("", mode).with_ignored_flag(ignored || needs_net11 && !has_net11));
            let is_chosen =
                |&(own, folders): &(&str, &[&str])| own == mode.name && folders.iter().any(|it| covers(it, &name));
            let is_unlike_oracle = mode.name == "oracle" && source.contains("Unlike .NET 11:");
            if case.is_file()
                && !source.starts_with(FOR_FRAMEWORK)
                && !is_unlike_oracle
                && ON_NET11.iter().any(is_chosen)
            {
                trials.push(trial("net11/", Mode { is_net11: true, ..mode }).with_ignored_flag(ignored || !has_net11));
            }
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

fn check(case: &Path, mode: &Mode) -> Result<(), Failed> {
    let runner = mode.runner.map(|script| checkout(script).display().to_string());
    let variables = &Vec::from_iter(mode.variables.iter().copied().chain(runner.as_deref().map(|path| ("RUN", path))));
    let (outcome, recorded) = if case.is_dir() {
        (run_script(case, variables)?, case.join("case.out"))
    } else {
        let own = Some(case.with_extension("net11.out")).filter(|file| mode.is_net11 && file.exists());
        (run_program(case, mode, variables)?, own.unwrap_or_else(|| case.with_extension("out")))
    };
    let expected = fs::read_to_string(&recorded).map_err(|error| format!("{}: {error}", recorded.display()))?;
    let actual = outcome.result();
    // A panic in the compiler changes no result, but it is a fault all the same.
    if actual == expected && !outcome.stderr.contains("panicked at") {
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

fn run_program(source: &Path, mode: &Mode, variables: &[(&str, &str)]) -> io::Result<Outcome> {
    let for_framework = fs::read(source)?.starts_with(FOR_FRAMEWORK.as_bytes());
    let (compile, extension) = match (for_framework, mode.is_net11) {
        (true, _) => ("cs48", "exe"),
        (false, true) => ("cs11", "dll"),
        (false, false) => ("cs", "dll"),
    };
    let root = if mode.is_net11 { "DOTNET_ROOT=$NET11_ROOT" } else { "" };
    // The program starts in an empty folder, which is not its own.
    let output = Sandbox::new()?;
    let program = output.path().join(source.file_name().unwrap_or_default()).with_extension(extension);
    let paths = [("CASE_SOURCE", &*source.to_string_lossy()), ("CASE_PROGRAM", &*program.to_string_lossy())];
    let script = format!(r#"{compile} "$CASE_PROGRAM" "$CASE_SOURCE"; {root} exec $RUN "$CASE_PROGRAM""#);
    Sandbox::new()?.run(&script, &[variables, &paths].concat())
}
