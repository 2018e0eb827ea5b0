//! The processor that code is compiled for: the one that this process runs on, or a lower level.

use std::arch::is_x86_feature_detected;
use std::sync::{LazyLock, OnceLock};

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

/// A set of the instruction sets that code may use beyond SSE4.2. Processors that agree in it get the same code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Processor(pub u32);

/// Cranelift's names for them, by bit.
const EXTENSIONS: [&str; 6] = ["has_avx", "has_avx2", "has_bmi1", "has_bmi2", "has_fma", "has_lzcnt"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extension {
    Avx,
    Avx2,
    Bmi1,
    Bmi2,
    Fma,
    Lzcnt,
}

static CHOSEN: OnceLock<Processor> = OnceLock::new();

impl Processor {
    /// The levels of the x86-64 ABI that make a difference to the code, from the lowest.
    pub const LEVELS: [(&str, Processor); 2] =
        [("x86-64-v2", Processor(0)), ("x86-64-v3", Processor((1 << EXTENSIONS.len()) - 1))];

    pub fn of_host() -> Processor {
        let present = [
            is_x86_feature_detected!("avx"),
            is_x86_feature_detected!("avx2"),
            is_x86_feature_detected!("bmi1"),
            is_x86_feature_detected!("bmi2"),
            is_x86_feature_detected!("fma") && is_x86_feature_detected!("avx"),
            is_x86_feature_detected!("lzcnt"),
        ];
        Processor(present.into_iter().rev().fold(0, |bits, is_present| bits << 1 | u32::from(is_present)))
    }

    /// That for which this process compiles. It cannot change afterwards.
    pub fn current() -> Processor {
        *CHOSEN.get_or_init(Processor::of_host)
    }

    /// Makes it the current one, and says whether it is. That fails if the host lacks some of it, or one has been chosen.
    pub fn choose(self) -> bool {
        Processor::of_host().includes(self) && *CHOSEN.get_or_init(|| self) == self
    }

    pub fn has(self, extension: Extension) -> bool {
        self.0 >> extension as u32 & 1 == 1
    }

    pub fn includes(self, other: Processor) -> bool {
        self.0 & other.0 == other.0
    }

    /// The highest that it includes.
    pub fn level(self) -> (&'static str, Processor) {
        Processor::LEVELS.into_iter().rfind(|&(_, level)| self.includes(level)).expect("the lowest is empty")
    }

    fn extensions(self) -> impl Iterator<Item = &'static str> {
        (0..EXTENSIONS.len()).filter(move |bit| self.0 >> bit & 1 == 1).map(|bit| EXTENSIONS[bit])
    }
}

pub fn features() -> Features {
    let has = |wanted| Processor::current().extensions().any(|name| name == wanted);
    Features {
        fma: has("has_fma"),
        sse41: is_x86_feature_detected!("sse4.1"),
        popcnt: is_x86_feature_detected!("popcnt"),
        lzcnt: has("has_lzcnt"),
    }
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
    let present = Processor::current().extensions();
    for name in ["has_sse3", "has_ssse3", "has_sse41", "has_sse42", "has_popcnt"].into_iter().chain(present) {
        isa.enable(name).map_err(failed)?;
    }
    isa.finish(settings::Flags::new(flags)).map_err(failed)
}
