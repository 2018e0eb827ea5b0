//! What the collector reports about memory.

use std::time::Duration;

use claret_gc::Generation;
use claret_vm::Storable;

use super::MAX_GENERATION;
use crate::prelude::*;

/// A `GCGenerationInfo`.
#[derive(Clone, Copy)]
#[repr(C)]
struct GenerationInfo {
    size_before: usize,
    fragmentation_before: usize,
    size_after: usize,
    fragmentation_after: usize,
}

// SAFETY: it is four integers.
unsafe impl Storable for GenerationInfo {}

fn ticks(duration: Duration) -> i64 {
    (duration.as_nanos() / 100) as i64
}

/// Describes the last collection of a `GCKind`. The memory load is the present one.
#[fcall("GC::GetMemoryInfo")]
fn memory_info(cx: &Thread, data: Obj, kind: i32) {
    const ANY: i32 = 0;
    const EPHEMERAL: i32 = 1;
    const FULL_BLOCKING: i32 = 2;
    macro_rules! set {
        ($($name:literal: $ty:ty = $value:expr;)*) => {$({
            static FIELD: CoreField<$ty> = CoreField::new("System.GCMemoryInfoData", $name);
            FIELD.set(data, $value);
        })*};
    }
    let heap = cx.blocking(|| runtime().heap.statistics());
    set! {
        "_highMemoryLoadThresholdBytes": usize = heap.physical_memory / 10 * 9;
        "_totalAvailableMemoryBytes": usize = heap.limit;
    }
    let generation = match kind {
        ANY => heap.last_generation,
        EPHEMERAL => Generation::Minor,
        FULL_BLOCKING => Generation::Major,
        // There are no background collections, which an index of 0 says.
        _ => return,
    };
    let last = heap.last[generation as usize];
    let gaps = last.occupied.saturating_sub(last.old);
    let old = GenerationInfo {
        size_before: last.old_before,
        fragmentation_before: 0,
        size_after: last.occupied,
        fragmentation_after: gaps,
    };
    set! {
        "_memoryLoadBytes": usize = heap.memory_load;
        "_heapSizeBytes": usize = last.occupied;
        "_fragmentedBytes": usize = gaps;
        "_totalCommittedBytes": usize = last.committed;
        "_promotedBytes": usize = last.promoted;
        "_finalizationPendingCount": usize = last.finalizers_pending;
        "_index": u64 = last.number;
        "_generation": i32 = if generation == Generation::Minor { 0 } else { MAX_GENERATION };
        "_pauseTimePercentage": i32 = (heap.paused_share * 10_000.0) as i32;
        "_generationInfo2": GenerationInfo = old;
        "_pauseDuration0": i64 = ticks(last.pause);
    }
}

#[qcall("GCInterface_GetTotalMemory")]
fn total_memory(_: &Thread) -> usize {
    runtime().heap.counters().in_use
}

#[fcall("GC::GetTotalAllocatedBytesApproximate", "GCInterface_GetTotalAllocatedBytesPrecise")]
fn total_allocated(_: &Thread) -> u64 {
    runtime().heap.counters().total_allocated
}

#[fcall("GC::GetAllocatedBytesForCurrentThread")]
fn allocated_by_thread(cx: &Thread) -> u64 {
    cx.allocated_bytes()
}

#[fcall("GC::_GetTotalPauseDuration")]
fn total_pause(_: &Thread) -> i64 {
    ticks(runtime().heap.counters().total_pause)
}

#[fcall("GC::GetLastGCPercentTimeInGC")]
fn percent_paused(_: &Thread) -> i32 {
    (runtime().heap.counters().paused_share * 100.0) as i32
}

/// After a collection everything is old.
#[fcall("GC::GetGenerationSize")]
fn generation_size(_: &Thread, generation: i32) -> usize {
    if generation == MAX_GENERATION { runtime().heap.counters().old } else { 0 }
}

#[qcall("GCInterface_GetGenerationBudget")]
fn budget(_: &Thread, generation: i32) -> usize {
    if generation == 0 { runtime().heap.counters().budget } else { 0 }
}

/// The heap is one segment.
#[fcall("GC::GetSegmentSize")]
fn segment_size(_: &Thread) -> usize {
    runtime().heap.counters().limit
}

#[qcall("GCInterface_EnumerateConfigurationValues")]
fn configuration(cx: &Thread, context: usize, callback: usize) {
    const INTEGER: i32 = 0;
    const BOOLEAN: i32 = 2;
    type Callback = extern "C" fn(usize, *const std::ffi::c_char, *const std::ffi::c_char, i32, usize);
    // SAFETY: CoreLib passes an `UnmanagedCallersOnly` method with that signature.
    let callback = unsafe { std::mem::transmute::<usize, Callback>(callback) };
    let heap = runtime().heap.counters();
    let values = [
        (c"ServerGC", c"System.GC.Server", BOOLEAN, 0),
        (c"ConcurrentGC", c"System.GC.Concurrent", BOOLEAN, 0),
        (c"HeapCount", c"System.GC.HeapCount", INTEGER, 1),
        (c"GCHeapHardLimit", c"System.GC.HeapHardLimit", INTEGER, if heap.is_limited { heap.limit } else { 0 }),
    ];
    for (name, key, kind, value) in values {
        cx.blocking(|| callback(context, name.as_ptr(), key.as_ptr(), kind, value));
    }
}
