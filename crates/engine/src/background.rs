//! The threads that compile hot methods while those go on being interpreted. They can never load an assembly.
//!
//! Optimizing a method is free on a core that would be idle. But while the program keeps every core busy, or many
//! methods are waiting, a method first gets [quick code](crate::quick), which most never outgrow.

use std::cell::Cell;
use std::time::{Duration, Instant};

use claret_sys::thread::Clock;
use claret_types::{Lifetime, NoLoading};
use claret_vm::{Hold, Thread};
use parking_lot::{Condvar, Mutex, MutexGuard};

use crate::baseline::Baseline;
use crate::options::Options;

const STACK_SIZE: usize = 8 << 20;
const IDLE: Duration = Duration::from_millis(30);
/// Each takes some megabytes while it works.
const MOST_THREADS: usize = 4;
/// Another thread is started for this many methods that wait.
const BACKLOG: usize = 16;
/// While no core is spare, a method that has general code is optimized only at this many times the heat that queued it.
const URGENT: u32 = 100;
/// With more methods than this waiting, they get quick code although a core is spare.
const BEHIND: usize = 32;
/// How much more it gains to get a method out of the interpreter than out of general code, for the time that it takes.
/// It is more than [`URGENT`], so that a method which is still interpreted never waits for a spare core.
const WORTH_OF_FIRST_CODE: u32 = 128;
/// How often the queue is then looked at.
const PAUSE: Duration = Duration::from_millis(2);
/// The kernel's account of other threads' time is only as fine as its tick.
const SAMPLE: Duration = Duration::from_millis(12);
/// The part of a core that counts as a spare one.
const SPARE: f32 = 0.8;

thread_local!(static IS_COMPILER: Cell<bool> = const { Cell::new(false) });

/// Lets a collection go ahead, if this is one of these threads. The importer is where they spend long in the VM.
pub fn poll() {
    if IS_COMPILER.get() {
        Thread::with_current(Thread::poll);
    }
}

pub trait Compiler: Sync {
    fn compile_in_background(
        &'static self,
        cx: &Thread,
        proof: &NoLoading,
        baseline: &'static Baseline,
        is_quick: bool,
    );

    /// There has been nothing to compile for a while.
    fn forget_caches(&self);
}

/// How much of the machine the rest of the process leaves to these threads.
struct Load {
    processors: usize,
    threads: Vec<Clock>,
    /// When it was last measured, and the time that the others had used by then.
    sample: (Instant, Duration),
    spare_cores: usize,
}

impl Load {
    fn new() -> Load {
        let processors = claret_sys::limits::processors();
        let mut load = Load {
            processors,
            threads: Vec::new(),
            sample: (Instant::now(), Duration::ZERO),
            spare_cores: processors - 1,
        };
        load.sample.1 = load.used_by_others();
        load
    }

    fn used_by_others(&self) -> Duration {
        Clock::PROCESS.read().saturating_sub(self.threads.iter().map(|clock| clock.read()).sum())
    }

    fn spare_cores(&mut self) -> usize {
        let elapsed = self.sample.0.elapsed();
        if elapsed >= SAMPLE {
            let used = self.used_by_others();
            let busy = used.saturating_sub(self.sample.1).div_duration_f32(elapsed);
            self.spare_cores = (self.processors as f32 - busy + 1.0 - SPARE) as usize;
            self.sample = (Instant::now(), used);
        }
        self.spare_cores
    }
}

fn worth(method: &Baseline) -> u32 {
    method.heat().saturating_mul(if method.general_code().is_some() { 1 } else { WORTH_OF_FIRST_CODE })
}

#[derive(Default)]
struct Waiting {
    /// Waiting here does not keep a method loaded, or a backlog would hold on to everything that was unloaded.
    methods: Vec<&'static Baseline>,
    /// How many of the last ones are to be taken before the list is put in order again.
    chosen: usize,
    threads: usize,
}

pub struct Queue {
    waiting: Mutex<Waiting>,
    filled: Condvar,
    load: Mutex<Option<Load>>,
    options: &'static Options,
}

impl Queue {
    pub fn new(options: &'static Options) -> Queue {
        Queue { waiting: Mutex::default(), filled: Condvar::new(), load: Mutex::default(), options }
    }

