//! The instruction sets of arm64.

use std::arch::is_aarch64_feature_detected as detected;

bitflags::bitflags! {
    /// What code may use and what programs are told, in the groups that .NET has. Processors that agree in it get the
    /// same code, and that code runs on any that contains it.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Processor: u32 {
        /// Compiled code always uses NEON. This says only whether programs are told of it.
        const BASE = 1;
        /// With PMULL.
        const AES = 1 << 1;
        const CRC32 = 1 << 2;
        const DOT_PRODUCT = 1 << 3;
        const RDM = 1 << 4;
        const SHA1 = 1 << 5;
        const SHA256 = 1 << 6;
        /// LSE.
        const ATOMICS = 1 << 7;
        /// A load that acquires, without waiting for an earlier store that releases.
        const RCPC = 1 << 8;
    }
}

/// .NET's settings, each with all that goes if it is 0.
pub(crate) const SWITCHES: [(&str, Processor); 9] = [
    ("EnableHWIntrinsic", Processor::all()),
    ("EnableArm64Aes", Processor::AES),
    ("EnableArm64Crc32", Processor::CRC32),
    ("EnableArm64Dp", Processor::DOT_PRODUCT),
    ("EnableArm64Rdm", Processor::RDM),
    ("EnableArm64Sha1", Processor::SHA1),
    ("EnableArm64Sha256", Processor::SHA256),
    ("EnableArm64Atomics", Processor::ATOMICS),
    ("EnableArm64Rcpc", Processor::RCPC),
];

impl Processor {
    /// From the lowest. The second is what servers have had since the Neoverse N1, with the options that they share.
    pub const LEVELS: [(&str, Processor); 2] = [("armv8.0", Processor::BASE), ("armv8.2", Processor::COMMON)];

    /// The level to ship code for, unless another is asked for.
    pub const COMMON: Processor = Processor::all();

    /// Whether the host has what all compiled code uses, which Linux itself asks for.
    pub fn host_is_enough() -> bool {
        true
    }

    /// All that the host could run.
    pub(crate) fn possible() -> Processor {
        let mut all = Processor::BASE;
        all.set(Processor::AES, detected!("aes"));
        all.set(Processor::CRC32, detected!("crc"));
        all.set(Processor::DOT_PRODUCT, detected!("dotprod"));
        all.set(Processor::RDM, detected!("rdm"));
        all.set(Processor::SHA1 | Processor::SHA256, detected!("sha2"));
        all.set(Processor::ATOMICS, detected!("lse"));
        all.set(Processor::RCPC, detected!("rcpc"));
        all
    }

    /// What `dotnet` would use here, with the same environment.
    pub fn of_host() -> Processor {
        Processor::permitted()
    }

    /// What a class of vectors with so many bits needs to call itself accelerated. `None` if it never does.
    pub fn to_accelerate(bits: u32) -> Option<Processor> {
        (bits <= 128).then_some(Processor::BASE)
    }

    /// The bytes of a `Vector<T>`.
    pub fn vector_size(self) -> u32 {
        16
    }

    /// The bytes of the widest vectors that a register can hold.
    pub fn register_size(self) -> u32 {
        16
    }

    /// The bytes of the widest vectors for which there is every operation.
    pub fn arithmetic_size(self) -> u32 {
        16
    }

    /// Whether there is a fused multiply-add.
    pub fn fuses(self) -> bool {
        true
    }
}
