//! EventPipe, and the socket through which `dotnet-trace` and its kin reach it. See docs/monitoring.md.
//!
//! A *provider* writes events, and a *session* collects those that its filters choose. Until there is a session, the
//! runtime has no observer, and the class library has not made its own event sources.

mod clr;
mod config;
mod control;
mod descriptions;
mod event;
mod heap_dump;
mod ipc;
mod natives;
mod nettrace;
mod observer;
mod payload;
mod ports;
mod providers;
mod sampler;
mod server;
mod session;
mod stream;
mod thread_events;

use claret_corelib::environment::allows_diagnostics;
use claret_vm::Thread;

/// Opens the sockets and the trace that the environment asks for, and waits for any tool that is to see the program
/// start. The class library must have started.
pub fn start(cx: &Thread) {
    control::start_from_environment(cx);
    if allows_diagnostics("IPC") {
        ports::open(cx);
    }
}
