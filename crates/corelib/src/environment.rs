//! `System.Environment`.

use std::sync::LazyLock;

use claret_sys::c_library;
use parking_lot::Mutex;

use crate::exceptions::describe;
use crate::prelude::*;
use crate::program;

type Text = Vec<u16>;

/// The runtime's own copy, as in CoreCLR: changing the C library's is not safe among threads.
static VARIABLES: LazyLock<Mutex<Vec<(Text, Text)>>> = LazyLock::new(|| {
    let text = |text: std::ffi::OsString| text.to_string_lossy().encode_utf16().collect();
    Mutex::new(std::env::vars_os().map(|(name, value)| (text(name), text(value))).collect())
});

#[qcall("GetEnvironmentVariableW")]
fn variable(_: &Thread, name: Terminated<u16>, buffer: Buffer<u16>) -> u32 {
    const NOT_FOUND: i32 = 203;
    let name = name.units().unwrap_or_default();
    let value = VARIABLES.lock().iter().find(|variable| variable.0 == name).map(|variable| variable.1.clone());
    c_library::set_errno(if value.is_some() { 0 } else { NOT_FOUND });
    let Some(value) = value else { return 0 };
    if value.len() >= buffer.len() {
        return value.len() as u32 + 1;
    }
    buffer.fill(value.iter().copied().chain([0]));
    value.len() as u32
}

#[qcall("SetEnvironmentVariableW")]
fn set_variable(_: &Thread, name: Terminated<u16>, value: Terminated<u16>) -> bool {
    set(name.units().unwrap_or_default(), value.units());
    true
}

pub fn set(name: Text, value: Option<Text>) {
    let mut variables = VARIABLES.lock();
    variables.retain(|variable| variable.0 != name);
    variables.extend(value.map(|value| (name, value)));
}

/// Each as `NAME=value` and a zero.
pub fn lines() -> Vec<Text> {
    VARIABLES.lock().iter().map(|(name, value)| [name, &[u16::from(b'=')][..], value, &[0]].concat()).collect()
}

#[qcall("GetEnvironmentStringsW")]
fn all_variables(_: &Thread) -> usize {
    let block = [lines().concat(), vec![0]].concat();
    // SAFETY: it copies into what it has just allocated.
    unsafe {
        let copy = c_library::allocate(2 * block.len()).cast::<u16>();
        if !copy.is_null() {
            copy.copy_from(block.as_ptr(), block.len());
        }
        copy as usize
    }
}

#[qcall("FreeEnvironmentStringsW")]
fn free_variables(_: &Thread, block: usize) -> bool {
    // SAFETY: `all_variables` allocated it.
    unsafe { c_library::free(block as *mut _) };
    true
}

#[qcall("Environment_GetProcessorCount")]
fn processor_count(_: &Thread) -> u32 {
    let configured = std::env::var("DOTNET_PROCESSOR_COUNT").ok().and_then(|count| count.parse::<u16>().ok());
    configured.filter(|&count| count > 0).map_or_else(|| claret_sys::limits::processors() as u32, u32::from)
}

#[fcall("Environment::get_ExitCode")]
fn exit_code(_: &Thread) -> i32 {
    program::exit_code()
}

#[fcall("Environment::set_ExitCode")]
fn set_exit_code(_: &Thread, code: i32) {
    program::set_exit_code(code);
}

#[qcall("Environment_Exit")]
fn exit(cx: &Thread, code: i32) {
    program::set_exit_code(code);
    program::exit(cx)
}

#[qcall("Environment_FailFast")]
fn fail_fast(cx: &Thread, _mark: usize, message: Terminated<u16>, exception: ObjectOnStack, source: Terminated<u16>) {
    let text = |text: Terminated<u16>| text.units().map(|text| String::from_utf16_lossy(&text));
    let heading =
        format!("Process terminated.{}", text(source).map(|source| format!("\n{source}")).unwrap_or_default());
    let lines = [Some(heading), text(message), exception.get().map(|exception| describe(cx, exception))];
    cx.fail(&Vec::from_iter(lines.into_iter().flatten()).join("\n"))
}

/// The runtime's setting of this name, which either of two prefixes may give.
pub fn setting(name: &str) -> Option<String> {
    ["DOTNET_", "COMPlus_"].iter().find_map(|prefix| std::env::var(format!("{prefix}{name}")).ok())
}

/// Whether tools of a kind may attach: `IPC` or `Debugger`.
pub fn allows_diagnostics(kind: &str) -> bool {
    let is_off = |name: &str| match setting(name) {
        Some(value) => u32::from_str_radix(value.trim(), 16) == Ok(0),
        None => program::app().property(&format!("System.Runtime.{name}")).is_some_and(|it| it == "0" || it == "false"),
    };
    !is_off("EnableDiagnostics") && !is_off(&format!("EnableDiagnostics_{kind}"))
}
