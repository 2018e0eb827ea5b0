//! The socket that tools connect to, and those of tools that the process connects to.

use std::ffi::CString;
use std::fs::Permissions;
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::PathBuf;
use std::sync::Arc;
use std::thread::Builder;
use std::time::Duration;

use claret_corelib::environment::setting;
use claret_sys::process::own_peer;
use claret_vm::Thread;
use parking_lot::{Condvar, Mutex};

use crate::control::STACK_SIZE;
use crate::payload::payload;
use crate::{ipc, server};

/// How long a tool has to send its request.
const PATIENCE: Duration = Duration::from_secs(10);
/// Making and removing a file would take a tenth of a small program's time. No tool starts this quickly.
const DELAY: Duration = Duration::from_millis(15);
const SMALL_STACK: usize = 256 << 10;
const RETRY: Duration = Duration::from_millis(100);
/// A program that is waiting for a tool says so after this long.
const SILENCE: Duration = Duration::from_secs(5);

/// Keeps the program from starting until its port's tool says.
#[derive(Default)]
struct Gate(Mutex<bool>, Condvar);

impl Gate {
    fn open(&self) {
        *self.0.lock() = true;
        self.1.notify_all();
    }

    fn pass(&self, port: &str) {
        let mut is_open = self.0.lock();
        if self.1.wait_while_for(&mut is_open, |is_open| !*is_open, SILENCE).timed_out() {
            eprintln!("claret: waiting for a tool at {port} to resume the program");
            self.1.wait_while(&mut is_open, |is_open| !*is_open);
        }
    }
}

/// If a socket or a thread cannot be had, the program runs without it, as on CoreCLR.
pub fn open(cx: &Thread) {
    let (mut gates, gate) = (Vec::new(), Arc::<Gate>::default());
    if setting("DefaultDiagnosticPortSuspend").is_some_and(|value| value == "1") {
        gates.push(("the default port".to_owned(), gate.clone()));
    }
    let serve = move || {
        std::thread::sleep(DELAY);
        listen().map(|listener| accept(&listener, &gate))
    };
    let _ = Builder::new().name("Claret monitor".into()).stack_size(SMALL_STACK).spawn(serve);
    for port in setting("DiagnosticPorts").unwrap_or_default().split(';').filter(|port| !port.is_empty()) {
        let (path, tags) = port.split_once(',').unwrap_or((port, ""));
        let (path, gate) = (path.to_owned(), Arc::<Gate>::default());
        let has_tag = |wanted: &str| tags.split(',').any(|tag| tag.eq_ignore_ascii_case(wanted));
        if !has_tag("nosuspend") {
            gates.push((path.clone(), gate.clone()));
        }
        let builder = Builder::new().name("Claret monitor".into()).stack_size(STACK_SIZE);
        let _ = match has_tag("listen").then(|| UnixListener::bind(&path)) {
            Some(listener) => listener.and_then(|listener| builder.spawn(move || accept(&listener, &gate))),
            None => builder.spawn(move || connect(&path, &gate)),
        };
    }
    for (port, gate) in gates {
        cx.blocking(|| gate.pass(&port));
    }
}

/// Tools find it by the process's number. Its start time tells it from one that an earlier process has left.
fn listen() -> io::Result<UnixListener> {
    let folder = std::env::var_os("TMPDIR").filter(|folder| !folder.is_empty()).map_or("/tmp".into(), PathBuf::from);
    let name = format!("dotnet-diagnostic-{}-{}-socket", std::process::id(), claret_sys::process::start_time()?);
    let path = std::path::absolute(folder.join(name))?;
    claret_sys::termination::remove_at_end(CString::new(path.as_os_str().as_bytes())?);
    let listener = UnixListener::bind(&path)?;
    std::fs::set_permissions(&path, Permissions::from_mode(0o600))?;
    Ok(listener)
}

fn accept(listener: &UnixListener, gate: &Arc<Gate>) {
    for stream in listener.incoming() {
        let Ok(stream) = stream else {
            std::thread::sleep(RETRY);
            continue;
        };
        if own_peer(&stream).is_none() {
            continue;
        }
        let gate = gate.clone();
        let serve = move || {
            stream.set_read_timeout(Some(PATIENCE))?;
            let request = ipc::read(&stream)?;
            server::answer(stream, request, || gate.open())
        };
        let _ = Builder::new().name("Claret request".into()).stack_size(STACK_SIZE).spawn(serve);
    }
}

/// Each request uses a connection up, so another is made at once. They are answered in turn, and so a session has been
/// enabled by the time that the program is resumed.
fn connect(path: &str, gate: &Gate) {
    let serve = || {
        let mut stream = UnixStream::connect(path)?;
        stream.write_all(&payload![b"ADVR_V1\0"[..], *server::COOKIE, u64::from(std::process::id()), 0u16])?;
        let request = ipc::read(&stream)?;
        server::answer(stream, request, || gate.open())
    };
    loop {
        if serve().is_err() {
            std::thread::sleep(RETRY);
        }
    }
}
