//! The debugger and EventPipe, as they are when nothing is attached: no tool can attach to Claret this way.
//! Listeners inside the process are managed code and need none of it.

use std::cell::Cell;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::prelude::*;

#[leaf(
    "DebugDebugger_IsManagedDebuggerAttached",
    "DebugDebugger_IsLoggingHelper",
    "IsEventSourceLoggingEnabled",
    "AssemblyLoadContext::IsTracingEnabled",
    "EventPipeInternal_Enable",
    "EventPipeInternal_GetProvider",
    "EventPipeInternal_GetSessionInfo",
    "EventPipeInternal_GetNextEvent",
    "EventPipeInternal_SignalSession",
    "EventPipeInternal_WaitForSessionSignal",
    "EventSource_GetClrConfig"
)]
extern "C" fn nothing_is_attached() -> usize {
    0
}

#[leaf(
    "DebugDebugger_CustomNotification",
    "DebugDebugger_Log",
    "LogEventSource",
    "AssemblyNative_TraceAssemblyLoadFromResolveHandlerInvoked",
    "AssemblyNative_TraceAssemblyResolveHandlerInvoked",
    "AssemblyNative_TraceResolvingHandlerInvoked",
    "AssemblyNative_TraceSatelliteSubdirectoryPathProbed",
    "EventPipeInternal_Disable",
    "EventPipeInternal_DeleteProvider",
    "EventPipeInternal_WriteEventData",
    "NativeRuntimeEventSource_LogContentionLockCreated",
    "NativeRuntimeEventSource_LogContentionStart",
    "NativeRuntimeEventSource_LogContentionStop",
    "NativeRuntimeEventSource_LogThreadPoolWorkerThreadStart",
    "NativeRuntimeEventSource_LogThreadPoolWorkerThreadStop",
    "NativeRuntimeEventSource_LogThreadPoolWorkerThreadWait",
    "NativeRuntimeEventSource_LogThreadPoolMinMaxThreads",
    "NativeRuntimeEventSource_LogThreadPoolWorkerThreadAdjustmentSample",
    "NativeRuntimeEventSource_LogThreadPoolWorkerThreadAdjustmentAdjustment",
    "NativeRuntimeEventSource_LogThreadPoolWorkerThreadAdjustmentStats",
    "NativeRuntimeEventSource_LogThreadPoolIOEnqueue",
    "NativeRuntimeEventSource_LogThreadPoolIODequeue",
    "NativeRuntimeEventSource_LogThreadPoolWorkingThreadCount",
    "NativeRuntimeEventSource_LogThreadPoolIOPack",
    "NativeRuntimeEventSource_LogWaitHandleWaitStart",
    "NativeRuntimeEventSource_LogWaitHandleWaitStop",
    "MultiCoreJIT_InternalSetProfileRoot",
    "MultiCoreJIT_InternalStartProfile"
)]
extern "C" fn nobody_listens() {}

/// As on `dotnet`, this says only that nothing went wrong: Linux has no registered debugger to start.
#[qcall("DebugDebugger_Launch")]
fn launch(_: &Thread) -> bool {
    true
}

#[qcall("AssemblyNative_ApplyUpdate")]
#[expect(clippy::too_many_arguments, reason = "CoreLib declares them")]
fn apply_update(_: &Thread, _: QCall<Assembly>, _: usize, _: i32, _: usize, _: i32, _: usize, _: i32) -> Throws<()> {
    Err(exception(&known::InvalidOperationException, "The assembly cannot be edited: Claret has no hot reload."))
}

#[qcall("DebugDebugger_Break")]
fn break_here(cx: &Thread) {
    claret_vm::notify(|observer| observer.broke(cx, None));
}

/// CoreLib only needs the handle to be its own.
#[leaf("EventPipeInternal_CreateProvider", "EventPipeInternal_DefineEvent")]
extern "C" fn new_handle() -> usize {
    static NEXT: AtomicUsize = AtomicUsize::new(1);
    NEXT.fetch_add(1, Relaxed)
}

/// The thread's activity id, by the codes of `EventActivityIdControl`.
#[qcall("EventPipeInternal_EventActivityIdControl")]
fn activity_id(_: &Thread, code: u32, id: Ptr<[u64; 2]>) -> i32 {
    thread_local!(static CURRENT: Cell<[u64; 2]> = const { Cell::new([0; 2]) });
    let given = id.get();
    let fresh = || [(); 2].map(|()| std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), ()));
    let result = match code {
        1 => CURRENT.get(),
        2 => (CURRENT.replace(given), given).1,
        3 => fresh(),
        4 => CURRENT.replace(given),
        5 => CURRENT.replace(fresh()),
        _ => return 1,
    };
    id.set(result);
    0
}
