//! Runs the runtime's own lock-free protocols through every order that the memory model allows, on the model checker's atomics.
//! An emulator on x86-64 shows none of those orders.

use std::sync::Arc;

use loom::cell::UnsafeCell;
use loom::sync::Mutex;
use loom::sync::atomic::Ordering::{Acquire, Release, SeqCst};
use loom::sync::atomic::{AtomicU32, AtomicUsize};
use loom::thread;

#[path = "../src/world/handshake.rs"]
mod handshake;
#[path = "../src/cast/table.rs"]
mod table;

use claret_abi::ThreadContext;
use handshake::Handshake;
use table::Table;

thread_local! {
    /// A model runs on one thread of the system.
    static HAS_FENCES: std::cell::Cell<bool> = const { std::cell::Cell::new(true) };
}

/// `membarrier` makes a full fence of it.
fn light_fence() {
    if HAS_FENCES.get() {
        heavy_fence();
    }
}

fn heavy_fence() {
    loom::sync::atomic::fence(SeqCst);
}

struct World {
    state: AtomicU32,
    limit: AtomicUsize,
    lock: Mutex<()>,
    /// The checker fails if two accesses to it are not ordered.
    heap: UnsafeCell<()>,
}

impl World {
    fn handshake(&self) -> Handshake<'_> {
        Handshake { state: &self.state, limit: &self.limit }
    }

    fn run_twice(&self) {
        for _ in 0..2 {
            self.handshake().start();
            while self.handshake().is_asked() {
                self.handshake().stop();
                drop(self.lock.lock());
                thread::yield_now();
                self.handshake().start();
            }
            self.heap.with_mut(|_| ());
            self.handshake().stop();
        }
    }

    fn collect(&self) {
        let _held = self.lock.lock();
        handshake::ask_to_stop([self.handshake()].into_iter());
        while !self.handshake().has_stopped() {
            thread::yield_now();
        }
        self.heap.with_mut(|_| ());
        self.handshake().let_go(0);
    }
}

#[test]
fn a_thread_and_a_collection_never_share_the_heap() {
    loom::model(|| {
        let (state, limit) = (AtomicU32::new(ThreadContext::STOPPED), AtomicUsize::new(0));
        let world = &*Box::leak(Box::new(World { state, limit, lock: Mutex::new(()), heap: UnsafeCell::new(()) }));
        let mutator = thread::spawn(|| world.run_twice());
        world.collect();
        mutator.join().unwrap();
    });
}

#[test]
#[should_panic = "Causality violation"]
fn without_the_fence_they_would() {
    HAS_FENCES.set(false);
    a_thread_and_a_collection_never_share_the_heap();
}

#[test]
fn a_search_finds_a_key_with_its_value_or_not_at_all_while_the_table_fills_and_grows() {
    // These want the same pair.
    const KEYS: [usize; 2] = [1 << 10, 2 << 10];
    loom::model(|| {
        let tables = [2, 4].map(|capacity| Table(Vec::from_iter((0..=capacity).map(|_| Default::default())).leak()));
        let current = Arc::new(AtomicUsize::new(0));
        let shared = current.clone();
        let reader = thread::spawn(move || {
            for key in KEYS {
                let found = tables[shared.load(Acquire)].get(key);
                assert!(found.is_none_or(|value| value == key + 1));
            }
        });
        tables[0].insert(KEYS[0], KEYS[0] + 1);
        tables[0].entries().for_each(|(key, value)| tables[1].insert(key, value));
        current.store(1, Release);
        tables[1].insert(KEYS[1], KEYS[1] + 1);
        reader.join().unwrap();
        assert_eq!(KEYS.map(|key| tables[1].get(key)), KEYS.map(|key| Some(key + 1)));
    });
}
