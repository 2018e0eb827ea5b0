//! The modules of some crates depend on each other one way only, so each can be read without those above it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use libtest_mimic::{Failed, Trial};

use crate::sandbox::checkout;

const LAYERED: [&str; 2] = ["engine", "cache"];

/// By module of the crate's root, the others that it or its own modules name.
type Graph = BTreeMap<String, BTreeSet<String>>;

pub fn trials() -> Vec<Trial> {
    let check = |name| Trial::test(format!("modules/{name}_has_no_cycle"), move || has_no_cycle(name));
    LAYERED.into_iter().map(check).chain([Trial::test("modules/a_cycle_is_found", a_cycle_is_found)]).collect()
}

fn has_no_cycle(name: &str) -> Result<(), Failed> {
    let mut files = Vec::new();
    read_sources(&checkout(&format!("crates/{name}/src")), "", &mut files)?;
    let graph = graph(&files);
    assert!(graph.values().any(|used| !used.is_empty()), "no module names another");
    cycle(&graph).map_or(Ok(()), |cycle| Err(cycle.join(" uses ").into()))
}

fn a_cycle_is_found() -> Result<(), Failed> {
    let find = |last: &str| {
        let files = [
            ("lib.rs", "pub use a::{First, Second};"),
            ("a.rs", "use crate::{b::{self, c}, d};\n/// Not [`crate::c`]."),
            ("b/inner.rs", "use super::d;\nfn f() { super::super::c::g() }"),
            ("b.rs", ""),
            ("c.rs", last),
            ("d.rs", "mod tests { use super::*; }"),
        ];
        cycle(&graph(&files.map(|(path, text)| (path.into(), text.into())))).map(|cycle| cycle.join(" "))
    };
    assert_eq!(find("use crate::d::Thing;"), None);
    for back in ["use crate::a::First;", "use crate::{d, Second};", "fn g() { super::a::h() }"] {
        assert_eq!(find(back).as_deref(), Some("a b c a"), "{back}");
    }
    Ok(())
}

/// Adds each file's path below the crate's sources, with its text.
fn read_sources(folder: &Path, prefix: &str, files: &mut Vec<(String, String)>) -> std::io::Result<()> {
    for entry in folder.read_dir()? {
        let entry = entry?;
        let path = format!("{prefix}{}", entry.file_name().display());
        if entry.file_type()?.is_dir() {
            read_sources(&entry.path(), &format!("{path}/"), files)?;
        } else if path.ends_with(".rs") {
            files.push((path, std::fs::read_to_string(entry.path())?));
        }
    }
    Ok(())
}

fn is_in_name(letter: char) -> bool {
    letter.is_alphanumeric() || letter == '_'
}

/// The first name of a path, or that of each path in a list in braces.
fn heads(text: &str) -> Vec<&str> {
    let first_name = |at: usize| text[at..].trim_start().split(|letter| !is_in_name(letter)).next().unwrap_or("");
    if !text.starts_with('{') {
        return vec![first_name(0)];
    }
    let (mut names, mut depth) = (Vec::new(), 0);
    for (at, letter) in text.char_indices() {
        depth += i32::from(letter == '{') - i32::from(letter == '}');
        if depth == 0 {
            break;
        }
        if depth == 1 && matches!(letter, '{' | ',') {
            names.push(first_name(at + 1));
        }
    }
    names
}

fn graph(files: &[(String, String)]) -> Graph {
    let module_of = |path: &str| path.split(['/', '.']).next().unwrap_or("").to_owned();
    // A name in the root is a module, or is exported from one.
    let mut owners = BTreeMap::from_iter(files.iter().map(|(path, _)| (module_of(path), module_of(path))));
    let root = files.iter().filter(|(path, _)| path == "lib.rs");
    for statement in root.flat_map(|(_, text)| text.split("use ").skip(1)) {
        let mut names = statement.split(';').next().unwrap_or("").split(|letter| !is_in_name(letter));
        if let Some(module) = names.next().and_then(|first| owners.get(first)).cloned() {
            for name in names.filter(|name| !name.is_empty()) {
                owners.entry(name.to_owned()).or_insert_with(|| module.clone());
            }
        }
    }

    let mut graph = Graph::new();
    for (path, text) in files.iter().filter(|(path, _)| path != "lib.rs") {
        let code = Vec::from_iter(text.lines().filter(|line| !line.trim_start().starts_with("//"))).join("\n");
        let (module, up) = (module_of(path), "super::".repeat(path.split('/').count()));
        let paths = code.split("crate::").skip(1).chain(code.split(&up).skip(1));
        let used = paths.flat_map(heads).filter_map(|name| owners.get(name)).filter(|&other| *other != module);
        graph.entry(module.clone()).or_default().extend(used.cloned());
    }
    graph
}

/// It ends with the module that it starts with.
fn cycle(graph: &Graph) -> Option<Vec<&str>> {
    // Without the modules that lead nowhere, any walk comes round.
    let mut left = BTreeSet::from_iter(graph.keys());
    while let Some(&end) = left.iter().find(|&&module| graph[module].iter().all(|used| !left.contains(used))) {
        left.remove(end);
    }
    let mut walk = vec![left.first()?.as_str()];
    loop {
        let next = graph[walk[walk.len() - 1]].iter().find(|used| left.contains(used))?.as_str();
        let seen = walk.iter().position(|&module| module == next);
        walk.push(next);
        if let Some(start) = seen {
            return Some(walk.split_off(start));
        }
    }
}
