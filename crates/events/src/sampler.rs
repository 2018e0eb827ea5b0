//! Samples every thread's stack for a session.

use std::sync::Arc;
use std::time::{Duration, Instant};

use claret_vm::{Stopped, Thread};

use crate::clr;
use crate::event::Event;
use crate::payload::payload;
use crate::session::{MOST_FRAMES, Session};

pub const INTERVAL: Duration = Duration::from_millis(1);

pub fn start(session: Arc<Session>) {
    let serve = move |cx: &Thread| {
        let mut pause = Duration::ZERO;
        while !session.is_closed() {
            // The program gets most of the time, however many threads it has.
            cx.blocking(|| std::thread::sleep(INTERVAL.max(4 * pause)));
            pause = cx.observe_world(|world| {
                let began = Instant::now();
                sample(&session, world);
                began.elapsed()
            });
        }
    };
    // Without the thread, the trace has no samples.
    let _ = std::thread::Builder::new().name("Claret sampler".into()).spawn(|| Thread::enter_hidden(serve));
}

fn sample(session: &Arc<Session>, world: &Stopped) {
    const EXTERNAL: u32 = 1;
    const MANAGED: u32 = 2;
    for thread in world.threads() {
        let methods = Vec::from_iter(thread.frames(MOST_FRAMES).iter().map(|each| each.frame.method));
        if !methods.is_empty() {
            let event = Event::of(&clr::SAMPLE, payload![if thread.was_running() { MANAGED } else { EXTERNAL }]);
            session.push(Event { thread: thread.os_id(), stack: session.addresses(&methods), ..event }, false);
        }
    }
}
