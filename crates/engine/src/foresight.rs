//! Making bytecode on an idle core, for the methods that a program is about to call for the first time.
//!
//! Importing a method shows its callees. While the program is in the first, a thread prepares those of the others that are
//! likely to be called, and then theirs. The program cannot tell: the thread loads no assembly and runs no initializer, and
//! its bytecode waits in a store until a first call asks for it. It is no thread of the VM's, so no collection waits for it.

use std::collections::VecDeque;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::time::{Duration, Instant};

use claret_types::{Method, NoLoading};
use parking_lot::{Condvar, Mutex};

const STACK_SIZE: usize = 8 << 20;
/// A program that imports fewer methods is over before a thread would pay.
const WORTH_A_THREAD: u32 = 100;
/// The chance of being called that makes a method worth preparing. About half of those that have it are.
const LEAST_CHANCE: f32 = 0.2;
/// Older guesses are forgotten, since the program has most likely passed them by.
const MOST_WAITING: usize = 256;
/// Waking a thread takes longer than importing a method, so it looks for more work for this long before it sleeps.
const SPIN: Duration = Duration::from_micros(300);
/// After this long without work, the program has started up, and what it has not called is freed.
const IDLE: Duration = Duration::from_millis(200);

/// What the thread does.
pub trait Preparer: Sync {
    /// Returns the method's own likely callees, if it has prepared it.
    fn foresee(&'static self, proof: &NoLoading, method: Method) -> Vec<(Method, f32)>;

    fn drop_foreseen(&self);
}

#[derive(Default)]
struct Waiting {
    /// With the chance of each. The next is last.
    methods: VecDeque<(Method, f32)>,
    is_sleeping: bool,
}

#[derive(Default)]
pub struct Foresight {
    waiting: Mutex<Waiting>,
    filled: Condvar,
    has_work: AtomicBool,
    imports: AtomicU32,
    started: OnceLock<()>,
}

impl Foresight {
    /// A thread of the program has imported a method that has these callees, and is about to run it.
    pub fn expect(&'static self, preparer: &'static dyn Preparer, callees: &[(Method, f32)]) {
        if self.started.get().is_none() {
            if self.imports.fetch_add(1, Relaxed) >= WORTH_A_THREAD {
                self.started.get_or_init(|| self.start(preparer));
            }
            return;
        }
        // The first is needed sooner than the thread could have it ready.
        self.add(callees.get(1..).unwrap_or_default(), 1.0);
    }

    fn start(&'static self, preparer: &'static dyn Preparer) {
        let serve = move || {
            // Under a quota of one processor, its time would be taken from the program.
            if claret_sys::limits::processors() > 1 {
                claret_sys::thread::lower_priority();
                NoLoading::scope(|proof| self.serve(proof, preparer));
            }
        };
        let builder = std::thread::Builder::new().name("Claret foresight".into()).stack_size(STACK_SIZE);
        // Without it, each method is imported by its first caller.
        let _ = claret_sys::thread::spawn_beside(builder, serve);
    }

    /// `chance` is their caller's.
    fn add(&self, callees: &[(Method, f32)], chance: f32) {
        // Nothing keeps a method loaded while it waits here.
        let is_worthwhile =
            |&(method, chance): &(Method, f32)| chance >= LEAST_CHANCE && !method.lifetime().is_collectible();
        let mut worthwhile =
            callees.iter().rev().map(|&(method, own)| (method, own * chance)).filter(is_worthwhile).peekable();
        if worthwhile.peek().is_none() {
            return;
        }
        // A thread of low priority may be holding the lock while it has no core.
        let Some(mut waiting) = self.waiting.try_lock() else { return };
        waiting.methods.extend(worthwhile);
        let excess = waiting.methods.len().saturating_sub(MOST_WAITING);
        waiting.methods.drain(..excess);
        self.has_work.store(true, Relaxed);
        if std::mem::take(&mut waiting.is_sleeping) {
            self.filled.notify_one();
        }
    }

    fn serve(&self, proof: &NoLoading, preparer: &'static dyn Preparer) -> ! {
        loop {
            let next = self.waiting.lock().methods.pop_back();
            let Some((method, chance)) = next else {
                self.wait(preparer);
                continue;
            };
            self.add(&preparer.foresee(proof, method), chance);
        }
    }

    fn wait(&self, preparer: &dyn Preparer) {
        let began = Instant::now();
        while began.elapsed() < SPIN {
            if self.has_work.load(Relaxed) && self.has_work.swap(false, Relaxed) {
                return;
            }
            std::hint::spin_loop();
        }
        let mut waiting = self.waiting.lock();
        waiting.is_sleeping = waiting.methods.is_empty();
        if self.filled.wait_while_for(&mut waiting, |waiting| waiting.is_sleeping, IDLE).timed_out() {
            parking_lot::MutexGuard::unlocked(&mut waiting, || preparer.drop_foreseen());
            self.filled.wait_while(&mut waiting, |waiting| waiting.is_sleeping);
        }
    }
}
