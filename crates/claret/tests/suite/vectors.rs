//! Every hardware intrinsic and every method of the vector classes, compared with `dotnet` on this processor and on the
//! older ones that its settings stand for.

use libtest_mimic::{Failed, Trial};

use crate::sandbox::{Sandbox, checkout, has_arm64, on_arm64};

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
for arguments in "hardware $HARDWARE_STEP" "portable $STEP"; do
  "${ORACLE:-$DOTNET_ROOT/dotnet}" p.dll $arguments > expected
  for tier in interpret jit; do
    CLARET_TIER=$tier $RUN p.dll $arguments | diff expected -
  done
done
"#;

/// The same on arm64, with the share of the hardware intrinsics too. Only the first runs unless the others are asked for.
const ON_ARM64: [(&str, &str, [u32; 2]); 4] = [
    ("some", "EnableHWIntrinsic=1", [5, 23]),
    ("hardware", "EnableHWIntrinsic=1", [1, 1000]),
    ("portable", "EnableHWIntrinsic=1", [1000, 1]),
    ("none", "EnableHWIntrinsic=0", [1, 31]),
];

pub fn trials() -> Vec<Trial> {
    let own = |(name, setting, step)| Trial::test(format!("vectors/{name}"), move || check(setting, [1, step], &[]));
    let emulated = |(name, setting, steps)| {
        Trial::test(format!("arm64/vectors/{name}"), move || check(setting, steps, &on_arm64()))
            .with_ignored_flag(!has_arm64() || name != ON_ARM64[0].0)
    };
    SETTINGS.into_iter().map(own).chain(ON_ARM64.map(emulated)).collect()
}

fn check(setting: &str, steps: [u32; 2], platform: &[(&str, String)]) -> Result<(), Failed> {
    let (source, steps) =
        (checkout("tests/vectors/every_method.cs").display().to_string(), steps.map(|step| step.to_string()));
    let mut variables =
        vec![("SOURCE", &*source), ("SETTING", setting), ("HARDWARE_STEP", &steps[0]), ("STEP", &steps[1])];
    variables.extend(platform.iter().map(|(name, value)| (*name, &**value)));
    let outcome = Sandbox::new()?.run(SCRIPT, &variables)?;
    if outcome.status != Some(0) {
        return Err(format!("{}{}", outcome.result(), outcome.stderr).into());
    }
    Ok(())
}
