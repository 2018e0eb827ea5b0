//! `GCSettings`, the heap's limit, and regions without collections.

use std::sync::atomic::{AtomicI32, Ordering::Relaxed};

use claret_gc::{Latency, Request};
use parking_lot::Mutex;

use super::collections;
use crate::prelude::*;

const BATCH: i32 = 0;
const INTERACTIVE: i32 = 1;
const NO_GC_REGION: i32 = 4;
const NOT_SET: i32 = -1;

const DEFAULT_COMPACTION: i32 = 1;
const COMPACT_ONCE: i32 = 2;

static LATENCY_MODE: AtomicI32 = AtomicI32::new(NOT_SET);

struct Region {
    collections_before: u64,
    was_induced: bool,
    /// The bytes that it may allocate.
    size: usize,
    has_callback: bool,
}

static REGION: Mutex<Option<Region>> = Mutex::new(None);

fn is_in_region() -> bool {
    REGION.lock().as_ref().is_some_and(|region| region.collections_before == collections())
}

pub fn is_concurrent() -> bool {
    runtime().heap.config().latency != Latency::Batch
}

pub fn note_induced_collection() {
    if let Some(region) = &mut *REGION.lock() {
        region.was_induced |= region.collections_before == collections();
    }
}

/// Returns a `StartNoGCRegionStatus`.
#[qcall("GCInterface_StartNoGCRegion")]
fn start_region(cx: &Thread, size: usize, _knows_large: bool, _large: usize, forbids_full: bool) -> i32 {
    let heap = &runtime().heap;
    if is_in_region() {
        return 3;
    }
    cx.collect(if forbids_full { Request::Minor } else { Request::Full });
    if !heap.postpone_collection(size) {
        return 1;
    }
    *REGION.lock() = Some(Region { collections_before: collections(), was_induced: false, size, has_callback: false });
    0
}

/// Returns an `EndNoGCRegionStatus`.
#[qcall("GCInterface_EndNoGCRegion")]
fn end_region(_: &Thread) -> i32 {
    runtime().heap.cancel_alarm();
    match REGION.lock().take() {
        Some(region) if region.collections_before == collections() => 0,
        None => 1,
        Some(region) if region.was_induced => 2,
        Some(_) => 3,
    }
}

/// CoreLib's work item is called back exactly once: to run the program's action, or else, marked as abandoned, to free it.
/// Returns an `EnableNoGCRegionCallbackStatus`.
#[qcall("GCInterface_EnableNoGCRegionCallback")]
fn enable_callback(_: &Thread, item: Ptr<u8>, size: usize) -> i32 {
    #[repr(C)]
    struct WorkItem {
        next: usize,
        callback: extern "C" fn(*mut WorkItem),
        is_scheduled: bool,
        is_abandoned: bool,
    }
    let mut region = REGION.lock();
    let Some(region) = region.as_mut().filter(|region| region.collections_before == collections()) else {
        return 1;
    };
    if region.has_callback {
        return 3;
    }
    if size > region.size {
        return 2;
    }
    let (alarm, item) = (runtime().heap.set_alarm(size), item.address());
    let call_back = move || {
        let (is_abandoned, item) = (alarm.recv().is_err(), item as *mut WorkItem);
        // SAFETY: it is native memory that only the callback frees, and the callback is `UnmanagedCallersOnly`.
        unsafe {
            ((*item).is_scheduled, (*item).is_abandoned) = (true, is_abandoned);
            ((*item).callback)(item);
        }
    };
    region.has_callback = crate::threading::spawn(".NET GC callback", 0, None, |cx| cx.blocking(call_back)).is_ok();
    if region.has_callback { 0 } else { 2 }
}

/// A `GCHeapHardLimitInfo` has bytes and a percentage for the whole heap, then bytes for each of CoreCLR's three heaps,
/// then their percentages. Returns a `RefreshMemoryStatus`.
#[qcall("GCInterface_RefreshMemoryLimit")]
fn refresh_limit(cx: &Thread, info: Ptr<[usize; 8]>) -> i32 {
    const TOO_LOW: i32 = 1;
    const INVALID: i32 = 2;
    let values = info.get().map(|value| (value != usize::MAX).then_some(value));
    let sum = |parts: &[Option<usize>]| parts.iter().copied().flatten().reduce(usize::saturating_add);
    let percent = sum(&values[5..]).or(values[1]);
    if percent.is_some_and(|percent| percent >= 100) {
        return INVALID;
    }
    let share = || percent.map(|percent| claret_sys::limits::physical_memory() * percent / 100);
    let limit = sum(&values[2..5]).or(values[0]).or_else(share).filter(|&limit| limit > 0);
    if cx.blocking(|| runtime().heap.refresh_limit(limit)) { 0 } else { TOO_LOW }
}

#[fcall("GCSettings::get_IsServerGC")]
fn is_server(_: &Thread) -> bool {
    false
}

#[fcall("GCSettings::GetGCLatencyMode")]
fn latency_mode(_: &Thread) -> i32 {
    match LATENCY_MODE.load(Relaxed) {
        _ if is_in_region() => NO_GC_REGION,
        NOT_SET if is_concurrent() => INTERACTIVE,
        NOT_SET => BATCH,
        mode => mode,
    }
}

/// Returns whether a region forbids the change.
#[fcall("GCSettings::SetGCLatencyMode")]
fn set_latency_mode(_: &Thread, mode: i32) -> bool {
    let is_forbidden = is_in_region();
    if !is_forbidden {
        LATENCY_MODE.store(mode, Relaxed);
        runtime().heap.set_latency(match mode {
            _ if mode == BATCH || !is_concurrent() => Latency::Batch,
            INTERACTIVE => Latency::Interactive,
            _ => Latency::Low,
        });
    }
    is_forbidden
}

#[fcall("GCSettings::GetLOHCompactionMode")]
fn compaction_mode(_: &Thread) -> i32 {
    if runtime().heap.compacts_once.load(Relaxed) { COMPACT_ONCE } else { DEFAULT_COMPACTION }
}

#[fcall("GCSettings::SetLOHCompactionMode")]
fn set_compaction_mode(_: &Thread, mode: i32) {
    runtime().heap.compacts_once.store(mode == COMPACT_ONCE, Relaxed);
}
