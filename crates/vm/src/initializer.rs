//! Running type initializers once, whatever threads and cycles ask for them (ECMA-335 II.10.5.3.3).

use std::sync::LazyLock;
use std::sync::atomic::Ordering::*;

use claret_abi::Auxiliary;
use claret_types::{Method, Type};
use parking_lot::{Condvar, Mutex};
use rustc_hash::FxHashMap;

use crate::{Domain, Fault, Lasting, Obj, Root, Thread, Thrown, Throws, TypeHandle, keep_alive, sharing};

/// A type, and the number of the child domain that initializes it for itself, or 0.
type Key = (Type, u32);

#[derive(Default)]
struct Initializers {
    /// The thread that runs each.
    running: FxHashMap<Key, u32>,
    /// What each thread waits for.
    waiting: FxHashMap<u32, Key>,
    /// A child domain keeps its own failures.
    failed: FxHashMap<Type, Lasting>,
}

static INITIALIZERS: LazyLock<Mutex<Initializers>> = LazyLock::new(Mutex::default);
static FINISHED: Condvar = Condvar::new();

enum Turn {
    Run,
    /// It is done, or waiting for it would deadlock.
    Proceed,
    Wait,
    Fail(Obj),
}

fn is_marked(handle: TypeHandle) -> bool {
    handle.auxiliary().flags.load(Acquire) & Auxiliary::INITIALIZED != 0
}

/// Whether the initializer of a type that has one has finished; in the default domain, if each runs it.
pub fn is_initialized(ty: Type) -> bool {
    TypeHandle::existing(ty).is_some_and(is_marked)
}

impl Initializers {
    fn would_deadlock(&self, key: Key, thread: u32) -> bool {
        let next = |owner: &&u32| self.running.get(self.waiting.get(owner)?);
        std::iter::successors(self.running.get(&key), next).any(|&owner| owner == thread)
    }

    fn outcome(&self, handle: TypeHandle, child: Option<&Domain>) -> Option<Result<(), Obj>> {
        match child {
            Some(child) => {
                child.with_type(handle, |state| Some(state.outcome.as_ref()?.as_ref().copied().map_err(Root::get)))
            }
            None if is_marked(handle) => Some(Ok(())),
            None => self.failed.get(&handle.ty()).map(|exception| Err(exception.get())),
        }
    }

    fn turn(&mut self, handle: TypeHandle, child: Option<&Domain>, key: Key, thread: u32) -> Turn {
        self.waiting.remove(&thread);
        match self.outcome(handle, child) {
            Some(Ok(())) => Turn::Proceed,
            Some(Err(exception)) => Turn::Fail(exception),
            None if self.would_deadlock(key, thread) => Turn::Proceed,
            None if *self.running.entry(key).or_insert(thread) == thread => Turn::Run,
            None => {
                self.waiting.insert(thread, key);
                Turn::Wait
            }
        }
    }

    fn finish(&mut self, handle: TypeHandle, child: Option<&Domain>, outcome: Throws<()>) {
        let ty = handle.ty();
        match (child, outcome) {
            (Some(child), _) => {
                child.with_type(handle, |state| state.outcome = Some(outcome.map_err(|it| Root::new(it.0))))
            }
            (None, Ok(())) => _ = handle.auxiliary().flags.fetch_or(Auxiliary::INITIALIZED, Release),
            (None, Err(thrown)) => {
                self.failed.insert(ty, keep_alive(ty.lifetime(), thrown.0));
                ty.lifetime().at_end(move || _ = INITIALIZERS.lock().failed.remove(&ty));
            }
        }
    }
}

impl Thread {
    /// Whether the type has no initializer, or that has finished for this thread's domain.
    pub fn has_initialized(&self, handle: TypeHandle) -> bool {
        match self.child_with_own(handle.ty()) {
            Some(_) if matches!(handle.ty().initializer(), Ok(None)) => true,
            Some(child) => child.with_type(handle, |state| matches!(state.outcome, Some(Ok(())))),
            None => is_marked(handle),
        }
    }

    pub fn initialize(&self, ty: Type) -> Throws<()> {
        let Some(initializer) = ty.initializer()? else { return Ok(()) };
        let handle = TypeHandle::of(ty)?;
        if self.has_initialized(handle) {
            return Ok(());
        }
        let (child, thread) = (self.child_with_own(ty), self.managed_id());
        let key = (ty, child.map_or(0, |child| child.id));
        loop {
            let turn = INITIALIZERS.lock().turn(handle, child, key, thread);
            match turn {
                Turn::Run => break,
                Turn::Proceed => return Ok(()),
                Turn::Fail(exception) => {
                    // It starts a new stack trace, as a `throw` does.
                    crate::runtime().library.throwing(self, exception, crate::Origin::Throw, &[]);
                    return Err(Thrown(exception));
                }
                Turn::Wait => self
                    .blocking(|| FINISHED.wait_while(&mut INITIALIZERS.lock(), |all| all.running.contains_key(&key))),
            }
        }
        let wrap =
            |inner: Thrown| if self.is_leaving() { inner } else { Fault::TypeInitialization(ty, inner.0).into() };
        let run = || self.call(initializer, &[]).map(drop).map_err(wrap);
        // What the process has once must not belong to a domain that can go.
        let is_shared = !sharing().has_domain_statics(ty) && !ty.lifetime().is_collectible();
        let outcome = if is_shared { self.in_default_domain(run) } else { run() };
        let mut all = INITIALIZERS.lock();
        all.running.remove(&key);
        all.finish(handle, child, outcome);
        FINISHED.notify_all();
        outcome
    }

    /// Runs the initializers that a call of the method triggers.
    pub(crate) fn initialize_for_call(&self, method: Method) -> Throws<()> {
        method.initialized_by_call()?.into_iter().flatten().try_for_each(|ty| self.initialize(ty))
    }
}
