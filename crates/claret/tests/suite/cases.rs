//! The C# programs in tests/cases, compared with their recorded results.
//!
//! A case is `NAME.cs` with its result in `NAME.out`, or a folder with `case.sh` and `case.out`. The script
//! runs in a copy of its folder. A program that starts with `// target: net48` is built for .NET Framework. Where
//! .NET 11 gives another result, that is in `NAME.net11.out`; likewise for arm64.

use std::path::{Path, PathBuf};
use std::{fs, io};

use libtest_mimic::{Failed, Trial};

use crate::sandbox::{Outcome, Sandbox, checkout, has_arm64, on_arm64};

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
    platform: Platform,
}

#[derive(Clone, Copy, PartialEq)]
enum Platform {
    Own,
    /// Single programs are built for .NET 11, with runtime-async methods, and run there.
    Net11,
    /// Under an emulator.
    Arm64,
}

impl Platform {
    /// Of its tests, and in the name of a result that is its own.
    fn name(self) -> &'static str {
        match self {
            Platform::Own => "",
            Platform::Net11 => "net11",
            Platform::Arm64 => "arm64",
        }
    }
}

const FOR_FRAMEWORK: &str = "// target: net48";

const USUAL: Mode =
    Mode { name: "cases", variables: &[], runner: None, folders: &[""], exemption: None, platform: Platform::Own };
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

/// Every mode runs on arm64. The emulator is slow, so all but these folders are ignored unless they are asked for.
const ON_ARM64: &[(&str, &[&str])] = &[("cases", &["interop"]), ("jit", &["core"]), ("warm", &["generics"])];
/// Their cases use the host's own tools and runtimes.
const NOT_ON_ARM64: &[&str] = &["command", "diagnostics", "host", "images", "inspector"];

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
    if !has_arm64() {
        eprintln!("ARM64_ROOT and ARM64_CLARET are not both set, so the tests on arm64 are ignored.");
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
        let trial = |mode: Mode| {
            let (case, full_name) = (case.clone(), Path::new(mode.platform.name()).join(mode.name).join(&name));
            Trial::test(full_name.display().to_string(), move || check(&case, &mode))
        };
        for &mode in MODES.iter().filter(|mode| mode.applies_to(&name, &source)) {
            let needs_net11 = source.contains("Needs .NET 11");
            trials.push(trial(mode).with_ignored_flag(ignored || needs_net11 && !has_net11));
            let is_chosen =
                |&(own, folders): &(&str, &[&str])| own == mode.name && folders.iter().any(|it| covers(it, &name));
            let is_unlike_oracle = mode.name == "oracle" && source.contains("Unlike .NET 11:");
            if case.is_file()
                && !source.starts_with(FOR_FRAMEWORK)
                && !is_unlike_oracle
                && ON_NET11.iter().any(is_chosen)
            {
                trials.push(trial(Mode { platform: Platform::Net11, ..mode }).with_ignored_flag(ignored || !has_net11));
            }
            let has_oracle = mode.name != "oracle" || !source.contains("cs48") && !source.starts_with(FOR_FRAMEWORK);
            if !NOT_ON_ARM64.iter().any(|folder| covers(folder, &name))
                && !source.contains("Not on arm64:")
                && !needs_net11
                && has_oracle
            {
                let is_ignored = ignored || !has_arm64() || !ON_ARM64.iter().any(is_chosen);
                trials.push(trial(Mode { platform: Platform::Arm64, ..mode }).with_ignored_flag(is_ignored));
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
    let mut owned = Vec::new();
    if mode.platform == Platform::Arm64 {
        owned = on_arm64();
        // Saved code is what depends most on the size of a page.
        owned.extend((mode.name == "warm").then(|| ("ARM64_PAGE_SIZE", "65536".to_owned())));
    }
    owned.extend(mode.runner.map(|script| ("RUN", checkout(script).display().to_string())));
    let variables =
        &Vec::from_iter(mode.variables.iter().copied().chain(owned.iter().map(|(name, value)| (*name, &**value))));
    let (outcome, stem) = if case.is_dir() {
        (run_script(case, variables)?, case.join("case"))
    } else {
        (run_program(case, mode, variables)?, case.to_owned())
    };
    let own = stem.with_extension(format!("{}.out", mode.platform.name()));
    let recorded = if own.exists() { own } else { stem.with_extension("out") };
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
    let is_net11 = mode.platform == Platform::Net11;
    let (compile, extension) = match (for_framework, is_net11) {
        (true, _) => ("cs48", "exe"),
        (false, true) => ("cs11", "dll"),
        (false, false) => ("cs", "dll"),
    };
    let root = if is_net11 { "DOTNET_ROOT=$NET11_ROOT" } else { "" };
    // The program starts in an empty folder, which is not its own.
    let output = Sandbox::new()?;
    let program = output.path().join(source.file_name().unwrap_or_default()).with_extension(extension);
    let paths = [("CASE_SOURCE", &*source.to_string_lossy()), ("CASE_PROGRAM", &*program.to_string_lossy())];
    let script = format!(r#"{compile} "$CASE_PROGRAM" "$CASE_SOURCE"; {root} exec $RUN "$CASE_PROGRAM""#);
    Sandbox::new()?.run(&script, &[variables, &paths].concat())
}
