//! The program's side of an attached session.
//!
//! Until an inspector comes, there is only a signal handler. The signal starts a thread, which listens on an abstract
//! socket and serves the same user's requests, a line of JSON each. The world is stopped while an answer is made and
//! never while it is sent, so a slow or dead inspector holds nothing up.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::fd::AsRawFd;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::ptr::{null, null_mut};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use claret_engine::Tiers;
use claret_vm::Thread;

use crate::session::Session;

/// A process that does not handle it ignores it.
pub const SIGNAL: i32 = libc::SIGURG;
const LONGEST_REQUEST: u64 = 64 << 10;
const STACK_SIZE: usize = 8 << 20;
const MAIN_THREAD: u32 = 1;

static TIERS: OnceLock<&'static Tiers> = OnceLock::new();
static IS_LISTENING: AtomicBool = AtomicBool::new(false);

pub fn address(process: u32) -> io::Result<SocketAddr> {
    SocketAddr::from_abstract_name(format!("claret-inspect-{process}"))
}

/// The process at the other end, if it is this user's.
pub fn own_peer(stream: &UnixStream) -> Option<u32> {
    let (mut peer, mut size) = (libc::ucred { pid: 0, uid: u32::MAX, gid: 0 }, size_of::<libc::ucred>() as u32);
    // SAFETY: the option fills a record of this type and size.
    let (status, user) = unsafe {
        let status = libc::getsockopt(
            stream.as_raw_fd(),
            libc::SOL_SOCKET,
            libc::SO_PEERCRED,
            (&raw mut peer).cast(),
            &mut size,
        );
        (status, libc::geteuid())
    };
    (status == 0 && peer.uid == user).then_some(peer.pid as u32)
}

/// Lets inspectors attach from now on, unless a host has its own use for the signal.
pub fn listen(tiers: &'static Tiers) {
    TIERS.get_or_init(|| tiers);
    // SAFETY: all-zero bytes are a valid `sigaction`, and the handler has the signature that `SA_SIGINFO` asks for.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(SIGNAL, null(), &mut action);
        if ![libc::SIG_DFL, libc::SIG_IGN].contains(&action.sa_sigaction) {
            return;
        }
        action.sa_sigaction = on_signal as *const () as usize;
        action.sa_flags = libc::SA_SIGINFO | libc::SA_RESTART;
        libc::sigaction(SIGNAL, &action, null_mut());
    }
}

/// Starting a thread takes the C library's locks, so it waits for a signal that finds none held. The inspector repeats it.
unsafe extern "C" fn on_signal(_: i32, _: *mut libc::siginfo_t, context: *mut libc::ucontext_t) {
    extern "C" fn start(_: *mut libc::c_void) -> *mut libc::c_void {
        // If the socket cannot be had, a later signal tries again.
        let _ = accept();
        IS_LISTENING.store(false, SeqCst);
        null_mut()
    }
    // SAFETY: the kernel passes the context of this thread.
    if !unsafe { claret_vm::holds_no_c_lock(&mut *context) } || IS_LISTENING.swap(true, SeqCst) {
        return;
    }
    let mut thread = 0;
    // SAFETY: the interrupted code is not within these functions' locks, and `start` takes no argument.
    claret_vm::keeping_errno(|| match unsafe { libc::pthread_create(&mut thread, null(), start, null_mut()) } {
        // SAFETY: the thread has just been made, and nothing joins it.
        0 => _ = unsafe { libc::pthread_detach(thread) },
        _ => IS_LISTENING.store(false, SeqCst),
    });
}

fn accept() -> io::Result<()> {
    for stream in UnixListener::bind_addr(&address(std::process::id())?)?.incoming() {
        let stream = stream?;
        if own_peer(&stream).is_some() {
            let builder = std::thread::Builder::new().name("Claret inspector".into()).stack_size(STACK_SIZE);
            builder.spawn(move || Thread::enter(None, |cx| serve(cx, &stream)))?;
        }
    }
    Ok(())
}

fn serve(cx: &Thread, mut stream: &UnixStream) -> io::Result<()> {
    let mut session = Session::new(*TIERS.get().expect("it is set before the handler"), MAIN_THREAD, None);
    let mut reader = BufReader::new(stream);
    loop {
        let mut line = String::new();
        cx.blocking(|| (&mut reader).take(LONGEST_REQUEST).read_line(&mut line))?;
        let request = serde_json::from_str(&line)?;
        let response = cx.observe_others(|world| session.respond(world, &request));
        cx.blocking(|| stream.write_all(format!("{response}\n").as_bytes()))?;
    }
}
