//! The sessions, and writing events to them.

use std::collections::VecDeque;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use claret_types::Method;
use claret_vm::Thread;
use parking_lot::{Condvar, Mutex, RwLock};
use rustc_hash::FxHashMap;

use crate::config::Config;
use crate::descriptions::MethodInfo;
use crate::event::{self, Event, Kind};

/// As on CoreCLR, a deeper stack loses its outer frames.
pub const MOST_FRAMES: usize = 100;
/// A reader that makes no room for this long loses the event after all.
const PATIENCE: Duration = Duration::from_secs(30);

static SESSIONS: RwLock<Vec<Arc<Session>>> = RwLock::new(Vec::new());

pub struct Session {
    pub id: u64,
    pub config: Config,
    /// On both clocks.
    pub began: (SystemTime, u64),
    buffer: Mutex<Buffer>,
    changed: Condvar,
    methods: Mutex<Methods>,
}

#[derive(Default)]
struct Buffer {
    /// In order of time, each with its number. A gap in those shows that events were dropped.
    events: VecDeque<(u32, Event)>,
    size: usize,
    last_number: u32,
    last_time: u64,
    /// Its reader is to look now.
    is_signalled: bool,
    is_closed: bool,
}

/// Interpreted and inlined frames have no address that stands for their method alone. So a session gives each method
/// in its stacks an address where no code is, and its rundown says that the method is there.
#[derive(Default)]
struct Methods {
    addresses: FxHashMap<Method, u64>,
    described: Vec<MethodInfo>,
}

impl Methods {
    const FIRST: u64 = 0x1000_0000;
    const SIZE: u32 = 16;
}

pub fn all() -> Vec<Arc<Session>> {
    SESSIONS.read().clone()
}

pub fn find(id: u64) -> Option<Arc<Session>> {
    SESSIONS.read().iter().find(|session| session.id == id).cloned()
}

pub fn is_wanted(kind: &Kind) -> bool {
    SESSIONS.read().iter().any(|session| session.config.takes(kind))
}

/// Gives the event to each session that takes it, with the thread's stack if there is a thread.
pub fn write(cx: Option<&Thread>, event: Event) {
    let takers = Vec::from_iter(SESSIONS.read().iter().filter(|session| session.config.takes(&event.kind)).cloned());
    let mut methods = Vec::new();
    if let Some(cx) = cx.filter(|_| takers.iter().any(|session| session.config.has_stacks)) {
        cx.frames(|frame| {
            methods.push(frame.method);
            if methods.len() < MOST_FRAMES { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        });
    }
    let count = takers.len();
    for (session, mut event) in takers.iter().zip(std::iter::repeat_n(event, count)) {
        if session.config.has_stacks {
            event.stack = session.addresses(&methods);
        }
        session.push(event, session.config.waits_for_room);
    }
}

/// The same for one of the runtime's, whose payload is made only if it is wanted.
pub fn emit(cx: Option<&Thread>, kind: &'static Kind, payload: impl FnOnce() -> Vec<u8>) {
    if is_wanted(kind) {
        write(cx, Event::of(kind, payload()));
    }
}

impl Session {
    /// It collects events from now on.
    pub fn open(config: Config) -> Arc<Session> {
        let began = (SystemTime::now(), event::now());
        let buffer = Mutex::new(Buffer { last_time: began.1, ..Buffer::default() });
        let id = event::random_guid() as u64 | 1;
        let session =
            Arc::new(Session { id, config, began, buffer, changed: Condvar::new(), methods: Mutex::default() });
        SESSIONS.write().push(session.clone());
        session
    }

    /// It is given no more events but those that are pushed. Returns false if that was so already.
    pub fn withdraw(&self) -> bool {
        SESSIONS.write().extract_if(.., |other| other.id == self.id).count() != 0
    }

    /// Its reader gets what is in the buffer, and then the end.
    pub fn close(&self) {
        self.buffer.lock().is_closed = true;
        self.changed.notify_all();
    }

    pub fn is_closed(&self) -> bool {
        self.buffer.lock().is_closed
    }

    pub fn push(&self, mut event: Event, waits: bool) {
        let mut buffer = self.buffer.lock();
        let is_full = |buffer: &mut Buffer| buffer.size >= self.config.buffer_size && !buffer.is_closed;
        if waits {
            self.changed.wait_while_for(&mut buffer, is_full, PATIENCE);
        }
        buffer.last_number = buffer.last_number.wrapping_add(1);
        if buffer.is_closed || is_full(&mut buffer) {
            return;
        }
        // Another thread may have read the clock later and come here sooner.
        event.time = event.time.max(buffer.last_time);
        buffer.last_time = event.time;
        buffer.size += event.size();
        let number = buffer.last_number;
        buffer.events.push_back((number, event));
        if buffer.events.len() == 1 || buffer.size >= self.config.buffer_size / 2 {
            self.changed.notify_all();
        }
    }

    /// Takes up to so many of the oldest events.
    pub fn take(&self, most: usize) -> Vec<(u32, Event)> {
        let mut buffer = self.buffer.lock();
        let count = most.min(buffer.events.len());
        let taken = Vec::from_iter(buffer.events.drain(..count));
        buffer.size -= taken.iter().map(|(_, event)| event.size()).sum::<usize>();
        self.changed.notify_all();
        taken
    }

    /// Waits until it has an event, or is signalled or closed. Returns false if the time has run out.
    pub fn wait(&self, limit: Duration) -> bool {
        let mut buffer = self.buffer.lock();
        let is_quiet = |buffer: &mut Buffer| buffer.events.is_empty() && !buffer.is_signalled && !buffer.is_closed;
        let has_news = !self.changed.wait_while_for(&mut buffer, is_quiet, limit).timed_out();
        buffer.is_signalled = false;
        has_news
    }

    /// Lets events gather for so long, unless they need the room or are the last.
    pub fn linger(&self, limit: Duration) {
        let has_room = |buffer: &mut Buffer| buffer.size < self.config.buffer_size / 2 && !buffer.is_closed;
        self.changed.wait_while_for(&mut self.buffer.lock(), has_room, limit);
    }

    pub fn signal(&self) {
        self.buffer.lock().is_signalled = true;
        self.changed.notify_all();
    }

    pub fn addresses(self: &Arc<Self>, stack: &[Method]) -> Vec<u64> {
        let Methods { addresses, described } = &mut *self.methods.lock();
        let mut address_of = |method: Method| {
            *addresses.entry(method).or_insert_with(|| {
                let start = Methods::FIRST + u64::from(Methods::SIZE) * described.len() as u64;
                described.push(MethodInfo::new(method, start, Methods::SIZE));
                let session = Arc::downgrade(self);
                method
                    .lifetime()
                    .at_end(move || _ = session.upgrade().map(|it| it.methods.lock().addresses.remove(&method)));
                // It is taken for a return address, which follows a call.
                start + u64::from(Methods::SIZE) / 2
            })
        };
        stack.iter().filter(|&&method| !claret_stubs::is_hidden(method)).map(|&method| address_of(method)).collect()
    }

    /// Those that have been given addresses.
    pub fn take_methods(&self) -> Vec<MethodInfo> {
        std::mem::take(&mut *self.methods.lock()).described
    }
}
