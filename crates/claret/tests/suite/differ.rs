//! A quick batch of tools/differ's random programs, in every tier, compared with `dotnet`.

use std::process::Command;

use libtest_mimic::{Failed, Trial};

use crate::sandbox::{Sandbox, checkout};

pub fn trials() -> Vec<Trial> {
    let has_python = Command::new("python3").arg("--version").output().is_ok_and(|output| output.status.success());
    vec![Trial::test("differ/quick", check).with_ignored_flag(!has_python)]
}

fn check() -> Result<(), Failed> {
    let script = r#""$DIFFER" --runtime "$RUN" --count 20"#;
    let outcome = Sandbox::new()?.run(script, &[("DIFFER", &checkout("tools/differ/run").to_string_lossy())])?;
    if outcome.status != Some(0) {
        return Err(format!("{}{}", outcome.result(), outcome.stderr).into());
    }
    Ok(())
}
