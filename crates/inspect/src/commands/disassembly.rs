//! Machine code, with the IL offset of each call and the names of the addresses in it.

#[cfg_attr(target_arch = "aarch64", path = "disassembly/arm64.rs")]
#[cfg_attr(target_arch = "x86_64", path = "disassembly/x86.rs")]
mod decoder;

use claret_abi::Helper;
use claret_vm::CompiledCode;
use rustc_hash::FxHashMap;

use super::code::State;
use super::{Arguments, each};
use crate::session::Target;
use crate::{Answer, Datum, Report, memory, names};

#[derive(Default)]
struct Instruction {
    text: String,
    length: usize,
    is_call: bool,
    /// An address that it jumps to, or puts in a register.
    target: Option<usize>,
    /// One that it finds from its own.
    data: Option<usize>,
    /// Whether it only takes that, as it does a jump table's.
    takes_address: bool,
}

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
fn origin(code: &CompiledCode, start: usize, instruction: &Instruction) -> Option<String> {
    let offset = start + if instruction.is_call { instruction.length } else { 1 };
    let site = code.map.sites.iter().find(|site| site.return_offset as usize == offset)?;
    Some(match code.map.frames.get(site.frame as usize) {
        None => "exit to the interpreter".into(),
        Some(_) if site.frame == 0 => format!("IL_{:04x}", site.il_offset),
        Some(frame) => format!("IL_{:04x} of {}", site.il_offset, frame.method),
    })
}

fn disassemble(target: &Target, code: &CompiledCode, known: &FxHashMap<usize, String>) -> Report {
    let (bytes, mut rows) = (memory::bytes_of(code), Vec::new());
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
        let instruction = decoder::decode(&bytes[offset..], address);
        match instruction.data.filter(|data| (address..code.address + end).contains(data)) {
            Some(table) if instruction.takes_address => tables.push(table),
            Some(constant) => end = constant - code.address,
            None => {}
        }
        let named = instruction.target.and_then(|address| name(target, code, address, known));
        let notes = Vec::from_iter(origin(code, offset, &instruction).into_iter().chain(named));
        rows.push([Datum::Address(address), instruction.text.into(), notes.join(": ").into()]);
        offset += instruction.length;
    }
    let mut report = Report::new();
    report.field("Name", names::method_name(code.method)).field("Begin", Datum::Address(code.address));
    report.field("Size", Datum::Size(code.size)).table("Code", &["Address", "Instruction", "Note"], rows);
    report
}
