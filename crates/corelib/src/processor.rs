//! `X86Base`. Its other methods, and the other instruction sets, are the importer's.

use crate::prelude::*;

#[qcall("X86BaseCpuId")]
fn cpu_id(_: &Thread, registers: Ptr<u32>, leaf: u32, subleaf: u32) {
    let answer = std::arch::x86_64::__cpuid_count(leaf, subleaf);
    registers.each(4).zip([answer.eax, answer.ebx, answer.ecx, answer.edx]).for_each(|(slot, value)| slot.set(value));
}
