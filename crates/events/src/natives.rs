//! `EventPipeInternal`: what event sources and listeners call.

use std::cell::RefCell;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, UNIX_EPOCH};

use claret_corelib::prelude::*;
use claret_vm::Storable;

use crate::config::{Config, Filter};
use crate::event::{self, ACTIVITY, Event, Kind, KindRef, TICKS_PER_SECOND};
use crate::{clr, control, providers, session};

/// Readers take no larger event.
const LARGEST_PAYLOAD: usize = 0xFFFF - 80;

type Guid = [u8; 16];

/// `EventProvider.EventData`.
#[derive(Clone, Copy)]
#[repr(C)]
struct Piece {
    start: Ptr<u8>,
    size: u32,
    _kind: u32,
}

/// `EventPipeProviderConfigurationNative`.
#[derive(Clone, Copy)]
#[repr(C)]
struct ProviderConfig {
    name: Terminated<u16>,
    keywords: u64,
    level: u32,
    arguments: Terminated<u16>,
}

/// `EventPipeEventInstanceData`.
#[derive(Clone, Copy)]
#[repr(C)]
struct Instance {
    provider: usize,
    id: u32,
    thread: u32,
    time: u64,
    activity: Guid,
    related_activity: Guid,
    payload: usize,
    size: u32,
}

// SAFETY: any bits are valid for each, and none holds a reference.
unsafe impl Storable for Piece {}
// SAFETY: the same.
unsafe impl Storable for ProviderConfig {}
// SAFETY: the same.
unsafe impl Storable for Instance {}

/// Listeners and tools each ask for them, and they may be made only once.
#[fcall("EventSource::InitializeDefaultEventSources")]
fn make_default_sources(cx: &Thread) -> Throws<()> {
    static HAS_BEGUN: AtomicBool = AtomicBool::new(false);
    if HAS_BEGUN.swap(true, Relaxed) {
        return Ok(());
    }
    let own_body = claret_stubs::original(known::EventSource::InitializeDefaultEventSources.get())?;
    cx.in_default_domain(|| cx.call(own_body, &[]).map(drop))
}

#[qcall("EventPipeInternal_CreateProvider")]
fn create_provider(cx: &Thread, name: Terminated<u16>, _callback: usize, handle: ObjectOnStack) -> usize {
    handle.get().map_or(0, |object| providers::create(cx, name.text().unwrap_or_default(), object))
}

#[qcall("EventPipeInternal_DeleteProvider")]
fn delete_provider(_: &Thread, provider: usize) {
    providers::delete(provider);
}

/// CoreLib asks only for the runtime's, to pick out its events.
#[qcall("EventPipeInternal_GetProvider")]
fn find_provider(_: &Thread, name: Terminated<u16>) -> usize {
    if name.text().as_deref() == Some(clr::RUNTIME) { providers::RUNTIME } else { 0 }
}

#[qcall("EventPipeInternal_DefineEvent")]
fn define_event(
    _: &Thread,
    provider: usize,
    id: u32,
    keywords: u64,
    version: u32,
    level: u32,
    metadata: Buffer<u8>,
) -> usize {
    providers::define(provider, |name| Kind {
        provider: name.into(),
        id,
        version,
        level,
        keywords,
        metadata: metadata.to_vec(),
    })
}

#[qcall("EventPipeInternal_WriteEventData")]
fn write_event(cx: &Thread, kind: usize, pieces: Buffer<Piece>, activity: Ptr<Guid>, related_activity: Ptr<Guid>) {
    let Some(kind) = providers::kind(kind) else { return };
    let mut event = Event::new(KindRef::Defined(kind), Vec::new());
    for Piece { start, size, .. } in pieces.places().map(Ptr::get) {
        if event.payload.len() + size as usize > LARGEST_PAYLOAD {
            return;
        }
        // SAFETY: a piece has that many bytes.
        event.payload.extend(unsafe { start.buffer(size as usize) }.places().map(Ptr::get));
    }
    for (given, own) in [(activity, &mut event.activity), (related_activity, &mut event.related_activity)] {
        if !given.is_null() {
            *own = u128::from_le_bytes(given.get());
        }
    }
    session::write(Some(cx), event);
}

