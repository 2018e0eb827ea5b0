//! Reading an instruction of x86-64.

use iced_x86::{Decoder, DecoderOptions, Formatter, IntelFormatter, Mnemonic, OpKind};

use super::Instruction;

pub fn decode(bytes: &[u8], address: usize) -> Instruction {
    let (mut formatter, mut text) = (IntelFormatter::new(), String::new());
    formatter.options_mut().set_branch_leading_zeros(false);
    formatter.options_mut().set_uppercase_hex(false);
    formatter.options_mut().set_space_after_operand_separator(true);
    let read = Decoder::with_ip(64, bytes, address as u64, DecoderOptions::NONE).decode();
    formatter.format(&read, &mut text);
    let target = (0..read.op_count()).find_map(|operand| match read.op_kind(operand) {
        OpKind::NearBranch64 => Some(read.near_branch64() as usize),
        OpKind::Immediate64 => Some(read.immediate64() as usize),
        _ => None,
    });
    Instruction {
        text,
        length: read.len().max(1),
        is_call: read.mnemonic() == Mnemonic::Call,
        target,
        data: read.is_ip_rel_memory_operand().then(|| read.ip_rel_memory_address() as usize),
        takes_address: read.mnemonic() == Mnemonic::Lea,
    }
}
