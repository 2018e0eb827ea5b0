//! The hooks of tools that Claret has no counterpart of, such as LTTng and the multicore JIT.

use crate::prelude::*;

#[leaf("IsEventSourceLoggingEnabled", "AssemblyLoadContext::IsTracingEnabled", "EventSource_GetClrConfig")]
extern "C" fn nothing_is_attached() -> usize {
    0
}

#[leaf(
    "AppContext_SetFirstChanceExceptionHandler@11",
    "DebugDebugger_CustomNotification",
    "LogEventSource",
    "AssemblyNative_TraceAssemblyLoadFromResolveHandlerInvoked",
    "AssemblyNative_TraceAssemblyResolveHandlerInvoked",
    "AssemblyNative_TraceResolvingHandlerInvoked",
    "AssemblyNative_TraceSatelliteSubdirectoryPathProbed",
    "MultiCoreJIT_InternalSetProfileRoot",
    "MultiCoreJIT_InternalStartProfile"
)]
extern "C" fn nobody_listens() {}
