//! What the collector reports about memory.

use std::time::Duration;

use claret_gc::{Extent, Summary};

use super::{MAX_GENERATION, settings};
use crate::prelude::*;

fn ticks(duration: Duration) -> i64 {
    (duration.as_nanos() / 100) as i64
}

/// Describes the last collection of a `GCKind`. The memory load is the present one.
#[fcall("GC::GetMemoryInfo")]
fn memory_info(cx: &Thread, data: Obj, kind: i32) {
    const ANY: i32 = 0;
    const EPHEMERAL: i32 = 1;
    const FULL_BLOCKING: i32 = 2;
    let heap = cx.blocking(|| runtime().heap.statistics());
    known::GCMemoryInfoData::_highMemoryLoadThresholdBytes.set(data, heap.physical_memory / 10 * 9);
    known::GCMemoryInfoData::_totalAvailableMemoryBytes.set(data, heap.limit);
    let extent = match kind {
        ANY => heap.last_extent,
        EPHEMERAL => Extent::Minor,
        FULL_BLOCKING => Extent::Full,
        _ => Extent::Background,
    };
    let last @ Summary { before, after, .. } = heap.last[extent as usize];
    if last.number == 0 {
        return;
    }
    known::GCMemoryInfoData::_memoryLoadBytes.set(data, heap.memory_load);
    known::GCMemoryInfoData::_heapSizeBytes.set(data, after.small + after.large);
    known::GCMemoryInfoData::_fragmentedBytes.set(data, after.gaps);
    known::GCMemoryInfoData::_totalCommittedBytes.set(data, last.committed);
    known::GCMemoryInfoData::_promotedBytes.set(data, last.promoted);
    known::GCMemoryInfoData::_pinnedObjectsCount.set(data, last.pinned);
    known::GCMemoryInfoData::_finalizationPendingCount.set(data, last.finalizers_pending);
    known::GCMemoryInfoData::_index.set(data, last.number);
    known::GCMemoryInfoData::_generation.set(data, if extent == Extent::Minor { 0 } else { MAX_GENERATION });
    known::GCMemoryInfoData::_pauseTimePercentage.set(data, (heap.paused_share * 10_000.0) as i32);
    known::GCMemoryInfoData::_compacted.set(data, u8::from(last.moved > 0));
    known::GCMemoryInfoData::_concurrent.set(data, u8::from(extent == Extent::Background));
    // Each has its size and its fragmentation, before and after.
    let (young, large) = ([before.young, 0, after.young, 0], [before.large, 0, after.large, 0]);
    let (small, pauses) = ([before.small, before.gaps, after.small, after.gaps], last.pauses.map(ticks));
    match version() {
        Version::Net10 => {
            net10::GCMemoryInfoData::_generationInfo0.set(data, young);
            net10::GCMemoryInfoData::_generationInfo2.set(data, small);
            net10::GCMemoryInfoData::_generationInfo3.set(data, large);
            net10::GCMemoryInfoData::_pauseDuration0.set(data, pauses[0]);
            net10::GCMemoryInfoData::_pauseDuration1.set(data, pauses[1]);
        }
        Version::Net11 => {
            net11::GCMemoryInfoData::_generationInfo.set(data, [young, [0; 4], small, large, [0; 4]]);
            net11::GCMemoryInfoData::_pauseDurations.set(data, pauses);
        }
    }
}

#[qcall("GCInterface_GetTotalMemory")]
fn total_memory(_: &Thread) -> usize {
    runtime().heap.counters().in_use
}

#[qcall("GCInterface_GetTotalAllocatedBytesPrecise")]
fn total_allocated_exactly(cx: &Thread) -> u64 {
    cx.allocated_by_all_threads()
}

#[fcall("GC::GetTotalAllocatedBytesApproximate")]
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
    const LARGE_OBJECTS: i32 = 3;
    let heap = runtime().heap.counters();
    let sizes = heap.last[heap.last_extent as usize].after;
    match generation {
        MAX_GENERATION => sizes.small,
        LARGE_OBJECTS => sizes.large,
        _ => 0,
    }
}

#[qcall("GCInterface_GetGenerationBudget")]
fn budget(_: &Thread, generation: i32) -> usize {
    let heap = runtime().heap.counters();
    match generation {
        0 => heap.budget,
        MAX_GENERATION => heap.allowance,
        _ => 0,
    }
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
        (c"ConcurrentGC", c"System.GC.Concurrent", BOOLEAN, settings::is_concurrent().into()),
        (c"GCConserveMem", c"System.GC.ConserveMemory", INTEGER, runtime().heap.config().conservation.into()),
        (c"HeapCount", c"System.GC.HeapCount", INTEGER, 1),
        (c"GCHeapHardLimit", c"System.GC.HeapHardLimit", INTEGER, if heap.is_limited { heap.limit } else { 0 }),
    ];
    for (name, key, kind, value) in values {
        cx.blocking(|| callback(context, name.as_ptr(), key.as_ptr(), kind, value));
    }
}
