//! Reading an instruction of arm64.

use yaxpeax_arch::{Decoder, U8Reader};
use yaxpeax_arm::armv8::a64::{self, InstDecoder, Opcode, Operand};

use super::Instruction;

const LENGTH: usize = 4;

fn read(bytes: &[u8], index: usize) -> Option<a64::Instruction> {
    InstDecoder::default().decode(&mut U8Reader::new(bytes.get(LENGTH * index..)?)).ok()
}

/// What the three instructions of a symbol put in a register.
fn symbol(bytes: &[u8]) -> Option<usize> {
    let part = |(index, opcode)| match read(bytes, index).filter(|read| read.opcode == opcode)?.operands[1] {
        Operand::ImmShift(part, shift) => Some(usize::from(part) << shift),
        _ => None,
    };
    (0..).zip([Opcode::MOVZ, Opcode::MOVK, Opcode::MOVK]).map(part).sum()
}

pub fn decode(bytes: &[u8], address: usize) -> Instruction {
    let Some(instruction) = read(bytes, 0) else {
        return Instruction { text: "(bad)".into(), length: LENGTH, ..Instruction::default() };
    };
    let relative = instruction.operands.iter().find_map(|operand| match *operand {
        Operand::PCOffset(offset) => Some(address.wrapping_add_signed(offset as isize)),
        _ => None,
    });
    // A call of C takes the address after it, and goes on to store that.
    let is_table = instruction.opcode == Opcode::ADR && read(bytes, 1).is_some_and(|next| next.opcode == Opcode::LDRSW);
    Instruction {
        text: instruction.to_string(),
        length: LENGTH,
        is_call: matches!(instruction.opcode, Opcode::BL | Opcode::BLR),
        target: relative.filter(|_| matches!(instruction.opcode, Opcode::B | Opcode::BL)).or_else(|| symbol(bytes)),
        data: relative.filter(|_| is_table || instruction.opcode == Opcode::LDR),
        takes_address: is_table,
    }
}
