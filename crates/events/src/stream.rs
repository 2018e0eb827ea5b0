//! Sends a session's events to a socket or a file.

use std::io::{self, Write};
use std::time::Duration;

use crate::nettrace::Writer;
use crate::session::Session;

/// How long an event waits for others to be sent with.
const GATHERING: Duration = Duration::from_millis(50);
const MOST_IN_BLOCK: usize = 512;
/// How often a session that has no events makes sure that it still has a reader.
const CHECK_INTERVAL: Duration = Duration::from_secs(1);

/// Returns once the session has been closed and all of it written, or the reader has gone.
pub fn send(session: &Session, output: impl Write, is_gone: impl Fn() -> bool) -> io::Result<()> {
    let mut writer = Writer::new(output, session)?;
    loop {
        if !session.wait(CHECK_INTERVAL) && is_gone() {
            return Err(io::ErrorKind::BrokenPipe.into());
        }
        session.linger(GATHERING);
        let is_last = session.is_closed();
        loop {
            let events = session.take(MOST_IN_BLOCK);
            writer.write(&events)?;
            if events.len() < MOST_IN_BLOCK {
                break;
            }
        }
        if is_last {
            return writer.finish();
        }
    }
}
