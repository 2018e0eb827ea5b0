//! `X86Base`. Its other methods, and the other instruction sets, are the importer's.

use crate::prelude::*;

#[qcall("X86BaseCpuId", "X86Base_CpuId@11")]
fn cpu_id(_: &Thread, registers: Ptr<[u32; 4]>, leaf: u32, subleaf: u32) {
    let answer = std::arch::x86_64::__cpuid_count(leaf, subleaf);
    registers.set([answer.eax, answer.ebx, answer.ecx, answer.edx]);
}
