//! The thread that compiles hot methods while they go on being interpreted.
//!
//! It loads no assembly and runs no managed code: a method that needs either is left to its next caller.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Once, OnceLock};
use std::time::Duration;

use claret_import::Imported;
use claret_types::{Lifetime, without_loading};
use claret_vm::{Hold, Thread};
use parking_lot::{Condvar, Mutex, MutexGuard};

use crate::baseline::Baseline;
use crate::link;

const STACK_SIZE: usize = 8 << 20;
const IDLE: Duration = Duration::from_millis(30);

/// Makes the global allocator return free memory to the system. A host has an allocator of its own, and no such function.
pub static TRIM: OnceLock<fn()> = OnceLock::new();

pub struct Queue {
    /// Waiting here does not keep a method loaded, or a backlog would hold on to everything that was unloaded.
    methods: Mutex<Vec<&'static Baseline>>,
    filled: Condvar,
    started: Once,
}

impl Default for Queue {
    fn default() -> Queue {
        Queue { methods: Mutex::default(), filled: Condvar::new(), started: Once::new() }
    }
}

impl Queue {
    pub fn push(&'static self, method: &'static Baseline) {
        self.methods.lock().push(method);
        self.filled.notify_one();
        self.started.call_once(|| {
            let builder = std::thread::Builder::new().name("Claret compiler".into()).stack_size(STACK_SIZE);
            // Without the thread, hot loops and deep recursions are still compiled by their own threads.
            let _ = builder.spawn(move || Thread::enter(None, |cx| self.serve(cx)));
        });
    }

    pub fn forget(&self, has_ended: &dyn Fn(Lifetime) -> bool) {
        self.methods.lock().retain(|method| !has_ended(method.method().lifetime()));
    }

    fn wait(&self) {
        let mut methods = self.methods.lock();
        if self.filled.wait_while_for(&mut methods, |methods| methods.is_empty(), IDLE).timed_out() {
            MutexGuard::unlocked(&mut methods, return_memory);
            self.filled.wait_while(&mut methods, |methods| methods.is_empty());
        }
    }

    fn pop(&self) -> Option<&'static Baseline> {
        let mut methods = self.methods.lock();
        let hottest = (0..methods.len()).max_by_key(|&index| methods[index].heat())?;
        Some(methods.swap_remove(hottest))
    }

    fn serve(&self, cx: &Thread) -> ! {
        loop {
            cx.blocking(|| self.wait());
            // No collection can come between these two.
            let Some(baseline) = self.pop() else { continue };
            let _hold = Hold::new(baseline.method().lifetime());
            let imported = without_loading(|| import(baseline));
            if imported.and_then(|imported| baseline.install(cx, imported, baseline.heat())).is_none() {
                baseline.needs_caller.store(true, Relaxed);
            }
        }
    }
}

/// Compiling one large method takes megabytes, which the allocator keeps for as long as this thread sleeps.
fn return_memory() {
    claret_codegen::release_buffers();
    TRIM.get().inspect(|trim| trim());
}

fn import(baseline: &Baseline) -> Option<Imported> {
    let imported = baseline.import(None, baseline.tier())?;
    (imported.failures.is_empty() && link::load_types(imported.names.iter()).is_ok()).then_some(imported)
}
