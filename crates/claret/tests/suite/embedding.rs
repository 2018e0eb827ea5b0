//! The Rust API. A process has one runtime, so the checks run in a second copy of this program.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;
use std::{env, thread};

use claret::{Assembly, Closure, Domain, DomainOptions, Error, Object, Result, Runtime, RuntimeOptions, Struct};
use libtest_mimic::{Failed, Trial};

use crate::sandbox::{Sandbox, checkout};

const VARIABLE: &str = "CLARET_TEST_EMBEDDING";
const SAVING: &str = "saving";

type Check = fn(&Domain, &Assembly) -> Result<()>;

const CHECKS: [(&str, Check); 7] = [
    ("values", values),
    ("objects", objects),
    ("errors", errors),
    ("closures", closures),
    ("aborting", aborting),
    ("limits", limits),
    ("signals", signals),
];

pub fn trials() -> Vec<Trial> {
    let trial = |&(name, _): &(&'static str, Check)| {
        Trial::test(format!("embedding/{name}"), move || {
            let (source, host) = (checkout("crates/claret/tests/suite/embedding.cs"), env::current_exe()?);
            let variables =
                [("SOURCE", &*source.to_string_lossy()), ("HOST", &*host.to_string_lossy()), (VARIABLE, name)];
            let outcome = Sandbox::new()?.run(r#"cs Api.dll -t:library "$SOURCE"; exec "$HOST""#, &variables)?;
            if outcome.result() == "done\n" {
                Ok(())
            } else {
                Err(format!("{}{}", outcome.result(), outcome.stderr).into())
            }
        })
    };
    CHECKS.iter().map(trial).chain([Trial::test("embedding/saved_code", saved_code)]).collect()
}

/// The host ends by `exit`, and the command saves for it.
fn saved_code() -> std::result::Result<(), Failed> {
    const SCRIPT: &str = r#"cs Api.dll -t:library "$SOURCE"
        export CLARET_HOME=$PWD/home CLARET_CACHE=on
        for run in first second; do "$HOST"; "$RUN" cache wait; done
        ls home/cache/images | grep -c '^Api-.*image$' > /dev/null"#;
    let (source, host) = (checkout("crates/claret/tests/suite/embedding.cs"), env::current_exe()?);
    let variables = [("SOURCE", &*source.to_string_lossy()), ("HOST", &*host.to_string_lossy()), (VARIABLE, SAVING)];
    let outcome = Sandbox::new()?.run(SCRIPT, &variables)?;
    if outcome.result() == "cold\nwarm\n" {
        Ok(())
    } else {
        Err(format!("{}{}", outcome.result(), outcome.stderr).into())
    }
}

fn serve_with_saved_code() -> ! {
    let options = RuntimeOptions::new().saved_code("Api.dll").saver(env!("CARGO_BIN_EXE_claret"));
    let domain = Runtime::start_with(&options).expect("it starts").default_domain();
    values(&domain, &domain.load("Api.dll").expect("it loads")).expect("no call fails");
    let maps = std::fs::read_to_string("/proc/self/maps").expect("it is readable");
    println!("{}", if maps.contains("/images/Api-") { "warm" } else { "cold" });
    std::process::exit(0)
}

/// Runs one check, if this is the copy that was started for that.
pub fn serve() {
    if env::var(VARIABLE).is_ok_and(|wanted| wanted == SAVING) {
        serve_with_saved_code();
    }
    let Some((_, check)) = CHECKS.iter().find(|(name, _)| env::var(VARIABLE).is_ok_and(|wanted| wanted == *name))
    else {
        return;
    };
    catch_faults();
    let (domain, api) = load(&DomainOptions::new()).expect("it loads");
    check(&domain, &api).expect("no call fails");
    println!("done");
    std::process::exit(0)
}

fn load(options: &DomainOptions) -> Result<(Domain, Assembly)> {
    let domain = Runtime::start()?.create_domain("test", options)?;
    domain.load("Api.dll").map(|assembly| (domain, assembly))
}

fn class_of<T>(outcome: Result<T>) -> String {
    match outcome {
        Err(Error::Exception(exception)) => exception.class,
        Err(other) => format!("{other:?}"),
        Ok(_) => "no error".to_owned(),
    }
}

fn values(_: &Domain, api: &Assembly) -> Result<()> {
    let mix = api.function::<(i8, f64, bool, i64, f32, u16, &str, i32, i32, u8), String>("Api", "Mix")?;
    assert_eq!(
        mix.call((1, 2.0, true, 1 << 40, 5.0, 6, &String::from("é"), 8, 9, 255))?,
        "1 2 True 1099511627776 5 6 é 8 9 255"
    );
    let maybe = api.function::<(Option<&str>,), Option<String>>("Api", "Maybe")?;
    assert_eq!((maybe.call((Some("a"),))?, maybe.call((None,))?), (Some("A".to_owned()), None));
    assert_eq!(api.function::<(String,), i32>("Api", "Pick")?.call(("text".to_owned(),))?, 2);
    assert_eq!(
        api.function::<(Struct<[f32; 2]>,), Struct<[f32; 2]>>("Api", "Flip")?.call((Struct([1.0, 2.0]),))?.0,
        [2.0, 1.0]
    );
    assert_eq!(api.function::<(Struct<[i64; 8]>,), Struct<[i64; 8]>>("Api", "Grow")?.call((Struct([3; 8]),))?.0[7], 6);
    assert_eq!(api.function::<(&[i32],), i32>("Api", "Sum")?.call((&[1, 2, 3],))?, 6);
    let mut numbers = [1.5, -2.0];
    api.function::<(&mut [f64],), ()>("Api", "Negate")?.call((&mut numbers,))?;
    assert_eq!(numbers, [-1.5, 2.0]);
    assert_eq!(api.function::<(&[u8],), Vec<u8>>("Api", "Reverse")?.call((b"abc",))?, b"cba");
    assert_eq!(api.function::<(&str,), Vec<String>>("Api", "Split")?.call(("a b",))?, ["a", "b"]);
    Ok(())
}

fn objects(domain: &Domain, api: &Assembly) -> Result<()> {
    let counter = api.function::<(i32,), Object>("Counter", ".ctor")?.call((40,))?;
    let doubler = api.function::<(), Object>("Doubler", ".ctor")?.call(())?;
    api.function::<(), ()>("Api", "Collect")?.call(())?;
    let add = api.function::<(&Object, i32), i32>("Counter", "Add")?;
    assert_eq!((add.call((&counter, 2))?, add.call((&doubler, 2))?), (42, 4));
    assert_eq!((counter.text()?, doubler.class()?), ("counter at 42".to_owned(), "Doubler".to_owned()));
    assert_eq!(
        class_of(api.function::<(&Object,), i32>("Api", "Length")?.call((&counter,))),
        "System.InvalidCastException"
    );

    let other = Runtime::start()?.default_domain().load_bytes(std::fs::read("Api.dll").expect("it was built"))?;
    let count = |api: &Assembly| api.function::<(), i32>("Api", "Count")?.call(());
    assert_eq!([count(api)?, count(api)?, count(&other)?], [1, 2, 1]);
    assert_eq!(
        class_of(other.function::<(&Object, i32), i32>("Counter", "Add")?.call((&counter, 1))),
        "System.ArgumentException"
    );
    domain.unload()?;
    other.function::<(), ()>("Api", "Collect")?.call(())?;
    let after =
        [class_of(add.call((&counter, 1))), class_of(counter.text()), class_of(count(api)), class_of(domain.unload())];
    assert_eq!(after, ["Unloaded"; 4]);
    Ok(())
}

fn errors(domain: &Domain, api: &Assembly) -> Result<()> {
    let error = api.function::<(), ()>("Api", "Fail")?.call(()).expect_err("it throws");
    assert_eq!(error.to_string(), "System.InvalidOperationException: it failed\n   at Api.Fail()");
    assert_eq!(class_of(api.function::<(i64,), i32>("Api", "Pick")), "System.MissingMethodException");
    assert_eq!(
        class_of(api.function::<(Struct<[f32; 3]>,), Struct<[f32; 2]>>("Api", "Flip")),
        "System.MissingMethodException"
    );
    assert_eq!(class_of(api.function::<(), ()>("Absent", "Fail")), "System.TypeLoadException");
    assert_eq!(
        class_of(api.function::<(Option<&str>,), String>("Api", "Maybe")?.call((None,))),
        "System.NullReferenceException"
    );
    assert_eq!(class_of(domain.load("Absent.dll")), "System.IO.FileNotFoundException");
    assert_eq!(class_of(domain.load_bytes(*b"no assembly")), "System.BadImageFormatException");
    assert_eq!(class_of(Runtime::start()?.default_domain().unload()), "System.CannotUnloadAppDomainException");
    Ok(())
}

fn closures(_: &Domain, api: &Assembly) -> Result<()> {
    let apply = api.function::<(&Closure<(String, i32), String>,), String>("Api", "Apply")?;
    assert_eq!(apply.call((&Closure::new(|(text, times): (String, i32)| Ok(text.repeat(times as usize))),))?, "xxx");
    assert_eq!(apply.call((&Closure::new(|_| Err("refused".into())),))?, "refused");
    assert_eq!(apply.call((&Closure::new(|_| panic!("on purpose")),))?, "A Rust closure panicked: on purpose");

    // Each closure calls back into managed code from a managed thread, and is dropped with its domain.
    let captured = Arc::new(());
    for _ in 0..10 {
        let (domain, api) = load(&DomainOptions::new())?;
        let (count, captured) = (api.function::<(), i32>("Api", "Count")?, captured.clone());
        let closure =
            Closure::new(move |(value,): (i32,)| Ok(2 * value + count.call(())? + Arc::weak_count(&captured) as i32));
        assert_eq!(api.function::<(&Closure<(i32,), i32>,), i32>("Api", "OnThread")?.call((&closure,))?, 41);
        domain.unload()?;
    }
    api.function::<(), ()>("Api", "Collect")?.call(())?;
    assert!(Arc::strong_count(&captured) < 5, "{} closures are left", Arc::strong_count(&captured) - 1);
    Ok(())
}

fn aborting(domain: &Domain, api: &Assembly) -> Result<()> {
    let (spin, is_spinning) = (api.function::<(), ()>("Api", "Spin")?, api.function::<(), bool>("Api", "IsSpinning")?);
    for stop in [Domain::abort, Domain::unload] {
        thread::scope(|scope| {
            let spinner = scope.spawn(|| class_of(spin.call(())));
            while !is_spinning.call(())? {
                thread::sleep(Duration::from_millis(1));
            }
            stop(domain)?;
            assert_eq!(spinner.join().expect("it does not panic"), "Aborted");
            Result::Ok(())
        })?;
        assert!(matches!(is_spinning.call(()), Ok(false) | Err(Error::Unloaded)));
    }
    Ok(())
}

fn limits(_: &Domain, _: &Assembly) -> Result<()> {
    let (domain, api) = load(&DomainOptions::new().max_heap_bytes(1 << 20))?;
    let allocate = api.function::<(i32,), i32>("Api", "Allocate")?;
    assert_eq!(class_of(allocate.call((2 << 20,))), "System.OutOfMemoryException");
    assert_eq!(allocate.call((1 << 19,))?, 1 << 19);
    assert_eq!(class_of(api.function::<(i32,), i32>("Api", "Recurse")?.call((0,))), "StackOverflow");
    assert_eq!(class_of(allocate.call((1,))), "Faulted");
    domain.unload()
}

static GUARDED_PAGE: AtomicUsize = AtomicUsize::new(0);

/// The host's own handler, which makes its page writable when that is first touched.
fn catch_faults() {
    extern "C" fn on_fault(_: i32) {
        // SAFETY: the page is this module's own.
        if unsafe { libc::mprotect(GUARDED_PAGE.swap(0, SeqCst) as *mut _, 4096, libc::PROT_WRITE) } != 0 {
            std::process::abort();
        }
    }
    // SAFETY: the handler has the signature that `signal` asks for.
    unsafe { libc::signal(libc::SIGSEGV, on_fault as *const () as usize) };
}

fn signals(_: &Domain, api: &Assembly) -> Result<()> {
    let length = api.function::<(Option<&str>,), i32>("Api", "Length")?;
    for _ in 0..2000 {
        // SAFETY: the mapping is new, and the handler makes it writable.
        unsafe {
            let page = libc::mmap(std::ptr::null_mut(), 4096, 0, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS, -1, 0);
            GUARDED_PAGE.store(page as usize, SeqCst);
            page.cast::<u8>().write_volatile(1);
        }
        assert_eq!(GUARDED_PAGE.load(SeqCst), 0);
        // Once the method is compiled, this is a fault too.
        assert_eq!(class_of(length.call((None,))), "System.NullReferenceException");
    }
    Ok(())
}
