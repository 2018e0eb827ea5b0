//! The library's classes and methods that the runtime treats alike, in groups.

use super::CoreType;
use super::table::*;
use crate::Redirection::{self, Abortable, ToDefault, ToOwner};

type Classes = &'static [&'static CoreType];

/// The generic interfaces that `T[]` implements over `T`.
pub static VECTOR_INTERFACES: Classes = &[&IList, &ICollection, &IEnumerable, &IReadOnlyList, &IReadOnlyCollection];

/// The alignment that the native ABI gives the structs that it has a counterpart for.
pub static ALIGNED: &[(&CoreType, u64)] = &[
    (&Int128, 16),
    (&UInt128, 16),
    (&Vector128, 16),
    (&Vector256, if IS_ARM { 16 } else { 32 }),
    (&Vector512, if IS_ARM { 16 } else { 64 }),
];
const IS_ARM: bool = cfg!(target_arch = "aarch64");

/// The vectors of a fixed size that registers may hold, with that size.
pub static SIMD_VECTORS: &[(&CoreType, u32)] = &[(&Vector128, 16), (&Vector256, 32), (&Vector512, 64)];

/// The library reinterprets these as vectors for every operation.
pub static FOUR_FLOATS: Classes = &[&Vector4, &Quaternion, &Plane];

/// The generic structs that cannot be a parameter of a call to C, whatever their arguments.
pub static NEVER_PASSED: Classes =
    &[&Nullable, &Span, &ReadOnlySpan, &VectorOfT, &Vector64, &Vector128, &Vector256, &Vector512];

/// CoreLib's classes whose statics each domain has for itself. The last pools objects that are queued as work, which
/// must belong to the domain that queues them.
pub static PER_DOMAIN: Classes = &[
    &AppContext,
    &AppDomain,
    &Assembly,
    &AssemblyLoadContext,
    &DefaultAssemblyLoadContext,
    &DynamicMethod,
    &ExceptionHandling,
    &TaskScheduler,
    &StateMachineBox,
];

/// The classes outside CoreLib whose statics belong to the process, as do those of the classes in them.
pub static PROCESS_WIDE: Classes = &[&ConsolePal, &SocketAsyncEngine, &Process, &ProcessWaitState];

/// Every domain can use CoreLib's objects of these classes as they are.
pub static AGILE: Classes = &[&DBNull, &StringComparer, &TimeZoneInfo, &CultureInfo, &Missing, &Encoding];

/// These only work on the data that they are given, so an abort may interrupt them.
pub static STATELESS: Classes = &[
    &Interlocked,
    &Volatile,
    &SpinWait,
    &CancellationToken,
    &Unsafe,
    &Array,
    &Math,
    &MemoryExtensions,
    &SpanHelpers,
    &String,
];

/// So do all of CoreLib's classes in these, and the structs in `System`.
pub static STATELESS_NAMESPACES: &[&str] =
    &["System.Collections", "System.Collections.Generic", "System.Numerics", "System.Runtime.Intrinsics"];

/// The methods that must run in a certain domain.
pub static REDIRECTED: &[(&CoreType, &str, Redirection)] = &[
    (&ThreadPoolWorkQueue, "DispatchWorkItem", ToOwner),
    (&TimerQueueTimer, "Fire", ToOwner),
    (&RegisteredWaitHandle, "PerformCallback", ToOwner),
    (&SocketAsyncContext, "HandleEvents", ToOwner),
    (&SocketAsyncContext, "HandleEventsInline", ToOwner),
    (&WorkerThread, "CreateWorkerThread", ToDefault),
    (&GateThread, "CreateGateThread", ToDefault),
    (&TimerQueue, "InitializeScheduledTimerManager_Locked", ToDefault),
    (&WaitThread, ".ctor", ToDefault),
    (&ControlledExecution, "Run", Abortable),
];

/// The methods that have IL, for which a native stands in. Most assume a single domain, or only throw.
pub static REPLACED: &[(&CoreType, &[&str])] = &[
    (
        &AppDomain,
        &[
            "AppendPrivatePath",
            "ClearPrivatePath",
            "CreateDomain",
            "IsDefaultAppDomain",
            "IsFinalizingForUnload",
            "SetData",
            "Unload",
            "get_FriendlyName",
            "get_Id",
            "get_MonitoringSurvivedMemorySize",
            "get_MonitoringTotalAllocatedMemorySize",
            "get_MonitoringTotalProcessorTime",
            "get_RelativeSearchPath",
            "set_MonitoringIsEnabled",
        ],
    ),
    (&Debugger, &["BreakForUserUnhandledException"]),
    (&RuntimeAssembly, &["get_GlobalAssemblyCache"]),
    (&Thread, &["Abort", "ResetAbort"]),
    (&ThreadAbortException, &["get_ExceptionState"]),
    (&WeakReferenceOfT, &["Finalize"]),
];

/// The same for a method whose overloads keep their IL.
pub static REPLACED_OVERLOADS: &[&super::CoreMethod] = &[&EventSource::InitializeDefaultEventSources];

/// The classes through which reflection calls a method. Their frames do not count as its callers.
pub static INVOKERS: Classes = &[
    &Activator,
    &ConstructorInfo,
    &ConstructorInvoker,
    &Delegate,
    &DynamicMethod,
    &MethodBase,
    &MethodBaseInvoker,
    &MethodInvoker,
    &PropertyInfo,
    &RuntimeConstructorInfo,
    &RuntimeMethodHandle,
    &RuntimeMethodInfo,
    &RuntimePropertyInfo,
    &RuntimeType,
    &ActivatorCache,
    &Type,
];
