//! Running type initializers once, whatever threads and cycles ask for them (ECMA-335 II.10.5.3.3).

use std::sync::LazyLock;
use std::sync::atomic::Ordering::*;

use claret_abi::Auxiliary;
use claret_types::{Method, Type};
use parking_lot::{Condvar, Mutex};
use rustc_hash::FxHashMap;

use crate::{Fault, Lasting, Thread, Thrown, Throws, TypeHandle, keep_alive};

#[derive(Default)]
struct Initializers {
    /// The thread that runs each.
    running: FxHashMap<Type, u32>,
    /// The type that each thread waits for.
    waiting: FxHashMap<u32, Type>,
    failed: FxHashMap<Type, Lasting>,
}

static INITIALIZERS: LazyLock<Mutex<Initializers>> = LazyLock::new(Mutex::default);
static FINISHED: Condvar = Condvar::new();

enum Turn {
    Run,
    /// It is done, or waiting for it would deadlock.
    Proceed,
    Fail(Lasting),
}

impl Initializers {
    fn would_deadlock(&self, ty: Type, thread: u32) -> bool {
        let next = |owner: &&u32| self.running.get(self.waiting.get(owner)?);
        std::iter::successors(self.running.get(&ty), next).any(|&owner| owner == thread)
    }
}

fn is_marked(handle: TypeHandle) -> bool {
    handle.auxiliary().flags.load(Acquire) & Auxiliary::INITIALIZED != 0
}

/// Whether the initializer of a type that has one has finished.
pub fn is_initialized(ty: Type) -> bool {
    TypeHandle::existing(ty).is_some_and(is_marked)
}

fn await_turn(handle: TypeHandle, thread: u32) -> Turn {
    let ty = handle.ty();
    let mut all = INITIALIZERS.lock();
    loop {
        if let Some(&exception) = all.failed.get(&ty) {
            return Turn::Fail(exception);
        } else if is_marked(handle) || all.would_deadlock(ty, thread) {
            return Turn::Proceed;
        } else if *all.running.entry(ty).or_insert(thread) == thread {
            return Turn::Run;
        }
        all.waiting.insert(thread, ty);
        FINISHED.wait(&mut all);
        all.waiting.remove(&thread);
    }
}

impl Thread {
    pub fn initialize(&self, ty: Type) -> Throws<()> {
        let Some(initializer) = ty.initializer()? else { return Ok(()) };
        let handle = TypeHandle::of(ty)?;
        if is_marked(handle) {
            return Ok(());
        }
        let thread = self.managed_id();
        match self.blocking(|| await_turn(handle, thread)) {
            Turn::Run => {}
            Turn::Proceed => return Ok(()),
            Turn::Fail(exception) => return Err(Thrown(exception.get())),
        }
        let outcome = self.call(initializer, &[]).map_err(|inner| Thrown::from(Fault::TypeInitialization(ty, inner.0)));
        let mut all = INITIALIZERS.lock();
        all.running.remove(&ty);
        match outcome {
            Ok(_) => _ = handle.auxiliary().flags.fetch_or(Auxiliary::INITIALIZED, Release),
            Err(thrown) => {
                all.failed.insert(ty, keep_alive(ty.lifetime(), thrown.0));
                ty.lifetime().at_end(move || _ = INITIALIZERS.lock().failed.remove(&ty));
            }
        }
        FINISHED.notify_all();
        outcome.map(drop)
    }

    /// Runs the initializers that a call of the method triggers.
    pub(crate) fn initialize_for_call(&self, method: Method) -> Throws<()> {
        method.initialized_by_call()?.into_iter().flatten().try_for_each(|ty| self.initialize(ty))
    }
}
