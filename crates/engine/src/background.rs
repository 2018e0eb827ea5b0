//! The thread that compiles hot methods while they go on being interpreted. It can never load an assembly.

use std::sync::Once;
use std::time::Duration;

use claret_types::{Lifetime, NoLoading};
use claret_vm::{Hold, Thread};
use parking_lot::{Condvar, Mutex, MutexGuard};

use crate::baseline::Baseline;

const STACK_SIZE: usize = 8 << 20;
const IDLE: Duration = Duration::from_millis(30);

pub struct Queue {
    /// Waiting here does not keep a method loaded, or a backlog would hold on to everything that was unloaded.
    methods: Mutex<Vec<&'static Baseline>>,
    filled: Condvar,
    started: Once,
    trim_allocator: Option<fn()>,
}

impl Queue {
    pub fn new(trim_allocator: Option<fn()>) -> Queue {
        Queue { methods: Mutex::default(), filled: Condvar::new(), started: Once::new(), trim_allocator }
    }

    /// The first call starts the thread, which gives each method to that call's `compile`.
    pub fn push(
        &'static self,
        method: &'static Baseline,
        compile: impl Fn(&Thread, &NoLoading, &'static Baseline) + Send + 'static,
    ) {
        self.methods.lock().push(method);
        self.filled.notify_one();
        self.started.call_once(|| {
            let builder = std::thread::Builder::new().name("Claret compiler".into()).stack_size(STACK_SIZE);
            // Without the thread, hot loops and deep recursions are still compiled by their own threads.
            let _ = builder
                .spawn(move || Thread::enter(None, |cx| NoLoading::scope(|proof| self.serve(cx, proof, compile))));
        });
    }

    pub fn forget(&self, has_ended: &dyn Fn(Lifetime) -> bool) {
        self.methods.lock().retain(|method| !has_ended(method.method().lifetime()));
    }

    fn wait(&self) {
        let mut methods = self.methods.lock();
        if self.filled.wait_while_for(&mut methods, |methods| methods.is_empty(), IDLE).timed_out() {
            MutexGuard::unlocked(&mut methods, || self.return_memory());
            self.filled.wait_while(&mut methods, |methods| methods.is_empty());
        }
    }

    /// Compiling one large method takes megabytes, which the allocator keeps for as long as this thread sleeps.
    fn return_memory(&self) {
        if let Some(trim) = self.trim_allocator {
            trim();
        }
    }

    fn pop(&self) -> Option<&'static Baseline> {
        let mut methods = self.methods.lock();
        let hottest = (0..methods.len()).max_by_key(|&index| methods[index].heat())?;
        Some(methods.swap_remove(hottest))
    }

    fn serve(&self, cx: &Thread, proof: &NoLoading, compile: impl Fn(&Thread, &NoLoading, &'static Baseline)) -> ! {
        loop {
            cx.blocking(|| self.wait());
            // No collection can come between these two.
            let Some(baseline) = self.pop() else { continue };
            let _hold = Hold::new(baseline.method().lifetime());
            compile(cx, proof, baseline);
        }
    }
}
