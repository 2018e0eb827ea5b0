//! Saving code while the program runs, so that one which never ends, or is killed, keeps it.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread::{self, Builder};
use std::time::{Duration, Instant};

use claret_cache::Images;
use claret_vm::Thread;

const TICK: Duration = Duration::from_millis(250);
/// New work is handed over once none has been added for this long, as when a server has started,
const QUIET: Duration = Duration::from_millis(750);
/// or once the oldest of it has waited this long.
const LONGEST_WAIT: Duration = Duration::from_secs(4);
/// Each step is followed by a rest, twice as long as the last and at most this, so a long run starts few savers.
const LONGEST_REST: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct Steps {
    pub images: OnceLock<&'static Images>,
    /// A run that has nothing to save does without it.
    thread: OnceLock<Option<thread::Thread>>,
    is_awake: AtomicBool,
}

impl Steps {
    /// There is more to save.
    pub fn wake(&'static self) {
        if !self.is_awake.load(Relaxed) && !self.is_awake.swap(true, Relaxed) {
            // Without the thread, all of it is saved as the run ends.
            let start =
                || Some(Builder::new().name("Claret saver".into()).spawn(|| self.serve()).ok()?.thread().clone());
            if let Some(thread) = self.thread.get_or_init(start) {
                thread.unpark();
            }
        }
    }

    fn serve(&self) -> ! {
        let images = *self.images.wait();
        let (mut rest, mut last_step) = (TICK, Instant::now());
        let (mut seen, mut first_seen, mut last_seen) = (0, Instant::now(), Instant::now());
        loop {
            thread::sleep(TICK);
            self.is_awake.store(false, Relaxed);
            let (unsaved, now) = (images.unsaved(), Instant::now());
            if seen == 0 {
                first_seen = now;
            }
            if unsaved != seen {
                (seen, last_seen) = (unsaved, now);
            }
            let is_due = now - last_seen >= QUIET || now - first_seen >= LONGEST_WAIT;
            if seen > 0 && is_due && now - last_step >= rest {
                // If the thread cannot enter the runtime, the work waits for the next step.
                let _ = Thread::enter_hidden(|_| images.close_journals());
                (seen, last_step, rest) = (0, now, LONGEST_REST.min(2 * rest));
            }
            if !images.send() && seen == 0 && images.unsaved() == 0 {
                thread::park();
            }
        }
    }
}