    /// The first call starts a thread.
    pub fn push(&'static self, method: &'static Baseline, compiler: &'static dyn Compiler) {
        let mut waiting = self.waiting.lock();
        let place = waiting.methods.len() - waiting.chosen;
        waiting.methods.insert(place, method);
        if waiting.threads == 0 {
            self.start_thread(&mut waiting, compiler);
        }
        self.filled.notify_one();
    }

    fn start_thread(&'static self, waiting: &mut Waiting, compiler: &'static dyn Compiler) {
        let rank = waiting.threads;
        waiting.threads += 1;
        let serve = move |cx: &Thread| NoLoading::scope(|proof| self.serve(cx, proof, rank, compiler));
        let builder = std::thread::Builder::new().name("Claret compiler".into()).stack_size(STACK_SIZE);
        // Without the thread, hot loops and deep recursions are still compiled by their own threads.
        let _ = builder.spawn(move || Thread::enter_hidden(serve));
    }

    pub fn forget(&self, has_ended: &dyn Fn(Lifetime) -> bool) {
        let mut waiting = self.waiting.lock();
        waiting.methods.retain(|method| !has_ended(method.method().lifetime()));
        waiting.chosen = 0;
    }

    fn wait(&self, compiler: &dyn Compiler) {
        let mut waiting = self.waiting.lock();
        if self.filled.wait_while_for(&mut waiting, |waiting| waiting.methods.is_empty(), IDLE).timed_out() {
            MutexGuard::unlocked(&mut waiting, || self.return_memory(compiler));
            self.filled.wait_while(&mut waiting, |waiting| waiting.methods.is_empty());
        }
    }

    /// Compiling one large method takes megabytes, which the allocator keeps for as long as this thread sleeps.
    fn return_memory(&self, compiler: &dyn Compiler) {
        compiler.forget_caches();
        if let Some(trim) = self.options.trim_allocator {
            trim();
        }
    }

    /// The method that is worth most, if it is worth so much. Finding it takes a look at each, so several are chosen at
    /// once.
    fn pop(&self, least_worth: u32) -> Option<&'static Baseline> {
        let waiting = &mut *self.waiting.lock();
        if waiting.chosen == 0 {
            let most = 1 + waiting.methods.len() / 64;
            waiting.methods.sort_by_cached_key(|method| worth(method));
            waiting.chosen = waiting.methods.iter().rev().take(most).take_while(|it| worth(it) >= least_worth).count();
        }
        waiting.chosen = waiting.chosen.checked_sub(1)?;
        waiting.methods.pop()
    }

    /// The thread of rank 0 is the only one that works while it has no core to itself.
    fn serve(&'static self, cx: &Thread, proof: &NoLoading, rank: usize, compiler: &'static dyn Compiler) -> ! {
        IS_COMPILER.set(true);
        let urgent = self.options.policy.promotion_heat().saturating_mul(URGENT);
        cx.blocking(|| self.load.lock().get_or_insert_with(Load::new).threads.push(Clock::of_this_thread()));
        loop {
            let spare_cores = cx.blocking(|| {
                self.wait(compiler);
                self.load.lock().as_mut().map_or(0, Load::spare_cores)
            });
            let least_worth = match rank {
                _ if rank < spare_cores => 0,
                0 => urgent,
                _ => u32::MAX,
            };
            // No collection can come between this and the hold.
            let Some(baseline) = self.pop(least_worth) else {
                cx.blocking(|| std::thread::sleep(if rank == 0 { PAUSE } else { SAMPLE }));
                continue;
            };
            let _hold = Hold::new(baseline.method().lifetime());
            let mut waiting = self.waiting.lock();
            if waiting.threads < spare_cores.min(MOST_THREADS) && waiting.methods.len() >= BACKLOG * waiting.threads {
                self.start_thread(&mut waiting, compiler);
            }
            let is_behind = spare_cores == 0 || waiting.methods.len() > BEHIND;
            drop(waiting);
            let is_quick = is_behind && baseline.general_code().is_none() && baseline.heat() < urgent;
            compiler.compile_in_background(cx, proof, baseline, is_quick);
        }
    }
}
