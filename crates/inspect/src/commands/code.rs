//! Methods and their tiers.

use claret_engine::Tiers;
use claret_metadata::il::{self, Il};
use claret_types::{Body, ClauseKind, Member, Method, MethodKind};
use claret_vm::Progress;

use super::{Arguments, each, types};
use crate::session::Target;
use crate::tiers::{self, Tier};
use crate::{Answer, Datum, Refusal, Report, names};

#[derive(Clone, Copy)]
pub enum State {
    Unprepared,
    /// The runtime implements it.
    Native,
    Interpreted,
    Compiled(usize, Tier),
}

impl State {
    pub fn of(method: Method) -> State {
        match claret_vm::progress(method) {
            Progress::Unprepared => State::Unprepared,
            Progress::Native => State::Native,
            Progress::Interpreted => State::Interpreted,
            Progress::Compiled(code) => State::Compiled(code, tiers::tier(method, code)),
        }
    }

    pub fn word(self) -> &'static str {
        match self {
            State::Unprepared => "NONE",
            State::Native => "FCALL",
            State::Interpreted => "Interp",
            State::Compiled(_, Tier::Saved) => "PreJIT",
            State::Compiled(..) => "JIT",
        }
    }

    pub fn tier(self) -> &'static str {
        match self {
            State::Unprepared => "not called",
            State::Native => "part of the runtime",
            State::Interpreted => "interpreted",
            State::Compiled(_, Tier::Optimized) => "optimized",
            State::Compiled(_, Tier::Speculative) => "speculative",
            State::Compiled(_, Tier::Saved) => "saved code",
        }
    }
}

fn describe(method: Method) -> Report {
    let (mut report, state, owner) = (Report::new(), State::of(method), method.owner());
    let code = if let State::Compiled(address, _) = state { Some(address) } else { None };
    report.field("MethodDesc", names::method_desc(method)).field("Method Name", names::method_name(method));
    report.field("Class", names::class(owner)).field("MethodTable", names::method_table(owner));
    report.field("mdToken", types::token(method.token())).field("Module", names::module(method.assembly()));
    report.field("IsJitted", code.is_some()).field("Current CodeAddr", Datum::Address(code.unwrap_or(usize::MAX)));
    report.field("Tier", state.tier()).field("Entry", Datum::Address(claret_vm::entry(method).address()));
    report
}

pub fn dumpmd(_: &mut Target, arguments: &Arguments) -> Answer {
    each("Methods", names::methods(arguments.operands[0])?, |method| Ok(describe(method)))
}

pub fn ip2md(_: &mut Target, arguments: &Arguments) -> Answer {
    let word = arguments.operands[0];
    let address = names::address(word)?;
    let mut report = describe(names::method_around(address).ok_or(format!("{word} is not in managed code."))?);
    if let Some(code) = claret_vm::compiled_code(address) {
        report.field("Code Start", Datum::Address(code.address)).field("Code Size", Datum::Size(code.size));
    }
    Ok(report)
}

/// Emitted code and stubs are made by calling into the program, which is stopped.
fn body(method: Method) -> Result<std::sync::Arc<Body>, Refusal> {
    let body = if method.kind() == MethodKind::Metadata && method.pinvoke().is_none() {
        claret_stubs::body(method)?
    } else {
        None
    };
    body.ok_or_else(|| format!("{method} has no IL in its assembly.").into())
}

fn operand(body: &Body, instruction: &Il, name: &str, bytes: &[u8]) -> String {
    let label = |target: &u32| format!("IL_{target:04x}");
    match *instruction {
        Il::Ldstr(token) => {
            body.scope.string(token).map_or(token.to_string(), |text| format!("{:?}", String::from_utf16_lossy(&text)))
        }
        Il::Calli(token) => body.scope.signature(token).map_or(token.to_string(), |signature| signature.to_string()),
        _ if let Some(token) = instruction.member() => match body.scope.member(token) {
            Ok(Member::Type(ty)) => ty.to_string(),
            Ok(Member::Method(method)) => names::method_name(method),
            Ok(Member::Field(field)) => field.to_string(),
            Err(_) => format!("{token} (not loaded)"),
        },
        _ if bytes.is_empty() => String::new(),
        _ if name == "switch" || !instruction.targets().is_empty() => {
            Vec::from_iter(instruction.targets().iter().map(label)).join(", ")
        }
        Il::LdcI4(value) => value.to_string(),
        Il::LdcI8(value) => value.to_string(),
        Il::LdcR4(value) => value.to_string(),
        Il::LdcR8(value) => value.to_string(),
        _ => bytes.iter().rev().fold(0u64, |number, &byte| number << 8 | u64::from(byte)).to_string(),
    }
}

pub fn dumpil(_: &mut Target, arguments: &Arguments) -> Answer {
    each("Methods", names::methods(arguments.operands[0])?, |method| {
        let (mut report, body, mut offset) = (Report::new(), body(method)?, 0);
        report.field("Name", names::method_name(method));
        while (offset as usize) < body.code.len() {
            let (instruction, next) = il::decode(&body.code, offset).map_err(|error| error.to_string())?;
            let (opcode, bytes) = match body.code[offset as usize..next as usize] {
                [0xFE, second, ref bytes @ ..] => (0xFE00 | u16::from(second), bytes),
                [first, ref bytes @ ..] => (first.into(), bytes),
                [] => unreachable!("an instruction has an opcode"),
            };
            let name = il::op::name(opcode).unwrap_or_default().to_lowercase().replace('_', ".");
            let dot = if instruction.is_prefix() { "." } else { "" };
            report.line(
                format!("IL_{offset:04x}: {name}{dot} {}", operand(&body, &instruction, &name, bytes)).trim_end(),
            );
            offset = next;
        }
        for clause in &body.clauses {
            let kind = match clause.kind {
                ClauseKind::Catch(token) => format!("catch {}", operand(&body, &Il::Isinst(token), "", &[])),
                ClauseKind::Filter(start) => format!("filter IL_{start:04x}"),
                ClauseKind::Finally => "finally".into(),
                ClauseKind::Fault => "fault".into(),
            };
            let [protected, handler] = [&clause.try_range, &clause.handler]
                .map(|range| format!("IL_{:04x} to IL_{:04x}", range.start, range.end));
            report.line(format!(".try {protected} {kind} handler {handler}"));
        }
        Ok(report)
    })
}

fn ask_engine(target: &Target, arguments: &Arguments, ask: fn(&Tiers, Method) -> Answer) -> Answer {
    each("Methods", names::methods(arguments.operands[0])?, |method| {
        let mut report = Report::new();
        report.field("Name", names::method_name(method)).field("Tier", State::of(method).tier());
        report.append(ask(target.session.tiers, method)?);
        Ok(report)
    })
}

pub fn dumpic(target: &mut Target, arguments: &Arguments) -> Answer {
    ask_engine(target, arguments, |_, method| Ok(tiers::caches(method)))
}

pub fn dumpir(target: &mut Target, arguments: &Arguments) -> Answer {
    ask_engine(target, arguments, |engine, method| match body(method)? {
        _ if method.is_open() => Err(format!("{method} is generic, and no instantiation of it has been used.").into()),
        _ => tiers::ir(engine, method),
    })
}

pub fn dumptrace(target: &mut Target, arguments: &Arguments) -> Answer {
    ask_engine(target, arguments, |_, method| Ok(tiers::traces(method)))
}

pub fn why(target: &mut Target, arguments: &Arguments) -> Answer {
    ask_engine(target, arguments, |engine, method| Ok(tiers::history(engine, method)))
}
