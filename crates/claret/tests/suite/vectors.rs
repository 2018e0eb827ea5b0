//! Every hardware intrinsic and every method of the vector classes, compared with `dotnet` on this processor and on the
//! older ones that its settings stand for.

use libtest_mimic::{Failed, Trial};

use crate::sandbox::{Sandbox, checkout};

/// Each with the share of the portable methods to try, as one in so many.
const SETTINGS: [(&str, &str, u32); 8] = [
    ("all", "EnableHWIntrinsic=1", 1),
    ("avx2", "EnableAVX512=0", 1),
    ("avx", "EnableAVX2=0", 7),
    ("sse42", "EnableAVX=0", 3),
    ("sse2", "EnableSSE42=0", 31),
    ("none", "EnableHWIntrinsic=0", 31),
    ("prefer_128", "PreferredVectorBitWidth=128", 31),
    ("vector_512", "MaxVectorTBitWidth=512", 7),
];

/// The library's precompiled code is for a fixed processor, and some of its results differ from the compiler's.
const SCRIPT: &str = r#"
cs p.dll "$SOURCE"
export "DOTNET_$SETTING" DOTNET_ReadyToRun=0
for arguments in "x86 1" "portable $STEP"; do
  "$DOTNET_ROOT/dotnet" p.dll $arguments > expected
  for tier in interpret jit; do
    CLARET_TIER=$tier $RUN p.dll $arguments | diff expected -
  done
done
"#;

pub fn trials() -> Vec<Trial> {
    let trial = |(name, setting, step)| Trial::test(format!("vectors/{name}"), move || check(setting, step));
    SETTINGS.into_iter().map(trial).collect()
}

fn check(setting: &str, step: u32) -> Result<(), Failed> {
    let source = checkout("tests/vectors/every_method.cs");
    let variables = [("SOURCE", &*source.to_string_lossy()), ("SETTING", setting), ("STEP", &step.to_string())];
    let outcome = Sandbox::new()?.run(SCRIPT, &variables)?;
    if outcome.status != Some(0) {
        return Err(format!("{}{}", outcome.result(), outcome.stderr).into());
    }
    Ok(())
}
