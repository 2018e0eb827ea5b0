//! The instruction sets of x86-64.

use std::arch::is_x86_feature_detected;

use crate::processor::setting;

bitflags::bitflags! {
    /// What code may use and what programs are told, in the groups that .NET has. Processors that agree in it get the
    /// same code, and that code runs on any that contains it.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Processor: u32 {
        /// Compiled code always uses the sets up to SSE4.2. These two say only whether programs are told of those up to
        /// SSE2, and of the rest.
        const BASE = 1;
        const SSE42 = 1 << 1;
        /// With PCLMULQDQ.
        const AES = 1 << 2;
        const AVX = 1 << 3;
        /// With BMI1, BMI2, FMA and LZCNT.
        const AVX2 = 1 << 4;
        /// F, BW, CD, DQ and VL.
        const AVX512 = 1 << 5;
        const VBMI = 1 << 6;
        /// VAES and VPCLMULQDQ.
        const WIDE_AES = 1 << 7;
        /// `Vector256` and `Vector512` call themselves accelerated.
        const PREFERS_256 = 1 << 8;
        const PREFERS_512 = 1 << 9;
        /// `Vector<T>` has at least so many bits.
        const VECTOR_256 = 1 << 10;
        const VECTOR_512 = 1 << 11;
    }
}

const V2: Processor = Processor::BASE.union(Processor::SSE42);
const WITH_256: Processor = Processor::PREFERS_256.union(Processor::VECTOR_256);
const WITH_512: Processor = Processor::PREFERS_512.union(Processor::VECTOR_512);
const FROM_AVX512: Processor = Processor::AVX512.union(Processor::VBMI).union(WITH_512);
const FROM_AVX2: Processor = Processor::AVX2.union(WITH_256).union(FROM_AVX512);
const FROM_AVX: Processor = Processor::AVX.union(Processor::WIDE_AES).union(FROM_AVX2);
const V3: Processor = V2.union(Processor::AES).union(Processor::AVX).union(Processor::AVX2).union(WITH_256);

/// .NET's settings, each with all that goes if it is 0.
pub(crate) const SWITCHES: [(&str, Processor); 8] = [
    ("EnableHWIntrinsic", Processor::all()),
    ("EnableSSE42", Processor::SSE42.union(FROM_AVX)),
    ("EnableAVX", FROM_AVX),
    ("EnableAVX2", FROM_AVX2),
    ("EnableAVX512", FROM_AVX512),
    ("EnableAVX512v2", Processor::VBMI),
    ("EnableAES", Processor::AES.union(Processor::WIDE_AES)),
    ("EnableVAES", Processor::WIDE_AES),
];

macro_rules! detected {
    ($($feature:tt)*) => { $(is_x86_feature_detected!($feature))&&* };
}

impl Processor {
    /// The levels of the x86-64 ABI, from the lowest. AES goes with the upper two.
    pub const LEVELS: [(&str, Processor); 3] = [
        ("x86-64-v2", V2),
        ("x86-64-v3", V3),
        ("x86-64-v4", V3.union(Processor::AVX512).union(Processor::PREFERS_512)),
    ];

    /// The level to ship code for, unless another is asked for. Too many processors lack the highest.
    pub const COMMON: Processor = V3;

    /// Whether the host has what all compiled code uses.
    pub fn host_is_enough() -> bool {
        detected!("sse4.2" "popcnt")
    }

    /// All that the host could run.
    pub(crate) fn possible() -> Processor {
        let mut all = Processor::all();
        for (is_present, dependents) in [
            (detected!("avx"), FROM_AVX),
            (detected!("avx2" "bmi1" "bmi2" "fma" "lzcnt"), FROM_AVX2),
            (detected!("avx512f" "avx512bw" "avx512cd" "avx512dq" "avx512vl"), FROM_AVX512),
            (detected!("avx512vbmi"), Processor::VBMI),
            (detected!("aes" "pclmulqdq"), Processor::AES | Processor::WIDE_AES),
            (detected!("vaes" "vpclmulqdq"), Processor::WIDE_AES),
        ] {
            if !is_present {
                all -= dependents;
            }
        }
        all
    }

    /// What `dotnet` would use here, with the same environment.
    pub fn of_host() -> Processor {
        let mut processor = Processor::permitted();
        // The first processors with AVX-512 slow their clocks for it. They are the ones that lack VBMI2.
        let usual = if detected!("avx512vbmi2") { 512 } else { 256 };
        let preferred = setting("PreferredVectorBitWidth").filter(|&bits| bits > 0).unwrap_or(usual);
        let of_vector = setting("MaxVectorTBitWidth").filter(|&bits| bits > 0).unwrap_or(256).min(preferred);
        for (bits, least, flag) in [
            (preferred, 256, Processor::PREFERS_256),
            (preferred, 512, Processor::PREFERS_512),
            (of_vector, 256, Processor::VECTOR_256),
            (of_vector, 512, Processor::VECTOR_512),
        ] {
            if bits < least {
                processor -= flag;
            }
        }
        processor
    }

    /// What a class of vectors with so many bits needs to call itself accelerated. `None` if it never does.
    pub fn to_accelerate(bits: u32) -> Option<Processor> {
        match bits {
            128 => Some(Processor::BASE),
            256 => Some(Processor::PREFERS_256),
            512 => Some(Processor::PREFERS_512),
            _ => None,
        }
    }

    /// The bytes of a `Vector<T>`.
    pub fn vector_size(self) -> u32 {
        16 << (self & (Processor::VECTOR_256 | Processor::VECTOR_512)).bits().count_ones()
    }

    /// The bytes of the widest vectors that a register can hold.
    pub fn register_size(self) -> u32 {
        16 << (self & (Processor::AVX | Processor::AVX512)).bits().count_ones()
    }

    /// The bytes of the widest vectors for which there is every operation.
    pub fn arithmetic_size(self) -> u32 {
        16 << (self & (Processor::AVX2 | Processor::AVX512)).bits().count_ones()
    }

    /// Whether there is a fused multiply-add.
    pub fn fuses(self) -> bool {
        self.contains(Processor::AVX2)
    }
}
