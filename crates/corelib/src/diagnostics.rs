//! The hooks of tools that Claret has no counterpart of, such as LTTng and the multicore JIT.

use crate::prelude::*;

#[leaf(
    "DebugDebugger_IsManagedDebuggerAttached",
    "DebugDebugger_IsLoggingHelper",
    "IsEventSourceLoggingEnabled",
    "AssemblyLoadContext::IsTracingEnabled",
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

