//! Machine code, with the IL offset of each call and the names of the addresses in it.

use claret_abi::Helper;
use claret_vm::CompiledCode;
use iced_x86::{Decoder, DecoderOptions, Formatter, Instruction, IntelFormatter, Mnemonic, OpKind};
use rustc_hash::FxHashMap;

use super::code::State;
use super::{Arguments, each};
use crate::session::Target;
use crate::{Answer, Datum, Report, memory, names};

pub fn unassemble(target: &mut Target, arguments: &Arguments) -> Answer {
    let word = arguments.operands[0];
    let codes = match names::address(word).ok().and_then(claret_vm::compiled_code) {
        Some(code) => vec![code],
        None => Vec::from_iter(names::methods(word)?.into_iter().filter_map(|method| match State::of(method) {
            State::Compiled(address, _) => claret_vm::compiled_code(address),
            _ => None,
        })),
    };
    if codes.is_empty() {
        return Err(format!("{word} has no machine code. `why {word}` says what has become of it.").into());
    }
    let mut known = FxHashMap::from_iter(
        Helper::ALL.iter().map(|&helper| (claret_vm::helper_entry(helper), format!("{helper:?}"))),
    );
    for ty in claret_vm::loaded_types() {
        known.extend(claret_vm::existing_handle(ty).map(|handle| (handle.address(), format!("MT: {ty}"))));
        known.extend(claret_vm::existing_statics(ty).into_iter().map(|(_, area)| (area, format!("statics of {ty}"))));
    }
    each("Methods", codes, |code| Ok(disassemble(target, code, &known)))
}

fn name(target: &Target, code: &CompiledCode, address: usize, known: &FxHashMap<usize, String>) -> Option<String> {
    if (code.address + 1..code.address + code.size).contains(&address) {
        return None;
    }
    known.get(&address).cloned().or_else(|| names::method_around(address).map(names::method_name)).or_else(|| {
        let object = memory::object_at(target.heap(), address)?;
        let is_string = object.ty() == object.ty().loader().core().string;
        Some(if is_string { format!("{:?}", object.text()) } else { object.ty().to_string() })
    })
}

/// Where in the IL an instruction is, if a frame can stop there.
fn origin(code: &CompiledCode, instruction: &Instruction) -> Option<String> {
    let start = instruction.ip() as usize - code.address;
    let offset = start + if instruction.mnemonic() == Mnemonic::Call { instruction.len() } else { 1 };
    let site = code.map.sites.iter().find(|site| site.return_offset as usize == offset)?;
    Some(match code.map.frames.get(site.frame as usize) {
        None => "exit to the interpreter".into(),
        Some(_) if site.frame == 0 => format!("IL_{:04x}", site.il_offset),
        Some(frame) => format!("IL_{:04x} of {}", site.il_offset, frame.method),
    })
}

fn disassemble(target: &Target, code: &CompiledCode, known: &FxHashMap<usize, String>) -> Report {
    let (bytes, mut rows, mut formatter) = (memory::bytes_of(code), Vec::new(), IntelFormatter::new());
    formatter.options_mut().set_branch_leading_zeros(false);
    formatter.options_mut().set_uppercase_hex(false);
    formatter.options_mut().set_space_after_operand_separator(true);
    // Jump tables and constants lie among the instructions, which name them before they are reached.
    let (mut offset, mut tables, mut end) = (0, Vec::new(), bytes.len());
    while offset < end {
        let address = code.address + offset;
        if tables.contains(&address) {
            let start = offset;
            let entry =
                |at: usize| start.checked_add_signed(i32::from_le_bytes(*bytes.get(at..)?.first_chunk()?) as isize);
            let mut limit = end;
            while let Some(to) = entry(offset).filter(|&to| offset < limit && to < bytes.len()) {
                rows.push([
                    Datum::Address(code.address + offset),
                    format!("case {:x}h", code.address + to).into(),
                    "".into(),
                ]);
                (offset, limit) = (offset + 4, if to > start { limit.min(to) } else { limit });
            }
            tables.retain(|&table| table != address);
            continue;
        }
        let instruction = Decoder::with_ip(64, &bytes[offset..], address as u64, DecoderOptions::NONE).decode();
        let data = instruction.is_ip_rel_memory_operand().then(|| instruction.ip_rel_memory_address() as usize);
        match data.filter(|data| (address..code.address + end).contains(data)) {
            Some(table) if instruction.mnemonic() == Mnemonic::Lea => tables.push(table),
            Some(constant) => end = constant - code.address,
            None => {}
        }
        let named = (0..instruction.op_count()).find_map(|operand| match instruction.op_kind(operand) {
            OpKind::NearBranch64 => name(target, code, instruction.near_branch64() as usize, known),
            OpKind::Immediate64 => name(target, code, instruction.immediate64() as usize, known),
            _ => None,
        });
        let (mut text, notes) = (String::new(), Vec::from_iter(origin(code, &instruction).into_iter().chain(named)));
        formatter.format(&instruction, &mut text);
        rows.push([Datum::Address(address), text.into(), notes.join(": ").into()]);
        offset += instruction.len().max(1);
    }
    let mut report = Report::new();
    report.field("Name", names::method_name(code.method)).field("Begin", Datum::Address(code.address));
    report.field("Size", Datum::Size(code.size)).table("Code", &["Address", "Instruction", "Note"], rows);
    report
}
