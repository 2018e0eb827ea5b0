//! Starting and stopping sessions.

use std::fs::File;
use std::io::{self, Write};
use std::sync::{Arc, Once};
use std::time::{Duration, Instant};

use claret_corelib::environment::setting;
use claret_corelib::prelude::*;
use parking_lot::{Condvar, Mutex};

use crate::config::{Config, Filter};
use crate::descriptions::{self, ARCHITECTURE, SYSTEM};
use crate::event::{Event, Kind};
use crate::payload::payload;
use crate::session::{self, Session};
use crate::{clr, heap_dump, observer, providers, sampler, stream};

/// As many as CoreCLR allows.
const MOST_SESSIONS: usize = 64;
/// How long an ending process waits for its traces to be read.
const PATIENCE: Duration = Duration::from_secs(5);
pub const STACK_SIZE: usize = 8 << 20;

/// The number of threads that are sending a session.
static SENDING: (Mutex<usize>, Condvar) = (Mutex::new(0), Condvar::new());

/// It collects the runtime's events at once, and the event sources' after [`enable`].
pub fn open(config: Config) -> Option<Arc<Session>> {
    static FIRST: Once = Once::new();
    FIRST.call_once(|| {
        observer::install();
        claret_corelib::at_exit(|| _ = Thread::try_with_current(finish_all));
    });
    (session::all().len() < MOST_SESSIONS).then(|| Session::open(config))
}

pub fn enable(cx: &Thread, session: &Arc<Session>) {
    providers::tell_all(cx, session, true);
    // Those that it makes now are told as they are created. Without them, the other events are still of use.
    let _ = cx.call(known::EventSource::InitializeDefaultEventSources.get(), &[]);
    if session.config.takes(&clr::SAMPLE) {
        sampler::start(session.clone());
    }
    let asks_for_heap = |filter: &Filter| filter.provider == clr::RUNTIME && filter.keywords & clr::HEAP_COLLECT != 0;
    if session.config.filters.iter().any(asks_for_heap) && session.config.takes(&clr::BULK_NODE) {
        heap_dump::write(cx, session);
    }
}

/// Starts a thread that sends the session's events, and stops it if its reader goes.
pub fn send_to(
    session: &Arc<Session>,
    output: impl Write + Send + 'static,
    is_gone: impl Fn() -> bool + Send + 'static,
) -> io::Result<()> {
    let process = payload![descriptions::command_line(), SYSTEM, ARCHITECTURE];
    session.push(Event::of(&clr::PROCESS_INFO, process), false);
    let session = session.clone();
    let send = move || {
        let outcome = stream::send(&session, output, is_gone);
        *SENDING.0.lock() -= 1;
        SENDING.1.notify_all();
        if outcome.is_err() {
            session.close();
            let _ = Thread::enter_hidden(|cx| stop(cx, &session));
        }
    };
    let mut count = SENDING.0.lock();
    std::thread::Builder::new().name("Claret trace".into()).stack_size(STACK_SIZE).spawn(send)?;
    *count += 1;
    Ok(())
}

pub fn stop(cx: &Thread, session: &Session) {
    if finish(cx, session) {
        providers::tell_all(cx, session, false);
    }
}

/// Returns false if it had ended already.
fn finish(cx: &Thread, session: &Session) -> bool {
    if !session.withdraw() {
        return false;
    }
    if session.config.has_rundown {
        let mut events: Vec<(&'static Kind, Vec<u8>)> = vec![(&clr::RUNDOWN_BEGIN, payload![clr::INSTANCE])];
        events.extend(session.take_methods().into_iter().map(|method| (&clr::METHOD_AT_END, method.0)));
        for assembly in runtime().loader.assemblies() {
            events.push((&clr::MODULE_AT_END, descriptions::module(assembly)));
            events.push((&clr::ASSEMBLY_AT_END, descriptions::assembly(assembly)));
        }
        events.push((&clr::RUNDOWN_COMPLETE, payload![clr::INSTANCE]));
        cx.blocking(|| events.into_iter().for_each(|(kind, payload)| session.push(Event::of(kind, payload), true)));
    }
    session.close();
    true
}

fn finish_all(cx: &Thread) {
    for session in session::all() {
        finish(cx, &session);
    }
    let deadline = Instant::now() + PATIENCE;
    cx.blocking(|| SENDING.1.wait_while_until(&mut SENDING.0.lock(), |count| *count > 0, deadline));
}

/// `DOTNET_EnableEventPipe=1` traces the whole run into a file.
pub fn start_from_environment(cx: &Thread) {
    const USUAL: &str = "Microsoft-Windows-DotNETRuntime:4c14fccbd:5,Microsoft-DotNETCore-SampleProfiler:0:5";
    if setting("EnableEventPipe").is_none_or(|value| value != "1") {
        return;
    }
    let path = setting("EventPipeOutputPath").unwrap_or("trace.nettrace".into());
    let path = path.replace("{pid}", &std::process::id().to_string());
    let start = || {
        let parse = |text| Filter::parse(text).ok_or_else(|| format!("'{text}' is not Provider:Keywords:Level"));
        let text = setting("EventPipeConfig").unwrap_or(USUAL.into());
        let filters = text.split(',').map(parse).collect::<Result<_, _>>().map_err(io::Error::other)?;
        let megabytes = setting("EventPipeCircularMB").and_then(|size| u32::from_str_radix(&size, 16).ok());
        let mut config = Config::new(megabytes.unwrap_or(1024), filters);
        config.has_rundown = setting("EventPipeRundown").is_none_or(|value| value != "0");
        let file = File::create(&path)?;
        let session = open(config).expect("it is the first");
        send_to(&session, file, || false).map(|()| enable(cx, &session))
    };
    if let Err(error) = start() {
        eprintln!("claret: {path}: {error}");
    }
}
