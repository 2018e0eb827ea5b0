//! The optimized IR of the `Snapshot` class in each program of tests/ir, compared with NAME.ir.
//! `CLARET_UPDATE_SNAPSHOTS=1` rewrites those files.

use std::path::Path;
use std::{env, fs};

use libtest_mimic::{Failed, Trial};

use crate::sandbox::{Sandbox, checkout};

pub fn trials() -> Vec<Trial> {
    let files =
        fs::read_dir(checkout("tests/ir")).expect("tests/ir exists").map(|entry| entry.expect("it is readable").path());
    let sources = files.filter(|path| path.extension().is_some_and(|extension| extension == "cs"));
    let name = |source: &Path| format!("ir/{}", source.file_stem().unwrap_or_default().display());
    sources.map(|source| Trial::test(name(&source), move || check(&source))).collect()
}

fn check(source: &Path) -> Result<(), Failed> {
    let script = r#"cs program.dll "$SOURCE"; CLARET_TIER=jit CLARET_DUMP=Snapshot:: $RUN program.dll"#;
    // Every processor has this level, so the vectors' width is the same everywhere.
    let variables = [("SOURCE", &*source.to_string_lossy()), ("CLARET_PROCESSOR", "x86-64-v2")];
    let outcome = Sandbox::new()?.run(script, &variables)?;
    if outcome.status != Some(0) {
        return Err(format!("{}{}", outcome.result(), outcome.stderr).into());
    }
    let text = format!("\n{}", outcome.stderr);
    let optimized = text.split("\n; ").filter_map(|section| section.split_once(", optimized\n"));
    let actual = Vec::from_iter(optimized.map(|(name, ir)| format!("; {name}\n{}\n", ir.trim_end()))).join("\n");
    let recorded = source.with_extension("ir");
    if env::var_os("CLARET_UPDATE_SNAPSHOTS").is_some() {
        fs::write(&recorded, &actual)?;
    }
    if actual.is_empty() || actual != fs::read_to_string(&recorded)? {
        return Err(format!("{} differs from:\n{actual}", recorded.display()).into());
    }
    Ok(())
}
