//! Works out the identity that images are tied to. It is a hash of the runtime's sources and of how they are compiled, and
//! not of an executable, so that the command, the hosting library and a program that embeds Claret share images.

use std::process::Command;
use std::{env, fs, io};

use walkdir::WalkDir;
use xxhash_rust::xxh3::Xxh3;

/// These only start the runtime.
const FRONT_ENDS: [&str; 4] = ["claret", "cli", "coreclr", "hostfxr"];

fn main() -> io::Result<()> {
    let variable = |name| env::var(name).unwrap_or_default();
    let mut hash = Xxh3::new();
    hash.update(&Command::new(variable("RUSTC")).arg("-vV").output()?.stdout);
    for name in ["TARGET", "PROFILE", "CARGO_CFG_DEBUG_ASSERTIONS", "CARGO_ENCODED_RUSTFLAGS"] {
        hash.update(format!("{name}={}\n", variable(name)).as_bytes());
    }
    let crates = WalkDir::new("..").sort_by_file_name().min_depth(1).into_iter();
    let in_runtime =
        crates.filter_entry(|entry| entry.depth() > 1 || !FRONT_ENDS.iter().any(|it| entry.file_name() == *it));
    // A vendored copy has no workspace.
    for entry in in_runtime.chain(WalkDir::new("../../Cargo.toml").into_iter().filter(Result::is_ok)) {
        let path = entry?.into_path();
        if path.extension().is_some_and(|extension| ["rs", "toml", "dll"].iter().any(|known| extension == *known)) {
            println!("cargo::rerun-if-changed={}", path.display());
            hash.update(&fs::read(path)?);
        }
    }
    println!("cargo::rustc-env=CLARET_IDENTITY={:032x}", hash.digest128());
    Ok(())
}
