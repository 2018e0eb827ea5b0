fn main() {
    // See `src/saver.rs`.
    println!("cargo::rustc-link-arg-cdylib=-Wl,--entry=claret_saver_entry");
    println!("cargo::rerun-if-changed=build.rs");
}
