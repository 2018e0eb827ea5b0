//! The program's side of an attached session.
//!
//! Until an inspector comes, there is only a signal handler. The signal starts a thread, which listens on an abstract
//! socket and serves the same user's requests, a line of JSON each. The world is stopped while an answer is made and
//! never while it is sent, so a slow or dead inspector holds nothing up.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use claret_engine::Tiers;
use claret_sys::process::own_peer;
use claret_sys::processor::Interrupted;
use claret_sys::signals;
use claret_vm::Thread;

use crate::session::Session;

const LONGEST_REQUEST: u64 = 64 << 10;
const STACK_SIZE: usize = 8 << 20;
const MAIN_THREAD: u32 = 1;

/// As a connection's first line, it hands that over to the debugger.
pub const DEBUG_REQUEST: &str = "\"debug\"\n";

type Debugger = fn(&Thread, &UnixStream) -> io::Result<()>;

static SERVICES: OnceLock<(&'static Tiers, Debugger)> = OnceLock::new();
static IS_LISTENING: AtomicBool = AtomicBool::new(false);

pub fn address(process: u32) -> io::Result<SocketAddr> {
    SocketAddr::from_abstract_name(format!("claret-inspect-{process}"))
}

/// Lets inspectors attach from now on, unless a host has its own use for the signal.
pub fn listen(tiers: &'static Tiers, debugger: Debugger) {
    SERVICES.get_or_init(|| (tiers, debugger));
    signals::handle_knocks(on_knock);
}

/// After that, opens the socket without waiting for a signal.
pub fn listen_now() -> io::Result<()> {
    if !IS_LISTENING.swap(true, SeqCst) {
        let listener = bind()?;
        std::thread::Builder::new().name("Claret inspector".into()).spawn(move || accept(&listener))?;
    }
    Ok(())
}

fn bind() -> io::Result<UnixListener> {
    UnixListener::bind_addr(&address(std::process::id())?)
}

/// Starting a thread takes the C library's locks, so it waits for a signal that finds none held. The inspector repeats
/// it.
fn on_knock(interrupted: Interrupted) {
    fn start() {
        // If the socket cannot be had, a later signal tries again.
        let _ = bind().and_then(|listener| accept(&listener));
        IS_LISTENING.store(false, SeqCst);
    }
    if !claret_vm::holds_no_c_lock(&interrupted) || IS_LISTENING.swap(true, SeqCst) {
        return;
    }
    // SAFETY: the interrupted code holds none of those locks.
    if !claret_sys::keeping_errno(|| unsafe { claret_sys::thread::start_bare(start) }) {
        IS_LISTENING.store(false, SeqCst);
    }
}

fn accept(listener: &UnixListener) -> io::Result<()> {
    for stream in listener.incoming() {
        let stream = stream?;
        if own_peer(&stream).is_some() {
            let builder = std::thread::Builder::new().name("Claret inspector".into()).stack_size(STACK_SIZE);
            builder.spawn(move || Thread::enter_hidden(|cx| serve(cx, &stream)))?;
        }
    }
    Ok(())
}

fn serve(cx: &Thread, mut stream: &UnixStream) -> io::Result<()> {
    let &(tiers, debugger) = SERVICES.get().expect("they are set before the handler");
    let mut session = None;
    let mut reader = BufReader::new(stream);
    loop {
        let mut line = String::new();
        cx.blocking(|| (&mut reader).take(LONGEST_REQUEST).read_line(&mut line))?;
        if line == DEBUG_REQUEST {
            return debugger(cx, stream);
        }
        let (request, session) =
            (serde_json::from_str(&line)?, session.get_or_insert_with(|| Session::new(tiers, MAIN_THREAD, None)));
        let response = cx.observe_world(|world| session.respond(world, &request));
        cx.blocking(|| stream.write_all(format!("{response}\n").as_bytes()))?;
    }
}
