//! Events, and their kinds.

use std::borrow::Cow;
use std::cell::Cell;
use std::sync::{Arc, LazyLock};
use std::time::Instant;

pub const TICKS_PER_SECOND: u64 = 1_000_000_000;

/// What all events of one kind share.
#[derive(Clone)]
pub struct Kind {
    pub provider: Cow<'static, str>,
    pub id: u32,
    pub version: u32,
    pub level: u32,
    pub keywords: u64,
    /// As an event source has encoded it. Readers know the runtime's events by their numbers, so those have none.
    pub metadata: Vec<u8>,
}

/// A kind of the runtime's own, or one that an event source may delete while its events are still waiting.
#[derive(Clone)]
pub enum KindRef {
    Fixed(&'static Kind),
    Defined(Arc<Kind>),
}

impl std::ops::Deref for KindRef {
    type Target = Kind;

    fn deref(&self) -> &Kind {
        match self {
            KindRef::Fixed(kind) => kind,
            KindRef::Defined(kind) => kind,
        }
    }
}

#[derive(Clone)]
pub struct Event {
    pub kind: KindRef,
    pub time: u64,
    /// The system's number for the thread that it is about.
    pub thread: u32,
    pub activity: u128,
    pub related_activity: u128,
    /// Innermost first, as the addresses that a session has given the methods.
    pub stack: Vec<u64>,
    pub payload: Vec<u8>,
}

thread_local! {
    pub static ACTIVITY: Cell<u128> = const { Cell::new(0) };
    static THREAD: u32 = claret_sys::thread::id();
}

/// In ticks. It is far enough from zero for an event to be dated back.
pub fn now() -> u64 {
    static ORIGIN: LazyLock<Instant> = LazyLock::new(Instant::now);
    ORIGIN.elapsed().as_nanos() as u64 + 3600 * TICKS_PER_SECOND
}

impl Event {
    /// One that is happening on this thread, without its stack.
    pub fn new(kind: KindRef, payload: Vec<u8>) -> Event {
        let thread = THREAD.with(|id| *id);
        Event { kind, time: now(), thread, activity: ACTIVITY.get(), related_activity: 0, stack: Vec::new(), payload }
    }

    pub fn of(kind: &'static Kind, payload: Vec<u8>) -> Event {
        Event::new(KindRef::Fixed(kind), payload)
    }

    /// What it takes of a session's buffer.
    pub fn size(&self) -> usize {
        size_of::<Event>() + self.payload.len() + 8 * self.stack.len()
    }
}

pub fn random_guid() -> u128 {
    let half = || u128::from(std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), ()));
    half() << 64 | half()
}
