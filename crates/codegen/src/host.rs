//! The processor that code is compiled for: the one that this process runs on.

use std::arch::is_x86_feature_detected;
use std::sync::LazyLock;

use cranelift_codegen::isa::{self, OwnedTargetIsa, TargetIsa};
use cranelift_codegen::settings::{self, Configurable};

use crate::Error;

/// Which operations are single instructions. Only a fused multiply-add has no other form.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Features {
    pub fma: bool,
    pub sse41: bool,
    pub popcnt: bool,
    pub lzcnt: bool,
}

pub fn features() -> Features {
    Features {
        fma: is_x86_feature_detected!("fma") && is_x86_feature_detected!("avx"),
        sse41: is_x86_feature_detected!("sse4.1"),
        popcnt: is_x86_feature_detected!("popcnt"),
        lzcnt: is_x86_feature_detected!("lzcnt"),
    }
}

fn extensions() -> [(&'static str, bool); 6] {
    [
        ("has_avx", is_x86_feature_detected!("avx")),
        ("has_avx2", is_x86_feature_detected!("avx2")),
        ("has_bmi1", is_x86_feature_detected!("bmi1")),
        ("has_bmi2", is_x86_feature_detected!("bmi2")),
        ("has_fma", features().fma),
        ("has_lzcnt", features().lzcnt),
    ]
}

/// Processors that agree in this get the same code.
pub fn fingerprint() -> u64 {
    let Features { sse41, popcnt, .. } = features();
    let all = extensions().map(|(_, is_present)| is_present).into_iter().chain([
        sse41,
        popcnt,
        is_x86_feature_detected!("sse4.2"),
    ]);
    all.fold(0, |bits, is_present| bits << 1 | u64::from(is_present))
}

pub(crate) fn isa() -> Result<&'static dyn TargetIsa, Error> {
    static ISA: LazyLock<Result<OwnedTargetIsa, Error>> = LazyLock::new(build);
    ISA.as_deref().map_err(Error::clone)
}

fn build() -> Result<OwnedTargetIsa, Error> {
    fn failed(cause: impl ToString) -> Error {
        Error::Backend(cause.to_string())
    }
    if !(is_x86_feature_detected!("sse4.2") && features().popcnt) {
        return Err(Error::UnsupportedProcessor);
    }
    let mut flags = settings::builder();
    for (name, value) in [
        ("opt_level", "none"),
        ("regalloc_algorithm", "backtracking"),
        ("enable_verifier", if cfg!(test) { "true" } else { "false" }),
        ("preserve_frame_pointers", "true"),
        ("enable_pinned_reg", "true"),
        ("enable_probestack", "true"),
        ("probestack_strategy", "inline"),
        // It tells which registers a prologue saves.
        ("unwind_info", "true"),
    ] {
        flags.set(name, value).map_err(failed)?;
    }
    let mut isa = isa::lookup_by_name("x86_64-unknown-linux-gnu").map_err(failed)?;
    let present = extensions().into_iter().filter_map(|(name, is_present)| is_present.then_some(name));
    for name in ["has_sse3", "has_ssse3", "has_sse41", "has_sse42", "has_popcnt"].into_iter().chain(present) {
        isa.enable(name).map_err(failed)?;
    }
    isa.finish(settings::Flags::new(flags)).map_err(failed)
}
