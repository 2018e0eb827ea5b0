//! Feeds Claret damaged copies of our own samples. It may refuse them, but never panic, crash, hang or run out of memory.
//!
//! By default each target tries one batch of fixed seeds. `CLARET_FUZZ_SECONDS` makes it go on from `CLARET_FUZZ_SEED`.

mod mutation;

use std::collections::BTreeMap;
use std::path::Path;
use std::time::{Duration, Instant};
use std::{env, fs};

use libtest_mimic::{Failed, Trial};

use crate::sandbox::{Sandbox, checkout};
use mutation::{Part, Sample};

const BATCH: u64 = 100;

struct Target {
    name: &'static str,
    /// Shell steps that leave a file named `sample`.
    prepare: &'static str,
    part: Part,
    /// Shell steps that try each of `$FILES`, print `survived` after each, and stop at a failure.
    probe: &'static str,
}

const ASSEMBLY: &str =
    r#"cs Probe.dll "$FUZZ/Probe.cs"; cs Sample.dll -t:library "$FUZZ/Sample.cs"; mv Sample.dll sample"#;
const SIGNED: &str = r#"$RUN sn -k 1024 key; cs Sample.dll -t:library -keyfile:key "$FUZZ/Sample.cs""#;
/// A folder then takes the place of the lock file, so that no later run can save a sound image.
const IMAGE: &str = r#"echo 'System.Console.WriteLine(args.Length + 1.5);' >p.cs; cs p.dll p.cs
    export CLARET_HOME=$PWD/home CLARET_CACHE=on; unset CLARET_TIER; $RUN p.dll; $RUN cache wait
    cd home/cache/images; cp p-*.image ../../../sample; rm lock; mkdir lock"#;
const PROBE: &str = "$RUN Probe.dll $FILES";
/// `each STEP` runs a step for every `$file`. `tolerate` allows a command to refuse its input.
const FUNCTIONS: &str = r#"ulimit -v 8000000; export CLARET_HOME=$PWD/home CLARET_CACHE=off RUST_BACKTRACE=0
    tolerate() { "$@" >/dev/null || [ $? = 1 ]; }
    each() { for file in $FILES; do eval "$1"; echo survived; done; }"#;

fn targets() -> Vec<Target> {
    let assembly = |name, part| Target { name, prepare: ASSEMBLY, part, probe: PROBE };
    let whole = |name, prepare: String, probe| Target { name, prepare: prepare.leak(), part: Part::Whole, probe };
    let program = |compile, file| {
        format!(r#"echo 'class P {{ static void Main() {{ }} }}' >p.cs; {compile} p.cs; cp "$FUZZ/{file}" sample"#)
    };
    vec![
        assembly("metadata", Part::Tables),
        assembly("signatures", Part::Signatures),
        assembly("il", Part::Il),
        whole(
            "keys",
            format!("{SIGNED}; cp key sample"),
            "each 'tolerate $RUN sn -R Sample.dll $file; tolerate $RUN sn -t $file'",
        ),
        Target {
            part: Part::Tables,
            ..whole(
                "signed",
                format!("{SIGNED}; mv Sample.dll sample"),
                "each 'tolerate $RUN sn -R $file key; tolerate $RUN gac install $file'",
            )
        },
        whole("config", program("cs48 p.exe", "sample.config"), "each 'cp $file p.exe.config; tolerate $RUN p.exe'"),
        whole(
            "json",
            program("cs p.dll", "sample.json"),
            "each 'cp $file p.deps.json; cp $file p.runtimeconfig.json; tolerate $RUN p.dll'",
        ),
        whole(
            "images",
            IMAGE.into(),
            r#"each 'cp $file home/cache/images/p-*.image; [ "$(CLARET_CACHE=on $RUN p.dll)" = 1.5 ]'"#,
        ),
    ]
}

pub fn trials() -> Vec<Trial> {
    targets().into_iter().map(|target| Trial::test(format!("fuzz/{}", target.name), move || check(&target))).collect()
}

fn number(variable: &str) -> u64 {
    env::var(variable).map_or(0, |text| text.parse().unwrap_or_else(|_| panic!("{variable} must be a number")))
}

fn check(target: &Target) -> Result<(), Failed> {
    let sandbox = Sandbox::new()?;
    let prepared = sandbox.run(target.prepare, &[("FUZZ", &checkout("tests/fuzz").to_string_lossy())])?;
    if prepared.status != Some(0) {
        return Err(format!("{}{}", prepared.result(), prepared.stderr).into());
    }
    let sample = Sample::new(fs::read(sandbox.path().join("sample"))?, target.part);
    let (first, duration) = (number("CLARET_FUZZ_SEED"), Duration::from_secs(number("CLARET_FUZZ_SECONDS")));
    let (mut next, began) = (first, Instant::now());
    // One seed for each way of failing.
    let mut failures = BTreeMap::new();
    while next < first + BATCH || began.elapsed() < duration {
        let files = Vec::from_iter((0..BATCH).map(|index| format!("{index}.mutant")));
        (next..).zip(&files).try_for_each(|(seed, file)| fs::write(sandbox.path().join(file), sample.mutant(seed)))?;
        let outcome = sandbox.run(&format!("{FUNCTIONS}\n{}", target.probe), &[("FILES", &files.join(" "))])?;
        let survivors = outcome.stdout.lines().filter(|line| *line == "survived").count() as u64;
        next += survivors;
        if survivors < BATCH {
            let mut lines = outcome.stderr.lines().filter(|line| !line.is_empty() && !line.starts_with("claret: "));
            let heading = lines.next().unwrap_or_default();
            let place = heading.split_once("panicked at ").map_or(heading, |(_, place)| place);
            let detail = lines.next().unwrap_or_default().to_owned();
            failures.entry(format!("status {:?}, {place}", outcome.status)).or_insert((next, detail));
            next += 1;
        }
    }
    if !duration.is_zero() {
        println!("fuzz/{}: seeds {first} to {next}", target.name);
    }
    let mut report = String::new();
    for (symptom, (seed, detail)) in failures {
        let kept = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("{}-{seed}", target.name));
        fs::write(&kept, sample.mutant(seed))?;
        report += &format!("{}: {symptom} {detail}\n", kept.display());
    }
    if report.is_empty() { Ok(()) } else { Err(report.into()) }
}