/// The thread's activity, by the codes of `EventActivityIdControl`.
#[qcall("EventPipeInternal_EventActivityIdControl")]
fn activity_id(_: &Thread, code: u32, id: Ptr<Guid>) -> i32 {
    let given = u128::from_le_bytes(id.get());
    let result = match code {
        1 => ACTIVITY.get(),
        2 => (ACTIVITY.replace(given), given).1,
        3 => event::random_guid(),
        4 => ACTIVITY.replace(given),
        5 => ACTIVITY.replace(event::random_guid()),
        _ => return 1,
    };
    id.set(result.to_le_bytes());
    0
}

/// A session from which CoreLib takes the runtime's events, for the listeners in the process. It never names a file.
#[qcall("EventPipeInternal_Enable")]
fn enable(cx: &Thread, file: Terminated<u16>, _format: u32, megabytes: u32, wanted: Buffer<ProviderConfig>) -> u64 {
    let filter = |wanted: ProviderConfig| Filter {
        provider: wanted.name.text().unwrap_or_default(),
        keywords: wanted.keywords & !clr::HEAP_COLLECT,
        level: wanted.level,
        arguments: wanted.arguments.text().unwrap_or_default(),
        ..Filter::default()
    };
    let filters = wanted.places().map(Ptr::get).map(filter).collect();
    let config = Config { has_stacks: false, has_rundown: false, ..Config::new(megabytes, filters) };
    let Some(session) = file.start().is_null().then(|| control::open(config)).flatten() else { return 0 };
    control::enable(cx, &session);
    session.id
}

#[qcall("EventPipeInternal_Disable")]
fn disable(cx: &Thread, id: u64) {
    if let Some(session) = session::find(id) {
        control::stop(cx, &session);
    }
}

#[qcall("EventPipeInternal_GetSessionInfo")]
fn session_info(_: &Thread, id: u64, info: Ptr<[u64; 3]>) -> bool {
    /// In the units of a `FILETIME`, which are of 100 ns from 1601.
    const UNIX_EPOCH_AS_FILE_TIME: u64 = 116_444_736_000_000_000;
    let Some(session) = session::find(id) else { return false };
    let since_epoch = session.began.0.duration_since(UNIX_EPOCH).unwrap_or_default();
    info.set([UNIX_EPOCH_AS_FILE_TIME + (since_epoch.as_nanos() / 100) as u64, session.began.1, TICKS_PER_SECOND]);
    true
}

#[qcall("EventPipeInternal_GetNextEvent")]
fn next_event(_: &Thread, id: u64, instance: Ptr<Instance>) -> bool {
    // CoreLib has read one payload before it asks for the next.
    thread_local!(static PAYLOAD: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) });
    let Some((_, event)) = session::find(id).and_then(|session| session.take(1).pop()) else { return false };
    instance.set(Instance {
        provider: if event.kind.provider == clr::RUNTIME { providers::RUNTIME } else { 0 },
        id: event.kind.id,
        thread: event.thread,
        time: event.time,
        activity: event.activity.to_le_bytes(),
        related_activity: event.related_activity.to_le_bytes(),
        payload: event.payload.as_ptr() as usize,
        size: event.payload.len() as u32,
    });
    PAYLOAD.set(event.payload);
    true
}

#[qcall("EventPipeInternal_SignalSession")]
fn signal(_: &Thread, id: u64) -> bool {
    session::find(id).inspect(|session| session.signal()).is_some()
}

#[qcall("EventPipeInternal_WaitForSessionSignal")]
fn wait_for_signal(cx: &Thread, id: u64, milliseconds: i32) -> bool {
    let limit = u64::try_from(milliseconds).map_or(Duration::MAX, Duration::from_millis);
    session::find(id).is_some_and(|session| cx.blocking(|| session.wait(limit)))
}
