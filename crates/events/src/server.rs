//! Answers a tool's request. Each has a connection of its own.

use std::io::{self, Write};
use std::os::unix::net::UnixStream;
use std::sync::LazyLock;
use std::time::Duration;

use claret_corelib::prelude::*;
use claret_corelib::{environment, program};
use claret_metadata::{Metadata, Reader};

use crate::config::Config;
use crate::descriptions::{self, ARCHITECTURE, SYSTEM};
use crate::ipc::{self, Counted, Refusal, Request};
use crate::payload::{append, payload};
use crate::{control, event, session};

/// A reader that takes nothing for this long has gone.
const PATIENCE: Duration = Duration::from_secs(30);
const SUCCESS: u32 = 0;

/// Tells this runtime from others that have the same process number.
pub static COOKIE: LazyLock<u128> = LazyLock::new(event::random_guid);

/// `resume` lets a program go on that is waiting for this tool.
pub fn answer(stream: UnixStream, request: Result<Request, Refusal>, resume: impl FnOnce()) -> io::Result<()> {
    stream.set_write_timeout(Some(PATIENCE))?;
    let answer = match request {
        Err(refusal) => Err(refusal),
        Ok(Request::Collect(config)) => return collect(stream, config),
        Ok(Request::Stop(id)) => {
            if let Some(session) = session::find(id) {
                Thread::enter_hidden(|cx| control::stop(cx, &session))?;
            }
            Ok(payload![id])
        }
        Ok(Request::ProcessInfo(version)) => Ok(process_info(version)),
        Ok(Request::Resume) => {
            // A short program could otherwise end before the answer is sent.
            let outcome = ipc::reply(&stream, Ok(payload![SUCCESS]));
            resume();
            return outcome;
        }
        Ok(Request::Environment) => return send_environment(&stream),
        Ok(Request::SetVariable(name, value)) => {
            environment::set(name.encode_utf16().collect(), value.map(|value| value.encode_utf16().collect()));
            Ok(payload![SUCCESS])
        }
        Ok(Request::StartupHook(path)) => {
            match Thread::enter(None, |cx| program::add_startup_hook(cx, path).is_ok())? {
                true => Ok(payload![SUCCESS]),
                false => Err(Refusal::Failed),
            }
        }
    };
    ipc::reply(&stream, answer)
}

fn collect(stream: UnixStream, config: Config) -> io::Result<()> {
    let watched = stream.try_clone()?;
    let Some(session) = control::open(config) else { return ipc::reply(&stream, Err(Refusal::Failed)) };
    let is_gone = move || claret_sys::process::has_hung_up(&watched);
    let outcome =
        ipc::reply(&stream, Ok(payload![session.id])).and_then(|()| control::send_to(&session, stream, is_gone));
    match outcome {
        Ok(()) => Thread::enter_hidden(|cx| control::enable(cx, &session)),
        Err(error) => {
            session.withdraw();
            Err(error)
        }
    }
}

fn process_info(version: u8) -> Vec<u8> {
    let mut bytes = if version >= 3 { payload![1u32] } else { Vec::new() };
    append!(&mut bytes; u64::from(std::process::id()), *COOKIE, Counted(&descriptions::command_line()));
    append!(&mut bytes; Counted(SYSTEM), Counted(ARCHITECTURE));
    if version >= 2 {
        let name = claret_corelib::entry_assembly().map_or("", |assembly| &assembly.name().name);
        append!(&mut bytes; Counted(name), Counted(library_version().unwrap_or_default()));
    }
    if version >= 3 {
        append!(&mut bytes; Counted(claret_corelib::app().property("RUNTIME_IDENTIFIER").unwrap_or_default()));
    }
    bytes
}

/// Tools choose their providers by it.
fn library_version() -> Option<&'static str> {
    let class = "System.Reflection.AssemblyInformationalVersionAttribute";
    let value = runtime().loader.corelib().metadata().attribute(Metadata::ASSEMBLY, class)?;
    Reader::attribute(value).ok()?.serialized_str().ok()??.split('+').next()
}

/// It may be longer than a message, so it follows one.
fn send_environment(mut stream: &UnixStream) -> io::Result<()> {
    let lines = environment::lines();
    let mut block = payload![lines.len() as u32];
    for line in lines {
        append!(&mut block; line.len() as u32);
        line.iter().for_each(|unit| append!(&mut block; unit));
    }
    ipc::reply(stream, Ok(payload![block.len() as u32, 0u16]))?;
    stream.write_all(&block)
}
