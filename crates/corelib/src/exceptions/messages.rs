//! The texts that the loader's exceptions fall back on when they are made without a message.

use crate::prelude::*;

fn give(cx: &Thread, result: ObjectOnStack, text: &str) -> Throws<()> {
    cx.new_string(text).map(|text| result.set(Some(text)))
}

#[qcall("GetFileLoadExceptionMessage")]
fn file_load_format(cx: &Thread, _code: u32, result: ObjectOnStack) -> Throws<()> {
    give(cx, result, "Could not load file or assembly '{0}'. {1}")
}

#[qcall("FileLoadException_GetMessageForHR")]
fn file_load_cause(cx: &Thread, code: u32, result: ObjectOnStack) -> Throws<()> {
    match code {
        0x8007_0002 => give(cx, result, "The system cannot find the file specified.\n"),
        0x8007_000B => give(cx, result, "An attempt was made to load a program with an incorrect format.\n"),
        0x8013_1621 => give(cx, result, "Could not find or load a specific file. (0x80131621)"),
        _ => give(cx, result, &format!("(0x{code:08X})")),
    }
}

#[qcall("GetTypeLoadExceptionMessage")]
fn type_load_format(cx: &Thread, _resource: u32, result: ObjectOnStack) -> Throws<()> {
    give(cx, result, "Could not load type '{0}' from assembly '{1}'.")
}
