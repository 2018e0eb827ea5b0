//! The runtime's events that CoreLib raises: those of the thread pool, of `Lock` and of waits.

use claret_corelib::prelude::*;

use crate::clr;
use crate::payload::payload;
use crate::session::emit;

/// Each native's arguments are its event's payload.
macro_rules! events {
    ($($name:literal $function:ident($($field:ident: $ty:ty),*) => $kind:ident;)*) => {$(
        #[qcall($name)]
        #[allow(clippy::too_many_arguments, reason = "CoreLib declares them")]
        fn $function(cx: &Thread, $($field: $ty),*) {
            emit(Some(cx), &clr::$kind, || payload![$($field),*]);
        }
    )*};
}

events! {
    "NativeRuntimeEventSource_LogContentionLockCreated"
    lock_created(lock: usize, object: usize, instance: u16) => LOCK_CREATED;
    "NativeRuntimeEventSource_LogContentionStart"
    contention_start(flags: u8, instance: u16, lock: usize, object: usize, owner: u64) => CONTENTION_START;
    "NativeRuntimeEventSource_LogContentionStop"
    contention_stop(flags: u8, instance: u16, nanoseconds: f64) => CONTENTION_STOP;
    "NativeRuntimeEventSource_LogThreadPoolWorkerThreadStart"
    worker_start(active: u32, retired: u32, instance: u16) => WORKER_START;
    "NativeRuntimeEventSource_LogThreadPoolWorkerThreadStop"
    worker_stop(active: u32, retired: u32, instance: u16) => WORKER_STOP;
    "NativeRuntimeEventSource_LogThreadPoolWorkerThreadWait"
    worker_wait(active: u32, retired: u32, instance: u16) => WORKER_WAIT;
    "NativeRuntimeEventSource_LogThreadPoolMinMaxThreads"
    limits(least: u16, most: u16, least_for_io: u16, most_for_io: u16, instance: u16) => MIN_MAX_THREADS;
    "NativeRuntimeEventSource_LogThreadPoolWorkerThreadAdjustmentSample"
    sample(throughput: f64, instance: u16) => ADJUSTMENT_SAMPLE;
    "NativeRuntimeEventSource_LogThreadPoolWorkerThreadAdjustmentAdjustment"
    adjustment(throughput: f64, workers: u32, reason: u32, instance: u16) => ADJUSTMENT;
    "NativeRuntimeEventSource_LogThreadPoolWorkerThreadAdjustmentStats"
    statistics(
        duration: f64, throughput: f64, thread_wave: f64, throughput_wave: f64, error: f64, average_error: f64,
        ratio: f64,
        confidence: f64, setting: f64, magnitude: u16, instance: u16
    ) => ADJUSTMENT_STATS;
    "NativeRuntimeEventSource_LogThreadPoolIOEnqueue"
    enqueue(native: usize, overlapped: usize, is_repeated: u32, instance: u16) => IO_ENQUEUE;
    "NativeRuntimeEventSource_LogThreadPoolIODequeue"
    dequeue(native: usize, overlapped: usize, instance: u16) => IO_DEQUEUE;
    "NativeRuntimeEventSource_LogThreadPoolWorkingThreadCount"
    working(count: u32, instance: u16) => WORKING_THREADS;
    "NativeRuntimeEventSource_LogThreadPoolIOPack"
    pack(native: usize, overlapped: usize, instance: u16) => IO_PACK;
    "NativeRuntimeEventSource_LogWaitHandleWaitStart"
    wait_start(source: u8, object: usize, instance: u16) => WAIT_START;
    "NativeRuntimeEventSource_LogWaitHandleWaitStop"
    wait_stop(instance: u16) => WAIT_STOP;
}
