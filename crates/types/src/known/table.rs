//! Every class and member of the library that the runtime names, apart from the importer's intrinsics
//! and from what only [one version](super::Library) has.
//!
//! A name in quotes is the one in metadata, where that differs. Parameters are types without their namespaces.

#![allow(non_snake_case, non_upper_case_globals)]

table! {
    "Internal.Runtime.CompilerHelpers" {
        ThrowHelpers {
            fn ThrowArgumentOutOfRangeException();
            fn ThrowPlatformNotSupportedException();
        }
    }
    "Microsoft.Win32.SafeHandles" {
        SafeFileHandle {}
    }
    "Internal" {
        VersionResilientHashCode { fn TypeHashCode("TypeName"); }
    }
    "System" {
        __Canon {}
        Activator {}
        ActivatorCache in RuntimeType {}
        AppContext {
            let FirstChanceException: Reference;
            fn OnProcessExit();
            fn OnUnhandledException("Object");
            fn SetData("String", "Object");
        }
        AppDomain {
            let DomainUnload: Reference;
            let s_domain: Reference;
            fn OnProcessExit();
            fn get_CurrentDomain();
        }
        AppDomainUnloadedException {}
        ApplicationException {}
        ArgumentException { fn new = ".ctor"("String", "String"); }
        ArgumentNullException { fn new = ".ctor"("String"); }
        ArgumentOutOfRangeException {}
        ArithmeticException {}
        Array {}
        ArrayTypeMismatchException { fn new = ".ctor"(); }
        BadImageFormatException { fn new = ".ctor"("String", "String"); }
        BitConverter {}
        Boolean {}
        Byte {}
        CannotUnloadAppDomainException {}
        Char {}
        Convert { fn ToInt64("Object"); }
        DataMisalignedException {}
        DateTime {
            fn FromOADate("Double");
            fn ToOADate();
        }
        DBNull {}
        Decimal {
            fn FromOACurrency("Int64");
            fn ToOACurrency("Decimal");
        }
        Delegate {
            let _methodPtr: usize;
            let _methodPtrAux: usize;
            let _target: Reference;
            fn Combine("Delegate", "Delegate");
            fn GetInvocationList();
            fn get_Method();
            fn get_Target();
        }
        DivideByZeroException { fn new = ".ctor"(); }
        DllNotFoundException {}
        Double {}
        DuplicateWaitObjectException {}
        EntryPointNotFoundException {}
        Enum {}
        Environment { fn InitializeCommandLineArgs("Char*", "Int32", "Char**"); }
        EventArgs { let Empty: Reference; }
        Exception {
            let _HResult: i32;
            let _innerException: Reference;
            let _message: Reference;
            let _remoteStackTraceString: Reference;
            let _stackTrace: Reference;
            let _stackTraceString: Reference;
            fn get_Message();
            fn get_StackTrace();
        }
        ExecutionEngineException {}
        FieldAccessException {}
        FormatException {}
        GC {
            fn KeepAlive("Object");
            fn RunFinalizers();
        }
        GCMemoryInfoData {
            let _compacted: u8;
            let _concurrent: u8;
            let _finalizationPendingCount: usize;
            let _fragmentedBytes: usize;
            let _generation: i32;
            let _heapSizeBytes: usize;
            let _highMemoryLoadThresholdBytes: usize;
            let _index: u64;
            let _memoryLoadBytes: usize;
            let _pauseTimePercentage: i32;
            let _pinnedObjectsCount: usize;
            let _promotedBytes: usize;
            let _totalAvailableMemoryBytes: usize;
            let _totalCommittedBytes: usize;
        }
        Guid {}
        IAsyncDisposable {}
        IComparable = "IComparable`1" {}
        IDisposable {}
        IEquatable = "IEquatable`1" {}
        IndexOutOfRangeException { fn new = ".ctor"(); }
        InsufficientExecutionStackException {}
        Int128 {}
        Int16 {}
        Int32 {}
        Int64 {}
        IntPtr {}
        InvalidCastException { fn new = ".ctor"(); }
        InvalidOperationException {}
        InvalidProgramException {}
        IRuntimeMethodInfo {}
        LocalAppContextSwitches { let s_enableUnsafeUTF7Encoding: i32; }
        MarshalByRefObject {}
        Math {}
        MemberAccessException {}
        MemoryExtensions {}
        MethodAccessException {}
        MissingFieldException {}
        MissingMemberException {}
        MissingMethodException {}
        MulticastDelegate {
            let _invocationCount: isize;
            let _invocationList: Reference;
            fn CtorClosed("Object", "IntPtr");
        }
        MulticastNotSupportedException {}
        NotFiniteNumberException {}
        NotImplementedException {}
        NotSupportedException {}
        Nullable = "Nullable`1" {}
        NullReferenceException { fn new = ".ctor"(); }
        Object {
            fn Finalize();
            fn GetType();
            fn ToString();
        }
        ObjectDisposedException {}
        OperationCanceledException {}
        OutOfMemoryException { fn new = ".ctor"(); }
        OverflowException { fn new = ".ctor"(); }
        PlatformNotSupportedException { fn new = ".ctor"(); }
        RankException {}
        ReadOnlySpan = "ReadOnlySpan`1" {}
        Resolver {
            fn GetCodeInfo("Int32&", "Int32&", "Int32&");
            fn GetEHInfo("Int32", "Void*");
            fn GetLocalsSignature();
            fn GetRawEHInfo();
            fn GetStringLiteral("Int32");
            fn ResolveSignature("Int32", "Int32");
            fn ResolveToken("Int32", "IntPtr&", "IntPtr&", "IntPtr&");
        }
        RuntimeFieldHandle {}
        RuntimeFieldInfoStub {
            let m_fieldHandle: FieldHandle;
            let m_keepalive: Reference;
        }
        RuntimeMethodHandle {}
        RuntimeMethodInfoStub {
            let m_keepalive: Reference;
            let m_value: MethodHandle;
        }
        RuntimeType {
            let m_handle: usize;
            let m_keepalive: Reference;
            fn GetMethodBase("IRuntimeMethodInfo");
            fn TryChangeTypeSpecial("Object&");
        }
        RuntimeTypeHandle {
            fn FromIntPtr("IntPtr");
            fn ToIntPtr("RuntimeTypeHandle");
        }
        SByte {}
        Signature {
            let _arguments: Reference;
            let _csig: i32;
            let _declaringType: Reference;
            let _managedCallingConventionAndArgIteratorFlags: i32;
            let _pMethod: MethodHandle;
            let _returnTypeORfieldType: Reference;
            let _sig: usize;
        }
        Single {}
        Span = "Span`1" {}
        SpanHelpers {}
        SR { fn GetResourceString("String"); }
        StackOverflowException {}
        StartupHookProvider { fn CallStartupHook("Char*"); fn get_IsSupported(); fn ProcessStartupHooks("String"); }
        String {
            let Empty: Reference;
            fn strlen("Byte*");
            fn wcslen("Char*");
        }
        StringComparer {}
        SystemException {}
        SZArrayHelper {}
        TimeZoneInfo {}
        Type { fn GetTypeFromHandle("RuntimeTypeHandle"); }
        TypeAccessException {}
        TypedReference {}
        TypeInitializationException { fn new = ".ctor"("String", "Exception"); }
        TypeLoadException { fn new = ".ctor"("String", "String"); }
        TypeUnloadedException {}
        UInt128 {}
        UInt16 {}
        UInt32 {}
        UInt64 {}
        UIntPtr {}
        UnauthorizedAccessException {}
        ValueType {}
        Void {}
        WeakReference {}
        WeakReferenceOfT = "WeakReference`1" {}
    }
    "System.Collections" {
        IEnumerator {}
    }
    "System.Collections.Generic" {
        Comparer = "Comparer`1" {}
        EnumComparer = "EnumComparer`1" {}
        EnumEqualityComparer = "EnumEqualityComparer`1" {}
        EqualityComparer = "EqualityComparer`1" {}
        GenericComparer = "GenericComparer`1" {}
        GenericEqualityComparer = "GenericEqualityComparer`1" {}
        ICollection = "ICollection`1" {}
        IEnumerable = "IEnumerable`1" {}
        IList = "IList`1" {}
        IReadOnlyCollection = "IReadOnlyCollection`1" {}
        IReadOnlyList = "IReadOnlyList`1" {}
        KeyValuePair = "KeyValuePair`2" {}
        NullableComparer = "NullableComparer`1" {}
        NullableEqualityComparer = "NullableEqualityComparer`1" {}
        ObjectComparer = "ObjectComparer`1" {}
        ObjectEqualityComparer = "ObjectEqualityComparer`1" {}
    }
    "System.Diagnostics" {
        Debugger {}
        StackFrameHelper {
            let dynamicMethods: Reference;
            let iFrameCount: i32;
            let rgAssembly: Reference;
            let rgAssemblyPath: Reference;
            let rgFilename: Reference;
            let rgInMemoryPdbAddress: Reference;
            let rgLoadedPeAddress: Reference;
            let rgMethodHandle: Reference;
            let rgiColumnNumber: Reference;
            let rgiILOffset: Reference;
            let rgiInMemoryPdbSize: Reference;
            let rgiIsFileLayout: Reference;
            let rgiLastFrameFromForeignExceptionStackTrace: Reference;
            let rgiLineNumber: Reference;
            let rgiLoadedPeSize: Reference;
            let rgiMethodToken: Reference;
            let rgiOffset: Reference;
        }
    }
    "System.Diagnostics.Contracts" {
        ContractException {}
    }
    "System.Diagnostics.Tracing" {
        EventListener {}
        EventPipeEventProvider {
            fn Callback("Byte*", "Int32", "Byte", "Int64", "Int64", "EVENT_FILTER_DESCRIPTOR*", "Void*");
        }
        EventSource { fn InitializeDefaultEventSources(); }
    }
    "System.Globalization" {
        CultureInfo {
            fn get_CurrentCulture();
            fn get_LCID();
        }
    }
    "System.IO" {
        DirectoryNotFoundException {}
        EndOfStreamException {}
        FileLoadException { fn new = ".ctor"("String", "String"); }
        FileNotFoundException { fn new = ".ctor"("String", "String"); }
        IOException {}
        PathTooLongException {}
        Stream {}
        TextReader {}
    }
    "System.Numerics" {
        Matrix4x4 {}
        Plane {}
        Quaternion {}
        Vector4 {}
        VectorOfT = "Vector`1" {}
    }
    "System.Reflection" {
        AmbiguousMatchException {}
        Assembly { fn get_ManifestModule(); }
        AssemblyName {
            fn new_NativeAssemblyNameParts = ".ctor"("NativeAssemblyNameParts*");
            fn new_String = ".ctor"("String");
        }
        ConstructorInfo {}
        ConstructorInvoker {}
        CustomAttributeFormatException {}
        InvalidFilterCriteriaException {}
        LoaderAllocator {}
        MethodBase {}
        MethodBaseInvoker {}
        MethodInvoker {}
        MethodInvokerCommon {}
        Missing {}
        Pointer { fn Box("Void*", "Type"); }
        PropertyInfo {}
        ReflectionTypeLoadException { fn new = ".ctor"("Type[]", "Exception[]", "String"); }
        RtFieldInfo { let m_fieldHandle: FieldHandle; }
        RuntimeAssembly {
            let m_assembly: AssemblyHandle;
            let m_syncRoot: Reference;
        }
        RuntimeConstructorInfo {}
        RuntimeExceptionHandlingClause {
            let _catchMetadataToken: u32;
            let _filterOffset: u32;
            let _flags: u32;
            let _handlerLength: u32;
            let _handlerOffset: u32;
            let _methodBody: Reference;
            let _tryLength: u32;
            let _tryOffset: u32;
        }
        RuntimeLocalVariableInfo {
            let _isPinned: bool;
            let _localIndex: i32;
            let _type: Reference;
        }
        RuntimeMethodBody {
            let _IL: Reference;
            let _exceptionHandlingClauses: Reference;
            let _initLocals: bool;
            let _localSignatureMetadataToken: u32;
            let _localVariables: Reference;
            let _maxStackSize: i32;
        }
        RuntimeMethodInfo {}
        RuntimeModule {
            let m_pData: AssemblyHandle;
            let m_runtimeAssembly: Reference;
        }
        RuntimePropertyInfo {}
        TargetException {}
        TargetInvocationException { fn new = ".ctor"("Exception"); }
        TargetParameterCountException {}
        TypeNameResolver {
            fn GetTypeHelper("ReadOnlySpan`1", "RuntimeAssembly", "Boolean", "Boolean", "IntPtr");
            fn GetTypeReferencedByCustomAttribute("String", "RuntimeModule");
        }
    }
    "System.Reflection.Emit" {
        DynamicMethod {}
    }
    "System.Reflection.Metadata" {
        TypeNameParser { fn Parse("ReadOnlySpan`1", "Boolean", "Nullable`1"); }
    }
    "System.Resources" {
        MissingManifestResourceException {}
    }
    "System.Runtime" {
        AmbiguousImplementationException {}
        ControlledExecution {}
    }
    "System.Runtime.CompilerServices" {
        AsyncTaskMethodBuilderOfT = "AsyncTaskMethodBuilder`1" {}
        AsyncStateMachineBox = "AsyncStateMachineBox`1" in AsyncTaskMethodBuilderOfT {}
        CastHelpers { let s_table: Reference; }
        ObjectHandleOnStack {}
        PoolingAsyncValueTaskMethodBuilder = "PoolingAsyncValueTaskMethodBuilder`1" {}
        StateMachineBox = "StateMachineBox`1" in PoolingAsyncValueTaskMethodBuilder {}
        RawData { let Data: u8; }
        RuntimeHelpers { fn GetRawData("Object"); fn GetUninitializedObject("Type"); }
        RuntimeWrappedException { fn new = ".ctor"("Object"); }
        StringHandleOnStack {}
        TypeHandle {
            let m_asTAddr: usize;
            fn TryCanCastTo("TypeHandle", "TypeHandle");
            fn get_IsTypeDesc();
        }
        Unsafe {}
    }
    "System.Runtime.ConstrainedExecution" {
        CriticalFinalizerObject {}
    }
    "System.Runtime.ExceptionServices" {
        ExceptionHandling {}
        FirstChanceExceptionEventArgs { fn new = ".ctor"("Exception"); }
    }
    "System.Runtime.InteropServices" {
        ArrayWithOffset {
            fn GetArray();
            fn GetOffset();
        }
        COMException {}
        ComWrappers { fn CallICustomQueryInterface("ManagedObjectWrapperHolder", "Guid&", "IntPtr&"); }
        ManagedObjectWrapperHolder in ComWrappers { let _wrapper: usize; }
        CriticalHandle { let handle: isize; }
        DynamicInterfaceCastableHelpers {
            fn GetInterfaceImplementation("IDynamicInterfaceCastable", "RuntimeType");
            fn IsInterfaceImplemented("IDynamicInterfaceCastable", "RuntimeType", "Boolean");
        }
        HandleRef {
            fn get_Handle();
            fn get_Wrapper();
        }
        ICustomMarshaler {}
        IDynamicInterfaceCastable {}
        InvalidOleVariantTypeException {}
        Marshal {
            fn DestroyStructure("IntPtr", "Type");
            fn FreeBSTR("IntPtr");
            fn FreeCoTaskMem("IntPtr");
            fn GetDelegateForFunctionPointer("IntPtr", "Type");
            fn GetFunctionPointerForDelegate("Delegate");
            fn PtrToStringUTF8("IntPtr");
            fn PtrToStringUni("IntPtr");
            fn SizeOf("Object");
            fn StringToCoTaskMemUTF8("String");
            fn StringToCoTaskMemUni("String");
            fn ThrowExceptionForHR("Int32");
        }
        MarshalDirectiveException {}
        MemoryMarshal { fn GetArrayDataReference("Array"); }
        NativeLibrary {
            let s_nativeDllResolveMap: Reference;
            fn LoadLibraryCallbackStub("String", "Assembly", "Boolean", "UInt32");
        }
        NativeMemory { fn AllocZeroed("UIntPtr", "UIntPtr"); }
        SafeHandle { let handle: isize; }
        TypeMapLazyDictionary {}
        CallbackContext in TypeMapLazyDictionary { let _currAssembly: Reference; }
    }
    "System.Runtime.Intrinsics" {
        Vector128 = "Vector128`1" {}
        Vector256 = "Vector256`1" {}
        Vector512 = "Vector512`1" {}
        Vector64 = "Vector64`1" {}
    }
    "System.Runtime.Loader" {
        AssemblyLoadContext {
            let AssemblyLoad: Reference;
            let AssemblyResolve: Reference;
            let _nativeAssemblyLoadContext: usize;
            fn GetLoadContext("Assembly");
            fn OnAssemblyLoad("RuntimeAssembly");
            fn OnAssemblyResolve("RuntimeAssembly", "String");
            fn OnResourceResolve("RuntimeAssembly", "String");
            fn OnTypeResolve("RuntimeAssembly", "String");
            fn GetResolvedUnmanagedDll("Assembly", "String");
            fn LoadUnmanagedDll("String");
            fn ResolveUsingEvent("AssemblyName");
            fn ResolveUsingLoad("AssemblyName");
        }
        DefaultAssemblyLoadContext {}
    }
    "System.Runtime.Remoting" {
        ObjectHandle {}
    }
    "System.Runtime.Serialization" {
        IDeserializationCallback { fn OnDeserialization("Object"); }
        IObjectReference { fn GetRealObject("StreamingContext"); }
        ISerializable { fn GetObjectData("SerializationInfo", "StreamingContext"); }
        SerializationException {}
        SerializationInfo {
            let _count: i32;
            let _names: Reference;
            let _rootType: Reference;
            let _values: Reference;
            fn new = ".ctor"("Type", "IFormatterConverter");
            fn AddValue("String", "Object");
        }
    }
    "System.Security" {
        SecurityException {}
        VerificationException {}
    }
    "System.Security.Cryptography" {
        CryptographicException {}
    }
    "System.StubHelpers" {
        AnsiBSTRMarshaler { fn ConvertToNative("Int32", "String"); }
        AnsiCharMarshaler {
            fn ConvertToManaged("Byte");
            fn ConvertToNative("Char", "Boolean", "Boolean");
        }
        AsAnyMarshaler {
            fn ClearNative("IntPtr");
            fn ConvertToManaged("Object", "IntPtr");
            fn ConvertToNative("Object", "Int32");
        }
        BSTRMarshaler {
            fn ConvertToManaged("IntPtr");
            fn ConvertToNative("String", "IntPtr");
        }
        CSTRMarshaler {
            fn ConvertFixedToManaged("IntPtr", "Int32");
            fn ConvertFixedToNative("Int32", "String", "IntPtr", "Int32");
        }
        CleanupWorkListElement {}
        FixedWSTRMarshaler {
            fn ConvertToManaged("IntPtr", "Int32");
            fn ConvertToNative("String", "IntPtr", "Int32");
        }
        HandleMarshaler { fn ConvertSafeHandleToNative("SafeHandle", "CleanupWorkListElement&"); }
        MngdRefCustomMarshaler {
            fn ClearManaged("ICustomMarshaler", "Object&", "IntPtr*");
            fn ClearNative("ICustomMarshaler", "Object&", "IntPtr*");
            fn ConvertContentsToManaged("ICustomMarshaler", "Object&", "IntPtr*");
            fn ConvertContentsToNative("ICustomMarshaler", "Object&", "IntPtr*");
        }
        StubHelpers {
            fn ClearLastError();
            fn CreateCustomMarshaler("IntPtr", "Int32", "IntPtr");
            fn DestroyCleanupList("CleanupWorkListElement&");
            fn FmtClassUpdateCLRInternal("Object", "Byte*");
            fn FmtClassUpdateNativeInternal("Object", "Byte*", "CleanupWorkListElement&");
            fn SafeHandleAddRef("SafeHandle", "Boolean&");
            fn SafeHandleRelease("SafeHandle");
            fn SetLastError();
        }
    }
    "System.Text" {
        Encoding {
            fn GetByteCount("Char*", "Int32");
            fn GetBytes("Char*", "Int32", "Byte*", "Int32");
            fn GetChars("Byte*", "Int32", "Char*", "Int32");
            fn RegisterProvider("EncodingProvider");
            fn get_UTF8();
        }
        Rune {}
        StringBuilder {
            fn new = ".ctor"("Int32");
            fn Append("String");
            fn Clear();
            fn ToString();
            fn get_Capacity();
        }
    }
    "System.Threading" {
        CancellationToken {}
        Interlocked {}
        Lock {
            fn Enter();
            fn Exit();
        }
        Monitor {
            fn Enter("Object");
            fn Exit("Object");
        }
        PortableThreadPool {
            let ThreadPoolInstance: Reference;
            let _waitThreadsHead: Reference;
        }
        GateThread in PortableThreadPool {}
        WaitThread in PortableThreadPool { let _registeredWaits: Reference; }
        WaitThreadNode in PortableThreadPool {
            let Next = "<Next>k__BackingField": Reference;
            let Thread = "<Thread>k__BackingField": Reference;
        }
        WorkerThread in PortableThreadPool {}
        RegisteredWaitHandle { fn Unregister("WaitHandle"); }
        SpinWait {}
        SynchronizationContext {
            let _requireWaitNotification: bool;
            fn Wait("IntPtr[]", "Boolean", "Int32");
        }
        SynchronizationLockException {}
        Thread {
            let _DONT_USE_InternalThread: usize;
            let _executionContext: Reference;
            let _isDead: bool;
            let _managedThreadId: u32;
            let _priority: i32;
            let _synchronizationContext: Reference;
            let t_currentThread: Reference;
            fn Abort();
            fn Abort_Object = "Abort"("Object");
        }
        ThreadAbortException {}
        ThreadInterruptedException {}
        ThreadPoolWorkQueue {}
        ThreadStartException {}
        ThreadStateException {}
        TimerQueue {
            let Instances = "<Instances>k__BackingField": Reference;
            let SharedLock = "<SharedLock>k__BackingField": Reference;
            let _longTimers: Reference;
            let _shortTimers: Reference;
        }
        TimerQueueTimer {
            let _next: Reference;
            fn Dispose();
        }
        Volatile {}
    }
    "System.Threading.Tasks" {
        TaskScheduler {}
    }
    "System" in "System.Console" {
        ConsolePal {}
    }
    "System.Diagnostics" in "System.Diagnostics.Process" {
        Process {}
        ProcessWaitState {}
    }
    "System.Net.Sockets" in "System.Net.Sockets" {
        SocketAsyncContext {}
        SocketAsyncEngine {}
    }
    "System.Runtime.Serialization" in "System.Runtime.Serialization.Formatters" {
        FormatterConverter {}
    }
}
