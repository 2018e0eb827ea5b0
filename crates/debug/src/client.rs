//! Sending to the adapter, a line of JSON for each message.

use std::io::Write;
use std::os::unix::net::UnixStream;

use claret_vm::Thread;
use emmy_dap_types::events::Event;
use emmy_dap_types::types::OutputEventCategory;
use parking_lot::Mutex;
use serde_json::Value;

use crate::messages;

/// It is locked only by threads that are holding no collection up.
pub static CONNECTION: Mutex<Option<UnixStream>> = Mutex::new(None);

/// If the adapter has gone, the end of its requests will say so.
pub fn send(cx: &Thread, message: &Value) {
    let line = format!("{message}\n");
    cx.blocking(|| _ = CONNECTION.lock().as_mut().map(|stream| stream.write_all(line.as_bytes())));
}

pub fn tell(cx: &Thread, event: Event) {
    send(cx, &messages::event(event));
}

pub fn print(cx: &Thread, output: String) {
    tell(cx, messages::output(OutputEventCategory::Console, output));
}
