//! Writes version 4 of the NetTrace format.

use std::io::{self, Write};

use claret_abi::varint;
use rustc_hash::FxHashMap;
use time::OffsetDateTime;

use crate::clr;
use crate::event::{Event, Kind, KindRef, TICKS_PER_SECOND};
use crate::payload::{append, payload};
use crate::sampler;
use crate::session::Session;

const NULL: u8 = 1;
const BEGIN: u8 = 5;
const END: u8 = 6;
/// A session's events are numbered together, as if one thread had captured them all.
const CAPTURING_THREAD: u64 = 0;

pub struct Writer<W> {
    output: W,
    written: usize,
    /// By the address of each kind, which is kept so that no other gets that.
    kinds: FxHashMap<usize, (u32, KindRef)>,
}

impl<W: Write> Writer<W> {
    pub fn new(output: W, session: &Session) -> io::Result<Writer<W>> {
        let mut bytes = payload![b"Nettrace"[..], 20u32, b"!FastSerialization.1"[..]];
        begin_object(&mut bytes, "Trace", 4);
        let date = OffsetDateTime::from(session.began.0);
        append!(&mut bytes; date.year() as u16);
        let weekday = date.weekday().number_days_from_sunday();
        for part in [date.month().into(), weekday, date.day(), date.hour(), date.minute(), date.second()] {
            append!(&mut bytes; u16::from(part));
        }
        let (processors, interval) = (claret_sys::limits::processors() as u32, sampler::INTERVAL.as_nanos() as u32);
        append!(&mut bytes; date.millisecond(), session.began.1, TICKS_PER_SECOND);
        append!(&mut bytes; size_of::<usize>() as u32, std::process::id(), processors, interval, END);
        let mut writer = Writer { output, written: 0, kinds: FxHashMap::default() };
        writer.send(&bytes).map(|()| writer)
    }

    fn send(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.written += bytes.len();
        self.output.write_all(bytes)
    }

    /// The events must be in order of time.
    pub fn write(&mut self, events: &[(u32, Event)]) -> io::Result<()> {
        let (Some((_, first)), Some((last_number, last))) = (events.first(), events.last()) else { return Ok(()) };
        let [mut metadata, mut body] = [(); 2].map(|()| Block::new(first.time, last.time));
        let (mut stack_ids, mut stacks) = (FxHashMap::<&[u64], u32>::default(), Vec::new());
        for (number, event) in events {
            let next = self.kinds.len() as u32 + 1;
            let &mut (kind, _) = self.kinds.entry(&raw const *event.kind as usize).or_insert_with(|| {
                metadata.add(Header { time: event.time, ..Header::default() }, &describe(next, &event.kind));
                (next, event.kind.clone())
            });
            let next = stack_ids.len() as u32 + 1;
            let stack = *stack_ids.entry(&event.stack).or_insert_with(|| {
                append!(&mut stacks; 8 * event.stack.len() as u32);
                event.stack.iter().for_each(|address| append!(&mut stacks; address));
                next
            });
            let (thread, activities) = (event.thread, [event.activity, event.related_activity]);
            body.add(Header { kind, number: *number, thread, stack, time: event.time, activities }, &event.payload);
        }

        let mut bytes = Vec::with_capacity(body.bytes.len() + stacks.len() + 1024);
        if metadata.last.time != 0 {
            self.append_block(&mut bytes, "MetadataBlock", &metadata.bytes);
        }
        self.append_block(&mut bytes, "StackBlock", &payload![1u32, stack_ids.len() as u32, stacks[..]]);
        self.append_block(&mut bytes, "EventBlock", &body.bytes);
        // After a sequence point, a reader forgets the stacks.
        self.append_block(&mut bytes, "SPBlock", &payload![last.time, 1u32, CAPTURING_THREAD, last_number]);
        self.send(&bytes)
    }

    fn append_block(&self, bytes: &mut Vec<u8>, name: &str, contents: &[u8]) {
        begin_object(bytes, name, 2);
        append!(bytes; contents.len() as u32);
        bytes.resize((self.written + bytes.len()).next_multiple_of(4) - self.written, 0);
        append!(bytes; contents, END);
    }

    pub fn finish(mut self) -> io::Result<()> {
        self.send(&[NULL])
    }
}

fn begin_object(bytes: &mut Vec<u8>, name: &str, version: u32) {
    append!(bytes; BEGIN, BEGIN, NULL, version, version, name.len() as u32, name.as_bytes(), END);
}

#[derive(Clone, Copy, Default)]
struct Header {
    /// 0 for the description of a kind.
    kind: u32,
    number: u32,
    thread: u32,
    stack: u32,
    time: u64,
    activities: [u128; 2],
}

/// Events or descriptions. Each header has only what differs from the last, as flags say.
struct Block {
    bytes: Vec<u8>,
    last: Header,
}

impl Block {
    fn new(first_time: u64, last_time: u64) -> Block {
        const IS_COMPRESSED: u16 = 1;
        Block { bytes: payload![20u16, IS_COMPRESSED, first_time, last_time], last: Header::default() }
    }

    fn add(&mut self, header: Header, payload: &[u8]) {
        const IS_SORTED: u8 = 64;
        const HAS_SIZE: u8 = 128;
        let (last, start) = (std::mem::replace(&mut self.last, header), self.bytes.len());
        self.bytes.push(IS_SORTED | HAS_SIZE);
        let skipped = header.number.wrapping_sub(last.number).wrapping_sub(u32::from(header.kind != 0));
        let optional: [(bool, &[u64]); 4] = [
            (header.kind != last.kind, &[header.kind.into()]),
            (skipped != 0, &[skipped.into(), CAPTURING_THREAD, 0]),
            (header.thread != last.thread, &[header.thread.into()]),
            (header.stack != last.stack, &[header.stack.into()]),
        ];
        for (bit, (is_present, numbers)) in optional.into_iter().enumerate() {
            if is_present {
                self.bytes[start] |= 1 << bit;
                numbers.iter().for_each(|&number| varint::write(&mut self.bytes, number));
            }
        }
        varint::write(&mut self.bytes, header.time - last.time);
        for (index, activity) in header.activities.into_iter().enumerate() {
            if activity != last.activities[index] {
                self.bytes[start] |= 16 << index;
                append!(&mut self.bytes; activity);
            }
        }
        varint::write(&mut self.bytes, payload.len() as u64);
        self.bytes.extend(payload);
    }
}

fn describe(id: u32, kind: &Kind) -> Vec<u8> {
    const STRING: u32 = 18;
    let mut bytes = payload![id, kind.provider];
    if std::ptr::eq(kind, &clr::PROCESS_INFO) {
        append!(&mut bytes; kind.id, "ProcessInfo", kind.keywords, kind.version, kind.level, 3u32);
        append!(&mut bytes; STRING, "CommandLine", STRING, "OSInformation", STRING, "ArchInformation");
    } else if kind.metadata.is_empty() {
        append!(&mut bytes; kind.id, "", kind.keywords, kind.version, kind.level, 0u32);
    } else {
        append!(&mut bytes; kind.metadata[..]);
    }
    bytes
}
