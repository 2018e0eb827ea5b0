//! Compiles the library that `claret setup` writes.

use std::env;
use std::process::Command;

const SOURCE: &str = "../hostfxr/src/lib.rs";

fn main() {
    println!("cargo::rerun-if-changed={SOURCE}");
    let variable = |name| env::var(name).expect("Cargo sets it");
    let mut rustc = Command::new(variable("RUSTC"));
    rustc.args([SOURCE, "--crate-name=hostfxr", "--crate-type=cdylib", "--edition=2024"]);
    rustc.args(["-Copt-level=s", "-Clto", "-Cstrip=symbols", "-Clink-arg=-Wl,-soname,libhostfxr.so"]);
    rustc.args(["--target", &variable("TARGET"), "--out-dir", &variable("OUT_DIR")]);
    rustc.args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
    assert!(rustc.status().expect("rustc starts").success(), "{SOURCE} does not compile");
}
