//! The messages of the Diagnostic IPC Protocol.

use std::io::{self, Read, Write};

use claret_metadata::{MetadataError, Reader};

use crate::config::{Config, Filter};
use crate::payload::{Field, append, payload};

const MAGIC: &[u8; 14] = b"DOTNET_IPC_V1\0";
const HEADER_SIZE: usize = 20;

/// The `HRESULT` with which a request is refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum Refusal {
    BadEncoding = 0x8013_1384,
    UnknownCommand = 0x8013_1385,
    UnknownMagic = 0x8013_1386,
    NotSupported = 0x8013_1515,
    Failed = 0x8000_4005,
}

impl From<MetadataError> for Refusal {
    fn from(_: MetadataError) -> Refusal {
        Refusal::BadEncoding
    }
}

#[derive(Debug, PartialEq)]
pub enum Request {
    Collect(Config),
    Stop(u64),
    /// With the version of the answer, from 1.
    ProcessInfo(u8),
    Resume,
    Environment,
    SetVariable(String, Option<String>),
    StartupHook(String),
}

/// The outer error is the connection's.
pub fn read(mut input: impl Read) -> io::Result<Result<Request, Refusal>> {
    let mut header = [0; HEADER_SIZE];
    input.read_exact(&mut header)?;
    let [magic @ .., low, high, set, command, _, _] = header;
    if magic != *MAGIC {
        return Ok(Err(Refusal::UnknownMagic));
    }
    let Some(size) = usize::from(u16::from_le_bytes([low, high])).checked_sub(HEADER_SIZE) else {
        return Ok(Err(Refusal::BadEncoding));
    };
    let mut payload = vec![0; size];
    input.read_exact(&mut payload)?;
    Ok(parse(set, command, &mut Reader::new(&payload, "a request")))
}

fn parse(set: u8, command: u8, reader: &mut Reader) -> Result<Request, Refusal> {
    const DUMP: u8 = 1;
    const EVENT_PIPE: u8 = 2;
    const PROFILER: u8 = 3;
    const PROCESS: u8 = 4;
    let required = |text: Option<String>| text.ok_or(Refusal::BadEncoding);
    Ok(match (set, command) {
        (EVENT_PIPE, 1) => Request::Stop(reader.u64()?),
        (EVENT_PIPE, 2..=7) => Request::Collect(config(command - 1, reader)?),
        (PROCESS, 0) => Request::ProcessInfo(1),
        (PROCESS, 1) => Request::Resume,
        (PROCESS, 2) => Request::Environment,
        (PROCESS, 3) => Request::SetVariable(required(string(reader)?)?, string(reader)?),
        (PROCESS, 4) => Request::ProcessInfo(2),
        (PROCESS, 7) => Request::StartupHook(required(string(reader)?)?),
        (PROCESS, 8) => Request::ProcessInfo(3),
        (DUMP | PROFILER, _) | (PROCESS, 5 | 6) => return Err(Refusal::NotSupported),
        _ => return Err(Refusal::UnknownCommand),
    })
}

fn string(reader: &mut Reader) -> Result<Option<String>, Refusal> {
    let length = reader.u32()? as usize;
    let units = Vec::from_iter(reader.bytes(2 * length)?.as_chunks().0.iter().map(|&unit| u16::from_le_bytes(unit)));
    match units.split_last() {
        None => Ok(None),
        Some((0, text)) => Ok(Some(String::from_utf16_lossy(text))),
        Some(_) => Err(Refusal::BadEncoding),
    }
}

/// The payload of `CollectTracing`, in one of its six versions.
fn config(version: u8, reader: &mut Reader) -> Result<Config, Refusal> {
    const STREAMING: u32 = 0;
    const NETTRACE: u32 = 1;
    if version >= 5 && reader.u32()? != STREAMING {
        return Err(Refusal::NotSupported);
    }
    let mut config = Config::new(reader.u32()?, Vec::new());
    if reader.u32()? != NETTRACE {
        return Err(Refusal::NotSupported);
    }
    config.has_rundown = match version {
        1 => true,
        2 | 3 => reader.u8()? != 0,
        _ => reader.u64()? != 0,
    };
    config.has_stacks = version < 3 || reader.u8()? != 0;
    for _ in 0..reader.u32()? {
        let (keywords, level) = (reader.u64()?, reader.u32()?);
        let (provider, arguments) = (string(reader)?.ok_or(Refusal::BadEncoding)?, string(reader)?.unwrap_or_default());
        let mut filter = Filter { provider, keywords, level, arguments, ..Filter::default() };
        if version >= 5 {
            filter.takes_only_ids = reader.u8()? != 0;
            for _ in 0..reader.u32()? {
                filter.ids.push(reader.u32()?);
            }
        }
        config.filters.push(filter);
    }
    config.waits_for_room = version >= 6 && reader.u32()? != 0;
    Ok(config)
}

/// A string in a message, which is preceded by its length.
pub struct Counted<'a>(pub &'a str);

impl Field for Counted<'_> {
    fn append(&self, bytes: &mut Vec<u8>) {
        let text = payload![self.0];
        append!(bytes; text.len() as u32 / 2, text[..]);
    }
}

pub fn reply(mut output: impl Write, answer: Result<Vec<u8>, Refusal>) -> io::Result<()> {
    const SERVER: u8 = 0xFF;
    let fits =
        |payload: Vec<u8>| if HEADER_SIZE + payload.len() <= 0xFFFF { Ok(payload) } else { Err(Refusal::Failed) };
    let (status, payload) = match answer.and_then(fits) {
        Ok(payload) => (0u8, payload),
        Err(refusal) => (0xFF, payload![refusal as u32]),
    };
    output.write_all(&payload![MAGIC[..], (HEADER_SIZE + payload.len()) as u16, SERVER, status, 0u16, payload[..]])
}

#[cfg(test)]
mod tests {
    use super::*;

    fn message(set: u8, command: u8, body: &[u8]) -> Vec<u8> {
        payload![MAGIC[..], (HEADER_SIZE + body.len()) as u16, set, command, 0u16, body]
    }

    fn collect_tracing() -> Vec<u8> {
        payload![250u32, 1u32, 1u32, 100u64, 2u32, Counted("MyEventSource"), 0u32]
    }

    #[test]
    fn reads_a_request_to_collect() {
        let filter = Filter { provider: "MyEventSource".into(), keywords: 100, level: 2, ..Filter::default() };
        let request = read(&message(2, 2, &collect_tracing())[..]).unwrap();
        assert_eq!(request, Ok(Request::Collect(Config::new(250, vec![filter]))));
    }

    #[test]
    fn refuses_each_shortened_request() {
        let body = collect_tracing();
        for length in 0..body.len() {
            assert_eq!(read(&message(2, 2, &body[..length])[..]).unwrap(), Err(Refusal::BadEncoding), "{length}");
        }
        assert_eq!(read(&message(9, 9, &[])[..]).unwrap(), Err(Refusal::UnknownCommand));
        assert_eq!(read(&[b'x'; HEADER_SIZE][..]).unwrap(), Err(Refusal::UnknownMagic));
    }
}
