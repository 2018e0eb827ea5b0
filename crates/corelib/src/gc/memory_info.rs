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

/// The sizes are the present ones, where CoreCLR gives those at the end of the last collection.
#[fcall("GC::GetMemoryInfo")]
fn memory_info(cx: &Thread, data: Obj, kind: i32) {
    const BACKGROUND: i32 = 3;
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
    // No collection is of that kind, which an index of 0 says.
    if kind == BACKGROUND {
        return;
    }
    let old = GenerationInfo {
        size_before: if heap.last_generation == Generation::Minor { heap.old - heap.promoted } else { heap.old },
        fragmentation_before: 0,
        size_after: heap.old,
        fragmentation_after: 0,
    };
    set! {
        "_memoryLoadBytes": usize = heap.memory_load;
        "_heapSizeBytes": usize = heap.old;
        "_totalCommittedBytes": usize = heap.committed;
        "_promotedBytes": usize = heap.promoted;
        "_finalizationPendingCount": usize = heap.finalizers_pending;
        "_index": u64 = heap.minor_collections + heap.major_collections;
        "_generation": i32 = if heap.last_generation == Generation::Minor { 0 } else { MAX_GENERATION };
        "_pauseTimePercentage": i32 = (heap.paused_share * 10_000.0) as i32;
        "_generationInfo2": GenerationInfo = old;
        "_pauseDuration0": i64 = ticks(heap.last_pause);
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
    type Callback = extern "C" fn(usize, *const libc::c_char, *const libc::c_char, i32, usize);
    // SAFETY: CoreLib passes an `UnmanagedCallersOnly` method with that signature.
    let callback = unsafe { std::mem::transmute::<usize, Callback>(callback) };
    let values = [
        (c"ServerGC", c"System.GC.Server", BOOLEAN, 0),
        (c"ConcurrentGC", c"System.GC.Concurrent", BOOLEAN, 0),
        (c"HeapCount", c"System.GC.HeapCount", INTEGER, 1),
        (c"GCHeapHardLimit", c"System.GC.HeapHardLimit", INTEGER, runtime().heap.counters().limit),
    ];
    for (name, key, kind, value) in values {
        cx.blocking(|| callback(context, name.as_ptr(), key.as_ptr(), kind, value));
    }
}
