//! Runs each C# test in a domain of its own, so that it starts with fresh statics and cannot harm the others.
//!
//!     cargo run --release --example test_runner [TESTS.cs | TESTS.dll]
//!
//! A test is a static method with no parameters, marked with a `TestAttribute` that is in no namespace. With no
//! argument, this runs the tests below, of which three are meant to fail.

use std::error::Error;
use std::path::PathBuf;
use std::process::ExitCode;
use std::{env, fs};

use claret::{Assembly, DomainOptions, Runtime};

const SAMPLE: &str = r#"
using System;
using System.Collections.Generic;

class TestAttribute : Attribute { }

static class Tests
{
    static readonly List<byte[]> seen = new();

    static void IsAlone()
    {
        seen.Add(new byte[1]);
        if (seen.Count != 1) throw new Exception("another test's state is here");
    }

    static int Recurse(int depth) => Recurse(depth + 1) + 1;

    [Test] static void First() => IsAlone();
    [Test] static void Second() => IsAlone();
    [Test] static void Throws() => int.Parse("ten");
    [Test] static void Overflows() => Recurse(0);
    [Test] static void Hoards() { while (true) seen.Add(new byte[100_000]); }
    [Test] static void Last() => IsAlone();
}
"#;

fn in_new_domain<R>(
    runtime: &Runtime,
    image: &[u8],
    work: impl FnOnce(Assembly) -> claret::Result<R>,
) -> claret::Result<R> {
    let domain = runtime.create_domain("test", &DomainOptions::new().max_heap_bytes(64 << 20))?;
    let outcome = domain.load_bytes(image).and_then(work);
    domain.unload().and(outcome)
}

fn main() -> Result<ExitCode, Box<dyn Error>> {
    let (runtime, given) = (Runtime::start()?, env::args_os().nth(1).map(PathBuf::from));
    let image = match &given {
        Some(path) if path.extension().is_some_and(|extension| extension == "cs") => runtime.compile(&[path])?,
        Some(path) => fs::read(path).map_err(|error| format!("{}: {error}", path.display()))?,
        None => {
            let path = env::temp_dir().join(format!("claret-tests-{}.cs", std::process::id()));
            fs::write(&path, SAMPLE)?;
            let image = runtime.compile(&[&path]);
            fs::remove_file(&path)?;
            image?
        }
    };
    let tests = in_new_domain(runtime, &image, |assembly| assembly.methods_with_attribute("TestAttribute"))?;
    let mut failed = 0;
    for (class, method) in &tests {
        match in_new_domain(runtime, &image, |assembly| assembly.function::<(), ()>(class, method)?.call(())) {
            Ok(()) => println!("ok      {class}.{method}"),
            Err(error) => {
                println!("FAILED  {class}.{method}: {error}");
                failed += 1;
            }
        }
    }
    println!("{} passed, {failed} failed", tests.len() - failed);
    let expected = if given.is_some() { 0 } else { 3 };
    Ok(if failed == expected { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
