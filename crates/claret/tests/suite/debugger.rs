//! The tests in tests/debugger, which drive `claret debug` through an editor's client, and `dotnet watch`.

use libtest_mimic::{Failed, Trial};

use crate::sandbox::{Sandbox, checkout};

pub fn trials() -> Vec<Trial> {
    let is_installed = checkout("tests/debugger/node_modules").exists();
    let trial = |name| Trial::test(format!("debugger/{name}"), move || check(name)).with_ignored_flag(!is_installed);
    ["console", "attach", "web", "watch"].map(trial).into()
}

fn check(name: &str) -> Result<(), Failed> {
    let file = checkout(&format!("tests/debugger/{name}.test.js"));
    let outcome = Sandbox::new()?.run(r#"node "$TESTS""#, &[("TESTS", &file.to_string_lossy())])?;
    if outcome.status != Some(0) {
        return Err(format!("{}{}", outcome.result(), outcome.stderr).into());
    }
    Ok(())
}
