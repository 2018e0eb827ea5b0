//! What is particular to the library of .NET 11.

#![allow(non_snake_case, non_upper_case_globals)]

use super::{Library, Version, table as common};

pub static LIBRARY: Library = Library {
    version: Version::Net11,
    own: ALL,
    renamed: &[
        (&common::MulticastDelegate, "_invocationCount", "_extraData"),
        (&common::MulticastDelegate, "_invocationList", "_helperObject"),
        (&common::StubHelpers, "FmtClassUpdateCLRInternal", "LayoutTypeConvertToManaged"),
        (&common::StubHelpers, "FmtClassUpdateNativeInternal", "LayoutTypeConvertToUnmanaged"),
    ],
    // It has its own monitors and waits. The runtime's stand in for them, since only those end when a thread is
    // aborted, and since the header's word that they would use holds the hash code here.
    replaced: &[
        (&ManagedThreadId, &["get_Current", "get_CurrentManagedThreadIdUnchecked"]),
        (&Monitor, &["Pulse", "PulseAll", "get_LockContentionCount"]),
        (&ObjectHeader, &["IsAcquired", "TryAcquireThinLock"]),
        (&Thread, &["Interrupt", "JoinInternal", "SetJoinHandle", "SleepInternal"]),
        (&WaitHandle, &["SignalAndWaitCore", "WaitMultipleIgnoringSyncContextCore", "WaitOneCore"]),
        (&WaitSubsystem, &["CreateNamedMutex", "NewEvent", "NewMutex", "NewSemaphore", "OpenNamedMutex"]),
        (&WaitSubsystem, &["DeleteHandle", "ReleaseMutex", "ReleaseSemaphore", "ResetEvent", "SetEvent"]),
    ],
    replaced_overloads: &[&Monitor::Wait],
};

table! {
    "Microsoft.Win32.SafeHandles" {
        SafeWaitHandle { fn new = ".ctor"("IntPtr", "Boolean"); }
    }
    "System" {
        AppContext { fn Setup("Char**", "Char**", "Int32", "Exception*"); }
        Exception { fn PrepareForForeignExceptionRaise(); }
        GCMemoryInfoData {
            let _generationInfo: [[usize; 4]; 5];
            let _pauseDurations: [i64; 2];
        }
        IRuntimeMethodInfo { fn GetValue("IRuntimeMethodInfo"); }
    }
    "System.IO" {
        SharedMemoryHelpers { fn users_folder = "InitalizeUserSpecificSharedFilesPath"(); }
    }
    "System.Runtime.CompilerServices" {
        AsyncHelpers { fn RestoreContexts("Boolean", "Thread", "ExecutionContext", "SynchronizationContext"); }
        RuntimeAsyncStackState in AsyncHelpers {}
        RuntimeHelpers { fn GetMethodTable("Object"); }
        Continuation { let State: i32; }
    }
    "System.StubHelpers" {
        AsAnyMarshaler { fn new = ".ctor"("Object", "Int32"); }
        BoxedLayoutTypeMarshaler = "BoxedLayoutTypeMarshaler`1" {}
    }
    "System.Threading" {
        Lock { fn get_ContentionCount(); }
        ManagedThreadId {}
        Monitor { fn Wait("Object", "Int32"); }
        ObjectHeader {}
        SemaphoreFullException { fn new = ".ctor"(); }
        Thread { fn StartCallback("Thread*"); fn get_CurrentThreadAssumedInitialized(); }
        WaitHandle {}
        WaitSubsystem {}
    }
    "System.Threading.Tasks" {
        Task {}
        TaskOfT = "Task`1" {}
        ValueTask {}
        ValueTaskOfT = "ValueTask`1" {}
    }
}
