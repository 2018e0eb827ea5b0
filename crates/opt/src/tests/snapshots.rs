//! Each file in `snapshots/` holds cases for the pass that it is named after:
//!
//! ```text
//! ; case: what it shows
//! the input
//! ; expect:
//! the output, or "unchanged"
//! ```
//!
//! `CLARET_UPDATE_SNAPSHOTS=1` rewrites the expectations. Read the difference before keeping it.

use std::fs;
use std::path::Path;

use claret_ir::{Function, Symbol, parse, verify};

use crate::Editor;

fn output(pass: &str, input: &str) -> Result<String, String> {
    let (mut before, symbols) = parse(input)?;
    verify(&before)?;
    let mut after = before.clone();
    super::apply(pass, &mut after);
    verify(&after)?;
    Editor::new(&mut before).finish();
    let show = |f: &Function| f.display(&|symbol: Symbol| symbols[symbol.index()].clone()).to_string();
    Ok(if show(&after) == show(&before) { "unchanged\n".into() } else { show(&after) })
}

#[test]
fn passes_give_their_snapshots() {
    let update = std::env::var_os("CLARET_UPDATE_SNAPSHOTS").is_some();
    for entry in fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("snapshots")).unwrap() {
        let path = entry.unwrap().path();
        let pass = path.file_stem().unwrap().to_str().unwrap();
        let mut cases = Vec::new();
        for case in fs::read_to_string(&path).unwrap().split("; case:").skip(1) {
            let (title, rest) = case.split_once('\n').unwrap();
            let (input, expected) = rest.split_once("; expect:\n").unwrap_or((rest, ""));
            let actual = output(pass, input).unwrap_or_else(|cause| panic!("{pass}:{title}: {cause}"));
            assert!(update || actual.trim() == expected.trim(), "{pass}:{title}: got\n{actual}");
            cases.push(format!("; case:{title}\n{}\n; expect:\n{actual}", input.trim_end()));
        }
        assert!(!cases.is_empty(), "{pass} has no case");
        if update {
            fs::write(&path, cases.join("\n")).unwrap();
        }
    }
}
