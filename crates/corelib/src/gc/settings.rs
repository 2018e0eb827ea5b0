//! `GCSettings`, and regions without collections.

use std::sync::atomic::{AtomicI32, Ordering::Relaxed};

use claret_gc::Generation;
use parking_lot::Mutex;

use super::collections;
use crate::prelude::*;

const INTERACTIVE: i32 = 1;
const NO_GC_REGION: i32 = 4;

/// Programs read these two back, but they are hints that the collector has no use for.
static LATENCY_MODE: AtomicI32 = AtomicI32::new(INTERACTIVE);
static COMPACTION_MODE: AtomicI32 = AtomicI32::new(1);

struct Region {
    collections_before: u64,
    was_induced: bool,
}

static REGION: Mutex<Option<Region>> = Mutex::new(None);

fn is_in_region() -> bool {
    REGION.lock().as_ref().is_some_and(|region| region.collections_before == collections())
}

pub fn note_induced_collection() {
    COMPACTION_MODE.store(1, Relaxed);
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
    if size > heap.counters().limit / 2 {
        return 2;
    }
    cx.collect(if forbids_full { Generation::Minor } else { Generation::Major });
    if !heap.postpone_collection(size) {
        return 1;
    }
    *REGION.lock() = Some(Region { collections_before: collections(), was_induced: false });
    0
}

/// Returns an `EndNoGCRegionStatus`.
#[qcall("GCInterface_EndNoGCRegion")]
fn end_region(_: &Thread) -> i32 {
    match REGION.lock().take() {
        Some(region) if region.collections_before == collections() => 0,
        None => 1,
        Some(region) if region.was_induced => 2,
        Some(_) => 3,
    }
}

#[fcall("GCSettings::get_IsServerGC")]
fn is_server(_: &Thread) -> bool {
    false
}

#[fcall("GCSettings::GetGCLatencyMode")]
fn latency_mode(_: &Thread) -> i32 {
    if is_in_region() { NO_GC_REGION } else { LATENCY_MODE.load(Relaxed) }
}

/// Returns whether a region forbids the change.
#[fcall("GCSettings::SetGCLatencyMode")]
fn set_latency_mode(_: &Thread, mode: i32) -> bool {
    let is_forbidden = is_in_region();
    if !is_forbidden {
        LATENCY_MODE.store(mode, Relaxed);
    }
    is_forbidden
}

#[fcall("GCSettings::GetLOHCompactionMode")]
fn compaction_mode(_: &Thread) -> i32 {
    COMPACTION_MODE.load(Relaxed)
}

#[fcall("GCSettings::SetLOHCompactionMode")]
fn set_compaction_mode(_: &Thread, mode: i32) {
    COMPACTION_MODE.store(mode, Relaxed);
}
