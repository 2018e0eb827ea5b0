//! Compares a call from Rust to an empty static method with one through a Rust function pointer.

use std::hint::black_box;
use std::time::Instant;

use claret::{Domain, DomainOptions, Runtime};

/// The least time of a call over several rounds, in nanoseconds.
fn time(mut call: impl FnMut()) -> f64 {
    const CALLS: u32 = 1_000_000;
    let round = |_| {
        let start = Instant::now();
        (0..CALLS).for_each(|_| call());
        start.elapsed().as_secs_f64() * 1e9 / f64::from(CALLS)
    };
    (0..50).map(round).fold(f64::INFINITY, f64::min)
}

#[inline(never)]
fn empty() {}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let (runtime, source) = (Runtime::start()?, tempfile::Builder::new().suffix(".cs").tempfile()?);
    std::fs::write(&source, "public static class Calls { public static void Empty() { } }")?;
    let image = runtime.compile(&[&source])?;
    let pointer = time(|| black_box(empty as fn())());
    println!("Rust function pointer: {pointer:.2} ns");
    let report = |label: &str, domain: Domain| {
        let function = domain.load_bytes(&image[..])?.function::<(), ()>("Calls", "Empty")?;
        let cost = time(|| function.call(()).expect("it is empty"));
        println!("{label}: {cost:.2} ns, {:.1} times that", cost / pointer);
        claret::Result::Ok(())
    };
    report("default domain", runtime.default_domain())?;
    Ok(report("child domain", runtime.create_domain("child", &DomainOptions::new())?)?)
}
