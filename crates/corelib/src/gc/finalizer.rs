//! The finalizer thread, which starts when the first finalizer is due.

use std::cell::Cell;
use std::time::Duration;

use claret_vm::Stage;
use parking_lot::{Condvar, Mutex};

use crate::prelude::*;
use crate::threading;

/// Each pass of the thread empties the queue.
struct Passes {
    requested: u64,
    /// The last request that a finished pass began after.
    served: u64,
    is_started: bool,
}

static PASSES: Mutex<Passes> = Mutex::new(Passes { requested: 0, served: 0, is_started: false });
static CHANGED: Condvar = Condvar::new();

thread_local!(static IS_FINALIZER_THREAD: Cell<bool> = const { Cell::new(false) });

/// Wakes the finalizer thread. No managed code may run here.
pub fn finalizers_pending() {
    let mut passes = PASSES.lock();
    passes.requested += 1;
    // If the system has no thread to give, the next collection asks again.
    passes.is_started = passes.is_started || threading::spawn(".NET Finalizer", 0, None, run).is_ok();
    CHANGED.notify_all();
}

fn run(cx: &Thread) {
    IS_FINALIZER_THREAD.set(true);
    loop {
        let request = cx.blocking(|| {
            let mut passes = PASSES.lock();
            CHANGED.wait_while(&mut passes, |passes| passes.served == passes.requested);
            passes.requested
        });
        cx.call_root(known::GC::RunFinalizers.get(), &[]);
        PASSES.lock().served = request;
        CHANGED.notify_all();
    }
}

#[qcall("GCInterface_WaitForPendingFinalizers")]
fn wait_for_pending(cx: &Thread) {
    await_finalizers(cx, None);
}

pub fn await_finalizers(cx: &Thread, limit: Option<Duration>) {
    if IS_FINALIZER_THREAD.get() {
        return;
    }
    // Another thread may have collected and not yet made its request.
    if runtime().heap.counters().finalizers_pending != 0 {
        finalizers_pending();
    }
    cx.blocking(|| {
        let mut passes = PASSES.lock();
        let request = passes.requested;
        let is_busy = |passes: &mut Passes| passes.is_started && passes.served < request;
        CHANGED.wait_while_for(&mut passes, is_busy, limit.unwrap_or(Duration::MAX));
    });
}

/// Whether a class's finalizer needs its domain, and so runs before that goes, even if the object is reachable.
/// CoreLib's objects may be serving the whole process.
pub fn is_finalized_in_domain(class: Type) -> bool {
    !class.assembly().is_corelib() || !class.is_process_wide()
}

/// Returns the address of the object's finalizer, or 0 when the queue is empty. Those of child domains run here.
#[qcall("GCInterface_GetNextFinalizableObject")]
fn next(cx: &Thread, result: ObjectOnStack) -> Throws<usize> {
    loop {
        // SAFETY: the queue kept the object alive, and from here on the caller's stack does.
        let object = runtime().heap.next_finalizable().and_then(|address| unsafe { Obj::from_address(address) });
        result.set(object);
        let Some(object) = object else { return Ok(0) };
        let finalize = known::Object::Finalize.get();
        if object.owner() == 0 || !is_finalized_in_domain(object.ty()) {
            return Ok(object.override_entry(finalize)?.address());
        }
        let run = || cx.call_virtual_root(finalize, object);
        runtime().domains.of(object).map(|domain| cx.visit(&domain, |stage| stage <= Stage::Finalizing, run));
    }
}

#[leaf("GC::SuppressFinalizeInternal")]
extern "C" fn suppress(object: Obj) {
    runtime().heap.suppress_finalize(object.address());
}

#[qcall("GCInterface_ReRegisterForFinalize")]
fn register_again(_: &Thread, object: ObjectOnStack) {
    runtime().heap.reregister_for_finalize(object.get().map_or(0, Obj::address));
}
