//! Runs a C# script again and again, and reloads it whenever its file changes.
//!
//!     cargo run --release --example reload [SCRIPT.cs]
//!
//! The script defines `public static string Script.Step(int step, Action<string> log)`. With no argument, this writes
//! a script of its own and edits it three times, once wrongly and once so that it never returns.

use std::error::Error;
use std::path::Path;
use std::sync::mpsc;
use std::time::Duration;
use std::{env, fs, thread};

use claret::{Closure, Domain, DomainOptions, Function, Runtime};

type Log = Closure<(String,), ()>;

const PATIENCE: Duration = Duration::from_secs(2);

struct Script {
    domain: Domain,
    step: Function<(i32, &'static Log), String>,
}

impl Script {
    fn load(runtime: &Runtime, path: &Path) -> claret::Result<Script> {
        let image = runtime.compile(&[path])?;
        let domain = runtime.create_domain("script", &DomainOptions::new().max_heap_bytes(64 << 20))?;
        let step = domain.load_bytes(image).and_then(|assembly| assembly.function("Script", "Step"));
        Ok(Script { step: step.inspect_err(|_| _ = domain.unload())?, domain })
    }

    /// A watchdog thread aborts a step that takes too long.
    fn run(&self, step: i32, log: &Log) -> claret::Result<String> {
        let (finished, watched) = mpsc::channel::<()>();
        thread::scope(|scope| {
            scope.spawn(move || {
                if watched.recv_timeout(PATIENCE) == Err(mpsc::RecvTimeoutError::Timeout) {
                    _ = self.domain.abort();
                }
            });
            let _finished = finished;
            self.step.call((step, log))
        })
    }
}

/// `before_step` returns whether to go on.
fn watch(path: &Path, mut before_step: impl FnMut(i32) -> bool) -> Result<(), Box<dyn Error>> {
    let runtime = Runtime::start()?;
    let log = Log::new(|(line,)| {
        println!("  the script says: {line}");
        Ok(())
    });
    let (mut text, mut script) = (None, None::<Script>);
    for step in (0..).take_while(|&step| before_step(step)) {
        let now = Some(fs::read(path).map_err(|error| format!("{}: {error}", path.display()))?);
        if now != text {
            text = now;
            match Script::load(runtime, path) {
                Ok(new) => script.replace(new).map_or(Ok(()), |old| old.domain.unload())?,
                Err(error) => println!("not reloaded: {error}"),
            }
        }
        match script.as_ref().map(|script| script.run(step, &log)) {
            Some(Ok(result)) => println!("step {step}: {result}"),
            Some(Err(error)) => println!("step {step} failed: {error}"),
            None => {}
        }
    }
    Ok(())
}

fn main() -> Result<(), Box<dyn Error>> {
    if let Some(path) = env::args_os().nth(1) {
        return watch(path.as_ref(), |_| {
            thread::sleep(Duration::from_millis(500));
            true
        });
    }
    let bodies = [
        r#"return $"first version, call {++calls}";"#,
        r#"return $"first version, call {++calls}";"#,
        r#"log("statics start again"); return $"second version, call {++calls}";"#,
        r#"return missing;"#,
        r#"try { while (true) calls++; } finally { log("stopped"); }"#,
    ];
    let path = env::temp_dir().join(format!("claret-script-{}.cs", std::process::id()));
    let write = |body| {
        let method = "public static string Step(int step, System.Action<string> log)";
        fs::write(&path, format!("public static class Script {{ static int calls; {method} {{ {body} }} }}")).is_ok()
    };
    let outcome = watch(&path, |step| bodies.get(step as usize).is_some_and(write));
    fs::remove_file(&path)?;
    outcome
}
