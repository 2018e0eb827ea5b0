//! What a run leaves behind, whether it exits or a signal ends it: its code for the next run, and its counters.

use std::path::PathBuf;
use std::sync::{Once, OnceLock, mpsc};
use std::thread::Builder;
use std::time::Duration;

use claret_cache::Images;
use claret_engine::Tiers;
use claret_sys::termination;
use claret_vm::Thread;

/// The longest that a signal is kept waiting.
const PATIENCE: Duration = Duration::from_secs(1);

pub struct Ending {
    tiers: &'static Tiers,
    stats: Option<PathBuf>,
    pub images: OnceLock<&'static Images>,
    watching: Once,
    finished: Once,
}

impl Ending {
    pub fn new(tiers: &'static Tiers, stats: Option<PathBuf>) -> &'static Ending {
        Box::leak(Box::new(Ending {
            tiers,
            stats,
            images: OnceLock::new(),
            watching: Once::new(),
            finished: Once::new(),
        }))
    }

    pub fn finish(&self) {
        self.finished.call_once(|| {
            if let Some(images) = self.images.get() {
                images.finish();
            }
            // Last, so that it counts a refusal to save.
            self.write_stats();
        });
    }

    fn write_stats(&self) {
        let Some(path) = &self.stats else { return };
        let heap = claret_vm::runtime().heap.counters();
        let mut counters = self.tiers.stats().to_json();
        counters["collections"] = (heap.minor_collections + heap.major_collections).into();
        if let Err(error) = std::fs::write(path, format!("{counters}\n")) {
            eprintln!("claret: {}: {error}", path.display());
        }
    }

    /// From now on, an intercepted signal waits for [`Ending::finish`]. That takes a thread, so a run with nothing to
    /// leave does without.
    pub fn watch_signals(&'static self) {
        self.watching.call_once(|| {
            // Without the thread, signals end the process at once.
            let _ = Builder::new().name("Claret signals".into()).spawn(|| self.finish_at_signal());
        });
    }

    /// For a host that calls C's `exit` without shutting the runtime down.
    pub fn watch_exit(&'static self) {
        static WATCHED: OnceLock<&'static Ending> = OnceLock::new();
        extern "C" fn finish_at_exit() {
            let (ending, (done, waiting)) = (*WATCHED.wait(), mpsc::channel());
            // The exiting thread has lost its thread-local values, and may be in the middle of managed code.
            let finish = move || _ = done.send(Thread::enter_hidden(|_| ending.finish()).is_ok());
            if !ending.finished.is_completed() && Builder::new().spawn(finish).is_ok() {
                let _ = waiting.recv_timeout(PATIENCE);
            }
        }
        WATCHED.get_or_init(|| self);
        claret_sys::process::at_exit(finish_at_exit);
    }

    fn finish_at_signal(&self) -> ! {
        let termination = termination::wait();
        let time_limit = Builder::new().spawn(move || {
            std::thread::sleep(PATIENCE);
            termination.die()
        });
        if time_limit.is_ok() {
            // The program is not to go on meanwhile, or afterwards.
            let _ = Thread::enter_hidden(|cx| {
                cx.observe_world(|_| {
                    self.finish();
                    termination.die()
                })
            });
        }
        termination.die()
    }
}
